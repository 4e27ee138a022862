"""What inference gives, and what it may know of the robot."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from bfm_ros.arrays import Array, unit
from bfm_ros.model.networks import TaskGraph
from bfm_ros.prompts.permits import IN_PLACE, Permits
from bfm_ros.robot.state import States


class RehearsedStep(NamedTuple):
    """The robot after one control step of a rehearsal."""

    state: States
    settling: bool  # whether the policy was still on its way


@dataclass(frozen=True)
class Task:
    """A task vector, ready to run."""

    z: Array  # (z_dim,), at the bundle's norm
    context: Array  # what the policy reads, computed from z alone
    method: str
    warning: str  # empty unless the prompt will not be fully done
    seconds: float  # that inference took, with its rehearsal
    predicted_score: float | None = None  # 0 to 1; what it earned in a rehearsal
    settle_seconds: float = 0.0  # that the robot took to get there in that rehearsal
    goal: States | None = None  # the one state that it aims at, if there is one
    shortfall: float = 0.0  # m by which the destination's worst palm misses its target
    permits: Permits = IN_PLACE  # whether it may travel or jump, and means to go to the floor
    route: States | None = None  # if `goal` is only a step on the way: the states that are still to come
    rehearsal: Sequence[RehearsedStep] = field(default=(), repr=False)  # if it was the only candidate in that

    @property
    def destination(self) -> States | None:
        """The state that it aims at in the end, if there is one."""
        return self.route[-1:] if self.route else self.goal

    @property
    def pose(self) -> Array:
        """The joint angles (joints,) of `goal`, in rad. Every hold has them."""
        assert self.goal is not None
        return self.goal.joint_pos[0]

    def with_vector(self, z: Array, task_graph: TaskGraph, method: str) -> "Task":
        """Another try at the same prompt, with a vector (z_dim,) of any length that `method` gave."""
        return replace(self, z=np.linalg.norm(self.z) * unit(z), context=task_graph(z), method=method)


class Start(NamedTuple):
    """A running robot, from which to rehearse."""

    state: States  # one row; only what the joints and the IMU give is read
    memory: Array  # (memory_size,), the policy's
