"""policy_node's subscriptions to a driver."""

from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu, JointState

from bfm_ros.control.faults import Fault, Severity, Source
from bfm_ros.control.readings import IMU, JOINTS, ODOMETRY, Readings
from bfm_ros.ros.base import SENSOR, SHARED_SENSOR, BfmNode

_SOURCES = {source.value: source for source in Source}


def listen_to_sensors(node: BfmNode[Any], readings: Readings, odometry: bool) -> None:
    """Keeps `readings` up to date."""

    def on_joints(message: JointState) -> None:
        readings.on_joints(message.name, message.position, message.velocity, node.now())

    def on_imu(message: Imu) -> None:
        quat = message.orientation
        gyro = message.angular_velocity
        absent = message.orientation_covariance[0] == -1
        orientation = None if absent else (quat.w, quat.x, quat.y, quat.z)
        readings.on_imu(orientation, (gyro.x, gyro.y, gyro.z), message.header.frame_id, node.now())

    def on_odometry(message: Odometry) -> None:
        position = message.pose.pose.position
        velocity = message.twist.twist.linear
        readings.on_odometry((position.x, position.y, position.z), (velocity.x, velocity.y, velocity.z), node.now())

    node.create_subscription(JointState, JOINTS, on_joints, SHARED_SENSOR)
    node.create_subscription(Imu, IMU, on_imu, SENSOR)
    if odometry:
        node.create_subscription(Odometry, ODOMETRY, on_odometry, SENSOR)


def driver_fault(status: DiagnosticStatus) -> Fault | None:
    """What a message on `driver/status` means. Any driver's ERROR damps, and ours may grade a WARN further."""
    values = {pair.key: pair.value for pair in status.values}
    source = _SOURCES.get(values.get("source", ""), Source.DRIVER)
    remedy = values.get("remedy") or "read the driver's log"
    if status.level == DiagnosticStatus.ERROR:
        source = Source.DRIVER if source is Source.FALL else source  # bfm/get_up must not pass over it
        return Fault(source, Severity.DAMP, f"the driver reports an error: {status.message}", remedy)
    if status.level == DiagnosticStatus.WARN:
        grades = {"block": Severity.BLOCK, "cancel": Severity.CANCEL}
        severity = grades.get(values.get("severity", ""), Severity.WARN)
        return Fault(source, severity, f"the driver warns: {status.message}", remedy)
    return None
