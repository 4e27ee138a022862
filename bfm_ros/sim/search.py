"""A ceiling for inference: the best constant input to the policy that a search with the true reward finds."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.inference.engine import TaskEngine
from bfm_ros.sim.scoring import Suite, run_suite

POPULATION, ELITE, ROUNDS = 32, 6, 16
_SEEDS = 1000  # the search's own start here, so that it cannot fit those that score it


def search_contexts(
    engine: TaskEngine, suite: Suite, starts: Array, progress: Callable[[float], None], **options: Any
) -> Array:
    """For each task, the context that the cross-entropy method finds from its row of `starts`.

    For the G1 model a context is the controller's command. It stays in the range of the contexts of buffer states.
    """
    rng, buffer = np.random.default_rng(0), engine.bundle.buffer
    known = [engine.reach(buffer[row : row + 1]).context for row in rng.integers(len(buffer), size=200)]
    low, high = np.vstack([known, starts]).min(0), np.vstack([known, starts]).max(0)
    best = mean = starts[:, None]
    deviation = np.broadcast_to(0.06 * (high - low), mean.shape)
    for number in range(ROUNDS):
        # Half of a sample's numbers stay as they are, because a command of exactly zero is what makes a robot stand.
        steps = deviation * rng.standard_normal((len(starts), POPULATION, len(low)))
        samples = np.where(rng.random(steps.shape) < 0.5, best, mean + steps).clip(low, high).astype(np.float32)
        samples[:, :1], samples[:, 1:2] = best, mean
        scores = run_suite(engine, suite, samples.reshape(-1, len(low)), [_SEEDS + number] * POPULATION, **options)[0]
        elite = np.take_along_axis(samples, np.argsort(-scores, kind="stable")[:, :ELITE, None], 1)
        best, mean = elite[:, :1], elite.mean(1, keepdims=True)
        deviation = 0.7 * deviation + 0.3 * elite.std(1, keepdims=True)
        progress((number + 1) / ROUNDS)
    return best[:, 0]
