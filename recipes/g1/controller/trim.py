"""Keeps the upright reference statically balanced, whatever the arms and the raised foot do.

Each tick takes one step of a fixed-point iteration. The pelvis shifts until the centre of mass is over the feet, and
pitches and rolls until the ankles are clear of their limits, where they could no longer balance the robot. It
rises until the hands are clear of the floor, because an arm that presses on the floor levers the robot over.
"""

import torch
from torch import Tensor

from recipes.g1.controller.gait import Plan
from recipes.g1.controller.layout import Parts
from recipes.g1.controller.legs import Legs

_SHIFT_GAIN = 0.4  # for each tick
_PITCH_GAIN = 0.25
_ROLL_GAIN = 0.4
_LIFT_GAIN = 0.08
_HAND_GAP = 0.004  # m between a hand and the floor
_SOLE = 0.035  # m from the ankle down to the floor
_MAX_LIFT = 0.2  # m
_MAX_SINK = 0.03  # m of room that count, so that the pelvis comes down slowly
_ANKLE_PITCH = 0.76  # rad, of the joint's 0.87
_ANKLE_ROLL = 0.155  # rad, of the joint's 0.26
_HIP_PITCH = 2.42  # rad, of the joint's 2.53
_MAX_SHIFT = 0.25  # m
_MAX_PITCH = 0.6  # rad
_MAX_ROLL = 0.3  # rad
_MAX_TURN = 0.015  # rad in one tick


def adjust(old: Parts, plan: Plan, legs: Legs, com: Tensor, hands: Tensor, gate: Tensor) -> Parts:
    """The next `gait.TRIM`.

    `com` (batch, 2) is the reference's centre of mass, level from the pelvis. `hands` (batch, 1) is the height of the
    lower hand above the ankles. Both are in m.
    """
    stance = plan.stance
    shift = (old["shift"] + _SHIFT_GAIN * (plan.support - com)).clamp(-_MAX_SHIFT, _MAX_SHIFT)

    bend = (-legs.ankle_pitch).amin(1, keepdim=True) * (1 - gate) - _ANKLE_PITCH
    hip_room = _HIP_PITCH + legs.angles[:, ::6].amin(1, keepdim=True)
    pitch = old["pitch"] + (_PITCH_GAIN * torch.minimum(bend, hip_room)).clamp(-_MAX_TURN, _MAX_TURN)

    standing_roll = torch.where(stance.shifted > 0, -legs.ankle_roll[:, 1:], legs.ankle_roll[:, :1])
    excess_roll = standing_roll - _ANKLE_ROLL * stance.shifted.abs()
    roll = old["roll"] + (_ROLL_GAIN * excess_roll).clamp(-_MAX_TURN, _MAX_TURN)
    roll = torch.minimum(roll.clamp(min=0), _MAX_ROLL * stance.shifted.abs())

    lift = old["lift"] + _LIFT_GAIN * (_HAND_GAP - _SOLE - hands).clamp(min=-_MAX_SINK)
    return {"shift": shift, "pitch": pitch.clamp(0, _MAX_PITCH), "roll": roll, "lift": lift.clamp(0, _MAX_LIFT)}
