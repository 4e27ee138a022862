"""A velocity as a prompt."""

import re
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from bfm_ros.errors import PromptError
from bfm_ros.prompts.kinds.base import Context, Prompt
from bfm_ros.prompts.kinds.numbers import read_numbers, write_numbers
from bfm_ros.prompts.reference import PERIOD, End, Moment, Part, Reference, Setpoint
from bfm_ros.prompts.scene import Scene
from bfm_ros.prompts.syntax import tidy
from bfm_ros.prompts.velocity import AXES, Velocity, is_idle
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.quantities import Quantities
from bfm_ros.robot.state import States

STREAM_TIMEOUT = 0.5  # s for which one message of a stream holds
DEFAULT_SECONDS = 3.0
MAX_SECONDS = 600.0

_RESPONSE_TIME = 2.5  # s for which the robot may still follow an earlier message
_TOLERANCE = np.array([0.15, 0.15, 0.3])  # m/s and rad/s of error at which a velocity scores 0.5, and besides that
_RELATIVE_TOLERANCE = 0.2  # of its size
_DURATION = re.compile(r" for (\S+?) ?(?:s|sec|seconds?)?$")


@dataclass(frozen=True)
class VelocityPrompt(Prompt):
    """A velocity to keep for some time. Each message of a stream renews that time."""

    keyword = "velocity"
    aliases = ("cmd_vel",)
    summary = f"Forward, leftward and turning speeds in m/s and rad/s, for {DEFAULT_SECONDS:g} s unless you say."
    example = "velocity: 0.5 0 0.3 for 4 s"
    streamed = True
    ends_itself = True

    velocity: tuple[float, ...]  # vx and vy in m/s, wz in rad/s
    seconds: float | None = None

    @classmethod
    def parse(cls, body: str) -> "VelocityPrompt":
        """Reads `VX VY WZ`, and then perhaps `for SECONDS s`."""
        text = tidy(body)
        seconds = None
        if match := _DURATION.search(text):
            (seconds,) = read_numbers(match[1], [1], "a time such as 'for 2.5 s'")
            text = text[: match.start()]
        return cls(read_numbers(text, [3], "three speeds such as '0.5 0 0'"), seconds)

    @property
    def body(self) -> str:
        """The speeds, and the time if one was given."""
        duration = "" if self.seconds is None else f" for {write_numbers([self.seconds])} s"
        return write_numbers(self.velocity) + duration

    @property
    def idle(self) -> bool:
        """Whether it is zero, or only a stick's drift."""
        return is_idle(self.velocity)

    def describe(self) -> str:
        """A stream's messages differ, so they all go by the topic's name."""
        return "cmd_vel" if self.seconds == STREAM_TIMEOUT else self.text

    def lasting(self, seconds: float) -> "VelocityPrompt":
        """With that time, unless it has one."""
        return replace(self, seconds=min(seconds, MAX_SECONDS)) if self.seconds is None else self

    def resolve(self, context: Context) -> "Drive":
        """The velocity, within the model's range."""
        seconds = DEFAULT_SECONDS if self.seconds is None else self.seconds
        if not 0 < seconds <= MAX_SECONDS:
            raise PromptError(f"a velocity lasts more than 0 and at most {MAX_SECONDS:g} s, not {seconds:g} s")
        wanted = np.zeros(3) if self.idle else np.array(self.velocity)
        return Drive(context.model.check_velocity(wanted.tolist()), seconds, context.model.bundle.kinematics)


class Drive(Reference):
    """Keeps a velocity until its time is up."""

    parts = Part.STEPPING
    urgent = True

    def __init__(self, velocity: Velocity, seconds: float, kinematics: Kinematics) -> None:
        self._kinematics = kinematics
        self._recent: deque[tuple[float, ...]] = deque(maxlen=round(_RESPONSE_TIME / PERIOD))  # each step's velocity
        self._velocity = tuple(velocity.values.tolist())
        self._seconds = seconds
        self.warning = velocity.warning

    def update(self, newer: object) -> None:
        """Takes the new velocity and its time."""
        assert isinstance(newer, Drive)
        self._velocity = newer._velocity
        self._seconds = newer._seconds
        self.warning = newer.warning

    def step(self, setpoint: Setpoint, moment: Moment, scene: Scene) -> End | None:
        """Asks for the velocity."""
        if moment.silence > max(self._seconds - PERIOD / 2, 0.0):
            return End("cmd_vel stopped")
        setpoint.velocity = self._velocity
        if moment.interval:
            self._recent.append(self._velocity)
        return None

    def judge(self, states: States, scene: Scene) -> tuple[float | None, str]:
        """By how far the mean velocity is from any that was asked for lately."""
        asked = np.array([*self._recent, self._velocity])
        quantities = Quantities(self._kinematics, states)
        mean = np.array([quantities[axis].mean() for axis in AXES])
        wanted = mean.clip(asked.min(0), asked.max(0))
        errors = np.abs(mean - wanted) / (_TOLERANCE + _RELATIVE_TOLERANCE * np.abs(wanted))
        score = float(0.5 ** np.square(errors).sum())
        worst = errors.argmax()
        return score, f"not met: {AXES[worst]} is {mean[worst]:.2f}, not {wanted[worst]:.2f}" if errors[
            worst
        ] > 1 else ""
