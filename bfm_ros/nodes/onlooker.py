"""What the nodes that only show the robot share: its state and its task, from the public topics."""

import os
from functools import partial
from typing import Any, TypeVar

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import String

from bfm_ros.model.bundle import Bundle
from bfm_ros.nodes.base import LATCHED, SENSOR, STATUS, BfmNode
from bfm_ros.nodes.parameters import Parameters
from bfm_ros.robot.state import States

P = TypeVar("P", bound=Parameters)


class OnlookerNode(BfmNode[P]):
    def __init__(self, name: str, schema: type[P]) -> None:
        super().__init__(name, schema)
        os.nice(10)  # pictures yield to control, and to inference
        self.bundle, self.mode = Bundle(self.settings.model), "unknown"
        self.task: dict[str, str] = {}  # the status of the task that is queued or running
        self.notice = ""  # why the latest prompt was refused, or ended, or is only partly reachable
        self._raw: dict[type, bytes] = {}  # most messages are never drawn, so they stay serialised
        for kind, topic in ((JointState, "joint_states"), (Imu, "imu/data"), (Odometry, "odom")):
            self.create_subscription(kind, topic, partial(self._keep, kind), SENSOR, raw=True)
        self.create_subscription(String, "bfm/mode", lambda mode: setattr(self, "mode", mode.data), LATCHED)
        self.create_subscription(DiagnosticStatus, "bfm/task_status", self._on_status, STATUS)

    def diagnose(self) -> tuple[bytes, str, dict[str, Any]]:
        return (DiagnosticStatus.OK, "ready", {}) if self.state() else (DiagnosticStatus.WARN, "no robot state", {})

    @property
    def has_odometry(self) -> bool:
        return Odometry in self._raw

    def state(self) -> States | None:
        """The latest state, if it is whole. Without odometry, the robot stands at the origin and its base is still."""
        if not {JointState, Imu} <= self._raw.keys():
            return None
        joints, imu, names = self._latest(JointState), self._latest(Imu), self.bundle.robot.joint_names
        angles, speeds = (dict(zip(joints.name, values, strict=False)) for values in (joints.position, joints.velocity))
        if not angles.keys() >= set(names):
            return None
        state, turn = self.bundle.kinematics.standing(np.array([angles[name] for name in names])), imu.orientation
        state.joint_vel[:], state.base_ang_vel[:] = [speeds.get(name, 0) for name in names], _xyz(imu.angular_velocity)
        odometry = self._latest(Odometry) if self.has_odometry else None
        turn = odometry.pose.pose.orientation if odometry else turn
        state.base_quat[:] = turn.w, *_xyz(turn)
        if odometry:
            state.base_pos[:] = _xyz(odometry.pose.pose.position)
            state.base_lin_vel[:] = state.to_world(np.array(_xyz(odometry.twist.twist.linear)))
        return state if np.isfinite(state.qpos).all() else None

    def _keep(self, kind: type, raw: bytes) -> None:
        self._raw[kind] = raw

    def _latest(self, kind: type) -> Any:
        return deserialize_message(self._raw[kind], kind)

    def _on_status(self, status: DiagnosticStatus) -> None:
        values = {pair.key: pair.value for pair in status.values}
        if (state := values.get("state")) in ("queued", "running"):
            self.task = values
        elif values.get("id") == self.task.get("id"):
            self.task = {}
        if state != "superseded":
            self.notice = status.message and f"{state}: {status.message}"


def _xyz(vector: Any) -> tuple[float, float, float]:
    return vector.x, vector.y, vector.z
