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
        self._overloaded: int | None = None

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
        """A warning about a motor that has been above its continuous torque."""
        loads = self.loads
        if loads is None:
            return None
        if self._overloaded is None or loads[self._overloaded] < _RECOVERED:
            self._overloaded = int(loads.argmax()) if loads.max() > 1 else None
        if self._overloaded is None:
            return None
        reason = f"{self._joints[self._overloaded]} is held above its estimated continuous torque, and will heat up"
        return Fault(
            Source.MOTOR, Severity.WARN, reason, "choose an easier posture or a lighter load, or keep it short"
        )


class Thermostat:
    """Grades the motors' temperatures. `limits` gives the limit of each of a motor's sensors, in C."""

    def __init__(self, joints: Sequence[str], limits: Mapping[str, float]) -> None:
        self._joints = joints
        self._sensors = list(limits)
        self._limits = np.array(list(limits.values()))
        self._resting = np.zeros((len(joints), len(limits)), bool)

    def check(self, temperatures: Array) -> Fault | None:
        """Takes the temperatures (joints, sensors) in C, and returns the fault of the one that is nearest its limit."""
        margins = self._limits - temperatures
        self._resting = (margins < REST_MARGIN) | (self._resting & (margins < WARN_MARGIN))
        if margins.min() >= WARN_MARGIN:
            return None
        worst = np.where(self._resting, margins, np.inf) if self._resting.any() else margins
        joint, sensor = np.unravel_index(worst.argmin(), worst.shape)
        limit = self._limits[sensor]
        reading = f"the {self._sensors[sensor]} of {self._joints[joint]} is at {temperatures[joint, sensor]:g} C"
        if margins.min() < 0:
            return Fault(Source.MOTOR, Severity.DAMP, f"{reading}, over the limit of {limit:g}", "let it cool")
        reason = f"{reading}, near the limit of {limit:g}"
        if not self._resting.any():
            remedy = f"ease its load; above {limit - REST_MARGIN:g} C the robot will only stand"
            return Fault(Source.MOTOR, Severity.WARN, reason, remedy)
        remedy = f"the robot only stands until that is down to {limit - WARN_MARGIN:g} C; hoist it if it goes on rising"
        return Fault(Source.MOTOR, Severity.CANCEL, reason, remedy)
