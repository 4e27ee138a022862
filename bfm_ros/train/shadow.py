"""A teacher's advice to a robot that is on the floor, wherever that robot has got to. It is not exported.

A teacher may go by timers that the actor cannot see, so its actions alone are no function of the state. Here it is
given the memory that it had at the most similar moment of its own ways to the same goal, or a little later. That makes
its advice one, and passes over its pauses.
"""

import numpy as np
import torch
from torch import Tensor, nn

from bfm_ros.model.bundle import Bundle
from bfm_ros.model.networks import Policy
from bfm_ros.robot.state import States
from bfm_ros.train.data.ways import Ways
from bfm_ros.train.quantities import gravity
from bfm_ros.train.robot import Robot
from bfm_ros.train.tensors import as_tensor, constant

# The distance between two states is in rad of a joint.
_TILT_WEIGHT = 3.0  # for the direction of gravity
_HEIGHT_WEIGHT = 4.0  # for a standing height
_WEAK_JOINT = (0.1, 0.3)  # a joint with under this part of the strongest one's torque, such as a wrist, counts so much
_HASTE = 0.1  # rad^2 by which a moment may be less similar, for each s that it is nearer the end
_STRIDE = 2  # moments from one that is searched to the next


class Shadow(nn.Module):
    """The teacher runs on the CPU, whatever this module's device."""

    def __init__(self, teacher: Bundle, ways: Ways, robot: Robot) -> None:
        super().__init__()
        self._policy = Policy(teacher, "cpu")
        self._height = robot.height
        torques = robot.spec.column("effort_limit")
        weak = torques < _WEAK_JOINT[0] * torques.max()
        in_arms = np.isin(np.arange(len(weak)), [joint for arm in robot.kinematics.arms for joint in arm])
        self._joint_weights = constant(np.where(weak, _WEAK_JOINT[1], 1))
        self._presses = constant(in_arms & ~weak)
        self._moments = constant(self._describe(ways.qpos))
        self._lateness = constant(_HASTE * robot.dt * ways.steps_left)
        self._goals = constant(ways.goal, torch.long)
        steps = self._moments.diff(dim=0, prepend=self._moments[:1]).norm(dim=1)
        self._travelled = constant(steps.double().cumsum(0), torch.double)
        self._ends = constant(torch.arange(len(steps)) + ways.steps_left, torch.long)
        self._memory = ways.memory.numpy()
        self._contexts = ways.context.numpy()

    def locate(self, qpos: Tensor, goals: Tensor) -> tuple[Tensor, Tensor]:
        """Each (robots,): the moment that each has got to, of the ways to its goal, and how far it is from that."""
        states = self._describe(qpos)
        moments = torch.zeros_like(goals)
        for goal in goals.unique():
            own = (self._goals == goal).nonzero()[::_STRIDE, 0]
            distances = torch.cdist(states[goals == goal], self._moments[own]).square()
            moments[goals == goal] = own[(distances + self._lateness[own]).argmin(1)]
        return moments, (states - self._moments[moments]).norm(dim=1)

    def forward(self, moments: Tensor, lead: Tensor, pressing: Tensor, qpos: Tensor, qvel: Tensor) -> Tensor:
        """Joint targets (robots, joints) in rad, for robots that have got to `moments`, from `lead` rad further on.

        The arms' strong joints push harder, by the part `pressing` (robots,) of their effort.
        """
        ahead = torch.searchsorted(self._travelled, self._travelled[moments] + lead)
        rows = ahead.minimum(self._ends[moments]).cpu().numpy()
        states = States(qpos.cpu().numpy(), qvel.cpu().numpy())
        targets = as_tensor(self._policy(states, self._contexts[rows], self._memory[rows])[0]).to(qpos.device)
        return targets + pressing[:, None] * self._presses * (targets - qpos[:, 7:])

    def _describe(self, qpos: Tensor) -> Tensor:
        height = _HEIGHT_WEIGHT / self._height * qpos[:, 2:3]
        return torch.cat([self._joint_weights * qpos[:, 7:], _TILT_WEIGHT * gravity(qpos[:, 3:7]), height], 1)
