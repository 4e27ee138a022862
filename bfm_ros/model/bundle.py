"""Opening a model bundle: a folder with a manifest, ONNX graphs and a buffer of states."""

import copy
import hashlib
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pydantic

from bfm_ros.arrays import Array, unit
from bfm_ros.errors import BundleError, ConfigError, PromptError, explain
from bfm_ros.files import read_json, share_dir
from bfm_ros.model import migration
from bfm_ros.model.graph import Graph
from bfm_ros.model.manifest import BUFFER, MANIFEST, Gdsf, Manifest
from bfm_ros.model.probes import open_graph
from bfm_ros.model.providers import Device
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.state import States

DEFAULT_MODEL = "g1"


def file_hash(path: Path) -> str:
    """The file's SHA-256, as a manifest lists it."""
    return hashlib.sha256(path.read_bytes()).hexdigest()


class Bundle:
    """A model whose files match its manifest.

    Args:
        path: its folder or, where no such folder exists, the name of a model that ships with the package. By default
            it is `g1`.

    Raises:
        BundleError: if there is no such model, or it is damaged.
    """

    def __init__(self, path: str | Path | None = None) -> None:
        self.path = _locate(path)
        self.manifest = _read_manifest(self.path / MANIFEST)
        for name, expected in self.manifest.files.items():
            if not (self.path / name).is_file():
                raise BundleError(f"{self.path / name} is missing")
            if file_hash(self.path / name) != expected:
                raise BundleError(f"{self.path / name} does not match its hash: it is damaged, or from another model")
        self.robot = self.manifest.robot
        self.mjcf = self.path / self.robot.mjcf
        self.kinematics = Kinematics(self.robot, self.mjcf)
        self.parts = self.kinematics.parts
        self._graphs: dict[tuple[str, Device], Graph] = {}  # by role and device

    @cached_property
    def model_id(self) -> str:
        """Changes with any file, and with the manifest's gains, guards and tasks."""
        return migration.model_id(self.manifest)

    @property
    def known_ids(self) -> tuple[str, ...]:
        """`model_id`, and those of earlier versions whose saved tasks and recordings fit this one."""
        return (self.model_id, *self.manifest.earlier_ids)

    @cached_property
    def buffer(self) -> States:
        """The states over which tasks are inferred."""
        with np.load(self.path / BUFFER) as arrays:
            states = States(*(arrays[name].astype(np.float32) for name in ("qpos", "qvel", "ctrl") if name in arrays))
        states.base_quat[:] = unit(states.base_quat)  # they may be stored as float16
        return states

    @cached_property
    def floor(self) -> Array:
        """For each state of the buffer, whether it needs `allow_floor`. None does unless the buffer says so."""
        with np.load(self.path / BUFFER) as arrays:
            floor = arrays["floor"].astype(bool) if "floor" in arrays else np.zeros(self.buffer_size, bool)
        if floor.shape != (self.buffer_size,):
            raise BundleError(f"the array floor of {self.path / BUFFER} must have a value for each state")
        return floor

    @cached_property
    def buffer_size(self) -> int:
        """The number of states in the buffer."""
        with np.load(self.path / BUFFER) as arrays:
            return len(arrays["qpos"])

    def resampled(self, count: int, seed: int) -> "Bundle":
        """The same model with at most `count` of its buffer's states."""
        rows = np.random.default_rng(seed).permutation(self.buffer_size)[:count]
        other = copy.copy(self)
        other.buffer = self.buffer[rows]
        other.floor = self.floor[rows]
        other.buffer_size = len(rows)
        return other

    @property
    def gdsf(self) -> Gdsf:
        """The outcome model's settings. Raises `PromptError` if the bundle has none."""
        if not self.manifest.gdsf:
            raise PromptError(f"the model '{self.manifest.name}' has no GDSF outcome model, so it takes no utility")
        return self.manifest.gdsf

    def graph(self, role: str, device: Device) -> Graph:
        """The graph that the manifest gives this role, once it has reproduced its probe outputs and warmed up.

        It is loaded once for each device, and all who ask share it.
        """
        if (role, device) not in self._graphs:
            self._graphs[role, device] = open_graph(self.path / getattr(self.manifest.graphs, role), role, device)
        return self._graphs[role, device]

    def info(self) -> dict[str, Any]:
        """What `bfm inspect --json` prints and `bfm/model_info` carries."""
        columns = {"kp": "kp", "kd": "kd", "default_pose": "default", "lower": "lower", "upper": "upper"}
        return {
            "model_id": self.model_id,
            **self.manifest.model_dump(mode="json", exclude={"robot", "graphs", "stand", "files"}),
            **self.robot.model_dump(mode="json", include={"hardware_types", "guards", "link_aliases", "parts"}),
            "robot": self.robot.name,
            "buffer_size": self.buffer_size,
            "joints": self.robot.joint_names,
            "links": self.kinematics.link_names,
            **{key: self.robot.column(field).tolist() for key, field in columns.items()},
        }


def shipped_models() -> list[str]:
    """The names that `Bundle` takes in place of a folder."""
    return sorted(path.parent.name for path in (share_dir() / "models").glob(f"*/{MANIFEST}"))


def means_shipped_model(name: str, folder: Path) -> bool:
    """Whether `name` does, though it could be `folder`. Only a bundle hides the model; a folder of meshes does not."""
    return name in shipped_models() and not (folder / MANIFEST).exists()


def _locate(model: str | Path | None) -> Path:
    name = str(model or DEFAULT_MODEL)
    folder = Path(name).expanduser()
    if not model or means_shipped_model(name, folder):
        return share_dir() / "models" / name
    if not folder.exists():
        shipped = ", ".join(shipped_models())
        raise BundleError(f"not a model bundle: there is no folder {name}, and the shipped models are {shipped}")
    return folder


def _read_manifest(path: Path) -> Manifest:
    try:
        content = read_json(path, dict[str, Any])
    except ConfigError as error:
        raise BundleError(f"not a model bundle: {error}") from error
    try:
        return Manifest.model_validate(migration.migrate(content, path.parent))
    except pydantic.ValidationError as error:
        raise BundleError(f"{path}: {explain(error)}") from error
