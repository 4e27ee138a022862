"""Files of tensors that an interruption cannot leave half written."""

import pickle
from pathlib import Path
from typing import Any

import torch

from bfm_ros.errors import ConfigError
from bfm_ros.files import replacing


def save(state: dict[str, Any], path: Path) -> None:
    """Replaces the file at `path` in one step."""
    with replacing(path) as partial:
        torch.save(state, partial)


def load(path: Path) -> dict[str, Any]:
    """A file's tensors and numbers, on the CPU. It runs no code. Raises `ConfigError` if the file is damaged."""
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except (RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise ConfigError(f"{path} is damaged, or is not a file that training wrote") from error
