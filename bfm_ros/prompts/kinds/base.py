"""What every kind of prompt has: a text form, a meaning for a given model, and a description."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

from numpy.typing import ArrayLike

from bfm_ros.arrays import Array
from bfm_ros.model.bundle import Bundle
from bfm_ros.prompts.goal import Goal
from bfm_ros.prompts.reference import Reference
from bfm_ros.prompts.reward import Reward
from bfm_ros.prompts.scene import Scene
from bfm_ros.prompts.syntax import MAX_LENGTH
from bfm_ros.prompts.utility import Utility
from bfm_ros.prompts.velocity import Velocity
from bfm_ros.robot.limits import NO_LIMITS, Limits

MAX_DATA_LENGTH = 32_000_000  # characters in a prompt that carries an array; the longest motion fits


@dataclass(frozen=True)
class Vector:
    """A task vector (z_dim,) that needs no inference."""

    z: Array


Resolved = Reward | Goal | Utility | Vector | Reference


class Model(Protocol):
    """What a prompt is resolved against. `TaskEngine` is one."""

    bundle: Bundle
    velocity_range: Array
    allow_floor: bool

    def read_reward(self, expression: str) -> Reward:
        """The reward in each buffer state."""

    def check_labels(self, labels: ArrayLike) -> Reward:
        """The same, from one number for each."""

    def check_goal(self, names: Sequence[str], angles: Sequence[float]) -> Goal:
        """The state with these joint angles."""

    def check_velocity(self, velocity: Sequence[float]) -> Velocity:
        """The velocity within the model's range."""

    def utility(self, expression: str) -> Utility:
        """The utility over the model's outcomes."""


@dataclass(frozen=True)
class Context:
    """All that a prompt's meaning may depend on."""

    model: Model
    scene: Scene
    rest: Array  # (joints,) in rad: the pose of whatever a prompt leaves free, which a hold changes
    limits: Limits = NO_LIMITS
    sent: float = 0.0  # s on any steady clock, for a message of a stream


class Prompt(ABC):
    """Something that a user asks of the robot. Its text form is `keyword: body`.

    Bad input raises `PromptError`: in `parse` if the text is malformed, and in `resolve` if the model cannot do it.
    """

    keyword: ClassVar[str]
    summary: ClassVar[str]
    example: ClassVar[str]  # a whole text form
    aliases: ClassVar[tuple[str, ...]] = ()  # other keywords that mean the same
    suffixes: ClassVar[tuple[str, ...]] = ()  # of the files that `load` reads
    max_length: ClassVar[int] = MAX_LENGTH  # characters in the body
    ends_itself: ClassVar[bool] = False  # else it runs until another prompt or a stop ends it

    @classmethod
    @abstractmethod
    def parse(cls, body: str) -> "Prompt":
        """The prompt that `body` spells."""

    @classmethod
    def load(cls, path: Path) -> "Prompt":
        """The prompt in a file. Only kinds with `suffixes` have this."""
        raise NotImplementedError

    @property
    @abstractmethod
    def body(self) -> str:
        """The text that `parse` turns into this prompt."""

    @abstractmethod
    def resolve(self, context: Context) -> Resolved:
        """What the prompt means for this model. It is quick, and infers nothing."""

    @property
    def text(self) -> str:
        """The whole text form."""
        return f"{self.keyword}: {self.body}".rstrip()

    @property
    def streamed(self) -> bool:
        """Whether a run of these from one sender is one task."""
        return False

    @property
    def idle(self) -> bool:
        """Whether it asks for nothing, as an untouched joystick does. Such a prompt never starts a task."""
        return False

    @property
    def only_ends(self) -> bool:
        """Whether all that it can do is to end tasks. Such a prompt is taken even in a flood."""
        return False

    def describe(self) -> str:
        """A short text for statuses and captions."""
        return self.text[:MAX_LENGTH]

    def lasting(self, seconds: float) -> "Prompt":
        """The prompt as it must be sent in order to run for that long."""
        return self
