"""Prompts whose goal changes while they run: velocities, places, motions and hand goals."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from enum import Flag, auto
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from bfm_ros.arrays import Array
from bfm_ros.prompts.scene import Scene
from bfm_ros.robot.state import States

PERIOD = 0.05  # s between a reference's steps

_UNCHANGED = 5e-4  # m, rad or m/s within which a setpoint is not worth a new task vector


class Part(Flag):
    """What a task needs to itself. Two that need nothing in common run together."""

    STEPPING = auto()
    LEFT_HAND = auto()
    RIGHT_HAND = auto()
    REST_POSE = auto()  # of whatever the others leave free, which a hold sets
    UPPER_BODY = LEFT_HAND | RIGHT_HAND
    ALL = STEPPING | UPPER_BODY


class PalmTarget(NamedTuple):
    """Where a palm should be."""

    position: Array  # (3,) in m; in base_link if `on_base`, and else in base_footprint
    rotation: Rotation  # of the hand's link, in the same frame
    oriented: bool  # false leaves the orientation free
    on_base: bool


@dataclass
class Setpoint:
    """What the running references ask of the robot in one step. Each fills in its own part."""

    poses: Array  # (steps, joints) in rad: one pose, or those of the next control steps for a model that tracks them
    velocity: tuple[float, ...] | None = None  # forward and left in m/s, and turning left in rad/s
    palms: dict[str, PalmTarget] = field(default_factory=dict)  # by the palm's name
    states: States | None = None  # of the whole body over the next control steps, in place of all the above

    def is_close(self, other: "Setpoint") -> bool:
        """Whether one task vector will do for both."""
        if self.states or other.states:
            return False
        return self._form() == other._form() and bool(np.abs(self._numbers() - other._numbers()).max() <= _UNCHANGED)

    def _form(self) -> object:
        return self.poses.shape, self.velocity is None, {name: palm[2:] for name, palm in self.palms.items()}

    def _numbers(self) -> Array:
        palms = [part for palm in self.palms.values() for part in (palm.position, palm.rotation.as_quat())]
        return np.concatenate([self.poses.ravel(), self.velocity or (), *palms])


class End(NamedTuple):
    """Why a reference is over."""

    reason: str
    success: bool = True


class Moment(NamedTuple):
    """The time of a step, in s."""

    running: float  # for which the robot has followed the reference
    silence: float  # since the last message that started or updated it
    interval: float  # since the step before


class Reference(ABC):
    """A resolved prompt that is stepped every `PERIOD`. It says what it wants, and knows nothing of task vectors."""

    parts: Part
    warning = ""  # why the robot cannot do all of it
    urgent = False  # whether an update is worth a step of its own, ahead of the next
    needs_odometry = False  # whether its goal is fixed in the room
    is_renewed = False  # whether it lasts only for as long as its stream's messages keep coming
    forecast_period = 0.3  # s between its steps in the look-ahead, where each may cost a task vector
    must_succeed = False  # whether a failure that the look-ahead foresees is a hazard
    recovery_time = 0.0  # s for which its stream is ignored once it has failed, so that the robot can catch its balance
    ghost: States | None = None  # the state that the whole body should be in, for whoever draws it
    final_hold: dict[int, float] | None = None  # angles in rad, by joint, that become the hold if it ends now

    @property
    def progress(self) -> str:
        """How far it has got, if a hazard should be told by that."""
        return ""

    @abstractmethod
    def step(self, setpoint: Setpoint, moment: Moment, scene: Scene) -> End | None:
        """Fills in its part of `setpoint`, or says why it is over."""

    def on_planned(self, shortfall: float) -> None:  # noqa: B027
        """Hears by how many m the step's palms are out of reach. After the first step it may raise `PromptError`."""

    def update(self, newer: "Reference") -> None:
        """Takes over the target of a later message of the same stream. Only kinds that are streamed have this."""
        raise NotImplementedError

    def is_same(self, other: "Reference") -> bool:
        """Whether another message of its stream asks for just the same."""
        return False

    def is_far_from(self, other: "Reference") -> bool:
        """Whether the step from another message of its stream is so large that it must be vetted as a new prompt is."""
        return False

    def judge(self, states: States, scene: Scene) -> tuple[float | None, str]:
        """The score (0 to 1) of the robot's states over the last second, if they tell, and what falls short."""
        return None, ""

    def prediction(self) -> dict[str, float]:
        """What a status should tell of this copy, once the look-ahead has run it."""
        return {}

    def target(self) -> dict[str, str]:
        """Its target as values of `bfm/task_summary`, for whoever draws it."""
        return {}
