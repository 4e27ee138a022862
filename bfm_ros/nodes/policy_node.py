"""policy_node: the robot's state in, joint commands out, at the control rate."""

import array
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pydantic
from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import JointState, Joy
from std_msgs.msg import String

from bfm_ros.arrays import Array
from bfm_ros.control.autostart import Autostart
from bfm_ros.control.faults import Fault, Severity, Source
from bfm_ros.control.modes import Mode
from bfm_ros.control.readings import JOINTS, Readings
from bfm_ros.control.supervisor import Supervisor
from bfm_ros.drivers.buttons import JOYSTICKS, Buttons, joystick_of
from bfm_ros.errors import ConfigError, ControlError
from bfm_ros.model.bundle import Bundle
from bfm_ros.model.networks import Policy, TaskGraph
from bfm_ros.ros.announcer import STATUS_TOPIC, Announcer
from bfm_ros.ros.base import LATCHED, LATEST, SHARED_SENSOR, BfmNode, RateMeter, endpoint_name
from bfm_ros.ros.estop import EstopListener
from bfm_ros.ros.odometry import LegOdometryPublisher
from bfm_ros.ros.parameters import PolicyParameters
from bfm_ros.ros.sensors import driver_fault, listen_to_sensors
from bfm_ros.tasking.lease import HEARTBEAT, Lease, Offer, Snapshot, snapshot_ticks

_CLOCK_TIMEOUT = 1.0  # s for which simulated time may stand still before it blocks arming
_TOO_SLOW = 0.9  # of the period; messages need the rest
_WINDOW = 3000  # the latest active ticks, over which diagnostics give the time from state to targets
_RIVAL = "another policy_node is running in this namespace, and keeps the robot; stop it, or choose another namespace"


class PolicyNode(BfmNode[PolicyParameters]):
    """Connects a `Supervisor` to ROS. Everything runs on one thread."""

    def __init__(self) -> None:
        super().__init__("policy_node", PolicyParameters)
        settings = self.settings
        # A publisher that discovery has not found yet looks like none at all, so these listen while the model loads.
        rivals = self.create_subscription(DiagnosticStatus, STATUS_TOPIC, self._on_status, LATCHED)
        self._estop = EstopListener(self, partial(self._set_alarm, "estop"))
        listening_until = time.monotonic() + settings.listen_time

        bundle = Bundle(settings.model)
        manifest = bundle.manifest
        period = 1 / manifest.control_rate
        self._joints = bundle.robot.joint_names
        self._policy = Policy(bundle, settings.device)
        stand = TaskGraph(bundle, settings.device, allow_floor=False)(np.array(manifest.stand))
        self._lease = Lease(
            bundle.model_id,
            stand,
            outcome_count=len(manifest.gdsf.outcomes) if manifest.gdsf else 0,
            allow_floor=settings.allow_floor or not bundle.floor.any(),
        )
        self._readings = Readings(
            bundle, settings.state_timeout, settings.imu_frame, self._policy.needs_odometry, self._state_publishers
        )
        self._supervisor = Supervisor(
            self._policy,
            self._readings,
            self._lease,
            settings.ramp_time,
            self._on_event,
            settings.allow_floor,
            settings.max_joint_speed,
        )
        quick = self._check_speed(self._policy.seconds(stand), period)

        # Up to here nothing has been published or served, so a second node can leave without a trace.
        time.sleep(max(0.0, listening_until - time.monotonic()))
        if rivals.handle.take_message(DiagnosticStatus, False):
            raise ConfigError(_RIVAL)

        self._realtime = quick and self.raise_priority(settings.realtime_priority)  # a slow one would hog its core
        self._autostart = Autostart(self._supervisor, self._readings, settings.autostart)
        self._buttons = Buttons()
        self._snapshot_ticks = snapshot_ticks(manifest)
        self._active_ticks = 0
        self._tick_times: deque[float] = deque(maxlen=_WINDOW)  # s
        self._rate = RateMeter()
        self._last_event = ""
        self._clock_reading = self.now()  # s
        self._clock_moved = -np.inf  # s, on the steady clock
        self._yielded = False
        self._connect(bundle, period)

        dry = "; a dry run, so nothing goes to the motors" if settings.dry_run else ""
        self.get_logger().info(f"model {bundle.model_id} on {self._policy.provider}{dry}")
        self._heartbeat()

    def diagnose(self) -> tuple[bytes, str, dict[str, Any]]:
        """The status, with the loop's figures."""
        level, message, status = self._announcer.describe(self._supervisor.faults(self.now()))
        if self._autostart.pending and status["blocked"]:
            self.get_logger().info(f"waiting to arm: {status['blocked']}", throttle_duration_sec=5)
        values = {
            **{key: status[key] for key in ("mode", "remedy", "dry_run")},
            "task": self._lease.label,
            "provider": self._policy.provider,
            "rate_hz": self._rate.read(),
            "realtime": self._realtime,
            "tick_p99_ms": float(np.percentile(self._tick_times or [np.nan], 99)) * 1000,
            "state_age_ms": float(self._readings.age(self.now())) * 1000,
            "last_event": self._last_event,
        }
        return level, message, values

    def close(self) -> None:
        """Damps the robot, unless it is another node's."""
        if self._yielded:
            return
        self._supervisor.damp()
        for _ in range(5):  # several, so that one is heard before the process has gone
            self._send(None)
            self._announcer.tell()
            time.sleep(0.02)

    def _connect(self, bundle: Bundle, period: float) -> None:
        topic = "bfm/dry_run_commands" if self.settings.dry_run else "joint_commands"
        self._commands = self.create_publisher(JointState, topic, LATEST)
        self._snapshots = self.create_publisher(String, "bfm/_snapshot", LATEST)
        self._announcer = Announcer(self, bundle, self._supervisor, self._lease)
        fallback = self.settings.leg_odometry and not self._policy.needs_odometry
        self._odometry = LegOdometryPublisher(self, bundle.kinematics, fallback)

        listen_to_sensors(self, self._readings, self._policy.needs_odometry)
        self.create_subscription(DiagnosticStatus, "driver/status", self._on_driver_status, SHARED_SENSOR)
        self.create_subscription(String, "bfm/_task", self._on_offer, LATEST)
        self.create_subscription(Joy, "joy", self._on_joy, SHARED_SENSOR)
        self._actions: dict[str, Callable[[], None]] = {
            "arm": partial(self._arm, self._supervisor.arm),
            "get_up": partial(self._arm, self._supervisor.get_up),
            "start": self._supervisor.start,
            "stop": self._supervisor.stop,
            "damp": self._damp,
            "reset": lambda: self._supervisor.reset(self.now()),
        }
        for name in self._actions:
            self.create_trigger(f"bfm/{name}", partial(self._serve, name))
        self.create_timer(period, self._tick, clock=self.clock)
        self.create_timer(HEARTBEAT, self._heartbeat, clock=self.steady)

    def _tick(self) -> None:
        now = self.now()
        if self._autostart.pending:
            self._check_surroundings()
        self._autostart.step(now)
        memory = self._supervisor.tick.memory
        start = time.perf_counter()
        targets = self._supervisor.step(now)
        took = time.perf_counter() - start
        self._send(targets)
        self._rate.count()
        self._announcer.tell()
        if self._supervisor.mode is Mode.ACTIVE:
            self._tick_times.append(took)
        if self._readings.age(now) <= self.settings.state_timeout:
            self._tell_state(memory, now)

    def _tell_state(self, memory: Array, now: float) -> None:
        """`memory` is the policy's from before this tick."""
        state = self._odometry.update(self._readings.state, now, on_floor=self._supervisor.mode.balancing)
        if self._supervisor.mode is Mode.ACTIVE:
            if self._active_ticks % self._snapshot_ticks == 0:
                snapshot = Snapshot.take(state, memory, self._active_ticks)
                self._snapshots.publish(String(data=snapshot.model_dump_json()))
            self._active_ticks += 1

    def _send(self, targets: Array | None) -> None:
        message = JointState(name=self._joints)
        message.header.stamp = self.get_clock().now().to_msg()
        message.header.frame_id = self._announcer.instance  # so that an armed driver can ignore any other sender
        if targets is not None:
            message.position = array.array("d", targets.astype(np.float64).tobytes())
        self._commands.publish(message)

    def _heartbeat(self) -> None:
        self._estop.poll()
        self._check_surroundings()
        self._announcer.tell(repeat=True)

    def _serve(self, action: str) -> str:
        self._actions[action]()
        self._announcer.tell()  # before the answer, so that task_node knows of a stop before the caller's next prompt
        return f"the mode is {self._supervisor.mode}"

    def _arm(self, action: Callable[[float], None]) -> None:
        self._check_surroundings()
        action(self.now())

    def _damp(self) -> None:
        self._autostart.pending = False
        self._supervisor.damp()
        self._send(None)

    def _set_alarm(self, name: str, fault: Fault | None) -> None:
        """If the alarm damps the robot, that does not wait for a tick."""
        was_armed = self._supervisor.mode.armed
        self._supervisor.set_alarm(name, fault)
        if was_armed and not self._supervisor.mode.armed:
            self._send(None)
        self._announcer.tell()

    def _check_surroundings(self) -> None:
        self._supervisor.set_alarm("rival", self._second_publisher())
        self._supervisor.set_alarm("clock", self._stopped_clock())

    def _second_publisher(self) -> Fault | None:
        if self.count_publishers(self._commands.topic_name) < 2:
            return None
        names = " and ".join(map(endpoint_name, self.publishers_of(self._commands.topic_name)))
        remedy = "stop the other one; if it was killed, it stays listed for about 20 s"
        return Fault(Source.COMMANDS, Severity.BLOCK, f"joint_commands has a second publisher: {names}", remedy)

    def _stopped_clock(self) -> Fault | None:
        if self.clock is self.steady:
            return None
        if self.now() != self._clock_reading:
            self._clock_reading = self.now()
            self._clock_moved = time.monotonic()
        if time.monotonic() - self._clock_moved < _CLOCK_TIMEOUT:
            return None
        reason = f"use_sim_time is true, and no time passes on the topic {self.resolve_topic_name('/clock')}"
        return Fault(Source.CLOCK, Severity.BLOCK, reason, "run the simulator, or launch with use_sim_time:=false")

    def _check_speed(self, took: float, period: float) -> bool:
        """Whether the policy takes less than half of its period. Both are in seconds."""
        finding = (
            f"the policy takes {1000 * took:.3g} ms of its {1000 * period:.3g} ms period on {self._policy.provider}"
        )
        if took > _TOO_SLOW * period:
            reason = f"the model cannot hold its rate: {finding}"
            remedy = "choose another device, or a faster computer"
            self._supervisor.set_alarm("speed", Fault(Source.MODEL, Severity.BLOCK, reason, remedy))
            self.get_logger().error(f"{reason}; {remedy}")
        elif took > period / 2:
            self.get_logger().warning(f"{finding}, so other work on this computer may make it miss ticks")
        return took <= period / 2

    def _state_publishers(self) -> list[str]:
        return [endpoint_name(endpoint) for endpoint in self.publishers_of(JOINTS)]

    def _on_event(self, event: str) -> None:
        self._last_event = event
        self.get_logger().warning(event)

    def _on_status(self, message: DiagnosticStatus) -> None:
        """Settles it between two nodes that did not hear each other at the start: the armed or the older one stays."""
        other = {pair.key: pair.value for pair in message.values}
        instance = other.get("instance", self._announcer.instance)
        if instance == self._announcer.instance:
            return
        other_is_armed = other.get("mode") in [mode for mode in Mode if mode.armed]
        if not self._supervisor.mode.armed and (other_is_armed or instance < self._announcer.instance):
            self._yielded = True
            raise ConfigError(_RIVAL)
        self._announcer.overrule()

    def _on_driver_status(self, message: DiagnosticStatus) -> None:
        self._set_alarm("driver", driver_fault(message))

    def _on_joy(self, message: Joy) -> None:
        settings = self.settings
        layout = JOYSTICKS[joystick_of(message.buttons) if settings.joystick == "auto" else settings.joystick]
        chosen = settings.model_dump(include={f"joy_{action}" for action in layout}, exclude_unset=True)
        layout = {action: chosen.get(f"joy_{action}", button) for action, button in layout.items()}

        was_held = "estop" in self._buttons.held
        pressed = self._buttons.update(message.buttons, layout)
        if ("estop" in self._buttons.held) != was_held:
            reason = "the joystick's emergency stop is pressed"
            fault = Fault(Source.EMERGENCY_STOP, Severity.DAMP, reason, "let go of its button")
            self._set_alarm("joystick", None if was_held else fault)
        for action in pressed:
            try:
                if action in self._actions:
                    self._serve(action)
            except ControlError as error:
                self._on_event(str(error))

    def _on_offer(self, message: String) -> None:
        try:
            self._lease.on_offer(Offer.model_validate_json(message.data), self.now())
        except pydantic.ValidationError:
            self.get_logger().warning("ignored a malformed message on bfm/_task", throttle_duration_sec=5)
        self._announcer.tell()
