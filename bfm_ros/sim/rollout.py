"""Running tasks in MuJoCo, and recording what the robot did."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import ConfigError
from bfm_ros.inference.pursuit import Pursuit
from bfm_ros.inference.task import Task
from bfm_ros.model.bundle import Bundle
from bfm_ros.model.networks import OutcomeNetworks
from bfm_ros.model.providers import Device
from bfm_ros.prompts.reference import PERIOD, Moment, Reference, Setpoint
from bfm_ros.prompts.scene import Scene
from bfm_ros.prompts.utility import Utility
from bfm_ros.robot.place import place_of
from bfm_ros.robot.quantities import Quantities
from bfm_ros.robot.state import States
from bfm_ros.sim.conditions import NOMINAL, Conditions
from bfm_ros.sim.loop import ClosedLoop

MAX_SECONDS = 600.0


@dataclass(frozen=True)
class MotionTask:
    """A motion or a clip, whose task vector changes as it plays."""

    reference: Reference
    infer: Callable[[Setpoint, Task | None], Task]  # one step's task, given the step before's


@dataclass(frozen=True)
class Rollout:
    """One robot's run, with a row for the state after each control step."""

    time: Array  # s
    states: States
    quantities: Quantities  # by the task language's names, such as "base.vx"
    power: Array  # W
    fallen: Array  # true from a fall on; a floor posture that was asked for is none

    @property
    def distance(self) -> float:
        """How far the base ends from where it started, over the floor, in m."""
        return float(np.linalg.norm(self.states.base_pos[-1, :2] - self.states.base_pos[0, :2]))

    @property
    def fall_time(self) -> float | None:
        """When the robot fell, in s, if it did."""
        return float(self.time[self.fallen.argmax()]) if self.fallen[-1] else None


def rollout(
    bundle: Bundle,
    tasks: Sequence[Task | Utility | MotionTask],
    *,
    seconds: float = 6.0,
    seeds: Sequence[int] | None = None,
    device: Device = "auto",
    mjcf: str | Path | None = None,
    delay: float = 0.0,
    conditions: Conditions = NOMINAL,
) -> list[Rollout]:
    """Runs each task on a robot of its own, from standing. `seeds` has one seed for each task; by default all are 0.

    A motion that is longer than `seconds` still plays to its end.
    """
    seeds = [0] * len(tasks) if seeds is None else seeds
    if len(seeds) != len(tasks):
        raise ConfigError(f"a rollout needs a seed for each task, but has {len(seeds)} for {len(tasks)}")
    runs = {}
    if contexts := {index: task.context for index, task in enumerate(tasks) if isinstance(task, Task)}:
        loop = ClosedLoop(bundle, [seeds[index] for index in contexts], device, mjcf, delay, conditions)
        runs = dict(zip(contexts, hold(bundle, loop, seconds, np.stack([*contexts.values()])), strict=True))
    for index, task in enumerate(tasks):
        if isinstance(task, Utility):
            loop = ClosedLoop(bundle, [seeds[index]], device, mjcf, delay, conditions)
            runs[index] = pursue(bundle, loop, seconds, Pursuit(OutcomeNetworks(bundle, device), task))
        elif isinstance(task, MotionTask):
            loop = ClosedLoop(bundle, [seeds[index]], device, mjcf, delay, conditions)
            fresh = copy.deepcopy(task.reference, {id(bundle): bundle})
            runs[index] = follow(bundle, loop, seconds, MotionTask(fresh, task.infer))
    return [runs[index] for index in range(len(tasks))]


def record(
    bundle: Bundle, loop: ClosedLoop, seconds: float, task_at: Callable[[float], Array | Pursuit | None]
) -> list[Rollout]:
    """Steps `loop` for so long, under what `task_at` gives for each time in s, or until that gives None.

    There is a rollout for each robot.
    """
    rate = bundle.manifest.control_rate
    if not 1 / rate <= seconds <= MAX_SECONDS:
        raise ConfigError(f"a rollout lasts {1 / rate:g} to {MAX_SECONDS:g} s, not {seconds:g} s")
    steps = []
    for step in range(round(seconds * rate)):
        if (task := task_at(step / rate)) is None:
            break
        loop.step(task)
        steps.append((loop.states.qpos, loop.states.qvel, loop.states.ctrl, loop.power, loop.fallen.copy()))
    qpos, qvel, ctrl, power, fallen = (np.stack(column, 1) for column in zip(*steps, strict=True))
    time = np.arange(1, len(steps) + 1) / rate
    runs = map(States, qpos, qvel, ctrl)
    return [Rollout(time, run, Quantities(bundle.kinematics, run), power[i], fallen[i]) for i, run in enumerate(runs)]


def hold(bundle: Bundle, loop: ClosedLoop, seconds: float, contexts: Array) -> list[Rollout]:
    """`record` with one context for each robot throughout."""
    return record(bundle, loop, seconds, lambda _: contexts)


def pursue(bundle: Bundle, loop: ClosedLoop, seconds: float, pursuit: Pursuit) -> Rollout:
    """`record` for one robot that pursues a utility."""
    return record(bundle, loop, seconds, lambda _: pursuit)[0]


def follow(bundle: Bundle, loop: ClosedLoop, seconds: float, motion: MotionTask) -> Rollout:
    """`record` for one robot that plays a motion, which it uses up. It then stands, until `seconds` have passed."""
    task: Task | None = None
    steps = 0  # of the reference
    ended = False

    def context_at(time: float) -> Array | None:
        nonlocal task, steps, ended
        if not ended and time >= steps * PERIOD - 1e-9:
            setpoint = Setpoint(bundle.robot.column("default")[None])
            scene = Scene(loop.states, place_of(bundle.robot, loop.states))
            ended = bool(motion.reference.step(setpoint, Moment(time, time, PERIOD if steps else 0.0), scene))
            task = None if ended else motion.infer(setpoint, task)
            steps += 1
        if task:
            return task.context[None]
        return loop.stand_context if time < seconds - 1e-9 else None

    return record(bundle, loop, MAX_SECONDS, context_at)[0]
