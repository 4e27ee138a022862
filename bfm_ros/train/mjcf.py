"""A maker's MJCF, reduced to what a bundle holds: the robot alone, in one small file with no meshes.

Bodies, inertias and joints are kept as they are. Each mesh becomes a box or a capsule. Contacts take MuJoCo's defaults,
apart from their friction.
"""

import shutil
import tempfile
import weakref
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import mujoco
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from bfm_ros.arrays import Array
from bfm_ros.errors import ConfigError

_SIZES = {"sphere": 1, "capsule": 2, "cylinder": 2, "ellipsoid": 3, "box": 3}  # how many numbers each shape takes
_SLENDER = 1.5  # a mesh's length, in its widths, from which it becomes a capsule
_TOUCHING = 0.003  # m
_COLOUR = (0.78, 0.8, 0.83, 1.0)
_HIDDEN_GROUP = 3  # from which MuJoCo draws no shape


class Shape(NamedTuple):
    """One geom, in its link's frame."""

    type: str
    size: Array  # m
    pos: Array  # m
    quat: Array


class Source:
    """The robot in a file, which may be a whole scene: the tree of bodies that has the most joints.

    Raises `ConfigError` if the file does not load, or has a mechanism other than a tree of hinges.
    """

    def __init__(self, path: Path) -> None:
        try:
            self.model = model = mujoco.MjModel.from_xml_path(str(path))
        except ValueError as error:
            raise ConfigError(f"cannot load the MuJoCo model {path}: {error}") from error
        if not model.njnt:
            raise ConfigError(f"{path} has no joints")
        self.name = model.names.split(b"\0", 1)[0].decode()
        roots = model.body_rootid[model.jnt_bodyid]
        self.base = int(np.bincount(roots).argmax())
        self.bodies = np.flatnonzero(model.body_rootid == self.base)
        own = roots == self.base
        self.is_free = bool(np.any(own & (model.jnt_type == mujoco.mjtJoint.mjJNT_FREE)))
        self.joints = np.flatnonzero(own & (model.jnt_type != mujoco.mjtJoint.mjJNT_FREE))
        self.joint_names = [model.joint(joint).name for joint in self.joints]
        self._check(path)
        self._file = Path(tempfile.mkdtemp(), path.name)
        weakref.finalize(self, shutil.rmtree, self._file.parent)

    def link_name(self, body: int) -> str:
        """Its name in the file, or one that is made up for it."""
        return self.model.body(body).name or f"link_{body}"

    def write(self, joint_pos: ArrayLike) -> Path:
        """The reduced file, which lasts as long as this object does.

        Links that touch each other at the angles `joint_pos` (joints,) never collide in it.
        """
        root = Element("mujoco", model=self.name)
        SubElement(root, "compiler", angle="radian", autolimits="true")
        self._add_body(SubElement(root, "worldbody"), self.base)
        overlapping = _overlapping(ElementTree.tostring(root, "unicode"), joint_pos)
        contact = SubElement(root, "contact")
        for first, second in sorted(overlapping | self._excluded()):
            SubElement(contact, "exclude", body1=first, body2=second)
        ElementTree.indent(root)
        ElementTree.ElementTree(root).write(self._file, "utf-8")
        return self._file

    def _check(self, path: Path) -> None:
        model = self.model
        for joint in self.joints:
            name = model.joint(joint).name
            link = self.link_name(model.jnt_bodyid[joint])
            if model.jnt_type[joint] != mujoco.mjtJoint.mjJNT_HINGE or model.jnt_bodyid[joint] == self.base:
                raise ConfigError(
                    f"training needs a free base and hinges, and {path.name} moves {link} by the joint '{name}'"
                )
            if not name:
                raise ConfigError(f"a joint of {link} in {path.name} has no name, which a driver will need")
        if not len(self.joints):
            raise ConfigError(f"{path} has no hinge joints")
        if model.eq_active0.any():
            raise ConfigError(f"{path.name} has equality constraints, and training cannot drive a closed linkage")

    def _excluded(self) -> set[tuple[str, str]]:
        pairs = (divmod(int(signature), 2**16) for signature in self.model.exclude_signature)
        return {(self.link_name(a), self.link_name(b)) for a, b in pairs if a in self.bodies and b in self.bodies}

    def _add_body(self, parent: Element, index: int) -> None:
        model = self.model
        body = model.body(index)
        element = SubElement(parent, "body", name=self.link_name(index))
        if index == self.base:
            SubElement(element, "freejoint")
        else:
            element.attrib |= _text(pos=body.pos, quat=body.quat)
        inertial = _text(mass=body.mass, pos=body.ipos, quat=body.iquat, diaginertia=body.inertia)
        SubElement(element, "inertial", inertial)
        for joint in map(model.joint, self.joints[model.jnt_bodyid[self.joints] == index]):
            passive = {"armature": joint.armature, "damping": joint.damping, "frictionloss": joint.frictionloss}
            passive |= {"stiffness": joint.stiffness, "springref": joint.qpos_spring, "ref": joint.qpos0}
            given = {"pos": joint.pos, "range": joint.range * joint.limited, **passive}
            attributes = _text(axis=joint.axis, **{name: values for name, values in given.items() if values.any()})
            SubElement(element, "joint", {"name": joint.name, **attributes})
        self._add_shapes(element, index)
        for child in np.flatnonzero(model.body_parentid == index).tolist():
            self._add_body(element, child)

    def _add_shapes(self, element: Element, body: int) -> None:
        """Shapes that collide are all kept. Meshes that are only drawn give one shape, to a link that has no other."""
        model = self.model
        geoms = np.flatnonzero(model.geom_bodyid == body)
        paired = {*model.pair_geom1, *model.pair_geom2}
        drawn_meshes = []
        for geom in map(model.geom, geoms):
            collides = bool(geom.contype[0] or geom.conaffinity[0]) or geom.id in paired
            is_mesh = geom.type == mujoco.mjtGeom.mjGEOM_MESH
            is_drawn = geom.group < _HIDDEN_GROUP
            if is_mesh and not collides:
                drawn_meshes.append(geom.id)
            elif is_mesh or (_type(model, geom.id) in _SIZES and (collides or is_drawn)):
                shape = self._fit([geom.id]) if is_mesh else _primitive(model, geom.id)
                colour = geom.rgba if is_drawn and geom.matid < 0 else _COLOUR
                bits = {"contype": int(collides), "conaffinity": int(self._meets_robot(geom.id))}
                _add_shape(element, shape, rgba=colour, friction=geom.friction[:1], **bits)
        if drawn_meshes and element.find("geom") is None:
            _add_shape(element, self._fit(drawn_meshes), rgba=_COLOUR, contype=0, conaffinity=0)

    def _meets_robot(self, geom: int) -> bool:
        """Whether the robot's other shapes may collide with this one."""
        model = self.model
        own = np.isin(model.geom_bodyid, self.bodies)
        pairs = np.column_stack([model.pair_geom1, model.pair_geom2])
        by_bits = (model.geom_contype[own] & model.geom_conaffinity[geom]).any()
        return bool(by_bits or geom in pairs[own[pairs].all(1)])

    def _fit(self, geoms: list[int]) -> Shape:
        """The smallest box about some meshes of one link, or a capsule for a slender link that carries another."""
        model = self.model
        clouds = []
        for geom in map(model.geom, geoms):
            mesh = model.mesh(geom.dataid[0])
            vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]].astype(float)
            clouds.append(_rotation(geom.quat).apply(vertices) + geom.pos)
        points = np.vstack(clouds)
        frames = [Rotation.identity(), *(_rotation(model.geom_quat[geom]) for geom in geoms)]
        frame = min(frames, key=lambda frame: np.ptp(frame.inv().apply(points), axis=0).prod())
        local = frame.inv().apply(points)
        half = np.ptp(local, axis=0) / 2
        centre = frame.apply(local.min(0) + half)
        thin, middle, long = np.argsort(half)
        carries = np.isin(model.body_parentid[model.jnt_bodyid], model.geom_bodyid[geoms]).any()
        if not carries or half[long] < _SLENDER * half[middle]:
            return Shape("box", half, centre, np.roll(frame.as_quat(), 1))
        radius = (half[thin] + half[middle]) / 2
        quat = np.empty(4)
        mujoco.mju_quatZ2Vec(quat, frame.as_matrix()[:, long].copy())
        return Shape("capsule", np.array([radius, half[long] - radius]), centre, quat)


def _type(model: mujoco.MjModel, geom: int) -> str:
    return str(mujoco.mjtGeom(model.geom_type[geom]).name).removeprefix("mjGEOM_").lower()


def _primitive(model: mujoco.MjModel, geom: int) -> Shape:
    name = _type(model, geom)
    return Shape(name, model.geom_size[geom, : _SIZES[name]], model.geom_pos[geom], model.geom_quat[geom])


def _rotation(quat: Array) -> Rotation:
    return Rotation.from_quat(np.roll(quat, -1))


def _add_shape(body: Element, shape: Shape, **more: ArrayLike) -> None:
    SubElement(body, "geom", {"type": shape.type, **_text(size=shape.size, pos=shape.pos, quat=shape.quat, **more)})


def _text(**attributes: ArrayLike) -> dict[str, str]:
    return {name: " ".join(f"{x:.7g}" for x in np.ravel(values)) for name, values in attributes.items()}


def _overlapping(xml: str, joint_pos: ArrayLike) -> set[tuple[str, str]]:
    model = mujoco.MjModel.from_xml_string(xml)
    model.geom_margin[:] = _TOUCHING
    data = mujoco.MjData(model)
    data.qpos[7:] = joint_pos
    mujoco.mj_kinematics(model, data)
    mujoco.mj_collision(model, data)
    return {(model.body(a).name, model.body(b).name) for a, b in np.sort(model.geom_bodyid[data.contact.geom])}
