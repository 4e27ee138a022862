"""The Unitree bridge's decisions, without ROS: when a G1 may be driven, and what it is sent."""

import math
from collections.abc import Callable

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.control.faults import Fault, Severity, Source
from bfm_ros.drivers.g1_remote import Remote
from bfm_ros.drivers.motors import Thermostat
from bfm_ros.drivers.watchdog import CommandWatchdog
from bfm_ros.errors import ControlError
from bfm_ros.g1.hardware import DAMPING_KD, HAND_TOPICS, MOTOR_WARNING_BITS, TEMPERATURE_LIMITS, why_unfit
from bfm_ros.g1.messages import JOINTS, LOW_CMD, LOW_STATE
from bfm_ros.g1.motors import HARDWARE_TYPES, motor

_FROZEN_TIME = 0.1  # s for which one `tick` must repeat
_FROZEN_REPEATS = 10  # messages; fewer could be a stall of this process between two copies
_RIVAL_TIME = 2.0  # s for which another sender's LowCmd blocks arming
_CHECK_LINK = "check the robot's power and its cable"
_HANDS_REMEDY = "fit the plain hands, or set allow_hands to true and keep the fingers clear of the body and the floor"
_FROZEN = Fault(Source.STATE, Severity.DAMP, "/lowstate is frozen: it repeats one tick", "restart the robot")
_RIVAL = Fault(Source.COMMANDS, Severity.BLOCK, "another program publishes /lowcmd", "stop it")


class G1Link:
    """Raises the watchdog's alarms from the robot's messages. Times are in seconds.

    `max_temperature` (C) can only lower Unitree's own two limits.
    """

    def __init__(
        self, watchdog: CommandWatchdog, state_timeout: float, max_temperature: float, require_remote: bool = True
    ) -> None:
        self.state: Array | None = None  # the latest whole LowState
        self.motors = LOW_STATE.new()["motor_state"][: len(JOINTS)]
        self.imu = LOW_STATE.new()["imu_state"]
        self.released = False  # whether Unitree's own controller is known to be off
        self.dropped = 0  # damaged messages

        self._watchdog = watchdog
        self._timeout = state_timeout
        limits = {sensor: min(limit, max_temperature) for sensor, limit in TEMPERATURE_LIMITS.items()}
        self.thermostat = Thermostat(JOINTS, limits)
        self._remote = Remote(require_remote)
        self._heard = -math.inf
        self._defect = ""  # of the latest message
        self._tick = -1
        self._tick_first_heard = 0.0
        self._tick_repeats = 0
        self._health = b""  # the bytes that the motors' alarms were last raised from
        self._echoes_due = 0
        self._rival_heard = -math.inf
        self._encoded: tuple[Array | None, int, bytes] | None = None  # the last command, after its targets and type

    @property
    def peak_torques(self) -> Array | None:
        """(joints,) in N m, if the robot's hardware type is known."""
        if self.state is None or (hardware_type := int(self.state["mode_machine"])) not in HARDWARE_TYPES:
            return None
        return np.array([motor(hardware_type, joint).effort_limit for joint in JOINTS])

    def on_state(self, raw: bytes, now: float) -> list[str] | None:
        """The remote's new requests, or None for a damaged message. That is dropped, and counts as silence."""
        try:
            self.state = state = LOW_STATE.decode(raw)
        except ControlError as error:
            self._defect = str(error)
            self.dropped += 1
            return None
        self.motors = state["motor_state"][: len(JOINTS)]
        self.imu = state["imu_state"]
        self._heard = now
        self._defect = ""

        requests = self._remote.update(state, now)
        self._watchdog.set_alarm("remote", self._remote.fault(now))
        self._watchdog.set_alarm("hardware", self._hardware_fault(int(state["mode_machine"])))
        self._check_tick(int(state["tick"]), now)
        health = self.motors["motorstate"].tobytes() + self.motors["temperature"].tobytes()
        if health != self._health:  # it seldom changes, and this runs 500 times a second
            self._health = health
            self._watchdog.set_alarm("motor", self._motor_fault())
            self._watchdog.set_alarm("heat", self.thermostat.check(self.motors["temperature"]))
        return requests

    def check_silence(self, now: float) -> None:
        """Damps the robot if no whole state has come for too long."""
        fault = None
        if now - self._heard > self._timeout:
            fault = Fault(Source.STATE, Severity.DAMP, f"/lowstate {self._defect or 'is silent'}", _CHECK_LINK)
        self._watchdog.set_alarm("lowstate", fault)

    def check_senders(self, sent: int, heard: int, now: float) -> None:
        """Takes how many LowCmd the bridge has sent and heard since the last call. Any extra are another's.

        Counting publishers would not do, because Unitree's controller may keep an idle one once it is released.
        """
        missing = self._echoes_due + sent - heard
        if missing < 0:
            self._rival_heard = now
        self._echoes_due = min(max(missing, 0), sent)  # older ones were lost
        self._watchdog.set_alarm("rival", _RIVAL if now - self._rival_heard < _RIVAL_TIME else None)

    def check_hands(self, published: Callable[[str], bool]) -> None:
        """Blocks arming a robot with dexterous hands. `published` says whether a topic has a publisher."""
        fault = None
        for hands, topics in HAND_TOPICS.items():
            if topic := next(filter(published, topics), None):
                reason = f"{topic} shows {hands} hands, whose weight and fingers the model does not know"
                fault = Fault(Source.MODEL, Severity.BLOCK, reason, _HANDS_REMEDY)
        self._watchdog.set_alarm("hands", fault)

    def command(self, targets: Array | None) -> bytes | None:
        """A LowCmd, or None while nothing may be sent: before the hardware type is known, or while Unitree drives."""
        if self.state is None or not self.released:
            return None
        hardware_type = int(self.state["mode_machine"])
        if not self._encoded or self._encoded[0] is not targets or self._encoded[1] != hardware_type:
            self._encoded = targets, hardware_type, self._encode(targets, hardware_type)
        return self._encoded[2]

    def _encode(self, targets: Array | None, hardware_type: int) -> bytes:
        message = LOW_CMD.new()
        message["mode_machine"] = hardware_type
        motors = message["motor_cmd"][: len(JOINTS)]
        motors["mode"] = 1
        if targets is None:
            motors["kd"] = DAMPING_KD
        else:
            motors["q"] = targets
            motors["kp"] = self._watchdog.kp
            motors["kd"] = self._watchdog.kd
        return LOW_CMD.encode(message)

    def _check_tick(self, tick: int, now: float) -> None:
        if tick == self._tick:
            self._tick_repeats += 1
        else:
            self._tick = tick
            self._tick_first_heard = now
            self._tick_repeats = 0
        frozen = self._tick_repeats >= _FROZEN_REPEATS and now - self._tick_first_heard >= _FROZEN_TIME
        self._watchdog.set_alarm("tick", _FROZEN if frozen else None)

    def _hardware_fault(self, hardware_type: int) -> Fault | None:
        model = self._watchdog.model
        if model is None or hardware_type in model.hardware_types:
            return None
        reason = (
            f"the robot's hardware type is {hardware_type}, which {why_unfit(hardware_type)}; "
            f"the model supports {model.hardware_types}"
        )
        return Fault(Source.MODEL, Severity.DAMP, reason, "use a model that was trained for this type")

    def _motor_fault(self) -> Fault | None:
        codes = self.motors["motorstate"].astype(np.int64)
        remedy = "look the code up in Unitree's manual"
        if (errors := codes & ~MOTOR_WARNING_BITS).any():
            joint = errors.argmax()
            reason = f"{JOINTS[joint]} reports the motor fault {codes[joint]:#x}"
            return Fault(Source.MOTOR, Severity.DAMP, reason, remedy)
        if codes.any():
            reason = f"{JOINTS[codes.argmax()]} reports the motor warning {codes.max():#x}"
            return Fault(Source.MOTOR, Severity.WARN, reason, remedy)
        return None
