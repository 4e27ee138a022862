"""LoLA, lookahead latent adaptation, from "Fast Adaptation with Behavioral Foundation Models" (Sikchi et al., 2025).

A Gaussian over task vectors starts at the zero-shot one. Each round tries a few draws from one start, and moves the
mean along the policy gradient, with each draw's baseline the mean of the others.
"""

import threading
import time

import numpy as np

from bfm_ros.arrays import unit
from bfm_ros.inference.task import Start
from bfm_ros.model.networks import TaskGraph
from bfm_ros.prompts.goal import Goal
from bfm_ros.prompts.reward import Reward
from bfm_ros.sim.rehearsal import Rehearser, Tried

DRAWS = 6  # in each round, in opposite pairs

_SPREAD = 0.3  # the length of a draw's offset from the mean, which is a unit vector
_STEP = 0.15  # the length of the mean's step
_GOOD_ENOUGH = 0.995  # a score at which nothing is left to gain
_MIN_GAIN = 0.002  # by which a vector must beat the best so far


def adapt(
    rehearser: Rehearser,
    task_graph: TaskGraph,
    prompt: Reward | Goal,
    best: Tried,
    seconds: float,
    start: Start | None = None,
    cancelled: threading.Event | None = None,
    rounds: int | None = None,
) -> Tried:
    """The best safe vector that was tried, which may be `best` itself.

    No round begins that would end after `seconds`, going by the last. A number of `rounds` replaces that budget, and
    makes the result repeatable.
    """
    rng = np.random.default_rng(0)
    deadline = time.perf_counter() + seconds
    method = f"lola@{best.task.method}"
    mean = unit(best.task.z)
    done = 0
    duration = 0.0  # s, of the last round
    while best.score < _GOOD_ENOUGH and (done < rounds if rounds else time.perf_counter() + duration < deadline):
        began = time.perf_counter()
        offsets = _SPREAD * unit(rng.standard_normal((DRAWS // 2, len(mean))))
        offsets = np.vstack([offsets, -offsets])
        tasks = [best.task.with_vector(z, task_graph, method) for z in (mean, *(mean + offsets))]
        tried = rehearser.attempt(prompt, tasks, start, cancelled, drop_losers=False)
        for one in tried:
            if one.safe and one.score > best.score + _MIN_GAIN:
                best = one

        returns = np.array([one.score * one.safe for one in tried[1:]])
        advantages = returns - (returns.sum() - returns) / (DRAWS - 1)
        gradient = advantages @ offsets
        if gradient.any():
            mean = unit(mean + _STEP * unit(gradient))
        done += 1
        duration = time.perf_counter() - began
    return best
