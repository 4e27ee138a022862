"""Leaving a graph without hanging.

Fast DDS, as it is built for PyPI's Kilted wheels, spins for ever if a process leaves while it is handling the discovery
of a peer. It holds Python's lock meanwhile, so no other thread and no signal handler can help. Any other build leaves
as usual.
"""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from typing import Any

import rclpy
from rclpy.node import Node

_FAULTY_BUILD = ("ros-fastdds", "3.2.")  # the wheel's name, and how its version starts
_QUIET = 0.1  # s without news, after which discovery counts as over
_MIN_STAY = 1.0  # s after joining. On a busy computer, the first peers can take that long to answer
_PATIENCE = 2.0  # s, for a graph that never stops changing
_LIMIT = 5  # s


def may_hang() -> bool:
    """Whether this process runs on that build, and so needs the two precautions below."""
    name, version = _FAULTY_BUILD
    installed = any(wheel.version.startswith(version) for wheel in metadata.distributions(name=name))
    return installed and "fastrtps" in rclpy.get_rmw_implementation_identifier()


def wait_for_discovery(node: Node, joined: float) -> None:
    """Returns once the node has stopped learning of peers. `joined` is when it was made, by `time.monotonic`."""
    time.sleep(max(joined + _MIN_STAY - time.monotonic(), 0))
    deadline = time.monotonic() + _PATIENCE
    before = None
    while (known := _known(node)) != before and time.monotonic() < deadline:
        before = known
        time.sleep(_QUIET)


@contextmanager
def or_be_killed(seconds: int = _LIMIT) -> Iterator[None]:
    """SIGALRM ends the process if the block takes longer. Use it only in a process of our own."""
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)


def _known(node: Node) -> tuple[Any, ...]:
    return node.get_node_names_and_namespaces(), node.get_topic_names_and_types(), node.get_service_names_and_types()
