"""Against upstream's outputs for a tiny random checkpoint."""

import json
import shutil

import numpy as np
import pytest
import torch
from checkpoints import write_bfm_zero, write_hdf5

from bfm_ros import BundleError, States, TaskEngine, rollout
from bfm_ros.arrays import unit
from bfm_ros.control.tick import Tick
from bfm_ros.files import share_dir
from bfm_ros.importers import bfm_zero_robot
from bfm_ros.importers.bfm_zero import Encoder, Model, import_bfm_zero
from bfm_ros.model.networks import Policy
from bfm_ros.prompts.kinds import MotionPrompt
from bfm_ros.prompts.kinds.base import Context
from bfm_ros.prompts.reference import Moment, Setpoint
from bfm_ros.prompts.scene import Scene
from bfm_ros.robot.kinematics import LINK_FIELDS, SENSED_FIELDS
from bfm_ros.robot.quantities import Quantities


@pytest.fixture(scope="module")
def source(shared):
    return shared / "formats/bfm_zero"


@pytest.fixture(scope="module")
def golden(source):
    return dict(np.load(source / "expected.npz"))


@pytest.fixture(scope="module")
def model(source):
    return Model(source / "model/checkpoint/model")


@pytest.fixture(scope="module")
def imported(source, tmp_path_factory):
    return import_bfm_zero(str(source), tmp_path_factory.mktemp("bfm_zero") / "bundle", 500)


def deploy_states(golden):
    zeros = np.zeros((12, 3))
    qpos = np.hstack([zeros, golden["deploy_quat"], golden["deploy_q"]])
    return States(qpos, np.hstack([zeros, golden["deploy_gyro"], golden["deploy_dq"]]))


@pytest.mark.parametrize("conventions", ["deploy", "training"])
def test_the_constants(source, conventions):
    wanted = json.loads((source / "g1_control.json").read_text())
    wanted |= wanted[conventions]
    robot = bfm_zero_robot.describe_robot(conventions == "training")
    assert robot.joint_names == wanted["joint_names"]
    assert robot.hardware_types == (11, 15)
    fields = {"default_pose": "default", "lower_limit": "lower", "upper_limit": "upper"}
    np.testing.assert_array_equal(robot.column("max_speed") / 2, wanted["velocity_limit"])
    for key, field in (fields | {name: name for name in ("kp", "kd", "effort_limit")}).items():
        np.testing.assert_allclose(robot.column(field), wanted[key], atol=1e-4, rtol=0, err_msg=key)
    np.testing.assert_allclose(
        bfm_zero_robot.action_scales(conventions == "training"), wanted["action_scale"], atol=1e-6
    )


def test_the_networks(model, golden):
    parts = {key: torch.tensor(golden[key]) for key in ("state", "privileged_state", "last_action", "history_actor")}
    np.testing.assert_allclose(model.encode(parts), golden["B"], atol=1e-4)
    np.testing.assert_allclose(model.act(parts, torch.tensor(golden["z"])), golden["actor_mean"], atol=1e-4)


def test_the_encoders_observation(imported, model, golden):
    fields = imported.kinematics.fields(States(golden["qpos"], golden["qvel"]), SENSED_FIELDS + LINK_FIELDS[:4])
    tensors = [*map(torch.tensor, fields.values())]
    seen = Encoder(model, imported.robot).observe(tensors[:4], tensors[4:])

    # The golden data has a reference motion's gyro and head velocity. A buffer has the simulator's.
    state, bodies = golden["state"].copy(), golden["privileged_state"].copy()
    state[:, 61:] = 0.25 * golden["qvel"][:, 3:6]
    x, y, z = (golden["body_lin_vel"][:, 15] + np.cross(golden["body_ang_vel"][:, 15], (0, 0, 0.35))).T
    forward = States(golden["qpos"], golden["qvel"]).to_world((1, 0, 0))
    turned = (x + 1j * y) * np.exp(-1j * np.arctan2(forward[:, 1], forward[:, 0]))
    bodies[:, 367:370] = np.column_stack([turned.real, turned.imag, z])
    np.testing.assert_allclose(seen["state"], state, atol=1e-4)
    np.testing.assert_allclose(seen["privileged_state"], bodies, atol=1e-4)


def test_goals_give_upstreams_task_vectors(imported, golden):
    engine, still = TaskEngine(imported), States(golden["qpos"], 0 * golden["qvel"])
    ours = [engine.reach(still[row : row + 1]).z for row in range(len(still))]
    np.testing.assert_allclose(ours, golden["z_goal_still"], atol=1e-4)


def test_the_tick_commands_what_upstreams_deploy_loop_does(imported, golden):
    policy, states = Policy(imported, "cpu"), deploy_states(golden)
    tick = Tick(policy, imported.robot.column("default")[None])
    for step, seen in enumerate(golden["deploy_actor_obs"].astype(np.float32)):
        targets = tick(states[step : step + 1], seen[None, 465:])
        np.testing.assert_allclose(targets[0], golden["deploy_q_target"][step], atol=1e-4)
        np.testing.assert_allclose(tick.memory[0, :29] / 5, golden["deploy_action"][step], atol=1e-4)
        np.testing.assert_allclose(tick.memory[0, 29:], seen[93:465], atol=1e-4)
    assert not policy.needs_odometry


def test_training_conventions_give_the_network_the_history_a_step_late(source, model, golden, tmp_path):
    bundle = import_bfm_zero(str(source / "model"), tmp_path / "bundle", 64, training=True)
    seen, history = golden["deploy_actor_obs"].astype(np.float32), golden["deploy_history_training"].astype(np.float32)
    _, memory = Policy(bundle, "cpu")(deploy_states(golden), seen[:, 465:], np.hstack([seen[:, 64:93], history]))
    parts = {"state": seen[:, :64], "last_action": seen[:, 64:93], "history_actor": history}
    wanted = model.act({key: torch.tensor(values) for key, values in parts.items()}, torch.tensor(seen[:, 465:]))
    np.testing.assert_allclose(memory[:, :29] / 5, wanted, atol=1e-4)
    np.testing.assert_allclose(memory[:-1, 29:], history[1:], atol=1e-4)
    assert bundle.info()["kp"][12] == 300


def test_the_rewards(imported, golden):
    quantities = Quantities(imported.kinematics, States(golden["qpos"], golden["qvel"]))
    names = ("torso.com_vx", "torso.com_vy", "torso.com_vz")
    velocity = dict(zip(names, golden["torso_subtree_lin_vel"].T, strict=True))
    for name in names:  # upstream's G1 has other masses than ours
        np.testing.assert_allclose(quantities[name], velocity[name], atol=0.04)
    language, known = TaskEngine(imported).language, {**quantities, **velocity}
    for name, expected in zip(golden["task_names"], golden["rewards"].T, strict=True):
        np.testing.assert_allclose(language.compile(name)(known), expected, atol=1e-6, rtol=0, err_msg=name)


def test_without_a_replay_buffer_the_policy_is_rolled_out(imported):
    assert imported.manifest.provenance["buffer"] == "rollouts"
    assert len(np.unique(imported.buffer.qpos, axis=0)) == 500
    assert imported.buffer.joint_vel.std() > 0.5


@pytest.mark.parametrize(
    ("kind", "prefix", "shape", "cursor"),
    [
        ("train_reduced", "next-", (24,), "half way"),
        ("train_reduced", "next-", (24,), "absent"),
        ("train", "", (6, 4), "half way"),
        ("train", "", (6, 4), "wrapped"),
    ],
)
def test_only_the_written_part_of_a_replay_buffer_is_read(source, golden, tmp_path, kind, prefix, shape, cursor):
    checkpoint = shutil.copytree(source / "model/checkpoint", tmp_path / "checkpoint")
    path = checkpoint / "buffers" / kind / "buffer.hdf5"
    write_hdf5(path, {prefix + name: golden[name].reshape(*shape, -1) for name in ("qpos", "qvel")})
    config = {"capacity": 24}
    if cursor != "absent":
        config |= {"_idx": shape[0] // 2, "_is_full": cursor == "wrapped"}
    path.with_name("config.json").write_text(json.dumps(config))
    bundle = import_bfm_zero(str(tmp_path), tmp_path / "bundle", 1000)
    np.testing.assert_allclose(bundle.buffer.qpos, golden["qpos"][: 12 if cursor == "half way" else 24], atol=1e-6)


def test_a_motion_is_tracked_by_a_window_of_moving_states(imported):
    engine, poses = TaskEngine(imported), np.tile(imported.robot.column("default"), (8, 1))
    poses[:, 12] = np.arange(1, 9) / 50
    ahead = States(np.vstack([imported.kinematics.standing(pose).qpos for pose in poses]), np.zeros((8, 35)))
    ahead.joint_vel[:, 12] = 1
    rest = imported.robot.column("default")
    motion = MotionPrompt(["waist_yaw_joint"], [0, 1], [[0], [1]]).resolve(Context(engine, Scene(), rest))
    setpoint = Setpoint(rest[None])
    motion.step(setpoint, Moment(0, 0, 0), Scene())
    np.testing.assert_allclose(engine.follow(setpoint).z, engine.reach(ahead).z, atol=1e-5)


def test_a_clip_is_taken_by_the_same_path_as_on_a_trained_model(imported):
    engine = TaskEngine(imported)
    motion = engine.motion(share_dir() / "config" / "motions" / "greeting.csv", 25)
    (run,) = rollout(imported, [motion], device="cpu")
    assert run.time[-1] > 0.3  # random weights soon lose it

    setpoint = Setpoint(imported.robot.column("default")[None])
    motion.reference.step(setpoint, Moment(3, 3, 0), Scene())
    mean = engine.features(setpoint.states).mean(0)
    assert len(setpoint.states) == imported.manifest.tracking_window
    assert unit(motion.infer(setpoint, None).z) @ unit(mean) > 0.999


def test_other_sizes_and_an_actor_that_reads_the_bodies(tmp_path):
    sizes = {"model": "simple", "hidden_dim": 18, "hidden_layers": 0, "embedding_layers": 4}
    write_bfm_zero(tmp_path / "source", z_dim=7, keys=["privileged_state", "state"], **sizes)
    bundle = import_bfm_zero(str(tmp_path / "source"), tmp_path / "bundle", 64)
    assert bundle.manifest.z_dim == 7
    assert Policy(bundle, "cpu").needs_odometry


def test_an_import_does_not_claim_to_keep_to_its_feet(imported):
    assert not imported.manifest.abilities.keep_to_feet
    assert not imported.manifest.inference.proposals


def test_a_run_of_ufo_is_refused(source, tmp_path):
    shutil.copytree(source / "model/checkpoint", tmp_path / "run/checkpoint")
    (tmp_path / "run/config.json").write_text('{"env": {"name": "humanoidverse_mjlab"}}')
    with pytest.raises(BundleError, match="a run of UFO"):
        import_bfm_zero(str(tmp_path / "run"), tmp_path / "bundle", 64)
