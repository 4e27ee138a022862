"""The task language's functions. Each works on arrays."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import PromptError

AT_MARGIN = 0.1  # what `near` and its relatives give at one margin


def near(x: Array, target: Array, margin: Array) -> Array:
    """1 at the target, and 0.1 at one margin from it."""
    return np.exp(np.log(AT_MARGIN) * np.square(_margins(x, target, margin)))


def above(x: Array, bound: Array, margin: Array) -> Array:
    """1 at or above the bound, and 0.1 at one margin below it."""
    return near(np.minimum(x, bound), bound, margin)


def below(x: Array, bound: Array, margin: Array) -> Array:
    """1 at or below the bound, and 0.1 at one margin above it."""
    return near(np.maximum(x, bound), bound, margin)


def between(x: Array, low: Array, high: Array, margin: Array) -> Array:
    """1 between the bounds, and 0.1 at one margin outside them."""
    return near(x, _nearest(x, low, high), margin)


def ramp(x: Array, low: Array, high: Array, margin: Array, edge: Array | float = 0.0) -> Array:
    """1 between the bounds. Outside it falls in a straight line, through `edge` at one margin, to 0."""
    return np.maximum(0, 1 - (1 - edge) * np.abs(_margins(x, _nearest(x, low, high), margin)))


def norm(a: Array, b: Array, *more: Array) -> Array:
    """The length of the vector whose components these are, such as a distance."""
    return reduce(np.hypot, (a, b, *more))


def _margins(x: Array, target: Array, margin: Array) -> Array:
    if np.any(margin <= 0):
        raise PromptError("a margin must be greater than 0")
    return (x - target) / margin


def _nearest(x: Array, low: Array, high: Array) -> Array:
    if np.all(low > high):
        raise PromptError("a pair of bounds needs low <= high")
    return np.clip(x, low, high)


def _documented(function: Callable[..., Array], doc: str) -> Callable[..., Array]:
    function.__doc__ = doc
    return function


FUNCTIONS: dict[str, Callable[..., Array]] = {
    "near": near,
    "above": above,
    "below": below,
    "between": between,
    "ramp": ramp,
    "norm": norm,
    "min": _documented(lambda a, b, *more: reduce(np.minimum, (a, b, *more)), "The least of them."),
    "max": _documented(lambda a, b, *more: reduce(np.maximum, (a, b, *more)), "The greatest of them."),
    "abs": _documented(lambda x: np.abs(x), "The size of x, without its sign."),
    "exp": _documented(lambda x: np.exp(x), "e to the power x."),
    "log": _documented(lambda x: np.log(x), "The natural logarithm."),
    "tanh": _documented(lambda x: np.tanh(x), "The hyperbolic tangent, which goes from -1 to 1."),
    "sqrt": _documented(lambda x: np.sqrt(x), "The square root."),
    "sin": _documented(lambda x: np.sin(x), "The sine of an angle in rad."),
    "cos": _documented(lambda x: np.cos(x), "The cosine of an angle in rad."),
    "atan2": _documented(lambda y, x: np.arctan2(y, x), "The angle of the point (x, y), in rad."),
}
