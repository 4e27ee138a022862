"""Held behaviours, each as `CYCLE` frames over one period, and the states that prompts describe them by."""

import torch
from torch import Tensor

from bfm_ros.train.actor import Actor
from bfm_ros.train.data.frames import CYCLE, Frames
from bfm_ros.train.data.teacher import Rollouts
from bfm_ros.train.quantities import STEPPING, TRAVEL, gravity


def from_rollouts(rollouts: Rollouts, actor: Actor) -> Frames:
    """(segments, CYCLE): the last period of each of the teacher's segments."""
    period = actor.clocks.gait.period[0] / actor.robot.dt  # steps
    robot, _, end, _ = rollouts.segments.T[..., None]
    rows = (end - 1 - (period * torch.arange(CYCLE) / CYCLE).long(), robot)
    return Frames.measure(actor.features.quantities, rollouts.qpos[rows], rollouts.qvel[rows], rollouts.phase[rows])


def recombine(behaviours: Frames, actor: Actor, count: int) -> Frames:
    """`count` upright behaviours, each with the upper body of another; none for a robot that is all legs."""
    upright = behaviours[actor.features.is_upright(behaviours.quantities.mean(1))]
    if not (len(upright) and actor.robot.upper_body):
        return behaviours[:0]
    legs, donors = (upright[torch.randint(len(upright), (count,))] for _ in range(2))
    legs.qpos[..., 7 + actor.upper_body] = donors.qpos[..., 7 + actor.upper_body]
    legs.qvel[..., 6 + actor.upper_body] = donors.qvel[..., 6 + actor.upper_body]
    return Frames.measure(actor.features.quantities, legs.qpos, legs.qvel, legs.phase)


def travel_of(behaviours: Frames) -> Tensor:
    """(behaviours, 3): the mean velocity forward, left and turning, in m/s and rad/s; 0 unless the feet step."""
    mean = behaviours.quantities.mean(1)
    return mean[:, TRAVEL] * (mean[:, STEPPING, None] > 0.3)


def as_goals(behaviours: Frames, travel: Tensor, actor: Actor) -> Frames:
    """The behaviours as goals, velocities and proposals give them: a pose whose joints do not move.

    It has the velocity `travel` (behaviours, 3). One that travels keeps its legs' angles over the cycle.
    """
    qpos = behaviours.qpos.mean(1, keepdim=True).repeat(1, CYCLE, 1)
    qpos[..., 3:7] /= qpos[..., 3:7].norm(dim=2, keepdim=True)
    legs = 7 + torch.tensor(actor.robot.legs)
    qpos[..., legs] = torch.where(travel.any(1)[:, None, None], behaviours.qpos[..., legs], qpos[..., legs])
    qvel = torch.zeros_like(behaviours.qvel)
    qvel[..., :2] = travel[:, None, :2]
    qvel[..., 3:6] = (-gravity(qpos[:, 0, 3:7]) * travel[:, 2:])[:, None]
    return Frames.measure(actor.features.quantities, qpos, qvel, behaviours.phase)
