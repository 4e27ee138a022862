"""What the learner needs of a training problem, and the pieces that such problems share."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np
from torch import Tensor

from bfm_ros.arrays import Array

FALL_PENALTY = 10.0  # a perfect step earns 1


class Mirrors(NamedTuple):
    """The left-right mirror of each vector that the networks read or write, which also gives its size."""

    observation: Tensor
    critic_view: Tensor
    action: Tensor
    estimate: Tensor


class View(NamedTuple):
    """The present state of every robot."""

    observation: Tensor  # what the actor sees
    critic_view: Tensor  # what the critic sees, which includes what no sensor measures
    truth: Tensor  # what the actor learns to estimate


class Transition(NamedTuple):
    """What one step led to. Each tensor is (robots,). An episode that ends starts again at once."""

    reward: Tensor
    failed: Tensor
    timed_out: Tensor
    figures: dict[str, float]  # for the log: the mean of each reward term, and more


class Environment(Protocol):
    """A batch of robots in endless episodes."""

    view: View

    def step(self, action: Tensor, estimate: Tensor) -> Transition:
        """Applies the actor's outputs for one control period, and renews `view`."""


def bell(error: Array, width: Array | float) -> Array:
    """(robots,): 1 for no error, and 1/e for an error vector whose length is `width`."""
    return np.exp(-np.square(error / width).reshape(len(error), -1).sum(1))


def weighted_reward(terms: Mapping[str, Array], weights: Mapping[str, float]) -> Array:
    """The terms' weighted sum, scaled so that the best is 1. It stays above 0, so that falling never pays."""
    best = sum(weight for weight in weights.values() if weight > 0)
    total = np.sum([weight * terms[name] for name, weight in weights.items()], axis=0)
    return (total / best).clip(0.02)
