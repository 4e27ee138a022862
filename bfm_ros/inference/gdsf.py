"""GDSF's two modes of inference: which outcome inside the envelope, mean +- k std, the policy should pursue."""

from collections.abc import Callable

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.model.manifest import Gdsf
from bfm_ros.prompts.utility import Utility

SAMPLES = 64
ERROR_DRAWS = 16  # of the policy's error, over which each sample's utility is averaged
_NUDGE = 0.1  # the spread of the samples that refine the last choice, in standard deviations of the envelope
_TIE = 2e-3  # of the utility's spread, for each standard deviation from rest
_FLAT = 0.1  # of what the best sample falls short by, within which the samples' utilities count as alike

Reach = Callable[[Array], tuple[Array, Array]]  # outcomes pursued -> the mean and std of what the robot then does


class Selector:
    """Chooses again and again for one robot and one utility."""

    def __init__(self, utility: Utility, gdsf: Gdsf, seed: int = 0) -> None:
        self._utility = utility
        self._k = gdsf.envelope
        self._rng = np.random.default_rng(seed)
        self._matters = np.array(utility.matters)
        self._rest = np.array(gdsf.rest)
        self._steered = np.array([name not in gdsf.costs for name in gdsf.outcomes])
        half = np.random.default_rng(0).standard_normal((ERROR_DRAWS // 2, len(self._rest)))
        self._errors = np.vstack([half, -half]) / np.sqrt(np.square(half).mean(0))
        self._last = np.array(utility.best)
        self._most = float(utility(self._last)) / utility.spread  # which also compiles it now, outside the tick

    def __call__(self, mean: Array, std: Array, reach: Reach) -> Array:
        """The outcome (outcomes,) to pursue, inside the envelope of this mean and standard deviation."""
        low = mean - self._k * std
        high = mean + self._k * std
        # An outcome that the utility ignores would drift, so it heads for rest. An ignored cost gets what the
        # utility's best outcome costs, or else the policy would hold back to keep it as it is.
        neutral = np.where(self._steered, self._rest, self._utility.best).clip(low, high)
        if self._utility.stands:
            return np.clip(self._utility.best, low, high)
        if self._utility.weights is not None:
            return np.where(self._matters, mean + self._k * std * np.sign(self._utility.weights), neutral)

        samples = self._rng.uniform(low, high, (SAMPLES, len(mean)))
        near = samples[SAMPLES // 4 :]
        near[:] = self._last + std * _NUDGE * self._rng.standard_normal(near.shape) * self._rng.exponential(
            size=(len(near), 1)
        )
        samples[:3] = self._last, self._utility.best, neutral
        samples = samples.clip(low, high)
        samples[::2] = np.where(self._matters, samples[::2], neutral)

        # The best sample by plain utility sits on a constraint's edge, and the robot then breaks it half the time.
        reached, error = reach(samples)
        expected = self._utility(reached[:, None] + error[:, None] * self._errors).mean(1)
        expected = np.where(np.isfinite(expected), expected, -np.inf) / self._utility.spread
        if self._is_flat(expected):  # so head for an outcome that is known to be good
            self._last = samples[1]
        else:
            away = np.abs((reached - self._rest) / std) @ np.where(self._matters, 1, 8 * self._steered)
            self._last = samples[(expected - _TIE * away).argmax()]
        return self._last

    def _is_flat(self, expected: Array) -> bool:
        """Whether the samples give no direction: all break a constraint, or all are far out on a bell's tail."""
        most, least = expected.max(), expected.min()
        return bool(most == least or most - least < _FLAT * (self._most - most))
