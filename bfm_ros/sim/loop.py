"""Simulated robots under the policy, without ROS, through the same tick and guards as the node."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from bfm_ros.arrays import Array, unit
from bfm_ros.control.faults import Fault, Severity, Source
from bfm_ros.control.guards import GAVE_UP, GET_UP_TIMEOUT, Guards
from bfm_ros.control.tick import Outcome, Tick
from bfm_ros.errors import ConfigError
from bfm_ros.inference.pursuit import Pursuit
from bfm_ros.model.bundle import Bundle
from bfm_ros.model.networks import Policy, TaskGraph
from bfm_ros.model.providers import Device
from bfm_ros.robot.limits import NO_LIMITS, Limits
from bfm_ros.robot.state import States
from bfm_ros.sim.conditions import NOMINAL, PUSH_TIME, Conditions
from bfm_ros.sim.plant import Plant

MAX_DELAY = 1.0  # s

_JOINT_NOISE = 0.02  # rad by which a seed changes the start
_PUSH_NOISE = 0.05  # m/s, likewise
_TUMBLE_HEIGHT = 1.0  # m
_TUMBLE_STEPS = 4  # of random actions, at most
_DIVERGED = Fault(Source.STATE, Severity.DAMP, "the simulation diverged", "check the MuJoCo model")


class ClosedLoop:
    """One robot for each seed, under the policy. Commands reach the servos after `delay` seconds.

    The guards only keep a record, which lasts until the next start. The policy goes on with the task that it is given.
    Of the `limits`, only `max_joint_speed` is the tick's to keep.
    """

    states: States  # after the latest step
    tick: Tick
    power: Array  # W for each robot, over the latest step
    fallen: Array  # for each robot, whether policy_node would have damped it
    cancelled: Array  # for each robot, whether policy_node would have ended its task, or done worse
    faults: dict[int, Fault]  # why, by robot

    def __init__(
        self,
        bundle: Bundle,
        seeds: Sequence[int],
        device: Device = "auto",
        mjcf: str | Path | None = None,
        delay: float = 0.0,
        conditions: Conditions = NOMINAL,
        limits: Limits = NO_LIMITS,
    ) -> None:
        if not 0 <= delay <= MAX_DELAY:
            raise ConfigError(f"the delay must be 0 to {MAX_DELAY:g} s, and is {delay:g} s")
        self.bundle = bundle
        self.limits = limits
        self.plant = Plant(bundle, len(seeds), mjcf, conditions=conditions)
        self._conditions = conditions
        self._robot = bundle.robot
        self._seeds = seeds
        self._policy = Policy(bundle, device)
        self._guards = Guards(bundle, len(seeds))
        self._standing = self.plant.states
        self._period = 1 / bundle.manifest.control_rate  # s
        self._substeps = round(self._period / self._robot.timestep)
        self._ticks_late, self._substeps_late = divmod(round(delay / self._robot.timestep), self._substeps)
        self.stand()

    @cached_property
    def stand_context(self) -> Array:
        """The contexts (robots, context size) that ask for nothing."""
        context = TaskGraph(self.bundle, "cpu", allow_floor=False)(np.array(self.bundle.manifest.stand))
        return np.tile(context, (len(self._seeds), 1))

    @property
    def rising(self) -> Array:
        """For each robot, whether it is still getting up."""
        return self.tick.rising

    @property
    def sensed(self) -> States:
        """`states` as the robots' sensors give them."""
        return self._conditions.sensed(self.states, self._seeds)

    def start(self, states: States, memory: Array | None = None, rising: bool = False) -> None:
        """Starts again from `states`, with clean memory unless one is given. One row serves every robot."""
        rows = np.arange(len(self._seeds)) % len(states)
        self.plant.reset(states[rows])
        self._take_over(states[rows], rising, memory)

    def stand(self) -> None:
        """Starts again from the default pose, which each seed disturbs a little."""
        start = States(self._standing.qpos.copy(), self._standing.qvel.copy())
        for row, seed in enumerate(self._seeds):
            rng = np.random.default_rng(seed)
            start.joint_pos[row] += rng.uniform(-_JOINT_NOISE, _JOINT_NOISE, len(self._robot.joints))
            start.base_lin_vel[row, :2] = rng.uniform(-_PUSH_NOISE, _PUSH_NOISE, 2)
        self.start(start)

    def tumble(self) -> None:
        """Starts again as HumEnv's "Fall" does: 1 m up at a random angle, and then 0 to 4 steps of random actions."""
        rngs = [np.random.default_rng(seed) for seed in self._seeds]
        start = States(np.zeros_like(self._standing.qpos), np.zeros_like(self._standing.qvel))
        start.base_pos[:, 2] = _TUMBLE_HEIGHT
        start.base_quat[:] = unit(np.array([rng.random(4) for rng in rngs]))
        self.plant.reset(start)

        steps = np.array([rng.integers(_TUMBLE_STEPS + 1) for rng in rngs])
        lower = self._robot.column("lower")
        upper = self._robot.column("upper")
        for step in range(1, _TUMBLE_STEPS + 1):
            self.plant.command(lower + (upper - lower) * [rng.uniform(0.25, 0.75, len(lower)) for rng in rngs])
            self.plant.advance(self._substeps)
            reached = self.plant.states[steps == step]
            start.qpos[steps == step] = reached.qpos
            start.qvel[steps == step] = reached.qvel
        self.start(start)

    def limp(self, seconds: float) -> None:
        """Damps the robots for so long, as a fault does, so that they collapse. `plant.push` chooses which way."""
        self.plant.command(None)
        self.plant.advance(round(seconds / self._robot.timestep))
        self.states = self.plant.states

    def get_up(self) -> None:
        """As `bfm/get_up`: each robot is `rising` over the next steps, whatever their task, until it stands.

        One that still is after `GET_UP_TIMEOUT` has `fallen`. Raises `ControlError` for a model that cannot get up.
        """
        self._take_over(self.plant.states, rising=True)

    def step(self, task: Array | Outcome | Pursuit) -> None:
        """One control period under contexts (robots, context size), an outcome, or one robot's pursuit of a utility."""
        if self._conditions.push and self._ticks == round(PUSH_TIME / self._period):
            self.plant.push(self._conditions.pushes(self._seeds))
        sensed = self.sensed
        rising = self.rising
        if rising.any() and isinstance(task, np.ndarray):
            task = np.where(rising[:, None], self.stand_context, task)
        elif rising.any():
            task = self.stand_context
        elif isinstance(task, Pursuit):
            task = Outcome(task.step(sensed, self.tick.memory), self.stand_context)
        targets = self.tick(sensed, task)

        self._in_flight.append(targets)
        work = self.plant.advance(self._substeps_late)
        self.plant.command(self._in_flight.popleft())
        work += self.plant.advance(self._substeps - self._substeps_late)
        self.power = work / (self._substeps * self._robot.timestep)
        self.states = replace(self.plant.states, ctrl=targets)
        self._ticks += 1
        self._check_guards()

    def _take_over(self, states: States, rising: bool = False, memory: Array | None = None) -> None:
        self.states = states
        self.tick = Tick(self._policy, states.joint_pos, rising, memory, self.limits.max_joint_speed)
        self.power = np.zeros(len(states))
        self.fallen = np.zeros(len(states), bool)
        self.cancelled = np.zeros(len(states), bool)
        self.faults = {}
        self._in_flight = deque([states.joint_pos] * self._ticks_late)
        self._ticks = 0
        self._guards.restart()

    def _check_guards(self) -> None:
        severities = self._guards.update(self.states, self.tick.memory)
        for robot in np.flatnonzero(severities >= Severity.CANCEL).tolist():
            self._record(robot, self._guards.fault(robot))
        for robot in np.flatnonzero(self.plant.diverged).tolist():
            self._record(robot, _DIVERGED)
        if self._ticks * self._period > GET_UP_TIMEOUT:
            for robot in np.flatnonzero(self.rising).tolist():
                self._record(robot, GAVE_UP)

    def _record(self, robot: int, fault: Fault | None) -> None:
        if fault and not self.fallen[robot]:
            self.faults[robot] = fault
            self.cancelled[robot] = True
            self.fallen[robot] = fault.severity is Severity.DAMP
