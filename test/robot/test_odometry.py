"""Leg odometry, against the simulator's truth."""

import numpy as np
import pytest

from bfm_ros.robot.odometry import MAX_GAP, LegOdometry, placed
from bfm_ros.robot.place import Place, place_of
from bfm_ros.robot.state import States
from bfm_ros.sim.conditions import Conditions
from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.tasking.session import Session

PERIOD = 0.02  # s


@pytest.fixture(scope="module")
def walk(engine):
    session = Session(engine, ClosedLoop(engine.bundle, [0], "cpu"))
    for velocity in ("0.6 0 0", "0.4 0 0.6", "0 0.25 0"):
        session.send(f"velocity: {velocity} for 4 s")
        session.run(3)
    return session.rollout().states


def follow(odometry, states, times=None, **options):
    times = PERIOD * np.arange(len(states)) if times is None else times
    return States.concatenate([odometry.update(states[i : i + 1], now, **options) for i, now in enumerate(times)])


@pytest.mark.parametrize("imu_bias", [0.0, 1.5])
def test_it_follows_a_walk_from_the_joints_and_the_imu_alone(bundle, walk, imu_bias):
    sensed = States(Conditions(imu_bias=imu_bias).sensed(walk, [0] * len(walk)).qpos.copy(), np.zeros_like(walk.qvel))
    sensed.base_pos[:] = 7
    odometry = LegOdometry(bundle.kinematics)
    certain = odometry.pose_variances
    estimates = follow(odometry, sensed, PERIOD * np.arange(len(walk)))

    truth = walk.base_pos - (*walk.base_pos[0, :2], 0)
    assert odometry.distance > 3
    assert np.linalg.norm(estimates.base_pos - truth, axis=1).max() < 0.03 * odometry.distance
    assert np.all((estimates.base_lin_vel - walk.base_lin_vel).std(0) < np.sqrt(odometry.twist_variances[:3]))
    assert odometry.pose_variances[0] > 10 * certain[0]


def test_uneven_times_do_not_change_the_distance(bundle, walk):
    times = PERIOD * np.arange(len(walk)) + np.random.default_rng(0).uniform(0, 0.008, len(walk))
    end = follow(LegOdometry(bundle.kinematics), walk, times).base_pos[-1]
    assert end[:2] == pytest.approx((walk.base_pos[-1] - walk.base_pos[0])[:2], abs=0.1)


@pytest.mark.parametrize("step", [2 * MAX_GAP, -PERIOD, 0.0])
def test_it_stays_put_over_a_gap_and_when_time_does_not_pass(bundle, walk, step):
    assert not follow(LegOdometry(bundle.kinematics), walk[:100], step * np.arange(100)).base_pos[:, :2].any()


def test_it_stays_put_on_a_gantry(bundle, walk):
    assert not follow(LegOdometry(bundle.kinematics), walk[:100], on_floor=False).base_pos[:, :2].any()


def test_a_state_that_is_placed_elsewhere_moves_as_before_in_its_own_frame(bundle, walk):
    state = walk[200:201]
    moved = placed(bundle.robot, state, Place(1.0, -2.0, 2.5))
    assert place_of(bundle.robot, moved) == pytest.approx((1.0, -2.0, 2.5))
    assert moved.to_base(moved.base_lin_vel) == pytest.approx(state.to_base(state.base_lin_vel))
