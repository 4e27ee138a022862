"""A robot with four legs and no hands, whose model can only crouch."""

from pathlib import Path

import numpy as np
import pytest

from bfm_ros import Conditions, ConfigError, PromptError, States, TaskEngine, rollout
from bfm_ros.prompts.kinds import parse_prompt
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.spec import RobotSpec
from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.tasking.session import Session

MJCF = Path(__file__).with_name("quadruped.xml")
LEGS = ("fl", "fr", "rl", "rr")
FOLD = np.tile([1.0, -2.0], len(LEGS))  # each joint's angle for a hip at 1 rad, with the foot under the hip
SERVO = {"lower": -2, "upper": 2, "kp": 80, "kd": 2, "effort_limit": 30, "armature": 0.01, "max_speed": 30}
ROBOT = {
    "name": "quadruped",
    "mjcf": "robot.xml",
    "timestep": 0.005,
    "joints": [
        {"name": f"{leg}_{joint}", "default": angle, "max_step": 0.05, **SERVO}
        for leg in LEGS
        for joint, angle in (("hip", 0.5), ("knee", -1.0))
    ],
    "heading_axis": (1, 0, 0),
    "up_axis": (0, 0, 1),
    "guards": {"max_tilt": 0.8, "fall_height": 0.08},
}
PARTS = {
    "size": 0.28,
    "legs": [[f"{leg}_hip", f"{leg}_knee"] for leg in LEGS],
    "feet": {f"{leg}_foot": {"link": f"{leg}_calf", "offset": (0, 0, -0.15)} for leg in LEGS},
}


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    torch = pytest.importorskip("torch", reason="export_bundle needs the train extra")
    from bfm_ros.importers import export_bundle

    hips = torch.linspace(0.2, 1.0, 200)
    poses = hips[:, None] * torch.tensor(FOLD, dtype=torch.float32)

    class Encoder(torch.nn.Module):
        def forward(self, joint_pos):
            bumps = torch.exp(-(((joint_pos[:, :1] - hips[::16]) / 0.15) ** 2)) + 1e-6
            return bumps / bumps.square().sum(1, keepdim=True).sqrt()

    class Actor(torch.nn.Module):
        def forward(self, z):
            return poses[(z @ Encoder()(poses).T).argmax(1)]

    robot = RobotSpec.model_validate(ROBOT | {"parts": PARTS})
    buffer = States.concatenate([Kinematics(robot, MJCF).standing(pose) for pose in poses.numpy()])
    folder = tmp_path_factory.mktemp("quadruped")
    arguments = {"robot": robot, "mjcf": MJCF, "buffer": buffer, "control_rate": 50, "name": "dog", "license": "none"}
    bundle = export_bundle(folder, encoder=Encoder(), actor=Actor(), inference={"reward_method": "wr"}, **arguments)
    return TaskEngine(bundle, device="cpu")


def test_the_guess_finds_four_legs_and_nothing_else():
    parts = Kinematics(RobotSpec.model_validate(ROBOT | {"feet": [f"{leg}_calf" for leg in LEGS]}), MJCF).parts
    assert [list(leg) for leg in parts.legs] == PARTS["legs"]
    assert parts.size == PARTS["size"]
    assert not any((parts.arms, parts.waist, parts.neck, parts.palms, parts.head))


def test_it_does_a_reward_and_a_goal_by_the_method_that_it_declares(engine):
    reward = engine.reward("near(base.z, 0.22, 0.03) * rr_foot.contact")
    goal = engine.goal(dict(zip(engine.bundle.robot.joint_names, 0.7 * FOLD, strict=True)))
    assert (reward.method, reward.warning, goal.warning) == ("wr", "", "")
    low, posed = rollout(engine.bundle, [reward, goal], seconds=2)
    assert low.quantities["base.z"][-1] == pytest.approx(0.22, abs=0.015)
    assert low.quantities["fl_foot.z"][-1] == pytest.approx(0.02, abs=0.005)
    assert posed.quantities["fl_hip.pos"][-1] == pytest.approx(0.7, abs=0.07)


@pytest.mark.parametrize(
    ("text", "reason"),
    [("left_hand: 0.3 0 0.3", "has no left hand"), ("hold: near(base.z, 0.22, 0.03)", "has only legs")],
)
def test_it_refuses_what_needs_hands(engine, text, reason):
    session = Session(engine, ClosedLoop(engine.bundle, [0], "cpu"))
    sent = session.send(parse_prompt(text))
    session.run(1)
    assert reason in sent.reason


def test_it_takes_no_payload_and_no_utility(engine):
    with pytest.raises(ConfigError, match="payload goes in the hands, and the robot 'quadruped' has none"):
        rollout(engine.bundle, [engine.stand], conditions=Conditions(payload=1))
    with pytest.raises(PromptError, match="takes no utility"):
        engine.utility("vx")
