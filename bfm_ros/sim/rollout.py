"""Running tasks in MuJoCo without ROS, through the same tick as the node."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.control.tick import Tick
from bfm_ros.errors import ConfigError
from bfm_ros.inference.engine import Task
from bfm_ros.model.bundle import Bundle
from bfm_ros.model.graph import Device
from bfm_ros.model.networks import Policy
from bfm_ros.robot.quantities import Quantities
from bfm_ros.robot.state import States
from bfm_ros.sim.plant import Plant

MAX_SECONDS, MAX_DELAY = 600.0, 1.0
_JOINT_NOISE, _PUSH_NOISE = 0.02, 0.05  # rad and m/s by which a seed changes the start


class ClosedLoop:
    """One robot for each seed, under the policy. Commands reach the servos after `delay` seconds."""

    def __init__(
        self,
        bundle: Bundle,
        seeds: Sequence[int],
        device: Device = "auto",
        mjcf: str | Path | None = None,
        delay: float = 0.0,
    ) -> None:
        if not 0 <= delay <= MAX_DELAY:
            raise ConfigError(f"the delay must be 0 to {MAX_DELAY:g} s, and is {delay:g} s")
        self._robot, self.plant = bundle.robot, Plant(bundle, len(seeds), mjcf)
        start = self.plant.states
        self._tick = Tick(Policy(bundle, device), start.joint_pos)
        self._substeps = round(1 / (bundle.manifest.control_rate * self._robot.timestep))
        ticks, self._late = divmod(round(delay / self._robot.timestep), self._substeps)
        self._in_flight = deque([start.joint_pos.copy()] * ticks)
        for row, seed in enumerate(seeds):
            rng = np.random.default_rng(seed)
            start.joint_pos[row] += rng.uniform(-_JOINT_NOISE, _JOINT_NOISE, len(self._robot.joints))
            start.base_lin_vel[row, :2] = rng.uniform(-_PUSH_NOISE, _PUSH_NOISE, 2)
        self.plant.reset(start)
        self.states = self.plant.states
        self.fallen = np.zeros(len(seeds), bool)  # latched

    def step(self, contexts: Array) -> None:
        self._in_flight.append(self._tick(self.states, contexts))
        self.plant.advance(self._late)
        self.plant.command(self._in_flight.popleft())
        self.plant.advance(self._substeps - self._late)
        self.states, guards = self.plant.states, self._robot.guards
        self.fallen |= self.plant.diverged
        if guards.max_tilt:
            self.fallen |= self.states.tilt(self._robot.up_axis) > guards.max_tilt
        if guards.fall_height:
            self.fallen |= self.states.base_pos[:, 2] < guards.fall_height


@dataclass(frozen=True)
class Rollout:
    """One robot's run, with a row for the state after each control step."""

    time: Array  # s
    states: States
    quantities: Quantities  # by the task language's names, such as "base.vx"
    fallen: Array  # true from a fall on


def rollout(
    bundle: Bundle,
    tasks: Sequence[Task],
    *,
    seconds: float = 6.0,
    seeds: Sequence[int] | None = None,
    device: Device = "auto",
    mjcf: str | Path | None = None,
    delay: float = 0.0,
) -> list[Rollout]:
    """Runs each task on a robot of its own, from standing. `seeds` has one seed for each task; by default all are 0."""
    rate, seeds = bundle.manifest.control_rate, [0] * len(tasks) if seeds is None else seeds
    if not 1 / rate <= seconds <= MAX_SECONDS:
        raise ConfigError(f"a rollout lasts {1 / rate:g} to {MAX_SECONDS:g} s, not {seconds:g} s")
    if not tasks or len(seeds) != len(tasks):
        raise ConfigError(f"a rollout needs at least one task and a seed for each, not {len(tasks)} and {len(seeds)}")
    loop, contexts = ClosedLoop(bundle, seeds, device, mjcf, delay), np.stack([task.context for task in tasks])
    steps = []
    for _ in range(round(seconds * rate)):
        loop.step(contexts)
        steps.append((loop.states.qpos, loop.states.qvel, loop.fallen.copy()))
    qpos, qvel, fallen = (np.stack(column, 1) for column in zip(*steps, strict=True))
    time = np.arange(1, len(steps) + 1) / rate
    runs = [States(*pair) for pair in zip(qpos, qvel, strict=True)]
    return [
        Rollout(time, run, Quantities(bundle.kinematics, run), fell) for run, fell in zip(runs, fallen, strict=True)
    ]
