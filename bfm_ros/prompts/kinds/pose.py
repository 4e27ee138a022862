"""A goal pose as a prompt."""

import re
from dataclasses import dataclass
from itertools import islice, zip_longest

from bfm_ros.errors import PromptError
from bfm_ros.prompts.goal import Goal
from bfm_ros.prompts.kinds.base import Context, Prompt
from bfm_ros.prompts.kinds.numbers import write_numbers
from bfm_ros.prompts.syntax import MAX_LENGTH, TYPOGRAPHY


@dataclass(frozen=True)
class GoalPrompt(Prompt):
    """Joint angles by name."""

    keyword = "goal"
    aliases = ("goal_joints",)
    summary = "A pose, as joint angles in rad. Joints that are left out rest."
    example = "goal: left_shoulder_roll_joint=1.4 waist_yaw_joint=0.5"
    max_length = 10 * MAX_LENGTH  # every joint of a large robot, with every digit

    names: tuple[str, ...]
    angles: tuple[float, ...]  # rad

    @classmethod
    def parse(cls, body: str) -> "GoalPrompt":
        """Reads `JOINT=RAD` or `JOINT: RAD` pairs between spaces, commas or semicolons."""
        text = re.sub(r"#.*", "", body.translate(TYPOGRAPHY))
        text = re.sub(r" ?[=:]+ ?", "=", " ".join(text.split()).strip("{}"))
        names = []
        angles = []
        for pair in filter(None, re.split(r"[ ;]+|,(?!\d)", text)):
            name, _, angle = pair.partition("=")
            try:
                angles.append(float(angle))
            except ValueError:
                raise PromptError(f"a goal is written JOINT=RAD, with a decimal point, not '{pair:.80}'") from None
            names.append(name)
        return cls(tuple(names), tuple(angles))

    @property
    def body(self) -> str:
        """Each joint with its exact angle."""
        return " ".join(f"{name}={write_numbers([angle])}" for name, angle in zip(self.names, self.angles, strict=True))

    def describe(self) -> str:
        """Each joint with its angle to three digits. A message may lack either."""
        pairs = islice(zip_longest(self.names, self.angles), MAX_LENGTH)
        text = ", ".join(f"{name}={'?' if angle is None else f'{angle:.3g}'}" for name, angle in pairs)
        return f"goal: {text}"[:MAX_LENGTH]

    def resolve(self, context: Context) -> Goal:
        """The pose, in which held joints that it leaves out stay as they are held."""
        goal = context.model.check_goal(self.names, self.angles)
        named = {name.strip().lower() for name in self.names}
        held = {
            joint.name: float(angle)
            for joint, angle in zip(context.model.bundle.robot.joints, context.rest, strict=True)
            if angle != joint.default and joint.name.lower() not in named
        }
        if not held:
            return goal
        return context.model.check_goal([*self.names, *held], [*self.angles, *held.values()])
