"""The control tick. The node and every simulated rollout run this one, and pass it numbers only."""

import math
from typing import NamedTuple

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import ControlError
from bfm_ros.model.manifest import Manifest
from bfm_ros.model.networks import Policy
from bfm_ros.robot.spec import RobotSpec
from bfm_ros.robot.state import States

Rows = slice | Array  # some robots of a batch


class Outcome(NamedTuple):
    """What the tick is given while a utility is pursued."""

    values: Array  # (robots, outcomes), as GDSF chose them
    held: Array  # (robots, context size); the contexts whose upper body is kept


class Intent(NamedTuple):
    """What the policy says that it is doing, for each robot. One that does not tell always means to be upright."""

    pitch: Array  # rad, of the base; positive is forward
    drop: Array  # m, of the base below its standing height
    settling: Array  # whether it is still on its way to what the task asks for
    rising: Array  # whether it is getting up

    @classmethod
    def read(cls, manifest: Manifest, memory: Array) -> "Intent":
        """From the policy's memory (robots, memory_size)."""
        at = manifest.intent
        if at is None:
            zeros = np.zeros(len(memory))
            return cls(zeros, zeros, zeros > 0, zeros > 0)
        return cls(memory[:, at.pitch], memory[:, at.drop], memory[:, at.settling] > 0, memory[:, at.rising] > 0)


class Limiter:
    """Keeps targets inside the joint limits, and lets them move only by bounded steps from `start`."""

    def __init__(self, robot: RobotSpec, start: Array) -> None:
        self._lower = robot.column("lower")
        self._upper = robot.column("upper")
        self._max_step = robot.column("max_step")
        self.targets: Array = start.clip(self._lower, self._upper)

    def __call__(self, wanted: Array) -> Array:
        """The next targets, in rad."""
        reachable = wanted.clip(self.targets - self._max_step, self.targets + self._max_step)
        self.targets = reachable.clip(self._lower, self._upper)
        return self.targets


class Tick:
    """Runs the policy for a batch of robots whose latest targets were `start` (robots, joints).

    The memory is clean, which stands for a robot at rest on its feet, unless `memory` (robots, memory_size) is given.
    With `rising` the robots get up, and `start` must be their measured joint angles. Otherwise the upper body's
    targets move at no more than `max_joint_speed` rad/s.
    """

    def __init__(
        self,
        policy: Policy,
        start: Array,
        rising: bool = False,
        memory: Array | None = None,
        max_joint_speed: float = math.inf,
    ) -> None:
        self._policy = policy
        self._slow_step = np.full(start.shape[1], math.inf)  # rad
        self._slow_step[policy.bundle.kinematics.upper_body] = max_joint_speed / policy.bundle.manifest.control_rate
        self._is_slowed = math.isfinite(max_joint_speed)
        self._manifest = policy.bundle.manifest
        self._limiter = Limiter(policy.bundle.robot, start)
        self.memory: Array = np.zeros((len(start), self._manifest.memory_size), np.float32)
        self.restart(slice(None), start, rising)
        if memory is not None:
            self.memory[:] = memory

    def __call__(self, states: States, task: Array | Outcome) -> Array:
        """Joint targets (robots, joints) in rad, for contexts (robots, context size) or for an outcome.

        If it raises, the memory and the last targets are as they were.
        """
        if isinstance(task, Outcome):
            targets, memory = self._policy.pursue(states, task.values, task.held, self.memory)
        else:
            targets, memory = self._policy(states, task, self.memory)
        if not (np.isfinite(targets).all() and np.isfinite(memory).all()):
            raise ControlError("the policy's output is not finite")
        self.memory = memory
        if self._is_slowed:
            step = np.where(self.rising[:, None], math.inf, self._slow_step)  # getting up needs the arms' speed
            targets = targets.clip(self.targets - step, self.targets + step)
        return self._limiter(targets)

    @property
    def targets(self) -> Array:
        """The latest targets (robots, joints), in rad."""
        return self._limiter.targets

    @property
    def rising(self) -> Array:
        """For each robot, whether it is still getting up."""
        return Intent.read(self._manifest, self.memory).rising

    @property
    def settling(self) -> Array:
        """For each robot, whether it is still on its way to what its task asks for."""
        return Intent.read(self._manifest, self.memory).settling

    def restart(self, rows: Rows, joint_pos: Array, rising: bool = False) -> None:
        """Starts the robots in `rows` again from `joint_pos` (rows, joints), with clean memory."""
        memory = self.memory.copy()
        memory[rows] = 0
        if rising:
            if not self._manifest.abilities.get_up:
                raise ControlError(f"the model '{self._manifest.name}' cannot get up")
            if self._manifest.intent:
                memory[rows, self._manifest.intent.rising] = 1
        targets = self.targets.copy()  # a caller may have kept the last ones
        targets[rows] = joint_pos
        self.memory = memory
        self._limiter = Limiter(self._policy.bundle.robot, targets)
