"""Named tasks: the bundle's own, and those that users add in a YAML file."""

import keyword
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import model_validator

from bfm_ros.errors import ConfigError, PromptError
from bfm_ros.files import read_yaml, share_dir
from bfm_ros.model.bundle import Bundle
from bfm_ros.model.manifest import NamedTask
from bfm_ros.prompts.functions import FUNCTIONS
from bfm_ros.prompts.language import Language
from bfm_ros.robot.quantities import Quantities

MAX_TASKS = 2000
MAX_FILE_BYTES = 500_000

_RESERVED = FUNCTIONS.keys() - {"norm", "log", "tanh"}  # a user's task of such a name takes the function's place


class UserTask(NamedTask):
    """A named task from a user's file, where it may be just its expression."""

    @model_validator(mode="before")
    @classmethod
    def _from_expression(cls, entry: Any) -> Any:
        return entry if isinstance(entry, dict) else {"reward": entry}


def read_tasks(path: Path) -> dict[str, NamedTask]:
    """The tasks in a file, or a `ConfigError` that says what is wrong with it."""
    tasks = read_yaml(path, dict[str, UserTask], MAX_FILE_BYTES)
    if len(tasks) > MAX_TASKS:
        raise ConfigError(f"{path} has {len(tasks):,} tasks, and the limit is {MAX_TASKS:,}")
    _check_names(path, tasks)
    for task in tasks.values():
        _check_names(path, task.parameters)
    return dict(tasks)


class Languages(NamedTuple):
    """A bundle's two languages: over the quantities of a state, and over GDSF's outcomes."""

    rewards: Language
    utilities: Language


def load_languages(bundle: Bundle, tasks_file: str | Path | None = None) -> Languages:
    """The bundle's languages, with the user's tasks (by default `config/tasks.yaml`) taking precedence over its own.

    A user's task is a reward or a utility, by the names that it reads.
    """
    path = Path(tasks_file).expanduser() if tasks_file else share_dir() / "config" / "tasks.yaml"
    added = read_tasks(path)
    gdsf = bundle.manifest.gdsf
    quantities = Quantities(bundle.kinematics, bundle.kinematics.standing(bundle.robot.column("default")))
    tasks = dict(bundle.manifest.tasks)
    if sides := [name.removesuffix("_palm") for name in bundle.parts.palms if name.endswith("_palm")]:
        tasks.setdefault("place_hand", _place_hand(sides))

    outcomes = gdsf.outcomes if gdsf else ()
    utilities = gdsf.utilities if gdsf else {}
    trials = Languages(Language(quantities, tasks | added), Language(outcomes, utilities | added))
    added_rewards, added_utilities = ({name: added[name] for name in added if trial.accepts(name)} for trial in trials)
    for name in added:
        if name not in added_rewards and name not in added_utilities:
            as_reward, as_utility = (_problem(trial, name) for trial in trials)
            raise ConfigError(f"{path}: in the task '{name}': as a reward, {as_reward} As a utility, {as_utility}")
    return Languages(Language(quantities, tasks | added_rewards), Language(outcomes, utilities | added_utilities))


def _place_hand(sides: list[str]) -> NamedTask:
    return NamedTask(
        doc="Put one palm x ahead of the base, y to its left (to its right if negative) and z above the floor (m).",
        parameters={"side": sides, "x": 0.3, "y": 0.0, "z": 1.0, "margin": 0.1},
        reward="near({side}_palm.x, x, margin) * near({side}_palm.y, y, margin) * near({side}_palm.z, z, margin)",
    )


def _problem(language: Language, name: str) -> str:
    try:
        language.compile(name)
    except PromptError as error:
        return str(error).rstrip(".") + "."
    return ""


def _check_names(path: Path, names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        key = name.lower()
        if not name.isidentifier() or keyword.iskeyword(key) or key in _RESERVED:
            raise ConfigError(f"{path}: '{name}' cannot be a name; use letters, digits and _, and no reserved word")
        if key in seen:
            raise ConfigError(f"{path}: '{name}' appears twice; letter case does not tell names apart")
        seen.add(key)
