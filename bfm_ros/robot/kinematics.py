"""Forward kinematics, and the fields of a state that a model's graphs can ask for."""

import threading
from collections.abc import Collection
from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import DTypeLike

from bfm_ros.arrays import Array
from bfm_ros.errors import BundleError
from bfm_ros.robot.guess import guess_parts
from bfm_ros.robot.points import Frames, Spheres
from bfm_ros.robot.spec import Point, RobotSpec
from bfm_ros.robot.state import States, cross, multiply

SENSED_FIELDS = ("joint_pos", "joint_vel", "base_quat", "base_ang_vel")  # from joint states and the IMU alone
# In the world frame. The last is of the centre of mass of a link with all that it carries, and the rest of its origin.
LINK_FIELDS = ("link_pos", "link_quat", "link_lin_vel", "link_ang_vel", "link_com_vel")
FIELDS = (*SENSED_FIELDS, "base_pos", "base_lin_vel", *LINK_FIELDS)

INSTANT = 1e-5  # s over which a point's velocity is taken as a difference
_SUPPORT_DEPTH = 0.002  # m above the lowest point at which another counts 1/e as much toward the base's velocity


def load_model(mjcf: Path) -> mujoco.MjModel:
    """The compiled model, or a `BundleError` that names the file."""
    try:
        return mujoco.MjModel.from_xml_path(str(mjcf))
    except ValueError as error:
        raise BundleError(f"cannot load the MuJoCo model {mjcf}: {error}") from error


class Kinematics:
    """One robot's geometry. Safe to share between threads.

    `parts` are the robot's own or, for a description that is not yet in a bundle and declares none, a guess.
    Raises `BundleError` if the MuJoCo model does not load, or lacks a joint or a link of the description.
    """

    def __init__(self, robot: RobotSpec, mjcf: Path) -> None:
        self.robot = robot
        self.model = load_model(mjcf)
        joints = [self.model.joint(index).name for index in range(1, self.model.njnt)]
        if joints != robot.joint_names or self.model.jnt_type[0] != mujoco.mjtJoint.mjJNT_FREE:
            raise BundleError(f"{mjcf.name} must have a free joint and then the manifest's joints, in that order")
        self.link_names: list[str] = [self.model.body(index).name for index in range(1, self.model.nbody)]
        self._require_links([*robot.feet, *robot.link_aliases.values()], mjcf)
        self.parts = robot.parts or guess_parts(robot, self.model)
        self._require_links([point.link for point in self.parts.points.values()], mjcf)

        # The parts as indices, of joints and then of links.
        self.arms = [self._indices(arm) for arm in self.parts.arms]
        self.waist = self._indices(self.parts.waist)
        self.legs = sorted(joint for leg in self.parts.legs for joint in self._indices(leg))
        self.upper_body = [joint for joint in range(len(joints)) if joint not in self.legs]
        self.feet = [self.link_names.index(foot.link) for foot in self.parts.feet.values()]
        shoulders = {self.model.jnt_bodyid[arm[0] + 1] - 1 for arm in self.arms}
        self.arm_links = [link for link in range(len(self.link_names)) if shoulders.intersection(self.chain(link))]

        self.spheres = Spheres(self.model)
        self.soles = Spheres(self.model, self.feet)
        self._per_thread = threading.local()
        self._upright = np.empty(4)
        mujoco.mju_mat2Quat(self._upright, robot.base_axes.ravel())

    def chain(self, link: int) -> list[int]:
        """`link` and each link from it to the base."""
        parent = self.model.body_parentid[link + 1] - 1
        return [link, *self.chain(parent)] if parent >= 0 else [link]

    def locate(self, point: Point, frames: Frames) -> tuple[Array, Array]:
        """A point's position (states, 3) in m, and its link's rotation (states, 3, 3), in the world frame."""
        link = self.link_names.index(point.link)
        return frames.positions[:, link] + frames.rotations[:, link] @ point.offset, frames.rotations[:, link]

    def fields(self, states: States, names: Collection[str], dtype: DTypeLike = np.float32) -> dict[str, Array]:
        """The named `FIELDS` of `states`."""
        links = self._links(states, [name for name in names if name in LINK_FIELDS], dtype)
        return {name: links[name] if name in links else getattr(states, name).astype(dtype) for name in names}

    def frames(self, states: States) -> Frames:
        """Every link's position and rotation, in double precision."""
        data = self._data()
        positions = np.empty((len(states), *data.xpos.shape))
        rotations = np.empty((len(states), *data.xmat.shape))
        qpos = data.qpos
        xpos = data.xpos
        xmat = data.xmat
        for row, values in enumerate(states.qpos):
            qpos[:] = values
            mujoco.mj_kinematics(self.model, data)
            positions[row] = xpos
            rotations[row] = xmat
        return Frames(positions[:, 1:], rotations.reshape(len(states), -1, 3, 3)[:, 1:])

    def attitude(self, roll: Array, pitch: Array) -> Array:
        """(n, 4): the base's quaternion when it faces +x, is pitched forward, and is then rolled about +x, in rad."""
        zero = np.zeros_like(roll)
        rolled = np.stack([np.cos(roll / 2), np.sin(roll / 2), zero, zero], 1)
        pitched = np.stack([np.cos(pitch / 2), zero, np.sin(pitch / 2), zero], 1)
        return multiply(multiply(rolled, pitched), self._upright[None])

    def standing(self, joint_pos: Array) -> States:
        """The robot at rest with these joint angles: upright, facing +x, with its lowest foot on the floor."""
        state = self._upright_state(joint_pos)
        if len(self.soles.radii):
            state.base_pos[0, 2] -= self.soles.heights(self.frames(state)).min()
        return state

    def grounded(self, states: States) -> States:
        """`states` with the base's height and linear velocity worked out from the joints and the IMU alone.

        The robot's lowest point is taken to be on the floor and at rest, which is wrong while it slips or flies.
        """
        result = States(states.qpos.astype(float), states.qvel.astype(float), states.ctrl)
        result.base_lin_vel[:] = 0
        centres = self.spheres.positions(self.frames(result))
        velocities = (self.spheres.positions(self.frames(result.after(INSTANT))) - centres) / INSTANT
        heights = centres[..., 2] - self.spheres.radii
        lowest = heights.min(1, keepdims=True)
        weights = np.exp((lowest - heights) / _SUPPORT_DEPTH)
        result.base_pos[:, 2:] -= lowest
        result.base_lin_vel[:] = -np.einsum("sp,spk->sk", weights / weights.sum(1, keepdims=True), velocities)
        return result

    def _require_links(self, names: Collection[str], mjcf: Path) -> None:
        if unknown := {*names} - {*self.link_names}:
            raise BundleError(f"the manifest names links that {mjcf.name} lacks: {', '.join(sorted(unknown))}")

    def _indices(self, joints: Collection[str]) -> list[int]:
        return [self.robot.joint_names.index(name) for name in joints]

    def _upright_state(self, joint_pos: Array) -> States:
        qpos = np.concatenate([(0, 0, self.model.qpos0[2]), self._upright, joint_pos])
        return States(qpos[None], np.zeros((1, self.model.nv)))

    def _data(self) -> mujoco.MjData:
        if not hasattr(self._per_thread, "data"):
            self._per_thread.data = mujoco.MjData(self.model)
        return self._per_thread.data

    def _links(self, states: States, names: list[str], dtype: DTypeLike) -> dict[str, Array]:
        if not names:
            return {}
        model = self.model
        data = self._data()
        shape = (len(states), len(self.link_names))
        fields = {name: np.empty((*shape, 4 if name == "link_quat" else 3), dtype) for name in names}
        needs_velocity = any(name.endswith("_vel") for name in names)
        live = {  # views of `data`, but for the one that is worked out below
            "link_pos": data.xpos[1:],
            "link_quat": data.xquat[1:],
            "link_lin_vel": np.zeros((shape[1], 3)),
            "link_ang_vel": data.cvel[1:, :3],
            "link_com_vel": data.subtree_linvel[1:],
        }
        for row in range(len(states)):
            data.qpos[:] = states.qpos[row]
            mujoco.mj_kinematics(model, data)
            if needs_velocity:
                data.qvel[:] = states.qvel[row]
                mujoco.mj_comPos(model, data)
                mujoco.mj_comVel(model, data)
            if "link_lin_vel" in fields:
                lever = live["link_pos"] - data.subtree_com[1]
                live["link_lin_vel"] = data.cvel[1:, 3:] + cross(live["link_ang_vel"], lever)
            if "link_com_vel" in fields:
                mujoco.mj_subtreeVel(model, data)
            for name in names:
                fields[name][row] = live[name]
        return fields
