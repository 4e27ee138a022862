"""Checks the odometry against the legs and the IMU, and keeps track of where the robot started whatever it says."""

import math

from bfm_ros.robot.place import Place

# Between two snapshots. The two sources are not read at the same moment, so more is allowed while the robot moves.
_JUMP = (0.1, 0.25)  # m and rad
_JUMP_PER_STEP = 2.0  # of what the legs have moved, lately, between two snapshots

_STRETCH = (0.4, 0.8)  # m and rad that the legs must have moved, for the odometry to be compared with them
_SLIP = 0.6  # of that, by which it may differ

_ORIGIN = Place(0.0, 0.0, 0.0)


class OdometryCheck:
    """Make one when the policy starts, with the place that the legs give and the odometry's, if there is any."""

    def __init__(self, legs: Place, odometry: Place | None) -> None:
        self.from_start = _ORIGIN  # the robot's place, in the frame of the one where it started
        self._last = (legs, odometry)
        self._last_step = _ORIGIN  # of the legs
        self._anchor = (legs, odometry)  # where the present stretch began
        self._anchor_from_start = _ORIGIN

    def update(self, legs: Place, odometry: Place | None) -> str:
        """Takes both at each snapshot. Returns what has just been found wrong with the odometry, or ""."""
        walked = self._anchor[0].to(legs)
        reported = self._anchor[1].to(odometry) if self._anchor[1] and odometry else None
        complete = any(size > stretch for size, stretch in zip(_sizes(walked), _STRETCH, strict=True))
        fault = self._jump(legs, odometry) or (_disagreement(walked, reported) if complete and reported else "")
        self.from_start = self._anchor_from_start.then(walked if fault or not reported else reported)
        if fault or complete or not reported:
            self._anchor = (legs, odometry)
            self._anchor_from_start = self.from_start
        return fault

    def _jump(self, legs: Place, odometry: Place | None) -> str:
        last_legs, last_odometry = self._last
        step = last_legs.to(legs)
        pace = map(max, _sizes(step), _sizes(self._last_step))
        self._last = (legs, odometry)
        self._last_step = step
        if not (odometry and last_odometry):
            return ""
        errors = _sizes(step.to(last_odometry.to(odometry)))
        if any(error > least + _JUMP_PER_STEP * moved for error, least, moved in zip(errors, _JUMP, pace, strict=True)):
            return f"odometry jumped by {errors[0]:.2f} m and {errors[1]:.2f} rad"
        return ""


def _disagreement(walked: Place, reported: Place) -> str:
    rows = zip(_sizes(walked.to(reported)), _sizes(walked), _sizes(reported), _STRETCH, ("m", "rad"), strict=True)
    for error, by_legs, by_odometry, stretch, unit in rows:
        if by_legs > stretch and error > _SLIP * by_legs:
            return (
                f"odometry moved {by_odometry:.2f} {unit} where the legs and the IMU moved {by_legs:.2f} {unit}: "
                "it is frozen or wrong, or the robot is blocked and slips"
            )
    return ""


def _sizes(offset: Place) -> tuple[float, float]:
    """Its length in m, and its turn in rad."""
    return math.hypot(offset.x, offset.y), abs(offset.yaw)
