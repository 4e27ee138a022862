"""The robot stands for a moment before and after each posture on the floor, and before it raises one of two feet,
unless it was standing already.

A teacher's ways all start or end at standing, so a way down is also finished once it has begun: a robot that turns
back as it tips lands on its wrists. And a stand on one leg that starts from a walk or a squat is ten times as likely
to end in a fall.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from bfm_ros.train.actor import Actor
from bfm_ros.train.intent import Intent, notice
from bfm_ros.train.quantities import HEIGHT
from bfm_ros.train.stepping import NEW_STANCE, needs_steps
from bfm_ros.train.tensors import largest

PAUSE = 1.5  # s

_RAISED = 0.3  # of `Footing.raised`, by which one foot must be above the other
_TALL = 0.9  # of the standing height


class Lift(NamedTuple):
    """What a task asks of the feet."""

    raised: Tensor  # (batch, feet), from 0 to 1: by how much more than the lowest each is
    held: Tensor  # (batch, 1), 0 or 1: whether one is to stay up
    standing: Tensor  # likewise: whether they are to stand in their usual stance, under a tall robot


def next_pause(pause: Tensor, last: Tensor, posture: Tensor, away: Tensor, dt: float) -> tuple[Tensor, Tensor]:
    """The s (batch, 1) that are left to stand, and the `last` new posture that was asked for, one tick later.

    The pause starts with a new `posture`, and runs only while the robot is no longer `away` from standing.
    """
    is_new, last = notice(posture, last)
    return torch.maximum(pause - dt, PAUSE * torch.maximum(is_new, pause.sign() * away)), last


def is_going_down(pause: Tensor, posture: Tensor, intent: Intent) -> Tensor:
    """(batch, 1): whether the robot has set off for a `posture` on the floor, and may still get there."""
    return (pause <= 0) & (largest(posture) * intent.transit * intent.away > 0)


def lift_of(wanted: Tensor, actor: Actor) -> Lift:
    """For the quantities `wanted` (batch, quantities)."""
    footing = actor.footing
    raised = footing.raised(wanted)
    raised = raised - raised.amin(1, keepdim=True)
    held = (raised.amax(1, keepdim=True) > _RAISED) & (needs_steps(wanted) < 0.5)
    tall = wanted[:, HEIGHT, None] > _TALL * actor.robot.height
    square = largest(footing.stance(wanted)) < NEW_STANCE
    return Lift(raised, held.float(), footing.planted(wanted) * (tall & square))


def next_delay(delay: Tensor, unrest: Tensor, was_raised: Tensor, lift: Lift, dt: float) -> tuple[Tensor, Tensor]:
    """One tick later, in s (batch, 1): the `delay` until a foot may go up, and the `unrest` that a new one would take.

    Only a foot that is wanted up all at once has to wait. A clip raises it bit by bit, and cannot wait.
    """
    is_new = (lift.raised - was_raised).amax(1, keepdim=True) > _RAISED
    delay = lift.held * unrest.where(is_new, (delay - dt).relu())
    return delay, (unrest - dt).relu().masked_fill(lift.standing + delay <= 0, PAUSE)
