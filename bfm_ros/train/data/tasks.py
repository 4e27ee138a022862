"""The task vectors that robots hold in training. They are of the kinds that users send, and come from no suite."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import normalize

from bfm_ros.inference.features import Features as BufferFeatures
from bfm_ros.inference.methods import Methods, infer_reward
from bfm_ros.train.actor import Actor
from bfm_ros.train.data.behaviours import as_goals, travel_of
from bfm_ros.train.data.frames import CYCLE, Frames
from bfm_ros.train.features import Features
from bfm_ros.train.quantities import STEPPING, TRAVEL
from bfm_ros.train.recipe import Recipe
from bfm_ros.train.stepping import slowed_for_turns
from bfm_ros.train.tensors import as_tensor, clamp, draw

CHUNK = 250  # vectors that are made at once

_INFERENCE_STATES = 12_000  # of the buffer
_RESCALED = 0.35  # the share of goals whose velocity is scaled, mostly down to a creep
_MISMATCHED = 0.25  # the share of travelling goals with another's velocity, as when a prompt asks for low and fast
_AXIS_DROPPED = 0.25  # the chance that a goal's velocity leaves out an axis, as most commands do
_EMPHASISED = 0.3  # the share of vectors in which each quantity's weight is changed
_EMPHASIS = 0.35  # the standard deviation of that change's logarithm
_IN_A_STANCE = 0.3  # the share of awkward goals whose pose is one of standing
_TURNED = 0.12  # the chance that such a goal turns each joint of the legs,
_TURN = 0.35  # by this standard deviation, in rad
_WITH_TRAVEL = 0.5  # the share of random rewards that say how to travel, or not to


def make_tasks(recipe: Recipe, actor: Actor, behaviours: Frames, buffer: Frames) -> Iterator[tuple[Tensor, Frames]]:
    """Yields, a few at a time, unit vectors (n, size) and for each a state in which it is being done."""
    features = actor.features
    counts = recipe.vectors
    travelling = behaviours[travel_of(behaviours).any(1)]
    means = behaviours.quantities.mean(1)
    standing = behaviours[features.is_upright(means) & (actor.footing.planted(means)[:, 0] > 0)]
    rewards = _RandomRewards(features, buffer[:_INFERENCE_STATES])
    kinds = (
        (counts.held, lambda n: _held(features, _pick(behaviours, n))),
        (counts.goals, lambda n: _goals(actor, _pick(behaviours, n))),
        (counts.blends if len(travelling) else 0, lambda n: _blends(features, travelling, n)),
        (counts.inferred, lambda n: rewards.infer(n, "wr")),
        (counts.refined, lambda n: rewards.infer(n, "bls@wr")),
        (counts.awkward if len(travelling) else 0, lambda n: _awkward(recipe, actor, travelling, standing, n)),
    )
    for count, make in kinds:
        for done in range(0, count, CHUNK):
            z, states = make(min(CHUNK, count - done))
            emphasis = (_EMPHASIS * torch.randn(len(z), len(features.weight))).exp()[:, features.owner]
            yield normalize(torch.where(torch.rand(len(z), 1) < _EMPHASISED, z * emphasis, z)), states


def _pick(frames: Frames, count: int) -> Frames:
    return frames[torch.randint(len(frames), (count,))]


def _one_of_each(behaviours: Frames) -> Frames:
    return behaviours[torch.arange(len(behaviours)), torch.randint(CYCLE, (len(behaviours),))]


def _held(features: Features, behaviours: Frames) -> tuple[Tensor, Frames]:
    return features.mean(behaviours.quantities), _one_of_each(behaviours)


def _goals(actor: Actor, behaviours: Frames) -> tuple[Tensor, Frames]:
    count = len(behaviours)
    scale = torch.where(torch.rand(count, 1) < _RESCALED, torch.empty(count, 1).uniform_(0.15, 1.2), 1)
    travel = travel_of(behaviours)
    moving = travel.any(1).nonzero()[:, 0]
    mixed = torch.stack([column[torch.randperm(len(moving))] for column in travel[moving].T], 1)
    travel[moving] = mixed.where(torch.rand(len(moving), 1) < _MISMATCHED, travel[moving])
    travel = travel * scale * (torch.rand(count, len(TRAVEL)) > _AXIS_DROPPED)
    return actor.features.mean(as_goals(behaviours, travel, actor).quantities), _one_of_each(behaviours)


def _awkward(recipe: Recipe, actor: Actor, travelling: Frames, standing: Frames, count: int) -> tuple[Tensor, Frames]:
    """The velocity is anywhere within the behaviours' range, and slowed for turns as the task graph does."""
    least, most = travel_of(travelling).aminmax(dim=0)
    travel = least.lerp(most, torch.rand(count, len(TRAVEL)))
    travel *= torch.rand_like(travel) > _AXIS_DROPPED
    stances = standing[torch.randperm(len(standing))[: round(_IN_A_STANCE * count)]]
    chosen = Frames.join([stances, _pick(travelling, count - len(stances))])
    states = _one_of_each(chosen)
    legs = torch.tensor(actor.robot.legs)
    turns = _TURN * torch.randn(count, 1, len(legs)) * (torch.rand(count, 1, len(legs)) < _TURNED)
    angles = chosen.qpos[..., 7 + legs] + turns * travel.any(1)[:, None, None]
    chosen.qpos[..., 7 + legs] = clamp(angles, actor.lower[legs], actor.upper[legs])
    wanted = as_goals(chosen, travel, actor).quantities
    return actor.features.mean(slowed_for_turns(wanted.flatten(0, 1), recipe).view_as(wanted)), states


def _blends(features: Features, behaviours: Frames, count: int) -> tuple[Tensor, Frames]:
    z, states = _held(features, _pick(behaviours, count))
    other, _ = _held(features, _pick(behaviours, count))
    return z.lerp(other, torch.rand(count, 1) / 2), states


class _RandomRewards:
    """Products of a few bells, each centred on what one state of the buffer does, through the product's inference."""

    def __init__(self, features: Features, buffer: Frames) -> None:
        self._buffer = buffer
        self._columns = buffer.quantities.T.contiguous()
        self._phi = BufferFeatures(features(buffer.quantities).numpy())
        self._spread = torch.maximum(self._columns.std(1), 0.03 * (features.high - features.low))
        self._chance = features.weight.index_fill(0, torch.tensor(STEPPING), 0)  # no prompt can read it

    def infer(self, count: int, method: str) -> tuple[Tensor, Frames]:
        """`count` vectors, each with the state that earns its reward best."""
        vectors = []
        best = []
        for _ in range(count):
            reward = self._draw()
            vectors.append(as_tensor(infer_reward(self._phi, reward.double().numpy(), Methods(reward=method))))
            best.append(int(reward.argmax()))
        return torch.stack(vectors), self._buffer[best]

    def _draw(self) -> Tensor:
        target = _pick(self._buffer, 1).quantities[0]
        used = torch.rand_like(target) < self._chance * (1.5 + 7.5 * torch.rand(1))
        used[draw(self._chance, 1)] = True
        target[TRAVEL] *= torch.rand(len(TRAVEL)) < 0.6
        if torch.rand(1) < _WITH_TRAVEL:
            used[TRAVEL] = True
        margins = self._spread[used] * (0.5 + 1.5 * torch.rand(int(used.sum())))
        distance = ((self._columns[used] - target[used, None]) / margins[:, None]).square().sum(0)
        return 0.1 ** (distance - distance.min())
