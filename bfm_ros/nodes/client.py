"""A short-lived node that prompts a running robot, for the command line."""

import array
import os
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import JointState
from std_msgs.msg import Float32MultiArray, String
from std_srvs.srv import Trigger

from bfm_ros.arrays import Array
from bfm_ros.errors import ConfigError
from bfm_ros.nodes import prompts
from bfm_ros.nodes.base import STATUS

_HISTORY_WAIT = 0.3  # s for the latched statuses of earlier prompts to arrive


class Client:
    def __init__(self, node: Node, timeout: float) -> None:
        self.node, self.timeout = node, timeout
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)
        self.statuses: list[dict[str, str]] = []
        node.create_subscription(DiagnosticStatus, "bfm/task_status", self._on_status, STATUS)
        self._publishers = {kind: node.create_publisher(kind, topic, 100) for kind, topic in prompts.TOPICS.items()}
        self._connected = False

    def reward(self, text: str) -> dict[str, str]:
        return self.send(String(data=text))

    def labels(self, labels: Array) -> dict[str, str]:
        return self.send(Float32MultiArray(data=array.array("f", labels.astype(np.float32).tobytes())))

    def goal(self, names: Sequence[str], angles: Sequence[float]) -> dict[str, str]:
        return self.send(JointState(name=list(names), position=[float(angle) for angle in angles]))

    def send(self, message: String | Float32MultiArray | JointState) -> dict[str, str]:
        """Publishes a prompt, and returns the values of its first status, with `level` and `message`."""
        self.connect()
        prompt, known = prompts.describe(message), {status["id"] for status in self.statuses}
        self.publish(message)
        return self.wait(
            lambda: next((s for s in self.statuses if s["prompt"] == prompt and s["id"] not in known), None),
            "task_node did not answer",
        )

    def publish(self, message: String | Float32MultiArray | JointState) -> None:
        self._publishers[type(message)].publish(message)

    def connect(self) -> None:
        def matched() -> bool:
            heard = self.node.count_publishers(self.node.resolve_topic_name("bfm/task_status"))
            return heard and all(publisher.get_subscription_count() for publisher in self._publishers.values())

        if not self._connected:
            self.wait(matched, f"no task_node was found in the namespace {self.node.get_namespace()}")
            self.spin(_HISTORY_WAIT)
            self._connected = True

    def call(self, service: str) -> tuple[bool, str]:
        """Calls a std_srvs/Trigger service."""
        try:
            client = self.node.create_client(Trigger, service)
        except rclpy.exceptions.NameValidationException as error:
            raise ConfigError(str(error)) from error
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
                scope = os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE", "SUBNET")
                raise ConfigError(f"{failure} within {self.timeout:g} s (ROS_AUTOMATIC_DISCOVERY_RANGE is {scope})")
            self._executor.spin_once(timeout_sec=0.02)
        return result

    def spin(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self._executor.spin_once(timeout_sec=0.02)

    def _on_status(self, status: DiagnosticStatus) -> None:
        level = {DiagnosticStatus.OK: "OK", DiagnosticStatus.WARN: "WARN"}.get(status.level, "ERROR")
        self.statuses.append(
            {pair.key: pair.value for pair in status.values} | {"level": level, "message": status.message}
        )


@contextmanager
def open_client(namespace: str, timeout: float) -> Iterator[Client]:
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    try:
        try:
            node = Node(f"bfm_client_{uuid.uuid4().hex[:8]}", namespace=namespace, context=context)
        except rclpy.exceptions.NameValidationException as error:
            raise ConfigError(str(error)) from error
        yield Client(node, timeout)
        node.destroy_node()
    finally:
        context.shutdown()
