"""Robot states, and the rotations that go with them."""

from dataclasses import dataclass

import numpy as np

from bfm_ros.arrays import Array


@dataclass(frozen=True)
class States:
    """A batch of states in MuJoCo's layout, with the joints in the robot's order.

    `qpos` is the base's position, its orientation (w, x, y, z), then the joint angles. `qvel` is the base's linear
    velocity in the world frame, its angular velocity in its own frame, then the joint speeds. `ctrl`, where it is
    known, is the joint targets that led to each state.
    """

    qpos: Array
    qvel: Array
    ctrl: Array | None = None

    def __len__(self) -> int:
        return len(self.qpos)

    def __getitem__(self, rows: slice | Array) -> "States":
        return States(self.qpos[rows], self.qvel[rows], None if self.ctrl is None else self.ctrl[rows])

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
        return rotate(self.base_quat, vectors)

    def tilt(self, up_axis: tuple[float, ...]) -> Array:
        """The angle from upright, in rad."""
        return np.arccos(self.to_world(up_axis)[:, 2].clip(-1, 1))


def rotate(quats: Array, vectors: Array | tuple[float, ...]) -> Array:
    """One vector, or one for each, turned by each of `quats` (w, x, y, z)."""
    vectors = np.asarray(vectors, quats.dtype)
    twice = 2 * cross(quats[:, 1:], vectors)
    return vectors + quats[:, :1] * twice + cross(quats[:, 1:], twice)


def cross(a: Array, b: Array) -> Array:
    """`np.cross`, without the overhead that would show in every control tick."""
    return a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]]
