"""Data that takes minutes to make, kept in files that are named by all that went into it."""

import hashlib
import zlib
from collections.abc import Generator
from pathlib import Path

import torch
from pydantic_core import to_json
from torch import Tensor

from bfm_ros.train import checkpoint
from bfm_ros.train.progress import Progress

Stage = Generator[Progress, None, dict[str, Tensor]]


def fingerprint(*inputs: object) -> str:
    """A short hash of anything that JSON can hold, records included."""
    return hashlib.sha256(to_json(inputs)).hexdigest()[:12]


class Cache:
    """A folder with the latest result of each stage."""

    def __init__(self, folder: Path, seed: int) -> None:
        self._folder = folder
        self._seed = seed

    def get(self, name: str, key: str, stage: Stage) -> Stage:
        """What `stage` returns. It runs only if no result has this `key`, and from a seed of its own."""
        path = self._folder / f"{name}.{fingerprint(key, self._seed)}.pt"
        if path.exists():
            return checkpoint.load(path)
        torch.manual_seed(self._seed + zlib.crc32(name.encode()))
        result = yield from stage
        self._folder.mkdir(exist_ok=True)
        checkpoint.save(result, path)
        for older in set(self._folder.glob(f"{name}.*.pt")) - {path}:
            older.unlink()
        return result
