"""What the nodes that show the robot share: its state and the other nodes' statuses, from the public topics."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import QoSProfile
from sensor_msgs.msg import Imu, JointState

from bfm_ros.model.bundle import Bundle
from bfm_ros.ros.base import SENSOR, SHARED_SENSOR, BfmNode, Inbox
from bfm_ros.ros.parameters import Parameters
from bfm_ros.tasking.status import Level
from bfm_ros.viewer.robot import MeasuredPose
from bfm_ros.viewer.status import Status

_SENSOR_SILENCE = 0.7  # s without a usable message, after which the last one is no longer shown
_POLL_PERIOD = 0.2  # s. Messages are dated when they are read, so they are read even while nobody is looking
_LEVELS = {DiagnosticStatus.OK: Level.OK, DiagnosticStatus.WARN: Level.WARN}

P = TypeVar("P", bound=Parameters)


class _Sensor:
    """One topic's latest message that is `usable`."""

    def __init__(self, node: Node, kind: type, topic: str, qos: QoSProfile, usable: Callable[[Any], bool]) -> None:
        self._inbox = Inbox(node, kind, topic, qos)
        self._usable = usable
        self._message = None
        self._heard = -np.inf  # s

    def latest(self) -> Any:
        """None once it is old."""
        now = time.monotonic()
        if message := next(filter(self._usable, reversed(self._inbox.take())), None):
            self._message = message
            self._heard = now
        return self._message if now - self._heard < _SENSOR_SILENCE else None


class MonitorNode(BfmNode[P]):
    """A node that watches the robot. It dates what it hears on the steady clock, which no dead simulator stops."""

    def __init__(self, name: str, schema: type[P]) -> None:
        super().__init__(name, schema)
        self.bundle = Bundle(self.settings.model)
        self._sensors = (
            _Sensor(self, JointState, "joint_states", SHARED_SENSOR, self._has_every_joint),
            _Sensor(self, Imu, "imu/data", SENSOR, lambda imu: _is_rotation(imu.orientation)),
            _Sensor(self, Odometry, "odom", SENSOR, _has_pose),
        )
        self.create_timer(_POLL_PERIOD, self._read_sensors, clock=self.steady)

    def diagnose(self) -> tuple[bytes, str, dict[str, Any]]:
        """Whether there is a robot to show."""
        return (
            (DiagnosticStatus.OK, "ready", {})
            if self.measured_pose()
            else (DiagnosticStatus.WARN, "no robot state", {})
        )

    def listen(self, topic: str, callback: Callable[[Status], None], qos: QoSProfile | int) -> None:
        """Subscribes to a topic of DiagnosticStatus."""

        def on_message(message: DiagnosticStatus) -> None:
            values = {pair.key: pair.value for pair in message.values}
            callback(Status(_LEVELS.get(message.level, Level.ERROR), message.message, values, time.monotonic()))

        self.create_subscription(DiagnosticStatus, topic, on_message, qos)

    def measured_pose(self) -> MeasuredPose | None:
        """The robot's pose, or None unless joint states and the IMU are arriving."""
        joints, imu, odometry = self._read_sensors()
        if not (joints and imu):
            return None
        base = odometry.pose.pose if odometry else imu
        position = _xyz(base.position) if odometry else None
        return MeasuredPose.of(
            self.bundle.kinematics, np.array(self._angles(joints)), _wxyz(base.orientation), position
        )

    def _read_sensors(self) -> list[Any]:
        return [sensor.latest() for sensor in self._sensors]

    def _angles(self, joints: JointState) -> list[float]:
        by_name = dict(zip(joints.name, joints.position, strict=False))
        return [by_name.get(name, np.nan) for name in self.bundle.robot.joint_names]

    def _has_every_joint(self, joints: JointState) -> bool:
        return bool(np.isfinite(self._angles(joints)).all())


def _has_pose(odometry: Odometry) -> bool:
    pose = odometry.pose.pose
    return bool(np.isfinite(_xyz(pose.position)).all()) and _is_rotation(pose.orientation)


def _is_rotation(quaternion: Any) -> bool:
    return bool(0.5 < np.linalg.norm(_wxyz(quaternion)) < 2)


def _xyz(vector: Any) -> tuple[float, float, float]:
    return vector.x, vector.y, vector.z


def _wxyz(quaternion: Any) -> tuple[float, float, float, float]:
    return quaternion.w, *_xyz(quaternion)
