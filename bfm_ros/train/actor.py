"""The z-conditioned actor: the command whose successor features best serve a task vector. It sees z and nothing else.

A command's value is F . z, less two costs. One grows with |F|^2, which is large where data is scarce, so the actor does
not chase the noise in z; for a goal, whose z is B(goal), it makes the best command the one with F near B(goal). The
other is a small fee for stepping and for each number that leaves rest, so
whatever a task does not care about stays there.

The search moves single numbers, tries whole arm poses from the dataset, and then refines. Its steps are fixed, so
it exports as one ONNX graph.
"""

import torch
from torch import Tensor, nn

from bfm_ros.train import commands, gait
from bfm_ros.train.successor import Successor
from bfm_ros.train.world import as_tensor

CAUTION = 0.5
REST_FEE, REST_ZONE = 0.003, 0.1  # the fee, and the part of a number's range over which it builds up
STEP_FEE = 0.015  # so that the robot does not step for next to nothing
ARM_POSES = 192
RADII = (0.3, 0.15, 0.07, 0.035)  # of the last rounds' moves, as parts of each number's range
_GRID = torch.linspace(0.04, 0.96, 9)
_OFFSETS = torch.tensor([-1.0, -0.4, 0.0, 0.4, 1.0])


class Actor(nn.Module):
    def __init__(self, successor: Successor, dataset_commands: Tensor) -> None:
        super().__init__()
        self.successor = successor
        self.low, self.high, self.rest = (as_tensor(x) for x in (commands.LOW, commands.HIGH, commands.REST))
        self.range = self.high - self.low
        # A linear guess at the command from its features starts the search near a goal, past local optima.
        features, self.typical = successor(dataset_commands[:20_000]), dataset_commands.mean(0)
        ridge = 0.01 * len(features) * torch.eye(features.shape[1])
        offsets = dataset_commands[:20_000] - self.typical
        self.readout = torch.linalg.solve(features.T @ features + ridge, features.T @ offsets) * len(ridge) ** 0.5
        self.arms = []  # for each: the mask of the other numbers, and a library of poses
        for arm in (commands.LEFT_ARM, commands.RIGHT_ARM):
            mask = torch.zeros(commands.SIZE)
            mask[arm.start : arm.start + 4] = 1  # the wrist barely moves the hand, so single moves find it
            poses = torch.cat([self.rest[None], dataset_commands[:4000]]) * mask
            self.arms.append((1 - mask, _spread_out(poses, ARM_POSES)))

    def forward(self, z: Tensor) -> Tensor:
        z = nn.functional.normalize(z, dim=1)
        guesses = self.typical + (z @ self.readout)[:, None] * torch.tensor([[0.6], [0.8], [1.0], [1.2]])
        command = self._best(torch.cat([self.rest + 0 * guesses[:, :1], guesses], 1), z)
        command = self._sweep(command, z)
        for others, poses in self.arms:
            command = self._best(torch.cat([command[:, None], command[:, None] * others + poses], 1), z)
        for radius in RADII:
            command = self._move(command, radius * self.range[:, None] * _OFFSETS + 0 * command[..., None], z)
        return command

    def _sweep(self, command: Tensor, z: Tensor) -> Tensor:
        """Moves over each number's whole range."""
        grid = self.low[:, None] + self.range[:, None] * _GRID - command[..., None]
        return self._move(command, torch.cat([grid, 0 * grid[..., :1]], 2), z)

    def _move(self, command: Tensor, moves: Tensor, z: Tensor) -> Tensor:
        """Finds each number's best move, of (batch, numbers, moves) or back to rest, then makes as many as helps."""
        moves = torch.cat([moves, (self.rest - command)[..., None]], 2)
        singles = command[:, None, None] + moves[..., None] * torch.eye(commands.SIZE)[:, None]
        value, choice = self._value(self._bounded(singles.flatten(1, 2)), z).reshape(moves.shape).max(2)
        bars = value.topk(commands.SIZE)[0][:, [0, 1, 2, 4, 7, 11, commands.SIZE - 1]]
        combined = moves.gather(2, choice[..., None]).transpose(1, 2) * (value[:, None] >= bars[..., None])
        return self._best(command[:, None] + combined, z)

    def _best(self, candidates: Tensor, z: Tensor) -> Tensor:
        candidates = self._bounded(candidates)
        best = self._value(candidates, z).argmax(1)
        return candidates.gather(1, best[:, None, None].expand(-1, 1, commands.SIZE))[:, 0]

    def _bounded(self, candidates: Tensor) -> Tensor:
        inside = torch.maximum(torch.minimum(candidates, self.high), self.low)
        return gait.feasible(inside.flatten(0, 1)).reshape(candidates.shape)

    def _value(self, candidates: Tensor, z: Tensor) -> Tensor:
        """Of (batch, candidates, numbers) commands."""
        size = self.successor.encoder.projection.out_features
        features = self.successor(candidates.flatten(0, 1)).reshape(-1, candidates.shape[1], size) / size**0.5
        away = 1 - (-(candidates - self.rest).abs() / (REST_ZONE * self.range)).exp()
        stepping = (50 * candidates[..., commands.VELOCITY].abs().sum(2)).clamp(max=1)
        match = (features * (z[:, None] - CAUTION / 2 * features)).sum(2)
        return match - REST_FEE * away.sum(2) - STEP_FEE * stepping


def _spread_out(points: Tensor, count: int) -> Tensor:
    """The first point, and then again and again the one farthest from all those chosen."""
    chosen, distance = [0], torch.full((len(points),), torch.inf)
    for _ in range(count - 1):
        distance = torch.minimum(distance, (points - points[chosen[-1]]).square().sum(1))
        chosen.append(int(distance.argmax()))
    return points[chosen]
