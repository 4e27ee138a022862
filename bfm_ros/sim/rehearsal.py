"""Trying task vectors in MuJoCo before the robot runs one."""

import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import PromptError
from bfm_ros.inference.engine import NEEDS_FLOOR, Inference, Start, Task
from bfm_ros.inference.verdict import LOW_SCORE, Verdict
from bfm_ros.prompts.goal import Goal
from bfm_ros.prompts.reward import OUT_OF_REACH, PARTLY_REACHABLE, Reward
from bfm_ros.robot.quantities import Quantities
from bfm_ros.robot.state import States
from bfm_ros.sim.trials import FINALISTS, Trial, Trials, raise_if

_HEAD_START = 0.002  # of the engine's own method, so that no rival wins by next to nothing
_MAX_POSE_CHANGE = 0.5  # rad
# By how much a score must be under its goal state's, for a check to aim again, and to try other methods.
_MISS = 0.25
_FAILURE = 0.6


class Tried(NamedTuple):
    """A candidate after its trial."""

    task: Task
    trial: Trial
    verdict: Verdict | None  # None if its trial did not end

    @property
    def safe(self) -> bool:
        """Whether it neither fell nor travelled unasked."""
        return self.verdict is not None and not self.verdict.drift

    @property
    def score(self) -> float:
        """0 if it has none."""
        return (self.verdict and self.verdict.score) or 0.0


class Rehearsal:
    """Runs candidates for a prompt, and gives the best that neither falls nor travels unasked.

    The best may use limbs that the prompt leaves free, such as arms for counterweights. `keep_pose` forbids that.
    """

    def __init__(self, engine: Inference, *, keep_pose: bool = False) -> None:
        self.trials = Trials(engine.bundle, engine.device)
        self._engine = engine
        self._keep_pose = keep_pose

    def solve(
        self,
        prompt: Reward | Goal,
        cancelled: threading.Event | None = None,
        *,
        start: Start | None = None,
        held: Array | None = None,
    ) -> Task:
        """The best of all the engine's candidates for what its `check_*` gave, from `start` or else from standing.

        Raises `PromptError` if none will do, and `concurrent.futures.CancelledError` once another thread sets
        `cancelled`.
        """
        if isinstance(prompt, Reward) and prompt.is_stand and held is None:
            return self._engine.stand
        began = time.perf_counter()
        return self.conclude(prompt, self.choose(prompt, start, held, cancelled, thorough=True), began)

    def choose(
        self,
        prompt: Reward | Goal,
        start: Start | None,
        held: Array | None,
        cancelled: threading.Event | None,
        thorough: bool,
    ) -> Tried:
        """The best candidate. Unless it is `thorough`, the first is enough if it does well."""
        candidates = self._engine.candidates(prompt, held)
        tasks = []
        for task in islice(candidates, None if thorough else 1):
            raise_if(cancelled)
            tasks.append(task)
        tried = self.attempt(prompt, tasks, start, cancelled)
        rivals = [] if thorough or not self._fails(prompt, tried[0]) else [*islice(candidates, FINALISTS)]
        if (reached := tried[0].trial.states) and self._just_misses(prompt, tasks[0], reached):
            rivals = [self._engine.corrected(tasks[0], reached), *rivals[: FINALISTS - 1]]
        if rivals:
            tried += self.attempt(prompt, rivals, start, cancelled)
        if start and all(one.trial.trouble for one in tried) and self._is_doomed(start, cancelled):
            return self.choose(prompt, None, held, cancelled, thorough)

        safe = [one for one in tried if one.safe]
        if (
            not self._engine.proposals
        ):  # its own vector gives way only to one that does the job, and else gets a warning
            safe = [one for one in safe if one.score >= PARTLY_REACHABLE] or [one for one in tried if one.verdict][:1]
        if not safe:
            raise PromptError(self._refusal(prompt, tried))
        if self._keep_pose or not thorough:
            safe = [one for one in safe if self._keeps_pose(one.trial.states, tasks[0])] or safe
        return max(safe, key=lambda one: one.score + _HEAD_START * (one is tried[0]))

    def attempt(
        self,
        prompt: Reward | Goal,
        tasks: Sequence[Task],
        start: Start | None,
        cancelled: threading.Event | None,
        drop_losers: bool = True,
    ) -> list[Tried]:
        """A trial of each task, judged by the prompt."""

        def rank(glimpses: list[States]) -> Array:
            verdicts = [self._engine.achieved(prompt, states, grounded=True) for states in glimpses]
            merits = np.array([(verdict.score or 0) - bool(verdict.drift) for verdict in verdicts], float)
            merits -= [self._keep_pose and not self._keeps_pose(states, tasks[0]) for states in glimpses]
            merits[0] = np.inf  # a glimpse is too short to overrule the chosen method
            return merits

        contexts = np.stack([task.context for task in tasks])
        trials = self.trials.run(contexts, start, cancelled, rank if drop_losers else None)
        return [
            Tried(task, trial, self._engine.achieved(prompt, trial.states, grounded=True) if trial.states else None)
            for task, trial in zip(tasks, trials, strict=True)
        ]

    def conclude(self, prompt: Reward | Goal, best: Tried, began: float) -> Task:
        """The task with its prediction and its warning. Raises `PromptError` if it would do none of the prompt."""
        if best.verdict is None or best.trial.states is None:
            raise PromptError(self._refusal(prompt, [best]))
        score, warning, _ = best.verdict
        if score is None:
            warning = "; ".join(filter(None, (prompt.warning, warning)))
        elif warning:
            floor = NEEDS_FLOOR if self._engine.needs_floor(prompt) else ""
            warning = "; ".join(filter(None, (f"predicted score {score:.2f}", floor, warning, prompt.warning)))
            if self._is_hopeless(prompt, best.trial.states):
                raise PromptError(f"the robot did none of it in rehearsal: {warning}")
        elif self._engine.needs_floor(prompt, score):
            warning = f"predicted score {score:.2f}; {NEEDS_FLOOR}"
        seconds = time.perf_counter() - began
        return replace(
            best.task, warning=warning, seconds=seconds, predicted_score=score, settle_seconds=best.trial.seconds
        )

    def _fails(self, prompt: Reward | Goal, first: Tried) -> bool:
        """Whether it is unsafe, or does little of what its goal state would."""
        return not first.safe or first.score < min(self._promise(prompt, first.task) - _FAILURE, LOW_SCORE)

    def _just_misses(self, prompt: Reward | Goal, task: Task, reached: States) -> bool:
        """Whether the robot's mean state falls short of its goal state, so that aiming beyond that may help."""
        if not (isinstance(prompt, Reward) and prompt.expression):
            return False
        quantities = Quantities(self._engine.bundle.kinematics, reached)
        earned = prompt({name: quantities[name].mean(keepdims=True) for name in prompt.expression.quantities})
        return bool(earned[0] < self._promise(prompt, task) - _MISS)

    def _promise(self, prompt: Reward | Goal, task: Task) -> float:
        """What the state that a reward's task aims at would earn; 0 if there is none."""
        if not (isinstance(prompt, Reward) and prompt.expression and task.goal):
            return 0.0
        return float(prompt(Quantities(self._engine.bundle.kinematics, task.goal))[0])

    def _is_doomed(self, start: Start, cancelled: threading.Event | None) -> bool:
        """Whether even standing fails from there, so that the start, and not the prompt, is to blame."""
        return bool(self.trials.run(self._engine.stand.context[None], start, cancelled)[0].trouble)

    def _is_hopeless(self, prompt: Reward | Goal, states: States) -> bool:
        """A reward that is met only now and then, such as a jump's, is not. A goal is always worth nearing."""
        if isinstance(prompt, Goal) or not self._engine.proposals:
            return False
        earned = prompt(Quantities(self._engine.bundle.kinematics, states))
        return bool(earned.mean() < OUT_OF_REACH and earned.max() < PARTLY_REACHABLE)

    def _keeps_pose(self, states: States | None, first: Task) -> bool:
        if not (states and first.goal):
            return True
        change = (states.joint_pos.mean(0) - first.pose)[self._engine.bundle.kinematics.upper_body]
        return bool(np.abs(change).max(initial=0) <= _MAX_POSE_CHANGE)

    def _refusal(self, prompt: Reward | Goal, tried: Sequence[Tried]) -> str:
        drifts = [one.verdict.drift for one in tried if one.verdict]
        trouble = "fell or moved off unasked" if drifts else "fell"
        reason = next(filter(None, [*drifts, *(one.trial.trouble for one in tried)]))
        floor = f"; {NEEDS_FLOOR}" if self._engine.needs_floor(prompt) else ""
        return f"the robot {trouble} in rehearsal, with each of {len(tried)} candidate task vectors: {reason}{floor}"
