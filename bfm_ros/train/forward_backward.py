"""Features that a network learns, by the forward-backward loss of Touati and Ollivier, in place of the harmonics.

The trained actor holds one command after another: the setpoints of a task vector. F(s, c) . B(s') learns how often
command c leads from s to s'. B is the bundle's encoder, and a task vector z gets the command with the highest F . z.
"""

import copy
from collections.abc import Generator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from bfm_ros.train.actor import Actor
from bfm_ros.train.data.dataset import Dataset
from bfm_ros.train.data.frames import Frames
from bfm_ros.train.environment import Environment
from bfm_ros.train.features import Features
from bfm_ros.train.graphs import Representation
from bfm_ros.train.progress import Progress
from bfm_ros.train.recipe import ForwardBackward, Recipe, changed
from bfm_ros.train.tensors import constant
from bfm_ros.train.worlds import CpuWorlds

_TICKS = 6  # control steps in one transition
_GAMMA = 0.8
_SETTLED = 1.2  # s into a command, from which its states stand for it
_WIDTH = 256
_BATCH = 384
_TARGET_RATE = 0.02
_PEAK_RATE = 1e-3


class _Rollouts(NamedTuple):
    """Each is (transitions, robots, ...)."""

    qpos: Tensor
    qvel: Tensor
    quantities: Tensor
    command: Tensor  # the actor's context
    age: Tensor  # s, of the command


class _Network(nn.Module):
    """Of inputs that are spread as `samples` (samples, inputs) are."""

    def __init__(self, samples: Tensor, size: int) -> None:
        super().__init__()
        self._mean = constant(samples.mean(0))
        self._std = constant(samples.std(0).clamp(min=0.01))
        hidden = (nn.Linear(samples.shape[1], _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, _WIDTH), nn.SiLU())
        self._layers = nn.Sequential(*hidden, nn.Linear(_WIDTH, size))

    def forward(self, inputs: Tensor) -> Tensor:
        return self._layers(((inputs - self._mean) / self._std).clamp(-6, 6))


class _Backward(_Network):
    """B, of length 1."""

    def forward(self, inputs: Tensor) -> Tensor:
        return normalize(super().forward(inputs))


class _Choice(nn.Module):
    """The task graph: the best of `commands` (n, context), whose mean F is `successors` (n, size)."""

    def __init__(self, features: Features, commands: Tensor, successors: Tensor) -> None:
        super().__init__()
        self._commands = constant(commands)
        self._successors = constant(successors.T)
        self._barred = constant(1e6 * features.needs_floor(commands[:, : len(features.weight)]))

    def forward(self, z: Tensor, allow_floor: Tensor) -> Tensor:
        return self._commands[(normalize(z) @ self._successors - (1 - allow_floor) * self._barred).argmax(1)]


def learn_features(recipe: Recipe, actor: Actor, data: Dataset) -> Generator[Progress, None, Representation]:
    """Yields progress. The buffer is of the states that the actor went through."""
    settings = recipe.forward_backward
    assert settings
    run = yield from _roll_out(recipe, settings, actor, data)
    continues = run.age[1:] > run.age[:-1]
    inputs = torch.cat([run.quantities, run.command], 2)
    before, after = inputs[:-1][continues], inputs[1:][continues]
    width = run.quantities.shape[2]
    networks = nn.ModuleList([_Network(before, settings.size), _Backward(before[:, :width], settings.size)])
    yield from _fit(networks, before, after, width, settings.updates)
    forward, backward = networks.requires_grad_(False)

    settled = run.age >= min(_SETTLED, float(run.age.max()))
    commands, of_state = run.command[settled].unique(dim=0, return_inverse=True)
    successors = torch.zeros(len(commands), settings.size)
    successors.index_add_(0, of_state, torch.cat([forward(chunk) for chunk in inputs[settled].split(8192)]))
    rows = torch.randperm(int(settled.sum()))[: recipe.vectors.buffer]
    buffer = Frames.measure(actor.features.quantities, run.qpos[settled][rows], run.qvel[settled][rows])
    task = _Choice(actor.features, commands, successors / of_state.bincount()[:, None])
    return Representation(backward, task, settings.size, buffer)


def forward_backward_loss(forward: Tensor, backward: Tensor, target: Tensor) -> Tensor:
    """From F of some transitions' starts, B of their ends, and the discounted measure `target` of each pair."""
    count = len(forward)
    others = 1 - torch.eye(count)
    measure = forward @ backward.T
    gram = backward @ backward.T
    return (
        (measure - target).square() * others + gram.square() * others
    ).sum() / others.sum() - 2 * measure.trace() / count


def _roll_out(
    recipe: Recipe, settings: ForwardBackward, actor: Actor, data: Dataset
) -> Generator[Progress, None, _Rollouts]:
    calm = changed(recipe.randomisation, push=0, joint_damping=(0, 0))
    recipe = changed(recipe, randomisation=calm, episodes=changed(recipe.episodes, track=0, rise=0))
    worlds = CpuWorlds(actor.robot, settings.robots, calm)
    environment = Environment(recipe, actor, data, worlds)
    schedule = environment.schedule
    rows = []
    for step in range(1, settings.steps + 1):
        for _ in range(_TICKS):
            environment.step(actor.network(environment.observation.actor))
        state = (worlds.qpos.float(), worlds.qvel.float(), environment.quantities.clone())
        rows.append((*state, torch.cat(schedule.given, 1), schedule.task_age.clone()))
        yield Progress("commands", step, settings.steps)
    return _Rollouts(*map(torch.stack, zip(*rows, strict=True)))


def _fit(
    networks: nn.ModuleList, before: Tensor, after: Tensor, width: int, updates: int
) -> Generator[Progress, None, None]:
    targets = copy.deepcopy(networks)
    optimiser = torch.optim.Adam(networks.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _PEAK_RATE, total_steps=updates, pct_start=0.1)
    for update in range(1, updates + 1):
        rows = torch.randint(len(before), (_BATCH,))
        ends = after[rows, :width]
        next_forward = targets[0](after[rows])
        length = next_forward.shape[1] ** 0.5  # of B, so that its covariance can be the identity
        target = _GAMMA * length * next_forward @ targets[1](ends).T
        with torch.enable_grad():
            loss = forward_backward_loss(networks[0](before[rows]), length * networks[1](ends), target)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        for old, new in zip(targets.parameters(), networks.parameters(), strict=True):
            old.data.lerp_(new.data, _TARGET_RATE)
        if update % 100 == 0 or update == updates:
            yield Progress("forward-backward", update, updates, {"loss": loss.item()} if update == updates else {})
