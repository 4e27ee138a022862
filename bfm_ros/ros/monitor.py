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

from bfm_ros.arrays import Array
from bfm_ros.control.readings import JointMatcher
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


class _Joints:
    """Each joint's latest finite angle. A driver may spread its joints over several messages."""

    def __init__(self, node: Node, names: list[str]) -> None:
        self._inbox = Inbox(node, JointState, "joint_states", SHARED_SENSOR)
        self._match = JointMatcher(names)
        self._angles = np.zeros(len(names))  # rad
        self._heard = np.full(len(names), -np.inf)  # s

    def latest(self) -> Array | None:
        """None once any is old."""
        now = time.monotonic()
        for message in self._inbox.take():
            ours, theirs = self._match(message.name)
            if len(message.position) != len(message.name):
                continue
            angles = np.asarray(message.position)[theirs]
            if np.isfinite(angles).all():
                self._angles[ours] = angles
                self._heard[ours] = now
        return self._angles if now - self._heard.min() < _SENSOR_SILENCE else None


class MonitorNode(BfmNode[P]):
    """A node that watches the robot. It dates what it hears on the steady clock, which no dead simulator stops."""

    def __init__(self, name: str, schema: type[P]) -> None:
        super().__init__(name, schema)
        self.bundle = Bundle(self.settings.model)
        self._sensors = (
            _Joints(self, self.bundle.robot.joint_names),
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
        self.create_subscription(DiagnosticStatus, topic, lambda message: callback(read_status(message)), qos)

    def measured_pose(self) -> MeasuredPose | None:
        """The robot's pose, or None unless joint states and the IMU are arriving."""
        angles, imu, odometry = self._read_sensors()
        if angles is None or not imu:
            return None
        base = odometry.pose.pose if odometry else imu
        position = _xyz(base.position) if odometry else None
        return MeasuredPose.of(self.bundle.kinematics, angles, _wxyz(base.orientation), position)

    def _read_sensors(self) -> list[Any]:
        return [sensor.latest() for sensor in self._sensors]


def read_status(message: DiagnosticStatus) -> Status:
    """A message that has just arrived."""
    values = {pair.key: pair.value for pair in message.values}
    return Status(_LEVELS.get(message.level, Level.ERROR), message.message, values, time.monotonic())


def _has_pose(odometry: Odometry) -> bool:
    pose = odometry.pose.pose
    return bool(np.isfinite(_xyz(pose.position)).all()) and _is_rotation(pose.orientation)


def _is_rotation(quaternion: Any) -> bool:
    return bool(0.5 < np.linalg.norm(_wxyz(quaternion)) < 2)


def _xyz(vector: Any) -> tuple[float, float, float]:
    return vector.x, vector.y, vector.z


def _wxyz(quaternion: Any) -> tuple[float, float, float, float]:
    return quaternion.w, *_xyz(quaternion)
