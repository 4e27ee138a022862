"""The three graphs with which a bundle pursues a utility."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from bfm_ros.arrays import Array
from bfm_ros.inference.gdsf import SAMPLES
from bfm_ros.train.gdsf.commands import Commands
from bfm_ros.train.gdsf.fit import Gdsf
from bfm_ros.train.gdsf.networks import pace
from bfm_ros.train.graphs import PolicyGraph
from bfm_ros.train.onnx_files import GAUSSIAN_OUTPUTS, POLICY_OUTPUTS, PROBES, Graph
from bfm_ros.train.quantities import gravity


def read_state(policy: PolicyGraph, base_quat: Tensor, gyro: Tensor, memory: Tensor) -> Tensor:
    """GDSF's view: the recent command, whether that travels, gravity and the gyro."""
    command = policy.split(memory)[0].command
    return torch.cat([command, pace(command).clamp(max=1), gravity(base_quat), gyro], 1)


class Pursuer(nn.Module):
    """Each role's graph takes the four sensed fields, the memory, and then its own inputs."""

    def __init__(self, policy: PolicyGraph, commands: Commands, gdsf: Gdsf, role: str = "outcome") -> None:
        super().__init__()
        self.policy = policy
        self.commands = commands
        self.gdsf = gdsf
        self._role = role

    def graphs(self, state: Mapping[str, Array], held: Array, outcomes: Array) -> dict[str, Graph]:
        """By role, with probes from `state`, which is those five inputs, the contexts `held` and sample `outcomes`."""
        candidates = outcomes[: PROBES * SAMPLES].reshape(PROBES, SAMPLES, -1)
        ports: dict[str, tuple[dict[str, Array], list[str]]] = {
            "outcome": ({}, GAUSSIAN_OUTPUTS),
            "outcome_policy": ({"context": outcomes[:PROBES], "held": held}, POLICY_OUTPUTS),
            "reach": ({"outcomes": candidates}, GAUSSIAN_OUTPUTS),
        }
        return {
            role: Graph(Pursuer(self.policy, self.commands, self.gdsf, role), {**state, **inputs}, outputs)
            for role, (inputs, outputs) in ports.items()
        }

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The graph of this module's role."""
        *sensed, memory = inputs[:5]
        state = read_state(self.policy, sensed[2], sensed[3], memory)
        if self._role == "outcome":
            return self.gdsf.model(state)
        if self._role == "reach":
            return self._reach(state, inputs[5])
        outcome, held = inputs[5:]
        setpoints = self.commands(self._command(state, outcome), held)
        return self.policy(*sensed, self.policy.context(setpoints), memory)

    def _command(self, state: Tensor, outcome: Tensor) -> Tensor:
        return self.commands.feasible(self.gdsf.policy(state, outcome))

    def _reach(self, state: Tensor, outcomes: Tensor) -> tuple[Tensor, Tensor]:
        states = state[:, None] + 0 * outcomes[..., :1]
        mean, std = self.gdsf.hold(self._command(states.flatten(0, 1), outcomes.flatten(0, 1)))
        return mean.reshape(outcomes.shape), std.reshape(outcomes.shape)
