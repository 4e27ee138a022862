"""The limits that an operator sets on what the robot does."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import ConfigError


@dataclass(frozen=True)
class Limits:
    """By default there are none. Raises `ConfigError` for one that is not more than 0."""

    max_speed: float = math.inf  # m/s of the base over the floor, as a mean over a stride
    max_turn: float = math.inf  # rad/s, likewise
    max_radius: float = math.inf  # m from where the policy started
    max_joint_speed: float = math.inf  # rad/s, of each joint of the upper body

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not value > 0:
                raise ConfigError(f"{name} must be more than 0, and is {value:g}")

    def slowed(self, velocity: Sequence[float] | Array) -> Array:
        """A velocity (vx, vy, wz) in m/s and rad/s, slowed along the same path until it is within the limits."""
        vx, vy, wz = velocity
        return np.array(velocity) / max(1.0, math.hypot(vx, vy) / self.max_speed, abs(wz) / self.max_turn)


NO_LIMITS = Limits()
