"""Finding the settings in a parameter file that were meant for a node, and that ROS would pass over in silence."""

import difflib
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from bfm_ros.errors import ConfigError
from bfm_ros.files import read_yaml
from bfm_ros.ros.parameters import KNOWN

_KEY = "ros__parameters"
_WILDCARDS = {"**": r"(/\w+)*", "*": r"/\w+"}
_MISSPELT = 0.85  # difflib's similarity between a section's name and a node's, from 0 to 1


def check_sections(path: Path, node: str, parameters: Collection[str]) -> None:
    """Raises `ConfigError` if a section of the file that is meant for this node would have no effect.

    Args:
        path: a ROS parameter file, which may also have sections for other nodes and other robots.
        node: the node's full name, with its namespace.
        parameters: the names of those that it reads.
    """
    name = node.rpartition("/")[2]
    sections = dict(_sections(read_yaml(path, dict)))
    named = [section for section in sections if section.rpartition("/")[2] == name]
    applied = [section for section in named if _matches(section, node)]
    remedy = f"name it '/**/{name}', or '{node}' for this robot alone"

    for section, values in sections.items():
        last = section.rpartition("/")[2]
        if section in applied:
            if foreign := [key for key in values if key in KNOWN and key not in parameters]:
                raise ConfigError(
                    f"{path}: '{foreign[0]}' is not {name}'s parameter; move it to its own node's section"
                )
        elif section in named:
            # One that names another namespace is another robot's, if this robot has its own.
            if section == f"/{name}" or not applied:
                raise ConfigError(f"{path}: the section '{section[1:]}' does not apply to {node}; {remedy}")
        elif difflib.get_close_matches(last, [name], cutoff=_MISSPELT) and values.keys() & set(parameters):
            raise ConfigError(f"{path}: no node is called '{last}', so its section would be ignored; {remedy}")


def _sections(tree: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Each section's full name and its parameters. A namespace may be written as a key around the node's."""
    for key, content in tree.items():
        if not isinstance(content, dict):
            continue
        if key == _KEY:
            yield prefix, content
        else:
            yield from _sections(content, f"{prefix}/{str(key).strip('/')}".rstrip("/"))


def _matches(section: str, node: str) -> bool:
    pattern = "".join(_WILDCARDS.get(part, re.escape(f"/{part}")) for part in section.split("/")[1:])
    return bool(re.fullmatch(pattern, node))
