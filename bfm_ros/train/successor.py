"""Successor features F of holding a command, and the encoder's projection, both learned from reward-free rollouts.

Holding a command keeps the robot near one state, up to the sway of its gait. A network learns that state's quantities
as a Gaussian, under which the encoder's basis functions have a closed-form expectation. The projection keeps the
principal directions of those expectations: the best low-rank factors F(command) . B(state) of the successor measure, as
the basis sees it. It then whitens them, so that F . z is the expected reward of the task z = E[r B].
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from bfm_ros.train import commands
from bfm_ros.train.encoder import BASIS_SIZE, IMPORTANCE, Encoder
from bfm_ros.train.world import as_tensor

RIDGE = 3.0  # in whitening, as a multiple of the weakest kept direction's variance


class Successor(nn.Module):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.centre, self.scale = (
            as_tensor((commands.HIGH + commands.LOW) / 2),
            as_tensor(commands.HIGH - commands.LOW) / 4,
        )
        hidden, outputs = 160, 2 * len(IMPORTANCE)
        self.direct = nn.Linear(commands.SIZE, outputs)
        self.network = nn.Sequential(
            nn.Linear(commands.SIZE + 4, hidden),
            nn.SiLU(),
            nn.Linear(hidden, hidden),
            nn.SiLU(),
            nn.Linear(hidden, outputs),
        )

    def forward(self, command: Tensor) -> Tensor:
        """F: the mean of the encoder's features while `command` is held."""
        return self.encoder.projection(self.encoder.basis(*self.predict(command)))

    def predict(self, command: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and variance of each quantity, on the encoder's grid."""
        x = (command - self.centre) / self.scale
        speed = command[:, commands.VELOCITY].abs()
        stepping = (8 * speed.sum(1, keepdim=True)).clamp(max=1)  # the sway starts abruptly, with the first step
        mean, log_variance = (self.direct(x) + self.network(torch.cat([x, speed, stepping], 1))).chunk(2, 1)
        return BASIS_SIZE / 2 + 3 * mean, (log_variance - 1).clamp(-6, 4).exp()


def fit(
    successor: Successor, command: Tensor, quantities: Tensor, steps: int
) -> Iterator[tuple[int, dict[str, float]]]:
    """Trains the prediction, then sets the encoder's projection. Yields the steps done and figures."""
    target = successor.encoder.to_grid(quantities)
    optimiser = torch.optim.Adam([*successor.direct.parameters(), *successor.network.parameters()], fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=steps, pct_start=0.1)
    for step in range(1, steps + 1):
        rows = torch.randint(len(command), (256,))
        mean, variance = successor.predict(command[rows])
        error = mean - target[rows]
        # Apart, so that a quantity which is hard to predict cannot excuse itself with a large variance.
        loss = (
            nn.functional.huber_loss(mean, target[rows])
            + 0.03 * (variance.log() + error.detach().clamp(-4, 4) ** 2 / variance).mean()
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 100 == 0 or step == steps:
            yield step, {"error": error.abs().mean().item()}
    fit_projection(successor.requires_grad_(False), command, target)


def fit_projection(successor: Successor, command: Tensor, target: Tensor) -> None:
    encoder, weight = successor.encoder, IMPORTANCE.repeat_interleave(BASIS_SIZE)
    steerable = torch.cov((encoder.basis(*successor.predict(command)) * weight).T)
    directions = weight[:, None] * torch.linalg.eigh(steerable)[1][:, -encoder.projection.out_features :]
    basis = encoder.basis(target)
    variances, axes = torch.linalg.eigh(torch.cov((basis @ directions).T))
    projection = directions @ axes / (variances + RIDGE * variances[0]).sqrt()
    projection /= (variances / (variances + RIDGE * variances[0])).mean().sqrt()  # a mean square of 1
    encoder.projection.weight.copy_(projection.T)
    encoder.projection.bias.copy_(-basis.mean(0) @ projection)
