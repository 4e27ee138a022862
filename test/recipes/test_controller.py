import itertools

import mujoco
import numpy as np
import pytest
import torch

from bfm_ros.g1.spec import G1, MJCF
from bfm_ros.robot.state import States
from bfm_ros.train.tensors import as_tensor
from recipes.g1.controller import commands, floor, gait, paths, sequence, upright
from recipes.g1.controller.body import Sensors, shape_of
from recipes.g1.controller.commands import Kind
from recipes.g1.controller.legs import solve_legs
from recipes.g1.controller.mirror import AXIAL, joint_mirror, signs
from recipes.g1.controller.sampling import CommandSampler
from recipes.g1.features.encoder import KINEMATICS

JOINTS = joint_mirror(G1.joint_names)
SENSOR_MIRRORS = (JOINTS, JOINTS, signs(1, -1, 1, -1), AXIAL)


@pytest.fixture(scope="module")
def sampler():
    return CommandSampler(np.random.default_rng(0), dict.fromkeys(Kind, 1.0), arm_poses=200)


def command_of(kind, **parts):
    command = np.concatenate([commands.REST, np.eye(len(Kind))[kind]])
    for name, values in parts.items():
        command[getattr(commands, name)] = values
    return commands.feasible(as_tensor(command[None]))


def random_sensors(count):
    torch.manual_seed(0)
    sensors = [0.2 * torch.randn(count, len(matrix)) for matrix in SENSOR_MIRRORS]
    sensors[2][:, 0] = 1
    sensors[2] /= sensors[2].norm(dim=1, keepdim=True)
    twins = (values @ matrix for values, matrix in zip(sensors, SENSOR_MIRRORS, strict=True))
    return Sensors(*sensors), Sensors(*twins)


def follow(state, goal, ticks):
    """The upright sequence's states on the way to `goal`, for a robot that is never shoved."""
    states = []
    for _ in range(ticks):
        state, on_its_way = sequence.advance(state, goal, torch.zeros(len(goal), 3), torch.zeros(len(goal), 2))
        states.append(state)
    return states, on_its_way


def at_rest(count=1):
    return sequence.STATE.split(torch.zeros(count, sequence.STATE.size))


def test_the_shipped_robot_is_the_one_that_training_builds(bundle):
    assert bundle.robot == G1
    assert bundle.mjcf.read_text() == MJCF.read_text()


def test_a_feasible_command_stays_as_it_is(sampler):
    command = as_tensor(sampler.sample(300))
    torch.testing.assert_close(commands.feasible(command), command, atol=1e-5, rtol=0)


def test_the_upright_controller_sees_left_and_right_alike(sampler):
    sensors, twin_sensors = random_sensors(12)
    goal = as_tensor(sampler.of_kinds(np.tile(range(Kind.KNEEL), 2)))
    memory, twin_memory = (upright.MEMORY.split(zeros) for zeros in torch.zeros(2, 12, upright.MEMORY.size))
    twin_memory["sequence"][:, sequence.STATE.index("phase")] = 0.5  # where the other foot steps
    for _ in range(80):
        reference = upright.observe(sensors, goal, memory)
        twin = upright.observe(twin_sensors, goal @ commands.MIRROR, twin_memory)
        memory = reference.memory
        twin_memory = twin.memory
    torch.testing.assert_close(twin.targets, reference.targets @ JOINTS, atol=2e-3, rtol=0)
    torch.testing.assert_close(twin.observation, reference.observation @ upright.OBSERVATION.mirror, atol=0.02, rtol=0)


def test_the_centre_of_mass_is_mujocos():
    model = mujoco.MjModel.from_xml_path(str(MJCF))
    data = mujoco.MjData(model)
    pose = np.random.default_rng(0).uniform(G1.column("lower"), G1.column("upper"))
    data.qpos[:3] = 0
    data.qpos[7:] = pose * ["wrist" not in name for name in G1.joint_names]
    mujoco.mj_forward(model, data)
    shape = shape_of(as_tensor(data.qpos[None, 7:]))
    np.testing.assert_allclose(shape.com[0, 0], data.subtree_com[1], atol=1e-3)
    np.testing.assert_allclose(shape.feet[0], [data.body(name).xpos for name in G1.feet], atol=1e-4)


@pytest.mark.parametrize("height", [0.4, 0.6, 0.778])
def test_the_legs_reach_the_height(height):
    states, _ = follow(at_rest(), command_of(Kind.STAND, HEIGHT=height), 150)
    stance = gait.plan(states[-1], gait.TRIM.split(torch.tensor([[-0.06, 0, 0, 0, 0]]) * (height < 0.5)), lead=0).stance
    pose = G1.column("default")
    pose[:12] = solve_legs(stance).angles[0].numpy()
    quat = KINEMATICS.attitude(np.zeros(1), stance.pitch[0].numpy())[0]
    state = States(np.concatenate([(0, 0, 1), quat, pose])[None], np.zeros((1, 35)))
    assert KINEMATICS.grounded(state).base_pos[0, 2] == pytest.approx(height, abs=0.012)


def test_every_upright_command_is_reached_from_every_other_and_no_foot_lifts_under_weight(sampler):
    state = at_rest(60)
    for seed in range(2):
        goal = as_tensor(sampler.of_kinds(np.random.default_rng(seed).integers(Kind.JUMP, size=60)))
        states, on_its_way = follow(state, goal, 400)
        state = states[-1]
        assert not on_its_way.any()
        for each in states:
            lifted = each["offset"][:, commands.FOOT][:, 2] > 0.02
            assert (each["weight"][lifted].abs() == 1).all()


def test_a_route_changes_only_where_the_paths_are_one():
    table = torch.zeros(len(paths.Route), paths.ROWS, paths.ROW.size)
    table[..., : len(G1.joints)] = as_tensor(G1.column("default"))
    first, second = np.array([*itertools.product(paths.FLOOR_KINDS, repeat=2)]).T
    goals = torch.cat([command_of(kind) for kind in second])
    count = len(goals)
    still = torch.zeros(count, len(G1.joints))
    sensors = Sensors(still, still, torch.eye(4)[[0] * count], still[:, :3])
    memory = floor.MEMORY.split(torch.zeros(count, floor.MEMORY.size))
    memory["route"] += paths.ROUTE_OF[first]
    memory["position"] += paths.POSITION_OF[first]
    for _ in range(900):
        reference = floor.observe(sensors, goals, memory, table)
        shared = (memory["route"] @ paths.SHARED * reference.memory["route"]).sum(1, keepdim=True)
        assert (memory["position"] <= shared).all()
        memory = reference.memory
        if not reference.on_its_way.any():
            break
    torch.testing.assert_close(memory["position"], paths.POSITION_OF[second], atol=0.11, rtol=0)
    assert torch.equal(memory["route"], paths.ROUTE_OF[second])
