"""recorder_node: the flight recorder. It is a process of its own, so it outlives the others and never delays them."""

import contextlib
import math
import time
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from std_msgs.msg import String

from bfm_ros.errors import ConfigError
from bfm_ros.recording import topics
from bfm_ros.recording.history import arrival_times
from bfm_ros.recording.recorder import FlightRecorder, default_folder
from bfm_ros.ros.base import BfmNode, Inbox
from bfm_ros.ros.parameters import RecorderParameters

_POLL_PERIOD = 0.1  # s
_QUEUE_DEPTH = 1000  # messages on each topic that DDS holds between polls, and while a file is written


class RecorderNode(BfmNode[RecorderParameters]):
    """Writes the recent past on every fault, and on `bfm/record`."""

    def __init__(self) -> None:
        super().__init__("recorder_node", RecorderParameters)
        settings = self.settings
        folder = Path(settings.record_folder) if settings.record_folder else default_folder()
        max_bytes = settings.record_megabytes * 1e6
        self._recorder = FlightRecorder(folder, settings.record_seconds, max_bytes, self.get_namespace())
        self._last_file = ""
        self._failure = ""  # of the latest attempt to write
        if problem := self._recorder.folder_problem():
            self.get_logger().error(problem)

        self._inboxes = {
            topic: Inbox(self, _message_class(topic), topic.name, _qos(topic), raw=True) for topic in topics.RECORDED
        }
        self._last_takes = dict.fromkeys(self._inboxes, time.time_ns())
        self.create_timer(_POLL_PERIOD, self._step, clock=self.steady)
        self.create_trigger("bfm/record", self._record)

    def diagnose(self) -> tuple[bytes, str, dict[str, Any]]:
        """A warning while the folder has no room for a file, or the latest attempt to write one has failed."""
        values = {"folder": str(self._recorder.folder), "last_file": self._last_file}
        if problem := self._recorder.folder_problem() or self._failure:
            return DiagnosticStatus.WARN, problem, values
        return DiagnosticStatus.OK, "recording", values

    def close(self) -> None:
        """Writes a fault without waiting out its aftermath: Ctrl-C is what people press after one."""
        self._poll()
        self._save_fault(math.inf)

    def _step(self) -> None:
        self._poll()
        self._save_fault(time.monotonic())

    def _save_fault(self, now: float) -> None:
        if self._recorder.take_fault(now):
            with contextlib.suppress(ConfigError):  # the log and the diagnostics have it
                self._save("fault")

    def _record(self) -> str:
        self._poll()
        return self._save("request")

    def _save(self, cause: Literal["fault", "request"]) -> str:
        try:
            self._last_file = str(self._recorder.save(cause))
        except ConfigError as error:
            self._failure = str(error)
            self.get_logger().error(self._failure)
            raise
        self._failure = ""
        self.get_logger().info(f"wrote {self._last_file}")
        return self._last_file

    def _poll(self) -> None:
        messages = []
        for topic, inbox in self._inboxes.items():
            take = time.time_ns()
            taken = inbox.take_with_info()
            times = arrival_times([info for _, info in taken], self._last_takes[topic], take)
            messages += [topics.Message(topic, arrived, data) for arrived, (data, _) in zip(times, taken, strict=True)]
            self._last_takes[topic] = take

        now = time.monotonic()
        for message in sorted(messages, key=lambda message: message.time):
            self._recorder.add(message, now)
            if message.topic == topics.MODE:
                self._recorder.on_mode(deserialize_message(message.data, String).data, now)
            elif message.topic == topics.DRIVER_STATUS:
                level = deserialize_message(message.data, DiagnosticStatus).level
                self._recorder.on_driver(level == DiagnosticStatus.ERROR, now)


def _message_class(topic: topics.Topic) -> type:
    package, _, name = topic.type.split("/")
    return getattr(import_module(f"{package}.msg"), name)


def _qos(topic: topics.Topic) -> QoSProfile:
    """Best effort wherever it can be, which hears any publisher and makes none wait."""
    if topic.latched:
        return QoSProfile(depth=_QUEUE_DEPTH, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    return QoSProfile(depth=_QUEUE_DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)
