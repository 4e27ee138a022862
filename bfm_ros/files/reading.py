"""Reading a file that a user wrote: within a limit on its size, and checked against a schema."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import pydantic
import yaml

from bfm_ros.errors import ConfigError, explain
from bfm_ros.files.yaml_loaders import DataLoader, PromptLoader, load_document, unique_keys

T = TypeVar("T")

MAX_BYTES = 1_000_000  # of a file, unless its kind has a limit of its own


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    """The content of a file or a pipe. Raises `ConfigError` if it cannot be read, or has more than `limit` bytes."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except (OSError, ValueError) as error:
        raise ConfigError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from error
    if len(data) > limit:
        raise ConfigError(f"{path} is larger than {limit:,} bytes, which is the limit for a file of its kind")
    return data


def read_json(path: Path, schema: type[T], limit: int = MAX_BYTES) -> T:
    """The file's content as `schema`, or a `ConfigError` that names the file and its bad keys."""
    return _parse(path, schema, partial(json.loads, read_bytes(path, limit), object_pairs_hook=unique_keys))


def read_yaml(path: Path, schema: type[T], limit: int = MAX_BYTES) -> T:
    """As `read_json`, for YAML that may hold prompts. An empty file is an empty mapping."""
    return _parse(path, schema, partial(load_document, PromptLoader, read_bytes(path, limit), limit))


def parse_yaml_data(path: Path, data: bytes, schema: type[T], limit: int) -> T:
    """As `read_yaml`, several times faster, for the `data` of a file that holds no prompts."""
    return _parse(path, schema, partial(load_document, DataLoader, data, limit))


def _parse(path: Path, schema: type[T], parse: Callable[[], Any]) -> T:
    try:
        return pydantic.TypeAdapter(schema).validate_python(parse())
    except pydantic.ValidationError as error:
        raise ConfigError(f"{path}: {explain(error)}") from error
    except RecursionError as error:
        raise ConfigError(f"cannot read {path}: it is nested too deeply") from error
    except yaml.MarkedYAMLError as error:
        where = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = ", ".join(filter(None, [error.context, error.problem]))
        raise ConfigError(f"cannot read {path}{where}: {cause}") from error
    except (ValueError, yaml.YAMLError) as error:
        raise ConfigError(f"cannot read {path}: {error}") from error
