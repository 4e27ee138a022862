"""Named tasks: the bundle's own, and those that users add in a YAML file."""

import keyword
from collections.abc import Iterable
from pathlib import Path

from bfm_ros.errors import ConfigError, PromptError
from bfm_ros.files import read_yaml, share_dir
from bfm_ros.model.bundle import Bundle
from bfm_ros.model.manifest import NamedTask
from bfm_ros.robot.quantities import Quantities
from bfm_ros.tasks.functions import FUNCTIONS
from bfm_ros.tasks.language import Language


def read_tasks(path: Path) -> dict[str, NamedTask]:
    """The tasks in a file. Each is a `NamedTask`, or just its expression."""
    entries = read_yaml(path, dict[str, NamedTask | str])
    tasks = {name: NamedTask(reward=entry) if isinstance(entry, str) else entry for name, entry in entries.items()}
    _check_names(path, tasks)
    for task in tasks.values():
        _check_names(path, task.parameters)
    return tasks


def load_language(bundle: Bundle, tasks_file: str | Path | None = None) -> Language:
    """The bundle's language, with the user's tasks (by default `config/tasks.yaml`) taking precedence over its own."""
    path = Path(tasks_file).expanduser() if tasks_file else share_dir() / "config" / "tasks.yaml"
    added = read_tasks(path)
    names = Quantities(bundle.kinematics, bundle.kinematics.standing(bundle.robot.column("default")))
    language = Language(names, bundle.manifest.tasks | added)
    for name in added:
        try:
            language.compile(name)
        except PromptError as error:
            raise ConfigError(f"{path}: in the task '{name}': {error}") from error
    return language


def _check_names(path: Path, names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        key = name.lower()
        if not name.isidentifier() or keyword.iskeyword(key) or key in FUNCTIONS:
            raise ConfigError(f"{path}: '{name}' cannot be a name; use letters, digits and _, and no reserved word")
        if key in seen:
            raise ConfigError(f"{path}: '{name}' appears twice; letter case does not tell names apart")
        seen.add(key)
