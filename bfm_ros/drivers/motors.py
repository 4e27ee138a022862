"""How hard a robot's motors work and how hot they are, so that it eases off long before it has to be damped."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.control.faults import Fault, Severity, Source

# Our estimates, since Unitree publishes only peak torques and the temperatures at which to stop.
CONTINUOUS_SHARE = 1 / 3  # of a motor's peak torque
LOAD_TIME = 10.0  # s; the time constant over which the squared torque is averaged
WARN_MARGIN = 20.0  # C below a temperature limit, from which it is warned about
REST_MARGIN = 15.0  # C below it, from which the robot only stands, until the motor is back at `WARN_MARGIN`

_RECOVERED = 0.9  # the load below which an overload is over


class MotorLoads:
    """Each motor's RMS torque, as a share of what it can hold for good. Heat goes with the square of that."""

    def __init__(self, joints: Sequence[str]) -> None:
        self.peak_torques: Array | None = None  # (joints,), N m; without them no load is known
        self._joints = joints
        self._squares = np.zeros(len(joints))  # (N m)^2
        self._updated = math.inf  # s
        self._overloaded = np.zeros(len(joints), bool)

    @property
    def torques(self) -> Array:
        """(joints,): the RMS torques, in N m."""
        return np.sqrt(self._squares)

    @property
    def loads(self) -> Array | None:
        """(joints,): 1 is the continuous torque."""
        return None if self.peak_torques is None else self.torques / (CONTINUOUS_SHARE * self.peak_torques)

    def update(self, torques: Array, now: float) -> None:
        """Takes the torques (joints,) in N m, at a time in s. If time goes back, as at a reset, it starts afresh."""
        if now < self._updated:
            self._squares[:] = 0
        elif np.isfinite(torques).all():
            self._squares -= math.expm1((self._updated - now) / LOAD_TIME) * (np.square(torques) - self._squares)
        self._updated = now

    def check(self) -> Fault | None:
        """Judges every motor, and returns the warning about the first that is overloaded."""
        if (loads := self.loads) is not None:
            self._overloaded = (loads > 1) | (self._overloaded & (loads >= _RECOVERED))
        return self.fault(int(self._overloaded.argmax()))

    def fault(self, joint: int) -> Fault | None:
        """One motor's, as of the latest `check`."""
        if not self._overloaded[joint]:
            return None
        reason = f"{self._joints[joint]} is held above its estimated continuous torque, and will heat up"
        return Fault(Source.MOTOR, Severity.WARN, reason, "choose an easier posture or a lighter load, or be brief")


class Thermostat:
    """Grades the motors' temperatures. `limits` gives the limit of each of a motor's sensors, in C."""

    def __init__(self, joints: Sequence[str], limits: Mapping[str, float]) -> None:
        self.temperatures: Array | None = None  # (joints, sensors), C; the latest
        self.sensors = list(limits)
        self._joints = joints
        self._limits = np.array(list(limits.values()))
        self._resting = np.zeros((len(joints), len(limits)), bool)
        self._urgency = np.zeros(self._resting.shape)  # C by which a sensor is past its warning, and more if it rests

    def check(self, temperatures: Array) -> Fault | None:
        """Takes the temperatures (joints, sensors) in C, and returns the gravest fault."""
        self.temperatures = temperatures
        margins = self._limits - temperatures
        self._resting = (margins < REST_MARGIN) | (self._resting & (margins < WARN_MARGIN))
        self._urgency = WARN_MARGIN - margins + WARN_MARGIN * self._resting
        return self.fault(int(self._urgency.max(1).argmax()))

    def fault(self, joint: int) -> Fault | None:
        """One motor's, as of the latest `check`."""
        sensor = self._urgency[joint].argmax()
        if self.temperatures is None or self._urgency[joint, sensor] <= 0:
            return None
        temperature = self.temperatures[joint, sensor]
        limit = self._limits[sensor]
        reading = f"the {self.sensors[sensor]} of {self._joints[joint]} is at {temperature:g} C"
        if temperature > limit:
            return Fault(Source.MOTOR, Severity.DAMP, f"{reading}, over the limit of {limit:g}", "let it cool")
        reason = f"{reading}, near the limit of {limit:g}"
        if not self._resting[joint, sensor]:
            remedy = f"ease its load; above {limit - REST_MARGIN:g} C the robot will only stand"
            return Fault(Source.MOTOR, Severity.WARN, reason, remedy)
        remedy = f"the robot only stands until that is down to {limit - WARN_MARGIN:g} C; hoist it if it goes on rising"
        return Fault(Source.MOTOR, Severity.CANCEL, reason, remedy)
