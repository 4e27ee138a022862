"""A FollowJointTrajectory goal in simulation. test/ros/test_trajectory_action.py sends them over DDS."""

from types import SimpleNamespace

import numpy as np
import pytest

from bfm_ros.prompts.kinds import MotionPrompt
from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.tasking.session import Session
from bfm_ros.tasking.trajectory import Code, Execution, Point, Tolerances, TrajectoryError, plan_motion

NAMES = ["left_elbow_joint", "waist_yaw_joint"]
MOTION = MotionPrompt(NAMES, [0.0, 1.0, 2.0], [[1.0, 0.0], [0.5, 0.2], [0.0, 0.4]])


def tolerance(name, position=0.0, velocity=0.0, acceleration=0.0):
    return SimpleNamespace(name=name, position=position, velocity=velocity, acceleration=acceleration)


@pytest.mark.parametrize(("delay", "times"), [(0.0, [0, 1, 2]), (0.5, [0.5, 1.5, 2.5]), (-1.5, [0.5])])
def test_the_stamp_moves_the_times_and_drops_the_points_that_have_passed(bundle, delay, times):
    planned = plan_motion(MOTION, bundle.kinematics, delay)
    assert (planned.times, planned.positions) == (times, MOTION.positions[-len(times) :])


def test_only_the_upper_body_is_held_afterwards(bundle):
    assert plan_motion(MOTION, bundle.kinematics, 0.0).then_hold
    assert not plan_motion(MotionPrompt(["left_knee_joint"], [1.0], [[0.5]]), bundle.kinematics, 0.0).then_hold


def test_zero_takes_the_default_and_a_negative_tolerance_erases_it():
    tolerances = Tolerances.read(NAMES, [tolerance(NAMES[0], position=-1), tolerance(NAMES[1], velocity=2)], 0.1)
    assert tolerances.violation(Point(np.array([9, -0.09]), np.array([9, 1.9]))) == ""
    assert "waist_yaw_joint is 0.110 rad off" in tolerances.violation(Point(np.array([9, -0.11]), np.zeros(2)))
    assert "waist_yaw_joint is 2.100 rad/s off" in tolerances.violation(Point(np.zeros(2), np.array([9, 2.1])))
    with pytest.raises(TrajectoryError, match="acceleration"):
        Tolerances.read(NAMES, [tolerance(NAMES[0], acceleration=1)])


def test_a_goal_is_not_queued_for_a_robot_that_is_not_active_and_ends_without_joint_states(engine):
    session = Session(engine, ClosedLoop(engine.bundle, [0]))
    motion = plan_motion(MOTION, engine.bundle.kinematics, delay=0.0)
    free = Tolerances.read(NAMES, [])
    execution = Execution(session.director, motion, "plan", path=free, goal=free, goal_time=2.0)
    session.run(0.2)
    with pytest.raises(TrajectoryError, match="joint states have stopped"):
        execution.step(None, 0.2)
    assert session.director.plan.tasks == []

    session.director.on_report(session.director.ledger.report.model_copy(update={"active": False}), began=0.0)
    with pytest.raises(TrajectoryError, match="not active") as error:
        Execution(session.director, motion, "plan", path=free, goal=free, goal_time=2.0)
    assert (error.value.code, session.director.plan.tasks) == (Code.INVALID_GOAL, [])
