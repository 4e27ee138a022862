"""PPO over all tasks at once. Beside its own loss are those for symmetry, imitation, the guide and the estimator."""

import copy
import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import huber_loss

from bfm_ros.errors import ConfigError
from bfm_ros.train.actor import HISTORY, Actor
from bfm_ros.train.data.examples import Examples
from bfm_ros.train.environment import Environment, Observation, Transition
from bfm_ros.train.guide import GUIDES
from bfm_ros.train.imitation import HUBER_WIDTH, imitation_loss
from bfm_ros.train.mlp import Mlp
from bfm_ros.train.recipe import Recipe
from bfm_ros.train.schedule import Role
from bfm_ros.train.soap import Soap

_VALUE_SCALE = 30.0  # returns for each unit of the critic's output
_CRITIC_RATE = 5e-4
_ACTOR_RATES = (1e-5, 2e-3)  # the bounds of its learning rate, which starts at the lower
_COLDEST = 0.1  # of the usual update, at the end of a run
_MAX_ADVANTAGE = 6.0  # standard deviations
_MAX_KL = 5  # times the wanted KL that one sample counts for, or a few robots on the floor would set the rate
_MIRRORED = 0.2  # of each batch, that also goes through the mirror and trains the estimator
_IMITATED = 0.3  # examples for each sample of a batch
_AVERAGING = 0.03  # of the way that the averaged network moves toward the actor's, after each update


class Batch(NamedTuple):
    """Samples, with the time and the robots flattened."""

    observation: Tensor
    privileged: Tensor
    guide: Tensor
    guided: Tensor
    velocity: Tensor
    mean: Tensor
    action: Tensor
    advantage: Tensor
    target: Tensor  # of the critic


def advantages(transitions: Transition, values: Tensor, gamma: float, gae_lambda: float) -> Tensor:
    """GAE (steps, robots), from `values` (steps + 1, robots). A cut task's last value stands for the rest."""
    result = torch.zeros_like(transitions.reward)
    running = torch.zeros_like(values[0])
    for step in reversed(range(len(result))):
        reward, failed, cut = (part[step] for part in transitions)
        following = torch.where(cut, values[step], values[step + 1]) * ~failed
        running = reward + gamma * following - values[step] + gamma * gae_lambda * running * ~(failed | cut)
        result[step] = running
    return result


class Learner:
    """Trains `actor.network`. `average` follows it over some thirty updates. That is steadier, and is exported."""

    def __init__(self, recipe: Recipe, actor: Actor, environment: Environment, examples: Examples | None) -> None:
        self._settings = settings = recipe.ppo
        self._actor = actor
        self.environment = environment
        device = actor.default.device
        self._examples = examples and Examples(*(part.to(device) for part in examples))
        self._fading = {name: getattr(settings, name) for name in GUIDES[1:]}  # each loss's first weight and last step
        self._fading["imitation"] = (recipe.teacher.weight, recipe.teacher.until) if recipe.teacher else (0, 1)
        self._critic = Mlp(environment.critic_inputs, settings.layers, 1).to(device)
        self._log_std = nn.Parameter(torch.full_like(actor.default, math.log(settings.std[0 if examples else 1])))
        self._actor_parameters = [*actor.network.parameters(), self._log_std]
        self._actor_optimiser = Soap(self._actor_parameters, _ACTOR_RATES[0])
        self._critic_optimiser = Soap([*self._critic.parameters(), *actor.estimator.parameters()], _CRITIC_RATE)
        self.average = copy.deepcopy(actor.network)
        self.steps = 0  # of all robots together

    def saved(self, averaged: bool = False) -> dict[str, Any]:
        """A checkpoint. The optimisers' state is left out: it is far larger, and is back within a few updates."""
        return {
            "steps": self.steps,
            "joints": self._actor.joints.names,
            "actor": (self.average if averaged else self._actor.network).saved(),
            "estimator": self._actor.estimator.network.saved(),
            "critic": self._critic.saved(),
            "log_std": self._log_std.detach().cpu().clone(),
        }

    def restore(self, saved: dict[str, Any]) -> None:
        """Goes on from a checkpoint. Raises `ConfigError` if it is another robot's, or its layers do not fit."""
        if saved.get("joints") != self._actor.joints.names:
            raise ConfigError("the checkpoint is not of this recipe's robot")
        self._actor.restore(saved)
        self._critic.restore(saved["critic"])
        self._log_std.data.copy_(saved["log_std"])
        self.average = copy.deepcopy(self._actor.network)
        self.steps = saved["steps"]

    def iterate(self) -> dict[str, float]:
        """Runs the robots for one horizon, and updates the networks. Returns figures of the last batch."""
        settings = self._settings
        samples = self._collect()
        old_log_std = self._log_std.detach().clone()
        for _ in range(settings.epochs):
            for rows in torch.randperm(len(samples.action), device=old_log_std.device).chunk(settings.batches):
                figures = self._update(Batch(*(part[rows] for part in samples)), old_log_std)
        if not all(parameter.isfinite().all() for parameter in self._actor_parameters):
            raise ConfigError("training diverged; the last checkpoint is sound, so lower ppo.kl and run it again")
        for mean, parameter in zip(self.average.parameters(), self._actor.network.parameters(), strict=True):
            mean.data.lerp_(parameter.data, _AVERAGING)
        self.steps += len(samples.action)
        figures |= {"rate": self._actor_optimiser.rate, "std": self._log_std.exp().mean()}
        return {f"ppo/{name}": float(value) for name, value in figures.items()}

    @torch.no_grad()
    def _collect(self) -> Batch:
        settings = self._settings
        environment = self.environment
        rows = []
        for _ in range(settings.horizon):
            observation = environment.observation
            mean = self._actor.network.quick(observation.actor)
            action = mean + self._log_std.exp() * torch.randn_like(mean)
            rows.append((*observation, mean, action, *environment.step(action)))
        *seen, means, actions, rewards, failed, cut = map(torch.stack, zip(*rows, strict=True))
        values = self._value(torch.cat([Observation(*seen).critic, environment.observation.critic[None]]))
        advantage = advantages(Transition(rewards, failed, cut), values, settings.gamma, settings.gae_lambda)
        targets = advantage + values[:-1]
        for role in Role:  # falls make some roles far noisier than others
            members = environment.schedule.role == role
            advantage[:, members] /= advantage[:, members].square().mean().sqrt() + 0.05
        advantage = (advantage - advantage.mean()).clamp(-_MAX_ADVANTAGE, _MAX_ADVANTAGE)
        return Batch(*(part.flatten(0, 1) for part in (*seen, means, actions, advantage, targets)))

    @torch.enable_grad()
    def _update(self, batch: Batch, old_log_std: Tensor) -> dict[str, Any]:
        settings = self._settings
        actor = self._actor
        count = len(batch.action)
        some = math.ceil(_MIRRORED * count)
        inputs = torch.cat([batch.observation, actor.columns.mirror(batch.observation[:some])])
        mean, mirrored = actor.network.quick(inputs).split([count, some])
        gained = _log_chance(mean, self._log_std, batch.action) - _log_chance(batch.mean, old_log_std, batch.action)
        ratio = gained.clamp(max=3).exp()
        clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
        guide = huber_loss(mean, batch.guide, reduction="none", delta=HUBER_WIDTH)
        estimate = actor.estimator(batch.observation[:some, : HISTORY * actor.frame_size])
        losses = {
            "policy": -torch.minimum(ratio * batch.advantage, clipped * batch.advantage).mean(),
            "entropy": -self._log_std.sum(),
            "value": ((self._value(batch.privileged) - batch.target) / _VALUE_SCALE).square().mean(),
            "estimator": huber_loss(estimate, batch.velocity[:some], delta=HUBER_WIDTH),
            "symmetry": huber_loss(actor.joints.mirror(mirrored), mean[:some], delta=HUBER_WIDTH),
            **dict(zip(GUIDES, (guide[:, None] * batch.guided).sum(2).mean(0), strict=True)),
        }
        warmth = self._warmth()
        weights = {"entropy": warmth * settings.entropy, "symmetry": settings.symmetry, "guide": settings.guide}
        for name, (weight, until) in self._fading.items():
            weights[name] = weight * max(0.0, 1 - self.steps / until) ** 2
        if self._examples and weights["imitation"]:
            losses["imitation"] = imitation_loss(actor, self._examples, math.ceil(_IMITATED * count))

        divergences = (0.5 * ((mean.detach() - batch.mean) / old_log_std.exp()).square()).sum(1)
        is_led = batch.guided[:, GUIDES.index("rise_guide")].any(1) & (weights["rise_guide"] > 0)
        kl = divergences[~is_led].clamp(max=_MAX_KL * settings.kl).mean().item()  # those must change far more
        self._adapt_rates(kl, warmth)
        torch.stack([weights.get(name, 1) * loss for name, loss in losses.items()]).sum().backward()
        nn.utils.clip_grad_norm_(self._actor_parameters, 1.0)
        nn.utils.clip_grad_norm_(self._critic.parameters(), 1.0)
        self._actor_optimiser.step()
        self._critic_optimiser.step()
        symmetric = (self._log_std.data + self._log_std.data[actor.joints.order]) / 2
        self._log_std.data.copy_(symmetric.clamp(*map(math.log, settings.std)))
        return {name: loss.detach() for name, loss in losses.items()} | {"kl": kl}

    def _value(self, privileged: Tensor) -> Tensor:
        return _VALUE_SCALE * self._critic.quick(privileged)[..., 0]

    def _warmth(self) -> float:
        """1, and falling toward `_COLDEST` over the last part of the run."""
        remaining = max(0.0, 1 - self.steps / self._settings.steps)
        return min(1.0, _COLDEST + remaining / max(self._settings.cooling, 1e-9))

    def _adapt_rates(self, kl: float, warmth: float) -> None:
        wanted = warmth * self._settings.kl
        factor = 1 / 1.1 if kl > 1.5 * wanted else 1.05 if kl < wanted / 1.5 else 1.0
        self._actor_optimiser.rate = min(max(factor * self._actor_optimiser.rate, _ACTOR_RATES[0]), _ACTOR_RATES[1])
        self._critic_optimiser.rate = _CRITIC_RATE * max(warmth, 0.3)


def _log_chance(mean: Tensor, log_std: Tensor, action: Tensor) -> Tensor:
    return (-0.5 * ((action - mean) / log_std.exp()).square() - log_std).sum(1)
