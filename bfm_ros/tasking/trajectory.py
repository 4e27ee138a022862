"""One FollowJointTrajectory goal without ROS: a motion that is watched against the sender's tolerances."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import PromptError, suggest
from bfm_ros.prompts.kinds import CancelPrompt, MotionPrompt
from bfm_ros.prompts.kinds.motion import Motion
from bfm_ros.prompts.reference import PERIOD
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.tasking.director import Director, Envelope
from bfm_ros.tasking.reference_job import ReferenceJob
from bfm_ros.tasking.status import TaskOutcome, TaskState


class Code(IntEnum):
    """The action's `error_code`."""

    SUCCESSFUL = 0
    INVALID_GOAL = -1  # also, as in ROS's own controller, one that a stop or another prompt has ended
    INVALID_JOINTS = -2
    OLD_HEADER_TIMESTAMP = -3
    PATH_TOLERANCE_VIOLATED = -4
    GOAL_TOLERANCE_VIOLATED = -5


class TrajectoryError(PromptError):
    """Why a goal is aborted."""

    def __init__(self, code: Code, reason: str) -> None:
        super().__init__(reason)
        self.code = code


class JointTolerance(Protocol):
    """As in control_msgs: 0 takes the default, and a negative number means no limit."""

    name: str
    position: float  # rad
    velocity: float  # rad/s
    acceleration: float


class Point(NamedTuple):
    """The trajectory's joints at one time."""

    positions: Array  # rad
    velocities: Array  # rad/s


class Progress(NamedTuple):
    """The action's feedback."""

    elapsed: float  # s
    desired: Point
    actual: Point
    error: Point  # desired less actual


@dataclass(frozen=True)
class Tolerances:
    """The largest error that each joint may have."""

    names: Sequence[str]
    limits: Point

    @classmethod
    def read(cls, names: Sequence[str], given: Iterable[JointTolerance], position: float = math.inf) -> "Tolerances":
        """Of the joints with these `names`. `position` (rad) is the default; speeds have no limit by default."""
        limits = Point(np.full(len(names), position), np.full(len(names), math.inf))
        for tolerance in given:
            name = tolerance.name
            if name not in names:
                raise TrajectoryError(Code.INVALID_JOINTS, f"'{name:.80}' has a tolerance but is not in the trajectory")
            if tolerance.acceleration > 0:
                raise TrajectoryError(
                    Code.INVALID_GOAL, f"{name} has a tolerance on acceleration, which is not measured"
                )
            for column, value in zip(limits, (tolerance.position, tolerance.velocity), strict=True):
                if math.isnan(value):
                    raise TrajectoryError(Code.INVALID_GOAL, f"a tolerance of {name} is NaN")
                if value:
                    column[names.index(name)] = value if value > 0 else math.inf
        return cls(names, limits)

    def violation(self, error: Point) -> str:
        """Which joint is furthest beyond its tolerance and by how much, or "" if none is."""
        for errors, limits, unit in zip(np.abs(error), self.limits, ("rad", "rad/s"), strict=True):
            worst = int((errors - limits).argmax())
            if errors[worst] > limits[worst]:
                return f"{self.names[worst]} is {errors[worst]:.3f} {unit} off, and its tolerance is {limits[worst]:g}"
        return ""


def plan_motion(motion: MotionPrompt, kinematics: Kinematics, delay: float) -> MotionPrompt:
    """The motion as it must be sent in order to start `delay` s from now, and to keep its last pose where it can."""
    known = kinematics.robot.joint_names
    for name in motion.names:
        if name not in known:
            raise TrajectoryError(Code.INVALID_JOINTS, f"unknown joint '{name:.80}'. {suggest(name[:80], known)}")
    passed = sum(time + delay < 0 for time in motion.times) if delay < 0 else 0
    if passed and passed == len(motion.times):
        late = -delay - motion.times[-1]
        raise TrajectoryError(Code.OLD_HEADER_TIMESTAMP, f"by its stamp, the trajectory ended {late:.2f} s ago")
    return replace(
        motion,
        times=[time + delay for time in motion.times[passed:]],
        positions=motion.positions[passed:],
        then_hold=all(known.index(name) in kinematics.upper_body for name in motion.names),
    )


class Execution:
    """Starts a motion at once. Here and in `step`, a `TrajectoryError` says that the goal is over and has failed."""

    def __init__(
        self, director: Director, motion: MotionPrompt, tag: str, path: Tolerances, goal: Tolerances, goal_time: float
    ) -> None:
        """`goal_time` is the s after the last point within which the robot must arrive."""
        if not (director.ledger.report and director.ledger.report.active):
            raise TrajectoryError(Code.INVALID_GOAL, "the robot is not active")  # a plan goes stale in a queue
        job = director.submit(motion, Envelope(tag))
        assert job is not None
        if job.state.final:
            raise TrajectoryError(Code.INVALID_GOAL, job.reason)
        assert isinstance(job, ReferenceJob)
        assert isinstance(job.reference, Motion)

        self.progress: Progress | None = None  # as of the last step
        self._director = director
        self._job = job
        self._motion = job.reference
        self._path = path
        self._goal = goal
        self._goal_time = goal_time
        self._since_end = 0.0  # s since the motion ended, while the robot may still be closing in
        self._arrived = False

    def cancel(self) -> None:
        """Ends the motion. The upper body stays where it has got to."""
        self._director.submit(CancelPrompt(), Envelope(self._job.tag))

    def step(self, actual: Point | None, seconds: float) -> bool:
        """Takes the measured joints, if fresh, `seconds` after the last step. True once the goal has succeeded."""
        job = self._job
        ended = job.outcome is TaskOutcome.SUCCEEDED
        if job.state.final and not ended:
            late = job.outcome is TaskOutcome.FAILED and self._motion.elapsed > self._motion.duration
            code = Code.GOAL_TOLERANCE_VIOLATED if late else Code.INVALID_GOAL
            raise TrajectoryError(code, f"{(job.outcome or job.state).value}: {job.reason}")
        if job.state in (TaskState.INFERRING, TaskState.QUEUED):
            return False
        if actual is None:
            raise self._abort(Code.INVALID_GOAL, "joint states have stopped")

        self._since_end += seconds if ended else 0.0
        self.progress = self._compare(actual, self._motion.elapsed + self._since_end)
        overtime = self.progress.elapsed - self._motion.duration
        if overtime < 0:
            if violation := self._path.violation(self.progress.error):
                raise self._abort(Code.PATH_TOLERANCE_VIOLATED, f"at {self.progress.elapsed:.2f} s, {violation}")
        elif not self._arrived:
            violation = self._goal.violation(self.progress.error)
            if violation and overtime > self._goal_time:
                raise self._abort(Code.GOAL_TOLERANCE_VIOLATED, f"{self._goal_time:g} s after the end, {violation}")
            self._arrived = not violation
        return self._arrived and ended

    def _compare(self, actual: Point, elapsed: float) -> Progress:
        angles = self._motion.angles_at(elapsed)
        desired = Point(angles, (self._motion.angles_at(elapsed + PERIOD) - angles) / PERIOD)
        return Progress(elapsed, desired, actual, Point(*np.subtract(desired, actual)))

    def _abort(self, code: Code, reason: str) -> TrajectoryError:
        self.cancel()
        return TrajectoryError(code, reason)
