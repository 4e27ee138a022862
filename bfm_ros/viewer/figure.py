"""The robot as it is drawn: its visible shapes, and where its links are."""

from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from bfm_ros.arrays import Array
from bfm_ros.model.bundle import Bundle
from bfm_ros.robot.kinematics import load_model
from bfm_ros.robot.place import Place
from bfm_ros.robot.state import States

_KINDS = {
    mujoco.mjtGeom.mjGEOM_SPHERE: "sphere",
    mujoco.mjtGeom.mjGEOM_CAPSULE: "capsule",
    mujoco.mjtGeom.mjGEOM_ELLIPSOID: "ellipsoid",
    mujoco.mjtGeom.mjGEOM_CYLINDER: "cylinder",
    mujoco.mjtGeom.mjGEOM_BOX: "box",
    mujoco.mjtGeom.mjGEOM_MESH: "mesh",
}
_FIRST_HIDDEN_GROUP = 3  # as in MuJoCo's own viewers


@dataclass(frozen=True)
class Shape:
    """One of MuJoCo's geoms. Only a mesh has `vertices` (n, 3) in m, and `faces` (m, 3)."""

    link: int
    kind: str
    pose: Array  # (4, 4), in its link's frame
    size: Array  # (3,), radii and half lengths in m
    rgba: Array  # (4,)
    vertices: Array | None = None
    faces: Array | None = None


class Figure:
    """The bundle's robot, or that of `mjcf`, which starts with a free joint and has the same joint names."""

    def __init__(self, bundle: Bundle, mjcf: Path | None = None) -> None:
        model = load_model(mjcf) if mjcf else bundle.kinematics.model
        self._kinematics = bundle.kinematics
        self._model = model
        self._data = mujoco.MjData(model)
        joints = [model.joint(name).qposadr for name in bundle.robot.joint_names]
        self._addresses = np.concatenate([np.arange(7), *joints])
        self.parents: list[int] = np.maximum(model.body_parentid[1:] - 1, 0).tolist()  # the base is its own
        visible = (model.geom_bodyid > 0) & (model.geom_group < _FIRST_HIDDEN_GROUP)
        geoms = np.flatnonzero(visible).tolist()
        self.shapes = [_shape(model, geom) for geom in geoms if mujoco.mjtGeom(model.geom_type[geom]) in _KINDS]

    def link_poses(self, state: States) -> Array:
        """(links, 4, 4): each link's pose in the world, in the first of these states."""
        self._data.qpos[self._addresses] = state.qpos[0]
        mujoco.mj_kinematics(self._model, self._data)
        return homogeneous(self._data.xpos[1:], self._data.xmat[1:].reshape(-1, 3, 3))

    def ghost_poses(self, joint_pos: Array, place: Place) -> Array:
        """(links, 4, 4): the same for a robot that stands at `place` with these angles (joints,) in rad."""
        return pose_of_place(place) @ self.link_poses(self._kinematics.standing(joint_pos))


def obstacles(model: mujoco.MjModel, base: int) -> dict[int, Shape]:
    """By geom, the visible shapes that are neither the floor nor of the robot whose base is that body.

    Each is in its geom's own frame. A mesh is given as the box about it.
    """
    shapes = {}
    for geom in np.flatnonzero(
        (model.body_rootid[model.geom_bodyid] != base) & (model.geom_group < _FIRST_HIDDEN_GROUP)
    ):
        if mujoco.mjtGeom(model.geom_type[geom]) in _KINDS:
            shape = _shape(model, int(geom))
            if shape.kind == "mesh":
                centre, half = model.geom_aabb[geom].reshape(2, 3)
                shapes[int(geom)] = Shape(0, "box", homogeneous(centre, np.eye(3)), half, shape.rgba)
            else:
                shapes[int(geom)] = Shape(0, shape.kind, np.eye(4), shape.size, shape.rgba)
    return shapes


def homogeneous(positions: Array, rotations: Array) -> Array:
    """Poses (..., 4, 4) from positions (..., 3) and rotation matrices (..., 3, 3)."""
    poses = np.zeros((*positions.shape[:-1], 4, 4))
    poses[..., :3, :3] = rotations
    poses[..., :3, 3] = positions
    poses[..., 3, 3] = 1
    return poses


def pose_of_place(place: Place) -> Array:
    """(4, 4): the frame on the floor there."""
    return homogeneous(np.array([place.x, place.y, 0.0]), Rotation.from_euler("z", place.yaw).as_matrix())


def _shape(model: mujoco.MjModel, geom: int) -> Shape:
    kind = _KINDS[mujoco.mjtGeom(model.geom_type[geom])]
    rotation = np.empty(9)
    mujoco.mju_quat2Mat(rotation, model.geom_quat[geom])
    material = model.geom_matid[geom]
    vertices = None
    faces = None
    if kind == "mesh":
        mesh = model.geom_dataid[geom]
        vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
    return Shape(
        link=int(model.geom_bodyid[geom]) - 1,
        kind=kind,
        pose=homogeneous(model.geom_pos[geom], rotation.reshape(3, 3)),
        size=model.geom_size[geom],
        rgba=model.mat_rgba[material] if material >= 0 else model.geom_rgba[geom],
        vertices=vertices,
        faces=faces,
    )
