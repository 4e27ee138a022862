"""The ROS side of `Client`: a node that listens on a thread of its own."""

import contextlib
import threading
from collections.abc import Callable
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.executors import SingleThreadedExecutor
from std_msgs.msg import String
from std_srvs.srv import Trigger

from bfm_ros.client.connection import STATUSES
from bfm_ros.client.graph import open_node, trigger_client
from bfm_ros.client.handle import TaskStatus
from bfm_ros.ros.base import LATEST
from bfm_ros.ros.codecs import PROMPT

_POLL = 0.05  # s


class Link:
    """The callbacks run on the link's thread. `on_poll` is called after each, and whenever nothing has come."""

    def __init__(
        self,
        namespace: str,
        on_status: Callable[[TaskStatus], None],
        on_summary: Callable[[dict[str, str]], None],
        on_poll: Callable[[], None],
    ) -> None:
        def read_status(status: DiagnosticStatus) -> None:
            on_status(TaskStatus.read(status.level, status.message, _values(status)))

        self._resources = contextlib.ExitStack()
        self.node = self._resources.enter_context(open_node(namespace))
        self._prompts = self.node.create_publisher(String, PROMPT, 100)
        self.node.create_subscription(DiagnosticStatus, "bfm/task_status", read_status, STATUSES)
        self.node.create_subscription(DiagnosticStatus, "bfm/task_summary", lambda it: on_summary(_values(it)), LATEST)
        self._services: dict[str, Any] = {}
        self._on_poll = on_poll
        self._closed = False
        self._executor = SingleThreadedExecutor(context=self.node.context)
        self._executor.add_node(self.node)
        self._thread = threading.Thread(target=self._listen, name="bfm_client", daemon=True)
        self._thread.start()

    @property
    def is_heard(self) -> bool:
        """Whether some node listens on bfm/prompt."""
        return self._prompts.get_subscription_count() > 0

    def publish(self, text: str) -> None:
        """Sends it on bfm/prompt. Arguments need not be valid UTF-8, but messages must."""
        self._prompts.publish(String(data=text.encode(errors="replace").decode()))

    def offers(self, service: str) -> bool:
        """Whether some node serves this std_srvs/Trigger."""
        if service not in self._services:
            self._services[service] = trigger_client(self.node, service)
        return self._services[service].service_is_ready()

    def call(self, service: str) -> Any:
        """The future of a call of a service that is on offer."""
        return self._services[service].call_async(Trigger.Request())

    def close(self) -> None:
        """Ends the thread, and leaves the graph."""
        if not self._closed:
            self._closed = True
            self._executor.wake()
            self._thread.join()
            self._executor.shutdown()
            self._resources.close()

    def _listen(self) -> None:
        while not self._closed:
            self._executor.spin_once(timeout_sec=_POLL)
            self._on_poll()


def _values(status: DiagnosticStatus) -> dict[str, str]:
    return {pair.key: pair.value for pair in status.values}
