"""The feed-forward gait: where a clock and a command put the feet, and the leg angles that get them there."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from bfm_ros.train.commands import HEIGHT, LEAN

PERIOD = 0.64  # s, for both legs
SWING = 0.42  # the part of a period that a foot spends in the air
LIFT = 0.06  # m
THIGH, SHIN, HIP_DROP, ANKLE_HEIGHT, HIP_WIDTH = 0.3366, 0.3, 0.1027, 0.0526, 0.1185  # m
_SAG = 330 / 150  # the robot's weight over the knee's stiffness, in rad per metre of lever
_SIDE = torch.tensor([1.0, -1.0])


class Stance(NamedTuple):
    """A wanted posture. The first five have a column for each foot, in the heading frame from the pelvis."""

    x: Tensor
    y: Tensor
    yaw: Tensor
    lift: Tensor
    load: Tensor  # each foot's share of the weight
    height: Tensor
    pitch: Tensor


def feasible(command: Tensor) -> Tensor:
    """`command` with its velocity scaled into an ellipsoid that shrinks as the robot crouches."""
    vx, vy, wz, height = command[:, 0:1], command[:, 1:2], command[:, 2:3], command[:, 3:4]
    effort = ((vx / torch.where(vx > 0, 1.25, 0.8)) ** 2 + (vy / 0.6) ** 2 + (wz / 1.7) ** 2).sqrt()
    allowed = (1 - 2.5 * (0.68 - height)).clamp(max=1)
    return torch.cat([command[:, :3] / (effort / allowed).clamp(min=1), command[:, 3:]], 1)


def plan_stance(command: Tensor, phase: Tensor, gate: Tensor) -> Stance:
    """The posture at `phase` (in periods). `gate` is 1 when stepping and 0 when standing."""
    vx, vy, wz = command[:, 0:1], command[:, 1:2], command[:, 2:3]
    cycle = phase + torch.tensor([0.0, 0.5])
    cycle = cycle - cycle.floor()
    swing = math.pi * (cycle / SWING).clamp(max=1)
    support = ((cycle - SWING) / (1 - SWING)).clamp(min=0)
    reach = gate * (-swing.cos() - 2 * support) * PERIOD * (1 - SWING) / 2  # s of travel ahead of the hip
    airborne = gate * (2 * swing.sin()).clamp(max=1)
    height = torch.minimum(command[:, HEIGHT, None], 0.785 - gate * (0.02 + 0.015 * vx.abs()))
    pitch = command[:, LEAN, None] + 1.2 * (0.68 - height).clamp(min=0)  # the ankles' range needs a lean when low
    return Stance(
        x=reach * (vx - wz * _SIDE * HIP_WIDTH) + 0.1 * pitch,
        y=reach * vy + _SIDE * (HIP_WIDTH - 0.015 * gate + 0.1 * vy.abs()),
        yaw=reach * wz,
        lift=gate * LIFT * swing.sin() ** 2,
        load=0.5 + 0.5 * airborne.sum(1, keepdim=True) - airborne,
        height=height,
        pitch=pitch,
    )


def leg_targets(stance: Stance) -> Tensor:
    """Targets (batch, 12) from two-link inverse kinematics, with the knees preloaded for the weight they carry."""
    forward = stance.x + HIP_DROP * stance.pitch.sin()
    outward = stance.y - _SIDE * HIP_WIDTH
    down = stance.height - HIP_DROP * stance.pitch.cos() - ANKLE_HEIGHT - stance.lift
    length = (forward**2 + outward**2 + down**2).sqrt().clamp(max=THIGH + SHIN - 0.003)
    knee = ((length**2 - THIGH**2 - SHIN**2) / (2 * THIGH * SHIN)).acos()
    thigh = -(forward / down).atan() - (SHIN * knee.sin() / length).asin()
    roll = (outward / down).atan()
    preload = _SAG * stance.load * SHIN * (thigh + knee).sin().clamp(min=0) * 0.7
    ankle = (-thigh - knee).clamp(min=-0.85)
    return torch.stack([thigh - stance.pitch, roll, stance.yaw, knee - preload, ankle, -roll], 2).flatten(1)
