"""Both simulators, with Warp on its CPU device."""

import pytest
import torch

from bfm_ros.train.actor import Actor
from bfm_ros.train.data.dataset import build_dataset
from bfm_ros.train.environment import Environment
from bfm_ros.train.ppo import Learner
from bfm_ros.train.robot import Robot
from bfm_ros.train.tensors import as_tensor
from bfm_ros.train.tiny import shrink
from bfm_ros.train.worlds import CpuWorlds, WarpWorlds

COUNT = 12
SIMULATORS = {"mujoco": CpuWorlds, "warp": lambda *arguments: WarpWorlds(*arguments, "cpu")}


def open_standing(name, recipe):
    torch.manual_seed(0)
    robot = Robot(recipe)
    worlds = SIMULATORS[name](robot, COUNT, recipe.randomisation)
    standing = robot.at_rest(COUNT)
    standing.base_pos[:, 2] -= 0.001  # whether a foot that is exactly on the floor touches it depends on rounding
    worlds.place(slice(None), as_tensor(standing.qpos), as_tensor(standing.qvel))
    return worlds


def test_the_simulators_agree_on_robots_that_differ(quadruped):
    both = [open_standing(name, quadruped) for name in SIMULATORS]
    targets = both[0].ctrl.float() + 0.2 * torch.randn(COUNT, 12)
    for worlds in both:
        worlds.xfrc_applied[:, 1, 2] = -20
        for _ in range(8):
            worlds.advance(targets, torch.arange(COUNT)[:, None] % 4)
    cpu, warp = both
    assert (cpu.qpos[:, 7:] - targets).abs().mean() < 0.12
    for field, tolerance in {
        "qpos": 0.005,
        "xpos": 0.002,
        "xquat": 0.005,
        "actuator_force": 0.3,
        "qfrc_bias": 0.1,
    }.items():
        torch.testing.assert_close(getattr(warp, field), getattr(cpu, field).float(), atol=tolerance, rtol=0, msg=field)


@pytest.mark.parametrize("name", SIMULATORS)
def test_each_robot_has_its_own_motors_and_its_own_delay(name, quadruped):
    worlds = open_standing(name, quadruped)
    late = torch.arange(COUNT)[:, None] >= COUNT // 2
    worlds.advance(worlds.ctrl.float() + 0.3, 3 * late)
    moved = worlds.qvel[:, 6]
    assert len(moved.unique()) == COUNT
    travelled = worlds.qpos[:, 7:].sum(1)
    assert travelled[~late[:, 0]].min() > travelled[late[:, 0]].max()


@pytest.mark.parametrize("name", SIMULATORS)
@torch.no_grad()
def test_the_learner_runs_on_either(name, quadruped, tmp_path):
    recipe = shrink(quadruped)
    actor = Actor(recipe, Robot(recipe))
    stages = build_dataset(recipe, actor, tmp_path, 0)
    with pytest.raises(StopIteration) as built:  # noqa: PT012
        while True:
            next(stages)
    environment = Environment(recipe, actor, built.value.value, open_standing(name, recipe))
    learner = Learner(recipe, actor, environment, None)
    before = actor.network[0].weight.clone()
    learner.iterate()
    assert learner.steps == COUNT * recipe.ppo.horizon
    assert not torch.equal(before, actor.network[0].weight)
    figures = environment.take_figures()
    assert figures["hold/reward"] > figures["rise/reward"]
