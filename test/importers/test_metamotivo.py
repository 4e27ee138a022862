"""Against upstream's outputs for tiny random checkpoints."""

import importlib.util

import numpy as np
import pytest
import torch
from checkpoints import parent_of, write_character

from bfm_ros import States, TaskEngine
from bfm_ros.arrays import unit
from bfm_ros.evaluation.scoring import read_suite, score_suite
from bfm_ros.importers.bodies import observe_bodies
from bfm_ros.importers.metamotivo import BODIES, Model, import_metamotivo
from bfm_ros.inference import anchors
from bfm_ros.inference.features import Features
from bfm_ros.model.networks import Encoder, Policy
from bfm_ros.prompts.kinds.motion import BASE, MotionPrompt
from bfm_ros.robot.quantities import Quantities
from bfm_ros.robot.state import rotate
from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.tasking.session import Session


@pytest.fixture(scope="module")
def humenv(shared):
    return dict(np.load(shared / "formats/metamotivo/humenv_observations.npz"))


@pytest.fixture(scope="module", params=["simple", "residual"])
def source(request, shared):
    return shared / "formats/metamotivo" / request.param


@pytest.fixture(scope="module")
def imported(source, humenv, tmp_path_factory):
    """On a robot with the bone lengths of the golden default pose, so that kinematics can be compared."""
    folder, places = tmp_path_factory.mktemp("metamotivo"), humenv["body_pos"][0]
    offsets = places - places[[0, *(BODIES.index(parent_of(index)) for index in range(1, 24))]]
    mjcf = write_character(folder / "robot.xml", rotate(humenv["body_quat"][0] * (1, -1, -1, -1), offsets))
    return import_metamotivo(str(source), folder / "bundle", 1000, mjcf)


def golden_quantities(bundle, humenv):
    lower, upper = bundle.robot.column("lower"), bundle.robot.column("upper")
    targets = (lower + upper) / 2 + humenv["ctrl"] * (upper - lower) / 2
    return Quantities(bundle.kinematics, States(humenv["qpos"], humenv["qvel"], targets))


def assert_rewards(bundle, quantities, humenv):
    language = TaskEngine(bundle).language
    for name, expected in zip(humenv["task_names"], humenv["rewards"].T, strict=True):
        np.testing.assert_allclose(language.compile(name)(quantities), expected, atol=1e-6, rtol=0, err_msg=name)


def test_the_observation(humenv):
    links = (torch.tensor(humenv[f"body_{name}"]) for name in ("pos", "quat", "lin_vel", "ang_vel"))
    np.testing.assert_allclose(observe_bodies([*links], z_forward=True), humenv["obs"], atol=1e-9)


def test_the_networks(source):
    model, golden = Model(source), np.load(source / "expected.npz")
    s = model.normalise(torch.tensor(golden["obs"]))
    np.testing.assert_allclose(model.backward(s), golden["B"], atol=1e-4)
    np.testing.assert_allclose(model.actor(s, torch.tensor(golden["z"])), golden["actor_mean"], atol=1e-4)


def test_upstreams_inference_rules(source):
    golden = np.load(source / "expected.npz")
    phi, reward, norm = golden["B"], golden["reward"][:, 0], golden["B"].shape[1] ** 0.5
    for key, z in {
        "z_reward": [anchors.b_r(Features(phi), reward)],
        "z_reward_weighted": [anchors.b_r(Features(phi), reward * golden["weight"][:, 0])],
        "z_reward_wr": [anchors.wr(Features(phi), reward)],
        "z_goal": [anchors.b_g(row[None]) for row in phi],
        "z_tracking": [anchors.b_g(phi[t : t + Model(source).config.seq_length]) for t in range(len(phi))],
    }.items():
        np.testing.assert_allclose(norm * unit(np.array(z)), golden[key], atol=1e-4, err_msg=key)


def test_the_graphs_from_a_state_to_features_and_targets(imported, source, humenv):
    model, states, robot = Model(source), States(humenv["qpos"], humenv["qvel"]), imported.robot
    s = model.normalise(torch.tensor(humenv["obs"]).float())
    z = Encoder(imported, "cpu")(states)
    np.testing.assert_allclose(z, model.backward(s), atol=1e-4)
    targets, _ = Policy(imported, "cpu")(states, z, np.zeros((len(z), 0), np.float32))
    action = 2 * (targets - robot.column("lower")) / (robot.column("upper") - robot.column("lower")) - 1
    np.testing.assert_allclose(action, model.actor(s, torch.tensor(z)), atol=1e-4)
    assert imported.manifest.control_rate == 30
    assert "non-commercial" in imported.manifest.license


def test_a_clip_is_vetted_as_on_any_other_model(imported):
    engine = TaskEngine(imported, check=False)
    session = Session(engine, ClosedLoop(imported, [0], "cpu"))
    pose = session.loop.states.qpos[0].tolist()
    job = session.send(MotionPrompt([*BASE, *imported.robot.joint_names], [0, 1], [pose, pose]))
    assert "s of the clip" in job.reason, "the look-ahead ran it, and random weights cannot follow it"


def test_the_45_rewards(imported, humenv):
    assert sorted(read_suite(imported).tasks) == sorted(humenv["task_names"])
    velocity = dict(
        zip(("Chest.com_vx", "Chest.com_vy", "Chest.com_vz"), humenv["chest_subtree_lin_vel"].T, strict=True)
    )
    assert_rewards(imported, {**golden_quantities(imported, humenv), **velocity}, humenv)  # the masses are not ours


@pytest.mark.skipif(not importlib.util.find_spec("humenv"), reason="HumEnv is not installed")
def test_with_the_installed_robot_a_prompt_gives_upstreams_task_vector(source, humenv, tmp_path):
    bundle, golden = import_metamotivo(str(source), tmp_path / "bundle", 1000), np.load(source / "expected.npz")
    assert_rewards(bundle, golden_quantities(bundle, humenv), humenv)
    task = TaskEngine(bundle, method="wr").reward("move-ego-0-2")
    np.testing.assert_allclose(task.z, golden["buffer_z"][0], atol=1e-4)


def test_published_names_compose_and_leave_subtraction_alone(imported):
    engine = TaskEngine(imported)
    value = {
        text: engine.language.compile(text)(engine.quantities)
        for text in ("Move-Ego--90-2 * jump-2", "move(-90, 2) * jump(2)", "head.z-pelvis.z", "head.z - pelvis.z")
    }
    np.testing.assert_array_equal(value["Move-Ego--90-2 * jump-2"], value["move(-90, 2) * jump(2)"])
    np.testing.assert_array_equal(value["head.z-pelvis.z"], value["head.z - pelvis.z"])


def test_the_suite_sums_300_steps_from_a_tumble(imported):
    suite = read_suite(imported).model_copy(update={"tasks": {"half": "0.5 + 1e-9 * Head.z", "never": "Head.z > 9"}})
    result = score_suite(TaskEngine(imported), suite, seeds=1)
    assert result["tasks"] == pytest.approx({"half": 150, "never": 0})

    loop = ClosedLoop(imported, range(20))
    assert loop.states.tilt(imported.robot.up_axis).max() < 1e-6
    loop.tumble()
    untouched = ~loop.states.qvel.any(1)
    assert 0 < untouched.sum() < 12
    assert np.all(loop.states.base_pos[untouched, 2] == 1)
    assert loop.states.tilt(imported.robot.up_axis).max() > 1


def test_another_robot_than_the_buffers_gets_a_warning(source, tmp_path):
    with pytest.warns(UserWarning, match="is not the robot of this buffer"):
        import_metamotivo(str(source), tmp_path / "bundle", 10, write_character(tmp_path / "robot.xml"))
