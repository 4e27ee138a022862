"""The action `bfm/follow_joint_trajectory`, as MoveIt sends it. Import this only where control_msgs is installed."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from control_msgs.action import FollowJointTrajectory
from rclpy.action import ActionServer, CancelResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.duration import Duration
from rclpy.serialization import deserialize_message
from rclpy.task import Future
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectoryPoint

from bfm_ros.prompts.kinds import MotionPrompt
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.ros.base import SHARED_SENSOR, BfmNode, Inbox
from bfm_ros.ros.parameters import TaskParameters
from bfm_ros.tasking.director import Director
from bfm_ros.tasking.trajectory import Code, Execution, Point, Tolerances, TrajectoryError, plan_motion

ACTION = "bfm/follow_joint_trajectory"

_STATE_TIMEOUT = 1.0  # s


@dataclass(eq=False)
class _Goal:
    handle: ServerGoalHandle
    execution: Execution
    result: Future
    stepped: float  # s on the robot's clock
    measured: float  # likewise
    actual: Point | None = None


class TrajectoryAction:
    """Accepts every goal, and aborts a bad one, because a rejection cannot carry its reason."""

    def __init__(self, node: BfmNode[TaskParameters], director: Director, kinematics: Kinematics) -> None:
        self._node = node
        self._director = director
        self._kinematics = kinematics
        self._joint_states = Inbox(node, JointState, "joint_states", SHARED_SENSOR, raw=True)
        self._goals: list[_Goal] = []
        self._server = ActionServer(
            node, FollowJointTrajectory, ACTION, self._execute, cancel_callback=lambda _: CancelResponse.ACCEPT
        )

    def step(self) -> None:
        """Call it after each of the director's steps."""
        if not self._goals:
            return
        messages = [deserialize_message(data, JointState) for data in self._joint_states.take()]
        for goal in list(self._goals):
            if result := self._advance(goal, messages):
                self._goals.remove(goal)
                goal.result.set_result(result)

    async def _execute(self, handle: ServerGoalHandle) -> FollowJointTrajectory.Result:
        try:
            execution = self._start(handle.request, tag=f"trajectory/{bytes(handle.goal_id.uuid).hex()}")
        except TrajectoryError as error:
            return self._abort(handle, error)
        now = self._node.now()
        goal = _Goal(handle, execution, Future(executor=self._node.executor), stepped=now, measured=now)
        self._goals.append(goal)
        return await goal.result

    def _start(self, request: FollowJointTrajectory.Goal, tag: str) -> Execution:
        if request.multi_dof_trajectory.points or request.component_path_tolerance or request.component_goal_tolerance:
            raise TrajectoryError(Code.INVALID_GOAL, "planar and floating joints cannot be moved; send a place instead")
        trajectory = request.trajectory
        names = list(trajectory.joint_names)
        times = [_seconds(point.time_from_start) for point in trajectory.points]
        stamp = _seconds(trajectory.header.stamp)
        delay = stamp - self._node.get_clock().now().nanoseconds / 1e9 if stamp else 0.0
        motion = MotionPrompt(names, times, [point.positions for point in trajectory.points])
        settings = self._node.settings
        goal_time = _seconds(request.goal_time_tolerance)
        return Execution(
            self._director,
            plan_motion(motion, self._kinematics, delay),
            tag,
            path=Tolerances.read(names, request.path_tolerance, settings.path_tolerance or math.inf),
            goal=Tolerances.read(names, request.goal_tolerance, settings.goal_tolerance),
            goal_time=goal_time if goal_time > 0 else settings.goal_time_tolerance,
        )

    def _advance(self, goal: _Goal, messages: list[JointState]) -> FollowJointTrajectory.Result | None:
        """The result, once there is one."""
        if goal.handle.is_cancel_requested:
            goal.execution.cancel()
            goal.handle.canceled()
            return FollowJointTrajectory.Result(error_string="cancelled by its sender")
        now = self._node.now()
        names = list(goal.handle.request.trajectory.joint_names)
        for message in messages:
            if actual := _measure(message, names):
                goal.actual = actual
                goal.measured = now
        if now - goal.measured > _STATE_TIMEOUT:
            goal.actual = None
        elif goal.actual is None:
            return None
        seconds = max(0.0, now - goal.stepped)
        goal.stepped = now
        try:
            succeeded = goal.execution.step(goal.actual, seconds)
        except TrajectoryError as error:
            return self._abort(goal.handle, error)
        if succeeded:
            goal.handle.succeed()
            return FollowJointTrajectory.Result(error_code=Code.SUCCESSFUL.value)
        if progress := goal.execution.progress:
            feedback = FollowJointTrajectory.Feedback(
                joint_names=names,
                desired=_point(progress.desired, progress.elapsed),
                actual=_point(progress.actual, progress.elapsed),
                error=_point(progress.error, progress.elapsed),
            )
            feedback.header.stamp = self._node.get_clock().now().to_msg()
            goal.handle.publish_feedback(feedback)
        return None

    def _abort(self, handle: ServerGoalHandle, error: TrajectoryError) -> FollowJointTrajectory.Result:
        self._node.get_logger().warning(f"a trajectory was aborted: {error}")
        handle.abort()
        return FollowJointTrajectory.Result(error_code=error.code.value, error_string=str(error))


def _seconds(time: Any) -> float:
    """Of a Time or a Duration message."""
    return time.sec + time.nanosec / 1e9


def _measure(message: JointState, names: list[str]) -> Point | None:
    """Those joints, unless the message lacks one, as another publisher's does."""
    if not (set(names) <= set(message.name) and len(message.name) == len(message.position) == len(message.velocity)):
        return None
    rows = [message.name.index(name) for name in names]
    return Point(np.array(message.position)[rows], np.array(message.velocity)[rows])


def _point(point: Point, elapsed: float) -> JointTrajectoryPoint:
    return JointTrajectoryPoint(
        positions=point.positions.tolist(),
        velocities=point.velocities.tolist(),
        time_from_start=Duration(seconds=elapsed).to_msg(),
    )
