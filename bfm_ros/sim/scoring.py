"""Scoring a suite of rewards."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from bfm_ros.errors import PromptError
from bfm_ros.files import read_json, share_dir
from bfm_ros.inference.engine import TaskEngine
from bfm_ros.robot.spec import Record
from bfm_ros.sim.rollout import Rollout, rollout
from bfm_ros.tasks.language import Expression

SECONDS, SETTLE, SEEDS = 6.0, 1.5, 3


class Suite(Record, extra="ignore"):
    tasks: Annotated[dict[str, str], Field(min_length=1)]


def read_suite(path: Path | None = None) -> dict[str, str]:
    """Expressions by name. Without a `path`, the core suite."""
    return read_json(path or share_dir() / "config" / "suite.json", Suite).tasks


def settled(run: Rollout) -> slice:
    """The steps that count: those after 1.5 s, or the last step of a shorter run."""
    return slice(min(int(np.searchsorted(run.time, SETTLE, side="right")), len(run.time) - 1), None)


def score(run: Rollout, reward: Expression) -> float:
    """The mean reward once the robot has settled, counting 0 from a fall on."""
    return float(np.where(run.fallen, 0, reward(run.quantities))[settled(run)].mean())


def score_suite(engine: TaskEngine, suite: Mapping[str, str], seeds: int = SEEDS, **options: Any) -> dict[str, Any]:
    """The mean score, the number of falls and each task's score. `options` are `rollout`'s."""
    tasks = []
    for name, expression in suite.items():
        try:
            tasks += [engine.reward(expression)] * seeds
        except PromptError as error:
            raise PromptError(f"task '{name}': {error}") from error
    runs = rollout(engine.bundle, tasks, seconds=SECONDS, seeds=[*range(seeds)] * len(suite), **options)
    scores = {}
    for index, (name, expression) in enumerate(suite.items()):
        reward = engine.language.compile(expression)
        scores[name] = float(np.mean([score(run, reward) for run in runs[index * seeds : (index + 1) * seeds]]))
    falls = sum(bool(run.fallen[-1]) for run in runs)
    return {"mean": float(np.mean(list(scores.values()))), "falls": falls, "tasks": scores}
