"""BLS and its anchors as functions of NumPy arrays, for anyone's features and rewards. They need no bundle."""

import numpy as np
from numpy.typing import ArrayLike

from bfm_ros.arrays import Array
from bfm_ros.errors import ConfigError
from bfm_ros.inference.anchors import TOP_FRACTION
from bfm_ros.inference.features import RIDGE, Features
from bfm_ros.inference.methods import ANCHORS, Methods, infer_reward
from bfm_ros.prompts.reward import reward_from_labels


def anchor(
    features: ArrayLike, reward: ArrayLike, name: str = "wr", *, top: float = TOP_FRACTION, ridge: float = RIDGE
) -> Array:
    """A closed-form task vector.

    Args:
        features: (states, d), phi of each state.
        reward: (states,). If it is not within [0, 1], it is mapped onto that by its range.
        name: `ols`, least squares on phi z = r; `wr`, the sum of softmax(10 r) r phi; `b_r`, the sum of r phi; or
            `psi_g`, the mean of phi over the high-reward states.
        top: the share of the states that count as high-reward, unless the reward takes only two values.
        ridge: of least squares, as a part of the features' mean square. Nearly collinear features need more.

    Returns:
        z (d,), of length 1.

    Raises:
        ConfigError: for features or a setting that is wrong.
        PromptError: for a reward that is constant, not finite, always under 0.05, or of another length.
    """
    if name not in ANCHORS:
        raise ConfigError(f"unknown anchor '{name}'. The anchors are: {', '.join(ANCHORS)}")
    return _infer(features, reward, ridge, Methods(name).tuned(top=top))


def bls(
    features: ArrayLike,
    reward: ArrayLike,
    anchor: str | ArrayLike = "wr",
    *,
    weight: float | None = None,
    top: float = TOP_FRACTION,
    ridge: float = RIDGE,
    solver: str = "fast",
) -> Array:
    """The task vector under which the high-reward states outscore the rest, near an anchor.

    Args:
        features: as for the function `anchor`, and so are `reward`, `top`, `ridge`, the result and what is raised.
        anchor: one of that function's names, or any vector (d,), such as the features of a goal state.
        weight: lambda, which keeps z near the anchor. By default it is 0.3 for a reward that takes two values, and for
            any other such that z's cosine with the anchor is 0.95.
        solver: `fast`, or the paper's `reference`.
    """
    if isinstance(anchor, str) and anchor not in ANCHORS:
        raise ConfigError(f"unknown anchor '{anchor}'. Give a vector, or one of: {', '.join(ANCHORS)}")
    return _infer(features, reward, ridge, Methods().choose(solver=solver).tuned(weight=weight, top=top, anchor=anchor))


def _infer(features: ArrayLike, reward: ArrayLike, ridge: float, methods: Methods) -> Array:
    phi = np.asarray(features)
    if phi.ndim != 2 or phi.dtype.kind not in "biuf" or not phi.size or not np.isfinite(phi).all() or not phi.any():
        raise ConfigError(f"the features must be finite numbers (states, d), not all 0; their shape is {phi.shape}")
    if not 0 < ridge < np.inf:
        raise ConfigError(f"the ridge must be more than 0 and finite, not {ridge:g}")
    methods.require_size(phi.shape[1])
    values = reward_from_labels(np.asarray(reward), len(phi)).values
    return infer_reward(Features(phi.astype(np.result_type(phi, np.float32), copy=False), ridge), values, methods)
