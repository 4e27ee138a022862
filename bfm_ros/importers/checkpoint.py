"""Finding and reading a published checkpoint's files. None is a pickle, so none can run code."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import h5py
import numpy as np
from safetensors import SafetensorError, safe_open
from torch import Tensor

from bfm_ros.arrays import Array
from bfm_ros.errors import BundleError, ConfigError

WEIGHTS = "model.safetensors"
_ROWS = 20_000  # that are read from a buffer at a time


def locate(source: str, patterns: Sequence[str]) -> Path:
    """The folder `source`, or a download of the matching files of the Hugging Face model with that id."""
    if (folder := Path(source).expanduser()).is_dir():
        return folder
    if folder.exists() or not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source):
        raise ConfigError(f"{source} is neither a folder nor a Hugging Face id, which is written owner/name")
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(source, allow_patterns=[*patterns]))
    except Exception as error:  # the hub's own errors and its HTTP client's share no other base
        raise ConfigError(f"{source} is not a folder, and downloading it from Hugging Face failed: {error}") from error


class Weights:
    """The tensors whose names start with one of `prefixes`, as float32. Each is taken once, by name and shape."""

    def __init__(self, path: Path, prefixes: tuple[str, ...]) -> None:
        self._path = path
        try:
            with safe_open(path, "pt") as file:
                names = [name for name in file.keys() if name.startswith(prefixes)]  # noqa: SIM118
                self._tensors = {name: file.get_tensor(name).float() for name in names}
        except (OSError, SafetensorError) as error:
            raise BundleError(f"cannot read {path}, which is missing, truncated or damaged: {error}") from error

    def take(self, name: str, *shape: int | None) -> Tensor:
        """A size of None may be anything."""
        if (tensor := self._tensors.pop(name, None)) is None:
            raise BundleError(f"{self._path} lacks the tensor {name}")
        if tensor.ndim != len(shape) or any(a not in (None, b) for a, b in zip(shape, tensor.shape, strict=True)):
            wanted = ", ".join(str(size or "any") for size in shape)
            raise BundleError(f"{self._path}: {name} has the shape {tuple(tensor.shape)}, and should be ({wanted})")
        if not tensor.isfinite().all():
            raise BundleError(f"{self._path}: {name} has values that are not finite")
        return tensor

    def finish(self, *prefixes: str) -> None:
        """Refuses a tensor of these networks that nothing took, because they would then compute something else."""
        if left := [name for name in self._tensors if name.startswith(prefixes)]:
            raise BundleError(f"{self._path} has the tensor {min(left)}, for which its config.json has no place")


def sample_rows(path: Path, widths: Mapping[str, int], count: int, written: int | None = None) -> list[Array]:
    """The same `count` random rows of each HDF5 dataset, or all if there are fewer.

    A dataset is (rows, width) or (time, environments, width). Only the first `written` along its first axis count.
    """
    try:
        with h5py.File(path, "r") as file:
            if missing := [name for name in widths if name not in file]:
                raise BundleError(f"{path} lacks the dataset {missing[0]}")
            leading = file[next(iter(widths))].shape[:-1]
            for name, width in widths.items():
                if file[name].shape != (*leading, width) or not leading:
                    raise BundleError(f"{path}: {name} has the shape {file[name].shape}, not {(*leading, width)}")
            chosen = np.zeros(leading, bool)[:written]
            if chosen.size < 2:
                raise BundleError(f"{path} holds {chosen.size} states, which is too few")
            chosen.flat[np.random.default_rng(0).permutation(chosen.size)[:count]] = True
            step = max(1, _ROWS // chosen[0].size)
            parts = [slice(start, min(start + step, len(chosen))) for start in range(0, len(chosen), step)]
            return [np.vstack([file[name][part][chosen[part]] for part in parts]).astype(np.float32) for name in widths]
    except OSError as error:
        raise BundleError(f"cannot read {path}, which is missing, truncated or damaged: {error}") from error
