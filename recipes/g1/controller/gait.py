"""The upright reference: where a clock and a command put the pelvis and the feet."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from bfm_ros.g1.spec import DT
from bfm_ros.train.tensors import as_tensor, interpolate, largest, smoothstep
from recipes.g1.controller import commands
from recipes.g1.controller.commands import FOOT, HEIGHT, LEAN, VELOCITY
from recipes.g1.controller.layout import Layout, Parts
from recipes.g1.controller.legs import HIP_DROP, HIP_WIDTH, SIDE, Stance

# What keeps the reference balanced within the ankles' range; see `trim.py`.
TRIM = Layout(
    shift=2,  # m by which the pelvis is ahead of and left of the feet
    pitch=1,  # rad
    roll=1,  # rad
    lift=1,  # m
)

WALK_LIFT = 0.06  # m
_RUN_LIFT = 0.1  # m
WALK_PERIOD = 0.64  # s, for both legs
_RUN_PERIOD = 0.58  # s
_WALK_SWING = 0.42  # the part of a period that a foot spends in the air
_RUN_SWING = 0.62
_RUN_SPEEDS = (1.0, 1.35)  # m/s between which the walk turns into a run
_WALK_STRIDE = 1.1  # m/s of stride for each m/s forward
_RUN_STRIDE = 0.85  # more, for each m/s above the first of those speeds
_CREEP = 0.027  # m/s at which a robot that steps on the spot would move backward
_CREEP_ENDS = as_tensor([0.5, 0.4, 1.0])  # m/s and rad/s at which that has faded
_RUN_LEAN = 0.05  # rad
_RUN_ARM_SWING = 0.35  # rad
_RUN_ARM_LEAD = -0.05  # periods
_WALK_ARM_SWING = 0.25  # rad for each m/s forward, which halves the pelvis's yawing
_WALK_ARM_LEAD = 0.02  # periods
_POSED_ARM = 0.15  # rad from rest, from which an arm swings less at a walk; at twice this it does not swing
_NARROWING = 0.025  # m by which each foot steps inside its hip
# Left alone, the pelvis surges at each step and sways at each stride. The feet move against that, by amounts that a
# CMA-ES search found for the steadiest velocity.
_SURGE = 0.024  # m for each m/s
_SURGE_LEAD = 0.3  # rad
_SWAY = 0.014  # m, at a walk
_SWAY_LEAD = 0.43  # rad
_SOLE_CENTRE = 0.028  # m ahead of the ankle, where the weight belongs
_REST = as_tensor(commands.REST)

_GRAVITY = 9.81  # m/s^2
_JUMP_CROUCH = 0.21  # m
_JUMP_TUCK = 0.09  # m by which the feet are drawn up in flight
_JUMP_BEND = 0.55  # s to crouch, and to rise again
_JUMP_PUSH = 0.17  # s; the servos lag, so the reference must push harder than the flight needs
_JUMP_FLIGHT = 0.22  # s
_JUMP_LANDING = 0.28  # s
_TAKE_OFF = _JUMP_BEND + _JUMP_PUSH  # s
_TOUCH_DOWN = _TAKE_OFF + _JUMP_FLIGHT  # s
JUMP_APEX = _TAKE_OFF + _JUMP_FLIGHT / 2  # s
JUMP_LANDED = _TOUCH_DOWN + _JUMP_LANDING + 0.3  # s
JUMP_TIME = _TOUCH_DOWN + _JUMP_LANDING + _JUMP_BEND + 0.15  # s


class Timing(NamedTuple):
    """The gait at some speed. Each is (batch, 1)."""

    run: Tensor  # 0 at a walk, and 1 at a run
    period: Tensor  # s
    swing: Tensor  # the part of a period that a foot spends in the air


class Jump(NamedTuple):
    """One moment of a jump. Each is (batch, 1), and 0 outside a jump."""

    rise: Tensor  # m, of the pelvis
    speed: Tensor  # m/s, upward
    lift: Tensor  # m, of the feet
    acceleration: Tensor  # in g, upward


class Plan(NamedTuple):
    """The reference at one moment."""

    stance: Stance
    support: Tensor  # (batch, 2), m: where the centre of mass belongs, level from the pelvis
    arm_swing: Tensor  # (batch, 2), rad of each shoulder's pitch
    jump: Jump


def stride_velocity(numbers: Tensor) -> Tensor:
    """The velocity (batch, 3) that the reference strides for. It exceeds the command's, because the servos lag."""
    vx, others = numbers[:, VELOCITY].split([1, 2], 1)
    creep = _CREEP * (1 - (numbers[:, VELOCITY] / _CREEP_ENDS).square().sum(1, keepdim=True)).clamp(min=0)
    return torch.cat([creep + _WALK_STRIDE * vx + _RUN_STRIDE * (vx - _RUN_SPEEDS[0]).clamp(min=0), others], 1)


def timing(numbers: Tensor) -> Timing:
    """The gait for a command's (batch, NUMBERS) numbers."""
    run = ((numbers[:, :1] - _RUN_SPEEDS[0]) / (_RUN_SPEEDS[1] - _RUN_SPEEDS[0])).clamp(0, 1)
    period = WALK_PERIOD + run * (_RUN_PERIOD - WALK_PERIOD)
    swing = _WALK_SWING + run * (_RUN_SWING - _WALK_SWING)
    return Timing(run, period, swing)


def airborne(numbers: Tensor, phase: Tensor, gate: Tensor) -> Tensor:
    """(batch, 2): from 0 for a foot on the floor, to 1 for one that is well into its swing."""
    return gate * (2 * _swing_angle(_cycle(phase), timing(numbers)).sin()).clamp(0, 1)


def plan(state: Parts, trim: Parts, lead: float) -> Plan:
    """The reference `lead` seconds after the sequence's `state`."""
    numbers = _REST + state["offset"]
    vx, vy, wz = stride_velocity(numbers).split(1, 1)
    gate = state["gate"]
    gait = timing(numbers)
    phase = state["phase"] + lead / gait.period
    cycle = _cycle(phase)
    swing = _swing_angle(cycle, gait)
    support = ((cycle - gait.swing) / (1 - gait.swing)).clamp(min=0)
    reach = gate * (-swing.cos() - 2 * support) * gait.period * (1 - gait.swing) / 2  # s of travel ahead of the hip
    in_air = gate * (2 * swing.sin()).clamp(0, 1)
    jump = Jump(*interpolate(_JUMP, (state["jump"] + lead * (state["jump"] > 0)) / DT).split(1, 1))

    home_x, home_y, home_yaw = state["homes"].reshape(-1, 2, 3).unbind(2)
    home_y = home_y + SIDE * (HIP_WIDTH - _NARROWING * gate + 0.1 * vy.abs())
    shifted = state["weight"].sign() * smoothstep(state["weight"].abs())
    share = 0.5 - 0.5 * SIDE * shifted
    is_raised = SIDE * state["weight"] > 0
    foot_x, foot_y, foot_z, foot_yaw, foot_pitch = numbers[:, FOOT].split(1, 1)

    shift_x, shift_y = trim["shift"].split(1, 1)
    home_x = home_x - shift_x
    home_y = home_y - shift_y
    pitch = numbers[:, LEAN] + _RUN_LEAN * gait.run + trim["pitch"]
    stride = (home_x**2 + (home_y - SIDE * HIP_WIDTH) ** 2) * (2 * share).clamp(max=1)
    ceiling = commands.MAX_HEIGHT - gate * (0.02 + 0.015 * vx.abs()) - 0.85 * largest(stride)
    height = torch.minimum(numbers[:, HEIGHT] + trim["lift"], ceiling - HIP_DROP * (1 - pitch.cos())) + jump.rise
    clock = 2 * math.pi * phase
    surge = gate * _SURGE * vx * (2 * clock + _SURGE_LEAD).cos()
    sway = -gate * _SWAY * (1 - gait.run) * (clock + _SWAY_LEAD).sin()
    stance = Stance(
        x=home_x + surge + reach * (vx - wz * SIDE * HIP_WIDTH) + is_raised * foot_x,
        y=home_y + sway + reach * vy + is_raised * SIDE * foot_y,
        yaw=home_yaw + reach * wz + is_raised * SIDE * foot_yaw,
        lift=gate * (WALK_LIFT + gait.run * (_RUN_LIFT - WALK_LIFT)) * swing.sin() ** 2
        + is_raised * foot_z
        + jump.lift,
        load=(share + 0.5 * in_air.flip(1) - 0.5 * in_air) * (1 + jump.acceleration),
        raised=is_raised * (foot_z / 0.08).clamp(0, 1),
        ankle=foot_pitch,
        shifted=shifted,
        height=height,
        pitch=pitch + 1.2 * (0.68 - height).clamp(min=0),  # the ankles' range needs a lean when low
        roll=trim["roll"] * shifted.sign(),
    )
    centre = [(share * home_x).sum(1, keepdim=True) + _SOLE_CENTRE, (share * home_y).sum(1, keepdim=True)]
    return Plan(stance, torch.cat(centre, 1), gate * _arm_swing(state["offset"], gait, phase), jump)


def _arm_swing(offset: Tensor, gait: Timing, phase: Tensor) -> Tensor:
    """(batch, 2), rad. Each arm swings against its leg. At a walk, one that a task has posed keeps still."""
    posed = offset[:, commands.ARMS].reshape(-1, 2, 7).abs().amax(2)
    walking = _WALK_ARM_SWING * offset[:, :1].clamp(min=0) * (2 - posed / _POSED_ARM).clamp(0, 1)
    amplitude = walking + gait.run * (_RUN_ARM_SWING - walking)
    lead = _WALK_ARM_LEAD + gait.run * (_RUN_ARM_LEAD - _WALK_ARM_LEAD)
    return -SIDE * amplitude * (2 * math.pi * (phase + lead)).cos()


def _cycle(phase: Tensor) -> Tensor:
    """(batch, 2): each foot's part of a period since it left the floor."""
    cycle = phase + torch.tensor([0.0, 0.5])
    return cycle - cycle.floor()


def _swing_angle(cycle: Tensor, gait: Timing) -> Tensor:
    """From 0 to pi while a foot swings, and pi while it stands."""
    return math.pi * (cycle / gait.swing).clamp(max=1)


def _jump_table() -> Tensor:
    """A row of `Jump` for each tick: a crouch, an even push, a ballistic flight, an even landing, and a rise."""
    time = np.arange(0, JUMP_TIME + 0.2, DT)
    # The push and the landing mirror each other, each at its own pace.
    duration = np.where(time < JUMP_APEX, _JUMP_PUSH, _JUMP_LANDING)
    landed = _TOUCH_DOWN + _JUMP_LANDING
    pushed = np.where(time < JUMP_APEX, time - _JUMP_BEND, landed - time)  # s from the lowest point
    acceleration = 2 * _JUMP_CROUCH / duration**2
    flown = time - _TAKE_OFF
    crouch = -_JUMP_CROUCH * (1 + np.cos(np.pi * (pushed / _JUMP_BEND).clip(-1))) / 2
    push = -_JUMP_CROUCH + acceleration * pushed**2 / 2
    flight = _GRAVITY * flown * (_JUMP_FLIGHT - flown) / 2
    phases = [flight > 0, pushed > 0]
    rise = np.select(phases, [flight, push], crouch)
    lift = np.where(flight > 0, flight + _JUMP_TUCK * np.sin(np.pi * flown / _JUMP_FLIGHT) ** 2, 0)
    return as_tensor(np.stack([rise, np.gradient(rise, DT), lift, np.select(phases, [-1, acceleration / _GRAVITY])], 1))


_JUMP = _jump_table()
