"""Proximal policy optimisation (https://arxiv.org/abs/1707.06347) of a mirrored network, on any `Environment`.

Each batch is learned from while the next is collected, which keeps two cores busy. A batch is therefore one update old,
and importance weights correct for that. Beside its action, the actor learns by regression to estimate a hidden state.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Normal

from bfm_ros.train import checkpoint
from recipes.g1.config import Ppo
from recipes.g1.controller.mirror import SCALAR, mirrored_mlp, untied
from recipes.g1.rl.environment import Environment, Mirrors

CPU = torch.device("cpu")
_VALUE_SCALE = 10.0  # the critic's output is in these units, to keep it near 1
_LEARNING_RATES = (1e-5, 3e-3)  # the actor's least and most
_CRITIC_LEARNING_RATE = 1e-3

Batch = dict[str, Tensor]


def _policy(actor: nn.Module, log_std: Tensor, observation: Tensor) -> tuple[Normal, Tensor]:
    """The distribution of actions, and the estimate."""
    output = actor(observation)
    return Normal(output[:, : len(log_std)], log_std.exp(), validate_args=False), output[:, len(log_std) :]


class Learner(nn.Module):
    """The actor, the critic and their optimiser."""

    twins: Tensor

    def __init__(self, mirrors: Mirrors, config: Ppo, device: torch.device = CPU) -> None:
        super().__init__()
        self.config = config
        self.device = device
        outputs = torch.block_diag(mirrors.action, mirrors.estimate)
        self.actor = mirrored_mlp(mirrors.observation, config.hidden, outputs, out_gain=0.05)
        self.critic = mirrored_mlp(mirrors.critic_view, config.critic_hidden, SCALAR, out_gain=0.3)
        self.noise = nn.Parameter(torch.full((len(mirrors.action),), math.log(config.first_noise)))
        self.register_buffer("twins", mirrors.action.abs().argmax(1), persistent=False)
        self.to(device)
        groups = (self.actor.parameters(), self.critic.parameters(), [self.noise])
        self.optimiser = torch.optim.Adam([{"params": group} for group in groups], lr=6e-4, fused=True)

    @property
    def log_std(self) -> Tensor:
        """Of each action, the same on both sides."""
        return (self.noise + self.noise[self.twins]) / 2

    def update(self, batch: Batch, remaining: float, rng: np.random.Generator) -> None:
        """Learns from one batch. Steps and exploration shrink with `remaining`, the part of the run still to go."""
        config = self.config
        settle = min(1.0, 0.1 + 2.5 * remaining)
        returns = batch["advantage"] + batch["value"]
        with torch.no_grad():
            policy, _ = _policy(self.actor, self.log_std, batch["observation"])
            old_log_prob = policy.log_prob(batch["action"]).sum(1)
        advantage = (batch["advantage"] - batch["advantage"].mean()) / batch["advantage"].std()
        advantage *= (old_log_prob - batch["log_prob"]).exp().clamp(max=2)

        divergence = 0.0
        for _ in range(config.epochs):
            divergence = 0.0
            for rows in torch.from_numpy(rng.permutation(len(returns))).chunk(config.minibatches):
                policy, estimate = _policy(self.actor, self.log_std, batch["observation"][rows])
                log_ratio = policy.log_prob(batch["action"][rows]).sum(1) - old_log_prob[rows]
                value = self.critic(batch["critic_view"][rows])[:, 0]
                self._descend(
                    clipped_surrogate_loss(log_ratio, advantage[rows], config.clip)
                    - config.entropy * settle * self.log_std.sum() / 2
                    + (estimate - batch["truth"][rows]).square().mean()
                    + (value - returns[rows] / _VALUE_SCALE).square().mean()
                )
                divergence += (log_ratio.exp() - 1 - log_ratio).mean().item() / config.minibatches

        actor_group, critic_group, _ = self.optimiser.param_groups
        factor = 1.1 if divergence < config.target_kl * settle else 1 / 1.1
        actor_group["lr"] = float(np.clip(actor_group["lr"] * factor, *_LEARNING_RATES))
        critic_group["lr"] = _CRITIC_LEARNING_RATE * settle

    def _descend(self, loss: Tensor) -> None:
        self.optimiser.zero_grad()
        loss.backward()
        for network in (self.actor, self.critic):
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        self.optimiser.step()


def clipped_surrogate_loss(log_ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """PPO's policy loss, for the log of each action's new probability over its old one."""
    ratio = log_ratio.exp()
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()


def advantages(batch: Batch, last_value: Tensor, config: Ppo) -> Tensor:
    """Generalised advantage estimates (steps, robots). An episode that only timed out is worth its last value."""
    result = torch.zeros_like(batch["value"])
    running = torch.zeros_like(last_value)
    next_value = last_value
    for t in reversed(range(len(result))):
        value = batch["value"][t]
        going = 1 - batch["failed"][t] - batch["timed_out"][t]
        error = batch["reward"][t] + config.gamma * (next_value * going + value * batch["timed_out"][t]) - value
        running = error + config.gamma * config.gae_lambda * going * running
        result[t] = running
        next_value = value
    return result


class Collector:
    """A frozen copy of the learner's networks, which acts while the learner changes."""

    def __init__(self, learner: Learner) -> None:
        self._actor = untied(learner.actor)
        self._critic = untied(learner.critic)
        self._log_std = learner.log_std.detach()
        self._config = learner.config
        self._device = learner.device

    @torch.no_grad()
    def collect(self, env: Environment) -> tuple[Batch, dict[str, float]]:
        """`horizon` steps of every robot with their advantages, and the mean of the environment's figures."""
        steps = defaultdict(list)
        figures: dict[str, float] = defaultdict(float)
        for _ in range(self._config.horizon):
            row = {name: values.to(self._device) for name, values in env.view._asdict().items()}
            policy, estimate = _policy(self._actor, self._log_std, row["observation"])
            row["action"] = policy.sample()
            row["log_prob"] = policy.log_prob(row["action"]).sum(1)
            row["value"] = self._value(row["critic_view"])
            transition = env.step(row["action"].cpu(), estimate.cpu())
            row |= {"reward": transition.reward, "failed": transition.failed, "timed_out": transition.timed_out}
            for name, values in row.items():
                steps[name].append(values.to(self._device))
            for name, figure in transition.figures.items():
                figures[name] += figure / self._config.horizon

        batch = {name: torch.stack(values) for name, values in steps.items()}
        batch["advantage"] = advantages(batch, self._value(env.view.critic_view.to(self._device)), self._config)
        summary = {"reward": batch["reward"].mean().item(), "noise": self._log_std.exp().mean().item()}
        return {name: values.flatten(0, 1) for name, values in batch.items()}, summary | figures

    def _value(self, critic_view: Tensor) -> Tensor:
        return _VALUE_SCALE * self._critic(critic_view)[:, 0]


def train(
    make_env: Callable[[np.random.Generator], Environment],
    mirrors: Mirrors,
    config: Ppo,
    path: Path,
    seed: int,
    device: torch.device = CPU,
) -> Iterator[tuple[int, dict[str, float]]]:
    """Trains to `config.steps`, going on from the checkpoint at `path`. Yields the steps done and figures."""
    torch.manual_seed(seed)
    learner = Learner(mirrors, config, device)
    done = 0
    if path.exists():
        state = checkpoint.load(path)
        learner.load_state_dict(state["weights"])
        learner.optimiser.load_state_dict(state["optimiser"])
        done = state["steps"]
        torch.manual_seed(seed + done)
    if done >= config.steps:
        return
    env = make_env(np.random.default_rng([seed, done, 0]))
    learner_rng = np.random.default_rng([seed, done, 1])
    batch, figures = Collector(learner).collect(env)
    with ThreadPoolExecutor(1) as background:
        while done < config.steps:
            collector = Collector(learner)
            update = background.submit(learner.update, batch, 1 - done / config.steps, learner_rng)
            batch, figures = collector.collect(env)
            update.result()
            done += len(batch["reward"])
            state = {"weights": learner.state_dict(), "optimiser": learner.optimiser.state_dict(), "steps": done}
            checkpoint.save(state, path)
            yield done, figures


def load_actor(mirrors: Mirrors, config: Ppo, path: Path) -> tuple[nn.Sequential, int]:
    """The frozen actor in a checkpoint, and the steps that it has trained for."""
    learner = Learner(mirrors, config)
    state = checkpoint.load(path)
    learner.load_state_dict(state["weights"])
    return untied(learner.actor), state["steps"]
