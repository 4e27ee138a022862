from functools import partial

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from bfm_ros import ConfigError
from bfm_ros.train.actor import Sensors
from bfm_ros.train.attitude import Attitude
from bfm_ros.train.cruise import max_trim, next_trim
from bfm_ros.train.data.frames import Frames
from bfm_ros.train.detour import PAUSE
from bfm_ros.train.environment import Transition
from bfm_ros.train.features import Setpoints
from bfm_ros.train.graphs import PolicyGraph, TaskGraph
from bfm_ros.train.mlp import Mlp
from bfm_ros.train.ppo import advantages
from bfm_ros.train.quantities import GRAVITY, HEIGHT, TRAVEL, VX, gravity
from bfm_ros.train.recipe import read_recipe
from bfm_ros.train.retry import slack_targets
from bfm_ros.train.soap import Soap
from bfm_ros.train.stepping import last_steps


def test_a_robot_in_the_mirror_observes_the_mirrored_observation(actor, random_states):
    reader = actor.features.quantities
    goals = Frames.measure(reader, *random_states(actor, 8))
    goals.quantities[:, reader.joint_speed] *= 10
    goals = goals.with_mirrored(reader)
    task = actor.features.read(actor.features(goals.quantities))
    memory = actor.blank_memory(16)
    memory.phases[:, :1] = goals.phase
    for _ in range(3):
        now = Frames.measure(reader, *random_states(actor, 8)).with_mirrored(reader)
        sensors = Sensors(gravity(now.qpos[:, 3:7]), now.qvel[:, 3:6], now.qpos[:, 7:], now.qvel[:, 6:])
        observation, memory = actor.observe(memory, sensors, actor.orders(task))
        action = torch.randn(8, len(actor.joints))
        memory = actor.act(memory, torch.cat([action, actor.joints.mirror(action)]))
        torch.testing.assert_close(actor.columns.mirror(observation[:8]), observation[8:], atol=1e-3, rtol=0)


def test_weights_outlast_new_inputs_and_wider_layers():
    old = Mlp(["a", "b", "gone"], (4, 3), 2)
    new = Mlp(["new", "b", "a"], (6, 5), 2)
    new.restore(old.saved())
    a, b, other = torch.randn(3, 10, 1)
    result = new(torch.cat([other, b, a], 1))
    torch.testing.assert_close(result, old(torch.cat([a, b, 0 * a], 1)))
    result.sum().backward()
    assert new[-1].weight.grad[:, 3:].any(), "the new units can learn"
    with pytest.raises(ConfigError, match=r"layers \[6, 5\] do not fit into the recipe's \[4, 3\]"):
        old.restore(new.saved())


def test_advantages_stop_at_a_failure_and_bootstrap_at_a_cut():
    never = torch.zeros(2, 3, dtype=torch.bool)
    failed = never.clone()
    failed[0, 1] = True
    cut = never.clone()
    cut[0, 2] = True
    values = torch.tensor([[2.0], [4.0], [8.0]]).repeat(1, 3)
    result = advantages(Transition(torch.ones(2, 3), failed, cut), values, gamma=0.5, gae_lambda=0.5)
    assert result.tolist() == [[1.25, -1, 0], [1, 1, 1]]


def contexts(actor, allow_floor):
    """For standing, for lying on the front, and for a run."""
    quantities = actor.features.quantities.rest.repeat(3, 1)
    quantities[1, HEIGHT] = 0.1
    quantities[1, GRAVITY] = torch.tensor([1.0, 0, 0])
    quantities[2, VX] = 1.8
    return TaskGraph(read_recipe("g1_learned"), actor.features)(
        actor.features(quantities), torch.full((3, 1), allow_floor)
    )


def test_without_allow_floor_a_task_neither_lies_down_nor_runs(g1):
    standing, lying, running = contexts(g1, 1.0)
    assert (lying[HEIGHT], running[VX]) == pytest.approx((0.1, 1.8), abs=0.02)
    _, lying, running = contexts(g1, 0.0)
    torch.testing.assert_close(lying, standing, atol=1e-4, rtol=0)
    assert running[VX] == 1.25


def given_velocity(g1, vx, vy, wz):
    quantities = g1.features.quantities.rest[None].clone()
    quantities[0, list(TRAVEL)] = torch.tensor([vx, vy, wz]).float()
    setpoints = TaskGraph(read_recipe("g1_learned"), g1.features)(g1.features(quantities), torch.ones(1, 1))
    return setpoints[0, list(TRAVEL)].tolist()


@pytest.mark.parametrize(
    ("vx", "vy", "wz", "slowed"),
    [(1.8, 0, 0.5, 1.8), (1.8, 0, -0.8, 1.44), (1.8, 0.4, 0, 1.44), (1.8, 0, 2, 1), (0.7, 0, 3, 0.7), (-1, 0, 2, -1)],
)
def test_a_run_slows_for_a_sharp_turn_and_keeps_the_turn(g1, vx, vy, wz, slowed):
    assert given_velocity(g1, vx, vy, wz) == pytest.approx([slowed, vy, wz], abs=0.04)


@pytest.mark.parametrize(
    ("vx", "vy", "wz", "slowed"),
    [(0.9, 0.45, 1.4, 0.25), (0.9, -0.45, -1, -0.35), (0.9, 0.45, -1.4, 0.45), (0.1, 0.45, 1.4, 0.45)],
)
def test_only_a_sidestep_into_the_turn_of_a_forward_walk_is_slowed(g1, vx, vy, wz, slowed):
    assert given_velocity(g1, vx, vy, wz) == pytest.approx([vx, slowed, wz], abs=0.04)


@torch.no_grad()
def run_pitched(policy, context, pitch, memory, seconds, spin=0.0):
    """The intent and the memory, after a robot in its default pose has been held at `pitch`."""
    pose = policy.actor.default[None]
    gyro = torch.tensor([[0, spin, 0]])
    quat = torch.tensor([[pitch / 2]]).cos() * torch.eye(4)[0] + torch.tensor([[pitch / 2]]).sin() * torch.eye(4)[2]
    for _ in range(round(50 * seconds)):
        _, memory = policy(pose, 0 * pose, quat, gyro, context[None], memory)
    return policy.split(memory)[0], memory


def test_a_way_down_is_given_up_only_before_it_begins_or_once_it_has_ended(g1):
    policy = PolicyGraph(g1)
    standing, lying, _ = policy.context(contexts(g1, 1.0))

    def wanted_height(memory, pitch, seconds, spin=0.0):
        _, memory = run_pitched(policy, standing, pitch, memory, seconds, spin)
        return policy.split(memory)[2].plan[0, HEIGHT].item()

    _, pausing = run_pitched(policy, lying, 0.0, torch.zeros(1, sum(policy.sizes)), PAUSE - 0.2)
    _, begun = run_pitched(policy, lying, 0.0, pausing, 0.4)
    assert wanted_height(pausing, 0.0, 2) > 0.7
    assert wanted_height(begun, 0.7, 2) < 0.2
    assert wanted_height(begun, 1.57, 0.1) > 0.7  # it has arrived,
    assert wanted_height(begun, 0.7, 0.3, spin=4.0) > 0.7  # or topples,
    assert wanted_height(begun, 0.7, 15.1) > 0.7  # or is out of time


def test_the_intended_pitch_follows_the_robot_only_on_its_way_to_the_floor_or_up(g1):
    policy = PolicyGraph(g1)
    standing, lying, _ = policy.context(contexts(g1, 1.0))
    run = partial(run_pitched, policy)

    blank = torch.zeros(1, sum(policy.sizes))
    toppled, _ = run(standing, 1.2, blank, 0.1)
    assert (toppled.pitch.item(), toppled.drop.item()) == pytest.approx((0, 0), abs=0.01)

    pausing, memory = run(lying, 0.1, blank, PAUSE)
    assert (pausing.pitch.item(), pausing.settling.item()) == pytest.approx((0, 1), abs=0.01)
    _, memory = run(lying, 0.1, memory, 0.1)
    going, memory = run(lying, 0.7, memory, 0.1)
    assert (going.pitch.item(), going.settling.item()) == pytest.approx((0.7, 1), abs=0.01)
    toppling, _ = run(lying, -0.7, memory, 0.3, spin=-4.0)
    assert toppling.pitch.item() == pytest.approx(1.57, abs=0.02)
    never_there, _ = run(lying, 0.2, memory, 15.1)
    assert (never_there.pitch.item(), never_there.settling.item()) == pytest.approx((1.57, 0), abs=0.02)

    _, memory = run(lying, 1.57, memory, 1)
    stuck, _ = run(standing, 1.57, memory, 3)
    kneeling, _ = run(standing, 0.7, memory, 3)
    assert (stuck.wait.item() < 0, kneeling.wait.item()) == (True, 0)
    folded = g1.default + 2
    torch.testing.assert_close(slack_targets(folded, g1.default), folded - 0.15)

    blank[0, going._fields.index("rising")] = 1
    down, memory = run(standing, -1.5, blank, 0.5, spin=4.0)
    up, _ = run(standing, 0.0, memory, 0.7)
    assert (down.rising.item(), up.rising.item()) == (1, 0)


def test_the_attitude_is_that_of_any_quaternion():
    turns = Rotation.random(50, random_state=0)
    down, ahead, left = Attitude()(torch.tensor(turns.as_quat()[:, [3, 0, 1, 2]]).float())
    assert down.numpy() == pytest.approx(turns.inv().apply([0, 0, -1]), abs=1e-5)
    assert left.numpy() == pytest.approx(turns.apply([0, 1, 0])[:, :2], abs=1e-5)
    assert torch.equal(ahead.round(decimals=4), torch.stack([left[:, 1], -left[:, 0]], 1).round(decimals=4))


@torch.no_grad()
@pytest.mark.parametrize(("headings", "error"), [(0.004 * np.arange(26), -0.1), ([0, 0, 2, 2], -0.01)])
def test_a_turn_that_the_gyros_samples_miss_counts_but_a_jump_of_the_heading_hardly_does(g1, headings, error):
    policy = PolicyGraph(g1)
    running = policy.context(contexts(g1, 1.0))[2:]
    memory = torch.zeros(1, sum(policy.sizes))
    for heading in headings:
        quat = torch.tensor([[np.cos(heading / 2), 0, 0, np.sin(heading / 2)]]).float()
        _, memory = policy(g1.default[None], 0 * g1.default[None], quat, torch.zeros(1, 3), running, memory)
    assert policy.split(memory)[1].heading_error.item() == pytest.approx(error, abs=0.002)


def stepping_seconds(actor, goals):
    """For how long the actor is told to step under each of `goals` in turn, when each lasts 2 s."""
    memory = actor.blank_memory(1)
    sensors = Sensors(-torch.eye(3)[2:], torch.zeros(1, 3), actor.default[None], 0 * actor.default[None])
    column = actor.columns.names.index("needs steps")
    seconds = []
    for changes in goals:
        wanted = actor.features.quantities.rest[None].clone()
        for name, change in changes.items():
            wanted[0, actor.features.quantities.columns.names.index(name)] += change
        seconds.append(0)
        for _ in range(100):
            observation, memory = actor.observe(memory, sensors, actor.orders(Setpoints(wanted, 0 * wanted)))
            seconds[-1] += 0.02 * bool(observation[0, column])
    return seconds


def test_it_steps_into_a_new_stance_and_out_of_it_but_not_to_lean_or_to_raise_a_foot(g1):
    wide = {"left_foot.y": 0.12, "right_foot.y": -0.12}
    leaning = {"left_foot.y": 0.08, "right_foot.y": 0.08}
    raised = {"left_foot.z": 0.2, "left_foot.x": 0.2}
    seconds = stepping_seconds(g1, [{}, wide, wide, {}, leaning, raised])
    assert seconds == pytest.approx([0, 0.84, 0, 0.68, 0, 0], abs=0.03)  # each ends with a step of the clock
    assert seconds[0] == seconds[2] == seconds[4] == seconds[5] == 0


def test_it_steps_on_for_a_moment_after_a_fast_walk_but_not_after_a_slow_one(g1):
    goals = [{"base.vx": 0.5}, {}, {"base.vx": 1.2}, {}, {"base.vy": -0.4}, {}]
    after_slow, after_fast, after_sidestep = stepping_seconds(g1, goals)[1::2]
    assert after_slow == 0
    assert 0.6 < after_sidestep < 1.3
    assert 0.8 < after_fast < 1.3


def test_the_last_step_into_a_stance_is_one_whole_swing_wherever_the_clock_was(g1):
    phases = torch.rand(64, 2)
    wanted = g1.features.quantities.rest.repeat(64, 1)
    wanted[:, g1.features.quantities.foot_places[0]] += 0.3
    stance, restep = torch.zeros(64, g1.footing.size), torch.zeros(64, 1)
    swung = torch.zeros(64, 2)  # s, for each foot
    for _ in range(60):
        phases = g1.clocks.advance(phases, wanted[:, VX, None])
        stance, restep = g1.footing(stance, restep, g1.footing.stance(wanted), torch.zeros(64, 2), phases[:, :1])
        swung += 0.02 * last_steps(restep)[:, 1:] * (g1.clocks.swing_progress(phases, wanted[:, VX, None]) < 1)
    assert not swung.amin(1).any()
    assert swung.amax(1) == pytest.approx(0.42 * 0.64, abs=0.02)


def test_soap_fits_correlated_inputs_sooner_than_adam():
    inputs = torch.randn(256, 1) + 0.05 * torch.randn(256, 24)
    targets = inputs @ torch.randn(24, 4)

    def error_after_training(optimiser_for):
        layer = torch.nn.Linear(24, 4)
        optimiser = optimiser_for(layer.parameters(), 0.02)
        for _ in range(200):
            layer.zero_grad()
            loss = (layer(inputs) - targets).square().mean()
            loss.backward()
            optimiser.step()
        return loss.item()

    assert error_after_training(Soap) < error_after_training(torch.optim.Adam) / 4


def trimmed_speeds(wanted, gain, stepping=1.0):
    """The speed and the trim over 8 s of a robot that reaches `gain` times what it is told, with a lag."""
    wanted = torch.tensor([[wanted, 0.0]])
    speed = expected = trim = torch.zeros(1, 2)
    rows = []
    for _ in range(400):
        expected, trim = next_trim(expected, trim, wanted, speed, stepping * max_trim(wanted), 0.02)
        speed = speed + 0.02 / 0.3 * (gain * (wanted + trim) - speed)
        rows.append((speed[0, 0], trim[0, 0]))
    return torch.tensor(rows).T


@pytest.mark.parametrize("gain", [0.75, 1, 1.25])
@pytest.mark.parametrize("wanted", [-0.5, 0.1, 1.2])
def test_the_trim_brings_a_sluggish_or_an_eager_robot_to_the_wanted_speed(wanted, gain):
    speeds, _ = trimmed_speeds(wanted, gain)
    assert speeds[-1] == pytest.approx(wanted, abs=0.005)
    assert speeds.abs().max() < 1.1 * abs(wanted)


def test_a_blocked_robot_pushes_only_so_much_harder_and_a_standing_one_not_at_all():
    assert trimmed_speeds(1.0, gain=0)[1].max() == pytest.approx(0.5)
    assert not trimmed_speeds(0.04, gain=0, stepping=0)[1].any()


def test_a_foot_that_is_wanted_up_at_once_waits_for_a_pause_but_the_arms_and_a_clip_do_not(g1):
    reader = g1.features.quantities
    names = reader.columns.names
    policy = PolicyGraph(g1)
    elbow = g1.joints.names.index("left_elbow_joint")

    def run(*phases):
        """Each phase is its ticks and what it adds to rest. Returns the s of delay, and the elbow's last posture."""
        memory = torch.zeros(1, sum(policy.sizes))
        delayed = 0
        for ticks, changes in phases:
            wanted = reader.rest + torch.tensor([[changes.get(name, 0.0) for name in names]])
            context = policy.context(torch.cat([wanted, 0 * wanted], 1))
            for _ in range(ticks):
                sensed = (g1.default[None], 0 * g1.default[None], torch.eye(4)[:1], torch.zeros(1, 3))
                _, memory = policy(*sensed, context, memory)
                intent, kept, extras = policy.split(memory)
                delayed += bool(extras.delay * intent.settling)
        return pytest.approx(delayed / 50, abs=0.05), (kept.posture[0] - g1.default)[elbow].item()

    left, right, bent = {"left_foot.z": 0.2}, {"right_foot.z": 0.2}, {"left_elbow_joint.pos": -1}
    walk = (5, {"base.vx": 0.5})
    assert run((90, left))[0] == 0
    assert run(walk, (90, left), (10, left | bent))[0] == PAUSE
    assert run(walk, (50, {}), (90, left))[0] == PAUSE - 1
    assert run((5, {"base.z": -0.2}), (90, left))[0] == PAUSE
    assert run((90, left), (90, right))[0] == PAUSE
    assert run((5, left | right | {"stepping": 1}), (90, left))[0] == PAUSE  # after marching
    assert run(walk, (30, left | bent)) == (0.6, pytest.approx(-1))
    assert run(walk, (10, left), (10, {}))[0] == 0.2
    assert run(walk, (10, left | {"base.vx": 0.5}))[0] == 0
    assert run(walk, *((1, {"left_foot.z": 0.01 * tick}) for tick in range(20)))[0] == 0
