"""Inverse kinematics of the legs, and the servo offsets that carry the robot's weight."""

from typing import NamedTuple

import torch
from torch import Tensor

from bfm_ros.g1.spec import G1, LEGS
from bfm_ros.train.tensors import as_tensor, clamp

THIGH = 0.3366  # m
SHIN = 0.3  # m
HIP_DROP = 0.1027  # m below the pelvis
HIP_WIDTH = 0.1185  # m from the middle
ANKLE_HEIGHT = 0.0526  # m
SIDE = torch.tensor([1.0, -1.0])  # left and right

_HIP_TILT = 0.175  # rad by which the hip's roll and yaw axes are pitched
_SHORTEST = 0.165  # m from hip to ankle
_KNEE_SAG = 1.54  # rad for each metre of lever, under the whole weight
_HIP_SAG = 0.2  # rad of roll, under the whole weight
_MARGIN = 0.02  # rad inside each joint's limits
_LOWER = as_tensor(G1.column("lower")[LEGS] + _MARGIN)
_UPPER = as_tensor(G1.column("upper")[LEGS] - _MARGIN)


class Stance(NamedTuple):
    """A wanted posture. Places are level, from the pelvis, with x forward. Lengths are in m, and angles in rad."""

    x: Tensor  # (batch, 2), a column for each foot
    y: Tensor  # (batch, 2)
    yaw: Tensor  # (batch, 2)
    lift: Tensor  # (batch, 2), of the sole above the floor
    load: Tensor  # (batch, 2): each foot's share of the weight
    raised: Tensor  # (batch, 2): 1 for a foot that is held up, whose sole need not be level
    ankle: Tensor  # (batch, 1): the pitch of a raised foot's ankle
    shifted: Tensor  # (batch, 1): 1 with no weight on the left foot, and -1 with none on the right
    height: Tensor  # (batch, 1), of the pelvis
    pitch: Tensor  # (batch, 1), forward
    roll: Tensor  # (batch, 1), to the right


class Legs(NamedTuple):
    """The legs in a `Stance`, in rad."""

    angles: Tensor  # (batch, 12), within the joints' limits
    preload: Tensor  # (batch, 12): what a servo's target needs on top, to carry the weight
    ankle_pitch: Tensor  # (batch, 2), that a level sole needs, even beyond the joint's limits
    ankle_roll: Tensor  # (batch, 2)


def gravity_in(stance: Stance) -> Tensor:
    """Straight down (batch, 3), in the frame of a pelvis in this stance."""
    upright = stance.roll.cos()
    return torch.cat([stance.pitch.sin() * upright, -stance.roll.sin(), -stance.pitch.cos() * upright], 1)


def solve_legs(stance: Stance) -> Legs:
    """Two-link inverse kinematics. It takes the hip's three axes to meet, which is right to about a centimetre."""
    hip_drop = HIP_DROP * stance.pitch.cos()
    sin_roll = stance.roll.sin()
    cos_roll = stance.roll.cos()
    x = stance.x + HIP_DROP * stance.pitch.sin()
    y = stance.y - SIDE * HIP_WIDTH * cos_roll - hip_drop * sin_roll
    down = stance.height - hip_drop * cos_roll + SIDE * HIP_WIDTH * sin_roll - ANKLE_HEIGHT - stance.lift
    down = down.clamp(min=0.1)

    # In the foot's frame, the leg lies in a plane that leans sideways.
    sin_yaw = stance.yaw.sin()
    cos_yaw = stance.yaw.cos()
    forward = cos_yaw * x + sin_yaw * y
    leftward = cos_yaw * y - sin_yaw * x
    lean = (leftward / down).atan()
    depth = (leftward**2 + down**2).sqrt()
    length = (forward**2 + depth**2).sqrt().clamp(_SHORTEST, THIGH + SHIN - 0.003)
    knee = ((length**2 - THIGH**2 - SHIN**2) / (2 * THIGH * SHIN)).acos()
    thigh = -(forward / depth).atan() - (SHIN * knee.sin() / length).asin()
    shin = thigh + knee

    hip_pitch, hip_roll, hip_yaw = _hip_angles(sin_yaw, cos_yaw, lean - stance.roll, thigh - _HIP_TILT)
    ankle_pitch = -shin + stance.raised * (stance.ankle + shin)
    ankle_roll = (stance.raised - 1) * lean
    angles = torch.stack([hip_pitch + _HIP_TILT - stance.pitch, hip_roll, hip_yaw, knee, ankle_pitch, ankle_roll], 2)

    knee_preload = -_KNEE_SAG * stance.load * SHIN * shin.sin().clamp(min=0)
    hip_preload = -_HIP_SAG * stance.shifted * (SIDE * stance.shifted < 0)
    none = 0 * knee
    preload = torch.stack([none, hip_preload, none, knee_preload, none, none], 2)
    return Legs(clamp(angles.flatten(1), _LOWER, _UPPER), preload.flatten(1), -shin, -lean)


def _hip_angles(sin_yaw: Tensor, cos_yaw: Tensor, roll: Tensor, pitch: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The pitch, roll and yaw that, in the hip's order, turn the thigh as this yaw, roll and pitch do in theirs."""
    sin_roll = roll.sin()
    cos_roll = roll.cos()
    sin_pitch = pitch.sin()
    cos_pitch = pitch.cos()
    # Each is an entry of the rotation matrix, by row and column.
    r13 = cos_yaw * sin_pitch + sin_yaw * sin_roll * cos_pitch
    r21 = sin_yaw * cos_pitch + cos_yaw * sin_roll * sin_pitch
    r22 = cos_yaw * cos_roll
    r23 = sin_yaw * sin_pitch - cos_yaw * sin_roll * cos_pitch
    r33 = cos_roll * cos_pitch
    hip_pitch = 2 * (r13 / ((r13**2 + r33**2).sqrt() + r33 + 1e-6)).atan()  # atan2, by the half angle
    return hip_pitch, -r23.clamp(-0.99, 0.99).asin(), (r21 / r22).atan()
