"""Forward kinematics, and the fields of a state that a model's graphs can ask for."""

from collections.abc import Collection
from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import DTypeLike

from bfm_ros.arrays import Array
from bfm_ros.errors import BundleError
from bfm_ros.robot.spec import RobotSpec
from bfm_ros.robot.state import States, cross

SENSED_FIELDS = ("joint_pos", "joint_vel", "base_quat", "base_ang_vel")  # from joint states and the IMU alone
# In the world frame. The last is of the centre of mass of a link with all that it carries, and the rest of its origin.
LINK_FIELDS = ("link_pos", "link_quat", "link_lin_vel", "link_ang_vel", "link_com_vel")
FIELDS = (*SENSED_FIELDS, "base_pos", "base_lin_vel", *LINK_FIELDS)


def load_model(mjcf: Path) -> mujoco.MjModel:
    try:
        return mujoco.MjModel.from_xml_path(str(mjcf))
    except ValueError as error:
        raise BundleError(f"cannot load the MuJoCo model {mjcf}: {error}") from error


class Kinematics:
    """Safe to share between threads."""

    def __init__(self, robot: RobotSpec, mjcf: Path) -> None:
        self.robot = robot
        self.model = load_model(mjcf)
        joints = [self.model.joint(index).name for index in range(1, self.model.njnt)]
        if joints != robot.joint_names or self.model.jnt_type[0] != mujoco.mjtJoint.mjJNT_FREE:
            raise BundleError(f"{mjcf.name} must have a free joint and then the manifest's joints, in that order")
        self.link_names: list[str] = [self.model.body(index).name for index in range(1, self.model.nbody)]
        if unknown := {*robot.feet, *robot.link_aliases.values()} - {*self.link_names}:
            raise BundleError(f"the manifest names links that {mjcf.name} lacks: {', '.join(sorted(unknown))}")
        self._upright = np.empty(4)
        axes = np.array([robot.heading_axis, np.cross(robot.up_axis, robot.heading_axis), robot.up_axis], float)
        mujoco.mju_mat2Quat(self._upright, axes.ravel())

    def fields(self, states: States, names: Collection[str], dtype: DTypeLike = np.float32) -> dict[str, Array]:
        """The named `FIELDS` of `states`."""
        links = self._links(states, [name for name in names if name in LINK_FIELDS], dtype)
        return {name: links[name] if name in links else getattr(states, name).astype(dtype) for name in names}

    def standing(self, joint_pos: Array) -> States:
        """The robot at rest with these joint angles: upright, facing +x, with its lowest foot on the floor."""
        model, data = self.model, mujoco.MjData(self.model)
        data.qpos[:2], data.qpos[3:7], data.qpos[7:] = 0, self._upright, joint_pos
        mujoco.mj_kinematics(model, data)
        feet = [model.body(name).id for name in self.robot.feet]
        soles = np.flatnonzero(np.isin(model.geom_bodyid, feet) & (model.geom_contype > 0))
        data.qpos[2] -= min((self._bottom(data, geom) for geom in soles.tolist()), default=0.0)
        return States(data.qpos[None].copy(), np.zeros((1, model.nv)))

    def _bottom(self, data: mujoco.MjData, geom: int) -> float:
        """The height of a geom's lowest point: exact for spheres, capsules and boxes, else of its bounding box."""
        up, size, kind = data.geom_xmat[geom, 6:], self.model.geom_size[geom], self.model.geom_type[geom]
        if mujoco.mjtGeom(kind) in (mujoco.mjtGeom.mjGEOM_SPHERE, mujoco.mjtGeom.mjGEOM_CAPSULE):
            return data.geom_xpos[geom, 2] - size[0] - abs(up[2]) * size[1]
        centre, half = self.model.geom_aabb[geom].reshape(2, 3)
        return data.geom_xpos[geom, 2] + up @ centre - np.abs(up) @ half

    def _links(self, states: States, names: list[str], dtype: DTypeLike) -> dict[str, Array]:
        if not names:
            return {}
        model, data = self.model, mujoco.MjData(self.model)
        shape = (len(states), len(self.link_names))
        out = {name: np.empty((*shape, 4 if name == "link_quat" else 3), dtype) for name in names}
        moving, linear = any(name.endswith("_vel") for name in names), np.zeros((shape[1], 3))
        position, angular = data.xpos[1:], data.cvel[1:, :3]
        live = dict(zip(LINK_FIELDS, (position, data.xquat[1:], linear, angular, data.subtree_linvel[1:]), strict=True))
        for row in range(len(states)):
            data.qpos[:] = states.qpos[row]
            mujoco.mj_kinematics(model, data)
            if moving:
                data.qvel[:] = states.qvel[row]
                mujoco.mj_comPos(model, data)
                mujoco.mj_comVel(model, data)
            if "link_lin_vel" in out:
                linear[:] = data.cvel[1:, 3:] + cross(angular, position - data.subtree_com[1])
            if "link_com_vel" in out:
                mujoco.mj_subtreeVel(model, data)
            for name in names:
                out[name][row] = live[name]
        return out
