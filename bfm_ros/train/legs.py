"""Inverse kinematics of the legs, for many states at once."""

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.points import Frames
from bfm_ros.robot.state import States, cross

_DAMPING = 0.01  # m/rad
_MAX_STEP = 0.4  # rad in one iteration
_LEVER = 0.1  # m by which a flat foot is off for each rad that it is turned
_ROUND_FOOT = 3  # joints of a leg, up to which it cannot also turn its foot


class Legs:
    """One robot's. A leg with more than three joints also keeps its foot turned as in the pose `level` (joints,)."""

    def __init__(self, kinematics: Kinematics, level: Array) -> None:
        self._kinematics = kinematics
        model = kinematics.model
        self._links = model.jnt_bodyid[1:] - 1
        self._lower = kinematics.robot.column("lower")
        self._upper = kinematics.robot.column("upper")
        self.joints = [
            [joint for joint in kinematics.legs if self._links[joint] in kinematics.chain(foot)]
            for foot in kinematics.feet
        ]
        self._level = kinematics.frames(kinematics.standing(level)).rotations[0, kinematics.feet]

    def feet(self, frames: Frames) -> Array:
        """(states, feet, 3): where the feet's points are in the world, in m."""
        return np.stack([self._kinematics.locate(foot, frames)[0] for foot in self._kinematics.parts.feet.values()], 1)

    def hinges(self, frames: Frames) -> tuple[Array, Array]:
        """Each joint's place in m, and its axis, both (states, joints, 3) in the world."""
        model = self._kinematics.model
        rotations = frames.rotations[:, self._links]
        places = frames.positions[:, self._links] + np.einsum("sjab,jb->sja", rotations, model.jnt_pos[1:])
        return places, np.einsum("sjab,jb->sja", rotations, model.jnt_axis[1:])

    def reach(self, states: States, targets: Array, iterations: int) -> Array:
        """Moves the legs of `states` in place, toward the feet's `targets` (states, feet, 3) in the world, in m.

        Returns (states,): by how far the worst foot then misses.
        """
        kinematics = self._kinematics
        for _ in range(iterations):
            frames = kinematics.frames(states)
            feet = self.feet(frames)
            places, axes = self.hinges(frames)
            for foot, joints in enumerate(self.joints):
                error = targets[:, foot] - feet[:, foot]
                jacobian = cross(axes[:, joints], feet[:, foot, None] - places[:, joints])  # (states, joints, 3)
                if len(joints) > _ROUND_FOOT:
                    turned = frames.rotations[:, kinematics.feet[foot]].transpose(0, 2, 1)
                    error = np.hstack([error, _LEVER / 2 * cross(turned, self._level[foot].T[None]).sum(1)])
                    jacobian = np.concatenate([jacobian, _LEVER * axes[:, joints]], 2)
                normal = jacobian @ jacobian.transpose(0, 2, 1) + _DAMPING**2 * np.eye(len(joints))
                gradient = jacobian @ error[..., None]
                step = np.linalg.solve(normal, gradient)[..., 0]
                step *= _MAX_STEP / np.abs(step).max(1, keepdims=True).clip(min=_MAX_STEP)
                moved = states.joint_pos[:, joints] + step
                states.joint_pos[:, joints] = moved.clip(self._lower[joints], self._upper[joints])
        return np.asarray(np.linalg.norm(targets - self.feet(kinematics.frames(states)), axis=2).max(1))
