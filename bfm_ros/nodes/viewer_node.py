"""viewer_node: the operator's console in a browser. It is a process of its own, on the public topics and services."""

import importlib.util
import time
from collections import deque
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from std_msgs.msg import Bool, String
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from bfm_ros.errors import ConfigError
from bfm_ros.g1.meshes import find_meshes
from bfm_ros.nodes.main import NODES
from bfm_ros.prompts.library import load_languages
from bfm_ros.ros.base import LATCHED, STATUS
from bfm_ros.ros.markers import OBSTACLES, shapes_of
from bfm_ros.ros.monitor import MonitorNode, read_status
from bfm_ros.ros.parameters import ViewerParameters
from bfm_ros.viewer.catalog import catalog
from bfm_ros.viewer.console import SERVICES, Console
from bfm_ros.viewer.figure import Figure
from bfm_ros.viewer.picture import Picture
from bfm_ros.viewer.requests import Request
from bfm_ros.viewer.robot import Answer

_PERIOD = 0.1  # s between the console's steps, and between repeats of a held emergency stop


class ViewerNode(MonitorNode[ViewerParameters]):
    """Joins the console to ROS, as its `Robot`, and to the pages. The console runs on the executor's thread alone."""

    def __init__(self) -> None:
        super().__init__("viewer_node", ViewerParameters)
        if not importlib.util.find_spec("websockets"):
            raise ConfigError("the viewer needs this package's `viewer` extra; install it, or set viewer:=false")
        from bfm_ros.viewer.server import PageServer

        settings = self.settings
        picture = Picture(self.bundle, Figure(self.bundle, self._find_meshes()))
        self._console = console = Console(self, self.bundle, picture, time.monotonic())
        self._requests: deque[tuple[Request, Future[Any]]] = deque()
        self._requested = self.create_guard_condition(self._answer_requests)
        self.holds_estop = False

        self._prompts = self.create_publisher(String, "bfm/prompt", 10)
        self._estop = self.create_publisher(Bool, "bfm/estop", LATCHED)
        self._triggers = {name: self.create_client(Trigger, name) for name in SERVICES}
        self.listen("bfm/status", console.on_policy_status, LATCHED)
        self.listen("bfm/task_status", console.on_task_status, STATUS)
        self.listen("bfm/task_summary", console.on_task_summary, 1)
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)
        self.create_subscription(DiagnosticArray, "driver/motors", self._on_motors, 1)
        self.create_subscription(
            MarkerArray, OBSTACLES, lambda array: console.on_obstacles(shapes_of(array.markers)), LATCHED
        )
        self.create_timer(_PERIOD, self._advance, clock=self.steady)

        contents = catalog(self.bundle, load_languages(self.bundle, settings.tasks_file)) | {"figure": picture.figure()}
        self._server = PageServer(settings.viewer_host, settings.viewer_port, contents, self._ask)
        self.get_logger().info(f"the viewer is at {self._server.url}")

    def close(self) -> None:
        """An emergency stop that the page holds stays held."""
        self._server.close()

    def set_estop(self, held: bool) -> None:
        """Holds or releases bfm/estop."""
        self.holds_estop = held
        self._estop.publish(Bool(data=held))

    def send_prompt(self, text: str) -> None:
        """Publishes on bfm/prompt."""
        self._prompts.publish(String(data=text))

    def offers(self, service: str) -> bool:
        """Whether some node serves it."""
        return self._triggers[service].service_is_ready()

    def call(self, service: str) -> Future[Answer]:
        """Calls a Trigger service, which may never answer."""
        answer: Future[Answer] = Future()
        call = self._triggers[service].call_async(Trigger.Request())
        call.add_done_callback(lambda _: answer.set_result(Answer(call.result().success, call.result().message)))
        return answer

    def _find_meshes(self) -> Path | None:
        try:
            return find_meshes(self.bundle.robot)
        except ConfigError as error:
            self.get_logger().warning(f"showing the robot without its maker's meshes: {error}")
            return None

    def _ask(self, request: Request) -> dict[str, Any] | None:
        """Runs on a page's thread, and waits for the executor's. If that is stuck, the page rightly hears nothing."""
        answer: Future[dict[str, Any] | None] = Future()
        self._requests.append((request, answer))
        self._requested.trigger()
        return answer.result()

    def _answer_requests(self) -> None:
        while self._requests:
            request, answer = self._requests.popleft()
            answer.set_result(self._console.answer(request, time.monotonic()))

    def _advance(self) -> None:
        self._console.advance(time.monotonic())
        if self.holds_estop:  # before Kilted, only its repeats tell this sender's stop from another's
            self.set_estop(True)

    def _on_diagnostics(self, array: DiagnosticArray) -> None:
        prefix = f"{self.get_namespace().rstrip('/')}/"
        names = {status.name.removeprefix(prefix) for status in array.status if status.name.startswith(prefix)}
        self._console.on_diagnostics(names & NODES.keys(), time.monotonic())

    def _on_motors(self, array: DiagnosticArray) -> None:
        self._console.on_motors({status.name: read_status(status) for status in array.status}, time.monotonic())
