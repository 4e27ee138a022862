"""Trying several task vectors in MuJoCo before the robot runs one."""

import threading
import time
from concurrent.futures import CancelledError
from dataclasses import replace
from functools import cache

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import PromptError
from bfm_ros.inference.engine import Task, TaskEngine
from bfm_ros.sim.goals import goal_score
from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.sim.rollout import Rollout, record
from bfm_ros.sim.scoring import score
from bfm_ros.tasks.goal import Goal
from bfm_ros.tasks.reward import Reward

SECONDS = 3.0


class Rehearsal:
    """Makes candidates for a prompt, runs them together from standing, and gives the best that does not fall."""

    def __init__(self, engine: TaskEngine) -> None:
        self._engine = engine
        self._loop_of = cache(lambda robots: ClosedLoop(engine.bundle, [0] * robots, engine.device))

    def solve(self, prompt: Reward | Goal, cancelled: threading.Event | None = None) -> Task:
        """Takes what the engine's `check_*` gives. Raises `PromptError` if every candidate falls.

        Once another thread sets `cancelled`, it raises `concurrent.futures.CancelledError`.
        """
        if is_stand(prompt):
            return self._engine.stand

        def check() -> None:
            if cancelled and cancelled.is_set():
                raise CancelledError

        def contexts_at(_: float) -> Array:
            check()
            return contexts

        start, candidates = time.perf_counter(), []
        for candidate in self._engine.candidates(prompt):
            check()
            candidates.append(candidate)
        contexts, loop = np.stack([candidate.context for candidate in candidates]), self._loop_of(len(candidates))
        loop.stand()
        runs = record(self._engine.bundle, loop, SECONDS, contexts_at)
        upright = [
            replace(candidate, predicted_score=_score(run, prompt))
            for candidate, run in zip(candidates, runs, strict=True)
            if not run.fallen[-1]
        ]
        if not upright:
            raise PromptError(f"the robot fell in rehearsal, with each of {len(candidates)} candidate task vectors")
        best = max(upright, key=lambda task: task.predicted_score or 0)  # of equals, the first: the engine's own method
        return replace(best, seconds=time.perf_counter() - start)


def is_stand(prompt: Reward | Goal) -> bool:
    """Whether the prompt is a bare `stand`. The bundle has that task's vector, and it must never wait."""
    expression = prompt.expression if isinstance(prompt, Reward) else None
    return bool(expression and "".join(expression.text.lower().split()) in ("stand", "stand()"))


def _score(run: Rollout, prompt: Reward | Goal) -> float | None:
    if isinstance(prompt, Goal):
        return goal_score(run, prompt.state)
    # A reward may be NaN in states that the buffer lacks, and such a run must not win.
    return float(np.nan_to_num(score(run, prompt.expression), nan=-np.inf)) if prompt.expression else None
