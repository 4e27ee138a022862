"""Shapes as visualization_msgs/Marker, and back."""

from collections.abc import Iterator

import numpy as np
from geometry_msgs.msg import Point, Pose, Quaternion, Vector3
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker

from bfm_ros.arrays import Array
from bfm_ros.viewer.figure import Shape, homogeneous

OBSTACLES = "sim/obstacles"

_KINDS = {Marker.CUBE: "box", Marker.SPHERE: "ellipsoid", Marker.CYLINDER: "cylinder"}


def marker(name: str, kind: int, pose: Array, size: ArrayLike, rgba: ArrayLike) -> Marker:
    """At `pose` (4, 4) in odom, and `size` (3,) m across."""
    position = Point(**_fields("xyz", pose[:3, 3]))
    orientation = Quaternion(**_fields("xyzw", Rotation.from_matrix(pose[:3, :3]).as_quat()))
    return Marker(
        header=Header(frame_id="odom"),
        ns=name,
        type=kind,
        pose=Pose(position=position, orientation=orientation),
        scale=Vector3(**_fields("xyz", size)),
        color=ColorRGBA(**_fields("rgba", rgba)),
    )


def markers_of(name: str, shape: Shape, link: Array, rgba: ArrayLike | None = None) -> Iterator[Marker]:
    """Those that make up a shape whose link is at the pose `link` (4, 4). A mesh has none."""
    for kind, pose, size in _primitives(shape):
        yield marker(name, kind, link @ pose, size, shape.rgba if rgba is None else rgba)


def shapes_of(markers: list[Marker]) -> list[Shape]:
    """The boxes, spheres and cylinders with finite numbers among `markers`, as shapes of a link at the origin."""
    shapes = []
    for item in markers:
        parts = (item.pose.position, "xyz"), (item.pose.orientation, "xyzw"), (item.scale, "xyz"), (item.color, "rgba")
        position, quat, across, rgba = (np.array([getattr(part, name) for name in names]) for part, names in parts)
        if item.type in _KINDS and np.isfinite([*position, *quat, *across, *rgba]).all() and quat.any():
            size = across[[0, 2, 1] if item.type == Marker.CYLINDER else [0, 1, 2]] / 2
            shapes.append(
                Shape(0, _KINDS[item.type], homogeneous(position, Rotation.from_quat(quat).as_matrix()), size, rgba)
            )
    return shapes


def at(position: ArrayLike) -> Array:
    """(4, 4): the pose there that is not turned."""
    return homogeneous(np.asarray(position), np.eye(3))


def _primitives(shape: Shape) -> Iterator[tuple[int, Array, ArrayLike]]:
    """The type, pose and size of each marker that makes up a shape. A mesh has none."""
    diameter, length, _ = 2 * shape.size
    if shape.kind == "box":
        yield Marker.CUBE, shape.pose, 2 * shape.size
    elif shape.kind == "ellipsoid":
        yield Marker.SPHERE, shape.pose, 2 * shape.size
    elif shape.kind == "sphere":
        yield Marker.SPHERE, shape.pose, [diameter] * 3
    elif shape.kind in ("cylinder", "capsule"):
        yield Marker.CYLINDER, shape.pose, [diameter, diameter, length]
    if shape.kind == "capsule":
        for end in (-length / 2, length / 2):
            yield Marker.SPHERE, shape.pose @ at((0, 0, end)), [diameter] * 3


def _fields(names: str, values: ArrayLike) -> dict[str, float]:
    return dict(zip(names, np.asarray(values, float).tolist(), strict=True))
