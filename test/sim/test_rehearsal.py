"""The check of every reward and goal, the full rehearsal, and adaptation."""

import hashlib
import re
import threading
from concurrent.futures import CancelledError
from dataclasses import replace

import numpy as np
import pytest

from bfm_ros import Bundle, ConfigError, PromptError, Rehearsal, States, TaskEngine, rollout
from bfm_ros.inference.task import Start
from bfm_ros.model.networks import TaskGraph
from bfm_ros.sim.adaptation import adapt
from bfm_ros.sim.loop import ClosedLoop


@pytest.fixture
def offer(engine, monkeypatch):
    """Makes these tasks the engine's candidates for any prompt."""
    return lambda *tasks: monkeypatch.setattr(engine, "candidates", lambda *_: iter(tasks))


def start_after(engine, task, seconds):
    loop = ClosedLoop(engine.bundle, [0], "cpu")
    for _ in range(round(50 * seconds)):
        loop.step(task.context[None])
    return Start(loop.states, loop.tick.memory[0])


@pytest.mark.parametrize("text", ["walk(vx=0.4) * near(left_hand.z, 1.1, 0.2)", "near(base.vx, 0.5, 0.1)"])
def test_the_prediction_is_what_the_robot_then_earns(engine, text):
    task = engine.reward(text)
    (run,) = rollout(engine.bundle, [task], seconds=5, seeds=[1])
    assert task.predicted_score == pytest.approx(engine.check_reward(text)(run.quantities)[-100:].mean(), abs=0.07)


def test_a_low_prediction_names_the_factor_that_is_not_met(engine):
    task = engine.reward("twist(0.3) * above(base.z, 0.85, 0.1)")
    assert task.predicted_score < 0.5
    assert re.search(r"above\(base.z, 0.85, 0.1\) earns 0\.\d+ \(base.z is 0.7", task.warning)
    assert "waist_yaw_joint.pos is" not in task.warning


def test_a_prompt_of_which_nothing_is_done_is_refused(engine, offer):
    offer(engine.stand)
    with pytest.raises(PromptError, match=r"did none of it.*above\(left_hand.z"):
        engine.reward("raise_arm")


def test_a_goal_that_is_not_held_names_its_joints(engine):
    task = engine.goal({"left_hip_yaw_joint": 2.0, "right_hip_yaw_joint": -2.0, "waist_yaw_joint": 0.2})
    assert re.search(r"left_hip_yaw_joint is -?\d\.\d+, not 2.00", task.warning)
    assert "waist_yaw_joint" not in task.warning


def test_a_vector_that_travels_unasked_is_replaced_or_else_refused(engine, offer):
    walking = engine.reward("walk * raise_arm")
    standing = engine.reward("raise_arm")
    offer(walking, standing)
    np.testing.assert_array_equal(engine.reward("raise_arm").z, standing.z)
    np.testing.assert_array_equal(engine.reward("raise_arm * (base.vx > 0.2)").z, walking.z)
    offer(walking)
    with pytest.raises(PromptError, match=r"travels unasked \(base.vx is 0\.[45]"):
        engine.reward("raise_arm")


def test_a_squat_that_topples_slowly_is_watched_until_it_steps(engine):
    joints = {"left_shoulder_roll_joint": -1.33, "right_knee_joint": 2.21, "left_hip_yaw_joint": 1.77}
    goal = engine.check_goal([*joints], [*joints.values()])
    base = [0, 0, 0.49, 1, 0.04, 0.01, 0]
    legs = [-1.09, 0.28, 0.84, 1.53, -0.4, 0.1, -0.88, -0.18, -0.23, 2.05, -1.15, 0.13]
    upper_body = [0, 0, 0, 1.09, -0.28, 0.07, 1, 0, 0, 0, 0.1, -0.25, 0, 1, 0, 0, 0]
    squat = States(np.array([base + legs + upper_body]), np.zeros((1, 35)))
    (tried,) = engine.rehearser.attempt(goal, [engine.reach(squat)])
    assert "travels unasked" in tried.verdict.unasked
    assert tried.trial.seconds > 1.5


def test_a_pose_that_leans_on_itself_fails_its_rehearsal(engine):
    goal = engine.check_goal(["left_shoulder_roll_joint"], [-1.0])
    (tried,) = engine.rehearser.attempt(goal, [engine.plain(goal)])
    assert re.search(r"presses left_\w+ and \w+ together", tried.trial.fault)


def test_a_prompt_is_refused_if_every_candidate_falls(copied, edit_manifest):
    robot = re.sub(r'(name="\w+_wrist_yaw_link".*\n.*? mass=")[^"]*', r"\g<1>25", (copied / "robot.xml").read_text())
    (copied / "robot.xml").write_text(robot)
    edit_manifest(lambda manifest: manifest["files"].update({"robot.xml": hashlib.sha256(robot.encode()).hexdigest()}))
    laden = TaskEngine(Bundle(copied).resampled(4000, seed=0), device="cpu")
    carry = laden.check_reward("carry")
    for solve, prompt in ((laden.solve, laden.check_labels(carry.values)), (Rehearsal(laden).solve, carry)):
        with pytest.raises(PromptError, match="in rehearsal, with each of"):
            solve(prompt)
    assert rollout(laden.bundle, [laden.plain(carry)], seconds=3)[0].fallen[-1]


def test_a_rehearsal_starts_from_the_present_state(engine):
    crouch = engine.reward("crouch(0.6)")
    start = start_after(engine, crouch, seconds=4)
    start.state.base_pos[:] = (7, -3, 0)  # which the joints and the IMU do not give
    again = engine.solve(engine.check_reward("crouch(0.6)"), start=start)
    assert again.settle_seconds < crouch.settle_seconds
    assert again.predicted_score == pytest.approx(crouch.predicted_score, abs=0.05)


def test_a_start_from_which_anything_falls_is_not_held_against_the_prompt(engine):
    start = start_after(engine, engine.stand, seconds=0.1)
    start.state.base_quat[:] = engine.bundle.kinematics.attitude(np.array([0.9]), np.zeros(1))
    assert engine.solve(engine.check_reward("twist"), start=start).predicted_score > 0.8


def test_the_best_candidate_wins_and_losers_are_dropped_early(engine, offer):
    tasks = [engine.velocity(vx) for vx in (0.2, -0.3, 0.6, 0.9)]
    reward = engine.check_reward("walk(0.6)")
    offer(*tasks)
    np.testing.assert_array_equal(engine.rehearse(reward).z, tasks[2].z)
    finished = [tried.verdict is not None for tried in engine.rehearser.attempt(reward, tasks)]
    assert finished == [True, False, True, False]


def test_keep_pose_passes_over_a_better_vector_that_moves_a_free_arm(engine, offer):
    slow = engine.velocity(0.4)
    waving = engine.reward("walk(0.6) * raise_arm")
    reward = engine.check_reward("walk(0.6)")
    offer(slow, waving)
    np.testing.assert_array_equal(engine.rehearse(reward).z, waving.z)
    np.testing.assert_array_equal(Rehearsal(engine, keep_pose=True).solve(reward).z, slow.z)


def test_a_goal_is_rehearsed(engine):
    task = engine.rehearse(engine.check_goal(["waist_yaw_joint"], [0.5]))
    (run,) = rollout(engine.bundle, [task], seconds=3)
    assert run.quantities["waist_yaw_joint.pos"][-1] == pytest.approx(0.5, abs=0.1)
    assert 0.8 < task.predicted_score <= 1


def test_labels_have_no_score(engine):
    labels = engine.check_reward("crouch").values
    task = engine.rehearse(engine.check_labels(labels))
    assert task.predicted_score is None
    np.testing.assert_array_equal(task.z, engine.labels(labels).z)


@pytest.mark.parametrize("text", ["stand", " Stand( ) "])
def test_stand_never_waits(engine, text):
    for solver in (engine, Rehearsal(engine)):
        assert solver.solve(engine.check_reward(text)) is engine.stand
    assert engine.stand.predicted_score > 0.95


def test_a_rehearsal_can_be_cancelled(engine):
    cancelled = threading.Event()
    cancelled.set()
    for solver in (engine, Rehearsal(engine)):
        with pytest.raises(CancelledError):
            solver.solve(engine.check_reward("walk"), cancelled=cancelled)


def test_lola_improves_a_poor_vector(engine):
    reward = engine.check_reward("twist(0.6)")
    poor = replace(engine.reward("twist(0.42)"), method="poor")
    (before,) = engine.rehearser.attempt(reward, [poor])
    after = adapt(engine.rehearser, TaskGraph(engine.bundle, "cpu"), reward, before, seconds=0, rounds=4)
    assert after.task.method == "lola@poor"
    assert after.score > before.score + 0.05
    assert adapt(engine.rehearser, TaskGraph(engine.bundle, "cpu"), reward, before, seconds=0) is before


@pytest.mark.parametrize("seconds", [0, -1, np.inf, np.nan])
def test_adaptation_needs_a_budget(bundle, seconds):
    with pytest.raises(ConfigError, match="adapt_seconds"):
        TaskEngine(bundle, adapt=True, adapt_seconds=seconds)
