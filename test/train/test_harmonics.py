import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from bfm_ros import States
from bfm_ros.robot.quantities import Quantities
from bfm_ros.train.data.frames import Frames
from bfm_ros.train.data.patterns import pose_pattern
from bfm_ros.train.quantities import BOUNCE, HEIGHT, VX
from bfm_ros.train.recipe import Move, Pattern


def test_the_quantities_are_those_that_prompts_read(actor, random_states):
    qpos, qvel = random_states(actor, 50)
    qpos[:, 4:6] = 0  # the two ways to tell the heading agree while the base is level
    qpos[:, 3:7] = normalize(qpos[:, 3:7])
    states = States(qpos.double().numpy(), qvel.double().numpy())
    reader = actor.features.quantities
    prompts = Quantities(actor.robot.kinematics, states)
    ours = dict(zip(reader.columns.names, reader.of_states(states).T, strict=True))
    shared = ours.keys() & prompts.keys()
    assert {"base.vx", "base.wz", f"{actor.robot.foot_names[0]}.z"} <= shared
    for name in shared:
        np.testing.assert_allclose(ours[name], prompts[name], atol=1e-4, err_msg=name)
    speeds = sum(prompts[f"{foot}.v{axis}"] ** 2 for foot in actor.robot.foot_names for axis in "xyz")
    np.testing.assert_allclose(ours["stepping"], 1 - np.exp(-speeds / 0.3**2), atol=1e-3)


def test_a_mirrored_state_has_the_mirrored_quantities(actor, random_states):
    reader = actor.features.quantities
    images = Frames.measure(reader, *random_states(actor, 50)).with_mirrored(reader)[50:]
    measured = Frames.measure(reader, images.qpos, images.qvel)
    torch.testing.assert_close(measured.quantities, images.quantities, atol=2e-3, rtol=0)


def test_a_states_features_have_length_one_and_read_back_as_the_state(actor):
    features = actor.features
    quantities = features.low.lerp(features.high, 0.2 + 0.6 * torch.rand(100, len(features.low)))
    phi = features(quantities)
    torch.testing.assert_close(phi.norm(dim=1), torch.ones(100))
    value, slack = features.read(phi)
    assert ((value - quantities) / (features.high - features.low)).abs().max() < 0.01
    assert slack.max() < 0.15


def test_a_quantity_that_a_vector_leaves_out_is_slack_and_wanted_at_rest(actor):
    features = actor.features
    quantities = features.quantities.rest[None].clone()
    quantities[:, VX] = 0.8
    value, slack = features.read(normalize(features(quantities) * (features.owner != VX)))
    assert value[0, VX] == pytest.approx(0, abs=0.03)
    assert slack[0, VX] > 1 > 0.1 > slack[0, HEIGHT]


def test_blends_of_two_speeds_read_as_the_speeds_between(g1):
    features = g1.features
    quantities = features.quantities.rest.repeat(2, 1)
    quantities[:, VX] = torch.tensor([0.3, 0.9])
    slow, fast = features(quantities)
    steps = features.read(normalize(slow.lerp(fast, torch.linspace(0, 1, 11)[:, None]))).value[:, VX].diff()
    assert 0 < steps.min() < steps.max() < 0.15


@pytest.mark.parametrize(
    "joints", [{"left_elbow_joint": 1}, {"*_hip_pitch_joint": -1, "*_knee_joint": 2, "*_ankle_pitch_joint": -1}]
)
def test_a_repeated_movements_vector_pays_more_for_it_than_for_its_mean_pose(g1, joints):
    def cycle(swing):
        return pose_pattern("", Pattern(count=1, moves=[Move(joints=joints, hold=(0.3, 0.3), swing=swing)]), g1)

    moving = cycle((0.25, 0.25)).quantities
    still = cycle((0, 0)).quantities
    z = g1.features.mean(moving)
    assert (g1.features(moving) @ z.T).mean() > (g1.features(still) @ z.T).mean()
    value = g1.features.read(z).value
    assert (g1.swing_speeds(value).max() > 1) != (value[0, BOUNCE] > 0.2)
