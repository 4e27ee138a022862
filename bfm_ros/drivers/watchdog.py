"""The driver's side of safety: it damps the robot when commands stop, even though policy_node is gone."""

import math
from collections.abc import Sequence

import numpy as np
import pydantic
from pydantic import NonNegativeFloat, model_validator

from bfm_ros.arrays import Array
from bfm_ros.control.faults import Fault, Severity, Source, gravest
from bfm_ros.control.readings import JointMatcher
from bfm_ros.errors import explain
from bfm_ros.robot.spec import Record

NEAR = 0.3  # rad; the first targets after damping must be this close to the measured pose

_INTRUSION_TIME = 1.0  # s for which a second sender's command is warned about
_INTRUSION = Fault(Source.COMMANDS, Severity.WARN, "joint_commands has a second sender, which is ignored", "stop it")


class ModelInfo(Record, extra="ignore"):
    """What a driver takes from `bfm/model_info`."""

    joints: list[str]
    kp: list[NonNegativeFloat]  # N m/rad
    kd: list[NonNegativeFloat]  # N m s/rad
    lower: list[float]  # rad
    upper: list[float]  # rad
    hardware_types: list[int]

    @model_validator(mode="after")
    def _one_for_each_joint(self) -> "ModelInfo":
        if {len(self.kp), len(self.kd), len(self.lower), len(self.upper)} != {len(self.joints)}:
            raise ValueError("kp, kd, lower and upper need one number for each joint")
        return self


class CommandWatchdog:
    """Says what a driver's servos should do. Arrays are in the order of `joints`, and times are in seconds.

    The sender that arms the robot keeps it, with the gains of that moment, until it is damped. Once tripped, the robot
    stays damped until it is sent damping. The first targets after that must be near the measured pose, as arming sends
    them.
    """

    def __init__(self, joints: Sequence[str], timeout: float) -> None:
        self.model: ModelInfo | None = None
        self.kp = np.zeros(len(joints))  # N m/rad
        self.kd = np.zeros(len(joints))  # N m s/rad
        self._lower = np.zeros(len(joints))  # rad
        self._upper = np.zeros(len(joints))  # rad
        self._next_model: str | None = None  # one that came while the robot was armed

        self._joints = joints
        self._timeout = timeout
        self._match = JointMatcher(joints)
        self._targets: Array | None = None
        self._sender = ""
        self._heard = 0.0
        self._intruded = -math.inf
        self._trip: Fault | None = None
        self._alarms: dict[str, Fault] = {}
        self._refuse_model("nothing has arrived on bfm/model_info")

    @property
    def faults(self) -> list[Fault]:
        """All that is wrong now, and last, what tripped the watchdog."""
        return [*self._alarms.values(), *([self._trip] if self._trip else [])]

    def set_alarm(self, name: str, fault: Fault | None) -> None:
        """Raises a fault that was found outside, or with None clears the one of that name."""
        if fault is None:
            self._alarms.pop(name, None)
            return
        self._alarms[name] = fault
        if fault.severity is Severity.DAMP and self._targets is not None:
            self._damp(fault)

    def on_model(self, text: str) -> None:
        """Takes the JSON of `bfm/model_info`. An armed robot keeps its gains until it is damped."""
        self._next_model = text
        if self._targets is None:
            self._take_model()

    def on_command(
        self, names: Sequence[str], position: Sequence[float], measured: Array, now: float, sender: str = ""
    ) -> None:
        """Takes targets in rad, or an empty `position` for damping. `measured` is the robot's pose."""
        if sender != self._sender and self.targets(now) is not None:
            self._intruded = now
            self.set_alarm("intrusion", _INTRUSION)
            return
        self._sender = sender
        self._heard = now
        forbidding = Severity.BLOCK if self._targets is None else Severity.DAMP
        if not len(position):
            self._damp(None)
        elif fault := gravest(self.faults, forbidding):
            self._damp(self._trip or Fault(fault.source, Severity.DAMP, fault.reason, fault.remedy))
        else:
            self._accept(names, position, measured)

    def targets(self, now: float) -> Array | None:
        """The servos' targets in rad, or None for damping."""
        self._heard = min(self._heard, now)  # if time went back
        if self._targets is not None and now - self._heard > self._timeout:
            self._refuse_command(f"no command arrived for {self._timeout * 1000:.0f} ms")
        if not 0 <= now - self._intruded < _INTRUSION_TIME:
            self.set_alarm("intrusion", None)
        return self._targets

    def _accept(self, names: Sequence[str], position: Sequence[float], measured: Array) -> None:
        targets = np.full(len(measured), np.nan)
        if len(position) == len(names):
            ours, theirs = self._match(names)
            targets[ours] = np.asarray(position)[theirs]
        if (bad := np.flatnonzero(~np.isfinite(targets))).size:
            self._refuse_command(f"a command has no finite target for {self._joints[int(bad[0])]}")
        elif self._targets is None and not np.abs(targets - measured.clip(self._lower, self._upper)).max() <= NEAR:
            self._refuse_command(f"the first targets after damping are more than {NEAR} rad from the measured pose")
        else:
            self._targets = targets.clip(self._lower, self._upper)

    def _damp(self, trip: Fault | None) -> None:
        self._targets = None
        self._trip = trip
        self._take_model()

    def _refuse_command(self, reason: str) -> None:
        self._damp(Fault(Source.COMMANDS, Severity.DAMP, reason, "check policy_node and its computer's load"))

    def _take_model(self) -> None:
        text = self._next_model
        self._next_model = None
        if text is None:
            return
        try:
            model = ModelInfo.model_validate_json(text)
        except pydantic.ValidationError as error:
            self._refuse_model(f"bfm/model_info is malformed: {explain(error)}")
            return
        if missing := [name for name in self._joints if name not in model.joints]:
            self._refuse_model(f"the model does not drive {', '.join(missing)}")
            return
        order = [model.joints.index(name) for name in self._joints]
        self.model = model
        self.kp = np.array(model.kp)[order]
        self.kd = np.array(model.kd)[order]
        self._lower = np.array(model.lower)[order]
        self._upper = np.array(model.upper)[order]
        self.set_alarm("model", None)

    def _refuse_model(self, reason: str) -> None:
        self.set_alarm("model", Fault(Source.MODEL, Severity.DAMP, reason, "start policy_node with this robot's model"))
