"""unitree_bridge: the driver of a real G1 or Go2."""

import time
from typing import Any

from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_srvs.srv import Trigger

from bfm_ros.control.faults import Fault, Severity, Source
from bfm_ros.drivers.unitree.codec import COMMAND_TOPIC, REQUEST_TOPIC, RESPONSE_TOPIC, STATE_TOPIC
from bfm_ros.drivers.unitree.g1 import G1
from bfm_ros.drivers.unitree.go2 import Go2
from bfm_ros.drivers.unitree.link import Link
from bfm_ros.drivers.unitree.switcher import MotionSwitcher
from bfm_ros.errors import ConfigError, ControlError
from bfm_ros.nodes.driver import DriverNode
from bfm_ros.ros.base import LATEST, SHARED_SENSOR, Inbox, RateMeter
from bfm_ros.ros.parameters import BridgeParameters
from bfm_ros.ros.unitree_messages import message_types

_MACHINES = {machine.name: machine for machine in (G1(), Go2())}

# Waking rclpy's executor costs several times as much as checking a state, so each cycle takes all that have come.
_CYCLE = 0.004  # s
_STATE_PERIOD = 0.0075  # s at least between joint states, so that the 500 Hz stream does not load policy_node
_SURVEY_PERIOD = 0.5  # s between questions to the motion switcher, and between counts of /lowcmd
_BACKLOG = QoSProfile(depth=500, reliability=ReliabilityPolicy.BEST_EFFORT)  # a second of either stream


class UnitreeBridge(DriverNode[BridgeParameters]):
    """Connects a `Link` and a `MotionSwitcher` to Unitree's topics."""

    def __init__(self) -> None:
        super().__init__("unitree_bridge", BridgeParameters)
        settings = self.settings
        if self.clock is not self.steady:
            raise ConfigError("use_sim_time must be false: a real robot's watchdogs cannot wait for a clock topic")
        machine = _MACHINES[settings.robot]
        self._types = types = message_types(machine.low_cmd.package)
        self.connect(machine.joints)
        self._link = Link(
            machine, self.watchdog, settings.state_timeout, settings.max_temperature, settings.require_remote
        )
        self.thermostat = self._link.thermostat
        self._switcher = MotionSwitcher(machine, self._ask_switcher, settings.require_motion_switcher)
        self._forwarded = 0.0  # s
        self._sent_since_survey = 0
        self._state_rate = RateMeter()
        self._command_rate = RateMeter()
        self._realtime = self.raise_priority(settings.realtime_priority)
        self._follow_switcher()

        self._states = Inbox(self, types.low_state, STATE_TOPIC, _BACKLOG, raw=True)
        self._lowcmd = None if settings.dry_run else self.create_publisher(types.low_cmd, COMMAND_TOPIC, LATEST)
        self._all_commands = None if settings.dry_run else Inbox(self, types.low_cmd, COMMAND_TOPIC, _BACKLOG, raw=True)
        self._requests = self.create_publisher(types.request, REQUEST_TOPIC, 10)
        self.create_subscription(types.response, RESPONSE_TOPIC, self._on_response, SHARED_SENSOR)
        self._triggers = {name: self.create_client(Trigger, f"bfm/{name}") for name in ("arm", "start", "stop")}
        self.create_trigger(f"{machine.name}/release", self._release)
        self.create_timer(_CYCLE, self._cycle, clock=self.steady)
        self.create_timer(_SURVEY_PERIOD, self._survey, clock=self.steady)

    def diagnose(self) -> tuple[bytes, str, dict[str, Any]]:
        """The driver's status, with the rates of both streams."""
        level, message, values = super().diagnose()
        values |= {
            "lowstate_hz": self._state_rate.read(),
            "lowcmd_hz": self._command_rate.read(),
            "damaged_states": self._link.dropped,
            "realtime": self._realtime,
            "dry_run": self.settings.dry_run,
        }
        return level, message, values

    def close(self) -> None:
        """Damps the robot."""
        self.watchdog.set_alarm("exit", Fault(Source.DRIVER, Severity.DAMP, "the bridge has stopped", "start it again"))
        for _ in range(10):  # several, so that one is heard before the process has gone
            self._send(time.monotonic())
            time.sleep(0.01)

    def _cycle(self) -> None:
        """It reads before it judges silence, so a stall of this process is not taken for one of the robot."""
        now = time.monotonic()
        fresh = False
        requests = []
        for raw in self._states.take():
            if (pressed := self._link.on_state(raw, now)) is not None:
                fresh = True
                requests += pressed
                self._state_rate.count()
        self._link.check_silence(now)
        self.read_commands(self._link.motors["q"], now)
        self._send(now)
        for name in requests:
            self._call(name)
        if fresh and now - self._forwarded >= _STATE_PERIOD:
            self._forwarded = now
            self._forward_state()

    def _send(self, now: float) -> None:
        command = self._link.command(self.watchdog.targets(now))
        if command and self._lowcmd:
            self._lowcmd.publish(command)
            self._sent_since_survey += 1
            self._command_rate.count()
        self.report()

    def _forward_state(self) -> None:
        motors = self._link.motors
        imu = self._link.imu
        joints = (motors["q"], motors["dq"], motors["tau_est"])
        stamp = self.get_clock().now().to_msg()
        self.publish_state(stamp, joints, imu["quaternion"], imu["gyroscope"], imu["accelerometer"])

    def _call(self, name: str) -> None:
        if not self._triggers[name].service_is_ready():
            self.get_logger().warning(f"the remote asked for bfm/{name}, but policy_node is not there")
            return
        future = self._triggers[name].call_async(Trigger.Request())
        future.add_done_callback(lambda done: self.get_logger().info(f"remote: {done.result().message}"))

    def _survey(self) -> None:
        now = time.monotonic()
        self._switcher.poll(now)
        self._follow_switcher()
        self.motor_loads.peak_torques = self._link.peak_torques
        if not self.settings.allow_hands:
            self._link.check_hands(lambda topic: self.count_publishers(topic) > 0)
        if self._all_commands:
            self._link.check_senders(self._sent_since_survey, len(self._all_commands.take()), now)
            self._sent_since_survey = 0

    def _ask_switcher(self, request_id: int, call: int) -> None:
        request = self._types.request(parameter="{}")
        request.header.identity.id = request_id
        request.header.identity.api_id = call
        self._requests.publish(request)

    def _on_response(self, response: Any) -> None:
        try:
            self._switcher.on_response(response.header.identity.id, response.header.status.code, response.data)
        except ValueError:
            self.get_logger().warning(f"the motion switcher said {response.data!r:.100}", throttle_duration_sec=5)
        self._follow_switcher()

    def _follow_switcher(self) -> None:
        self._link.released = self._switcher.released
        self.watchdog.set_alarm("unitree", None if self.settings.dry_run else self._switcher.fault)

    def _release(self) -> str:
        if self.settings.dry_run:
            raise ControlError("a dry run leaves Unitree's own controller alone")
        self._switcher.release(time.monotonic())
        return "asked Unitree's controller to stop; driver/status clears once it has, or says why it has not"
