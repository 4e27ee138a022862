"""GDSF's networks. Each takes and gives SI units, and standardises inside.

An action starts with a velocity: forward, left and turning. A state starts with the recent action, and with whether the
robot steps.
"""

import torch
from torch import Tensor, nn

from bfm_ros.train.tensors import as_tensor

FREQUENCIES = 64
BANDWIDTH = 0.35
# In m/s and rad/s. The hindsight policy is never exactly still, so a velocity under this counts as standing.
DEAD_BAND = as_tensor([0.07, 0.07, 0.14])
_MIN_SCALE = 0.02


class Scale(nn.Module):
    """Standardises values that are spread as `samples` (samples, size) are."""

    def __init__(self, samples: Tensor) -> None:
        super().__init__()
        self.mean = samples.mean(0)
        self.std = samples.std(0).clamp(min=_MIN_SCALE)

    def forward(self, values: Tensor) -> Tensor:
        """From SI units."""
        return (values - self.mean) / self.std

    def undo(self, values: Tensor) -> Tensor:
        """To SI units."""
        return self.mean + self.std * values


def pace(action: Tensor) -> Tensor:
    """(batch, 1): over 1 for an action that travels."""
    return (action[:, : len(DEAD_BAND)] / DEAD_BAND).norm(dim=1, keepdim=True)


def _mlp(inputs: int, width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, outputs)
    )


class OutcomeModel(nn.Module):
    """The Gaussian over a state's outcomes under the dataset's behaviour: random Fourier features into two heads."""

    def __init__(self, state: Scale, outcome: Scale, action: Scale) -> None:
        super().__init__()
        self.state = state
        self.outcome = outcome
        self.frequencies = BANDWIDTH * torch.randn(len(state.mean), FREQUENCIES)
        self.frequencies[len(action.mean) + 1 :] *= 0.3  # these sway with every step, and say less about the future
        self.network = _mlp(2 * FREQUENCIES, 128, 2 * len(outcome.mean))

    def standardised(self, state: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the variance (batch, outcomes)."""
        angles = self.state(state) @ self.frequencies
        mean, log_variance = self.network(torch.cat([angles.cos(), angles.sin()], 1)).chunk(2, 1)
        return mean, (log_variance - 1).clamp(-9, 3).exp()

    def forward(self, state: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the standard deviation (batch, outcomes)."""
        mean, variance = self.standardised(state)
        return self.outcome.undo(mean), self.outcome.std * variance.sqrt()


class HindsightPolicy(nn.Module):
    """pi(action | state, Z)."""

    def __init__(self, state: Scale, outcome: Scale, action: Scale) -> None:
        super().__init__()
        self.state = state
        self.outcome = outcome
        self.action = action
        self.network = _mlp(len(state.mean) + len(outcome.mean), 64, len(action.mean))

    def standardised(self, state: Tensor, outcome: Tensor) -> Tensor:
        """The action (batch, actions), feasible or not."""
        return self.network(torch.cat([self.state(state), self.outcome(outcome)], 1))

    def forward(self, state: Tensor, outcome: Tensor) -> Tensor:
        """The same in SI units."""
        return self.action.undo(self.standardised(state, outcome))


class HoldModel(nn.Module):
    """The Gaussian over phi once an action has settled. After the policy, it tells what pursuing an outcome yields."""

    def __init__(self, outcome: Scale, action: Scale) -> None:
        super().__init__()
        self.outcome = outcome
        self.action = action
        self.network = _mlp(len(action.mean) + 1, 64, 2 * len(outcome.mean))

    def standardised(self, action: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the variance (batch, outcomes)."""
        stepping = pace(action).clamp(max=1)
        mean, log_variance = self.network(torch.cat([self.action(action), 2 * stepping], 1)).chunk(2, 1)
        return mean, (log_variance - 3).clamp(-9, 3).exp()

    def forward(self, action: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the standard deviation (batch, outcomes)."""
        mean, variance = self.standardised(action)
        return self.outcome.undo(mean), self.outcome.std * variance.sqrt()
