"""Simulated robots under the policy, without ROS, through the same tick as the node."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.control.pursuit import Pursuit
from bfm_ros.control.tick import Tick
from bfm_ros.errors import ConfigError
from bfm_ros.model.bundle import Bundle
from bfm_ros.model.networks import Policy
from bfm_ros.model.providers import Device
from bfm_ros.sim.plant import Plant

MAX_DELAY = 1.0  # s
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
        self.tick = Tick(Policy(bundle, device), start.joint_pos)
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
        self.power: Array = np.zeros(len(seeds))  # W, over the last step

    def step(self, task: Array | Pursuit) -> None:
        self._in_flight.append(self.tick(self.states, task))
        work = self.plant.advance(self._late)
        self.plant.command(self._in_flight.popleft())
        self.power = (work + self.plant.advance(self._substeps - self._late)) / (self._substeps * self._robot.timestep)
        self.states, guards = self.plant.states, self._robot.guards
        self.fallen |= self.plant.diverged
        if guards.max_tilt:
            self.fallen |= self.states.tilt(self._robot.up_axis) > guards.max_tilt
        if guards.fall_height:
            self.fallen |= self.states.base_pos[:, 2] < guards.fall_height
