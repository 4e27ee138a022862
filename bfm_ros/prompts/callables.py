"""Rewards that are Python functions."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import PromptError, suggest
from bfm_ros.prompts.language import Expression
from bfm_ros.prompts.terms import Function
from bfm_ros.robot.quantities import Quantities

RewardFunction = Callable[[Quantities], Any]  # to one number for each state


def trace(function: RewardFunction, buffer: Quantities) -> Expression:
    """The function as an expression, which knows the quantities that it reads of `buffer`.

    Raises `PromptError` if it reads an unknown name, or does not give one number for each state.
    """
    name = f"<{getattr(function, '__name__', 'function').strip('<>')}>"
    recorder = _Recorder(buffer, {})
    values = np.asarray(function(recorder))  # type: ignore[arg-type]
    if values.shape != (len(buffer.states),) or values.dtype.kind not in "biuf":
        raise PromptError(
            f"a reward function must give one number for each of {len(buffer.states):,} states, "
            f"and gave {values.dtype} of the shape {values.shape}"
        )
    names = tuple(recorder.names)
    return Expression(name, names, {}, Function(name, function, names, recorder.reads_states))


@dataclass
class _Recorder(Mapping[str, Array]):
    """Stands in for `Quantities`, and notes what is read of them."""

    quantities: Quantities
    names: dict[str, None]  # an ordered set
    reads_states: bool = False

    def __getitem__(self, name: str) -> Array:
        if name not in self.quantities:
            raise PromptError(f"unknown name '{name}'. {suggest(str(name), self.quantities)}")
        self.names[name] = None
        return self.quantities[name].copy()  # so that a function which works in place spoils nothing

    def __contains__(self, name: object) -> bool:
        return name in self.quantities

    def __iter__(self) -> Iterator[str]:
        return iter(self.quantities)

    def __len__(self) -> int:
        return len(self.quantities)

    def __getattr__(self, attribute: str) -> Any:
        self.reads_states = True
        return getattr(self.quantities, attribute)
