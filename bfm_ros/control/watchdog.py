"""The driver's side of safety: it damps the robot when commands stop, even though policy_node is gone."""

from collections.abc import Sequence

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.control.readings import JointMatcher
from bfm_ros.robot.spec import RobotSpec

NEAR = 0.3  # rad; the first targets after damping must be this close to the measured pose


class CommandWatchdog:
    """Once tripped, it stays damped until it sees damping and then targets near the measured pose, as arming sends."""

    def __init__(self, robot: RobotSpec, timeout: float) -> None:
        self._robot, self._timeout, self._match = robot, timeout, JointMatcher(robot)
        self._limits = robot.column("lower"), robot.column("upper")
        self._targets: Array | None = None
        self._heard, self._wary, self._estop = 0.0, False, False
        self._trip = ""

    @property
    def error(self) -> str:
        return "the emergency stop is pressed" if self._estop else self._trip

    def on_estop(self, pressed: bool) -> None:
        self._estop = pressed
        if pressed:
            self._fail("the emergency stop was pressed")

    def on_command(self, names: Sequence[str], position: Sequence[float], measured: Array, now: float) -> None:
        self._heard = now
        if not len(position):
            self._targets, self._trip = None, ""
        elif not self.error:
            self._accept(names, position, measured)

    def targets(self, now: float) -> Array | None:
        """What the servos should do now. None means damping."""
        self._heard = min(self._heard, now)  # if time went back
        if self._targets is not None and now - self._heard > self._timeout:
            self._fail(f"no command arrived for {self._timeout * 1000:.0f} ms")
        return self._targets

    def _accept(self, names: Sequence[str], position: Sequence[float], measured: Array) -> None:
        targets, (ours, theirs) = np.full(len(measured), np.nan), self._match(names)
        if len(position) == len(names):
            targets[ours] = np.asarray(position)[theirs]
        if (bad := np.flatnonzero(~np.isfinite(targets))).size:
            self._fail(f"a command has no finite target for {self._robot.joint_names[bad[0]]}")
        elif self._wary and np.abs(targets - measured.clip(*self._limits)).max() > NEAR:
            self._fail(f"the first targets after a stop are more than {NEAR} rad from the measured pose")
        else:
            self._targets, self._wary = targets.clip(*self._limits), False

    def _fail(self, reason: str) -> None:
        self._targets, self._trip, self._wary = None, reason, True
