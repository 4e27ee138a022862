"""Where the package's data is, how the files that users write are read, and how every file is written."""

from pathlib import Path

from bfm_ros.errors import ConfigError
from bfm_ros.files.reading import MAX_BYTES, parse_yaml_data, read_bytes, read_json, read_yaml
from bfm_ros.files.writing import replacing

__all__ = ["MAX_BYTES", "parse_yaml_data", "read_bytes", "read_json", "read_yaml", "replacing", "share_dir"]


def share_dir() -> Path:
    """The folder that holds `launch/`, `config/` and `models/`: the checkout, or the install's `share/bfm_ros`."""
    parents = Path(__file__).resolve().parent.parents
    for folder in (parents[1], *(parent / "share" / "bfm_ros" for parent in parents)):
        if (folder / "package.xml").is_file() and (folder / "launch").is_dir():
            return folder
    raise ConfigError(f"cannot find share/bfm_ros above {parents[0]}; reinstall the package")
