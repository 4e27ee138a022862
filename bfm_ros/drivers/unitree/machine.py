"""What the bridge and its stand-in need to know of one of Unitree's robots."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from bfm_ros.arrays import Array
from bfm_ros.drivers.unitree.codec import Codec


class Machine(ABC):
    """A `state` is a decoded LowState, and `motors` its `motor_state` for `joints`."""

    name: str
    joints: Sequence[str]  # in the motors' order; a message's further motors are unused
    low_cmd: Codec
    low_state: Codec
    damping_kd: float  # N m s/rad
    temperature_limits: Mapping[str, float]  # C, in the order of a motor's sensors
    motor_warning_bits: int  # of a motor's code. Any other is a fault
    hand_topics: Mapping[str, Sequence[str]]  # by the make of dexterous hands that they show
    before_release: str  # what makes it safe to stop Unitree's own controller
    other_release: str  # how to stop it without the motion switcher

    @abstractmethod
    def new_command(self, state: Array) -> Array:
        """A LowCmd that the robot in `state` accepts, with every gain at 0."""

    @abstractmethod
    def accepts(self, command: Array, state: Array) -> bool:
        """Whether the robot in `state` would obey a LowCmd."""

    @abstractmethod
    def motor_codes(self, motors: Array) -> Array:
        """(joints,): a view of each motor's error bits."""

    @abstractmethod
    def peak_torques(self, state: Array) -> Array | None:
        """(joints,) in N m, if they are known."""

    @abstractmethod
    def why_unfit(self, state: Array, hardware_types: Sequence[int]) -> str:
        """Why a model that lists `hardware_types` must not drive this robot, or an empty string."""
