"""bfm/follow_joint_trajectory, as MoveIt sends it."""

import math

import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from rclpy.action import ActionClient
from rclpy.duration import Duration
from trajectory_msgs.msg import JointTrajectoryPoint, MultiDOFJointTrajectoryPoint

pytest.importorskip("control_msgs.action", reason="control_msgs is not installed; see unitree/build.py")

from control_msgs.action import FollowJointTrajectory
from control_msgs.msg import JointTolerance

Result = FollowJointTrajectory.Result
LEFT = "left_shoulder_pitch_joint"
RIGHT = "right_shoulder_pitch_joint"


class MoveIt:
    def __init__(self, sim):
        self.sim = sim
        self.feedback = []
        self.client = ActionClient(sim.node, FollowJointTrajectory, "bfm/follow_joint_trajectory")
        sim.wait(self.client.server_is_ready, "the action")

    def goal(self, joint, target, seconds, **fields):
        """A plan from where the joint is, with a point every 0.1 s."""
        goal = FollowJointTrajectory.Goal(**fields)
        goal.trajectory.joint_names = [joint]
        for time in np.arange(0, seconds + 0.01, 0.1):
            angle = np.interp(time, [0, seconds], [self.sim.joint(joint), target])
            point = JointTrajectoryPoint(positions=[angle], time_from_start=Duration(seconds=time).to_msg())
            goal.trajectory.points.append(point)
        return goal

    def send(self, goal):
        self.feedback = feedback = []
        return self.answer(self.client.send_goal_async(goal, lambda message: feedback.append(message.feedback)))

    def result(self, handle):
        answer = self.answer(handle.get_result_async())
        return answer.status, answer.result.error_code, answer.result.error_string

    def answer(self, future):
        self.sim.wait(future.done, "the action's answer")
        return future.result()

    def wait_simulated(self, seconds):
        until = self.sim.time + seconds
        self.sim.wait(lambda: self.sim.time > until, "time pass")


@pytest.fixture
def moveit(sim):
    assert sim.bfm("send", "hold:")[0] == 0
    sim.wait(lambda: min(sim.joint(LEFT), sim.joint(RIGHT)) > -0.1, "the arms come down")
    moveit = MoveIt(sim)
    yield moveit
    moveit.client.destroy()


def test_a_plan_is_followed_with_feedback_and_each_arm_stays_where_its_plan_ended(moveit, sim):
    assert moveit.result(moveit.send(moveit.goal(LEFT, -1.2, 1.5))) == (GoalStatus.STATUS_SUCCEEDED, 0, "")
    assert len(moveit.feedback) > 10
    assert moveit.feedback[-1].desired.positions[0] == pytest.approx(-1.2)
    for feedback in moveit.feedback:
        assert feedback.joint_names == [LEFT]
        assert feedback.error.positions[0] == pytest.approx(
            feedback.desired.positions[0] - feedback.actual.positions[0]
        )
        assert abs(feedback.error.positions[0]) < 0.4

    assert moveit.result(moveit.send(moveit.goal(RIGHT, -0.8, 1)))[0] == GoalStatus.STATUS_SUCCEEDED
    moveit.wait_simulated(1)
    assert (sim.joint(LEFT), sim.joint(RIGHT)) == pytest.approx((-1.2, -0.8), abs=0.15)


def test_a_cancel_leaves_the_arm_where_it_is(moveit, sim):
    handle = moveit.send(moveit.goal(LEFT, -2.4, 8))
    sim.wait(lambda: sim.joint(LEFT) < -0.5, "the arm rise")
    moveit.answer(handle.cancel_goal_async())
    assert moveit.result(handle)[0] == GoalStatus.STATUS_CANCELED
    angle = sim.joint(LEFT)
    moveit.wait_simulated(1.5)
    assert sim.joint(LEFT) == pytest.approx(angle, abs=0.2)


def test_a_newer_plan_and_a_stop_each_abort_a_plan(moveit, sim):
    first = moveit.send(moveit.goal(LEFT, -2.0, 20))
    sim.wait(lambda: moveit.feedback, "feedback")
    second = moveit.send(moveit.goal(LEFT, -1.0, 20))
    status, _, reason = moveit.result(first)
    assert (status, reason.split(":")[0]) == (GoalStatus.STATUS_ABORTED, "superseded")
    sim.wait(lambda: moveit.feedback, "feedback")
    sim.call("bfm/stop")
    status, _, reason = moveit.result(second)
    assert (status, reason.split(":")[0]) == (GoalStatus.STATUS_ABORTED, "cancelled")


def test_tolerances_are_enforced(moveit):
    tight = [JointTolerance(name=LEFT, position=0.05)]
    _, code, reason = moveit.result(moveit.send(moveit.goal(LEFT, -2.4, 0.4, path_tolerance=tight)))
    assert (code, LEFT in reason) == (Result.PATH_TOLERANCE_VIOLATED, True)

    tight = [JointTolerance(name=RIGHT, position=1e-7)]
    goal = moveit.goal(RIGHT, -0.5, 0.5, goal_tolerance=tight, goal_time_tolerance=Duration(seconds=0.6).to_msg())
    _, code, reason = moveit.result(moveit.send(goal))
    assert (code, reason.startswith(f"0.6 s after the end, {RIGHT}")) == (Result.GOAL_TOLERANCE_VIOLATED, True)


def test_a_bad_goal_is_aborted_with_its_cause_and_the_running_one_goes_on(moveit, sim):
    running = moveit.send(moveit.goal(RIGHT, -0.6, 3))
    misspelt, empty, old, floating = (moveit.goal(LEFT, -1, 0.2) for _ in range(4))
    misspelt.trajectory.joint_names = ["left_sholder_pitch_joint"]
    empty.trajectory.points = []
    moveit.wait_simulated(0.5)
    old.trajectory.header.stamp.nanosec = 1
    floating.multi_dof_trajectory.points = [MultiDOFJointTrajectoryPoint()]
    for goal, code, cause in [
        (misspelt, Result.INVALID_JOINTS, LEFT),
        (empty, Result.INVALID_GOAL, "0 waypoints"),
        (old, Result.OLD_HEADER_TIMESTAMP, "s ago"),
        (floating, Result.INVALID_GOAL, "floating"),
        (moveit.goal(LEFT, 90, 0.2), Result.INVALID_GOAL, "degrees"),
        (moveit.goal(LEFT, -1, 1, goal_tolerance=[JointTolerance(name=RIGHT)]), Result.INVALID_JOINTS, RIGHT),
        (
            moveit.goal(LEFT, -1, 1, path_tolerance=[JointTolerance(name=LEFT, position=math.nan)]),
            Result.INVALID_GOAL,
            "NaN",
        ),
    ]:
        status, found, reason = moveit.result(moveit.send(goal))
        assert (status, found, cause in reason) == (GoalStatus.STATUS_ABORTED, code, True), reason
    assert moveit.result(running)[0] == GoalStatus.STATUS_SUCCEEDED


def test_a_goal_without_tolerances_takes_the_nodes_own(graph):
    graph.start("sim_node")
    graph.start("policy_node", autostart=True, use_sim_time=True)
    graph.start("task_node", use_sim_time=True, path_tolerance=0.001)
    graph.wait_mode("active")
    graph.wait(lambda: graph.client.reward("stand")["state"] == "running", "task_node hear the robot")
    moveit = MoveIt(graph)
    _, code, reason = moveit.result(moveit.send(moveit.goal(LEFT, -1.2, 1.0)))
    moveit.client.destroy()
    assert (code, "its tolerance is 0.001" in reason) == (Result.PATH_TOLERANCE_VIOLATED, True)
