"""Successor features F of holding a command, and the encoder's projection, both learned from reward-free rollouts.

Holding a command keeps the robot near one state. A network learns that state's quantities as a Gaussian, under which
the encoder's basis functions have a closed-form expectation. The projection keeps the principal directions of those
expectations: the best low-rank factors F(command) . B(state) of the successor measure, as the basis sees it. It then
whitens them, so that F . z is the expected reward of the task z = E[r B].
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

from bfm_ros.train.tensors import as_tensor
from recipes.g1.controller import commands, sequence
from recipes.g1.controller.commands import Kind
from recipes.g1.features.dataset import Dataset
from recipes.g1.features.encoder import BASIS_SIZE, IMPORTANCE, QUANTITIES, Encoder

RIDGE = 3.0  # in whitening, as a multiple of the weakest kept direction's variance
_HIDDEN = 256
_BATCH = 256
_PROJECTION_SAMPLES = 40_000
_REST = as_tensor(commands.REST)
_SCALE = as_tensor(commands.HIGH.max(0) - commands.LOW.min(0)) / 4


class Prediction(NamedTuple):
    """What comes of holding each command."""

    mean: Tensor  # (batch, quantities), on the encoder's grid
    variance: Tensor  # (batch, quantities)
    trouble: Tensor  # (batch,): the log-odds that the robot fails, or that an arm is blocked


class Successor(nn.Module):
    """The model of every command's successor features."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder
        inputs = commands.SIZE + 1
        outputs = 2 * QUANTITIES.size + 1
        self.direct = nn.Linear(inputs, outputs)
        self.network = nn.Sequential(
            nn.Linear(inputs, _HIDDEN), nn.SiLU(), nn.Linear(_HIDDEN, _HIDDEN), nn.SiLU(), nn.Linear(_HIDDEN, outputs)
        )

    def forward(self, command: Tensor) -> tuple[Tensor, Tensor]:
        """F (batch, z_dim), the mean of the encoder's features while `command` is held, and the chance of trouble."""
        mean, variance, trouble = self.predict(command)
        return self.encoder.projection(self.encoder.basis(mean, variance)), trouble.sigmoid()

    def predict(self, command: Tensor) -> Prediction:
        """For (batch, commands.SIZE) feasible commands."""
        numbers, kind = command.split([commands.NUMBERS, len(Kind)], 1)
        stepping = ((numbers[:, commands.VELOCITY] / sequence.SLOWEST).norm(dim=1, keepdim=True) - 0.5).clamp(0, 1)
        inputs = torch.cat([(numbers - _REST) / _SCALE, 2 * kind, stepping], 1)
        outputs = self.direct(inputs) + self.network(inputs)
        mean, log_variance, trouble = outputs.split([QUANTITIES.size, QUANTITIES.size, 1], 1)
        return Prediction(BASIS_SIZE / 2 + 3 * mean, (log_variance - 2).clamp(-6, 4).exp(), 2 * trouble[:, 0] - 2)


def fit(successor: Successor, data: Dataset, quantities: Tensor, steps: int) -> Iterator[tuple[int, dict[str, float]]]:
    """Trains the prediction of `quantities`, then sets the encoder's projection. Yields the steps done and figures."""
    command = as_tensor(data.commands)
    target = successor.encoder.to_grid(quantities).clamp(-1, BASIS_SIZE)
    known = as_tensor(~data.failed)[:, None]
    trouble = as_tensor(data.failed | data.blocked)
    weights = IMPORTANCE / IMPORTANCE.mean()
    optimiser = torch.optim.Adam([*successor.direct.parameters(), *successor.network.parameters()], fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=steps, pct_start=0.1)
    for step in range(1, steps + 1):
        rows = torch.randint(len(command), (_BATCH,))
        prediction = successor.predict(command[rows])
        error = (prediction.mean - target[rows]).detach()
        # Apart, so that a quantity which is hard to predict cannot excuse itself with a large variance.
        mean_loss = weights * nn.functional.smooth_l1_loss(prediction.mean, target[rows], reduction="none", beta=0.2)
        variance_loss = prediction.variance.log() + error.clamp(-3, 3) ** 2 / prediction.variance
        trouble_loss = nn.functional.binary_cross_entropy_with_logits(prediction.trouble, trouble[rows])
        loss = (known[rows] * (mean_loss + 0.01 * variance_loss)).mean() + 0.1 * trouble_loss
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 100 == 0 or step == steps:
            yield step, {"error": (known[rows] * error).abs().mean().item(), "trouble": trouble_loss.item()}
    rows = torch.from_numpy(data.achieved[:_PROJECTION_SAMPLES])
    fit_projection(successor.requires_grad_(False), command[rows], target[rows])


def fit_projection(successor: Successor, command: Tensor, target: Tensor) -> None:
    """Sets the encoder's projection, from commands and the quantities that they led to, on the encoder's grid."""
    encoder = successor.encoder
    weight = IMPORTANCE.repeat_interleave(BASIS_SIZE)
    mean, variance, _ = successor.predict(command)
    steerable = torch.cov((encoder.basis(mean, variance) * weight).T)
    directions = (
        weight[:, None] * torch.linalg.eigh(steerable.double())[1][:, -encoder.projection.out_features :].float()
    )
    basis = encoder.basis(target)
    variances, axes = torch.linalg.eigh(torch.cov((basis @ directions).T))
    projection = directions @ axes / (variances + RIDGE * variances[0]).sqrt()
    projection /= (variances / (variances + RIDGE * variances[0])).mean().sqrt()  # a mean square of 1
    encoder.projection.weight.copy_(projection.T)
    encoder.projection.bias.copy_(-basis.mean(0) @ projection)
