"""The shipped model, in closed loop."""

import json
from dataclasses import replace

import mujoco
import numpy as np
import pytest

from bfm_ros import ConfigError, rollout
from bfm_ros.evaluation.endurance import count_falls
from bfm_ros.evaluation.goals import score_goals
from bfm_ros.evaluation.scoring import Suite, read_suite, score, score_suite, settled, whole_body_suite
from bfm_ros.sim.loop import ClosedLoop


def mean(run, name):
    return run.quantities[name][settled(run)].mean()


def zero_shot(engine):
    return lambda prompt: next(engine.candidates(prompt))


def test_the_suites_are_the_reference_ones(bundle, shared):
    for suite, name in ((read_suite(bundle), "tasks.json"), (whole_body_suite(), "whole_body_tasks.json")):
        assert suite == Suite.model_validate(json.loads((shared / name).read_text()))


def test_the_core_suite(engine):
    result = score_suite(engine, read_suite(engine.bundle), solve=zero_shot(engine))
    assert result["mean"] >= 0.95
    assert result["worst"] >= 0.86
    assert result["falls"] == 0


def test_every_named_task_is_done(engine):
    tasks = {name: engine.reward(name) for name in engine.language.tasks}
    assert len(tasks) >= 15
    assert {name: task.warning for name, task in tasks.items() if task.warning} == {}
    weak = {name for name, task in tasks.items() if task.predicted_score and task.predicted_score < 0.75}
    assert weak <= {"run"}  # it asks for 1.8 m/s, and the model card says how fast the model is


@pytest.mark.parametrize("text", ["near(right_foot.x - left_foot.x, 0.35, 0.1)", "wide_stance"])
def test_a_stance_still_earns_its_prediction_after_a_minute(engine, text):
    task = engine.reward(text)
    (run,) = rollout(engine.bundle, [task], seconds=60)
    assert task.predicted_score > 0.9
    assert score(run, engine.language.compile(text), after=55) == pytest.approx(task.predicted_score, abs=0.1)


def test_what_a_prompt_leaves_free_stays_at_rest(engine):
    walking, waving = rollout(engine.bundle, [engine.reward("walk(0.6)"), engine.reward("raise_arm('left')")])
    assert mean(walking, "base.vx") == pytest.approx(0.6, abs=0.1)
    assert max(mean(walking, "left_hand.z"), mean(walking, "right_hand.z"), mean(waving, "right_hand.z")) < 0.85
    assert np.linalg.norm(waving.states.base_pos[-1, :2]) < 0.1


@pytest.mark.parametrize("method", ["ols", "wr", "psi_g", "bls@ols", "bls@psi_g"])
def test_every_reward_method_walks_when_asked_and_only_then(engine, method, monkeypatch):
    monkeypatch.setattr(engine, "methods", replace(engine.methods, reward=method))
    texts = ("walk(vx=0.6)", 'reach("right", 0.3, 0.2, 0.9) * reach("left", 0.3, 0.2, 0.9)')
    tasks = [zero_shot(engine)(engine.check_reward(text)) for text in texts]
    walking, reaching = rollout(engine.bundle, tasks, seconds=3)
    assert [task.method for task in tasks] == [method, method]
    assert mean(walking, "base.vx") == pytest.approx(0.6, abs=0.1)
    assert reaching.distance < 0.15


def test_a_sparse_reward_is_met(engine):
    text = "(base.z < 0.65) * (right_hand.x > 0.2)"
    assert score(rollout(engine.bundle, [engine.reward(text)])[0], engine.language.compile(text)) > 0.9


def test_goal_poses_are_held(engine):
    result = score_goals(engine, count=8, seed=1, solve=zero_shot(engine))
    assert result["worst_joint_rms_rad"] <= 0.1
    assert result["mean_height_error_m"] <= 0.01
    assert result["worst_height_error_m"] <= 0.025
    assert result["falls"] == 0


def test_the_stand_vector_stands_in_the_default_pose(bundle):
    loop = ClosedLoop(bundle, [0])
    for _ in range(200):
        loop.step(loop.stand_context)
    np.testing.assert_allclose(loop.states.joint_pos[0, 12:], bundle.robot.column("default")[12:], atol=0.05)
    assert np.abs(loop.states.qvel).max() < 0.1


def test_random_prompts_do_not_topple_it(engine):
    result = count_falls(engine, hours=0.02, seed=0, progress=lambda _: None)
    assert result["hours"] == pytest.approx(0.02, rel=0.01)
    assert result["falls"] == 0


def test_a_fall_is_counted_and_scores_nothing(engine):
    result = score_suite(engine, Suite(tasks={"any": "above(base.vx, -0.2, 9)"}), seeds=1, delay=0.5)
    assert result["falls"] == 1
    assert result["mean"] < 0.3


def test_another_model_with_its_own_floor_motors_and_an_extra_joint(engine, tmp_path):
    scene = mujoco.MjSpec.from_file(str(engine.bundle.mjcf))
    finger = scene.body("left_wrist_yaw_link").add_body(name="finger")
    finger.add_joint(name="finger_joint", damping=0.1)
    finger.add_geom(size=(0.01, 0, 0), contype=0, conaffinity=0)
    scene.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))
    scene.add_actuator(target="left_knee_joint", trntype=mujoco.mjtTrn.mjTRN_JOINT)
    scene.compile()
    (tmp_path / "other.xml").write_text(scene.to_xml())
    (run,) = rollout(engine.bundle, [engine.reward("walk(0.5)")], mjcf=tmp_path / "other.xml", delay=0.01)
    assert mean(run, "base.vx") == pytest.approx(0.5, abs=0.12)


def test_a_model_without_the_joints_is_refused(engine, tmp_path):
    (tmp_path / "other.xml").write_text(engine.bundle.mjcf.read_text().replace("left_knee_joint", "knee"))
    with pytest.raises(ConfigError, match="lacks these joints: left_knee_joint"):
        rollout(engine.bundle, [engine.reward("walk")], mjcf=tmp_path / "other.xml")
