"""Learning the floor from a teacher's ways."""

import re

import pytest
import torch

from bfm_ros import Bundle, ConfigError
from bfm_ros.train.data.falls import fall
from bfm_ros.train.data.ways import STANDING, postures_of, record_ways, tasks_of
from bfm_ros.train.detour import PAUSE
from bfm_ros.train.graphs import PolicyGraph, TaskGraph
from bfm_ros.train.journeys import Journeys
from bfm_ros.train.quantities import GRAVITY, HEIGHT, VX
from bfm_ros.train.recipe import Randomisation, Vectors, changed, read_recipe
from bfm_ros.train.retry import next_wait
from bfm_ros.train.shadow import Shadow
from bfm_ros.train.tensors import approach, as_tensor
from bfm_ros.train.worlds import CpuWorlds, open_worlds

ALL_FOURS, SITTING = 1, 2


@pytest.fixture(scope="module")
def falls(g1):
    torch.manual_seed(0)
    return fall(g1.features.quantities, changed(read_recipe("g1_learned"), vectors=Vectors(falls=16)))


@pytest.fixture(scope="module")
def ways(bundle, falls):
    return record_ways(bundle, falls[:8], ("all_fours", "sit"))


def follow(shadow, worlds, goals, lead):
    """Each step's base heights, over 8 s."""
    heights = []
    for _ in range(400):
        qpos = worlds.qpos.float()
        targets = shadow(shadow.locate(qpos, goals)[0], torch.tensor(lead), torch.zeros(1), qpos, worlds.qvel.float())
        worlds.advance(approach(worlds.ctrl, targets, torch.tensor(0.3)), torch.ones(len(goals), 1))
        heights.append(qpos[:, 2])
    return torch.stack(heights)


def test_advice_from_the_state_alone_gets_robots_up_from_other_falls_than_the_teachers(g1, bundle, falls, ways):
    worlds = CpuWorlds(g1.robot, 8, Randomisation())
    worlds.place(slice(None), falls.qpos[8:], falls.qvel[8:])
    heights = follow(Shadow(bundle, ways, g1.robot), worlds, torch.full((8,), STANDING), 0.4)
    assert heights[0].max() < 0.3
    assert (heights.amax(0) > 0.7).sum() >= 6


def test_it_takes_each_robot_down_to_its_own_posture(g1, bundle, ways):
    worlds = CpuWorlds(g1.robot, 8, Randomisation())
    standing = g1.robot.at_rest(8)
    worlds.place(slice(None), as_tensor(standing.qpos), as_tensor(standing.qvel))
    heights = follow(Shadow(bundle, ways, g1.robot), worlds, torch.tensor([ALL_FOURS, SITTING]).repeat(4), 0.1)
    assert heights[-1].reshape(4, 2).median(0).values.tolist() == pytest.approx([0.375, 0.15], abs=0.03)


def test_each_task_asks_for_the_height_of_its_goal(g1, falls, ways):
    tasks = tasks_of(ways, g1, falls)
    heights = g1.features.read(tasks.z).value[:, HEIGHT]
    medians = [heights[tasks.goal == goal].median() for goal in (STANDING, ALL_FOURS, SITTING)]
    assert medians == pytest.approx([g1.robot.height, 0.375, 0.15], abs=0.03)


def test_a_journey_is_lost_if_it_is_stuck_or_strays_but_not_at_its_goal(g1, bundle, falls, ways):
    journeys = Journeys(g1, bundle, ways, falls, 3, slice(3))
    journeys.go_on(torch.arange(3))
    journeys.goal[:] = SITTING
    states, goals = postures_of(ways, g1)
    qpos = torch.stack([states.qpos[goals == SITTING][0], as_tensor(g1.robot.standing.qpos[0]), falls.qpos[0]])
    journeys.locate(qpos)
    assert (journeys.there[:2].tolist(), journeys.lost.tolist()) == ([True, False], [False, False, True])
    for _ in range(130):
        journeys.locate(qpos)
    assert journeys.lost.tolist() == [False, True, True]


def test_robots_start_again_from_before_where_one_toppled_and_not_from_where_it_then_lay(g1, bundle, falls, ways):
    count = 200
    journeys = Journeys(g1, bundle, ways, falls, count, slice(count))
    upright = falls[torch.zeros(count, dtype=torch.long)]
    journeys.start(torch.arange(count), upright)
    journeys.goal[:] = STANDING
    nearly_up = ways.qpos[(ways.goal == STANDING) & (ways.steps_left == 30)][0]
    for qpos in (nearly_up, falls.qpos[0]):
        journeys.locate(qpos.repeat(count, 1))
    journeys.count_failures(torch.ones(count, dtype=torch.bool))
    starts = journeys.start(torch.arange(count), upright)
    at_rest = starts[~starts.qvel.any(1)]
    assert (at_rest.qpos[:, 2] > 0.3).sum() > count / 4


def test_what_the_teacher_cannot_show_is_refused(g1, bundle, falls):
    with pytest.raises(ConfigError, match=r"teacher\.postures: unknown name 'kneal'"):
        record_ways(bundle, falls, ("kneal",))
    with pytest.raises(ConfigError, match="under the recipe's `upright` bounds"):
        tasks_of(record_ways(bundle, falls[:2], ("crouch",)), g1, falls)
    teacher = Bundle("g1")
    teacher.manifest = changed(teacher.manifest, abilities=changed(teacher.manifest.abilities, get_up=False))
    with pytest.raises(ConfigError, match="needs a teacher that gets up"):
        record_ways(teacher, falls, ())


@torch.no_grad()
def test_the_robot_stands_for_a_moment_on_each_change_to_or_from_the_floor_and_on_no_other(g1):
    quantities = g1.features.quantities.rest.repeat(4, 1)
    quantities[1, VX] = 0.5
    quantities[2:, HEIGHT] = 0.1
    quantities[2:, GRAVITY] = torch.tensor([[1.0, 0, 0], [-1, 0, 0]])
    policy = PolicyGraph(g1)
    task = TaskGraph(read_recipe("g1_learned"), g1.features)
    _, walking, front, back = policy.context(task(g1.features(quantities), torch.ones(4, 1)))
    memory = torch.zeros(1, sum(policy.sizes))

    def seconds_told_to_stand(context, quat):
        nonlocal memory
        ticks = 0
        for _ in range(150):
            _, memory = policy(g1.default[None], 0 * g1.default[None], quat, torch.zeros(1, 3), context[None], memory)
            ticks += bool(policy.split(memory)[2].pause)
        return ticks / 50

    upright, lying = torch.tensor([[[1, 0, 0, 0]], [[0.5**0.5, 0, 0.5**0.5, 0]]])
    asked = [(walking, upright), (front, upright), (front, lying), (back, lying), (walking, upright)]
    assert [seconds_told_to_stand(*step) for step in asked] == pytest.approx([0, PAUSE, 0, 3, PAUSE], abs=0.03)


def test_only_a_robot_that_is_stuck_on_its_way_up_goes_slack():
    rising = torch.tensor([[1.0], [1], [0]])
    gyro = torch.tensor([[0, 0.1, 0], [0, 0.8, 0], [0, 0, 0]])
    waits = [torch.zeros(3, 1)]
    for _ in range(250):
        waits.append(next_wait(waits[-1], rising, gyro, 0.02))
    slack = torch.cat(waits, 1) < 0
    assert (0.02 * slack.sum(1)).tolist() == pytest.approx([1.2, 0, 0], abs=0.03)
    assert 0.02 * slack[0].nonzero().min() == pytest.approx(2.5, abs=0.05)


@pytest.mark.parametrize("ranges", [{"shape": 0.008}, {"boxes": {"*_knee_link": [[[-0.2] * 3, [0.2] * 3]]}}])
def test_only_the_last_robots_have_other_shapes(g1, falls, ranges):
    def heights(reshaped):
        torch.manual_seed(0)
        worlds = open_worlds(g1.robot, 16, Randomisation.model_validate(ranges), "cpu", reshaped)
        worlds.place(slice(None), falls.qpos[:1].repeat(16, 1), falls.qvel[:1].repeat(16, 1))
        for _ in range(25):
            worlds.advance(worlds.ctrl.clone(), torch.zeros(16, 1))
        return worlds.xpos[:, :, 2].clone()

    changes = (heights(0.5) - heights(0)).abs().amax(1)
    assert changes[:8].max() < 1e-6
    assert (changes[8:] > 0.002).sum() >= 2


def test_an_arm_that_is_held_up_pushes_harder_and_no_other_joint_does(g1, bundle, ways):
    shadow = Shadow(bundle, ways, g1.robot)
    moment = torch.tensor([140])
    qpos, qvel = ways.qpos[moment], ways.qvel[moment]
    plain, harder = (shadow(moment, torch.zeros(1), torch.tensor([part]), qpos, qvel)[0] for part in (0.0, 2.0))
    strong = torch.tensor([bool(re.search("shoulder|elbow|wrist_roll", name)) for name in g1.joints.names])
    torch.testing.assert_close(harder - qpos[0, 7:], (plain - qpos[0, 7:]) * torch.where(strong, 3, 1))
