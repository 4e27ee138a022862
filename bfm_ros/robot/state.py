"""Robot states, and the rotations that go with them."""

from dataclasses import dataclass

import numpy as np

from bfm_ros.arrays import Array


@dataclass(frozen=True)
class States:
    """A batch of states in MuJoCo's layout, with the joints in the robot's order.

    `qpos` is the base's position, its orientation (w, x, y, z), then the joint angles. `qvel` is the base's linear
    velocity in the world frame, its angular velocity in its own frame, then the joint speeds.
    """

    qpos: Array
    qvel: Array

    def __len__(self) -> int:
        return len(self.qpos)

    def __getitem__(self, rows: slice | Array) -> "States":
        return States(self.qpos[rows], self.qvel[rows])

    @property
    def base_pos(self) -> Array:
        return self.qpos[:, :3]

    @property
    def base_quat(self) -> Array:
        return self.qpos[:, 3:7]

    @property
    def joint_pos(self) -> Array:
        return self.qpos[:, 7:]

    @property
    def base_lin_vel(self) -> Array:
        return self.qvel[:, :3]

    @property
    def base_ang_vel(self) -> Array:
        return self.qvel[:, 3:6]

    @property
    def joint_vel(self) -> Array:
        return self.qvel[:, 6:]

    def to_world(self, vectors: Array | tuple[float, ...]) -> Array:
        """Vectors in the base's frame, one for all states or one for each, in the world frame."""
        w, axis, vectors = self.qpos[:, 3:4], self.qpos[:, 4:7], np.asarray(vectors, self.qpos.dtype)
        twice = 2 * _cross(axis, vectors)
        return vectors + w * twice + _cross(axis, twice)

    def tilt(self, up_axis: tuple[float, ...]) -> Array:
        """The angle from upright, in rad."""
        return np.arccos(self.to_world(up_axis)[:, 2].clip(-1, 1))


def _cross(a: Array, b: Array) -> Array:
    """`np.cross`, without the overhead that would show in every control tick."""
    return a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]]
