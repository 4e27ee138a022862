"""A robot that is stuck on its way up goes slack for a moment, so that it lies as after a fall and can start again.

It also straightens its limbs, or legs that are folded under it would stay so.
"""

import torch
from torch import Tensor

from bfm_ros.train.tensors import approach

_STILL = 0.35  # rad/s of the base's spin, under which the robot is getting nowhere
_PATIENCE = 2.5  # s more of that than of moving
_SLACK = 1.2  # s
_STRAIGHTENING = 0.15  # rad by which its targets then lead its joints


def next_wait(wait: Tensor, may_retry: Tensor, gyro: Tensor, dt: float) -> Tensor:
    """`wait` (batch, 1) one tick later: the s for which it has been stuck, or minus those for which it stays slack."""
    stuck = gyro.norm(dim=1, keepdim=True) < _STILL
    wait = torch.where(stuck | (wait < 0), wait + dt, (wait - dt).relu())
    return may_retry * wait.masked_fill(wait > _PATIENCE, -_SLACK)


def slack_targets(joint_pos: Tensor, default: Tensor) -> Tensor:
    """(batch, joints), in rad, which pull gently toward the `default` pose."""
    return approach(joint_pos, default, torch.tensor(_STRAIGHTENING))
