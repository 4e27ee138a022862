"""Pressing and releasing `bfm/estop`, until the nodes confirm it."""

from collections.abc import Callable
from functools import partial

from diagnostic_msgs.msg import DiagnosticStatus
from std_msgs.msg import Bool

from bfm_ros.client.graph import Peer
from bfm_ros.control.estop import REPEAT_TIME
from bfm_ros.ros.base import LATCHED, SHARED_SENSOR

_PERIOD = 0.1  # s between repeats
_LINGER = 1.0  # s after the first confirmation, for a node that was found later
_RELEASE_TIME = 4 * REPEAT_TIME  # s


class EstopButton:
    """One source of the emergency stop. What it has pressed stays pressed after it has gone."""

    def __init__(self, client: Peer) -> None:
        self._client = client
        self._publisher = client.node.create_publisher(Bool, "bfm/estop", LATCHED)
        self._held: dict[str, str] = {}  # what each node says holds the stop, or an empty string
        for name, topic in (("policy_node", "bfm/status"), ("the driver", "driver/status")):
            client.node.create_subscription(DiagnosticStatus, topic, partial(self._on_status, name), SHARED_SENSOR)

    def press(self) -> list[str]:
        """Returns the nodes that confirm it. Raises `ConfigError` if none does."""
        self._publish_until(True, lambda: any(self._held.values()), "NOT STOPPED: no node confirmed the emergency stop")
        return sorted(name for name, reason in self._held.items() if reason)

    def release(self) -> str:
        """Returns what still holds the stop, or an empty string."""
        self._publish_until(False, lambda: bool(self._held), "neither policy_node nor a driver was found")
        for _ in range(round(_RELEASE_TIME / _PERIOD)):
            if not any(self._held.values()):
                break
            self._client.spin(_PERIOD)
        return next(filter(None, self._held.values()), "")

    def _publish_until(self, pressed: bool, heard: Callable[[], bool], failure: str) -> None:
        publish = partial(self._publisher.publish, Bool(data=pressed))
        publish()
        repeats = self._client.node.create_timer(_PERIOD, publish)
        self._client.wait(heard, failure)
        self._client.spin(_LINGER)
        self._client.node.destroy_timer(repeats)

    def _on_status(self, name: str, status: DiagnosticStatus) -> None:
        for pair in status.values:
            if pair.key == "estop":
                self._held[name] = pair.value
