"""The closed-form task vectors, which are also where BLS starts."""

import numpy as np
from scipy.special import softmax

from bfm_ros.arrays import Array
from bfm_ros.inference.features import Features

TEMPERATURE = 10.0
TOP_FRACTION = 0.05


def ols(features: Features, reward: Array) -> Array:
    """Least squares on phi z = r."""
    values = features.eigenvalues
    vectors = features.eigenvectors
    return vectors @ (
        vectors.T @ features.weighted_sum(reward / len(reward)) / (values + features.ridge * values.mean())
    )


def wr(features: Features, reward: Array) -> Array:
    """The sum of softmax(10 r) r phi."""
    return features.weighted_sum(softmax(TEMPERATURE * reward) * reward)


def psi_g(features: Features, reward: Array, top: float = TOP_FRACTION) -> Array:
    """The mean of phi over the high-reward states."""
    good = high_reward_states(reward, top)
    return features.weighted_sum(good / good.sum())


def b_r(features: Features, reward: Array) -> Array:
    """The sum of r phi, which is the forward-backward papers' own rule."""
    return features.weighted_sum(reward)


def b_g(goal_features: Array) -> Array:
    """The mean of the features of one goal state, or of the coming states of a motion."""
    return goal_features.mean(0, dtype=np.float64)


def is_sparse(reward: Array) -> bool:
    """Whether the reward takes only two values."""
    return bool(np.all((reward == reward.min()) | (reward == reward.max())))


def high_reward_states(reward: Array, top: float = TOP_FRACTION) -> Array:
    """The mask of G: a sparse reward's maximum, or a dense one's `top` share. Ties empty neither G nor the rest."""
    threshold = reward.max() if is_sparse(reward) else np.quantile(reward, 1 - top, method="higher")
    return reward >= threshold if threshold > reward.min() else reward > threshold


def best_states(values: Array, count: int) -> Array:
    """The mask of the `count` highest values, or of the higher half if that is fewer."""
    count = min(count, len(values) // 2)
    best = np.zeros(len(values), bool)
    best[np.argpartition(-values, count)[:count]] = True
    return best
