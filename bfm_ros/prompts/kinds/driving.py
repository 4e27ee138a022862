"""A velocity as a prompt."""

import re
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from bfm_ros.arrays import Array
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
_REVIEW_TIME = 4.0  # s at a task's end, by which its outcome is decided
_LAG = 1.0  # s that the robot is given to take up a velocity
_STRIDE = 0.6  # s, the least over which a mean velocity tells anything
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
        """The velocity, within the model's range and the operator's limits."""
        seconds = DEFAULT_SECONDS if self.seconds is None else self.seconds
        if not 0 < seconds <= MAX_SECONDS:
            raise PromptError(f"a velocity lasts more than 0 and at most {MAX_SECONDS:g} s, not {seconds:g} s")
        wanted = np.zeros(3) if self.idle else np.array(self.velocity)
        velocity = context.model.check_velocity(wanted.tolist())
        slowed = context.limits.slowed(velocity.values)
        if not np.array_equal(slowed, velocity.values):
            limits = context.limits
            warning = f"slowed to {write_numbers(slowed.round(2))} by max_speed ({limits.max_speed:g}) and max_turn"
            velocity = Velocity(slowed, f"{warning} ({limits.max_turn:g})")
        return Drive(velocity, seconds, context.model.bundle.kinematics)


class Drive(Reference):
    """Keeps a velocity until its time is up. It has succeeded if the robot moved like that over its last seconds."""

    parts = Part.STEPPING
    urgent = True

    def __init__(self, velocity: Velocity, seconds: float, kinematics: Kinematics) -> None:
        self._kinematics = kinematics
        self._asked: deque[Array] = deque(maxlen=round(_REVIEW_TIME / PERIOD))  # each step's velocity
        self._measured: deque[States] = deque(maxlen=self._asked.maxlen)  # each step's state
        self._was_ready = False  # whether the robot has, at some step, been up
        self._velocity = velocity.values
        self._seconds = seconds
        self.is_renewed = seconds <= STREAM_TIMEOUT
        self.warning = velocity.warning

    def update(self, newer: Reference) -> None:
        """Takes the new velocity and its time."""
        assert isinstance(newer, Drive)
        self._velocity = newer._velocity
        self._seconds = newer._seconds
        self.is_renewed = newer.is_renewed
        self.warning = newer.warning

    def is_same(self, other: Reference) -> bool:
        """A time that starts anew is a change, unless each message only renews it."""
        assert isinstance(other, Drive)
        return self.is_renewed and other.is_renewed and np.array_equal(self._velocity, other._velocity)

    def step(self, setpoint: Setpoint, moment: Moment, scene: Scene) -> End | None:
        """Asks for the velocity."""
        if moment.silence > max(self._seconds - PERIOD / 2, 0.0):
            failure = self._review() if moment.running > 0 else "the robot was not active"
            return End(f"cmd_vel stopped, and {failure}", success=False) if failure else End("cmd_vel stopped")
        setpoint.velocity = tuple(self._velocity.tolist())
        if moment.interval and moment.running > 0 and scene.state:
            self._asked.append(self._velocity)
            self._measured.append(scene.state)
            self._was_ready |= not scene.getting_up
        return None

    def judge(self, states: States, scene: Scene) -> tuple[float | None, str]:
        """By how far the mean velocity is from any that was asked for lately."""
        asked = np.array([*self._asked, self._velocity])[-round(_RESPONSE_TIME / PERIOD) :]
        mean = self._velocities(states).mean(0)
        wanted = mean.clip(asked.min(0), asked.max(0))
        errors = np.abs(mean - wanted) / (_TOLERANCE + _RELATIVE_TOLERANCE * np.abs(wanted))
        return float(0.5 ** np.square(errors).sum()), _not_met(mean, wanted, errors)

    def _review(self) -> str:
        """How the robot has fallen short, or "". Each step may lag what was asked by up to `_LAG`."""
        lag = round(_LAG / PERIOD)
        if self._asked and not self._was_ready:
            return "the robot was still getting up"
        if len(self._asked) < lag + round(_STRIDE / PERIOD):
            return ""
        lately = np.lib.stride_tricks.sliding_window_view(np.array(self._asked), lag + 1, axis=0)
        mean = self._velocities(States.concatenate(list(self._measured)[lag:])).mean(0)
        wanted = mean.clip(lately.min(2).mean(0), lately.max(2).mean(0))
        tolerance = _TOLERANCE + _RELATIVE_TOLERANCE * np.abs(wanted)
        too_slow = (mean * wanted < wanted**2) & (np.abs(wanted) > _TOLERANCE / 2)
        tolerance[too_slow] = np.minimum(tolerance, np.abs(wanted) / 2)[too_slow]  # standing still meets no velocity
        shortfall = _not_met(mean, wanted, np.abs(mean - wanted) / tolerance)
        return shortfall and f"it was {shortfall}"

    def _velocities(self, states: States) -> Array:
        quantities = Quantities(self._kinematics, states)
        return np.column_stack([quantities[axis] for axis in AXES])


def _not_met(mean: Array, wanted: Array, errors: Array) -> str:
    """Names the worst axis, if its error is over 1."""
    worst = errors.argmax()
    return f"not met: {AXES[worst]} is {mean[worst]:.2f}, not {wanted[worst]:.2f}" if errors[worst] > 1 else ""
