"""Points that are fixed to a robot's links, such as the spheres that stand in for its shapes."""

import itertools
import math
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from bfm_ros.arrays import Array

_SPHERE_SPACING = 1.2  # radii between the spheres along a capsule


class Frames(NamedTuple):
    """Where each link is in the world, in each of a batch of states."""

    positions: Array  # (states, links, 3), m
    rotations: Array  # (states, links, 3, 3), from the link's frame to the world's


class Attached:
    """Vectors (n, 3), each fixed in the frame of one of `links` (n,). One matrix product turns them all."""

    def __init__(self, link_count: int, links: ArrayLike, vectors: ArrayLike) -> None:
        self.links = np.asarray(links, int)
        matrix = np.zeros((link_count, len(self.links), 3))
        matrix[self.links, np.arange(len(self.links))] = np.reshape(vectors, (-1, 3))
        self._matrix = matrix.transpose(0, 2, 1).reshape(3 * link_count, len(self.links))

    def directions(self, frames: Frames) -> Array:
        """(states, n, 3): the vectors in the world frame."""
        states = len(frames.rotations)
        rows = frames.rotations.transpose(0, 2, 1, 3).reshape(3 * states, -1)
        return (rows @ self._matrix).reshape(states, 3, len(self.links)).transpose(0, 2, 1)

    def positions(self, frames: Frames) -> Array:
        """(states, n, 3): the points that they lead to from their links' origins, in m."""
        return frames.positions[:, self.links] + self.directions(frames)


class Spheres(Attached):
    """The robot's collision shapes as spheres: a row of them for a capsule, and the corners of any other's box."""

    def __init__(self, model: mujoco.MjModel, links: list[int] | None = None) -> None:
        found = [
            (link, centre, radius)
            for geom, link in enumerate(model.geom_bodyid - 1)
            if link >= 0 and model.geom_contype[geom] and (links is None or link in links)
            for centre, radius in _spheres_of(model, geom)
        ]
        super().__init__(model.nbody - 1, [row[0] for row in found], [row[1] for row in found])
        self.radii = np.array([row[2] for row in found])  # m

    def heights(self, frames: Frames) -> Array:
        """(states, spheres): how far each is above the floor, in m."""
        return self.positions(frames)[..., 2] - self.radii


def _spheres_of(model: mujoco.MjModel, geom: int) -> list[tuple[Array, float]]:
    """Centres in the link's frame, each with its radius."""
    size = model.geom_size[geom]
    if mujoco.mjtGeom(model.geom_type[geom]) in (mujoco.mjtGeom.mjGEOM_SPHERE, mujoco.mjtGeom.mjGEOM_CAPSULE):
        radius = size[0]
        count = 1 + math.ceil(2 * size[1] / (_SPHERE_SPACING * radius))
        centres = np.outer(np.linspace(-size[1], size[1], count), (0, 0, 1))
    else:
        radius = 0.0
        centre, half = model.geom_aabb[geom].reshape(2, 3)
        centres = centre + half * np.array([*itertools.product((-1, 1), repeat=3)])
    rotation = np.empty(9)
    mujoco.mju_quat2Mat(rotation, model.geom_quat[geom])
    return [(model.geom_pos[geom] + rotation.reshape(3, 3) @ centre, radius) for centre in centres]
