"""Velocities, places and motions, through the director."""

import numpy as np
import pytest

from bfm_ros import PromptError, TaskEngine
from bfm_ros.evaluation.navigation import score_places, score_velocities
from bfm_ros.prompts.kinds import MotionPrompt, PlacePrompt, VelocityPrompt
from bfm_ros.prompts.kinds.place import Approach
from bfm_ros.prompts.reference import Moment, Setpoint
from bfm_ros.prompts.scene import Scene
from bfm_ros.robot.place import Place
from bfm_ros.tasking.director import Envelope
from bfm_ros.tasking.streams import Stream

ELBOW = ["left_elbow_joint"]
SHOULDER = "left_shoulder_pitch_joint"
FORWARD = VelocityPrompt((0.5, 0.0, 0.0), 0.5)
ZERO = VelocityPrompt((0.0, 0.0, 0.0), 0.5)


def drive(session, prompt, seconds, period=0.1):
    """Returns the jobs that the messages opened."""
    jobs = []
    for _ in range(round(seconds / period)):
        jobs.append(session.send(prompt))
        session.run(period)
    return [job for job in jobs if job]


def test_places_compose_and_come_apart():
    for a, b in np.random.default_rng(0).uniform(-3, 3, (50, 2, 3)):
        np.testing.assert_allclose(Place(*a).to(Place(*a).then(Place(*b))), b, atol=1e-9)
    np.testing.assert_allclose(Place(1, 0, np.pi / 2).then(Place(2, 0, 0)), (1, 2, np.pi / 2))


@pytest.mark.parametrize(("allow_floor", "limit"), [(False, 0.05), (True, 0.2)], ids=["walking", "running too"])
def test_velocities_are_tracked(bundle, allow_floor, limit):
    """The range with running goes up to 1.87 m/s, and the scripted model's run tops out at 1.64."""
    result = score_velocities(TaskEngine(bundle, device="cpu", allow_floor=allow_floor), count=6, seed=1)
    assert result["worst_speed_error"] <= limit
    assert result["velocity_falls"] == 0


def test_a_velocity_within_each_axis_range_but_not_all_at_once_gets_a_warning(engine):
    assert "several axes" in engine.velocity(1.5, 0.35, 1.0).warning
    assert [engine.velocity(*fine).warning for fine in [(0.05, 0, 0), (0.6, 0.1, 0.5), (1.5, 0, 0)]] == ["", "", ""]


def test_a_velocity_is_clipped_with_a_warning_or_refused(engine):
    fastest = engine.velocity_range[1, 0]
    assert "clipped" in engine.velocity(1.3 * fastest).warning
    for velocity, reason in [((5, 0, 0), "out of reach.*base.vx"), ((0, np.nan, 0), "finite")]:
        with pytest.raises(PromptError, match=reason):
            engine.velocity(*velocity)


def test_a_run_of_messages_is_one_task_that_ends_half_a_second_after_the_last(session):
    (job,) = drive(session, FORWARD, 0.5)
    session.run(0.3)
    assert job.state == "running"
    session.run(0.2)
    assert (job.outcome, job.reason) == ("succeeded", "cmd_vel stopped")


def test_a_sticks_drift_is_idle(session):
    task = session.send("stand")
    assert not drive(session, VelocityPrompt((0.015, -0.015, 0.015), 0.5), 0.3)
    assert task.state == "running"


@pytest.mark.parametrize("period", [0.1, 1.0])
def test_a_stopped_stream_is_ignored_for_as_long_as_it_goes_on(session, period):
    drive(session, FORWARD, 2 * period, period)
    session.send(FORWARD)
    session.stop()
    session.run(period)
    assert not drive(session, FORWARD, 3 * period, period)
    assert not session.director.plan.jobs


@pytest.mark.parametrize("release", [lambda session: session.run(0.6), lambda session: session.send(ZERO)])
def test_a_stopped_stream_drives_again_after_a_pause_or_a_zero(session, release):
    drive(session, FORWARD, 0.3)
    session.stop()
    assert not drive(session, FORWARD, 0.3)
    release(session)
    assert [job.state for job in drive(session, FORWARD, 0.2)] == ["running"]


def test_an_idle_publisher_beside_a_moving_one_is_named_and_cannot_undo_a_stop(session):
    def alternate():
        jobs = []
        for prompt in (FORWARD, ZERO) * 4:
            jobs.append(session.director.submit(prompt, Envelope("", session.time + 1e-3, publishers=("/a", "/b"))))
            session.run(0.06)
        return [job for job in jobs if job]

    (job,) = alternate()
    assert (job.level, "/a and /b" in job.message) == ("WARN", True)
    session.stop()
    assert not alternate()


def test_a_stream_that_never_pauses_has_one_beginning():
    rng = np.random.default_rng(0)
    stream = Stream()
    times = np.cumsum(rng.uniform(0.001, 0.49, 500))
    assert [stream.hear(time, idle=False, shared=False) for time in times] == [False] + [True] * 499
    assert stream.began == times[0]


def test_places_are_reached(engine):
    result = score_places(engine, count=2, seed=1)
    assert (result["reached"], result["reported_arrival"]) == (2, 2)


def test_a_walk_fails_when_odometry_stops_or_the_robot_is_stuck(engine):
    here = Place(0, 0, 0)
    walk = Approach(Place(2, 0, 0), here, engine.velocity_range)
    setpoint = Setpoint(np.zeros((1, 29)))
    assert walk.step(setpoint, Moment(0, 0, 0), Scene()) == ("odometry stopped", False)
    assert walk.step(setpoint, Moment(30, 100, 0), Scene(place=here)) is None
    assert walk.step(setpoint, Moment(41, 100, 0), Scene(place=here)) == (
        "gave up after 40 s, 2.00 m from the goal",
        False,
    )


@pytest.mark.parametrize(
    ("goal", "reason"),
    [(Place(1e6, 0, 0), "limit is 100 m"), (Place(np.nan, 0, 0), "finite"), (Place(0, 0, np.inf), "finite")],
)
def test_an_impossible_place_is_refused(session, goal, reason):
    job = session.send(PlacePrompt(goal))
    assert (job.state, reason in job.reason) == ("refused", True)


@pytest.mark.parametrize("spacing", [1.0, 0.01])
def test_a_motion_is_tracked_at_any_spacing_and_then_the_robot_stands(session, spacing):
    corners = [0, 1, 2, 3]
    angles = [0.1, -1.2, -0.2, -1.4]
    times = np.arange(spacing, 3.001, spacing)
    job = session.send(MotionPrompt([SHOULDER], times, np.interp(times, corners, angles)[:, None]))
    session.run(5.5)
    run = session.rollout()
    actual = run.quantities[f"{SHOULDER}.pos"]
    assert np.sqrt(np.square(actual - np.interp(run.time, corners, angles))[run.time < 3].mean()) < 0.12
    assert (job.reason, actual[-1]) == ("the motion ended", pytest.approx(0.1, abs=0.06))


def test_a_motion_that_is_not_followed_warns_and_fails(session, bundle):
    limit = bundle.robot.joints[bundle.robot.joint_names.index("waist_yaw_joint")].upper  # far past the model's range
    job = session.send(f"motion: waist_yaw_joint; 0.5 s: {limit}; 3 s: {limit}")
    session.run(5.5)
    assert any("waist_yaw_joint is" in status.warning for _, status in session.statuses)
    assert (job.outcome, "from its last waypoint" in job.reason) == ("failed", True)


def test_a_motion_whose_first_point_is_later_starts_from_where_the_robot_is(session):
    session.send(f"goal: {SHOULDER}=-1.5")
    session.run(2)
    session.send(f"motion: {SHOULDER}; 2 s: -1.8")
    session.run(2)
    run = session.rollout()
    assert run.quantities[f"{SHOULDER}.pos"][run.time > 2].max() < -1.3


@pytest.mark.parametrize(
    ("names", "times", "positions", "reason"),
    [
        (ELBOW, [], [], "0 waypoints"),
        (ELBOW, [1, 1], [[0], [1]], "waypoint 1 has 1 s"),
        (ELBOW, [-1], [[0]], "must rise from 0"),
        (ELBOW, [601], [[0]], "limit is 600 s"),
        (ELBOW, range(30_001), [[0]] * 30_001, "1 to 30,000"),
        (ELBOW, [1, 2], [[0], []], "0 positions at waypoint 1"),
        (ELBOW, [1, 2], [[0], [90]], "not degrees"),
        (ELBOW, [1, 2], [[0], [np.nan]], "left_elbow_joint is nan"),
        (ELBOW * 2, [1], [[0, 0]], "twice"),
        (["elbow"], [1], [[0]], "unknown joint 'elbow'"),
    ],
)
def test_a_bad_motion_is_refused(session, names, times, positions, reason):
    job = session.send(MotionPrompt(names, times, positions))
    assert (job.state, reason in job.reason) == ("refused", True), job.reason
