"""What must not happen, short of a fall. The look-ahead searches its forecasts for these, and benchmarks a real run."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.prompts.permits import Permits
from bfm_ros.prompts.reference import Part
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.limits import Limits
from bfm_ros.robot.place import place_of
from bfm_ros.robot.state import States
from bfm_ros.sim.contacts import Touch

FLOOR = "floor"
SELF_CONTACT = "self-contact"
RUB = "rub"
NEAR_MISS = "near miss"
TRAVEL = "travel"
MOVING_OFF = "move off unasked"  # that hazard's reason

GAP = 0.008  # m between two links, under which they may touch: a robot never does exactly what its copy did
STRIDE = 0.7  # s over which the base's speed and turn are averaged
STOPPING_TIME = 1.4  # s ahead, within which crossing `max_radius` counts; for any later crossing it can still stop

_TAP = 0.13  # s for which two links may touch
_PARTED = 0.004  # m between two links, from which a rub is over
_OVERSHOOT = 1.1  # of a limit on the base's speed or turn; tracking a velocity at the limit is no closer than this
_SWAY = 0.05  # m/s, rad/s or m by which balancing alone moves the base
_JOINT_OVERSHOOT = 1.25  # of `max_joint_speed`, by which a servo outruns a target that moves at the limit
_RUNNING_SPEED = 0.6  # m/s, from which a flight is part of a stride
_RECOVERY_TIME = 1.7  # s within which it may step to keep its balance, or to stop
_DRIFT_SPEED = 0.2  # m/s, from which a robot travels
_DRIFT_TURN = 0.4  # rad/s, likewise
_SHUFFLE = 0.25  # m by which a robot that is not moving may step aside, for a new posture or for its balance
_CREEP_SPEED = 0.05  # m/s, from which it does so if it never stops
_CREEP_TURN = 0.15  # rad/s, likewise


class Sample(NamedTuple):
    """One robot after one control step."""

    state: States
    touch: Touch
    permits: Permits  # of the task that it was given
    settling: bool  # whether the policy says that it is on its way to another behaviour
    progress: str = ""  # how far a clip has got


class Hazard(NamedTuple):
    """One thing that went wrong in a run."""

    name: str
    reason: str  # what the robot does, as in "it would ..."
    onset: float  # s from the run's start
    seconds: float  # of its longest stretch, which is the one that `onset` and `reason` tell of
    tolerance: float  # s for which it may last
    parts: Part  # what a task must use in order to cause it
    after_a_stop: bool = False  # whether it comes only if the robot is stopped where the task leads it

    @property
    def foretold(self) -> str:
        """The reason, as a status gives it."""
        when = "after a stop from there," if self.after_a_stop else f"in {self.onset:.1f} s"
        return f"the look-ahead shows that {when} the robot would {self.reason}"


def find_hazards(
    samples: Sequence[Sample], period: float, kinematics: Kinematics, limits: Limits, allow_floor: bool, centre: Array
) -> dict[str, Hazard]:
    """Each hazard that is in `samples` at all, however briefly, by name.

    Args:
        samples: a run of one robot, whose touches were found with `GAP`.
        period: s between two samples.
        kinematics: the robot's.
        limits: the operator's.
        allow_floor: if false, no task's permits let the robot off its feet.
        centre: (2,) in m: where the policy started, in the frame of the states.
    """
    hazards = {}

    def note(name: str, at: Array, tolerance: float, parts: Part, why: Callable[[int], str]) -> None:
        if (steps := np.flatnonzero(at)).size:
            longest = max(np.split(steps, np.flatnonzero(np.diff(steps) > 1) + 1), key=len)
            first = int(longest[0])
            reason = ", ".join(filter(None, (why(first), samples[first].progress)))
            hazards[name] = Hazard(name, reason, period * first, period * len(longest), tolerance, parts)

    run = States.concatenate([sample.state for sample in samples])
    touches = [sample.touch for sample in samples]
    travel, jump, floor = np.array([(s.permits.travel, s.permits.jump, s.permits.floor) for s in samples]).T
    stopping = np.convolve(travel, np.ones(round(_RECOVERY_TIME / period)))[: len(travel)] > 0  # or still travelling
    running = stopping & (np.linalg.norm(run.base_lin_vel[:, :2], axis=1) > _RUNNING_SPEED * kinematics.parts.scale)
    jump = (jump | running) & allow_floor
    floor &= allow_floor
    on_floor = np.array([bool(touch.on_floor) for touch in touches])
    airborne = np.array([touch.airborne for touch in touches])
    off_its_feet = on_floor | (floor & [sample.settling for sample in samples])  # or on its way there, as asked

    note(FLOOR, on_floor & ~floor, 0.1, Part.ALL, lambda i: f"put {touches[i].on_floor} on the floor")
    note("flight", airborne & ~jump, 0.05, Part.ALL, lambda _: "leave the floor unasked")
    pressing = np.array([bool(touch.on_itself) for touch in touches]) & ~off_its_feet
    note(SELF_CONTACT, pressing, _TAP, Part.ALL, lambda i: f"press {touches[i].on_itself} together")
    rubbing = _until_parted(np.array([touch.distance for touch in touches])) & ~off_its_feet
    note(RUB, rubbing, _TAP, Part.ALL, lambda i: f"press {' and '.join(touches[i].nearest)} together")
    close = np.array([bool(touch.nearest) for touch in touches]) & ~off_its_feet
    note(NEAR_MISS, close, 1.0, Part.ALL, lambda i: f"press {' and '.join(touches[i].nearest)} together, or nearly")

    joints = kinematics.upper_body
    joint_speeds = np.abs(run.joint_vel[:, joints])
    note(
        "joint speed",
        joint_speeds.max(1, initial=0) > _JOINT_OVERSHOOT * limits.max_joint_speed,
        0.1,
        Part.ALL,
        lambda i: (
            f"move {kinematics.robot.joint_names[joints[joint_speeds[i].argmax()]]} at {joint_speeds[i].max():.1f} "
            f"rad/s, past max_joint_speed ({limits.max_joint_speed:g})"
        ),
    )

    turn_rates = run.to_world(run.base_ang_vel)[:, 2:]
    means = _over_a_stride(np.hstack([run.base_lin_vel[:, :2], turn_rates]), period)
    speed = np.linalg.norm(means[:, :2], axis=1)
    turn = np.abs(means[:, 2])
    drifting = ((speed > _DRIFT_SPEED) | (turn > _DRIFT_TURN)) & ~(stopping | off_its_feet)
    drifting[: round(_RECOVERY_TIME / period)] = False
    note(TRAVEL, drifting, 0.4, Part.ALL, lambda _: MOVING_OFF)
    shift = np.linalg.norm(run.base_pos[:, :2] - run.base_pos[0, :2], axis=1) / kinematics.parts.scale
    stays_put = np.linalg.norm(run.base_lin_vel[0, :2]) < _DRIFT_SPEED and not (travel | jump | off_its_feet).any()
    note("shuffle", (shift > _SHUFFLE) & stays_put, 0.2, Part.ALL, lambda _: MOVING_OFF)
    note(
        "speed",
        speed > _OVERSHOOT * limits.max_speed + _SWAY,
        0.3,
        Part.STEPPING,
        lambda _: f"reach {speed.max():.2f} m/s, past max_speed ({limits.max_speed:g})",
    )
    note(
        "turn",
        turn > _OVERSHOOT * limits.max_turn + _SWAY,
        0.3,
        Part.STEPPING,
        lambda _: f"turn at {turn.max():.2f} rad/s, past max_turn ({limits.max_turn:g})",
    )

    distance = np.linalg.norm(run.base_pos[: math.ceil(STOPPING_TIME / period), :2] - centre, axis=1)
    outside = (distance > max(limits.max_radius, distance[0] + _SWAY)) & travel[: len(distance)]
    note("radius", outside, 0.0, Part.STEPPING, lambda _: f"go past max_radius ({limits.max_radius:g} m)")
    return hazards


def but_rubs(hazards: dict[str, Hazard]) -> dict[str, Hazard]:
    """A rub keeps a task from starting. One that runs is not ended for it, since it may well be only a tap."""
    return {name: hazard for name, hazard in hazards.items() if name != RUB}


def serious(hazards: dict[str, Hazard]) -> list[Hazard]:
    """Those that last longer than they may."""
    return [hazard for hazard in hazards.values() if hazard.seconds > hazard.tolerance]


def is_creeping(marks: Sequence[Sample], seconds: float, kinematics: Kinematics) -> bool:
    """Whether the robot goes on the same way, unasked, from each of `marks` to the next. They are `seconds` apart."""
    if any(mark.permits.travel or mark.permits.jump or mark.touch.on_floor for mark in marks):
        return False
    places = np.array([place_of(kinematics.robot, mark.state) for mark in marks])
    velocities = np.diff(places[:, :2], axis=0) / seconds
    headings = np.unwrap(places[:, 2])
    turns = np.diff(headings) / seconds
    mean = velocities.mean(0)
    moves = velocities @ mean > _CREEP_SPEED * np.linalg.norm(mean)
    return bool(moves.all() or (turns * np.sign(turns.sum()) > _CREEP_TURN).all())


def _until_parted(distances: Array) -> Array:
    """Which steps belong to a rub, from the (steps,) least distances in m between two links.

    Links that rub make and break contact from step to step, and may stay in contact throughout in another run.
    """
    steps = np.arange(len(distances))
    touched = np.maximum.accumulate(np.where(distances <= 0, steps, -1))
    parted = np.maximum.accumulate(np.where(distances > _PARTED, steps, -1))
    return touched > parted


def _over_a_stride(values: Array, period: float) -> Array:
    """The running means of the columns of (steps, n). They are 0 until a stride has passed."""
    steps = round(STRIDE / period)
    sums = values.cumsum(0)
    means = np.zeros_like(values)
    means[steps:] = (sums[steps:] - sums[:-steps]) / steps
    return means
