"""The control tick. The node and every simulated rollout run this one."""

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.control.pursuit import Pursuit
from bfm_ros.errors import ControlError
from bfm_ros.model.networks import Policy
from bfm_ros.robot.spec import RobotSpec
from bfm_ros.robot.state import States


class Limiter:
    """Keeps targets inside the joint limits, and lets them move only by bounded steps."""

    def __init__(self, robot: RobotSpec, start: Array) -> None:
        self._lower, self._upper, self._step = (robot.column(field) for field in ("lower", "upper", "max_step"))
        self.targets: Array = start.clip(self._lower, self._upper)

    def __call__(self, wanted: Array) -> Array:
        self.targets = wanted.clip(self.targets - self._step, self.targets + self._step).clip(self._lower, self._upper)
        return self.targets


class Tick:
    """Runs the policy for a batch of robots whose latest targets were `start` (robots, joints), with clean memory."""

    def __init__(self, policy: Policy, start: Array) -> None:
        self._policy, self._limit = policy, Limiter(policy.bundle.robot, start)
        self.memory: Array = np.zeros((len(start), policy.bundle.manifest.memory_size), np.float32)

    def __call__(self, states: States, task: Array | Pursuit) -> Array:
        """Joint targets, for each robot's context or for a utility. Both use one memory, so a switch is smooth."""
        targets, memory = task(states, self.memory) if callable(task) else self._policy(states, task, self.memory)
        if not (np.isfinite(targets).all() and np.isfinite(memory).all()):
            raise ControlError("the policy's output is not finite")
        self.memory = memory
        return self._limit(targets)
