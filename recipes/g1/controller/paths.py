"""The four paths from standing to the floor, as a table of recorded states.

A position on a path is in seconds of its recording. Paths that start alike share those positions, so the robot gets
from one posture to another by going back to where their paths part.
"""

from enum import IntEnum

import torch
from torch import Tensor

from bfm_ros.g1.spec import DT, G1
from bfm_ros.train.tensors import as_tensor, interpolate
from recipes.g1.controller.commands import Kind
from recipes.g1.controller.keys import lineage
from recipes.g1.controller.layout import Layout, Parts

KEY_TIME = 1.0  # s from one key to the next
KEY_ROWS = round(KEY_TIME / DT)
ROW = Layout(
    joints=len(G1.joints),  # rad
    preload=len(G1.joints),  # rad that each servo's target needs on top, to carry the weight
    pitch=1,  # rad, of the pelvis, forward
    height=1,  # m, of the pelvis
    forward=1,  # m that the pelvis has moved
    head=1,  # m: its height
    free=1,  # 1 where the arms carry nothing
)


class Route(IntEnum):
    """The paths."""

    FRONT = 0
    KNEEL = 1
    BACK = 2
    SIT = 3


KEYS_OF = {
    Route.FRONT: lineage("on_front"),
    Route.KNEEL: lineage("kneeling"),
    Route.BACK: lineage("on_back"),
    Route.SIT: lineage("sitting"),
}
_POSTURES = {
    Kind.KNEEL: (Route.KNEEL, "kneeling"),
    Kind.ALL_FOURS: (Route.FRONT, "all_fours"),
    Kind.LIE_ON_FRONT: (Route.FRONT, "on_front"),
    Kind.SIT: (Route.SIT, "sitting"),
    Kind.LIE_ON_BACK: (Route.BACK, "on_back"),
}
FLOOR_KINDS = tuple(_POSTURES)
ROWS = 1 + KEY_ROWS * max(map(len, KEYS_OF.values()))  # of each path; a shorter one repeats its last

# In s: where each path ends (routes, 1), and how far each pair runs together (routes, routes).
ENDS = as_tensor([[KEY_TIME * len(KEYS_OF[route])] for route in Route])
SHARED = as_tensor([[KEY_TIME * len({*KEYS_OF[one]} & {*KEYS_OF[other]}) for other in Route] for one in Route])


def _destinations() -> tuple[Tensor, Tensor]:
    routes = torch.zeros(len(Kind), len(Route))
    positions = torch.zeros(len(Kind), 1)
    for kind, (route, key) in _POSTURES.items():
        routes[kind, route] = 1
        positions[kind] = KEY_TIME * len(lineage(key))
    return routes, positions


# For each kind of command, its one-hot route and its position in s. Both are zero for an upright kind.
ROUTE_OF, POSITION_OF = _destinations()


def look_up(table: Tensor, route: Tensor, position: Tensor) -> Parts:
    """The `ROW` of `table` (routes, ROWS, ROW.size) on a one-hot `route` (batch, routes), at `position` (batch, 1)."""
    first_row = route @ (ROWS * torch.arange(float(len(Route))))[:, None]
    return ROW.split(interpolate(table.flatten(0, 1), first_row + (position / DT).clamp(0, ROWS - 1)))
