"""When each pose of a stream is played: at once while only the arms move, and a little late while the body does.

A policy takes a step well only if it sees the whole of it coming, and the look-ahead can try only poses that have come.
"""

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.track import blend, interpolate

_STILL = 0.15  # rad or m within which the base, the legs and the waist must keep, to count as still,
_MEMORY = 1.2  # s for so long
_SETTLING = 0.5  # s: the time constant with which the playback comes to its lag
_MAX_PACE = 1.5  # of real time, as it catches up
_SPACING = 0.01  # s between the poses that are kept, on average at least
_VELOCITY_BASELINE = 0.06  # s between the two poses that give the latest velocity


class Playback:
    """A stream's recent poses, as rows of `States.qpos`, and a clock that runs through them.

    Args:
        kinematics: the robot's.
        qpos: (7 + joints,), the first pose.
        sent: when that was sent, in s on any steady clock.
        lag: s by which it is behind while the body moves. It must be shorter than `_MEMORY`.
    """

    def __init__(self, kinematics: Kinematics, qpos: Array, sent: float, lag: float) -> None:
        self._body = np.delete(np.arange(len(qpos)), [7 + joint for arm in kinematics.arms for joint in arm])  # columns
        self._lag = lag
        self._times = np.array([sent])  # s
        self._poses = qpos[None]
        self._now = sent  # s: the time that is being played
        self._age = 0.0  # s since the latest pose came
        self._body_moves = False

    @property
    def latest(self) -> tuple[Array, float]:
        """The last pose that has come, and when it was sent."""
        return self._poses[-1], float(self._times[-1])

    @property
    def is_live(self) -> bool:
        """Whether no pose is left to be played."""
        return bool(self._now >= self._times[-1])

    def add(self, qpos: Array, sent: float) -> None:
        """Takes the next pose."""
        was_live = self.is_live
        sent = max(sent, self._times[-1])
        qpos = blend(self._poses[-1], qpos, np.ones(1))  # its quaternion gets the sign of the one before
        first = max(0, np.searchsorted(self._times, sent - _MEMORY) - 1)
        is_crowded = len(self._times) > 1 and sent - self._times[-2] < _SPACING
        kept = slice(first, -1 if is_crowded else None)
        self._times = np.append(self._times[kept], sent)
        self._poses = np.vstack([self._poses[kept], qpos])
        self._age = 0.0
        self._body_moves = np.ptp(self._poses[:, self._body], axis=0).max() > _STILL
        self._now = sent if was_live and not self._body_moves else max(self._now, self._times[0])

    def advance(self, seconds: float) -> None:
        """Lets so much time pass."""
        self._now = min(self._now + self._pace() * seconds, self._times[-1])
        self._age += seconds

    def ahead(self, seconds: Array) -> Array:
        """The poses (n, 7 + joints) so many `seconds` (n,) from now. Past the latest, they go on at its velocity."""
        times = self._now + min(self._pace(), 1.0) * seconds
        beyond = (times - self._times[-1]).clip(min=0)
        return interpolate(self._times, self._poses, times) + beyond[:, None] * self._velocity()

    def _pace(self) -> float:
        excess = self._times[-1] + self._age - self._now - (self._lag if self._body_moves else 0.0)
        return float(np.clip(1 + excess / _SETTLING, 0, _MAX_PACE))

    def _velocity(self) -> Array:
        """(7 + joints,), per s. It is 0 once the next pose is overdue."""
        earlier = np.searchsorted(self._times, self._times[-1] - _VELOCITY_BASELINE, side="right") - 1
        baseline = self._times[-1] - self._times[earlier]
        if earlier < 0 or self._age > 2 * baseline:
            return np.zeros_like(self._poses[-1])
        return (self._poses[-1] - self._poses[earlier]) / baseline
