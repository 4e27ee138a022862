"""A model that learned a teacher's ways goes to each posture on the floor from standing, and back to standing."""

import torch
from torch import Tensor

from bfm_ros.train.intent import notice

PAUSE = 1.5  # s for which the robot stands in between


def next_pause(pause: Tensor, last: Tensor, posture: Tensor, away: Tensor, dt: float) -> tuple[Tensor, Tensor]:
    """The s (batch, 1) that are left to stand, and the `last` new posture that was asked for, one tick later.

    The pause starts with a new `posture`, and runs only while the robot is no longer `away` from standing.
    """
    is_new, last = notice(posture, last)
    return torch.maximum(pause - dt, PAUSE * torch.maximum(is_new, pause.sign() * away)), last
