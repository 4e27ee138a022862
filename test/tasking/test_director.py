"""Holds, checks, cancels, scores and the inference queue, on a simulated robot."""

from concurrent.futures import Future

import numpy as np
import pytest

from bfm_ros.inference.pursuit import Pursuit
from bfm_ros.prompts.kinds import parse_prompt
from bfm_ros.prompts.scene import Scene
from bfm_ros.robot.quantities import Quantities
from bfm_ros.tasking.director import MAX_CHECKS, Director
from bfm_ros.tasking.worker import Inline

SHOULDER = "right_shoulder_pitch_joint"


def now(session, *names):
    quantities = Quantities(session.loop.bundle.kinematics, session.loop.states)
    return np.array([quantities[name][0] for name in names])


def carries(session):
    return now(session, "left_hand.x", "right_hand.x").min() > 0.2


def lately(session, name):
    return session.rollout().quantities[name][-40:].mean()


@pytest.mark.parametrize("walk", ["velocity: 0.5 0 0 for 9 s", "place: 5 0 0", "walk(vx=0.5)"])
def test_a_hold_stays_under_a_walk_and_through_a_stop(session, walk):
    hold = session.send("hold: carry")
    task = session.send(walk)
    session.run(3)
    assert (carries(session), lately(session, "base.vx") > 0.35) == (True, True)
    session.stop()
    session.run(2)
    assert (carries(session), abs(lately(session, "base.vx")) < 0.1) == (True, True)
    assert (hold.state, hold.level, task.outcome) == ("running", "OK", "cancelled")


def test_a_hold_stays_under_a_utility(session):
    session.send("hold: carry")
    session.send("utility: gaussian(goal_vx=0.4)")
    session.run(3)
    assert (carries(session), lately(session, "base.vx") > 0.25) == (True, True)


def test_a_running_reward_takes_up_a_later_hold_and_its_release(session):
    walk = session.send("walk(vx=0.4)")
    hold = session.send("hold: carry")
    session.run(2)
    assert carries(session)
    assert session.director.summary()["held"] == "carry"
    assert session.send("hold:").outcome == "succeeded"
    session.run(2)
    assert (carries(session), hold.outcome, walk.state) == (False, "cancelled", "running")


def test_a_prompt_may_take_a_held_arm_and_the_hold_returns_after_it(session):
    session.send("hold: carry")
    session.send('raise_arm(side="left")')
    session.run(2.5)
    assert np.all(now(session, "left_hand.z", "right_hand.x") > (1.1, 0.2))
    session.stop()
    session.run(2)
    assert (carries(session), now(session, "left_hand.z") < 1.1) == (True, True)


@pytest.mark.parametrize("text", ["hold: walk(vx=0.6)", "hold: goal: left_knee_joint=1.2"])
def test_a_hold_that_needs_the_legs_is_refused_and_the_old_one_stays(session, text):
    hold = session.send("hold: carry")
    refused = session.send(text)
    assert (refused.state, "upper body" in refused.reason, hold.state) == ("refused", True, "running")


def test_a_fall_fails_the_task_and_releases_the_hold(session):
    jobs = [session.send("hold: carry"), session.send("velocity: 0.3 0 0")]
    session.loop.plant.push(np.array([4.0, 0.0, 0.0]))
    session.run(2)
    assert session.rollout().fallen[-1]
    assert [(job.outcome, job.level) for job in jobs] == [("failed", "WARN")] * 2


def test_an_arm_moves_while_the_robot_walks(session):
    walk = session.send("velocity: 0.5 0 0 for 9 s")
    wave = session.send(f"motion: {SHOULDER}; 1.5 s: -1.5; 2.5 s: -1.5")
    session.run(2.5)
    assert now(session, f"{SHOULDER}.pos") == pytest.approx(-1.5, abs=0.2)
    assert lately(session, "base.vx") == pytest.approx(0.5, abs=0.15)
    session.run(1)
    assert (wave.outcome, walk.state) == ("succeeded", "running")


def test_a_motion_of_the_legs_takes_over_from_a_walk(session):
    walk = session.send("velocity: 0.5 0 0")
    session.send("motion: left_knee_joint right_knee_joint; 1 s: 0.6 0.6")
    assert walk.state == "superseded"


def test_a_motion_can_leave_its_last_pose_held(session):
    motion = session.send(f"motion: {SHOULDER}; 1 s: -1.2; hold")
    session.run(3)
    assert motion.outcome == "succeeded"
    assert now(session, f"{SHOULDER}.pos") == pytest.approx(-1.2, abs=0.15)


def test_a_cancel_ends_only_the_tasks_with_its_tag(session):
    walk = session.send("[legs] velocity: 0.5 0 0")
    wave = session.send(f"[arm] motion: {SHOULDER}; 5 s: -1")
    session.send("[legs] cancel:")
    assert (walk.outcome, wave.state) == ("cancelled", "running")
    assert "needs the tag" in session.send("cancel:").reason


@pytest.mark.parametrize(
    ("text", "state"),
    [
        ("crouch", "done"),
        ("hold: carry", "done"),
        ("place: 1 0 0", "done"),
        ("utility: vx", "done"),
        ("wlak", "refused"),
    ],
)
def test_a_check_answers_and_runs_nothing(session, text, state):
    running = session.send("velocity: 0.3 0 0")
    assert session.send(f"check: {text}").state == state
    assert session.director.plan.jobs == (running,)


@pytest.mark.parametrize("text", ["walk(vx=0.5)", "velocity: 0.5 0 0 for 9 s"])
def test_the_status_says_when_the_robot_stops_doing_the_task(session, text):
    job = session.send(text)
    session.run(4.1)
    assert job.level == "OK"
    assert job.achieved_score == pytest.approx(job.predicted_score or 1, abs=0.15)
    scored = [time for time, status in session.statuses if status.achieved_score is not None]
    np.testing.assert_allclose(np.diff(scored), 1, atol=0.1)

    for _ in range(100):  # someone holds it back
        state = session.loop.states
        session.loop.plant.push(-state.base_lin_vel[0] * (1, 1, 0))
        session.run(0.02)
    assert (job.state, job.level, "base.vx" in job.message) == ("running", "WARN", True)


def test_a_utility_that_raises_is_refused_before_it_replaces_a_task_or_else_ends_in_standing(session, monkeypatch):
    utility = session.send("utility: vx")
    monkeypatch.setattr(Pursuit, "choose", lambda *_: 1 / 0)
    assert (session.send("utility: vy").state, utility.state) == ("refused", "running")
    session.run(0.3)
    assert (utility.outcome, session.director.plan.jobs, session.loop.fallen[0]) == ("failed", (), False)


class ManualWorker:
    """Does one piece of work whenever it is told to."""

    def submit(self, work, *arguments):
        self.future = Future()
        self.work = lambda: work(*arguments)
        return self.future

    def finish(self):
        try:
            self.future.set_result(self.work())
        except Exception as error:
            self.future.set_exception(error)


@pytest.fixture
def queue(engine):
    worker = ManualWorker()
    director = Director(engine, Scene, lambda _: None, lambda _: None, executors=(worker, Inline()))
    return director, director.inference, worker


def test_a_flood_keeps_one_prompt_waiting_and_the_last_good_one_is_installed(queue):
    director, solver, worker = queue
    jobs = [director.submit(parse_prompt(text)) for text in ("walk", "turn", "bow", "crouch", "wlak")]
    assert len(solver.waiting) == 1
    while solver.current:
        worker.finish()
        director.poll()
    assert [job.state for job in jobs] == ["superseded"] * 3 + ["queued", "refused"]


def test_prompts_that_come_faster_than_inference_still_move_the_robot(queue):
    director, _, worker = queue
    director.submit(parse_prompt("crouch"))
    for step in range(4):
        director.submit(parse_prompt(f"crouch({0.6 + step / 100})"))
        worker.finish()
        director.poll()
    assert director.ledger.installed


@pytest.mark.parametrize("text", ["above(left_hand.z, 2, 0.2)", "hold: walk(vx=9)", "check: walk(vx=9)"])
def test_the_search_for_a_narrow_reward_is_left_to_the_worker(queue, text):
    """It can take a second, and meanwhile the running task's lease would not be renewed."""
    director, _, worker = queue
    job = director.submit(parse_prompt(text))
    assert job.state == "inferring"
    worker.finish()
    director.poll()
    assert job.state == "refused"
    assert "out of reach" in job.message


def test_too_many_checks_are_refused(queue):
    director, _, _ = queue
    jobs = [director.submit(parse_prompt("check: goal: waist_yaw_joint=0.1")) for _ in range(MAX_CHECKS + 2)]
    assert [job.state == "refused" for job in jobs[-2:]] == [False, True]
