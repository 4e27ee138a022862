"""Training of GDSF, from "Beyond the Mean: Gaussian Distributional Successor Features", as docs/methods.md reads it.

An outcome is Z = (1 - gamma) sum gamma^t phi_t.
"""

import copy
import math
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import torch
from torch import Tensor, nn

from bfm_ros.arrays import Array
from bfm_ros.model import manifest
from bfm_ros.prompts.library import read_tasks
from bfm_ros.train.gdsf.networks import HindsightPolicy, HoldModel, OutcomeModel, Scale

OUTCOMES = ("vx", "vy", "wz", "height", "power")  # every model's first
TICKS = 10  # control steps in one step of GDSF
GAMMA = 0.85
LOOKAHEAD = 25  # steps after which the rest of an outcome weighs under 2 %
SETTLED = 6  # steps after which a command has taken effect
EPSILON = 1e-4  # the variance that each transition adds
_ENVELOPE = 2.0  # standard deviations
_OUTCOME_SAMPLES = 4096
_BATCH = 256
_TARGET_RATE = 0.02  # at which the target network follows the model, for each step

Batch = dict[str, Tensor]


def gaussian_kl(mean: Tensor, variance: Tensor, model_mean: Tensor, model_variance: Tensor) -> Tensor:
    """KL(target || model). The other direction lets the model's variance collapse, and the robot ignore its utility."""
    return 0.5 * ((model_variance / variance).log() + (variance + (mean - model_mean) ** 2) / model_variance - 1)


def hindsight(features: Tensor, fell: Tensor) -> tuple[Tensor, Tensor]:
    """The outcome that followed each step, and whether enough steps without a fall followed to know it.

    `features` is (steps, robots, outcomes), and `fell` is (steps, robots).
    """
    outcomes = torch.zeros_like(features)
    known = torch.zeros_like(fell, dtype=torch.bool)
    running = features[-1]
    clear = torch.zeros_like(fell[0])
    for t in reversed(range(len(features))):
        running = (1 - GAMMA) * features[t] + GAMMA * running
        outcomes[t] = running
        clear = (clear + 1) * (1 - fell[t])
        known[t] = clear >= min(LOOKAHEAD, math.ceil(len(features) / 4))
    return outcomes, known


class Gdsf(nn.Module):
    """The three networks, and the trajectories `data` that they learn from.

    Those are (steps, robots, ...): `state`, `action`, the `features` that followed, the action's `age` in steps,
    whether the robot `fell`, and whether its upper body was `posed`.
    """

    def __init__(self, data: Batch) -> None:
        super().__init__()
        outcomes, known = hindsight(data["features"], data["fell"])
        data = data | {"next": data["state"].roll(-1, 0), "outcome": outcomes}
        state, outcome, action = (Scale(data[name][known]) for name in ("state", "features", "action"))
        self.model = OutcomeModel(state, outcome, action)
        self.policy = HindsightPolicy(state, outcome, action)
        self.hold = HoldModel(outcome, action)
        self._transitions = _select(data, known & (data["fell"].roll(-1, 0) == 0))
        # The policy is cloned only where a command was chosen. Elsewhere it would learn to repeat the one it holds.
        self._choices = _select(data, known & (data["age"] == 0))
        settled = min(SETTLED, len(known) // 4)  # a tiny run's robots fall sooner
        self._settled = _select(data, known & (data["age"] >= settled) & (data["posed"] == 0))

    @property
    def has_data(self) -> bool:
        """Whether the robots stayed up long enough for every network to have something to learn from."""
        return all(len(pool["state"]) > 1 for pool in (self._transitions, self._choices, self._settled))

    def sustainable_outcomes(self) -> Array:
        """(samples, outcomes): what comes of actions that were held until they took effect."""
        outcomes = self.hold(_sample(self._settled, _OUTCOME_SAMPLES)["action"])[0].numpy()
        outcomes[:, OUTCOMES.index("power")] = outcomes[:, OUTCOMES.index("power")].clip(0)
        return outcomes

    def settings(self, standing: Tensor, more: Mapping[str, str], steered: Collection[str]) -> manifest.Gdsf:
        """For the manifest of a model that stands under the action `standing` (1, actions).

        `more` has the expressions of the outcomes after `OUTCOMES`, of which the actions set those in `steered`.
        """
        height, _, *others = self.hold(standing)[0][0, OUTCOMES.index("height") :].tolist()
        return manifest.Gdsf(
            outcomes=(*OUTCOMES, *more),
            costs=("power", *(name for name in more if name not in steered)),
            rest=(0, 0, 0, height, 0, *others),
            expressions=dict(more),
            gamma=GAMMA,
            replan_ticks=TICKS,
            envelope=_ENVELOPE,
            utilities=read_tasks(Path(__file__).with_name("utilities.yaml")),
        )

    def fit(self, steps: int) -> Iterator[tuple[int, dict[str, float]]]:
        """Yields the steps done and each loss."""
        target = copy.deepcopy(self.model).requires_grad_(False)
        optimiser = torch.optim.AdamW(self.parameters(), weight_decay=0.02, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps, pct_start=0.1)
        for step in range(1, steps + 1):
            optimiser.zero_grad()
            with torch.enable_grad():
                losses = self._model_losses(_sample(self._transitions), target)
                losses["policy"] = self._policy_loss(_sample(self._choices))
                losses["hold"] = self._hold_loss(_sample(self._settled))
                torch.stack([*losses.values()]).sum().backward()
            optimiser.step()
            schedule.step()
            for old, new in zip(target.parameters(), self.model.parameters(), strict=True):
                old.lerp_(new.detach(), _TARGET_RATE)
            if step % 100 == 0 or step == steps:
                yield step, {name: loss.item() for name, loss in losses.items()}
        self.requires_grad_(False)

    def _model_losses(self, batch: Batch, target: OutcomeModel) -> dict[str, Tensor]:
        """The distributional Bellman equation, for the mean and for the variance."""
        next_mean, next_variance = target.standardised(batch["next"])
        wanted = (1 - GAMMA) * self.model.outcome(batch["features"]) + GAMMA * next_mean
        mean, variance = self.model.standardised(batch["state"])
        return {
            "mean": (mean - wanted).square().mean(),
            "variance": gaussian_kl(wanted, GAMMA**2 * next_variance + EPSILON, mean.detach(), variance).mean(),
        }

    def _policy_loss(self, batch: Batch) -> Tensor:
        """Cloning, given the outcome that followed."""
        action = self.policy.standardised(batch["state"], batch["outcome"])
        return nn.functional.smooth_l1_loss(action, self.policy.action(batch["action"]), beta=0.1)

    def _hold_loss(self, batch: Batch) -> Tensor:
        """Squared error for the mean, and apart from it the likelihood for the variance."""
        mean, variance = self.hold.standardised(batch["action"])
        error = mean - self.hold.outcome(batch["features"])
        return error.square().mean() + 0.02 * (variance.log() + error.detach() ** 2 / variance).mean()


def _select(data: Batch, mask: Tensor) -> Batch:
    """The steps in `mask` (steps, robots), less the last, which has no next state."""
    return {name: values[:-1][mask[:-1]] for name, values in data.items()}


def _sample(pool: Batch, count: int = _BATCH) -> Batch:
    rows = torch.randint(len(pool["state"]), (count,))
    return {name: values[rows] for name, values in pool.items()}
