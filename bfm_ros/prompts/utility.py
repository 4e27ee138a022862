"""Utilities: expressions over outcomes, checked against the outcomes that the model can sustain."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import PromptError
from bfm_ros.model.manifest import NamedTask
from bfm_ros.prompts.language import Expression, Language
from bfm_ros.prompts.permits import IN_PLACE, Permits, of_outcomes
from bfm_ros.prompts.reward import reward_from_expression, within_reach
from bfm_ros.prompts.velocity import AXES, is_idle
from bfm_ros.robot.spec import Record

MAX_TERMS = 150  # fewer than for a reward, because a utility is evaluated on a thousand outcomes at each replan
_NO_WALK = "its limits allow no walk, so the robot stands"


class Utility(Record):
    """All that a policy needs to pursue a utility, in a form that can be sent to it."""

    text: str
    tasks: dict[str, NamedTask]  # those that the text calls
    outcomes: tuple[str, ...]  # the model's, in its order
    matters: tuple[bool, ...]  # for each outcome, whether the utility changes with it
    weights: tuple[float, ...] | None  # if it is linear
    best: tuple[float, ...]  # a sustainable outcome of high utility
    spread: float  # of the utility over the sustainable outcomes
    warning: str = ""
    permits: Permits = IN_PLACE
    stands: bool = False  # it asks to travel within limits that no gait keeps to, so `best` is all there is

    @property
    def method(self) -> str:
        """Which of GDSF's two selections it takes."""
        return "gdsf_sampled" if self.weights is None else "gdsf_linear"

    @cached_property
    def expression(self) -> Expression:
        """Compiled on first use."""
        return Language(self.outcomes, self.tasks).compile(self.text, MAX_TERMS)

    def __call__(self, outcomes: Array) -> Array:
        """The utility of (..., outcomes) in SI units."""
        return self.expression(_by_name(self.outcomes, outcomes))


def _by_name(names: Sequence[str], outcomes: Array) -> Mapping[str, Array]:
    return {name: outcomes[..., index] for index, name in enumerate(names)}


def check_utility(text: str, language: Language, samples: Array, rest: Array) -> Utility:
    """`language` is over the outcomes, `samples` are sustainable ones, and `rest` is that of standing."""
    names = tuple(language.quantities.values())
    expression = language.compile(text, MAX_TERMS)
    outcomes = _by_name(names, samples)
    try:
        normalised = within_reach(reward_from_expression(expression, outcomes), outcomes)
    except PromptError as error:
        raise PromptError(str(error).replace("the reward", "the utility", 1)) from None
    values = expression(outcomes)

    # Linearity is judged far beyond the samples, so that a bound which they do not reach still counts.
    probes = samples.mean(0) + samples.std(0) * np.random.default_rng(0).uniform(-100, 100, samples.shape)
    probes = np.vstack([samples, probes])
    probed = expression(_by_name(names, probes))
    design = np.column_stack([probes, np.ones(len(probes))])
    fit = np.linalg.lstsq(design, np.nan_to_num(probed, posinf=0, neginf=0), rcond=None)[0]
    tolerance = 1e-7 * np.ptp(values)
    linear = np.abs(design @ fit - probed).max() <= tolerance

    def matters(index: int) -> bool:
        shuffled = samples.copy()
        shuffled[:, index] = np.roll(samples[:, index], 1)
        return not np.allclose(expression(_by_name(names, shuffled)), values, rtol=0, atol=tolerance)

    used = [matters(index) for index in range(len(names))]
    good = samples[normalised.values >= 0.9 * normalised.values.max()]
    best = good[np.square((good - rest) / samples.std(0)).sum(1).argmin()]
    permits = of_outcomes(normalised.factors, outcomes)
    velocities = [index for index, name in enumerate(names) if name in AXES or f"base.{name}" in AXES]
    stands = permits.travel and is_idle(np.abs(good[:, velocities]).max(0))  # all that it gains is a standing sway
    if stands:  # at rest, but for any other outcome that it asks for
        best = np.where(used, best, rest)
        best[velocities] = 0
    return Utility(
        text=text,
        tasks=expression.tasks,
        outcomes=names,
        matters=tuple(used),
        weights=tuple((fit[:-1] * used).tolist()) if linear else None,
        best=tuple(best.tolist()),
        spread=float(np.ptp(values)),
        warning=_NO_WALK if stands else normalised.warning,
        permits=IN_PLACE if stands else permits,
        stands=stands,
    )
