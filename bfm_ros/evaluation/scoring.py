"""Scoring a suite of rewards."""

import difflib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from bfm_ros.arrays import Array
from bfm_ros.errors import PromptError
from bfm_ros.files import read_json, share_dir
from bfm_ros.inference.task import Task
from bfm_ros.model.bundle import Bundle
from bfm_ros.model.manifest import SUITE
from bfm_ros.prompts.factors import factorise
from bfm_ros.prompts.goal import Goal
from bfm_ros.prompts.language import Expression
from bfm_ros.prompts.reward import Reward
from bfm_ros.robot.quantities import Quantities
from bfm_ros.robot.spec import Record
from bfm_ros.sim.engine import TaskEngine
from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.sim.rollout import Rollout, hold

SETTLE = 1.5  # s before a run counts
SEEDS = 3
WHOLE_BODY_SUITE = "whole_body_suite.json"

_MISSPELT = 0.8  # the similarity from which an unknown key is taken for a slip

Solve = Callable[[Reward | Goal], Task]


class Suite(Record, extra="ignore"):
    """A suite's file. Other keys are notes, unless they look like one of these."""

    tasks: Annotated[dict[str, str], Field(min_length=1)]  # expressions by name
    seconds: PositiveFloat = 6.0
    settle: NonNegativeFloat = SETTLE
    start: Literal["standing", "fall"] = "standing"
    score: Literal["mean", "return"] = "mean"  # see `score`; or the sum over all steps, as published benchmarks have it

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, content: Any) -> Any:
        if not isinstance(content, dict):
            return content
        tidy = {}
        for key, value in content.items():
            name = key.strip().lower()
            if name in tidy and name in cls.model_fields:
                raise ValueError(f"'{name}' appears twice; letter case does not tell keys apart")
            close = difflib.get_close_matches(name, cls.model_fields, 1, _MISSPELT)
            if close and close != [name] and close[0] not in content:
                raise ValueError(f"unknown key '{key}'; did you mean '{close[0]}'?")
            tidy[name] = value
        return tidy


def read_suite(bundle: Bundle, path: Path | None = None) -> Suite:
    """Without a `path`, the bundle's own suite, or else the core suite."""
    default = bundle.path if SUITE in bundle.manifest.files else share_dir() / "config"
    return read_json(path or default / SUITE, Suite)


def whole_body_suite() -> Suite:
    """The suite that needs one leg, the floor and a run."""
    return read_json(share_dir() / "config" / WHOLE_BODY_SUITE, Suite)


def settled(run: Rollout, after: float = SETTLE) -> slice:
    """The steps that count: those `after` so many seconds, or the last step of a shorter run."""
    return slice(min(int(np.searchsorted(run.time, after, side="right")), len(run.time) - 1), None)


def score(run: Rollout, reward: Expression | Callable[[Quantities], Array], after: float = SETTLE) -> float:
    """The mean reward once the robot has settled, counting 0 from a fall on."""
    return float(np.where(run.fallen, 0, reward(run.quantities))[settled(run, after)].mean())


def falls(runs: Sequence[Rollout]) -> int:
    """How many of the robots fell."""
    return sum(bool(run.fallen[-1]) for run in runs)


def infer_suite(engine: TaskEngine, suite: Suite, solve: Solve | None = None) -> list[Task]:
    """By default with `engine.solve`. A benchmark of returns is run as published, by `engine.plain`.

    It refuses no task: it infers from whatever reward the buffer has, and stands if there is none.
    """
    tasks = []
    for name, text in suite.tasks.items():
        try:
            if suite.score == "return":
                expression = engine.language.compile(text)
                values = expression(engine.quantities)
                permits = engine.permissions.of_reward(factorise(expression.term, engine.quantities))
                reward = Reward(values, "", expression, permits=permits)
                tasks.append((solve or engine.plain)(reward) if np.ptp(values) > 0 else engine.stand)
            else:
                tasks.append((solve or engine.solve)(engine.check_reward(text)))
        except PromptError as error:
            raise PromptError(f"task '{name}': {error}") from error
    return tasks


def run_suite(
    engine: TaskEngine, suite: Suite, contexts: Array, seeds: Sequence[int], **options: Any
) -> tuple[Array, Array]:
    """The scores and the falls, as (tasks, seeds), of `contexts`: one for each task, or for each task and seed."""
    loop = ClosedLoop(engine.bundle, [*seeds] * len(suite.tasks), **options)
    if suite.start == "fall":
        loop.tumble()
    runs = hold(engine.bundle, loop, suite.seconds, np.repeat(contexts, len(loop.fallen) // len(contexts), 0))
    rewards = [engine.language.compile(text) for text in suite.tasks.values()]
    scores: list[float] = []
    while runs:  # each is dropped once it is scored, with the quantities that it has computed
        run = runs.pop(0)
        reward = rewards[len(scores) // len(seeds)]
        scores.append(reward(run.quantities).sum() if suite.score == "return" else score(run, reward, suite.settle))
    shape = (len(suite.tasks), len(seeds))
    return np.reshape(scores, shape), loop.fallen.reshape(shape)


def score_suite(
    engine: TaskEngine, suite: Suite, seeds: int = SEEDS, solve: Solve | None = None, **options: Any
) -> dict[str, Any]:
    """The mean score, the number of falls and each task's score. `options` are `ClosedLoop`'s.

    A task that is out of the model's reach scores 0, and is named under `refused`.
    """
    refused = [name for name, text in suite.tasks.items() if suite.score == "mean" and _is_out_of_reach(engine, text)]
    taken = {name: text for name, text in suite.tasks.items() if name not in refused}
    rest = suite.model_copy(update={"tasks": taken or suite.tasks})  # with none left, the first refusal is raised
    contexts = np.stack([task.context for task in infer_suite(engine, rest, solve)])
    scores, fallen = run_suite(engine, rest, contexts, range(seeds), **options)
    by_task = dict.fromkeys(suite.tasks, 0.0) | dict(zip(taken, scores.mean(1).tolist(), strict=True))
    values = [*by_task.values()]
    result = {"mean": float(np.mean(values)), "worst": min(values), "falls": int(fallen.sum()), "tasks": by_task}
    return result | ({"refused": ", ".join(refused)} if refused else {})


def _is_out_of_reach(engine: TaskEngine, text: str) -> bool:
    reward = None
    try:
        reward = engine.read_reward(text)
        engine.check_reach(reward)
    except PromptError:
        return reward is not None
    return False
