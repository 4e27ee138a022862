"""The named quantities that rewards are written in, such as `base.vx` and `left_hand.z`."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from itertools import product

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.state import States, rotate


class Quantities(Mapping[str, Array]):
    """Each quantity's value in every one of `states`, in SI units.

    The heading frame has x forward and z up, and turns with the base's yaw alone. A robot with
    `extended_quantities` also has each link's rotation matrix, angular velocity and centre-of-mass velocity, and the
    size of the action.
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
        if robot.extended_quantities:
            self._extend({name: kinematics.link_names.index(link) for name, link in links.items()})
        for index, name in enumerate(robot.joint_names):
            self._readers[f"{name}.pos"] = states.joint_pos[:, index].copy
            self._readers[f"{name}.vel"] = states.joint_vel[:, index].copy

    @cached_property
    def link_positions(self) -> Array:
        """(states, links, 3): x and y from the base in the heading frame, and z above the floor."""
        positions = self._kinematics.fields(self._states, ["link_pos"], self._states.qpos.dtype)["link_pos"]
        positions[..., :2] -= self._states.base_pos[:, None, :2]
        return self._unturn(positions)

    def prepare(self) -> None:
        """Does the forward kinematics now, so that no later read is slow."""
        self.link_positions  # noqa: B018
        if self._kinematics.robot.extended_quantities:
            self._motion  # noqa: B018

    @cached_property
    def _motion(self) -> dict[str, Array]:
        names = ("link_quat", "link_ang_vel", "link_com_vel")
        return self._kinematics.fields(self._states, names, self._states.qpos.dtype)

    def __getitem__(self, name: str) -> Array:
        if name not in self._values:
            self._values[name] = np.ascontiguousarray(self._readers[name](), self._states.qpos.dtype)
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)

    def _extend(self, links: Mapping[str, int]) -> None:
        self._readers["action.mean_square"] = self._action_mean_square
        for (name, link), (axis, letter) in product(links.items(), enumerate("xyz")):
            self._readers[f"{name}.gyro_{letter}"] = partial(self._gyro, link, axis)
            self._readers[f"{name}.com_v{letter}"] = partial(self._com_velocity, link, axis)
            for column in range(3):
                self._readers[f"{name}.r{axis + 1}{column + 1}"] = partial(self._matrix, link, axis, column)

    def _action_mean_square(self) -> Array:
        """Of the joint targets, or else the angles, scaled so that -1 and 1 are the joints' limits."""
        states, (lower, upper) = self._states, map(self._kinematics.robot.column, ("lower", "upper"))
        targets = states.joint_pos if states.ctrl is None else states.ctrl
        return np.square((2 * targets - lower - upper) / (upper - lower)).clip(max=1).mean(1)

    def _matrix(self, link: int, row: int, column: int) -> Array:
        return rotate(self._motion["link_quat"][:, link], np.eye(3)[column])[:, row]

    def _gyro(self, link: int, axis: int) -> Array:
        direction = rotate(self._motion["link_quat"][:, link], np.eye(3)[axis])
        return (direction * self._motion["link_ang_vel"][:, link]).sum(1)

    def _com_velocity(self, link: int, axis: int) -> Array:
        return self._motion["link_com_vel"][:, link, axis]

    def _link(self, index: int, axis: int) -> Array:
        return self.link_positions[:, index, axis]

    def _unturn(self, vectors: Array) -> Array:
        """Turns (states, n, 3) world vectors into the heading frame, in place."""
        cos, sin, x, y = np.cos(self._yaw)[:, None], np.sin(self._yaw)[:, None], vectors[..., 0], vectors[..., 1]
        vectors[..., 0], vectors[..., 1] = cos * x + sin * y, cos * y - sin * x
        return vectors
