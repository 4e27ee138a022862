"""Simulated robots under the policy, without ROS, through the same tick as the node."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bfm_ros.arrays import Array, unit
from bfm_ros.control.pursuit import Pursuit
from bfm_ros.control.tick import Tick
from bfm_ros.errors import ConfigError
from bfm_ros.model.bundle import Bundle
from bfm_ros.model.networks import Policy
from bfm_ros.model.providers import Device
from bfm_ros.robot.state import States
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
        self._robot, self._seeds, self.plant = bundle.robot, seeds, Plant(bundle, len(seeds), mjcf)
        self._policy, self._standing = Policy(bundle, device), self.plant.states
        self._max_speed = self._robot.column("max_speed")  # past which policy_node would damp, so it counts as a fall
        self._substeps = round(1 / (bundle.manifest.control_rate * self._robot.timestep))
        self._ticks_late, self._late = divmod(round(delay / self._robot.timestep), self._substeps)
        self.stand()

    def stand(self) -> None:
        """Starts again from the default pose, which each seed disturbs a little."""
        start = States(self._standing.qpos.copy(), self._standing.qvel.copy())
        for row, seed in enumerate(self._seeds):
            rng = np.random.default_rng(seed)
            start.joint_pos[row] += rng.uniform(-_JOINT_NOISE, _JOINT_NOISE, len(self._robot.joints))
            start.base_lin_vel[row, :2] = rng.uniform(-_PUSH_NOISE, _PUSH_NOISE, 2)
        self._start(start)

    def tumble(self) -> None:
        """Starts again as HumEnv's "Fall" does: 1 m up at a random angle, and then 0 to 4 steps of random actions."""
        rngs, start = [np.random.default_rng(seed) for seed in self._seeds], self.plant.states
        start.qpos[:], start.qvel[:] = 0, 0
        start.base_pos[:, 2], start.base_quat[:] = 1, unit(np.array([rng.random(4) for rng in rngs]))
        self.plant.reset(start)
        steps, (lower, upper) = np.array([rng.integers(5) for rng in rngs]), map(self._robot.column, ("lower", "upper"))
        for step in range(1, 5):
            self.plant.command(lower + (upper - lower) * [rng.uniform(0.25, 0.75, len(lower)) for rng in rngs])
            self.plant.advance(self._substeps)
            reached = self.plant.states[steps == step]
            start.qpos[steps == step], start.qvel[steps == step] = reached.qpos, reached.qvel
        self._start(start)

    def _start(self, states: States) -> None:
        self.plant.reset(states)
        self.states, self.tick = states, Tick(self._policy, states.joint_pos)
        self._in_flight = deque([states.joint_pos] * self._ticks_late)
        self.fallen = np.zeros(len(states), bool)  # latched
        self.power: Array = np.zeros(len(states))  # W, over the last step

    def step(self, task: Array | Pursuit) -> None:
        self._in_flight.append(targets := self.tick(self.states, task))
        work = self.plant.advance(self._late)
        self.plant.command(self._in_flight.popleft())
        self.power = (work + self.plant.advance(self._substeps - self._late)) / (self._substeps * self._robot.timestep)
        self.states, guards = replace(self.plant.states, ctrl=targets), self._robot.guards
        self.fallen |= self.plant.diverged | (np.abs(self.states.joint_vel) > self._max_speed).any(1)
        if guards.max_tilt:
            self.fallen |= self.states.tilt(self._robot.up_axis) > guards.max_tilt
        if guards.fall_height:
            self.fallen |= self.states.base_pos[:, 2] < guards.fall_height
