"""Counting falls under random prompts."""

import contextlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bfm_ros.errors import PromptError
from bfm_ros.evaluation.generators import random_reward
from bfm_ros.evaluation.goals import random_balanced_goal, random_goal
from bfm_ros.inference.task import Task
from bfm_ros.sim.engine import TaskEngine
from bfm_ros.sim.loop import ClosedLoop

EPISODE = 120.0  # s
INTERVAL = (2.0, 5.0)  # s between prompts
PROMPTS_PER_HOUR = 20  # that differ; each is sent many times
MAX_ROBOTS = 256

_GOAL_SHARE = 0.2
_NAMED_SHARE = 0.25  # of a whole repertoire's prompts
_REASONS = 50  # of falls, that are reported


def count_falls(
    engine: TaskEngine, hours: float, seed: int, progress: Callable[[float], None], **options: Any
) -> dict[str, Any]:
    """Switches each robot to a random reward or goal every 2 to 5 s. `options` are `ClosedLoop`'s.

    A whole-body model with `allow_floor` gets prompts for its whole repertoire. Any other walks, crouches and poses
    its upper body. Time after a fall does not count, and more robots run until the hours are full. `progress` gets
    the hours done.
    """
    rng = np.random.default_rng(seed)
    period = 1 / engine.bundle.manifest.control_rate
    whole = bool(engine.bundle.floor.any()) and engine.allow_floor
    prompts: list[tuple[str, Task]] = []
    while len(prompts) < max(8, min(PROMPTS_PER_HOUR * hours, 1000)):
        with contextlib.suppress(PromptError):  # a refused prompt changes nothing
            prompts.append(_random_task(engine, rng, whole))
    pool = np.stack([task.context for _, task in prompts])

    seconds = 0.0
    cancelled = 0
    reasons = []
    while (left := hours * 3600 - seconds) > period / 2:
        robots = min(math.ceil(left / EPISODE), MAX_ROBOTS)
        loop = ClosedLoop(engine.bundle, rng.integers(2**31, size=robots).tolist(), **options)
        chosen = np.zeros(robots, int)
        previous = np.zeros(robots, int)
        switch = np.zeros(robots)  # s
        for step in range(math.ceil(min(EPISODE, left / robots) / period)):
            standing = ~loop.fallen
            due = (switch <= step * period) & standing
            previous[due] = chosen[due]
            chosen[due] = rng.integers(len(pool), size=due.sum())
            switch[due] += rng.uniform(*INTERVAL, due.sum())
            seconds += period * np.count_nonzero(standing)
            loop.step(pool[chosen])
            progress(seconds / 3600)
        cancelled += int((loop.cancelled & ~loop.fallen).sum())
        for robot in np.flatnonzero(loop.fallen).tolist():
            reasons.append(
                f"{prompts[previous[robot]][0]}, then {prompts[chosen[robot]][0]}: {loop.faults[robot].reason}"
            )
    return {
        "repertoire": "whole" if whole else "upright",
        "hours": seconds / 3600,
        "distinct_prompts": len(pool),
        "falls": len(reasons),
        "falls_per_hour": len(reasons) * 3600 / seconds,
        "robots_with_a_cancelled_task": cancelled,
        "reasons": reasons[:_REASONS],
    }


def _random_task(engine: TaskEngine, rng: np.random.Generator, whole: bool) -> tuple[str, Task]:
    """A description, and the task."""
    draw = rng.random()
    if draw < _GOAL_SHARE:
        return "a goal", engine.goal((random_balanced_goal if whole else random_goal)(engine.bundle, rng))
    if whole and draw < _GOAL_SHARE + _NAMED_SHARE:
        text = str(rng.choice(list(engine.bundle.manifest.tasks)))
    else:
        text = random_reward(engine, rng, legs=whole)
    return text, engine.reward(text)
