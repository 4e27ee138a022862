"""What every driver does: it publishes the robot's state and its own status, and guards the commands that it gets."""

import array
import json
from collections.abc import Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.qos import QoSProfile
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Header, String

from bfm_ros.arrays import Array
from bfm_ros.control.faults import Fault, Severity, gravest
from bfm_ros.drivers.motors import MotorLoads, Thermostat
from bfm_ros.drivers.watchdog import CommandWatchdog
from bfm_ros.ros.base import LATCHED, LATEST, BfmNode, Inbox, fault_values, quaternion, status, vector
from bfm_ros.ros.estop import EstopListener
from bfm_ros.ros.parameters import DriverParameters

_HEARTBEAT = 0.2  # s between repeats of the status
_MOTORS_PERIOD = 1.0  # s between reports of the motors
_STATE = QoSProfile(depth=5)  # reliable, or MoveIt would hear nothing. No subscriber can hold it up
_COMMANDS = QoSProfile(depth=5)  # so that a second sender's commands cannot crowd out the first's

P = TypeVar("P", bound=DriverParameters)


class DriverNode(BfmNode[P]):
    """A subclass calls `connect`. Each cycle it calls `read_commands`, and applies the `watchdog`'s targets."""

    def connect(self, joints: Sequence[str]) -> None:
        """Opens the driver's topics, once the subclass knows its joints."""
        self.joints = list(joints)
        self.watchdog = CommandWatchdog(joints, self.settings.command_timeout)
        self.motor_loads = MotorLoads(joints)  # a subclass sets its `peak_torques`
        self.thermostat: Thermostat | None = None  # and this, which it feeds, if its motors have thermometers
        self._told = self.watchdog.faults
        self._joint_states = self.create_publisher(JointState, "joint_states", _STATE)
        self._imu = self.create_publisher(Imu, "imu/data", _STATE)
        self._status = self.create_publisher(DiagnosticStatus, "driver/status", LATCHED)
        self._motors = self.create_publisher(DiagnosticArray, "driver/motors", LATEST)
        self._commands = Inbox(self, JointState, "joint_commands", _COMMANDS)
        self.create_subscription(String, "bfm/model_info", lambda text: self.watchdog.on_model(text.data), LATCHED)
        self._estop = EstopListener(self, partial(self.watchdog.set_alarm, "estop"))
        self.create_timer(_HEARTBEAT, self._heartbeat, clock=self.steady)
        self.create_timer(_MOTORS_PERIOD, self._publish_motors, clock=self.steady)

    def diagnose(self) -> tuple[bytes, str, dict[str, Any]]:
        """The status, with every fault, and the highest load and temperature where those are known."""
        level, message, values = self.health()
        values["faults"] = json.dumps(
            [{"reason": fault.reason, **fault_values(fault)} for fault in self.watchdog.faults]
        )
        if (loads := self.motor_loads.loads) is not None:
            values |= {"highest_load": float(loads.max()), "most_loaded_motor": self.joints[loads.argmax()]}
        if sensors := self._temperatures():
            hottest = np.max(list(sensors.values()), axis=0)
            values |= {"hottest_motor_c": int(hottest.max()), "hottest_motor": self.joints[hottest.argmax()]}
        return level, message, values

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
        if worst and worst.severity is Severity.DAMP:
            faults = [worst]
        return _level(worst), "; ".join(fault.reason for fault in faults) or "ready", values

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
        self.motor_loads.update(joints[2].ravel(), stamp.sec + stamp.nanosec / 1e9)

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
        self.watchdog.set_alarm("load", self.motor_loads.check())
        self._publish_status()

    def _temperatures(self) -> dict[str, Array]:
        """(joints,) in C for each of a motor's sensors that has been read."""
        if not self.thermostat or self.thermostat.temperatures is None:
            return {}
        return dict(zip(self.thermostat.sensors, self.thermostat.temperatures.T, strict=True))

    def _publish_motors(self) -> None:
        if not self._motors.get_subscription_count():
            return
        columns = {"rms_torque_nm": self.motor_loads.torques}
        if (loads := self.motor_loads.loads) is not None:
            columns["load"] = loads
        columns |= {f"{sensor}_c": values for sensor, values in self._temperatures().items()}
        message = DiagnosticArray(header=Header(stamp=self.get_clock().now().to_msg()))
        for index, joint in enumerate(self.joints):
            trouble = gravest(
                filter(None, (judge.fault(index) for judge in (self.thermostat, self.motor_loads) if judge))
            )
            values = {key: column[index].item() for key, column in columns.items()}
            message.status.append(status(joint, _level(trouble), trouble.reason if trouble else "", values))
        self._motors.publish(message)

    def _publish_status(self) -> None:
        self._status.publish(status(self.get_name(), *self.health()))


def _kind(fault: Fault) -> tuple[str, Severity]:
    return fault.source, fault.severity


def _level(fault: Fault | None) -> bytes:
    if not fault:
        return DiagnosticStatus.OK
    return DiagnosticStatus.ERROR if fault.severity is Severity.DAMP else DiagnosticStatus.WARN
