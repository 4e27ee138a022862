"""What the nodes share: checked parameters, a clock for timers and watchdogs, QoS and diagnostics."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Generic, TypeVar

import pydantic
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from bfm_ros.errors import BfmError, ConfigError, explain, suggest
from bfm_ros.nodes.parameters import KNOWN, Parameters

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

_ROS_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides")

P = TypeVar("P", bound=Parameters)


def status(name: str, level: bytes, message: str, values: Mapping[str, Any]) -> DiagnosticStatus:
    pairs = [KeyValue(key=key, value=f"{x:.2f}" if isinstance(x, float) else str(x)) for key, x in values.items()]
    return DiagnosticStatus(name=name, level=level, message=message, values=pairs)


class RateMeter:
    def __init__(self) -> None:
        self._count, self._since = 0, time.monotonic()

    def count(self) -> None:
        self._count += 1

    def read(self) -> float:
        """Counts a second since the last reading."""
        count, since, self._count, self._since = self._count, self._since, 0, time.monotonic()
        return count / (self._since - since)


class BfmNode(Node, Generic[P]):
    def __init__(self, name: str, schema: type[P]) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.settings = self._read_parameters(schema)
        self.steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.clock = self.get_clock() if self.get_parameter("use_sim_time").value else self.steady
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.create_timer(1.0, self._publish_diagnostics, clock=self.steady)

    def create_publisher(self, *args: Any, **options: Any) -> Any:
        options.setdefault("event_callbacks", _events.PublisherEventCallbacks(use_default_callbacks=False))
        return super().create_publisher(*args, **options)

    def create_subscription(self, *args: Any, **options: Any) -> Any:
        options.setdefault("event_callbacks", _events.SubscriptionEventCallbacks(use_default_callbacks=False))
        return super().create_subscription(*args, **options)

    def now(self) -> float:
        """Seconds on the steady clock, or of simulated time with `use_sim_time`."""
        return self.clock.now().nanoseconds / 1e9

    def create_trigger(self, name: str, action: Callable[[], str]) -> None:
        """A service that answers with what `action` returns, or fails with the `BfmError` that it raises."""

        def serve(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            try:
                response.success, response.message = True, action()
            except BfmError as error:
                response.success, response.message = False, str(error)
            return response

        self.create_service(Trigger, name, serve)

    def create_estop_subscription(self, callback: Callable[[Bool], None]) -> None:
        """Hears bfm/estop from any publisher. A reliable one's messages come twice, but are never lost."""
        for qos in (QoSProfile(depth=10), SHARED_SENSOR):
            self.create_subscription(Bool, "bfm/estop", callback, qos)

    def diagnose(self) -> tuple[bytes, str, dict[str, Any]]:
        """The level, message and values that go on /diagnostics once a second."""
        raise NotImplementedError

    def close(self) -> None:
        """Runs at shutdown, while the node can still publish."""

    def _publish_diagnostics(self) -> None:
        level, message, values = self.diagnose()
        memory = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
        for key, field in (("memory_mb", "VmRSS"), ("peak_memory_mb", "VmHWM")):
            values[key] = int(memory[field].split()[0]) * 1024 / 1e6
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
        self.declare_parameters("", [(name, value) for name, value in settings if name not in given])
        refusal = SetParametersResult(successful=False, reason="parameters are read at start; restart the node")
        self.add_on_set_parameters_callback(lambda _: refusal)
        return settings
