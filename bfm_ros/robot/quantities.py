"""The named quantities that rewards are written in, such as `base.vx` and `left_hand.z`."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.state import States


class Quantities(Mapping[str, Array]):
    """Each quantity's value in every one of `states`, in SI units.

    The heading frame has x forward and z up, and turns with the base's yaw alone.
    """

    def __init__(self, kinematics: Kinematics, states: States) -> None:
        self._kinematics, self._states, robot = kinematics, states, kinematics.robot
        forward = states.to_world(robot.heading_axis)
        left = states.to_world(np.cross(robot.up_axis, robot.heading_axis))
        self._yaw = np.arctan2(forward[:, 1], forward[:, 0])
        velocity = self._unturn(states.base_lin_vel[:, None].copy())[:, 0]
        self._values: dict[str, Array] = {}
        self._readers: dict[str, Callable[[], Array]] = {
            "base.vx": lambda: velocity[:, 0],
            "base.vy": lambda: velocity[:, 1],
            "base.vz": lambda: velocity[:, 2],
            "base.wz": lambda: states.to_world(states.base_ang_vel)[:, 2],
            "base.z": lambda: states.base_pos[:, 2],
            "base.roll": lambda: np.arctan2(left[:, 2], states.to_world(robot.up_axis)[:, 2]),
            "base.pitch": lambda: -np.arcsin(forward[:, 2].clip(-1, 1)),
        }
        links = {name: name for name in kinematics.link_names} | robot.link_aliases
        for name, link in links.items():
            for axis, letter in enumerate("xyz"):
                self._readers[f"{name}.{letter}"] = partial(self._link, kinematics.link_names.index(link), axis)
        for index, name in enumerate(robot.joint_names):
            self._readers[f"{name}.pos"] = states.joint_pos[:, index].copy
            self._readers[f"{name}.vel"] = states.joint_vel[:, index].copy

    @cached_property
    def link_positions(self) -> Array:
        """(states, links, 3): x and y from the base in the heading frame, and z above the floor."""
        positions = self._kinematics.fields(self._states, ["link_pos"])["link_pos"]
        positions[..., :2] -= self._states.base_pos[:, None, :2]
        return self._unturn(positions)

    def __getitem__(self, name: str) -> Array:
        if name not in self._values:
            self._values[name] = np.ascontiguousarray(self._readers[name]())
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)

    def _link(self, index: int, axis: int) -> Array:
        return self.link_positions[:, index, axis]

    def _unturn(self, vectors: Array) -> Array:
        """Turns (states, n, 3) world vectors into the heading frame, in place."""
        cos, sin, x, y = np.cos(self._yaw)[:, None], np.sin(self._yaw)[:, None], vectors[..., 0], vectors[..., 1]
        vectors[..., 0], vectors[..., 1] = cos * x + sin * y, cos * y - sin * x
        return vectors
