"""Prompts that once were accepted and then unsafe, the operator's limits, and outcomes that must be true."""

import itertools
import math
import threading
from concurrent.futures import Future
from dataclasses import replace

import numpy as np
import pytest

from bfm_ros import ConfigError, TaskEngine
from bfm_ros.evaluation.mixtures import run_mixtures
from bfm_ros.prompts.kinds import GoalPrompt, VelocityPrompt, parse_prompt
from bfm_ros.prompts.kinds.hand import palm_pose
from bfm_ros.prompts.kinds.numbers import write_numbers
from bfm_ros.prompts.permits import IN_PLACE, of_velocity
from bfm_ros.robot.limits import Limits
from bfm_ros.robot.place import Place
from bfm_ros.sim.contacts import Contacts, Touch
from bfm_ros.sim.hazards import Sample, find_hazards, serious
from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.tasking import throttle
from bfm_ros.tasking.forecast import HORIZON, Forecast, Present
from bfm_ros.tasking.job import Job
from bfm_ros.tasking.odometry import OdometryCheck
from bfm_ros.tasking.session import Session
from bfm_ros.tasking.worker import Inline

ARMS_FOLDED = (
    "motion: left_shoulder_pitch_joint left_shoulder_roll_joint left_shoulder_yaw_joint left_elbow_joint "
    "right_shoulder_pitch_joint right_shoulder_roll_joint right_shoulder_yaw_joint right_elbow_joint; "
    "{} s: -0.5 -0.2 -1.3 -0.3 -0.5 0.2 1.3 -0.3; 9 s: -0.5 -0.2 -1.3 -0.3 -0.5 0.2 1.3 -0.3"
)
BEHIND = {
    "left_shoulder_pitch_joint": 0.4,
    "left_shoulder_roll_joint": 0.3,
    "left_shoulder_yaw_joint": -1.5,
    "left_elbow_joint": 1.0,
}


@pytest.fixture(scope="module")
def on_feet(bundle):
    return TaskEngine(bundle, device="cpu", allow_floor=False)


def start(engine, mjcf=None, **limits):
    return Session(engine, ClosedLoop(engine.bundle, [0], "cpu", mjcf, limits=Limits(**limits)))


def stream(session, prompts, seconds):
    jobs = []
    for _ in range(round(seconds / 0.1)):
        jobs += [session.send(prompt) for prompt in prompts]
        session.run(0.1)
    return [job for job in jobs if job]


def distance(session):
    return np.linalg.norm(session.rollout().states.base_pos[:, :2], axis=1)


def assert_safe(session):
    run = session.rollout()
    contacts = Contacts(session.loop.plant, session.loop.bundle.kinematics)
    touches = [contacts(run.states[step : step + 1]) for step in range(len(run.time))]
    pressing = [len([*steps]) for on, steps in itertools.groupby(touches, lambda t: bool(t.on_itself)) if on]
    assert not run.fallen[-1]
    assert not any(touch.airborne or touch.on_floor for touch in touches)
    assert max(pressing, default=0) <= 10  # 0.2 s


@pytest.mark.parametrize(
    "prompts",
    [
        ["left_hand: 0.1 -0.4 0.2"],
        ["left_hand: 0 0 0.9"],
        [ARMS_FOLDED.format(1)],
        ["left_hand: 0.25 -0.2 0.95", "right_hand: 0.25 0.2 0.95"],
        ["left_hand: 0.69 0.19 0.22 0.27 0.36 -0.42 -0.79", "velocity: -0.48 -0.36 0.74 for 4 s"],
    ],
)
def test_a_hard_prompt_is_done_safely_or_says_why_not(on_feet, prompts):
    session = start(on_feet)
    jobs = []
    for prompt in prompts:
        jobs.append(session.send(prompt))
        session.run(1.4)
    session.run(3.2)
    assert_safe(session)
    assert all(job.level != "OK" or job.achieved_score > 0.7 for job in jobs), jobs


def test_an_unsafe_prompt_is_refused_and_the_running_task_goes_on(on_feet):
    session = start(on_feet)
    crouch = session.send("crouch")
    pose = on_feet.bundle.robot.column("default")
    pose[15:19] = -0.5, -0.2, -1.3, -0.3  # the left forearm inside the chest. Only a vector can ask for that
    z = on_feet.reach(on_feet.bundle.kinematics.standing(pose)).z
    vector = f"vector: {on_feet.bundle.model_id} {write_numbers(z)}"
    checked = session.send(f"check: {vector}")
    folded = session.send(vector)
    assert (checked.state, folded.state, crouch.state) == ("refused", "refused", "running")
    assert "the robot would press" in folded.reason


@pytest.mark.parametrize("delay", [0, 0.01])
def test_a_squat_that_would_topple_only_once_it_is_down_is_refused_before_the_robot_moves(engine, delay):
    session = Session(engine, ClosedLoop(engine.bundle, [0], "cpu", delay=delay))
    session.run(1)
    job = session.send("left_hand: 0.1 -0.4 0.2")
    assert (job.state, "the look-ahead shows that" in job.reason) == ("refused", True)
    assert session.send("left_hand: 0.3 0.25 0.3").state == "running"


def test_a_hand_is_not_led_where_a_stop_would_drag_it_through_the_body(on_feet):
    session = start(on_feet)
    job = session.send("right_hand: -0.04 0.05 0.69")
    assert (job.state, "after a stop from there" in job.reason) == ("refused", True), job.reason


def test_nor_is_it_led_there_in_small_steps(on_feet):
    session = start(on_feet)
    path = np.linspace((-0.1, -0.25, 0.95), (-0.08, 0.1, 0.95), 40)
    job, *_ = [job for point in path for job in stream(session, [f"right_hand: {write_numbers(point)}"], 0.1)]
    session.run(1)
    assert (job.state, "after a stop from there" in job.message) == ("running", True), job.message
    session.stop()
    session.run(2.5)
    assert_safe(session)


def test_what_turns_unsafe_later_is_taken_back_in_time_and_the_rest_goes_on(on_feet):
    session = start(on_feet)
    walk = session.send("velocity: 0.3 0 0 for 20 s")
    folded = session.send(ARMS_FOLDED.format(6))
    assert folded.state == "running"
    session.run(7)
    assert_safe(session)
    assert (folded.outcome, folded.reason[:10], walk.state) == ("failed", "taken back", "running")


def test_the_steps_with_which_a_walk_will_stop_take_nothing_back(on_feet):
    session = start(on_feet)
    job = session.send("velocity: 0.6 0 0 for 3 s")
    session.run(3.2)
    assert job.outcome == "succeeded", job.reason


@pytest.mark.parametrize("velocity", [(0.12, 0, 0), (0, 0, 0.3)])
def test_a_task_that_creeps_unasked_is_refused(on_feet, velocity):
    session = start(on_feet)
    creeping = replace(on_feet.steer(None, velocity), permits=IN_PLACE)
    idle = session.director.plan
    plan = idle.with_job(Job("creep", "reward", task=creeping))
    assert "move off unasked" in session.director.look_ahead.vet(plan, idle, None, None)(threading.Event())


def test_a_rub_does_not_hide_that_a_task_creeps(on_feet):
    session = start(on_feet)
    creeping = replace(on_feet.steer(None, (0, 0, 0.3)), permits=IN_PLACE)
    plan = session.director.plan.with_job(Job("creep", "reward", task=creeping))
    present = session.director.look_ahead.at_rest(plan, None, None)
    gaps = [-0.001, 0.001, 0.002] * 5

    class Rubbing(Contacts):
        def __call__(self, state):
            touch = super().__call__(state)
            return touch._replace(nearest=("hip", "wrist"), distance=gaps.pop()) if gaps else touch

    forecast = Forecast(session.loop, Rubbing(session.loop.plant, on_feet.bundle.kinematics), plan, present)
    assert {hazard.name for hazard in serious(forecast.look(present))} == {"rub", "travel"}


def test_a_task_that_shuffles_off_and_then_stands_is_a_hazard(on_feet):
    session = start(on_feet)
    session.send("velocity: 0 0.25 0 for 1.5 s")
    session.run(2.4)
    states = session.rollout().states
    contacts = Contacts(session.loop.plant, on_feet.bundle.kinematics)

    def hazards(permits):
        samples = [Sample(states[i : i + 1], contacts(states[i : i + 1]), permits, False) for i in range(len(states))]
        found = find_hazards(samples, 0.02, on_feet.bundle.kinematics, Limits(), False, np.zeros(2))
        return [hazard.name for hazard in serious(found)]

    assert hazards(IN_PLACE) == ["shuffle"]
    assert hazards(of_velocity((0, 0.25, 0))) == []


def test_a_stream_that_slowly_walks_the_robot_away_is_taken_back_until_it_has_paused(on_feet):
    session = start(on_feet)
    bobbing = [f"right_hand: 0.3 -0.25 {0.55 + 0.15 * math.sin(0.15 * i):.4f}" for i in range(240)]
    (job,) = [job for prompt in bobbing for job in stream(session, [prompt], 0.1)]
    assert (job.outcome, "shuffled" in job.reason) == ("failed", True)
    assert distance(session).max() < 0.5
    session.run(1.0)
    assert session.send("right_hand: 0.3 -0.25 0.9").state == "running"


def test_getting_up_is_no_wandering(engine):
    session = start(engine)
    session.send("lie_on_back")
    session.run(8.0)
    assert session.loop.states.base_pos[0, 2] < 0.25
    job = session.send("t_pose")
    session.run(12.0)
    assert (job.state, session.loop.states.base_pos[0, 2] > 0.7) == ("running", True)


@pytest.mark.parametrize(
    ("distances", "expected"),
    [
        ([-0.001, 0.001, 0.002] * 5, ["rub"]),
        ([-0.001, 0.001, 0.007] * 5, []),
        ([0.002] * 14 + [-0.001], []),
    ],
    ids=["a rub", "taps", "a close pass that ends in a tap"],
)
def test_a_rub_lasts_until_the_links_have_parted(on_feet, distances, expected):
    state = start(on_feet).loop.states
    samples = [Sample(state, Touch(False, "", ("hip", "wrist"), gap), IN_PLACE, False) for gap in distances]
    found = find_hazards(samples, 0.02, on_feet.bundle.kinematics, Limits(), False, np.zeros(2))
    assert [hazard.name for hazard in serious(found)] == expected


@pytest.mark.parametrize("prompt", ["jump", "above(base.vz, 1, 0.5)"])
def test_a_jump_is_refused_without_the_floor(on_feet, prompt):
    job = start(on_feet).send(prompt)
    assert (job.state, "allow_floor is false" in job.reason) == ("refused", True)


def test_a_prompt_that_would_rub_as_standing_does_is_refused_if_going_on_would_not(on_feet):
    session = start(on_feet)
    loop = session.loop
    behind = on_feet.goal(BEHIND)
    for _ in range(150):
        loop.step(behind.context[None])
    present = Present(loop.states, loop.tick.memory, False, np.zeros(2), 0)
    idle = session.director.plan

    def vet(running):
        plan = idle.with_job(Job("stand", "reward", task=on_feet.stand))
        return session.director.look_ahead.vet(plan, running, present, None)(threading.Event())

    assert vet(idle) == ""
    assert "would press" in vet(idle.with_job(Job("behind", "reward", task=behind)))


def test_a_hazard_that_is_excused_does_not_spare_a_prompt_the_check_of_its_stop(on_feet):
    session = start(on_feet)
    dropped = session.loop.plant.states
    dropped.base_pos[:, 2] += 0.06  # so it is in the air whatever it is asked
    present = Present(dropped, session.loop.tick.memory, False, np.zeros(2), 0)
    idle = session.director.plan
    plan = idle.with_job(Job("behind", "goal", task=on_feet.goal(BEHIND)))
    assert "after a stop" in session.director.look_ahead.vet(plan, idle, present, None)(threading.Event())


def test_a_goal_is_refused_if_a_stop_would_drag_its_arm_through_the_body(on_feet):
    session = start(on_feet)
    job = session.send(GoalPrompt(tuple(BEHIND), tuple(BEHIND.values())))
    assert (job.state, "after a stop from there" in job.reason) == ("refused", True)


@pytest.mark.parametrize("speed", [0.6, 0.8])
def test_a_shove_takes_nothing_back(on_feet, speed):
    session = start(on_feet)
    job = session.send("t_pose")
    session.run(1.5)
    session.loop.plant.push(np.array([0.0, speed, 0.0]))
    session.run(2.5)
    assert job.state == "running"


def test_a_stream_is_held_to_the_rules_of_a_single_goal_and_keeps_to_its_last_safe_one(on_feet):
    session = start(on_feet)
    near = ["left_hand: 0.3 0.2 0.95", "right_hand: 0.3 -0.2 0.95"]
    jobs = stream(session, near, 1.5)
    stream(session, ["left_hand: 1.3 0.2 0.95", "right_hand: 1.3 -0.2 0.95"], 1.5)
    palm = palm_pose(on_feet.bundle.kinematics, session.loop.states, "left").position
    assert math.dist(palm, (0.3, 0.2, 0.95)) < 0.05
    assert [("last safe goal" in job.message, "out of reach" in job.message) for job in jobs] == [(True, True)] * 2
    stream(session, near, 1.0)
    assert [(job.state, job.level) for job in jobs] == [("running", "OK")] * 2
    assert_safe(session)


def test_a_velocity_is_slowed_to_the_limits_and_a_faster_reward_is_refused(on_feet):
    session = start(on_feet, max_speed=0.3, max_turn=0.4)
    assert "max_speed" in session.send("walk(vx=0.8)").reason
    assert "max_turn" in session.send("turn").reason
    job = session.send("velocity: 0.8 0 0.4 for 9 s")
    session.run(3)
    quantities = session.rollout().quantities
    assert [quantities[axis][-66:].mean() for axis in ("base.vx", "base.wz")] == pytest.approx([0.3, 0.15], abs=0.06)
    assert (job.state, "max_speed" in job.message) == ("running", True)


def test_the_upper_body_keeps_to_its_speed_limit(on_feet):
    session = start(on_feet, max_joint_speed=1.0)
    session.send("motion: left_shoulder_pitch_joint; 0.1 s: -1.5; 3 s: -1.5")
    session.run(2.5)
    speeds = np.abs(session.rollout().states.joint_vel[:, on_feet.bundle.kinematics.upper_body])
    lasting = np.lib.stride_tricks.sliding_window_view(speeds, 5, axis=0).min(2)  # a footfall jolts the waist for less
    assert 0.8 < lasting.max() < 1.25
    assert session.rollout().quantities["left_shoulder_pitch_joint.pos"][-1] < -1.3


def test_nothing_takes_the_robot_past_its_radius_and_it_may_come_back(on_feet):
    session = start(on_feet, max_radius=1.5)
    assert "max_radius" in session.send("place: 2 0 0").reason
    first, *later = stream(session, [VelocityPrompt((0.5, 0.0, 0.0), 0.5)], 6)
    assert (first.outcome, "max_radius" in first.reason) == ("failed", True)
    assert len(later) < 10  # of 60 messages
    farthest = distance(session).max()
    assert 0.8 < farthest < 1.5
    session.send("velocity: -0.4 0 0 for 2 s")
    session.run(2)
    assert distance(session)[-1] < farthest - 0.3


class Stalled(Inline):
    def submit(self, work, *arguments):
        return Future()


def test_a_look_ahead_that_is_behind_says_so_starts_nothing_and_the_radius_still_holds(on_feet):
    session = start(on_feet, max_radius=1.5)
    walk = session.send("velocity: 0.5 0 0 for 20 s")
    session.director.look_ahead._executor = session.director._vetting._executor = Stalled()
    hand = session.send("left_hand: 0.3 0.2 1")
    session.run(3)
    assert (walk.level, "cannot keep up" in walk.message, hand.state) == ("WARN", True, "inferring")
    assert "cannot keep up" in session.director.summary()["look_ahead"]
    session.run(3)
    assert (walk.outcome, distance(session).max() < 2.2) == ("failed", True)
    assert session.send("stand").state == "running"


def test_a_robot_at_rest_is_safe_however_late_the_next_look_comes(on_feet):
    session = start(on_feet)
    session.send("carry")
    session.run(4)
    director = session.director
    present = director._observer.present
    horizon = round(HORIZON * on_feet.bundle.manifest.control_rate)
    for ticks in (horizon // 2, horizon - 1, horizon, horizon + 1):
        present = present._replace(tick=present.tick + ticks)
        assert director.look_ahead.poll(director.plan, present).hazard is None


@pytest.mark.parametrize("value", [0, -1, math.nan])
def test_a_limit_must_be_positive(value):
    with pytest.raises(ConfigError, match="max_turn must be more than 0"):
        Limits(max_turn=value)


def test_a_velocity_has_succeeded_only_if_the_robot_moved_so(session):
    walk = session.send("velocity: 0.4 0 0 for 2 s")
    session.run(2.2)
    held_back = session.send("velocity: 0.4 0 0 for 2 s")
    for _ in range(110):
        session.loop.plant.push(-session.loop.states.base_lin_vel[0] * (1, 1, 0))
        session.run(0.02)
    assert (walk.outcome, held_back.outcome, "base.vx" in held_back.reason) == ("succeeded", "failed", True)


def test_a_velocity_for_a_robot_that_kneels_has_failed(session):
    session.send("kneel")
    session.run(6)
    walk = session.send("velocity: 0.8 0 0 for 3 s")
    session.run(3.2)
    assert (walk.outcome, session.loop.fallen[0]) == ("failed", False)


def test_a_place_behind_a_table_is_given_up(on_feet, tmp_path):
    table = '<worldbody><geom type="box" pos="1 0 0.4" size="0.3 2 0.4" contype="3" conaffinity="3"/>'
    (tmp_path / "room.xml").write_text(on_feet.bundle.mjcf.read_text().replace("<worldbody>", table))
    session = start(on_feet, tmp_path / "room.xml")
    job = session.send("place: 2.5 0 0")
    session.run(9, until=lambda: job.state.final)
    assert (job.outcome, "blocked" in job.reason, session.loop.fallen[0]) == ("failed", True, False), job.reason


@pytest.mark.parametrize(
    ("prompt", "broken", "reason"),
    [
        ("place: 2 0 0", lambda frozen: lambda place: frozen, "frozen"),
        ("place: 2 0 0", lambda frozen: frozen.to, "jumped"),
        ("left_hand: 0.4 0.2 0.95 in odom", lambda frozen: Place(-0.5, 0, 0).then, "jumped"),
    ],
    ids=["frozen", "reset", "jump"],
)
def test_broken_odometry_ends_the_task_that_needs_it(on_feet, prompt, broken, reason):
    session = start(on_feet)
    job = session.send(prompt)
    session.run(2)
    before = distance(session)[-1]
    session.odometry = broken(Place(before, 0, 0))
    session.run(2.5)
    assert (job.outcome, reason in job.reason) == ("failed", True)
    assert distance(session)[-1] < before + 1


@pytest.mark.parametrize("seed", range(20))
def test_the_start_is_kept_through_jumps_and_gaps_of_the_odometry(seed):
    rng = np.random.default_rng(seed)
    true = Place(0.0, 0.0, 0.0)
    legs_frame, odom_frame = (Place(*rng.uniform(-3, 3, 3)) for _ in range(2))
    check = OdometryCheck(legs_frame, odom_frame)
    heard = True
    for _ in range(200):
        true = true.then(Place(*rng.uniform((-0.05, -0.05, -0.1), (0.15, 0.05, 0.1))))
        jumps = rng.random() < 0.05
        if jumps:
            odom_frame = Place(rng.choice([-1, 1]) * rng.uniform(0.6, 3), 0, 0).then(odom_frame)
        was_heard = heard
        heard = rng.random() < 0.9
        fault = check.update(legs_frame.then(true), odom_frame.then(true) if heard else None)
        assert bool(fault) == (jumps and heard and was_heard)
        np.testing.assert_allclose(check.from_start[:2], true[:2], atol=1e-6)


def test_a_flood_is_throttled_to_its_stated_rate_but_not_what_stops_the_robot():
    bucket = throttle.Throttle()
    taken = sum(bucket.admits(now) for now in np.arange(0, 30, 1 / 200))
    assert (taken, bucket.refused) == (pytest.approx(throttle.BURST + 30 * throttle.RATE, abs=1), 6000 - taken)
    assert (bucket.is_flooded(30.5), bucket.is_flooded(32)) == (True, False)
    assert [parse_prompt(text).only_ends for text in ("stand", "cancel:", "walk")] == [True, True, False]


def test_a_random_mixture_is_safe(on_feet):
    result = run_mixtures(on_feet, hours=15 / 3600, seed=0, progress=lambda _: None, device="cpu")
    assert result["prompts"] > result["refused"]
    assert result["incidents"] == []


def test_a_rehearsal_with_no_hazard_is_not_simulated_again_and_one_past_a_limit_is(engine):
    session = Session(engine, ClosedLoop(engine.bundle, [0], "cpu", limits=Limits(max_speed=0.5)))
    look_ahead = session.director.look_ahead
    rest = engine.bundle.robot.column("default")
    assert look_ahead.clears(engine.reward("walk(vx=0.3)"), None, rest)
    assert not look_ahead.clears(engine.reward("walk(vx=0.9)"), None, rest)
    assert not look_ahead.clears(engine.velocity(0.3), None, rest)
    assert "past max_speed" in session.send("walk(vx=0.9)").reason
