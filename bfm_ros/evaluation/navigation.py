"""How well the robot tracks a velocity, and walks to a place."""

import math
from typing import Any

import numpy as np

from bfm_ros.evaluation.scoring import falls
from bfm_ros.prompts.kinds import PlacePrompt
from bfm_ros.prompts.velocity import AXES
from bfm_ros.robot.place import Place, place_of, yaw_of
from bfm_ros.robot.spec import RobotSpec
from bfm_ros.sim.engine import TaskEngine
from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.sim.rollout import Rollout, rollout
from bfm_ros.tasking.session import Session
from bfm_ros.tasking.status import TaskOutcome

RADIUS = 3.0  # m
TOLERANCE = 0.2  # m and rad
SPEEDS = ((0.05, -0.05, 0.1, -0.1, 0.2, 0.5, 0.9), (0.05, -0.1, 0.3), (0.1, -0.1, 0.2, -0.8))  # along each of `AXES`
SLOW_SECONDS = 12.0

_RAMP = 2.0  # s before a velocity counts
_SLOWEST = 0.1  # m/s
_STRAIGHT_SECONDS = 30.0
_STRIDES = 2.0  # s at the end over which the heading is averaged, since the base swings with each step
_BLENDED = (0.3, 0.9)  # m/s
_RELATIVE_ERROR = 0.3
_ERROR_AT_SPEED = (0.05, 0.05, 0.1)  # m/s and rad/s


def score_velocities(engine: TaskEngine, count: int, seed: int, **options: Any) -> dict[str, Any]:
    """Errors of the mean velocity, at both ends of each axis and at `count` random points of the ellipsoid between."""
    rng = np.random.default_rng(seed)
    directions = rng.standard_normal((count, 3))
    directions *= rng.random((count, 1)) ** (1 / 3) / np.linalg.norm(directions, axis=1, keepdims=True)
    directions = np.vstack([np.eye(3), -np.eye(3), directions])
    low, high = engine.velocity_range
    wanted = directions * np.where(directions > 0, high, -low)
    runs = rollout(engine.bundle, [engine.velocity(*velocity) for velocity in wanted], **options)
    errors = np.array([[run.quantities[name][run.time > 2].mean() for name in AXES] for run in runs]) - wanted
    result: dict[str, Any] = {"velocities": len(wanted), "velocity_falls": falls(runs)}
    for name, values in (("speed_error", np.hypot(*errors.T[:2])), ("turn_error", np.abs(errors[:, 2]))):
        result |= {f"mean_{name}": float(values.mean()), f"worst_{name}": float(values.max())}
    return result


def score_places(engine: TaskEngine, count: int, seed: int, **options: Any) -> dict[str, Any]:
    """Where the robot stands 20 s after each of `count` random goals within 3 m."""
    bundle = engine.bundle
    rng = np.random.default_rng(seed)
    errors = []
    reported = 0
    for index in range(count):
        distance = RADIUS * math.sqrt(rng.random())
        bearing, yaw = rng.uniform(-math.pi, math.pi, 2)
        goal = Place(distance * math.cos(bearing), distance * math.sin(bearing), yaw)
        loop = ClosedLoop(bundle, [index], **options)
        session = Session(engine, loop)
        ticket = session.send(PlacePrompt(goal, "odom"))
        session.run(20.0)
        x, y, turn = place_of(bundle.robot, loop.states).to(goal)
        errors.append((math.hypot(x, y), abs(turn)) if not loop.fallen[0] else (math.inf, math.inf))
        reported += bool(ticket and ticket.outcome is TaskOutcome.SUCCEEDED)
    worst = np.max(errors, 0).tolist()
    reached = int((np.max(errors, 1) <= TOLERANCE).sum())
    return {
        "places": count,
        "reached": reached,
        "reported_arrival": reported,
        "worst_distance_m": worst[0],
        "worst_heading_rad": worst[1],
    }


def score_slow_velocities(engine: TaskEngine, count: int, seed: int, **options: Any) -> dict[str, Any]:
    """The mean of each of `SPEEDS` over `count` runs. It must be within 30 %, and within 0.05 m/s or 0.1 rad/s."""
    wanted = [(axis, speed) for axis, speeds in enumerate(SPEEDS) for speed in speeds]
    tasks = [engine.velocity(*speed * np.eye(len(AXES))[axis]) for axis, speed in wanted for _ in range(count)]
    runs = rollout(engine.bundle, tasks, seconds=SLOW_SECONDS, seeds=range(seed, seed + len(tasks)), **options)
    means = {}
    missed = 0
    for index, (axis, speed) in enumerate(wanted):
        own = runs[index * count : (index + 1) * count]
        mean = float(np.mean([run.quantities[AXES[axis]][run.time > _RAMP] for run in own]))
        means[f"{AXES[axis]} {speed:g}"] = mean
        missed += abs(mean - speed) > min(_RELATIVE_ERROR * abs(speed), _ERROR_AT_SPEED[axis])
    return {"means": means, "velocities": len(wanted), "missed": missed, "falls": falls(runs)}


def score_speeds(engine: TaskEngine, count: int, seed: int, **options: Any) -> dict[str, Any]:
    """The mean speed, and the turn in 30 s, at `count` velocities straight ahead from 0.1 m/s to the fastest."""
    wanted = np.linspace(_SLOWEST, engine.velocity_range[1, 0], count).round(2)
    tasks = [engine.velocity(speed) for speed in wanted]
    runs = rollout(engine.bundle, tasks, seconds=_STRAIGHT_SECONDS, seeds=range(seed, seed + count), **options)
    speeds = np.array([run.quantities["base.vx"][run.time > _RAMP].mean() for run in runs])
    turns = np.degrees([abs(_turn(engine.bundle.robot, run)) for run in runs])
    return {
        "means": {f"{asked:g} m/s": float(speed) for asked, speed in zip(wanted, speeds, strict=True)},
        "worst_speed_error": float(np.abs(speeds - wanted).max()),
        "worst_heading_drift_degrees": float(turns.max()),
        "falls": falls(runs),
    }


def score_blends(engine: TaskEngine, count: int, seed: int, **options: Any) -> dict[str, Any]:
    """The speeds under `count` even blends from the task vector for 0.3 m/s to that for 0.9."""
    slow, fast = (engine.velocity(speed).z for speed in _BLENDED)
    tasks = [engine.vector(slow + share * (fast - slow)) for share in np.linspace(0, 1, count)]
    runs = rollout(engine.bundle, tasks, seconds=SLOW_SECONDS, seeds=[seed] * count, **options)
    speeds = [float(run.quantities["base.vx"][run.time > _RAMP].mean()) for run in runs]
    steps = np.diff(speeds, prepend=speeds[0])
    return {
        "speeds": " ".join(f"{speed:.2f}" for speed in speeds),
        "largest_step": float(steps.max()),
        "largest_drop": float(-steps.min()),
        "falls": falls(runs),
    }


def _turn(robot: RobotSpec, run: Rollout) -> float:
    """The rad from its first heading to its last."""
    headings = np.unwrap(yaw_of(*(run.states.to_world(axis) for axis in robot.base_axes[:2])))
    return float(headings[run.time > run.time[-1] - _STRIDES].mean() - headings[0])
