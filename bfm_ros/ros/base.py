"""What the nodes share: checked parameters, a clock for timers and watchdogs, QoS and diagnostics."""

import os
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, Generic, TypeVar

import pydantic
import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Quaternion, Vector3
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_srvs.srv import Trigger

from bfm_ros.arrays import Array
from bfm_ros.control.faults import Fault
from bfm_ros.errors import BfmError, ConfigError, explain, suggest
from bfm_ros.ros.joining import joining, thread_ids
from bfm_ros.ros.parameters import KNOWN, Parameters
from bfm_ros.ros.sections import check_sections

LATEST = QoSProfile(depth=1)
SENSOR = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)  # hears reliable publishers too
SHARED_SENSOR = QoSProfile(depth=5, reliability=ReliabilityPolicy.BEST_EFFORT)  # so one publisher cannot hide another
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
STATUS = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)

# By default every publisher and subscription adds QoS event handlers, and the executor visits each on every message.
try:
    from rclpy import event_handler as _events
except ImportError:  # Humble's name for it
    from rclpy import qos_event as _events

_DIAGNOSTICS_PERIOD = 1.0  # s
_LATE = 0.1  # s by which a timer must be overdue to show that the node was held up
_ROS_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides")

P = TypeVar("P", bound=Parameters)


def status(name: str, level: bytes, message: str, values: Mapping[str, Any]) -> DiagnosticStatus:
    """A status whose values are text. Floats get two decimals."""
    pairs = [KeyValue(key=key, value=f"{x:.2f}" if isinstance(x, float) else str(x)) for key, x in values.items()]
    return DiagnosticStatus(name=name, level=level, message=message, values=pairs)


def fault_values(fault: Fault | None) -> dict[str, str]:
    """The values that describe a fault in a status, beside its reason."""
    if not fault:
        return {"source": "", "severity": "", "remedy": ""}
    return {"source": fault.source.value, "severity": fault.severity.name.lower(), "remedy": fault.remedy}


def vector(values: Array, kind: type = Vector3) -> Any:
    """Three numbers as a message with x, y and z."""
    x, y, z = values.tolist()
    return kind(x=x, y=y, z=z)


def quaternion(values: Array) -> Quaternion:
    """Four numbers, in the order w, x, y, z, as a message."""
    w, x, y, z = values.tolist()
    return Quaternion(w=w, x=x, y=y, z=z)


def endpoint_name(endpoint: Any) -> str:
    """The full name of the node that owns a publisher or subscription of the graph."""
    if endpoint.node_name == "_NODE_NAME_UNKNOWN_":
        return "a node of unknown name"
    return f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"


class RateMeter:
    """Counts events on the steady clock."""

    def __init__(self) -> None:
        self._count = 0
        self._since = time.monotonic()  # s

    def count(self) -> None:
        """Adds one event."""
        self._count += 1

    def read(self) -> float:
        """Counts a second since the last reading."""
        now = time.monotonic()
        rate = self._count / (now - self._since)
        self._count = 0
        self._since = now
        return rate


class _NeverExecuted(ReentrantCallbackGroup):
    def can_execute(self, entity: Any) -> bool:
        return False


class Inbox:
    """A subscription that its owner empties, so that its messages do not wake the executor."""

    def __init__(self, node: Node, kind: type, topic: str, qos: QoSProfile, raw: bool = False) -> None:
        self._node = node
        self._depth = qos.depth
        self._subscription = node.create_subscription(
            kind, topic, lambda _: None, qos, callback_group=_NeverExecuted(), raw=raw
        )

    def take(self) -> list[Any]:
        """The messages that have come, oldest first. A flood cannot keep it here for more than a full queue."""
        return [message for message, _ in self.take_with_info()]

    def take_with_info(self) -> list[tuple[Any, dict[str, Any]]]:
        """Likewise, each with what the middleware knows of it, such as its timestamps."""
        subscription = self._subscription
        messages: list[Any] = []
        while len(messages) < self._depth:
            if not (taken := subscription.handle.take_message(subscription.msg_type, subscription.raw)):
                break
            messages.append(taken)
        return messages

    def close(self) -> None:
        """Ends the subscription."""
        self._node.destroy_subscription(self._subscription)


class BfmNode(Node, Generic[P]):
    """`settings` are its checked parameters. `clock` follows `use_sim_time`, and `steady` never does."""

    def __init__(self, name: str, schema: type[P]) -> None:
        with joining():
            super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.settings = self._read_parameters(schema)
        self.steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.clock = self.get_clock() if self.get_parameter("use_sim_time").value else self.steady
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._diagnosed = (time.monotonic(),) * 2  # s; the latest two times
        self.create_timer(_DIAGNOSTICS_PERIOD, self._publish_diagnostics, clock=self.steady)

    def create_publisher(self, *args: Any, **options: Any) -> Any:
        """As rclpy's, without its default handlers of QoS events."""
        options.setdefault("event_callbacks", _events.PublisherEventCallbacks(use_default_callbacks=False))
        return super().create_publisher(*args, **options)

    def create_subscription(self, *args: Any, **options: Any) -> Any:
        """As rclpy's, without its default handlers of QoS events."""
        options.setdefault("event_callbacks", _events.SubscriptionEventCallbacks(use_default_callbacks=False))
        return super().create_subscription(*args, **options)

    def now(self) -> float:
        """Seconds on the steady clock, or of simulated time with `use_sim_time`."""
        return self.clock.now().nanoseconds / 1e9

    def held_up(self) -> float:
        """At most how long this node has lately been kept from its messages, in s, or 0 if that was under 1.1 s."""
        before, latest = self._diagnosed
        now = time.monotonic()
        overdue = _DIAGNOSTICS_PERIOD + _LATE
        if now - latest > overdue:
            return now - latest
        return now - before if latest - before > overdue else 0.0

    def create_trigger(self, name: str, action: Callable[[], str]) -> None:
        """A service that answers with what `action` returns, or fails with the `BfmError` that it raises."""

        def serve(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            try:
                response.message = action()
                response.success = True
            except BfmError as error:
                response.message = str(error)
                response.success = False
            return response

        self.create_service(Trigger, name, serve)

    def publishers_of(self, topic: str) -> list[Any]:
        """The graph's publishers of a topic, which is named as this node would name it."""
        return self.get_publishers_info_by_topic(self.resolve_topic_name(topic))

    def raise_priority(self, priority: int) -> bool:
        """Keeps other processes from delaying this one, and returns whether the system permits that.

        It raises the middleware's threads too, because every message passes through them.
        """
        if not priority:
            return False
        try:
            for thread in thread_ids():
                with suppress(ProcessLookupError):
                    os.sched_setscheduler(thread, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(priority))
        except OSError:
            self.get_logger().info("no real-time priority, so a busy computer may delay commands; see `ulimit -r`")
            return False
        return True

    def diagnose(self) -> tuple[bytes, str, dict[str, Any]]:
        """The level, message and values that go on /diagnostics once a second."""
        raise NotImplementedError

    def close(self) -> None:
        """Runs at shutdown, while the node can still publish."""

    def _publish_diagnostics(self) -> None:
        now = time.monotonic()
        self._diagnosed = self._diagnosed[1], now
        level, message, values = self.diagnose()
        memory = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
        for key, field in (("memory_mb", "VmRSS"), ("peak_memory_mb", "VmHWM")):
            values[key] = int(memory[field].split()[0]) * 1024 / 1e6
        values |= {"middleware": rclpy.get_rmw_implementation_identifier(), "wall_time": f"{time.time():.3f}"}
        array = DiagnosticArray(status=[status(self.get_fully_qualified_name(), level, message, values)])
        array.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(array)

    def _read_parameters(self, schema: type[P]) -> P:
        given = {name: parameter.value for name, parameter in self.get_parameters_by_prefix("").items()}
        for name in given:
            if name not in KNOWN and not name.startswith(_ROS_PARAMETERS):
                raise ConfigError(f"unknown parameter '{name}'. {suggest(name, schema.model_fields)}")
        try:
            settings = schema.model_validate({name: given[name] for name in given if name in schema.model_fields})
        except pydantic.ValidationError as error:
            raise ConfigError(f"bad parameter {explain(error)}") from error
        # `ros2 launch` only warns of a missing file, and the node would run on limits that nobody chose.
        if settings.params_file and not Path(settings.params_file).is_file():
            raise ConfigError(f"the parameter file {settings.params_file} does not exist")
        for flag, file in pairwise(sys.argv):
            if flag == "--params-file":
                check_sections(Path(file), self.get_fully_qualified_name(), schema.model_fields)
        if os.environ.get("BFM_DRY_RUN") and not getattr(settings, "dry_run", True):
            raise ConfigError("this launch is a dry run, so the parameter dry_run cannot be false")
        for name, value in settings:
            if name not in given:  # one that is unset has no type
                self.declare_parameter(name, value, ParameterDescriptor(dynamic_typing=value is None))
        refusal = SetParametersResult(successful=False, reason="parameters are read at start; restart the node")
        self.add_on_set_parameters_callback(lambda _: refusal)
        return settings
