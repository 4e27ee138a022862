"""What every driver does: it publishes the robot's state and its own status, and guards the commands that it gets."""

import array
from collections.abc import Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Header, String

from bfm_ros.arrays import Array
from bfm_ros.control.faults import Fault, Severity, gravest
from bfm_ros.drivers.watchdog import CommandWatchdog
from bfm_ros.ros.base import LATCHED, BfmNode, Inbox, fault_values, quaternion, status, vector
from bfm_ros.ros.estop import EstopListener
from bfm_ros.ros.parameters import DriverParameters

_HEARTBEAT = 0.2  # s between repeats of the status
_COMMANDS = QoSProfile(depth=5)  # so that a second sender's commands cannot crowd out the first's

P = TypeVar("P", bound=DriverParameters)


class DriverNode(BfmNode[P]):
    """A subclass calls `connect`. Each cycle it calls `read_commands`, and applies the `watchdog`'s targets."""

    def connect(self, joints: Sequence[str]) -> None:
        """Opens the driver's topics, once the subclass knows its joints."""
        self.joints = list(joints)
        self.watchdog = CommandWatchdog(joints, self.settings.command_timeout)
        self._told = self.watchdog.faults
        self._joint_states = self.create_publisher(JointState, "joint_states", qos_profile_sensor_data)
        self._imu = self.create_publisher(Imu, "imu/data", qos_profile_sensor_data)
        self._status = self.create_publisher(DiagnosticStatus, "driver/status", LATCHED)
        self._commands = Inbox(self, JointState, "joint_commands", _COMMANDS)
        self.create_subscription(String, "bfm/model_info", lambda text: self.watchdog.on_model(text.data), LATCHED)
        self._estop = EstopListener(self, partial(self.watchdog.set_alarm, "estop"))
        self.create_timer(_HEARTBEAT, self._heartbeat, clock=self.steady)

    def read_commands(self, measured: Array, now: float) -> bool:
        """Passes what has come to the watchdog, with the pose (rad) and the time (s). Returns whether anything had."""
        commands = self._commands.take()
        for command in commands:
            self.watchdog.on_command(command.name, command.position, measured, now, command.header.frame_id)
        return bool(commands)

    def health(self) -> tuple[bytes, str, dict[str, Any]]:
        """The level, message and values of `driver/status`."""
        faults = self.watchdog.faults
        worst = gravest(faults)
        values = fault_values(worst) | {"estop": self._estop.reason}
        if not worst:
            return DiagnosticStatus.OK, "ready", values
        if worst.severity is Severity.DAMP:
            return DiagnosticStatus.ERROR, worst.reason, values
        return DiagnosticStatus.WARN, "; ".join(fault.reason for fault in faults), values

    def report(self) -> None:
        """Publishes the status at once, if it has changed. Call it after the servos have their command."""
        faults = self.watchdog.faults
        if faults == self._told:
            return
        self._publish_status()
        for fault in faults:
            if _kind(fault) not in map(_kind, self._told):
                response = "damping: " if fault.severity is Severity.DAMP else ""
                self.get_logger().warning(f"{response}{fault.reason}")
        self._told = faults

    def publish_state(self, stamp: Time, joints: Sequence[Array], quat: Array, gyro: Array, accel: Array | None) -> Imu:
        """`joints` is the positions, the speeds and the torques. `quat` is w, x, y, z. All is in SI units."""
        message = JointState(header=Header(stamp=stamp), name=self.joints)
        columns = (array.array("d", values.astype(np.float64).tobytes()) for values in joints)
        message.position, message.velocity, message.effort = columns
        self._joint_states.publish(message)

        imu = Imu(header=Header(stamp=stamp, frame_id="imu_link"), orientation=quaternion(quat))
        imu.angular_velocity = vector(gyro)
        if accel is None:
            imu.linear_acceleration_covariance[0] = -1
        else:
            imu.linear_acceleration = vector(accel)
        self._imu.publish(imu)
        return imu

    def _heartbeat(self) -> None:
        self._estop.poll()
        self._publish_status()

    def _publish_status(self) -> None:
        self._status.publish(status(self.get_name(), *self.health()))


def _kind(fault: Fault) -> tuple[str, Severity]:
    return fault.source, fault.severity
