"""Reads this package's XML launch files where `ros2 launch` is not installed. It refuses all that is new to it."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from bfm_ros.errors import ConfigError, suggest
from bfm_ros.files import share_dir
from bfm_ros.nodes.main import NODES

# Each tag's attributes (those before the bar are required), and the tags that it may hold.
_GRAMMAR = {
    "launch": ("|", "arg set_env include node"),
    "arg": ("name default | description", ""),
    "set_env": ("name value |", ""),
    "include": ("file |", ""),
    "node": ("pkg exec | namespace output if", "param remap"),
    "param": ("| name value type from", ""),
    "remap": ("from to |", ""),
}


@dataclass(frozen=True)
class NodeCommand:
    """How to start one node. `environment` is added to the launch's own."""

    executable: str
    arguments: list[str]
    environment: dict[str, str]


def read_launch_file(path: Path, arguments: Mapping[str, str]) -> list[NodeCommand]:
    """The nodes that the file starts with these arguments."""
    reader = _Reader({name: os.path.expanduser(value) for name, value in arguments.items()})
    reader.read(path)
    if unknown := [name for name in arguments if name not in reader.declared]:
        raise ConfigError(f"{path.name} has no argument '{unknown[0]}'. {suggest(unknown[0], reader.declared)}")
    return reader.nodes


class _Reader:
    def __init__(self, variables: dict[str, str]) -> None:
        self.variables = variables
        self.declared: set[str] = set()
        self.environment: dict[str, str] = {}
        self.nodes: list[NodeCommand] = []

    def read(self, path: Path) -> None:
        try:
            root = ElementTree.parse(path).getroot()
        except (OSError, ElementTree.ParseError) as error:
            raise ConfigError(f"cannot read {path}: {error}") from error
        _check(root, ["launch"], path)
        for element in root:
            values = self._attributes(element)
            if element.tag == "arg":
                self.declared.add(values["name"])
                self.variables.setdefault(values["name"], values["default"])
            elif element.tag == "set_env":
                self.environment[values["name"]] = values["value"]
            elif element.tag == "include":
                self.read(Path(values["file"]))
            elif _truth("a node's condition", values.get("if", "true")):
                self.nodes.append(self._node(element, values))

    def _node(self, element: ElementTree.Element, values: dict[str, str]) -> NodeCommand:
        if values["pkg"] != "bfm_ros" or values["exec"] not in NODES:
            raise ConfigError(f"only bfm_ros's own nodes can be started; use `ros2 launch` for {values['exec']}")
        namespace = values.get("namespace", "").strip("/")
        if not _is_namespace(namespace):
            raise ConfigError(f"bad namespace '{namespace}': use letters, digits and _, and start with a letter")
        arguments = ["--ros-args", "-r", f"__ns:=/{namespace}"]
        for child in element:
            match child.tag, self._attributes(child):
                case "remap", {"from": old, "to": new}:
                    arguments += ["-r", f"{old}:={new}"]
                case "param", {"from": file, **rest} if not rest:
                    if not Path(file).is_file():
                        raise ConfigError(f"the parameter file {file} does not exist")
                    arguments += ["--params-file", file]
                case "param", {"name": name, "value": value, "type": "str"}:
                    arguments += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
                case "param", {"name": name, "value": value, "type": "bool"}:
                    arguments += ["-p", f"{name}:={json.dumps(_truth(name, value))}"]
                case "param", {"name": name, "value": value, "type": "float"}:
                    arguments += ["-p", f"{name}:={_number(name, value)}"]
                case _:
                    raise ConfigError("a <param> needs `from`, or a name, a value and the type str, bool or float")
        return NodeCommand(values["exec"], arguments, dict(self.environment))

    def _attributes(self, element: ElementTree.Element) -> dict[str, str]:
        return {key: re.sub(r"\$\(([^)]*)\)", self._substitute, text) for key, text in element.attrib.items()}

    def _substitute(self, found: re.Match[str]) -> str:
        match found[1].split():
            case ["var", name] if name in self.variables:
                return self.variables[name]
            case ["find-pkg-share", "bfm_ros"]:
                return str(share_dir())
        raise ConfigError(f"cannot substitute {found[0]}; use `ros2 launch` for this file")


def _truth(name: str, text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ConfigError(f"the value for {name} must be true or false, not '{text}'")
    return text.lower() == "true"


def _number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ConfigError(f"the value for {name} must be a number, not '{text}'") from None


def _is_namespace(text: str) -> bool:
    return not text or all(part.isascii() and part.isidentifier() for part in text.split("/"))


def _check(element: ElementTree.Element, allowed: list[str], path: Path) -> None:
    if element.tag not in allowed:
        raise ConfigError(f"{path}: <{element.tag}> is not understood here; use `ros2 launch` for this file")
    attributes, children = _GRAMMAR[element.tag]
    required, optional = (set(part.split()) for part in attributes.split("|"))
    if wrong := (element.attrib.keys() - required - optional) | (required - element.attrib.keys()):
        raise ConfigError(f"{path}: the attribute '{min(wrong)}' of <{element.tag}> is missing or not understood")
    for child in element:
        _check(child, children.split(), path)
