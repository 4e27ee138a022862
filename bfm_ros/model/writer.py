"""Writing a bundle, so that an interruption leaves no half of one."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import ConfigError
from bfm_ros.model.bundle import file_hash
from bfm_ros.model.manifest import FORMAT_VERSION, MANIFEST, PROBES, Manifest
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.spec import RobotSpec


def check_destination(path: Path) -> set[str]:
    """The files of the older bundle at `path`. Raises `ConfigError` if anything else is there and no bundle is."""
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return set()
    try:
        older = json.loads((path / MANIFEST).read_bytes())
        if "format_version" in older:
            return {MANIFEST, *older["files"]}
    except (OSError, ValueError, TypeError, KeyError):
        pass
    raise ConfigError(f"{path} exists and is not a model bundle; choose another folder")


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A folder to fill, which replaces the bundle at `path` only if the block succeeds.

    All that the older bundle's folder holds stays, but for those of that bundle's own files that are replaced.
    Raises `ConfigError` if a new file has the name of one of the user's.
    """
    path = path.resolve()
    check_destination(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{path.name}-", dir=path.parent) as scratch:
        new = Path(scratch, "new")
        old = Path(scratch, "old")
        new.mkdir()
        yield new
        try:
            if path.exists():
                _copy_other_files(path, new)
                path.rename(old)
            new.rename(path)
        except BaseException:
            if old.exists() and not path.exists():
                old.rename(path)
            raise


def seal(folder: Path, probes: Mapping[str, Mapping[str, Array]], *, robot: RobotSpec, **fields: Any) -> None:
    """Writes each graph's probe inputs and outputs, and a manifest of `fields` that hashes every file in `folder`.

    The parts of a `robot` that declares none are guessed from its MuJoCo model, which must be in the folder.
    """
    arrays: dict[str, Any] = {f"{role}.{name}": x for role, ports in probes.items() for name, x in ports.items()}
    np.savez_compressed(folder / PROBES, **arrays)
    files = {path.name: file_hash(path) for path in sorted(folder.iterdir()) if path.name != MANIFEST}
    robot = robot.model_copy(update={"parts": Kinematics(robot, folder / robot.mjcf).parts})
    manifest = Manifest(format_version=FORMAT_VERSION, files=files, robot=robot, **fields)
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")


def _copy_other_files(path: Path, new: Path) -> None:
    replaced = {file.name for file in new.iterdir()}
    if clashes := replaced.intersection(file.name for file in path.iterdir()) - check_destination(path):
        raise ConfigError(f"the new bundle would replace {path / min(clashes)}, which is no part of the older one")
    shutil.copytree(
        path, new, symlinks=True, dirs_exist_ok=True, ignore=lambda folder, _: replaced if Path(folder) == path else ()
    )
