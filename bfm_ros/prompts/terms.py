"""The tree that an expression compiles to. A term computes its value from quantities, and prints as it was meant."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from bfm_ros.arrays import Array

COMPARISONS: dict[str, Callable[..., Array]] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}


@dataclass(frozen=True)
class Constant:
    """A number."""

    value: Any

    def __call__(self, quantities: Mapping[str, Array]) -> Array:
        """The number, whatever the state."""
        return self.value

    def __str__(self) -> str:
        return f"{self.value:g}"


@dataclass(frozen=True)
class Quantity:
    """A named quantity."""

    name: str

    def __call__(self, quantities: Mapping[str, Array]) -> Array:
        """Its value in each state, in double precision."""
        return quantities[self.name].astype(np.float64)

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Call:
    """A function or an operator, which `name` spells, applied to `arguments`."""

    name: str
    function: Callable[..., Array]
    arguments: tuple["Term", ...]

    def __call__(self, quantities: Mapping[str, Array]) -> Array:
        """The result in each state."""
        return self.function(*(argument(quantities) for argument in self.arguments))

    def __str__(self) -> str:
        if self.name.isidentifier():
            return f"{self.name}({', '.join(map(str, self.arguments))})"
        operands = [_operand(argument) for argument in self.arguments]
        return self.name + operands[0] if len(operands) == 1 else f" {self.name} ".join(operands)


@dataclass(frozen=True)
class Comparison:
    """A chain such as `a < b <= c`, with one of `signs` between each two `arguments`. It is 1, 0 or NaN."""

    signs: tuple[str, ...]
    arguments: tuple["Term", ...]

    def __call__(self, quantities: Mapping[str, Array]) -> Array:
        """Whether the chain holds in each state."""
        values = [argument(quantities) for argument in self.arguments]
        result: Any = 1.0
        for sign, (left, right) in zip(self.signs, pairwise(values), strict=True):
            result = result * np.where(np.isnan(left) | np.isnan(right), np.nan, COMPARISONS[sign](left, right))
        return result

    def __str__(self) -> str:
        first, *rest = map(_operand, self.arguments)
        return first + "".join(f" {sign} {operand}" for sign, operand in zip(self.signs, rest, strict=True))


@dataclass(frozen=True, eq=False)
class Function:
    """A user's Python function of `quantities`. If it `reads_states` too, it takes only a real `Quantities`."""

    name: str
    function: Callable[[Any], Any]
    quantities: tuple[str, ...]
    reads_states: bool

    def __call__(self, quantities: Mapping[str, Array]) -> Array:
        """Its value in each state, in double precision."""
        given = quantities if self.reads_states else {name: quantities[name].astype(float) for name in self.quantities}
        return np.asarray(self.function(given), np.float64)

    def __str__(self) -> str:
        return self.name


Term = Constant | Quantity | Call | Comparison | Function


def _operand(term: Term) -> str:
    is_operation = isinstance(term, Comparison) or (isinstance(term, Call) and not term.name.isidentifier())
    return f"({term})" if is_operation else str(term)
