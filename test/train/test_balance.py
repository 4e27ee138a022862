import pytest
import torch

from bfm_ros import ConfigError
from bfm_ros.train.actor import Actor
from bfm_ros.train.balance import Balance
from bfm_ros.train.data.patterns import pose_pattern
from bfm_ros.train.recipe import Randomisation, changed, read_recipe
from bfm_ros.train.robot import Robot
from bfm_ros.train.soles import Soles
from bfm_ros.train.tensors import as_tensor
from bfm_ros.train.worlds import CpuWorlds


def standing_worlds(robot, count):
    worlds = CpuWorlds(robot, count, Randomisation())
    worlds.place(
        slice(None), *(as_tensor(part).repeat(count, 1) for part in (robot.standing.qpos, robot.standing.qvel))
    )
    worlds.step()
    return worlds


def test_the_guide_takes_randomised_robots_from_two_feet_onto_one(g1):
    pattern = changed(read_recipe("g1_learned").patterns["one_leg"], count=16, moves=())
    wanted = pose_pattern("one_leg", pattern, g1).with_mirrored(g1.features.quantities).quantities.mean(1)
    worlds = standing_worlds(g1.robot, len(wanted))
    balance = Balance(g1, worlds)
    soles = Soles(g1.robot)
    up = []
    for step in range(200):
        clearance, _ = soles(worlds.xpos[:, 1:].float(), worlds.xquat[:, 1:].float())
        targets, trust = balance(wanted, clearance, torch.zeros(worlds.xpos[:, 1:].shape[:2]))
        worlds.advance(torch.where(step * trust > 0, targets, g1.default), torch.ones(len(wanted), 1))
        up.append(clearance[g1.footing.raised(wanted) > 0] > 0.03)
    assert worlds.qpos[:, 2].min() > 0.6
    assert torch.stack(up[-50:]).float().mean() > 0.85


def test_the_guide_is_refused_for_a_robot_that_is_no_biped(quadruped):
    actor = Actor(quadruped, Robot(quadruped))
    with pytest.raises(ConfigError, match="two legs of 6 joints"):
        Balance(actor, standing_worlds(actor.robot, 1))


@pytest.mark.parametrize("ahead", [0, 0.085])
def test_the_gap_between_soles_is_from_edge_to_edge(g1, ahead):
    worlds = standing_worlds(g1.robot, 1)
    places = worlds.xpos[:, 1:].float()
    left, right = g1.robot.feet
    places[0, left] = places[0, right] + torch.tensor([ahead, 0.08, 0.1])
    clearance, gap = Soles(g1.robot)(places, worlds.xquat[:, 1:].float())
    assert clearance[0].tolist() == pytest.approx([0.1, 0], abs=0.005)
    assert gap.item() == pytest.approx(0.024, abs=0.005)
