"""The Unitree bridge's decisions, without ROS: when a robot may be driven, and what it is sent."""

import math
from collections.abc import Callable

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.control.faults import Fault, Severity, Source
from bfm_ros.drivers.motors import Thermostat
from bfm_ros.drivers.unitree.machine import Machine
from bfm_ros.drivers.unitree.remote import Remote
from bfm_ros.drivers.watchdog import CommandWatchdog
from bfm_ros.errors import ControlError

_FROZEN_TIME = 0.1  # s for which one `tick` must repeat
_FROZEN_REPEATS = 10  # messages; fewer could be a stall of this process between two copies
_RIVAL_TIME = 2.0  # s for which another sender's LowCmd blocks arming
_CHECK_LINK = "check the robot's power and its cable"
_HANDS_REMEDY = "fit the plain hands, or set allow_hands to true and keep the fingers clear of the body and the floor"
_FROZEN = Fault(Source.STATE, Severity.DAMP, "/lowstate is frozen: it repeats one tick", "restart the robot")
_RIVAL = Fault(Source.COMMANDS, Severity.BLOCK, "another program publishes /lowcmd", "stop it")


class Link:
    """Raises the watchdog's alarms from the robot's messages. Times are in seconds.

    `max_temperature` (C) can only lower the machine's own limits.
    """

    def __init__(
        self,
        machine: Machine,
        watchdog: CommandWatchdog,
        state_timeout: float,
        max_temperature: float,
        require_remote: bool = True,
    ) -> None:
        self.state: Array | None = None  # the latest whole LowState
        self.motors = machine.low_state.new()["motor_state"][: len(machine.joints)]
        self.imu = machine.low_state.new()["imu_state"]
        self.released = False  # whether Unitree's own controller is known to be off
        self.dropped = 0  # damaged messages

        self._machine = machine
        self._watchdog = watchdog
        self._timeout = state_timeout
        limits = {sensor: min(limit, max_temperature) for sensor, limit in machine.temperature_limits.items()}
        self.thermostat = Thermostat(machine.joints, limits)
        self._remote = Remote(require_remote)
        self._heard = -math.inf
        self._defect = ""  # of the latest message
        self._tick = -1
        self._tick_first_heard = 0.0
        self._tick_repeats = 0
        self._health = b""  # the bytes that the motors' alarms were last raised from
        self._echoes_due = 0
        self._rival_heard = -math.inf
        self._encoded: tuple[Array | None, bytes, bytes] | None = None  # the last command, after its targets and header

    @property
    def peak_torques(self) -> Array | None:
        """(joints,) in N m, if the robot's hardware type is known."""
        return None if self.state is None else self._machine.peak_torques(self.state)

    def on_state(self, raw: bytes, now: float) -> list[str] | None:
        """The remote's new requests, or None for a damaged message. That is dropped, and counts as silence."""
        try:
            self.state = state = self._machine.low_state.decode(raw)
        except ControlError as error:
            self._defect = str(error)
            self.dropped += 1
            return None
        self.motors = state["motor_state"][: len(self.motors)]
        self.imu = state["imu_state"]
        self._heard = now
        self._defect = ""

        requests = self._remote.update(state, now)
        self._watchdog.set_alarm("remote", self._remote.fault(now))
        self._watchdog.set_alarm("hardware", self._hardware_fault(state))
        self._check_tick(int(state["tick"]), now)
        health = self._machine.motor_codes(self.motors).tobytes() + self.motors["temperature"].tobytes()
        if health != self._health:  # it seldom changes, and this runs 500 times a second
            self._health = health
            self._watchdog.set_alarm("motor", self._motor_fault())
            temperatures = self.motors["temperature"].reshape(len(self.motors), -1)
            self._watchdog.set_alarm("heat", self.thermostat.check(temperatures))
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
        for hands, topics in self._machine.hand_topics.items():
            if topic := next(filter(published, topics), None):
                reason = f"{topic} shows {hands} hands, whose weight and fingers the model does not know"
                fault = Fault(Source.MODEL, Severity.BLOCK, reason, _HANDS_REMEDY)
        self._watchdog.set_alarm("hands", fault)

    def command(self, targets: Array | None) -> bytes | None:
        """A LowCmd, or None while nothing may be sent: before the robot is heard, or while Unitree drives."""
        if self.state is None or not self.released:
            return None
        message = self._machine.new_command(self.state)
        header = message.tobytes()
        if not self._encoded or self._encoded[0] is not targets or self._encoded[1] != header:
            self._encoded = targets, header, self._encode(targets, message)
        return self._encoded[2]

    def _encode(self, targets: Array | None, message: Array) -> bytes:
        motors = message["motor_cmd"][: len(self.motors)]
        motors["mode"] = 1
        if targets is None:
            motors["kd"] = self._machine.damping_kd
        else:
            motors["q"] = targets
            motors["kp"] = self._watchdog.kp
            motors["kd"] = self._watchdog.kd
        return self._machine.low_cmd.encode(message)

    def _check_tick(self, tick: int, now: float) -> None:
        if tick == self._tick:
            self._tick_repeats += 1
        else:
            self._tick = tick
            self._tick_first_heard = now
            self._tick_repeats = 0
        frozen = self._tick_repeats >= _FROZEN_REPEATS and now - self._tick_first_heard >= _FROZEN_TIME
        self._watchdog.set_alarm("tick", _FROZEN if frozen else None)

    def _hardware_fault(self, state: Array) -> Fault | None:
        model = self._watchdog.model
        if model is None or not (reason := self._machine.why_unfit(state, model.hardware_types)):
            return None
        return Fault(Source.MODEL, Severity.DAMP, reason, "use a model that was trained for this type")

    def _motor_fault(self) -> Fault | None:
        joints = self._machine.joints
        codes = self._machine.motor_codes(self.motors).astype(np.int64)
        remedy = "look the code up in Unitree's manual"
        if (errors := codes & ~self._machine.motor_warning_bits).any():
            joint = int(errors.argmax())
            reason = f"{joints[joint]} reports the motor fault {codes[joint]:#x}"
            return Fault(Source.MOTOR, Severity.DAMP, reason, remedy)
        if codes.any():
            reason = f"{joints[int(codes.argmax())]} reports the motor warning {codes.max():#x}"
            return Fault(Source.MOTOR, Severity.WARN, reason, remedy)
        return None
