"""A place to walk to, as a prompt."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import PromptError
from bfm_ros.prompts.kinds.base import Context, Prompt
from bfm_ros.prompts.kinds.numbers import read_numbers, split_frame, write_numbers
from bfm_ros.prompts.reference import End, Moment, Part, Reference, Setpoint
from bfm_ros.prompts.scene import Frame, Scene, Transform
from bfm_ros.robot.place import Place

MAX_DISTANCE = 100.0  # m

_NEAR = 0.7  # m within which the robot steps sideways, and no longer turns toward the goal
_ARRIVED = 0.07  # m, and also rad
_SPEED_GAIN = 1.0  # 1/s
_TURN_GAIN = 1.5  # 1/s
_SLOWEST = np.array([0.16, 0.16, 0.3])  # m/s and rad/s; the robot may not step for much less
_FASTEST = np.array([[-0.45, -0.33, -0.9], [0.75, 0.33, 0.9]])  # m/s and rad/s; a walk, in a model that can run too
_PART_OF_RANGE = 0.6  # of the model's speeds, so that it tracks them well
_PATIENCE = 30.0  # s, and then
_PATIENCE_PER_METRE = 5.0  # s/m
_PROGRESS = np.array([0.05, 0.1, 0.1])  # m of distance, and rad of bearing and of heading
_BLOCKED_TIME = 4.0  # s without such progress


@dataclass(frozen=True)
class PlacePrompt(Prompt):
    """A position and a heading, in a frame."""

    keyword = "place"
    aliases = ("goal_pose",)
    summary = "Walk to X Y (m) and face YAW (rad), from where the robot is unless you name a frame."
    example = "place: 2 1 1.57 in odom"
    ends_itself = True

    place: Place
    frame: str = Frame.BASE.value

    @classmethod
    def parse(cls, body: str) -> "PlacePrompt":
        """Reads `X Y YAW`, and then perhaps `in FRAME`."""
        text, frame = split_frame(body, cls.frame)
        return cls(Place(*read_numbers(text, [3], "X Y YAW such as '2 1 1.57'")), frame)

    @property
    def body(self) -> str:
        """The place and its frame."""
        frame = self.frame or "''"
        return f"{write_numbers(self.place)} in {frame}"

    def describe(self) -> str:
        """To the millimetre."""
        return f"{PlacePrompt(Place(*(round(number, 3) for number in self.place)), self.frame).text:.300}"

    def resolve(self, context: Context) -> "Approach":
        """The place in odom. One that is given relative to the robot is fixed there now."""
        here = context.scene.require_place("a place")
        if not np.isfinite(self.place).all():
            raise PromptError(f"a place is three finite numbers, not {write_numbers(self.place)}")
        anchor, frame = context.scene.locate(self.frame)
        goal = frame.then(Transform.of_place(self.place)).place
        goal = goal if anchor is Frame.ODOM else here.then(goal)
        approach = Approach(goal, here, context.model.velocity_range, context.limits.max_speed)
        radius = math.dist(goal[:2], (context.scene.home or here)[:2])
        if radius > context.limits.max_radius:
            limit = context.limits.max_radius
            raise PromptError(f"the goal is {radius:.2f} m from where the policy started, and max_radius is {limit:g}")
        return approach


class Approach(Reference):
    """Faces a far goal and walks to it, then steps sideways and turns for the last part. It avoids no obstacle."""

    parts = Part.STEPPING
    needs_odometry = True

    def __init__(self, goal: Place, start: Place, velocity_range: Array, max_speed: float = math.inf) -> None:
        distance = math.hypot(goal.x - start.x, goal.y - start.y)
        if not distance <= MAX_DISTANCE:
            raise PromptError(f"the goal is {distance:.4g} m away, and the limit is {MAX_DISTANCE:g} m")
        self._goal = goal
        self._patience = _PATIENCE + distance * max(_PATIENCE_PER_METRE, 2 / max_speed)
        self._stepping = 0.0  # s for which it has been free to step
        self._bests: deque[tuple[float, Array]] = deque()  # when, and the least errors up to then
        self._limits = (_PART_OF_RANGE * velocity_range).clip(*_FASTEST)

    def target(self) -> dict[str, str]:
        """The goal in odom."""
        return {"place": write_numbers(self._goal)}

    def step(self, setpoint: Setpoint, moment: Moment, scene: Scene) -> End | None:
        """Asks for a velocity toward the goal."""
        if scene.place is None:
            return End("odometry stopped", success=False)
        x, y, yaw = scene.place.to(self._goal)
        distance = math.hypot(x, y)
        if distance < _ARRIVED and abs(yaw) < _ARRIVED:
            return End(f"arrived, within {distance:.2f} m and {abs(yaw):.2f} rad")
        if moment.running > self._patience:
            return End(f"gave up after {self._patience:.0f} s, {distance:.2f} m from the goal", success=False)

        bearing = math.atan2(y, x)
        errors = np.array([distance, *((abs(bearing), math.inf) if distance > _NEAR else (math.inf, abs(yaw)))])
        if self._is_blocked(errors, 0.0 if scene.getting_up or not moment.running else moment.interval):
            reason = f"blocked: it has got no nearer for {_BLOCKED_TIME:g} s, and is {distance:.2f} m from the goal"
            return End(reason, success=False)

        if distance > _NEAR:
            facing = max(0.0, math.cos(bearing)) ** 4
            velocity = np.array([_SPEED_GAIN * distance * facing, 0, _TURN_GAIN * bearing])
        else:
            velocity = np.array([_SPEED_GAIN * x, _SPEED_GAIN * y, _TURN_GAIN * yaw])
        velocity /= min(1.0, float(np.linalg.norm(velocity / _SLOWEST)))
        setpoint.velocity = tuple(velocity.clip(*self._limits).tolist())
        return None

    def _is_blocked(self, errors: Array, seconds: float) -> bool:
        """`errors` (3,) are the distance, the bearing and the heading's error; infinite where one does not count."""
        self._stepping += seconds
        bests = self._bests
        if seconds or not bests:
            bests.append((self._stepping, np.minimum(errors, bests[-1][1]) if bests else errors))
        while len(bests) > 1 and bests[1][0] <= self._stepping - _BLOCKED_TIME:
            bests.popleft()
        return self._stepping >= _BLOCKED_TIME and not np.any(bests[-1][1] < bests[0][1] - _PROGRESS)
