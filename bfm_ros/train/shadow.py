"""A teacher's advice to a robot that is on the floor, wherever that robot has got to. It is not exported.

A teacher may go by timers that the actor cannot see, so its actions alone are no function of the state. Here it is
given the memory that it had at the most similar moment of its own recorded ways up, or a little later. That makes its
advice one, and passes over its pauses.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from bfm_ros.errors import ConfigError
from bfm_ros.model.bundle import Bundle
from bfm_ros.model.networks import Policy, TaskGraph
from bfm_ros.robot.state import States
from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.train.data.frames import Frames
from bfm_ros.train.quantities import gravity
from bfm_ros.train.robot import Robot
from bfm_ros.train.tensors import as_tensor, constant

# The distance between two states is in rad of a joint.
_TILT_WEIGHT = 3.0  # for the direction of gravity
_HEIGHT_WEIGHT = 4.0  # for a standing height
_WEAK_JOINT = (0.1, 0.3)  # a joint with under this part of the strongest one's torque, such as a wrist, counts so much
_HASTE = 0.1  # rad^2 by which a moment may be less similar, for each s that it is nearer the end
_LEAD = 0.4  # rad along the way


class Rises(NamedTuple):
    """The teacher's ways up, one after another, with a row for each moment."""

    qpos: Tensor
    memory: Tensor  # the teacher's
    steps_left: Tensor


def record_rises(teacher: Bundle, falls: Frames) -> Rises:
    """Those of `falls` from which the teacher gets up. Raises `ConfigError` if there is none."""
    if not teacher.manifest.abilities.get_up:
        raise ConfigError(f"teacher.rises needs a teacher that gets up, and '{teacher.manifest.name}' does not")
    loop = ClosedLoop(teacher, range(len(falls)), "cpu")
    loop.start(States(falls.qpos.double().numpy(), falls.qvel.double().numpy()), rising=True)
    rows = []
    while (loop.rising & ~loop.fallen).any():
        loop.step(loop.stand_context)
        rows.append((loop.states.qpos, loop.tick.memory, loop.rising))
    qpos, memory, rising = (np.stack(column, 1) for column in zip(*rows, strict=True))
    kept = rising & ~loop.fallen[:, None]
    if not kept.any():
        raise ConfigError(f"the teacher '{teacher.manifest.name}' got up from none of {len(falls)} falls")
    steps_left = rising.sum(1, keepdims=True) - rising.cumsum(1)
    return Rises(as_tensor(qpos[kept]), as_tensor(memory[kept]), torch.from_numpy(steps_left[kept]))


class Shadow(nn.Module):
    """The teacher runs on the CPU, whatever this module's device."""

    def __init__(self, teacher: Bundle, rises: Rises, robot: Robot) -> None:
        super().__init__()
        self._policy = Policy(teacher, "cpu")
        self._context = TaskGraph(teacher, "cpu", allow_floor=False)(np.array(teacher.manifest.stand))
        self._height = robot.height
        torques = robot.spec.column("effort_limit")
        self._joint_weights = constant(np.where(torques < _WEAK_JOINT[0] * torques.max(), _WEAK_JOINT[1], 1))
        self._moments = constant(self._describe(rises.qpos))
        self._lateness = constant(_HASTE * robot.dt * rises.steps_left)

        travelled = self._moments.diff(dim=0, prepend=self._moments[:1]).norm(dim=1).double().cumsum(0)
        ends = torch.arange(len(travelled)) + rises.steps_left
        self._memory = rises.memory[torch.searchsorted(travelled, travelled + _LEAD).minimum(ends)].numpy()

    def forward(self, qpos: Tensor, qvel: Tensor) -> Tensor:
        """Joint targets (robots, joints), in rad."""
        nearest = (torch.cdist(self._describe(qpos), self._moments).square() + self._lateness).argmin(1)
        states = States(qpos.cpu().numpy(), qvel.cpu().numpy())
        targets, _ = self._policy(states, np.tile(self._context, (len(qpos), 1)), self._memory[nearest.cpu().numpy()])
        return as_tensor(targets).to(qpos.device)

    def _describe(self, qpos: Tensor) -> Tensor:
        height = _HEIGHT_WEIGHT / self._height * qpos[:, 2:3]
        return torch.cat([self._joint_weights * qpos[:, 7:], _TILT_WEIGHT * gravity(qpos[:, 3:7]), height], 1)
