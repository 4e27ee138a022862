"""Every stage of training, in order. A run that is stopped or killed goes on from its work folder.

| in the work folder | |
|---|---|
| `data/` | what was made from the recipe's sources |
| `latest.pt`, `best.pt` | the checkpoint to resume from, and the one with the best validation score |
| `candidate/` | the bundle that was scored last |
| `curves/` | every figure, for TensorBoard |
"""

import fcntl
import math
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.utils.tensorboard import SummaryWriter

from bfm_ros.errors import ConfigError
from bfm_ros.model.manifest import Abilities
from bfm_ros.model.writer import check_destination
from bfm_ros.train import checkpoint
from bfm_ros.train.actor import Actor
from bfm_ros.train.data.cache import fingerprint
from bfm_ros.train.data.dataset import Dataset, build_dataset
from bfm_ros.train.environment import Environment
from bfm_ros.train.export import export_model
from bfm_ros.train.forward_backward import learn_features
from bfm_ros.train.gdsf.trajectories import fit_pursuer, outcome_expressions
from bfm_ros.train.imitation import imitate
from bfm_ros.train.ppo import Learner
from bfm_ros.train.progress import Progress
from bfm_ros.train.recipe import Recipe
from bfm_ros.train.robot import Robot
from bfm_ros.train.validation import Validator, abilities_of, check_rewards
from bfm_ros.train.worlds import open_worlds

LATEST = "latest.pt"
BEST = "best.pt"
DEVICES = ("cpu", "cuda")

_REPORT_EVERY = 20.0  # s between checkpoints and points on the curves, or else
_MAX_UPDATES = 16  # where those come faster


@dataclass(frozen=True)
class Run:
    """Where and how a recipe is trained."""

    work: Path
    out: Path  # the bundle to write
    device: str = "cpu"
    seed: int = 0
    minutes: float = math.inf  # of PPO, in this call


@torch.no_grad()
def train(recipe: Recipe, run: Run) -> Iterator[Progress]:
    """Trains until `recipe.ppo.steps` or `run.minutes`, and exports the best checkpoint.

    Raises `ConfigError` if the recipe, the device or the folders will not do.
    """
    _check(run)
    robot = Robot(recipe)
    exported = Actor(recipe, robot)  # it stays on the CPU
    check_rewards(recipe, robot)
    outcome_expressions(recipe, robot)
    with _claimed(run.work):
        data = yield from build_dataset(recipe, exported, run.work / "data", run.seed)
        learner = yield from _open_learner(recipe, robot, data, run)
        selection = _Selection(recipe, exported, data, run.work)
        with closing(SummaryWriter(run.work / "curves", purge_step=learner.steps + 1)) as curves:
            for progress in _learn(recipe, learner, selection, run):
                for name, value in progress.figures.items():
                    curves.add_scalar(name, value, progress.done)
                curves.flush()
                yield progress

        best = checkpoint.load(run.work / BEST)
        exported.restore(best)
        provenance = {"made_by": "bfm train", "steps": best["steps"], "validation": best["validation"]}
        if recipe.clips:
            provenance["clips"] = recipe.clips.source.strip()
        pursuer = yield from fit_pursuer(recipe, exported, data.behaviours)
        learned = (yield from learn_features(recipe, exported, data)) if recipe.forward_backward else None
        export_model(run.out, recipe, exported, data, abilities_of(best["validation"]), provenance, pursuer, learned)
        yield Progress("export", 1, 1, {"score": best["validation"]["score"], "steps": best["steps"]})


def _check(run: Run) -> None:
    if run.device not in DEVICES:
        raise ConfigError(f"training's device is {' or '.join(DEVICES)}, not '{run.device}'")
    if run.device == "cuda" and not torch.cuda.is_available():
        raise ConfigError("torch finds no CUDA device: install its CUDA build, or train with --device cpu")
    if math.isnan(run.minutes):
        raise ConfigError("the minutes to train for must be a number")
    check_destination(run.out)
    if run.work.resolve().is_relative_to(run.out.resolve()):
        raise ConfigError("the work folder must be outside the bundle")


@contextmanager
def _claimed(work: Path) -> Iterator[None]:
    """Keeps a second run out of the folder. The lock goes with the process, however that ends."""
    work.mkdir(parents=True, exist_ok=True)
    with (work / "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ConfigError(f"another run is training in {work}; stop it, or choose another work folder") from None
        yield


def _open_learner(recipe: Recipe, robot: Robot, data: Dataset, run: Run) -> Generator[Progress, None, Learner]:
    """From the work folder's checkpoint, or else the recipe's, or else from imitating the teacher if there is one."""
    start = run.work / LATEST if (run.work / LATEST).exists() else recipe.checkpoint
    saved = checkpoint.load(start) if start else None
    torch.manual_seed(run.seed + (saved.get("steps", 0) if saved else 0))
    actor = Actor(recipe, robot)
    if not saved and recipe.teacher and data.examples:
        yield from imitate(actor, data.examples, recipe.teacher.epochs)
    actor.to(run.device)
    count = recipe.ppo.robots if run.device == "cpu" else recipe.ppo.cuda_robots
    worlds = open_worlds(robot, count, recipe.randomisation, run.device, reshaped=recipe.episodes.rise)
    environment = Environment(recipe, actor, data, worlds)
    learner = Learner(recipe, actor, environment, data.examples)
    if saved:
        learner.restore(saved)
    checkpoint.save(learner.saved(), run.work / LATEST)
    return learner


class _Selection:
    """Validates the learner's averaged network, and keeps the best."""

    def __init__(self, recipe: Recipe, actor: Actor, data: Dataset, work: Path) -> None:
        self._recipe = recipe
        self._actor = actor
        self._data = data
        self._work = work
        self._validator: Validator | None = None
        # Scores can be compared only while the tasks and their vectors stay the same.
        self._key = fingerprint(recipe.validation.model_dump(exclude={"every"}), recipe.inference, data.key)
        self._best: dict[str, Any] | None = checkpoint.load(work / BEST) if (work / BEST).exists() else None
        self.scored_at = self._best["steps"] if self._best else None

    def score_older_best(self) -> None:
        """Scores the kept checkpoint again, if the recipe has changed since."""
        if self._best and self._best["key"] != self._key:
            older = self._best
            self._best = None
            self.consider(older)

    def consider(self, saved: dict[str, Any]) -> dict[str, float]:
        """The checkpoint's figures. It becomes `best.pt` if none has scored higher."""
        self._actor.restore(saved)
        bundle = export_model(self._work / "candidate", self._recipe, self._actor, self._data, Abilities(), {})
        self._validator = self._validator or Validator(self._recipe, self._actor.robot, bundle, self._data.falls)
        figures = self._validator(bundle)
        self.scored_at = saved["steps"]
        if not self._best or figures["score"] >= self._best["validation"]["score"]:
            self._best = saved | {"validation": figures, "key": self._key}
            checkpoint.save(self._best, self._work / BEST)
        return figures


def _learn(recipe: Recipe, learner: Learner, selection: _Selection, run: Run) -> Iterator[Progress]:
    total = recipe.ppo.steps
    every = recipe.validation.every

    def validate() -> Progress:
        figures = selection.consider(learner.saved(averaged=True))
        return Progress("validation", learner.steps, total, {f"validation/{name}": figures[name] for name in figures})

    selection.score_older_best()
    if selection.scored_at is None:
        yield validate()
    deadline = time.monotonic() + 60 * run.minutes
    while learner.steps < total and time.monotonic() < deadline:
        began = time.monotonic()
        first = learner.steps
        stop = min(total, (first // every + 1) * every)
        for _ in range(_MAX_UPDATES):
            figures = learner.iterate()
            if learner.steps >= stop or time.monotonic() >= min(deadline, began + _REPORT_EVERY):
                break
        checkpoint.save(learner.saved(), run.work / LATEST)
        speed = {"steps_a_second": (learner.steps - first) / (time.monotonic() - began)}
        yield Progress("ppo", learner.steps, total, speed | learner.environment.take_figures() | figures)
        if learner.steps >= stop:
            yield validate()
    if selection.scored_at != learner.steps:
        yield validate()
