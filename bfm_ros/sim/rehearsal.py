"""Trying task vectors in MuJoCo before the robot runs one."""

import threading
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.inference.task import Start, Task
from bfm_ros.inference.verdict import LOW_SCORE, Verdict, judge
from bfm_ros.model.bundle import Bundle
from bfm_ros.model.providers import Device
from bfm_ros.prompts.goal import Goal
from bfm_ros.prompts.reward import OUT_OF_REACH, PARTLY_REACHABLE, Reward
from bfm_ros.robot.quantities import Quantities
from bfm_ros.robot.state import States
from bfm_ros.sim.trials import Trial, Trials, raise_if

_HEAD_START = 0.002  # of the engine's own method, so that no rival wins by next to nothing
_MAX_POSE_CHANGE = 0.5  # rad
# By how much a score must be under its goal state's, for a rehearsal to aim again, and to try other methods.
_MISS = 0.25
_FAILURE = 0.6


class Tried(NamedTuple):
    """A candidate after its trial."""

    task: Task
    trial: Trial
    verdict: Verdict | None  # None if its trial has a fault, or did not end

    @property
    def safe(self) -> bool:
        """Whether it neither fell nor travelled or jumped unasked."""
        return self.verdict is not None and not self.verdict.unasked

    @property
    def score(self) -> float:
        """0 if it has none."""
        return (self.verdict and self.verdict.score) or 0.0


class Rehearser:
    """Runs a bundle's tasks in MuJoCo, and says how they did. `stand` is the task that asks for nothing."""

    def __init__(self, bundle: Bundle, device: Device, stand: Task) -> None:
        self._trials = Trials(bundle, device)
        self._kinematics = bundle.kinematics
        self._stand = stand
        self._lenient = not bundle.manifest.inference.proposals  # what its authors would run gets only a warning

    def attempt(
        self,
        prompt: Reward | Goal,
        tasks: Iterable[Task],
        start: Start | None = None,
        cancelled: threading.Event | None = None,
        keep_pose: bool = False,
        drop_losers: bool = True,
    ) -> list[Tried]:
        """A trial of each task from `start`, or else from standing, judged by the prompt.

        With `drop_losers`, only the first task and its best rival are run to the end. `keep_pose` ranks last those that
        leave the first one's pose. Raises `concurrent.futures.CancelledError` once another thread sets `cancelled`.
        """
        batch = []
        for task in tasks:  # which may be inferred only now
            raise_if(cancelled)
            batch.append(task)

        def rank(glimpses: list[States]) -> Array:
            verdicts = [self._judge(prompt, states) for states in glimpses]
            merits = np.array([(verdict.score or 0) - bool(verdict.unasked) for verdict in verdicts], float)
            merits -= [keep_pose and not self._keeps_pose(states, batch[0]) for states in glimpses]
            merits[0] = np.inf  # a glimpse is too short to overrule the chosen method
            return merits

        contexts = np.stack([task.context for task in batch])
        trials = self._trials.run(contexts, start, cancelled, rank if drop_losers else None)
        return [self._tried(prompt, task, trial) for task, trial in zip(batch, trials, strict=True)]

    def best(self, tried: Sequence[Tried], keep_pose: bool) -> Tried | None:
        """The safe one that scored most, if any is safe. With `keep_pose`, of those near the first one's pose."""
        safe = [one for one in tried if one.safe]
        if self._lenient:
            safe = [one for one in safe if one.score >= PARTLY_REACHABLE] or [one for one in tried if one.verdict][:1]
        if keep_pose:
            safe = [one for one in safe if self._keeps_pose(one.trial.states, tried[0].task)] or safe
        return max(safe, key=lambda one: one.score + _HEAD_START * (one is tried[0]), default=None)

    def fails(self, prompt: Reward | Goal, tried: Tried) -> bool:
        """Whether it is unsafe, or does little of what its goal state would."""
        return not tried.safe or tried.score < min(self._goal_reward(prompt, tried.task) - _FAILURE, LOW_SCORE)

    def just_misses(self, prompt: Reward | Goal, tried: Tried) -> bool:
        """Whether the robot's mean state falls short of its goal state, so that aiming beyond that may help."""
        if not (isinstance(prompt, Reward) and prompt.expression and tried.trial.states):
            return False
        quantities = Quantities(self._kinematics, tried.trial.states)
        if prompt.expression.reads_states:  # which have no mean
            return False
        reward = prompt({name: quantities[name].mean(keepdims=True) for name in prompt.expression.quantities})
        return bool(reward[0] < self._goal_reward(prompt, tried.task) - _MISS)

    def did_nothing(self, prompt: Reward | Goal, tried: Tried) -> bool:
        """A reward that is met only now and then, such as a jump's, is something. So is any step toward a goal."""
        if self._lenient or not (isinstance(prompt, Reward) and prompt.expression and tried.trial.states):
            return False
        rewards = prompt(Quantities(self._kinematics, tried.trial.states))
        return bool(rewards.mean() < OUT_OF_REACH and rewards.max() < PARTLY_REACHABLE)

    def start_is_unrecoverable(self, start: Start, cancelled: threading.Event | None) -> bool:
        """Whether even standing fails from there, so that the start, and not the prompt, is to blame."""
        return bool(self._trials.run(self._stand.context[None], start, cancelled)[0].fault)

    def _tried(self, prompt: Reward | Goal, task: Task, trial: Trial) -> Tried:
        """A robot that was sent to the floor may sit on its heels, but no other may come to lean on itself."""
        if trial.leaning and not (trial.on_floor and task.permits.floor):
            return Tried(task, trial._replace(fault=f"it presses {' and '.join(trial.leaning)} together"), None)
        return Tried(task, trial, self._judge(prompt, trial.states) if trial.states else None)

    def _judge(self, prompt: Reward | Goal, states: States) -> Verdict:
        return judge(prompt, Quantities(self._kinematics, states))

    def _goal_reward(self, prompt: Reward | Goal, task: Task) -> float:
        """The reward of the state that the task aims at; 0 if there is none."""
        if not (isinstance(prompt, Reward) and prompt.expression and task.goal):
            return 0.0
        return float(prompt(Quantities(self._kinematics, task.goal))[0])

    def _keeps_pose(self, states: States | None, first: Task) -> bool:
        if not (states and first.goal):
            return True
        change = (states.joint_pos.mean(0) - first.pose)[self._kinematics.upper_body]
        return bool(np.abs(change).max(initial=0) <= _MAX_POSE_CHANGE)
