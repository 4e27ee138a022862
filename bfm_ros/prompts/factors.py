"""A reward as a product of factors, each of which can say how far a state is from meeting it.

That is what lets a search climb a reward that is 0 to machine precision where it starts, and a warning name the part
of a prompt that is not met.
"""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.prompts.functions import AT_MARGIN
from bfm_ros.prompts.terms import Call, Comparison, Constant, Function, Quantity, Term

_SHAPES = ("near", "above", "below", "between", "ramp")  # the functions that have a margin
_PER_MARGIN = np.sqrt(-np.log(AT_MARGIN))  # the shortfall at one margin
_INSET = 0.1  # margins inside a bound at which a search aims, so that the robot's own error does not cross it
_EDGE_WIDTH = 0.1  # over which a comparison is softened, in standard deviations of its two sides' difference
_FLOOR = 1e-300  # under a value whose logarithm is taken
_TOE = 0.02  # below this part of its range, a factor's logarithm goes on as a straight line


class Factor:
    """One factor, which takes the values `samples` in a sample of the buffer, whose quantities are `sample`."""

    def __init__(self, term: Term, sample: Mapping[str, Array], samples: Array) -> None:
        self.term = term
        self.quantities = tuple(dict.fromkeys(_names(term)))  # those that it reads
        self._low = min(0.0, float(samples.min())) if _is_fraction(samples) else float(samples.min())
        self._span = 1.0 if _is_fraction(samples) else float(np.ptp(samples)) or 1.0
        self._inner = [factor for reward in _thresholded(term) for factor in factorise(reward, sample)]
        self._edges = [_EDGE_WIDTH * (float(np.std(gap)) or 1.0) for gap in self._gaps(sample)]

    def __call__(self, quantities: Mapping[str, Array]) -> Array:
        """Its value in each state, with 1 for the best."""
        return (self.term(quantities) - self._low) / self._span

    def shortfalls(self, quantities: Mapping[str, Array]) -> list[Array]:
        """Arrays e, each (states,), such that the factor is about exp(-sum(e^2))."""
        if isinstance(self.term, Call) and self.term.name in _SHAPES:
            arguments = (argument(quantities) for argument in self.term.arguments)
            return [_PER_MARGIN * margins for margins in _margins_off(self.term.name, *arguments)]
        if self._inner:  # a threshold on a reward is met most surely where that reward is highest
            return [shortfall for factor in self._inner for shortfall in factor.shortfalls(quantities)]
        if self._edges:  # a soft edge keeps the best state well inside, where the robot's error does not cross it
            gaps = self._gaps(quantities)
            return [np.sqrt(np.logaddexp(0, -gap / edge)) for gap, edge in zip(gaps, self._edges, strict=True)]
        value = self(quantities)
        cost = -np.log(value.clip(_FLOOR, 1))
        if self._low:  # the lowest sample is no bound on other states
            cost = np.where(value < _TOE, 1 - np.log(_TOE) - value / _TOE, cost)
        return [np.sqrt(cost)]

    def _gaps(self, quantities: Mapping[str, Array]) -> list[Array]:
        """By how much each inequality of a comparison holds. Any other term has none."""
        if not isinstance(self.term, Comparison) or {"==", "!="} & set(self.term.signs):
            return []
        sides = pairwise(argument(quantities) for argument in self.term.arguments)
        return [a - b if ">" in sign else b - a for sign, (a, b) in zip(self.term.signs, sides, strict=True)]


def factorise(term: Term, sample: Mapping[str, Array]) -> tuple[Factor, ...]:
    """The factors of `term`, less any scale or shift. A product with a negative factor stays whole."""
    term = _without_scale(term)
    with np.errstate(all="ignore"):
        parts = [(part, part(sample)) for part in _multiplicands(term)]
        if any(values.min() < 0 for _, values in parts):
            parts = [(term, term(sample))]
        return tuple(Factor(part, sample, values) for part, values in parts if not isinstance(part, Constant))


def _margins_off(function: str, x: Array, *numbers: Array) -> list[Array]:
    """How many margins `x` is from a function's target, or from just inside its bounds."""
    if function == "near":
        target, margin = numbers
        return [(x - target) / margin]
    if function in ("between", "ramp"):
        low, high, margin = numbers[:3]
        distances = [low - x, x - high]
    else:
        bound, margin = numbers
        distances = [bound - x if function == "above" else x - bound]
    return [np.maximum(distance / margin + _INSET, 0) for distance in distances]


def _names(term: Term) -> list[str]:
    if isinstance(term, Call | Comparison):
        return [name for argument in term.arguments for name in _names(argument)]
    if isinstance(term, Function):
        return list(term.quantities)
    return [term.name] if isinstance(term, Quantity) else []


def _is_fraction(values: Array) -> bool:
    return bool(values.min() >= 0 and values.max() <= 1)


def _multiplicands(term: Term) -> list[Term]:
    if isinstance(term, Call) and term.name == "*":
        return [part for argument in term.arguments for part in _multiplicands(argument)]
    return [term]


def _thresholded(term: Term) -> list[Term]:
    """The factors of the reward in a term such as `near(...) * above(...) > 0.8`. Any other term has none."""
    match term:
        case Comparison((">" | ">=",), (reward, Constant())) | Comparison(("<" | "<=",), (Constant(), reward)):
            parts = _multiplicands(reward)
            if any(isinstance(part, Call) and part.name in _SHAPES for part in parts):
                return parts
    return []


def _without_scale(term: Term) -> Term:
    match term:
        case Call("+", _, (Constant(), inner)) | Call("+" | "-", _, (inner, Constant())):
            return _without_scale(inner)
        case Call("*", _, (Constant(scale), inner)) | Call("*" | "/", _, (inner, Constant(scale))) if scale > 0:
            return _without_scale(inner)
    return term
