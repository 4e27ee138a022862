"""Where the package's data is, how the files that users write are read, and how every file is written."""

import errno
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import pydantic
import yaml

from bfm_ros.errors import ConfigError, explain

T = TypeVar("T")

_WRITABLE = 0o222  # anyone's permission to write. Root is held to it too
_OPEN_STREAMS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")


def share_dir() -> Path:
    """The folder that holds `launch/`, `config/` and `models/`: the checkout, or the install's `share/bfm_ros`."""
    parents = Path(__file__).resolve().parents
    for folder in (parents[1], *(parent / "share" / "bfm_ros" for parent in parents)):
        if (folder / "package.xml").is_file() and (folder / "launch").is_dir():
            return folder
    raise ConfigError(f"cannot find share/bfm_ros above {parents[0]}; reinstall the package")


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yields a temporary path of the same name to write to, which replaces `path` only if the block succeeds.

    A symbolic link is followed, and an older file's permissions are kept. A pipe or a device, such as /dev/stdout,
    is sent the complete content.

    Raises:
        ConfigError: for any `OSError`, the block's included, such as a full disk, a missing folder or a read-only
            file. What was at `path` is then unchanged.
    """
    path = Path(path)
    try:
        if path.is_dir():
            raise OSError(errno.EISDIR, "it is a folder")
        if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & _WRITABLE):
            raise OSError(errno.EACCES, "it is read-only")
        is_stream = str(path).startswith(_OPEN_STREAMS) or (path.exists() and not path.is_file())
        target = Path(os.path.realpath(path))
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=None if is_stream else target.parent) as scratch:
            partial = Path(scratch, path.name)
            yield partial
            with partial.open("rb") as content:
                if is_stream:
                    with path.open("ab") as stream:
                        shutil.copyfileobj(content, stream)
                    return
                os.fsync(content.fileno())  # or a power cut could leave the new name with no content
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
    except OSError as error:
        raise ConfigError(f"cannot write {path}: {error.strerror or error}") from error


def read_json(path: Path, schema: type[T]) -> T:
    """The file's content as `schema`, or a `ConfigError` that names the file and each bad key."""
    return _read(path, schema, lambda data: json.loads(data, object_pairs_hook=_unique))


def read_yaml(path: Path, schema: type[T]) -> T:
    """As `read_json`, for YAML. An empty file is an empty mapping."""
    return _read(path, schema, _one_document)


def _one_document(data: bytes) -> Any:
    """`ros2 topic echo` ends a message with ---, which begins a second, empty document."""
    documents = [document for document in yaml.load_all(data, _Loader) if document is not None]
    if len(documents) > 1:
        raise ValueError(f"it has {len(documents)} documents between lines of ---, and must have one")
    return documents[0] if documents else {}


def _read(path: Path, schema: type[T], parse: Callable[[bytes], Any]) -> T:
    try:
        return pydantic.TypeAdapter(schema).validate_python(parse(path.read_bytes()))
    except pydantic.ValidationError as error:
        raise ConfigError(f"{path}: {explain(error)}") from error
    except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
        raise ConfigError(f"cannot read {path}: {error}") from error


def _unique(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    """A dict, unless a key is repeated: both parsers would silently keep only the last."""
    mapping: dict[Any, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"'{key}' appears twice")
        mapping[key] = value
    return mapping


def _folded(token: yaml.ScalarToken) -> yaml.ScalarToken:
    if "#" not in token.value:
        token.value = re.sub(r"\n(?=.)", " ", token.value)
    return token


class _Loader(yaml.SafeLoader):
    """Text over several lines keeps them if it has a #. Folded, a prompt's comment would swallow all that follows."""

    def scan_block_scalar(self, style: str) -> yaml.ScalarToken:
        token = super().scan_block_scalar("|")
        return _folded(token) if style == ">" else token

    def scan_flow_scalar(self, style: str) -> yaml.ScalarToken:
        token = super().scan_flow_scalar(style)
        return _folded(token) if token.end_mark.line > token.start_mark.line else token

    def scan_flow_scalar_spaces(self, double: bool, start_mark: yaml.Mark) -> list[str]:
        line = self.line
        chunks = super().scan_flow_scalar_spaces(double, start_mark)
        return ["\n"] if self.line > line else chunks

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        _unique([(key.value, None) for key, _ in node.value if isinstance(key, yaml.ScalarNode)])
        return super().construct_mapping(node, deep)
