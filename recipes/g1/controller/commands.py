"""The controller's command: a kind of behaviour and its numbers, with the range that each kind allows.

A command is a vector of `NUMBERS` numbers, followed by a one-hot `Kind`.
"""

from enum import IntEnum
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bfm_ros.arrays import Array
from bfm_ros.g1.spec import G1, UPPER, mirror_sign
from bfm_ros.train.tensors import as_tensor, clamp
from recipes.g1.controller.mirror import PLANAR, joint_mirror, signs


class Kind(IntEnum):
    """The kinds of behaviour. Those from `RUN` on need `allow_floor`, and those from `KNEEL` on are on the floor."""

    STAND = 0
    WALK = 1
    LEFT_FOOT_UP = 2
    RIGHT_FOOT_UP = 3
    RUN = 4
    JUMP = 5
    KNEEL = 6
    ALL_FOURS = 7
    LIE_ON_FRONT = 8
    SIT = 9
    LIE_ON_BACK = 10


VELOCITY = slice(0, 3)  # m/s forward and leftward, and rad/s to the left
HEIGHT = slice(3, 4)  # m, of the pelvis
LEAN = slice(4, 5)  # rad, of the pelvis, forward
BASE = slice(0, 5)  # those three
WAIST = slice(5, 8)  # rad
LEFT_ARM = slice(8, 15)  # rad
RIGHT_ARM = slice(15, 22)  # rad
ARMS = slice(8, 22)  # those two
POSE = slice(5, 22)  # the waist and the arms
STANCE = slice(22, 25)  # m more between the feet, m by which the left is ahead, and rad by which both turn out
FOOT = slice(25, 30)  # the raised foot: m forward, outward and up from its place, rad turned out, and its ankle's pitch
NUMBERS = 30
KIND = slice(NUMBERS, NUMBERS + len(Kind))
SIZE = KIND.stop

STANDING_HEIGHT = 0.778  # m
MAX_HEIGHT = 0.785  # m
MIN_WALKING_HEIGHT = 0.5  # m
MIN_ONE_LEG_HEIGHT = 0.62  # m
_LEANING_HEIGHT = 0.5  # m, under which a robot that leans back may fall over
MAX_WALKING_SPEED = 1.1  # m/s
LEG_REACH = 0.61  # m from the hip to the ankle of a raised foot

REST = np.zeros(NUMBERS)
REST[HEIGHT] = STANDING_HEIGHT
REST[POSE] = G1.column("default")[UPPER]
STAND = np.concatenate([REST, np.eye(len(Kind))[Kind.STAND]])

# The most that each number changes in a second. The stance has no rate, because it changes by steps.
RATE = np.array([1.6, 1.4, 4.0, 0.3, 0.6] + [1.4] * 3 + [3.0] * 14 + [0.0] * 3 + [0.5, 0.4, 0.45, 1.2, 1.5])

ARM_MIRROR = np.array([mirror_sign(name) for name in G1.joint_names[15:22]])
_KIND_IMAGES = [Kind.STAND, Kind.WALK, Kind.RIGHT_FOOT_UP, Kind.LEFT_FOOT_UP, *range(Kind.RUN, len(Kind))]
BASE_MIRROR = torch.block_diag(PLANAR, signs(1, 1))
MIRROR = torch.block_diag(
    BASE_MIRROR, joint_mirror(G1.joint_names[UPPER]), signs(1, -1, 1), torch.eye(5), torch.eye(len(Kind))[_KIND_IMAGES]
)

_ARM = np.array([(-2.9, 1.1), (-0.3, 2.1), (-1.4, 1.4), (-0.9, 1.8), (-1.9, 1.9), (-1.5, 1.5), (-1.5, 1.5)])
_MIRRORED_ARM = _ARM * ARM_MIRROR[:, None]
_ARMS = [(LEFT_ARM, _ARM), (RIGHT_ARM, np.sort(_MIRRORED_ARM))]
_UPPER_BODY = [(WAIST, [(-1.1, 1.1), (-0.4, 0.4), (-0.3, 0.5)]), *_ARMS]
_SEATED_BODY = [(WAIST, [(-0.8, 0.8), (-0.2, 0.2), (-0.1, 0.3)]), *_ARMS]
_ONE_LEG = [
    (HEIGHT, [(MIN_ONE_LEG_HEIGHT, MAX_HEIGHT)]),
    (LEAN, [(-0.1, 0.4)]),
    (FOOT, [(-0.4, 0.45), (-0.06, 0.3), (0.05, 0.42), (-0.4, 0.6), (-0.6, 0.45)]),
    (WAIST, [(-0.7, 0.7), (-0.25, 0.25), (-0.25, 0.4)]),
    *_ARMS,
]
# For each kind, the lowest and highest value of the numbers that it uses. The others stay at rest.
_RANGES: dict[Kind, list[Any]] = {
    Kind.STAND: [
        (HEIGHT, [(0.33, MAX_HEIGHT)]),
        (LEAN, [(-0.1, 0.6)]),
        (STANCE, [(-0.05, 0.34), (-0.46, 0.46), (-0.15, 0.5)]),
        *_UPPER_BODY,
    ],
    Kind.WALK: [
        (VELOCITY, [(-0.75, MAX_WALKING_SPEED), (-0.55, 0.55), (-1.5, 1.5)]),
        (HEIGHT, [(MIN_WALKING_HEIGHT, MAX_HEIGHT)]),
        (LEAN, [(0.0, 0.4)]),
        *_UPPER_BODY,
    ],
    Kind.LEFT_FOOT_UP: _ONE_LEG,
    Kind.RIGHT_FOOT_UP: _ONE_LEG,
    Kind.RUN: [(VELOCITY, [(MAX_WALKING_SPEED, 1.95), (-0.2, 0.2), (-0.6, 0.6)]), *_ARMS],
    Kind.JUMP: _ARMS,
    Kind.KNEEL: _SEATED_BODY,
    Kind.SIT: _SEATED_BODY,
}


def _bounds() -> Array:
    bounds = np.tile(REST[:, None], (len(Kind), 1, 2))
    for kind, ranges in _RANGES.items():
        for numbers, values in ranges:
            bounds[kind, numbers] = values
    return bounds


LOW = _bounds()[..., 0]  # (kinds, NUMBERS)
HIGH = _bounds()[..., 1]
_LOW = as_tensor(LOW)
_HIGH = as_tensor(HIGH)


def is_kind(command: Tensor, kind: Kind) -> Tensor:
    """(batch, 1): 1 where the command is of this kind, and otherwise 0."""
    return command[:, NUMBERS + kind : NUMBERS + kind + 1]


def feasible(command: Tensor) -> Tensor:
    """The nearest thing to each (batch, SIZE) command that the robot can hold."""
    kind = command[:, KIND]
    numbers = clamp(command[:, :NUMBERS], kind @ _LOW, kind @ _HIGH)
    height = numbers[:, HEIGHT]
    walking = is_kind(command, Kind.WALK)
    velocity = torch.where(walking > 0, _walkable(numbers[:, VELOCITY], height), numbers[:, VELOCITY])
    stance = _standable(numbers[:, STANCE], height)
    foot = _reachable(numbers[:, FOOT], height)
    lean = torch.maximum(numbers[:, LEAN], (_LEANING_HEIGHT - height).clamp(max=0.05))
    return torch.cat([velocity, height, lean, numbers[:, POSE], stance, foot, kind], 1)


def _walkable(velocity: Tensor, height: Tensor) -> Tensor:
    """The velocity, scaled into an ellipsoid that shrinks as the robot crouches."""
    vx, vy, wz = velocity.split(1, 1)
    effort = ((vx / torch.where(vx > 0, MAX_WALKING_SPEED, 0.8)) ** 2 + (vy / 0.6) ** 2 + (wz / 1.7) ** 2).sqrt()
    allowed = (1 - 2.5 * (0.68 - height)).clamp(0.1, 1)
    return velocity / (effort / allowed).clamp(min=1)


def _standable(stance: Tensor, height: Tensor) -> Tensor:
    """The stance, scaled into what the ankles' range allows at this height."""
    width, split, toe_out = stance.split(1, 1)
    width = torch.maximum(width, 0.45 * split.abs() - 0.05)  # with its feet in a line, the robot rocks
    max_width = ((height - 0.25) * 0.8).clamp(max=0.34)
    max_split = ((height - 0.48) * 2.8).clamp(0.02, 0.55)
    excess = ((width / max_width) ** 2 + (split / max_split) ** 2).sqrt().clamp(min=1)
    return torch.cat([width / excess, split / excess, toe_out], 1)


def _reachable(foot: Tensor, height: Tensor) -> Tensor:
    """The raised foot, high enough for the leg to reach it, and not so high that the knee folds shut."""
    forward, outward, up, angles = foot.split([1, 1, 1, 2], 1)
    drop = (LEG_REACH**2 - forward**2 - (outward + 0.08) ** 2).clamp(min=0.01).sqrt()
    lowest = torch.where(up > 0, height - 0.11 - drop, up)
    return torch.cat([forward, outward, clamp(up, lowest, (height - 0.33).clamp(min=0)), angles], 1)
