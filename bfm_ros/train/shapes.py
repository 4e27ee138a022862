"""Other collision shapes than the MJCF's. They matter on the floor, where every real robot touches it differently."""

import mujoco
import numpy as np
import torch

from bfm_ros.arrays import Array
from bfm_ros.train.recipe import Randomisation, match
from bfm_ros.train.robot import Robot

_HIDDEN = 1e-4  # m, the size of a shape that a robot does not have
_GROWTH = 3.5  # of `ranges.shape`, that a surface can move by: its size's error and its place's, along three axes
_BOX = "bfm_box/{}/"  # the start of the names of each link's first box, second box and so on


def add_boxes(scene: mujoco.MjSpec, ranges: Randomisation) -> None:
    """Adds `ranges.boxes`, which touch only the floor. Raises `ConfigError` for a link that is not there."""
    for link, boxes in match(ranges.boxes, (body.name for body in scene.bodies), "randomisation.boxes").items():
        for index, corners in enumerate(np.array(boxes)):
            box = scene.body(link).add_geom(name=_BOX.format(index) + link, type=mujoco.mjtGeom.mjGEOM_BOX, density=0)
            box.fromto[0] = np.nan  # MuJoCo's mark for none, in case the defaults have one
            box.pos, box.size = corners.mean(0), np.ptp(corners, axis=0) / 2
            box.contype, box.conaffinity = 1, 0


def reshape(model: mujoco.MjModel, robot: Robot, ranges: Randomisation, reshaped: Array) -> dict[str, Array]:
    """`geom_size` and `geom_pos` for each robot, of which `reshaped` (robots,) marks those that may differ.

    The `model` has had `add_boxes`. Its bounding volumes are grown to hold every robot's shapes.
    """
    count = len(reshaped)
    names = [model.geom(geom).name for geom in range(model.ngeom)]
    kinds = max(map(len, ranges.boxes.values()), default=0)
    kind_of = np.zeros(model.ngeom, int)  # 0 for the MJCF's shapes, and from 1 for boxes
    for index in range(kinds):
        kind_of[np.char.startswith(names, _BOX.format(index))] = 1 + index
    kind = torch.randint(1 + kinds, (count, 1)).numpy() * reshaped[:, None]
    replaced = np.stack([np.isin(model.geom_bodyid, model.geom_bodyid[kind_of == k]) for k in range(1 + kinds)])
    hidden = np.where(kind_of, kind_of != kind, replaced[kind[:, 0]] & (kind > 0))[..., None]

    varies = reshaped[:, None] & (model.geom_bodyid > 0) & ~np.isin(model.geom_bodyid - 1, robot.feet)
    errors = torch.empty(2, count, model.ngeom, 3).uniform_(-1, 1).numpy() * ranges.shape * varies[..., None]
    size = np.maximum(model.geom_size + errors[0], model.geom_size / 2)
    model.geom_sameframe[:] = 0
    growth = _GROWTH * ranges.shape
    model.geom_rbound[model.geom_bodyid > 0] += growth
    model.geom_aabb[:, 3:] += growth
    model.bvh_aabb[:, 3:] += growth
    return {"geom_size": np.where(hidden, _HIDDEN, size), "geom_pos": np.where(hidden, 0, model.geom_pos + errors[1])}
