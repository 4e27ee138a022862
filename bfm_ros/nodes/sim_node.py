"""sim_node: a MuJoCo robot in real time, behind the same topics as a real robot's driver."""

import json
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock
from std_msgs.msg import String
from visualization_msgs.msg import MarkerArray

from bfm_ros.control.modes import Mode
from bfm_ros.model.bundle import Bundle
from bfm_ros.nodes.driver import DriverNode
from bfm_ros.ros.base import LATCHED, LATEST, RateMeter
from bfm_ros.ros.markers import OBSTACLES, markers_of
from bfm_ros.ros.odometry import BaseBroadcaster, odometry_message
from bfm_ros.ros.parameters import SimParameters
from bfm_ros.sim.plant import Plant
from bfm_ros.viewer.figure import homogeneous, obstacles

_LEAD = 4  # half periods that the physics may run past the latest command, before it waits for the next
# s that it then waits, once, for a policy that a busy computer has held up. They are counted in this node's own
# cycles, so a time for which it was held up itself does not count against the policy.
_PATIENCE = 0.5
_OBSTACLES_PERIOD = 0.2  # s
_MOVED = 0.002  # m and rad


class SimNode(DriverNode[SimParameters]):
    """Steps each control period in two halves, so that a command takes effect half a period after its state."""

    def __init__(self) -> None:
        super().__init__("sim_node", SimParameters)
        settings = self.settings
        bundle = Bundle(settings.model)
        self._plant = Plant(bundle, mjcf=settings.mjcf)
        self._period = 1 / bundle.manifest.control_rate  # s
        steps = round(self._period / bundle.robot.timestep)
        self._half_steps = (steps // 2, steps - steps // 2)
        self._half = 0  # of the period, which is stepped next
        self._lead = 0  # half periods since the latest command
        self._waited = 0.0  # s
        self._policy_balances = False
        self._rng = np.random.default_rng(0)
        self._rate = RateMeter()

        self.connect(bundle.robot.joint_names)
        self.motor_loads.peak_torques = bundle.robot.column("effort_limit")
        self.watchdog.on_model(json.dumps(bundle.info()))  # until bfm/model_info gives the policy's
        self._reset()
        self._odometry = self.create_publisher(Odometry, "odom", LATEST)
        self._sim_clock = self.create_publisher(Clock, "clock", LATEST) if settings.publish_clock else None
        self._broadcaster = BaseBroadcaster(self, bundle.kinematics.link_names[0])
        self.create_subscription(String, "bfm/mode", self._on_mode, LATCHED)
        self.create_trigger("sim/reset", self._reset)
        self.create_trigger("sim/push", self._push)
        self._obstacles = obstacles(self._plant.model, self._plant.base)
        self._obstacle_poses = np.empty(0)  # as last published
        self._markers = self.create_publisher(MarkerArray, OBSTACLES, LATCHED)
        self.create_timer(_OBSTACLES_PERIOD, self._publish_obstacles, clock=self.steady)
        self.create_timer(self._period / 2, self._step, clock=self.steady)
        if not self._sim_clock:  # policy_node would take a late step for a silent robot
            self.raise_priority(settings.realtime_priority)

    def diagnose(self) -> tuple[bytes, str, dict[str, Any]]:
        """The driver's status, with the speed of simulated time."""
        level, message, values = super().diagnose()
        return level, message, values | {"real_time_factor": self._rate.read() * self._period / 2}

    @property
    def _free(self) -> bool:
        """Whether the policy is balancing the robot, so that it needs no gantry."""
        return self._policy_balances and self.watchdog.targets(self._plant.time) is not None

    @property
    def _waiting(self) -> bool:
        """Whether to hold time still, because a policy that ticks on our clock may not have heard it."""
        return bool(self._sim_clock) and self._lead == _LEAD and self._waited < _PATIENCE

    def _step(self) -> None:
        if self.read_commands(self._plant.states.joint_pos[0], self._plant.time):
            self._lead = 0
        targets = self.watchdog.targets(self._plant.time)
        if targets is None:
            self._plant.command(None)
        elif self._waiting:
            self._waited += self._period / 2
            self._publish()
            return
        else:
            self._plant.command(targets, self.watchdog.kp, self.watchdog.kd)
        if self._free:
            self._plant.set_gantry(held=False)

        self._plant.advance(self._half_steps[self._half])
        self._half = 1 - self._half
        self._lead += 1
        self._waited = 0.0
        self._rate.count()
        if self._plant.diverged[0]:
            self.get_logger().error("the simulation diverged, and was reset")
            self._reset()
        # Messages cost more than the physics. A policy that follows our clock ticks just after each, and needs no more.
        if self._half == 0 or not self._sim_clock:
            self._publish()
        self.report()

    def _publish(self) -> None:
        state = self._plant.states
        stamp = self._stamp()
        joints = (state.joint_pos, state.joint_vel, self._plant.torque)
        self.publish_state(stamp, joints, state.base_quat[0], state.base_ang_vel[0], accel=None)
        odometry = odometry_message(state, stamp)
        self._odometry.publish(odometry)
        self._broadcaster.send(odometry)
        if self._sim_clock:  # after the state, so that a tick which the clock sets off finds that state
            self._sim_clock.publish(Clock(clock=stamp))

    def _publish_obstacles(self) -> None:
        """At first, and whenever one has moved."""
        poses = homogeneous(*self._plant.geom_poses([*self._obstacles]))
        if poses.shape == self._obstacle_poses.shape and np.allclose(poses, self._obstacle_poses, atol=_MOVED):
            return
        self._obstacle_poses = poses
        pairs = zip(self._obstacles.values(), poses, strict=True)
        markers = [item for shape, pose in pairs for item in markers_of("obstacles", shape, pose)]
        for index, item in enumerate(markers):
            item.id = index
        self._markers.publish(MarkerArray(markers=markers))

    def _stamp(self) -> Time:
        if not self._sim_clock:
            return self.get_clock().now().to_msg()
        # In whole periods of the policy's timer, which would skip a tick if the clock fell a nanosecond short.
        seconds, nanoseconds = divmod(round(self._plant.time / self._period) * int(self._period * 1e9), 10**9)
        return Time(sec=seconds, nanosec=nanoseconds)

    def _on_mode(self, message: String) -> None:
        self._policy_balances = message.data in (Mode.RISING, Mode.ACTIVE)
        if message.data == Mode.RAMPING:
            self._plant.set_gantry(held=True)

    def _reset(self) -> str:
        held = not self._free
        self._plant.reset()
        self._half = 0
        self._plant.set_gantry(held)
        return f"the robot is at the origin, {'on the gantry' if held else 'standing'}"

    def _push(self) -> str:
        angle = self._rng.uniform(0, 2 * np.pi)
        velocity = self.settings.push_speed * np.array([np.cos(angle), np.sin(angle), 0])
        self._plant.push(velocity)
        return f"pushed by ({velocity[0]:.2f}, {velocity[1]:.2f}) m/s"
