"""A whole-body motion as a function of time, and the states along one."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, percentile_filter
from scipy.spatial.transform import Rotation

from bfm_ros.arrays import Array, unit
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.state import States

_LEVEL_PERIOD = 0.1  # s between the frames whose height above the floor is measured
_LEVEL_WINDOW = 9  # of those frames; a jump is over well within so many
_LEVEL_PERCENTILE = 30


class Track:
    """Frames joined by straight lines, and constant beyond both ends. It never changes, so copies share it.

    Retargeted soles hover or sink, so the robot's lowest point is put on the floor, except in a short flight.

    Args:
        kinematics: the robot's.
        times: (frames,) in s, rising.
        qpos: (frames, 7 + joints), as in `States`. Angles past a joint's limits are clipped.
    """

    def __init__(self, kinematics: Kinematics, times: Array, qpos: Array) -> None:
        self.duration = float(times[-1] - times[0])  # s
        self._times = times - times[0]
        self._qpos = qpos.astype(float)
        self._qpos[:, 7:] = qpos[:, 7:].clip(kinematics.robot.column("lower"), kinematics.robot.column("upper"))

        probes = np.arange(0, self.duration + _LEVEL_PERIOD, _LEVEL_PERIOD)
        heights = clearance(kinematics, self.at(probes))
        floor = gaussian_filter1d(percentile_filter(heights, _LEVEL_PERCENTILE, _LEVEL_WINDOW, mode="nearest"), 1.0)
        self._qpos[:, 2] -= np.interp(self._times, probes, floor)

    def __deepcopy__(self, memo: object) -> "Track":
        return self

    def at(self, times: Array) -> Array:
        """The poses (times, 7 + joints) at these times, in s from the first frame."""
        return interpolate(self._times, self._qpos, times)

    def states(self, period: float) -> States:
        """All of it, with a state every `period` s."""
        return states_along(self.at(np.arange(-period, self.duration + period, period)), period)


def clearance(kinematics: Kinematics, qpos: Array) -> Array:
    """(poses,): how far each pose's lowest point is above the floor, in m."""
    return kinematics.spheres.heights(kinematics.frames(States(qpos, qpos[:, 1:]))).min(1)


def interpolate(frame_times: Array, qpos: Array, times: Array) -> Array:
    """The poses (times, 7 + joints) on straight lines between frames `qpos`, which are constant beyond both ends."""
    last = len(frame_times) - 1
    before = (np.searchsorted(frame_times, times, side="right") - 1).clip(0, last)
    after = (before + 1).clip(max=last)
    span = frame_times[after] - frame_times[before]
    shares = (times - frame_times[before]) / np.where(span > 0, span, np.inf)
    return blend(qpos[before], qpos[after], shares)


def blend(start: Array, end: Array, shares: Array) -> Array:
    """The poses (n, 7 + joints) that lie `shares` (n,) of the way from `start` to `end`, each clipped to 0 to 1."""
    shares = shares.clip(0, 1)[:, None]
    qpos = (1 - shares) * start + shares * end
    same_side = np.where((start[..., 3:7] * end[..., 3:7]).sum(-1, keepdims=True) < 0, -1, 1)
    qpos[:, 3:7] = unit((1 - shares) * start[..., 3:7] + shares * same_side * end[..., 3:7])
    return qpos


def states_along(qpos: Array, period: float) -> States:
    """All but the first and the last of poses that are `period` s apart, with velocities by central differences."""
    rotations = Rotation.from_quat(qpos[:, [4, 5, 6, 3]])
    turn = (rotations[:-2].inv() * rotations[2:]).as_rotvec()
    change = qpos[2:] - qpos[:-2]
    return States(qpos[1:-1], np.hstack([change[:, :3], turn, change[:, 7:]]) / (2 * period))
