"""What only a whole-body model does: getting up, changing its posture on the floor, and jumping.

`options` are `ClosedLoop`'s throughout.
"""

from collections.abc import Callable
from itertools import permutations
from typing import Any

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.control.guards import GET_UP_TIMEOUT
from bfm_ros.errors import ConfigError
from bfm_ros.evaluation.scoring import falls
from bfm_ros.robot.quantities import Quantities
from bfm_ros.robot.state import States
from bfm_ros.sim.engine import TaskEngine
from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.sim.rollout import rollout
from bfm_ros.sim.trials import MAX_SETTLE

POSTURES = ("stand", "kneel", "sit", "all_fours", "lie_on_front", "lie_on_back")
LIMP_SECONDS = 3.5
JUMP_SECONDS = 6.0
STRIKE_SPEED = 0.25  # m/s downward, from which a head that meets the floor has struck it

_MAX_TRIP = 1.2  # m/s that a robot is pushed at as it goes limp
_STAYS = 1.0  # s for which a robot must then stand, or keep its posture
_STANDING_HEIGHT = 0.9  # of the default pose's
_STANDING_TILT = 0.3  # rad
_TOUCHING = 0.015  # m; about how far a head that strikes moves in a tick


def score_get_ups(
    engine: TaskEngine, count: int, seed: int, progress: Callable[[float], None] = lambda _: None, **options: Any
) -> dict[str, Any]:
    """Robots go limp in random upright states of the buffer, with a push, and are then told to get up.

    One with more than two feet would only sink, so it is first rolled onto its side or its back.
    """
    bundle = _whole_body(engine, "get up").bundle
    rng = np.random.default_rng(seed)
    rate = bundle.manifest.control_rate
    loop = ClosedLoop(bundle, range(count), **options)
    tall = _STANDING_HEIGHT * loop.states.base_pos[0, 2]
    start = bundle.buffer[rng.choice(np.flatnonzero(~bundle.floor), count)]
    if overturned := len(bundle.parts.feet) > 2:
        start.base_quat[:] = bundle.kinematics.attitude(rng.uniform(0.5, 1.5, count) * np.pi, np.zeros(count))
        start.base_pos[:, 2] = bundle.parts.size
    loop.start(start)
    bearing = rng.uniform(-np.pi, np.pi, count)
    loop.plant.push(
        rng.uniform(0, _MAX_TRIP, (count, 1)) * np.column_stack([np.cos(bearing), np.sin(bearing), 0 * bearing])
    )
    loop.limp(LIMP_SECONDS)
    chest = loop.states.to_world(-np.array(bundle.robot.up_axis) if overturned else bundle.robot.heading_axis)[:, 2]

    loop.get_up()
    seconds = np.zeros(count)  # for which each has been getting up
    for tick in range(1, round((GET_UP_TIMEOUT + _STAYS) * rate) + 1):
        loop.step(loop.stand_context)
        seconds[loop.rising & ~loop.fallen] = tick / rate
        progress(tick / rate / (GET_UP_TIMEOUT + _STAYS))
        if tick / rate > seconds.max() + _STAYS:
            break
    upright = (loop.states.base_pos[:, 2] > tall) & (loop.states.tilt(bundle.robot.up_axis) < _STANDING_TILT)
    stood = upright & ~loop.fallen & ~loop.rising
    result: dict[str, Any] = {"falls": count, "stood": int(stood.sum()), "part_standing": float(stood.mean())}
    for name, rows in (("front", chest < -0.5), ("back", chest > 0.5), ("side_or_slumped", np.abs(chest) <= 0.5)):
        result |= {f"on_{name}": int(rows.sum()), f"stood_from_{name}": int(stood[rows].sum())}
    if stood.any():
        result |= {"median_seconds": float(np.median(seconds[stood])), "worst_seconds": float(seconds[stood].max())}
    return result | {"reasons": [f"robot {robot}: {fault.reason}" for robot, fault in loop.faults.items()]}


def score_floor_changes(engine: TaskEngine, count: int, seed: int, **options: Any) -> dict[str, Any]:
    """`count` changes from one of `POSTURES` to another; 30 are all of them. Getting to the first is measured too."""
    bundle = _whole_body(engine, "go to the floor", *POSTURES).bundle
    pairs = [*permutations(POSTURES, 2)]
    order = np.random.default_rng(seed).permutation(len(pairs))
    pairs = [pairs[order[index % len(pairs)]] for index in range(count)]
    contexts = {name: engine.reward(name).context for name in POSTURES}
    loop = ClosedLoop(bundle, range(seed, seed + count), **options)
    fastest = np.zeros((count, len(bundle.robot.joints)))  # rad/s
    impact = np.zeros(count)  # m/s
    head = _head_heights(engine, loop.states)
    for names in zip(*pairs, strict=True):
        wanted = np.stack([contexts[name] for name in names])
        seconds = np.zeros(count)  # that each has been on its way
        for tick in range(1, round(MAX_SETTLE * bundle.manifest.control_rate)):
            now = tick / bundle.manifest.control_rate
            loop.step(wanted)
            seconds[loop.tick.settling & ~loop.fallen] = now
            fastest = np.maximum(fastest, np.abs(loop.states.joint_vel))
            last_head = head
            head = _head_heights(engine, loop.states)
            impact = np.maximum(impact, (head < _TOUCHING) * (last_head - head) * bundle.manifest.control_rate)
            if now > seconds.max() + _STAYS:
                break
    final = Quantities(bundle.kinematics, loop.states)
    scores = np.array([engine.language.compile(name)(final)[row] for row, (_, name) in enumerate(pairs)]) * ~loop.fallen
    return {
        "changes": count,
        "falls": int(loop.fallen.sum()),
        "mean_final_score": float(scores.mean()),
        "worst_final_score": float(scores.min()),
        "worst_seconds": float(seconds.max()),
        "fastest_joint_rad_per_s": float(fastest.max()),
        "fastest_joint": bundle.robot.joint_names[fastest.max(0).argmax()],
        "head_strikes": int((impact > STRIKE_SPEED).sum()),
        "fastest_head_at_floor_m_per_s": float(impact.max()),
        "details": [
            f"{first} to {second}: {scores[row]:.2f}, {fastest[row].max():.1f} rad/s, head {impact[row]:.2f} m/s"
            for row, (first, second) in enumerate(pairs)
        ],
    }


def score_jumps(engine: TaskEngine, count: int, seed: int, **options: Any) -> dict[str, Any]:
    """For each robot that is asked to `jump`, the most by which both feet are clear of the floor at once."""
    bundle = _whole_body(engine, "jump", "jump").bundle
    tasks = [engine.reward("jump")] * count
    runs = rollout(bundle, tasks, seconds=JUMP_SECONDS, seeds=range(seed, seed + count), **options)
    soles = (bundle.kinematics.soles.heights(bundle.kinematics.frames(run.states)) for run in runs)
    clearances = [(heights.min(1) * ~run.fallen).max() for heights, run in zip(soles, runs, strict=True)]
    return {
        "robots": count,
        "falls": falls(runs),
        "mean_clearance_m": float(np.mean(clearances)),
        "worst_clearance_m": float(np.min(clearances)),
        "worst_travel_m": max(run.distance for run in runs),
    }


def _whole_body(engine: TaskEngine, ability: str, *tasks: str) -> TaskEngine:
    manifest = engine.bundle.manifest
    if not engine.bundle.floor.any() or not set(tasks) <= set(engine.language.tasks):
        raise ConfigError(f"the model '{manifest.name}' cannot {ability}")
    if not engine.allow_floor:
        raise ConfigError(f"the robot may not {ability} without allow_floor")
    return engine


def _head_heights(engine: TaskEngine, states: States) -> Array:
    """How far the underside of each head is above the floor, in m."""
    kinematics = engine.bundle.kinematics
    frames = kinematics.frames(states)
    if not kinematics.parts.head:
        raise ConfigError(f"the robot '{kinematics.robot.name}' has no head")
    centre = kinematics.locate(kinematics.parts.head, frames)[0][0]
    sphere = np.linalg.norm(kinematics.spheres.positions(frames)[0] - centre, axis=1).argmin()
    return kinematics.spheres.heights(frames)[:, sphere]
