"""The task language's functions. Each works on arrays."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import PromptError


def near(x: Array, target: Array, margin: Array) -> Array:
    """1 at the target, and 0.1 at one margin from it."""
    if np.any(margin <= 0):
        raise PromptError("a margin must be greater than 0")
    return np.exp(np.log(0.1) * np.square((x - target) / margin))


def above(x: Array, bound: Array, margin: Array) -> Array:
    return near(np.minimum(x, bound), bound, margin)


def below(x: Array, bound: Array, margin: Array) -> Array:
    return near(np.maximum(x, bound), bound, margin)


def between(x: Array, low: Array, high: Array, margin: Array) -> Array:
    if np.all(low > high):
        raise PromptError("between(x, low, high, margin) needs low <= high")
    return near(x, np.clip(x, low, high), margin)


FUNCTIONS: dict[str, Callable[..., Array]] = {
    "near": near,
    "above": above,
    "below": below,
    "between": between,
    "min": lambda a, b, *more: reduce(np.minimum, (a, b, *more)),
    "max": lambda a, b, *more: reduce(np.maximum, (a, b, *more)),
    "abs": lambda x: np.abs(x),
    "exp": lambda x: np.exp(x),
    "sqrt": lambda x: np.sqrt(x),
}
