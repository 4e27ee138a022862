"""Every inference method on the same tasks, beside rehearsal, adaptation and a search with the true reward."""

import contextlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.stats import t as student

from bfm_ros.arrays import Array
from bfm_ros.errors import ConfigError, PromptError, suggest
from bfm_ros.evaluation.generators import random_reward
from bfm_ros.evaluation.goals import SECONDS, random_goal
from bfm_ros.evaluation.scoring import Solve, Suite, infer_suite, read_suite, run_suite, score, whole_body_suite
from bfm_ros.evaluation.search import Run, search_contexts
from bfm_ros.inference.methods import GOAL_METHODS, REWARD_METHODS
from bfm_ros.inference.task import Task
from bfm_ros.model.bundle import Bundle
from bfm_ros.model.networks import TaskGraph
from bfm_ros.prompts.goal import Goal
from bfm_ros.prompts.reward import Reward
from bfm_ros.sim.adaptation import adapt
from bfm_ros.sim.engine import TaskEngine
from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.sim.rollout import hold

GOALS = 8
RANDOM_REWARDS = 16
SPARSE_AT = 0.8  # a sparse suite earns 1 where the dense one earns more than this, and else 0
LOLA_ROUNDS = 3  # of seven rollouts each, which is about the BLS paper's 20 episodes
_HELD_OUT_SEED = 1  # of the random rewards; take another if inference is ever tuned on them

# A method alone is as its paper has it. With "+" it has the rest prior and the proposals, as users get it.
METHODS = (*REWARD_METHODS, "ols+", "wr+", "bls@wr+", *GOAL_METHODS, "bls@b_g+", "rehearsed", "lola")

Scores = dict[str, dict[str, list[float]]]  # by trial and by method, the mean over tasks for each seed


@dataclass(frozen=True)
class Trial:
    """A set of prompts, and the way to score contexts for them."""

    methods: Sequence[str]  # those for its kind of prompt
    infer: Callable[[TaskEngine, Solve], list[Task]]
    run: Run


def compare_methods(
    engine: TaskEngine,
    make_engine: Callable[[Bundle], TaskEngine],
    suite: Suite | None,
    seeds: int,
    rounds: int,
    progress: Callable[[float], None],
    only: Collection[str] = METHODS,
    **options: Any,
) -> Scores:
    """A seed picks half of the buffer to infer from, and the start. The search has `rounds`, and is skipped at 0."""
    if unknown := [name for name in only if name not in METHODS]:
        raise ConfigError(f"unknown method '{unknown[0]}'. {suggest(unknown[0], METHODS)}")
    trials = make_trials(engine, suite, options)
    scores: Scores = {name: {} for name in trials}
    steps = len(trials) * (seeds + rounds)
    done = 0
    for seed in range(seeds):
        half = make_engine(engine.bundle.resampled(engine.bundle.buffer_size // 2, seed))
        for name, trial in trials.items():
            for method in filter(only.__contains__, METHODS):
                if method.rstrip("+") in (*trial.methods, "rehearsed", "lola"):
                    contexts = infer_with(half, trial, method)
                    scores[name].setdefault(method, []).append(float(trial.run(contexts, [seed]).mean()))
            done += 1
            progress(done / steps)
    for name, trial in trials.items() if rounds else ():
        for found in search_contexts(engine, trial.run, infer_with(engine, trial, "rehearsed"), rounds):
            done += 1
            progress(done / steps)
            best = found
        scores[name]["searched"] = trial.run(best, range(seeds)).mean(0).tolist()
    return scores


def interval(values: Sequence[float]) -> float:
    """Half the width of the 95 % confidence interval of their mean, by Student's t."""
    return float(student.ppf(0.975, len(values) - 1) * np.std(values, ddof=1) / np.sqrt(len(values)))


def make_trials(engine: TaskEngine, suite: Suite | None, options: dict[str, Any]) -> dict[str, Trial]:
    """`suite`, its sparse form and goal poses. Without one: each suite that suits the model, and random rewards."""
    suites = {"suite": suite or read_suite(engine.bundle)}
    if not suite and engine.bundle.floor.any() and all(map(engine.language.accepts, whole_body_suite().tasks.values())):
        suites["whole-body suite"] = whole_body_suite()
    trials = {}
    for name, dense in suites.items():
        sparse = {task: f"(\n{text}\n) > {SPARSE_AT}" for task, text in dense.tasks.items()}
        trials[name] = _suite_trial(engine, dense, options)
        trials[f"sparse {name}"] = _suite_trial(engine, dense.model_copy(update={"tasks": sparse}), options)
    if not suite:
        longest = max(suites.values(), key=lambda other: other.seconds)
        random = Suite(tasks=_random_rewards(engine), seconds=longest.seconds, settle=longest.settle)
        trials["random rewards"] = _suite_trial(engine, random, options)
    return trials | {"goal poses": _goal_trial(engine, options)}


def infer_with(engine: TaskEngine, trial: Trial, method: str) -> Array:
    """The contexts that one of `METHODS` gives for a trial's prompts."""

    task_graph = TaskGraph(engine.bundle, engine.device, engine.allow_floor)

    def solve(prompt: Reward | Goal) -> Task:
        if method == "rehearsed":
            return engine.rehearse(prompt)
        if method == "lola":
            (first,) = engine.rehearser.attempt(prompt, [next(engine.candidates(prompt))])
            return adapt(engine.rehearser, task_graph, prompt, first, seconds=0, rounds=LOLA_ROUNDS).task
        if method.endswith("+"):
            return next(engine.candidates(prompt))
        return engine.plain(prompt) if isinstance(prompt, Goal) or prompt.values.any() else engine.stand

    chosen = engine.methods
    name = method.rstrip("+")
    if name in trial.methods:
        engine.methods = replace(chosen, goal=name) if name in GOAL_METHODS else replace(chosen, reward=name)
    try:
        return np.stack([task.context for task in trial.infer(engine, solve)])
    finally:
        engine.methods = chosen


def _random_rewards(engine: TaskEngine) -> dict[str, str]:
    """Bounded ones, and only such as some state meets, so that a score says something."""
    rng = np.random.default_rng(_HELD_OUT_SEED)
    rewards: dict[str, str] = {}
    while len(rewards) < RANDOM_REWARDS:
        text = random_reward(engine, rng)
        with contextlib.suppress(PromptError):
            if text.startswith("near") and not engine.check_reward(text).warning:
                rewards[text] = text
    return rewards


def _suite_trial(engine: TaskEngine, suite: Suite, options: dict[str, Any]) -> Trial:
    def infer(half: TaskEngine, solve: Solve) -> list[Task]:
        tasks = []
        for name, text in suite.tasks.items():
            try:
                tasks += infer_suite(half, suite.model_copy(update={"tasks": {name: text}}), solve)
            except PromptError:  # the robot then stands, and earns what that earns
                tasks.append(half.stand)
        return tasks

    return Trial(REWARD_METHODS, infer, lambda contexts, seeds: run_suite(engine, suite, contexts, seeds, **options)[0])


def _goal_trial(engine: TaskEngine, options: dict[str, Any]) -> Trial:
    rng = np.random.default_rng(0)
    poses = [random_goal(engine.bundle, rng) for _ in range(GOALS)]
    goals = [engine.check_goal([*pose], [*pose.values()]) for pose in poses]

    def infer(half: TaskEngine, solve: Solve) -> list[Task]:
        tasks = [half.stand] * GOALS
        for index, goal in enumerate(goals):
            with contextlib.suppress(PromptError):
                tasks[index] = solve(goal)
        return tasks

    def run(contexts: Array, seeds: Sequence[int]) -> Array:
        loop = ClosedLoop(engine.bundle, [*seeds] * GOALS, **options)
        runs = hold(engine.bundle, loop, SECONDS, np.repeat(contexts, len(loop.fallen) // len(contexts), 0))
        return np.reshape([score(run, goals[index // len(seeds)]) for index, run in enumerate(runs)], (GOALS, -1))

    return Trial(GOAL_METHODS, infer, run)
