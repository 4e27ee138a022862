"""GDSF, from "Beyond the Mean: Gaussian Distributional Successor Features", as docs/methods.md reads it.

An outcome is Z = (1 - gamma) sum gamma^t phi_t. Every module takes and gives SI units, and standardises inside.
"""

import copy
import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from bfm_ros.train import commands, gait
from bfm_ros.train.outcome_data import STATE_MIRROR
from bfm_ros.train.world import as_tensor

GAMMA = 0.85
LOOKAHEAD = 25  # steps after which the rest of an outcome weighs under 2 %
SETTLED = 6  # steps after which a command has taken effect
EPSILON = 1e-4  # the variance that each transition adds
FREQUENCIES, BANDWIDTH = 64, 0.35
_BASE = commands.BASE.stop


class Scale(nn.Module):
    def __init__(self, samples: Tensor) -> None:
        super().__init__()
        self.mean, self.std = samples.mean(0), samples.std(0).clamp(min=0.02)

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.std

    def undo(self, values: Tensor) -> Tensor:
        return self.mean + self.std * values


def _mlp(inputs: int, width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, outputs)
    )


class OutcomeModel(nn.Module):
    """The Gaussian over a state's outcomes under the dataset's behaviour: random Fourier features into two heads."""

    def __init__(self, state: Scale, outcome: Scale) -> None:
        super().__init__()
        self.state, self.outcome = state, outcome
        self.frequencies = BANDWIDTH * torch.randn(len(STATE_MIRROR), FREQUENCIES)
        self.frequencies[_BASE + 1 :] *= 0.3  # these sway with every step, and say less about the future
        self.network = _mlp(2 * FREQUENCIES, 128, 2 * len(outcome.mean))

    def standardised(self, state: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the variance."""
        angles = self.state(state) @ self.frequencies
        mean, log_variance = self.network(torch.cat([angles.cos(), angles.sin()], 1)).chunk(2, 1)
        return mean, (log_variance - 1).clamp(-9, 3).exp()

    def forward(self, state: Tensor) -> tuple[Tensor, Tensor]:
        mean, variance = self.standardised(state)
        return self.outcome.undo(mean), self.outcome.std * variance.sqrt()


class HindsightPolicy(nn.Module):
    """pi(command | state, Z), with the upper body at rest."""

    def __init__(self, state: Scale, outcome: Scale, action: Scale) -> None:
        super().__init__()
        self.state, self.outcome, self.action = state, outcome, action
        self.network = _mlp(len(STATE_MIRROR) + len(outcome.mean), 64, _BASE)
        self.low, self.high = as_tensor(commands.LOW[:_BASE]), as_tensor(commands.HIGH[:_BASE])

    def standardised(self, state: Tensor, outcome: Tensor) -> Tensor:
        return self.network(torch.cat([self.state(state), self.outcome(outcome)], 1))

    def forward(self, state: Tensor, outcome: Tensor) -> Tensor:
        action = self.action.undo(self.standardised(state, outcome))
        return gait.feasible(torch.maximum(torch.minimum(action, self.high), self.low))


class HoldModel(nn.Module):
    """The Gaussian over phi once a command has settled. After the policy, it tells what pursuing an outcome yields."""

    def __init__(self, outcome: Scale, action: Scale) -> None:
        super().__init__()
        self.outcome, self.action = outcome, action
        self.network = _mlp(_BASE + 1, 64, 2 * len(outcome.mean))

    def standardised(self, action: Tensor) -> tuple[Tensor, Tensor]:
        stepping = (4 * (action[:, :3] / torch.tensor([0.07, 0.07, 0.14])).norm(dim=1, keepdim=True) - 4).sigmoid()
        mean, log_variance = self.network(torch.cat([self.action(action), 2 * stepping], 1)).chunk(2, 1)
        return mean, (log_variance - 3).clamp(-9, 3).exp()

    def forward(self, action: Tensor) -> tuple[Tensor, Tensor]:
        mean, variance = self.standardised(action)
        return self.outcome.undo(mean), self.outcome.std * variance.sqrt()


def gaussian_kl(mean: Tensor, variance: Tensor, model_mean: Tensor, model_variance: Tensor) -> Tensor:
    """KL(target || model). The other direction lets the model's variance collapse, and the robot ignore its utility."""
    return 0.5 * ((model_variance / variance).log() + (variance + (mean - model_mean) ** 2) / model_variance - 1)


def hindsight(features: Tensor, fell: Tensor) -> tuple[Tensor, Tensor]:
    """The outcome that followed each step, and whether enough steps without a fall followed to know it."""
    outcomes, known = torch.zeros_like(features), torch.zeros_like(fell, dtype=torch.bool)
    running, clear = features[-1], torch.zeros_like(fell[0])
    for t in reversed(range(len(features))):
        outcomes[t] = running = (1 - GAMMA) * features[t] + GAMMA * running
        clear = (clear + 1) * (1 - fell[t])
        known[t] = clear >= min(LOOKAHEAD, math.ceil(len(features) / 4))
    return outcomes, known


class Gdsf(nn.Module):
    def __init__(self, data: dict[str, Tensor]) -> None:
        super().__init__()
        self._data = data
        self._outcomes, self._known = hindsight(data["features"], data["fell"])
        state, outcome, action = (Scale(data[name][self._known]) for name in ("state", "features", "action"))
        self.model, self.hold = OutcomeModel(state, outcome), HoldModel(outcome, action)
        self.policy = HindsightPolicy(state, outcome, action)
        self._settled = self._known & (data["age"] >= SETTLED) & (data["posed"] == 0)

    def settled_actions(self, count: int) -> Tensor:
        actions = self._data["action"][self._settled]
        return actions[torch.randint(len(actions), (count,))]

    def fit(self, steps: int) -> Iterator[tuple[int, dict[str, float]]]:
        """Yields the steps done and each loss."""
        data, scale, target = self._data, self.model.outcome, copy.deepcopy(self.model).requires_grad_(False)
        data["next"], data["outcome"] = data["state"].roll(-1, 0), self._outcomes
        # The policy is cloned only where a command was chosen. Elsewhere it would learn to repeat the one it holds.
        masks = (self._known & (data["fell"].roll(-1, 0) == 0), self._known & (data["age"] == 0), self._settled)
        pools = [{name: values[:-1][mask[:-1]] for name, values in data.items()} for mask in masks]
        optimiser = torch.optim.AdamW(self.parameters(), weight_decay=0.02, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps, pct_start=0.1)
        for step in range(1, steps + 1):
            moved, chose, held = (_sample(pool) for pool in pools)
            next_mean, next_variance = target.standardised(moved["next"])
            y = (1 - GAMMA) * scale(moved["features"]) + GAMMA * next_mean
            mean, variance = self.model.standardised(moved["state"])
            action = self.policy.standardised(chose["state"], chose["outcome"])
            held_mean, held_variance = self.hold.standardised(held["action"])
            error = held_mean - scale(held["features"])
            losses = {
                "mean": (mean - y).square().mean(),
                "variance": gaussian_kl(y, GAMMA**2 * next_variance + EPSILON, mean.detach(), variance).mean(),
                "policy": nn.functional.smooth_l1_loss(action, self.policy.action(chose["action"]), beta=0.1),
                "hold": error.square().mean()
                + 0.02 * (held_variance.log() + error.detach() ** 2 / held_variance).mean(),
            }
            optimiser.zero_grad()
            torch.stack([*losses.values()]).sum().backward()
            optimiser.step()
            schedule.step()
            for old, new in zip(target.parameters(), self.model.parameters(), strict=True):
                old.lerp_(new.detach(), 0.02)
            if step % 100 == 0 or step == steps:
                yield step, {name: loss.item() for name, loss in losses.items()}
        self.requires_grad_(False)


def _sample(pool: dict[str, Tensor]) -> dict[str, Tensor]:
    rows = torch.randint(len(pool["state"]), (256,))
    return {name: values[rows] for name, values in pool.items()}
