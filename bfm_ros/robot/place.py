"""Where a robot stands on the floor."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.robot.spec import RobotSpec
from bfm_ros.robot.state import States, cross

_STEEP = (0.85, 0.93)  # the sine of the pitch over which the heading passes from the forward axis to the left one


class Place(NamedTuple):
    """A position on the floor in m, and a heading in rad."""

    x: float
    y: float
    yaw: float

    def then(self, offset: "Place") -> "Place":
        """The place that is `offset` from this one, in this one's frame."""
        shift = complex(offset.x, offset.y) * cmath.exp(1j * self.yaw)
        return Place(self.x + shift.real, self.y + shift.imag, self.yaw + offset.yaw)

    def to(self, other: "Place") -> "Place":
        """`other` in this one's frame."""
        shift = complex(other.x - self.x, other.y - self.y) * cmath.exp(-1j * self.yaw)
        return Place(shift.real, shift.imag, math.remainder(other.yaw - self.yaw, math.tau))


def place_of(robot: RobotSpec, state: States) -> Place:
    """Where the base is in the first of these states."""
    x, y, _ = state.base_pos[0].tolist()
    forward, left = (state[:1].to_world(axis) for axis in robot.base_axes[:2])
    return Place(x, y, float(yaw_of(forward, left)[0]))


def yaw_of(forward: Array, left: Array) -> Array:
    """The heading (states,), in rad, of bases whose forward and left axes are these (states, 3) in the world frame.

    It is that of the forward axis, or a quarter turn from the left one's where the base is pitched too steeply.
    """
    from_left = cross(left, np.array([0.0, 0.0, 1.0], left.dtype))
    level = forward + steepness(forward)[:, None] * (from_left - forward)
    return np.arctan2(level[:, 1], level[:, 0])


def steepness(forward: Array) -> Array:
    """(states,): 0 at ordinary pitches, and 1 where the forward axis is too near the vertical to give a heading."""
    low, high = _STEEP
    return ((np.abs(forward[:, 2]) - low) / (high - low)).clip(0, 1)
