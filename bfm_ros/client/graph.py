"""Joining a robot's graph from outside. It imports little, so that a stop is sent quickly."""

import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from bfm_ros.errors import ConfigError
from bfm_ros.ros.isolation import describe_reach
from bfm_ros.ros.joining import joining
from bfm_ros.ros.leaving import may_hang, wait_for_discovery

_POLL = 0.005  # s; always the same, because a new timeout makes the executor start again from its first subscription


@contextmanager
def open_node(namespace: str, name: str = "bfm_client") -> Iterator[Node]:
    """A node in a context of its own, whose name is made unique."""
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    try:
        try:
            unique = f"{name}_{uuid.uuid4().hex[:8]}"
            with joining():
                node = Node(unique, namespace=namespace, context=context, start_parameter_services=False)
        except rclpy.exceptions.NameValidationException as error:
            raise ConfigError(str(error)) from error
        joined = time.monotonic()
        try:
            yield node
        finally:
            if may_hang():
                wait_for_discovery(node, joined)
            node.destroy_node()
    finally:
        context.shutdown()


def trigger_client(node: Node, service: str) -> Any:
    """A client of a std_srvs/Trigger service."""
    try:
        return node.create_client(Trigger, service)
    except rclpy.exceptions.NameValidationException as error:
        raise ConfigError(str(error)) from error


def timed_out(failure: str, seconds: float) -> ConfigError:
    """The error for a wait that came to nothing. It names the setting that most often is the cause."""
    return ConfigError(f"{failure} within {seconds:g} s ({describe_reach(os.environ)})")


class Peer:
    """A node whose callbacks run only while its owner waits. `timeout` is in s."""

    def __init__(self, node: Node, timeout: float) -> None:
        self.node = node
        self.timeout = timeout
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)

    def call(self, service: str) -> tuple[bool, str]:
        """Calls a std_srvs/Trigger service. Returns whether it succeeded, and its message."""
        client = trigger_client(self.node, service)
        self.wait(client.service_is_ready, f"the service {service} was not found")
        future = client.call_async(Trigger.Request())
        self.wait(future.done, f"{service} did not answer")
        self.node.destroy_client(client)
        return future.result().success, future.result().message

    def wait(self, condition: Callable[[], Any], failure: str) -> Any:
        """Spins until `condition` returns something true, and returns that."""
        deadline = time.monotonic() + self.timeout
        while not (result := condition()):
            if time.monotonic() > deadline:
                raise timed_out(failure, self.timeout)
            self._executor.spin_once(timeout_sec=_POLL)
        return result

    def spin(self, seconds: float) -> None:
        """Runs callbacks for so long."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self._executor.spin_once(timeout_sec=_POLL)

    def close(self) -> None:
        """Stops the executor. The node is its owner's."""
        self._executor.shutdown()
