"""The robot stands for a moment before and after each posture on the floor, and before it raises one of two feet.

A teacher's ways all start or end at standing. And a stand on one leg that starts from a walk or a squat is ten times
as likely to end in a fall.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from bfm_ros.train.intent import notice
from bfm_ros.train.stepping import Footing, needs_steps

PAUSE = 1.5  # s

_RAISED = 0.3  # of `Footing.raised`, by which one foot must be above the other


class Lift(NamedTuple):
    """What a task asks of the feet."""

    raised: Tensor  # (batch, feet), from 0 to 1: by how much more than the lowest each is
    held: Tensor  # (batch, 1), 0 or 1: whether one is to stay up


def next_pause(pause: Tensor, last: Tensor, posture: Tensor, away: Tensor, dt: float) -> tuple[Tensor, Tensor]:
    """The s (batch, 1) that are left to stand, and the `last` new posture that was asked for, one tick later.

    The pause starts with a new `posture`, and runs only while the robot is no longer `away` from standing.
    """
    is_new, last = notice(posture, last)
    return torch.maximum(pause - dt, PAUSE * torch.maximum(is_new, pause.sign() * away)), last


def lift_of(wanted: Tensor, footing: Footing) -> Lift:
    """For the quantities `wanted` (batch, quantities)."""
    raised = footing.raised(wanted)
    raised = raised - raised.amin(1, keepdim=True)
    return Lift(raised, ((raised.amax(1, keepdim=True) > _RAISED) & (needs_steps(wanted) < 0.5)).float())


def next_delay(delay: Tensor, was_raised: Tensor, lift: Lift, dt: float) -> Tensor:
    """The s (batch, 1) for which both feet are still to stay down, one tick later.

    Only a foot that is wanted up all at once has to wait. A clip raises it bit by bit, and cannot wait.
    """
    is_new = (lift.raised - was_raised).amax(1, keepdim=True) > _RAISED
    return lift.held * (delay - dt).relu().masked_fill(is_new, PAUSE)
