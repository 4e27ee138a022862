"""What the actor would have seen in the teacher's place, with the action that gives the teacher's targets."""

from typing import NamedTuple

import torch
from torch import Tensor

from bfm_ros.train.actor import MAX_ACTION, Actor, Memory, Sensors
from bfm_ros.train.data.behaviours import as_goals, from_rollouts, travel_of
from bfm_ros.train.data.teacher import Rollouts
from bfm_ros.train.features import Setpoints
from bfm_ros.train.quantities import STEPPING, gravity
from bfm_ros.train.stepping import needs_steps

_AS_GOAL = 0.5  # the share of segments whose task is given as a goal, and not as its mean features
_BLURRED = 0.4  # the share whose slack is disturbed, as inference leaves it
_NOISE = 0.7  # of the sensors' noise in PPO


class Examples(NamedTuple):
    """In half precision, since there are many."""

    observations: Tensor  # (examples, columns)
    actions: Tensor  # (examples, joints)
    whole_body: Tensor  # (examples, 1): 0 where only the legs' actions count, because the arms are free to do more


def make_examples(rollouts: Rollouts, actor: Actor) -> Examples:
    """One for each step of each segment."""
    steps, robots = rollouts.qpos.shape[:2]
    tasks = _tasks(rollouts, actor)
    segment_of = torch.full((steps, robots), -1)
    for segment, (robot, first, end, _) in enumerate(rollouts.segments.tolist()):
        segment_of[first:end, robot] = segment

    memory = actor.blank_memory(robots)
    rows = []
    for step, segment in enumerate(segment_of):
        qpos = rollouts.qpos[step]
        qvel = rollouts.qvel[step]
        sensors = Sensors(gravity(qpos[:, 3:7]), qvel[:, 3:6], qpos[:, 7:], qvel[:, 6:]).noisy(_NOISE)
        memory = Memory(*(part * ~rollouts.restarted[step] for part in memory))
        memory.phases[:, :1] = rollouts.phase[max(step - 1, 0)]
        memory.heading_error.zero_()  # the teacher corrects neither
        memory.trim.zero_()
        task = Setpoints(tasks.value[segment], tasks.slack[segment])
        observation, memory = actor.observe(memory, sensors, actor.orders(task))
        action = ((rollouts.targets[step] - memory.posture) / actor.scales(memory)).clamp(-MAX_ACTION, MAX_ACTION)
        memory = actor.act(memory, (rollouts.sent[step] - memory.posture) / actor.scales(memory))
        on_floor = ~actor.features.is_upright(task.value) | (qpos[:, 2] < actor.robot.height / 2)
        rows.append([part[segment >= 0].half() for part in (observation, action, on_floor[:, None])])
    return Examples(*map(torch.cat, zip(*rows, strict=True)))


def _tasks(rollouts: Rollouts, actor: Actor) -> Setpoints:
    """Each segment's task, in hindsight."""
    features = actor.features
    behaviours = from_rollouts(rollouts, actor)
    count = len(behaviours)
    held = features.read(features.mean(behaviours.quantities))
    goal = features.read(features.mean(as_goals(behaviours, travel_of(behaviours), actor).quantities))
    says_the_same = (needs_steps(goal.value) > 0.5) == (held.value[:, STEPPING, None] > 0.5)
    as_goal = says_the_same & (torch.rand(count, 1) < _AS_GOAL)
    blur = (torch.rand(count, 1) < _BLURRED) * torch.rand(count, 1) * (0.8 * torch.rand_like(held.slack) - 0.25)
    return Setpoints(torch.where(as_goal, goal.value, held.value), torch.where(as_goal, goal.slack, held.slack) + blur)
