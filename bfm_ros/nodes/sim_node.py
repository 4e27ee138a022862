"""sim_node: a MuJoCo robot in real time, behind the same topics as a real robot's driver."""

import array
import json
import time
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point, Quaternion, Vector3
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Header, String

from bfm_ros.arrays import Array
from bfm_ros.control.watchdog import CommandWatchdog
from bfm_ros.model.bundle import Bundle
from bfm_ros.nodes.base import LATCHED, LATEST, BfmNode, status
from bfm_ros.nodes.parameters import SimParameters
from bfm_ros.sim.plant import Plant
from bfm_ros.sim.viewer import Viewer

_STATES_PER_TICK = 2  # messages cost more CPU than the physics does


class SimNode(BfmNode[SimParameters]):
    def __init__(self) -> None:
        super().__init__("sim_node", SimParameters)
        settings, bundle = self.settings, Bundle(self.settings.model)
        self._joints, self._plant = bundle.robot.joint_names, Plant(bundle, mjcf=settings.mjcf)
        self._watchdog = CommandWatchdog(bundle.robot, settings.command_timeout)
        self._steps = max(1, round(1 / (_STATES_PER_TICK * bundle.manifest.control_rate * bundle.robot.timestep)))
        self._period = self._steps * bundle.robot.timestep
        self._mode, self._error, self._rng = "damping", "", np.random.default_rng(0)
        self._periods, self._counted_since = 0, time.monotonic()
        self._reset()
        self._viewer = Viewer(self._plant, settings.viewer_host, settings.viewer_port) if settings.viewer else None
        if self._viewer:
            self.get_logger().info(f"the viewer is at {self._viewer.url}")

        self._joint_states = self.create_publisher(JointState, "joint_states", qos_profile_sensor_data)
        self._imu = self.create_publisher(Imu, "imu/data", qos_profile_sensor_data)
        self._odometry = self.create_publisher(Odometry, "odom", LATEST)
        self._sim_clock = self.create_publisher(Clock, "clock", LATEST) if settings.publish_clock else None
        self._status = self.create_publisher(DiagnosticStatus, "driver/status", LATCHED)
        self.create_subscription(JointState, "joint_commands", self._on_command, LATEST)
        self.create_subscription(String, "bfm/mode", self._on_mode, LATCHED)
        self.create_subscription(String, "bfm/model_info", self._on_model_info, LATCHED)
        self.create_estop_subscription(lambda message: self._watchdog.on_estop(message.data))
        self.create_trigger("sim/reset", self._reset)
        self.create_trigger("sim/push", self._push)
        self.create_timer(self._period, self._step, clock=self.steady)
        self.create_timer(0.2, self._publish_status, clock=self.steady)

    def diagnose(self) -> tuple[bytes, str, dict[str, Any]]:
        now = time.monotonic()
        speed, self._periods, self._counted_since = self._periods * self._period / (now - self._counted_since), 0, now
        level = DiagnosticStatus.ERROR if self._error else DiagnosticStatus.OK
        return level, self._error or "running", {"real_time_factor": speed}

    def close(self) -> None:
        if self._viewer:
            self._viewer.close()

    def _step(self) -> None:
        self._plant.command(self._watchdog.targets(self._plant.time))
        self._plant.advance(self._steps)
        if self._plant.diverged[0]:
            self.get_logger().error("the simulation diverged, and was reset")
            self._reset()
        self._periods += 1
        self._publish_state()
        if self._watchdog.error != self._error:
            self._error = self._watchdog.error
            self._publish_status()
            if self._error:
                self.get_logger().error(f"damping: {self._error}")

    def _publish_state(self) -> None:
        states = self._plant.states
        if self._sim_clock:
            seconds, nanoseconds = divmod(round(self._plant.time * 1e6) * 1000, 10**9)
            stamp = Time(sec=seconds, nanosec=nanoseconds)
        else:
            stamp = self.get_clock().now().to_msg()
        joints = JointState(header=Header(stamp=stamp), name=self._joints)
        columns = (states.joint_pos, states.joint_vel, self._plant.torque)
        joints.position, joints.velocity, joints.effort = (array.array("d", values.tobytes()) for values in columns)
        self._joint_states.publish(joints)

        w, x, y, z = states.base_quat[0].tolist()
        imu = Imu(header=Header(stamp=stamp, frame_id="imu_link"), orientation=Quaternion(w=w, x=x, y=y, z=z))
        imu.angular_velocity = _vector(states.base_ang_vel[0])
        imu.linear_acceleration_covariance[0] = -1  # not measured
        self._imu.publish(imu)
        if self._sim_clock:  # after the state, so that a tick which the clock sets off finds that state
            self._sim_clock.publish(Clock(clock=stamp))

        if self._odometry.get_subscription_count():
            odometry = Odometry(header=Header(stamp=stamp, frame_id="odom"), child_frame_id="base_link")
            pose, twist = odometry.pose.pose, odometry.twist.twist
            pose.position, pose.orientation = _vector(states.base_pos[0], Point), imu.orientation
            twist.linear = _vector(Rotation.from_quat((x, y, z, w)).apply(states.base_lin_vel[0], inverse=True))
            twist.angular = imu.angular_velocity
            self._odometry.publish(odometry)

    def _publish_status(self) -> None:
        level = DiagnosticStatus.ERROR if self._error else DiagnosticStatus.OK
        self._status.publish(status("sim_node", level, self._error, {}))

    def _on_command(self, message: JointState) -> None:
        self._watchdog.on_command(message.name, message.position, self._plant.states.joint_pos[0], self._plant.time)

    def _on_mode(self, message: String) -> None:
        self._mode = message.data
        if self._mode in ("ramping", "active"):
            self._plant.set_gantry(held=self._mode == "ramping")

    def _on_model_info(self, message: String) -> None:
        try:
            info = json.loads(message.data)
            order = [info["joints"].index(name) for name in self._joints]
            self._plant.kp, self._plant.kd = np.array([info["kp"], info["kd"]], float)[:, order]
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            self.get_logger().error(f"bfm/model_info does not give gains for this robot: {error!r}")

    def _reset(self) -> str:
        held = self._mode != "active" or bool(self._watchdog.error)
        self._plant.reset()
        self._plant.set_gantry(held)
        return f"the robot is at the origin, {'on the gantry' if held else 'standing'}"

    def _push(self) -> str:
        angle = self._rng.uniform(0, 2 * np.pi)
        velocity = self.settings.push_speed * np.array([np.cos(angle), np.sin(angle), 0])
        self._plant.push(velocity)
        return f"pushed by ({velocity[0]:.2f}, {velocity[1]:.2f}) m/s"


def _vector(values: Array, kind: type = Vector3) -> Any:
    x, y, z = values.tolist()
    return kind(x=x, y=y, z=z)
