"""The guards on the robot's motion. The node and every simulated rollout use these.

To add one, write a `Guard` and list it in `Guards`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.control.faults import Fault, Severity, Source, gravest
from bfm_ros.control.tick import Intent, Rows
from bfm_ros.model.bundle import Bundle
from bfm_ros.robot.spec import RobotSpec
from bfm_ros.robot.state import States

Responses = Mapping[Severity, float]  # for each response, the seconds for which a breach must have lasted

# One odd sample only warns. Runaway legs have lost the balance, but the robot can stand through an arm's jerk.
FALL_RESPONSES: Responses = {Severity.WARN: 0.0, Severity.DAMP: 0.04}
LEG_SPEED_RESPONSES: Responses = {Severity.WARN: 0.0, Severity.DAMP: 0.06}
UPPER_BODY_SPEED_RESPONSES: Responses = {Severity.WARN: 0.0, Severity.CANCEL: 0.1, Severity.DAMP: 0.3}

GET_UP_TIMEOUT = 30.0  # s, retries included
GAVE_UP = Fault(
    Source.FALL,
    Severity.DAMP,
    f"the robot did not get up within {GET_UP_TIMEOUT:g} s",
    "clear the floor around it and call bfm/get_up again, or hoist it",
)

_FALL_REMEDY = "call bfm/get_up where it is allowed, or hoist the robot"


class Guard(ABC):
    """One limit, for a batch of robots."""

    source: Source
    responses: Responses
    remedy: str

    @abstractmethod
    def breached(self, states: States, intent: Intent) -> Array:
        """For each robot, whether it is past the limit now."""

    @abstractmethod
    def reason(self, states: States, intent: Intent, robot: int) -> str:
        """How one robot is past it."""


class TiltGuard(Guard):
    """The base is more than `limit` rad from the attitude that the policy intends."""

    source = Source.FALL
    responses = FALL_RESPONSES
    remedy = _FALL_REMEDY

    def __init__(self, robot: RobotSpec, limit: float) -> None:
        self._up = np.array(robot.up_axis)
        self._forward = np.array(robot.heading_axis)
        self._limit = limit

    def breached(self, states: States, intent: Intent) -> Array:
        """A robot that is getting up may be in any attitude."""
        return (self._tilt(states, intent) > self._limit) & ~intent.rising

    def reason(self, states: States, intent: Intent, robot: int) -> str:
        """Gives the angle."""
        return f"the tilt is {self._tilt(states, intent)[robot]:.2f} rad, past the limit of {self._limit:g}"

    def _tilt(self, states: States, intent: Intent) -> Array:
        pitch = intent.pitch[:, None]
        should_point_up = np.cos(pitch) * self._up - np.sin(pitch) * self._forward  # in the base's frame
        return np.arccos(states.to_world(should_point_up)[:, 2].clip(-1, 1))


class HeightGuard(Guard):
    """The base is lower than `limit` m, less the drop that the policy intends."""

    source = Source.FALL
    responses = FALL_RESPONSES
    remedy = _FALL_REMEDY

    def __init__(self, limit: float) -> None:
        self._limit = limit

    def breached(self, states: States, intent: Intent) -> Array:
        """A robot that is getting up may be at any height."""
        return (states.base_pos[:, 2] < self._limit - intent.drop) & ~intent.rising

    def reason(self, states: States, intent: Intent, robot: int) -> str:
        """Gives the height."""
        limit = self._limit - intent.drop[robot]
        return f"the base is {states.base_pos[robot, 2]:.2f} m high, under the limit of {limit:.2f}"


class SpeedGuard(Guard):
    """One of `joints`, which are indices, is past its `max_speed`."""

    source = Source.JOINT_SPEED
    remedy = "let the robot come to rest, and check that joint and its load"

    def __init__(self, robot: RobotSpec, joints: Array, responses: Responses) -> None:
        self.responses = responses
        self._joints = joints
        self._names = np.array(robot.joint_names)[joints]
        self._limits = robot.column("max_speed")[joints]

    def breached(self, states: States, intent: Intent) -> Array:
        """The limits hold whatever the policy intends."""
        return np.asarray(self._too_fast(states).any(1))

    def reason(self, states: States, intent: Intent, robot: int) -> str:
        """Names the joints."""
        return f"past the speed limit: {', '.join(self._names[self._too_fast(states)[robot]])}"

    def _too_fast(self, states: States) -> Array:
        return np.abs(states.joint_vel[:, self._joints]) > self._limits


class Guards:
    """All of a bundle's guards, debounced, for a batch of `robots`. Only a simulation `knows_height`."""

    def __init__(self, bundle: Bundle, robots: int = 1, knows_height: bool = True) -> None:
        robot = bundle.robot
        upper_body = np.array(bundle.kinematics.upper_body, int)
        legs = np.setdiff1d(np.arange(len(robot.joints)), upper_body)
        self._guards: list[Guard] = []
        if robot.guards.max_tilt:
            self._guards.append(TiltGuard(robot, robot.guards.max_tilt))
        if robot.guards.fall_height and knows_height:
            self._guards.append(HeightGuard(robot.guards.fall_height))
        self._guards.append(SpeedGuard(robot, legs, LEG_SPEED_RESPONSES))
        self._guards.append(SpeedGuard(robot, upper_body, UPPER_BODY_SPEED_RESPONSES))

        self._manifest = bundle.manifest
        self._breach_ticks = np.zeros((len(self._guards), robots), int)
        self._severities = np.zeros((len(self._guards), robots), int)
        self._latest: tuple[States, Intent] | None = None

    def update(self, states: States, memory: Array) -> Array:
        """Each robot's `Severity` on this tick. `memory` (robots, memory_size) is the policy's.

        A tick inside a limit takes back one tick past it, so a joint that swings in and out is still caught.
        """
        intent = Intent.read(self._manifest, memory)
        self._severities[:] = Severity.NONE
        for guard, ticks, severities in zip(self._guards, self._breach_ticks, self._severities, strict=True):
            breached = guard.breached(states, intent)
            change = np.where(breached, 1, -1)
            ticks[:] = np.maximum(0, ticks + change)
            if breached.any():
                for severity, seconds in sorted(guard.responses.items()):
                    severities[breached & (ticks >= round(seconds * self._manifest.control_rate))] = severity
        self._latest = (States(states.qpos.copy(), states.qvel.copy()), intent) if self._severities.any() else None
        return self._severities.max(0)

    def fault(self, robot: int = 0) -> Fault | None:
        """The gravest fault that the latest `update` found in that robot."""
        if not self._latest:
            return None
        return gravest(
            Fault(guard.source, Severity(severity), guard.reason(*self._latest, robot), guard.remedy)
            for guard, severity in zip(self._guards, self._severities[:, robot].tolist(), strict=True)
            if severity
        )

    def restart(self, rows: Rows = slice(None)) -> None:
        """Forgets the breaches of the robots in `rows`."""
        self._breach_ticks[:, rows] = 0
        self._severities[:, rows] = Severity.NONE

    def before_arming(self, state: States) -> list[Fault]:
        """Every limit that one unarmed robot is past, however briefly, as a robot that should be upright."""
        intent = Intent.read(self._manifest, np.zeros((1, self._manifest.memory_size)))
        return [
            Fault(guard.source, Severity.DAMP, guard.reason(state, intent, 0), guard.remedy)
            for guard in self._guards
            if guard.breached(state, intent)[0]
        ]
