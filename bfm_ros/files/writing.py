"""Writing a file, so that no failure destroys the older one."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bfm_ros.errors import ConfigError

_WRITABLE = 0o222  # anyone's permission to write. Root is held to it too
_OPEN_STREAMS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")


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
            new = Path(scratch, path.name)
            yield new
            with new.open("rb") as content:
                if is_stream:
                    with path.open("ab") as stream:
                        shutil.copyfileobj(content, stream)
                    return
                os.fsync(content.fileno())  # or a power cut could leave the new name with no content
            if target.exists():
                shutil.copymode(target, new)
            new.replace(target)
    except OSError as error:
        raise ConfigError(f"cannot write {path}: {error.strerror or error}") from error
