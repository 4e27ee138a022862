"""The z-conditioned actor: the command whose successor features best match a task vector. It sees z and nothing else.

The search stays near the data. It picks each limb's command from a library of the dataset's, then moves each number a
bounded way. It has no loop that depends on z, so it exports as one ONNX graph.
"""

import torch
from torch import Tensor, nn

from bfm_ros.train import commands, gait
from bfm_ros.train.successor import Successor
from bfm_ros.train.world import as_tensor

LIBRARY = ((commands.BASE, 256), (commands.WAIST, 64), (commands.LEFT_ARM, 384), (commands.RIGHT_ARM, 384))
RADII = (0.25, 0.15, 0.08, 0.04)  # of each round of refinement, as parts of each number's range
OFFSETS = (-1.0, -0.5, -0.2, 0.0, 0.2, 0.5, 1.0)
CAUTION = 1.0
REST_COST = 0.01


class Actor(nn.Module):
    def __init__(self, successor: Successor, dataset_commands: Tensor) -> None:
        super().__init__()
        self.successor = successor
        self.low, self.high, self.rest = (as_tensor(x) for x in (commands.LOW, commands.HIGH, commands.REST))
        self.stages = []
        for limb, size in LIBRARY:
            mask = torch.zeros(commands.SIZE)
            mask[limb] = 1
            entries = torch.cat([self.rest[None], dataset_commands]) * mask
            self.stages.append((1 - mask, _spread_out(entries, (self.high - self.low), size)))

    def forward(self, z: Tensor) -> Tensor:
        z = nn.functional.normalize(z, dim=1)
        command = self.rest + 0 * z[:, :1]
        for keep, entries in self.stages:
            command = self._best(command[:, None] * keep + entries, z)
        for radius in RADII:
            command = self._refine(command, z, radius)
        return command

    def _refine(self, command: Tensor, z: Tensor, radius: float) -> Tensor:
        """Finds the best move of each number alone, rest included, then makes as many of those moves as helps."""
        moves = radius * (self.high - self.low)[:, None] * torch.tensor(OFFSETS) + 0 * command[..., None]
        moves = torch.cat([moves, (self.rest - command)[..., None]], 2)  # (batch, numbers, moves)
        singles = command[:, None, None] + moves[..., None] * torch.eye(commands.SIZE)[:, None]
        value, choice = self._value(self._bounded(singles.flatten(1, 2)), z).reshape(-1, *moves.shape[1:]).max(2)
        move = moves.gather(2, choice[..., None])[..., 0]
        bars = value.topk(commands.SIZE)[0][:, [0, 1, 3, 7, 13, commands.SIZE - 1]]
        combined = move[:, None] * (value[:, None] >= bars[..., None])
        return self._best(command[:, None] + torch.cat([combined, 0.6 * combined[:, 2:]], 1), z)

    def _best(self, candidates: Tensor, z: Tensor) -> Tensor:
        candidates = self._bounded(candidates)
        return candidates.gather(1, self._value(candidates, z).argmax(1)[:, None, None].expand(-1, 1, commands.SIZE))[:, 0]

    def _bounded(self, candidates: Tensor) -> Tensor:
        flat = torch.maximum(torch.minimum(candidates, self.high), self.low).flatten(0, 1)
        return gait.feasible(flat).reshape(-1, *candidates.shape[1:])

    def _value(self, candidates: Tensor, z: Tensor) -> Tensor:
        features = self.successor(candidates.flatten(0, 1)).reshape(-1, candidates.shape[1], z.shape[1])
        match = (features @ z[..., None])[..., 0] / (features.square().sum(2) + SOFT).pow(CAUTION / 2) * (z.shape[1]+SOFT) ** ((CAUTION - 1) / 2)
        return match - REST_COST * ((candidates - self.rest).abs() / (self.high - self.low) * self.weights).sum(2)

SOFT=0.0
Actor.weights=torch.ones(22)

def _spread_out(entries: Tensor, scale: Tensor, count: int) -> Tensor:
    """The first entry, and then again and again the one farthest from all those chosen."""
    points, chosen = entries[:4000] / scale, [0]
    distance = torch.full((len(points),), torch.inf)
    for _ in range(count - 1):
        distance = torch.minimum(distance, (points - points[chosen[-1]]).square().sum(1))
        chosen.append(int(distance.argmax()))
    return entries[chosen]
