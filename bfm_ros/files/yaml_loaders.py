"""PyYAML, set up so that a file means what its writer meant."""

import re
from collections.abc import Callable
from typing import Any

import yaml
from yaml._yaml import CParser
from yaml.composer import Composer
from yaml.constructor import SafeConstructor
from yaml.parser import Parser
from yaml.reader import Reader
from yaml.resolver import Resolver
from yaml.scanner import Scanner


def load_document(kind: Callable[[bytes, int], "_Rules"], data: bytes, limit: int) -> Any:
    """The one document in `data`. `ros2 topic echo` ends a message with ---, which begins an empty one."""
    loader = kind(data, limit)
    documents = []
    while loader.check_data():
        if (document := loader.get_data()) is not None:
            documents.append(document)
    if len(documents) > 1:
        raise ValueError(f"it has {len(documents)} documents between lines of ---, and must have one")
    return documents[0] if documents else {}


def unique_keys(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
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


class _Rules(Composer, SafeConstructor, Resolver):
    """Safe YAML, less its traps: a repeated key, 050 as an octal number, and aliases that multiply past the limit."""

    peek_event: Callable[[], Any]  # the parser's

    def __init__(self, limit: int) -> None:
        Composer.__init__(self)
        SafeConstructor.__init__(self)
        Resolver.__init__(self)
        self._limit = limit
        self._length = 0  # characters so far, with aliases written out
        self._lengths: dict[str | None, int] = {}  # of each anchor's content

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event = self.peek_event()
        start = self._length
        node = super().compose_node(parent, index)
        if isinstance(event, yaml.AliasEvent):
            self._length += self._lengths.get(event.anchor, 0)
        else:
            self._length += len(getattr(event, "value", "")) or 1
            self._lengths[event.anchor] = self._length - start
        if self._length > self._limit:
            raise ValueError(f"with its aliases written out, it is over the limit of {self._limit:,} bytes")
        return node

    def construct_scalar(self, node: Any) -> Any:
        text = super().construct_scalar(node)
        return re.sub(r"^([-+]?)0+(?=\d)", r"\1", text) if node.tag.endswith(":int") else text

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        unique_keys([(key.value, None) for key, _ in node.value if isinstance(key, yaml.ScalarNode)])
        return super().construct_mapping(node, deep)


class DataLoader(_Rules, CParser):
    """libyaml's parser, for long files of numbers."""

    def __init__(self, data: bytes, limit: int) -> None:
        CParser.__init__(self, data)
        _Rules.__init__(self, limit)


class PromptLoader(_Rules, Reader, Scanner, Parser):
    """Text over several lines keeps them if it has a #. Folded, a prompt's comment would swallow all that follows."""

    def __init__(self, data: bytes, limit: int) -> None:
        Reader.__init__(self, data)
        Scanner.__init__(self)
        Parser.__init__(self)
        _Rules.__init__(self, limit)

    def scan_block_scalar(self, style: str) -> yaml.ScalarToken:
        """Text after | or >."""
        token = super().scan_block_scalar("|")
        return _folded(token) if style == ">" else token

    def scan_flow_scalar(self, style: str) -> yaml.ScalarToken:
        """Text in quotes."""
        line = self.line
        token = super().scan_flow_scalar(style)
        return _folded(token) if self.line > line else token

    def scan_flow_scalar_spaces(self, double: bool, start_mark: yaml.Mark) -> list[str]:
        """Keeps the line breaks in quotes, for `scan_flow_scalar` to decide on."""
        line = self.line
        chunks = super().scan_flow_scalar_spaces(double, start_mark)
        return ["\n"] if self.line > line else chunks
