"""Rewards: one number for each buffer state, checked and brought into [0, 1]."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import PromptError
from bfm_ros.prompts.factors import Factor, factorise
from bfm_ros.prompts.language import Expression
from bfm_ros.prompts.library import UserTask
from bfm_ros.prompts.permits import IN_PLACE, Permits

OUT_OF_REACH = 0.05  # a reward in [0, 1] whose best is lower is refused
PARTLY_REACHABLE = 0.5  # and one whose best is lower than this gets a warning
_SAMPLE = 4096  # buffer states that are enough to scale a factor


@dataclass(frozen=True, eq=False)
class Reward:
    """A checked reward. `values` is (buffer states,), in [0, 1]."""

    values: Array
    warning: str = ""
    expression: Expression | None = None  # which can score other states too; labels have none
    factors: tuple[Factor, ...] = ()
    bounds: tuple[float, float] = (0.0, 1.0)  # the expression's values that count as 0 and 1
    permits: Permits = IN_PLACE

    @property
    def is_stand(self) -> bool:
        """Whether it is a bare `stand`. The bundle has that task's vector, unless the user has redefined it."""
        if not self.expression or isinstance(self.expression.tasks.get("stand"), UserTask):
            return False
        return "".join(self.expression.text.split()) in ("stand", "stand()")

    def __call__(self, quantities: Mapping[str, Array]) -> Array:
        """What other states earn, in [0, 1]. Where the expression is NaN they earn nothing."""
        if not self.expression:
            raise PromptError("labels cannot score states other than the buffer's")
        return np.nan_to_num(_onto_unit(self.expression(quantities), self.bounds)).clip(0, 1)

    def shortfalls(self, quantities: Mapping[str, Array]) -> list[Array]:
        """Arrays e, each (states,), such that the reward is about exp(-sum(e^2))."""
        return [shortfall for factor in self.factors for shortfall in factor.shortfalls(quantities)]


def reward_from_expression(expression: Expression, buffer: Mapping[str, Array]) -> Reward:
    """Raises `PromptError` if the reward has no answer. Whether it can be earned is for `within_reach` to say."""
    if not (expression.quantities or expression.reads_states):
        raise PromptError("the reward is a constant, so it prefers no behaviour to any other")
    values = expression(buffer)
    sample = {name: buffer[name][:: 1 + len(values) // _SAMPLE] for name in expression.quantities}
    with _naming_coverage(expression, buffer):
        bounds = _bounds(values)
    return Reward(
        _onto_unit(values, bounds),
        "",
        expression,
        factorise(expression.term, buffer if expression.reads_states else sample),
        bounds,
    )


def within_reach(reward: Reward, buffer: Mapping[str, Array], search: Callable[[], float] | None = None) -> Reward:
    """An expression's reward, with a warning if it is only partly within reach, or else a `PromptError`.

    Few buffer states meet a narrow reward, or none. `search` gives the most that any state within reach earns.
    """
    assert reward.expression
    best = float(reward.values.max())
    if search and best < PARTLY_REACHABLE:
        best = max(best, search())
    with _naming_coverage(reward.expression, buffer):
        warning = _reach_warning(best)
    return replace(reward, warning=warning + _coverage(reward.expression, buffer)) if warning else reward


def reward_from_labels(labels: Array, buffer_size: int) -> Reward:
    """`labels` has one number for each buffer state. Raises `PromptError` if they have no answer."""
    if labels.shape != (buffer_size,):
        found = " x ".join(f"{size:,}" for size in labels.shape)
        raise PromptError(f"got {found} labels, but need one for each of the buffer's {buffer_size:,} states")
    values = labels.astype(np.float64)
    values = _onto_unit(values, _bounds(values))
    return Reward(values, _reach_warning(float(values.max())))


class _Unreachable(PromptError):
    """A refusal that the ranges of the reward's quantities help to explain."""


@contextmanager
def _naming_coverage(expression: Expression, buffer: Mapping[str, Array]) -> Iterator[None]:
    try:
        yield
    except _Unreachable as error:
        raise PromptError(f"{error}{_coverage(expression, buffer)}") from None


def _coverage(expression: Expression, buffer: Mapping[str, Array]) -> str:
    ranges = (f"{name} {buffer[name].min():.2f} to {buffer[name].max():.2f}" for name in expression.quantities)
    return f". The model covers {', '.join(ranges)}" if expression.quantities else ""


def _bounds(values: Array) -> tuple[float, float]:
    if bad := np.count_nonzero(~np.isfinite(values)):
        raise _Unreachable(f"the reward is NaN or infinite in {bad:,} of {len(values):,} states")
    low = float(values.min())
    high = float(values.max())
    if low == high != 0:
        raise _Unreachable(f"the reward is constant at {high:g} in every state that the model knows")
    return (low, high) if low < 0 or high > 1 else (0.0, 1.0)


def _onto_unit(values: Array, bounds: tuple[float, float]) -> Array:
    low, high = bounds
    return (values / 2 - low / 2) / (high / 2 - low / 2)  # halved, so that the range cannot overflow


def _reach_warning(best: float) -> str:
    if best == 0:
        raise _Unreachable("the reward is out of reach: it is constant at 0 in every state that the model knows")
    if best < OUT_OF_REACH:
        raise _Unreachable(f"the reward is out of reach: no state earns {OUT_OF_REACH}, and the best earns {best:.2g}")
    return f"only partly reachable: the best state earns {best:.2f}" if best < PARTLY_REACHABLE else ""
