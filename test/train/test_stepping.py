"""How the exported policy takes up a new velocity."""

import pytest
import torch

from bfm_ros.train.actor import Actor
from bfm_ros.train.graphs import PolicyGraph, standing_setpoints
from bfm_ros.train.quantities import HEIGHT, VX, VY
from bfm_ros.train.recipe import changed
from bfm_ros.train.robot import Robot

ACCELERATION = 2.5  # m/s^2


@pytest.fixture(scope="module")
def policy(quadruped):
    recipe = changed(quadruped, acceleration=ACCELERATION)
    return PolicyGraph(Actor(recipe, Robot(recipe)))


@torch.no_grad()
def wanted_under(policy, *tasks):
    """What the actor is told on each tick of the last task, when each lasts a second."""
    pose = policy.actor.default[None]
    memory = torch.zeros(1, sum(policy.sizes))
    told = []
    for task in tasks:
        setpoints = standing_setpoints(policy.actor.features)
        setpoints[0, list(task)] = torch.tensor(list(task.values()))
        for _ in range(50):
            _, memory = policy(pose, 0 * pose, torch.eye(4)[:1], torch.zeros(1, 3), policy.context(setpoints), memory)
            told.append(policy.split(memory)[2].plan[0])
    return torch.stack(told[-50:])


def test_a_leap_of_velocity_becomes_a_straight_ramp(policy):
    wanted = wanted_under(policy, {VX: 0.6, VY: 0.0}, {VX: 0.0, VY: -0.8})
    share = (ACCELERATION * 0.02 * torch.arange(1, 51)).clamp(max=1)[:, None]  # of a change of 1 m/s
    expected = torch.tensor([0.6, 0.0]).lerp(torch.tensor([0.0, -0.8]), share)
    torch.testing.assert_close(wanted[:, [VX, VY]], expected)


def test_a_posture_waits_only_for_the_robot_to_slow_down(policy):
    low = {HEIGHT: 0.2}
    assert wanted_under(policy, low)[0, HEIGHT] == pytest.approx(0.2)
    wanted = wanted_under(policy, {VX: 1.0}, low)
    assert wanted[wanted[:, VX] > 0.1, HEIGHT].min() > 0.25
    assert wanted[20:, HEIGHT].tolist() == pytest.approx([0.2] * 30)
