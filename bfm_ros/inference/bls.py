"""BLS, from "Task Inference Beyond Least Squares in Behavioral Foundation Models".

On the unit sphere, from the anchor z0, it minimises

    logsumexp_G(-s) + logsumexp_N(s) + weight * mean((s - s0)^2),    s = phi z / std(phi z0)

so that the high-reward states G outscore the rest, N, while the scores stay near the anchor's.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.optimize import minimize

from bfm_ros.arrays import Array, unit
from bfm_ros.errors import PromptError
from bfm_ros.inference.features import Features

TARGET_COSINE, COSINE_TOLERANCE = 0.95, 0.002
_BLOCK_BYTES = 2**20


class Objective:
    def __init__(self, features: Features, good: Array, anchor: Array) -> None:
        self.features, self.anchor, self._good = features, unit(anchor), good
        self.scale = features.score_deviation(self.anchor)
        if not self.scale > 0:
            raise PromptError("the model's features cannot tell this task's good states from the rest")

    @cached_property
    def _good_phi(self) -> Array:
        return self.features.phi[self._good]

    def __call__(self, z: Array, weight: float) -> tuple[float, Array]:
        """The objective and its gradient. The trust term is a d x d quadratic form, so it needs no pass over phi."""
        scaled = (z / self.scale).astype(self.features.phi.dtype)
        good_loss, good_mean = _logsumexp(self._good_phi, -scaled)
        rest_loss, rest_mean = _logsumexp(self.features.phi, scaled, skip=self._good)
        pull = self.features.moment @ (z - self.anchor) / self.scale**2
        value = good_loss + rest_loss + weight * (z - self.anchor) @ pull
        return float(value), (rest_mean - good_mean) / self.scale + 2 * weight * pull


Solver = Callable[[Objective, float, Array], Array]


def solve_reference(objective: Objective, weight: float, start: Array) -> Array:
    """The paper's solver: 500 steps of Adam at a rate of 0.03 from the anchor, projecting after each."""
    z, mean, square = objective.anchor, np.zeros_like(start), np.zeros_like(start)
    for step in range(1, 501):
        gradient = objective(z, weight)[1]
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        z = unit(z - 0.03 * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8))
    return z


def solve_fast(objective: Objective, weight: float, start: Array) -> Array:
    """L-BFGS from `start`, in coordinates where the objective's curvature is roughly 1 in every direction."""
    features = objective.features
    curvature = (2 + 2 * weight) * features.eigenvalues.clip(0) / objective.scale**2 + 1
    basis = features.eigenvectors / np.sqrt(curvature)

    def on_sphere(x: Array) -> tuple[float, Array]:
        point = start + basis @ x
        z = unit(point)
        value, gradient = objective(z, weight)
        return value, basis.T @ (gradient - (gradient @ z) * z) / np.linalg.norm(point)

    options = {"ftol": 1e-5, "maxfun": 60}
    return unit(
        start + basis @ minimize(on_sphere, np.zeros_like(start), jac=True, method="L-BFGS-B", options=options).x
    )


def solve_for_cosine(objective: Objective, solver: Solver) -> tuple[Array, float]:
    """The solution whose cosine with the anchor is 0.95, and its weight; 0 if even that weight stays closer.

    The solution's distance from the anchor falls about as 1 / (weight + a constant), so a secant on the reciprocal
    finds the weight in a few solves, each starting from the last.
    """

    def closeness(cosine: float) -> float:
        return cosine / np.sqrt(max(1 - cosine**2, 1e-12))

    wanted, z = closeness(TARGET_COSINE), objective.anchor
    gradient = objective(z, 0.0)[1]
    push = np.linalg.norm(gradient - (gradient @ z) * z)
    weight, (low, high) = (
        float(wanted * push / 4 * objective.scale**2 / objective.features.eigenvalues.mean()),
        (-1.0, np.inf),
    )
    last_weight, last = -1.0, 0.0
    for _ in range(12):
        z, solved = solver(objective, weight, z), weight
        cosine = float(z @ objective.anchor)
        if abs(cosine - TARGET_COSINE) < COSINE_TOLERANCE or (weight == 0 and cosine > TARGET_COSINE):
            break
        low, high = (weight, high) if cosine < TARGET_COSINE else (low, weight)
        slope = (closeness(cosine) - last) / (weight - last_weight)
        last_weight, last = weight, closeness(cosine)
        weight = max(0.0, weight + (wanted - last) / slope) if slope > 0 else np.nan
        if not low < weight < high:
            weight = 4 * low + 1 if high == np.inf else max(0.0, (low + high) / 2)
    return z, solved


def _logsumexp(phi: Array, z: Array, skip: Array | None = None) -> tuple[float, Array]:
    """log(sum(exp(phi z))) over the rows that are not skipped, and its gradient.

    Memory speed limits this, so each block of rows gives its scores and its part of the gradient while it is in cache.
    """
    rows, tops, totals, sums = max(1, _BLOCK_BYTES // phi[0].nbytes), [], [], []
    for start in range(0, len(phi), rows):
        block = phi[start : start + rows]
        scores = block @ z
        if skip is not None:
            scores[skip[start : start + rows]] = -1e30
        tops.append(scores.max())
        terms = np.exp(np.maximum(scores - tops[-1], -50))  # smaller terms would be slow denormal numbers
        totals.append(terms.sum())
        sums.append(terms @ block)
    shares = np.exp(np.array(tops, float) - max(tops))
    total = shares @ np.array(totals, float)
    return float(max(tops) + np.log(total)), shares @ np.array(sums, float) / total
