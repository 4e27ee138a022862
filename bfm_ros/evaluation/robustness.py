"""Whether the robot stays put and stays up when the world is not as it expects. `options` are `ClosedLoop`'s."""

from dataclasses import replace
from typing import Any

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import ConfigError
from bfm_ros.evaluation.scoring import falls, score
from bfm_ros.robot.state import States, multiply
from bfm_ros.sim.conditions import NOMINAL
from bfm_ros.sim.engine import TaskEngine
from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.sim.rollout import hold, record

DRIFT_SECONDS = 10.0
SHOVE = 0.8  # m/s
SHOVE_SECONDS = 6.0  # of which `PUSH_TIME` pass before it
STANCES = ("wide_stance", "split_stance", "stand_on_leg", "lift_foot")
_TAKING_UP = 8.0  # s that a stance is given before it counts
BURDENS: dict[str, dict[str, Any]] = {
    "slope": {"slope": 5.0},
    "payload": {"payload": 2.0},
    "imu_bias": {"imu_bias": 3.0},
}


def score_drift(engine: TaskEngine, count: int, seed: int, **options: Any) -> dict[str, Any]:
    """How far `count` standing robots, which face every way, move in 10 s under each of `BURDENS`.

    Half of them have the payload in hands that hang, and the others hold it out as `carry` does.
    """
    conditions = options.pop("conditions", NOMINAL)
    carry = engine.reward("carry") if "carry" in engine.language.tasks else engine.stand
    result: dict[str, Any] = {"robots": count, "falls": 0}
    for name, burden in BURDENS.items():
        loop = _facing_every_way(engine, count, seed, {**options, "conditions": replace(conditions, **burden)})
        tasks = [carry if name == "payload" and robot % 2 else engine.stand for robot in range(count)]
        runs = hold(engine.bundle, loop, DRIFT_SECONDS, np.stack([task.context for task in tasks]))
        distances = [run.distance for run in runs]
        result["falls"] += falls(runs)
        result |= {f"{name}_mean_drift_m": float(np.mean(distances)), f"{name}_worst_drift_m": max(distances)}
    return result


def score_shoves(engine: TaskEngine, count: int, seed: int, **options: Any) -> dict[str, Any]:
    """How many standing robots stay up after a shove from a random side: the conditions' push, or 0.8 m/s."""
    conditions = options.pop("conditions", NOMINAL)
    conditions = replace(conditions, push=conditions.push or SHOVE)
    loop = _facing_every_way(engine, count, seed, {**options, "conditions": conditions})
    runs = hold(engine.bundle, loop, SHOVE_SECONDS, loop.stand_context)
    return {
        "shoves": count,
        "speed_m_per_s": conditions.push,
        "falls": falls(runs),
        "part_standing": 1 - falls(runs) / count,
        "worst_travel_m": max((run.distance for run in runs if not run.fallen[-1]), default=0.0),
    }


def score_stances(engine: TaskEngine, seconds: int, seed: int, **options: Any) -> dict[str, Any]:
    """For each of `STANCES` that the model names, held so long: its score, and the motor nearest to its limit."""
    names = [name for name in STANCES if name in engine.language.tasks]
    if not names:
        raise ConfigError(f"the model names none of the tasks {', '.join(STANCES)}")
    robot = engine.bundle.robot
    loop = ClosedLoop(engine.bundle, [seed] * len(names), **options)
    contexts = np.stack([engine.reward(name).context for name in names])
    loads = np.zeros((len(names), len(robot.joints)))

    def task_at(now: float) -> Array:
        np.maximum(loads, (now > _TAKING_UP) * np.abs(loop.plant.torque) / robot.column("effort_limit"), out=loads)
        return contexts

    runs = record(engine.bundle, loop, _TAKING_UP + seconds, task_at)
    result: dict[str, Any] = {"falls": falls(runs)}
    for name, run, load in zip(names, runs, loads, strict=True):
        result[f"{name}_score"] = score(run, engine.language.compile(name), _TAKING_UP)
        result[f"{name}_torque"] = f"{load.max():.0%} of the limit of {robot.joint_names[load.argmax()]}"
        result[f"{name}_travel_m"] = run.distance
    return result


def _facing_every_way(engine: TaskEngine, count: int, seed: int, options: dict[str, Any]) -> ClosedLoop:
    loop = ClosedLoop(engine.bundle, range(seed, seed + count), **options)
    rng = np.random.default_rng(seed)
    yaw = 2 * np.pi * (rng.permutation(count) + rng.random(count)) / count
    turn = np.column_stack([np.cos(yaw / 2), np.zeros((count, 2)), np.sin(yaw / 2)])
    start = States(loop.states.qpos.copy(), loop.states.qvel)
    start.base_quat[:] = multiply(turn, start.base_quat)
    loop.start(start)
    return loop
