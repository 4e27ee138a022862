"""The robot and its targets as the page's scripts take them. A pose is the 16 numbers of a matrix, by columns."""

import base64
from collections.abc import Mapping
from typing import Any

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.model.bundle import Bundle
from bfm_ros.robot.odometry import placed
from bfm_ros.robot.place import place_of
from bfm_ros.viewer.figure import Figure, Shape
from bfm_ros.viewer.robot import MeasuredPose
from bfm_ros.viewer.targets import SIDES, Targets

_DECIMALS = 3  # so that a robot at rest gives the same picture, which is then neither sent nor drawn again


class Picture:
    """Of `figure`, which shows the bundle's robot."""

    def __init__(self, bundle: Bundle, figure: Figure) -> None:
        self._robot = bundle.robot
        self._kinematics = bundle.kinematics
        self._figure = figure
        self._scale = bundle.parts.scale
        points = bundle.parts.palms
        self._palms = {side: points[f"{side}_palm"] for side in SIDES if f"{side}_palm" in points}

    def figure(self) -> dict[str, Any]:
        """What never changes."""
        shapes = [describe_shape(shape) for shape in self._figure.shapes]
        return {"shapes": shapes, "parents": self._figure.parents, "hands": list(self._palms), "scale": self._scale}

    def frame(self, measured: MeasuredPose, targets: Targets, draft: Mapping[str, float] | None) -> dict[str, Any]:
        """What is there now. The ghost is the `draft`, with every joint's angle (rad), or else the running goal."""
        state = measured.state
        place = place_of(self._robot, state)
        pose = targets.pose
        if draft is not None:
            pose = np.array([draft[name] for name in self._robot.joint_names])
        frames = self._kinematics.frames(state)
        palms = {side: self._kinematics.locate(palm, frames)[0][0] for side, palm in self._palms.items()}
        ghost = None if pose is None else self._figure.ghost_poses(pose, place)
        if targets.state and draft is None:
            wanted = targets.state if measured.has_odometry else placed(self._robot, targets.state, place)
            ghost = self._figure.link_poses(wanted)
        return {
            "links": _columns(self._figure.link_poses(state)),
            "ghost": None if ghost is None else _columns(ghost),
            "footprint": _rounded(place),
            "has_odometry": measured.has_odometry,
            "place": _rounded(targets.place) if targets.place else None,
            "palms": {side: _rounded(point) for side, point in palms.items()},
            "hand_goals": {side: _rounded(point) for side, point in targets.hands.items()},
        }


def describe_shape(shape: Shape) -> dict[str, Any]:
    """As the renderer takes it."""
    described = {
        "link": shape.link,
        "kind": shape.kind,
        "pose": shape.pose.T.ravel().tolist(),
        "size": shape.size.tolist(),
        "rgba": shape.rgba.tolist(),
    }
    if shape.vertices is not None and shape.faces is not None:
        described["vertices"] = base64.b64encode(shape.vertices.astype("<f4").tobytes()).decode()
        described["faces"] = base64.b64encode(shape.faces.astype("<u4").tobytes()).decode()
    return described


def _columns(poses: Array) -> list[Any]:
    return _rounded(poses.transpose(0, 2, 1).reshape(-1, 16))


def _rounded(values: Any) -> list[Any]:
    return np.round(values, _DECIMALS).tolist()
