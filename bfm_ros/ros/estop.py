"""Listening to `bfm/estop`, as policy_node and every driver do."""

import time
from collections.abc import Callable
from typing import Any

from rclpy import subscription
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Bool

from bfm_ros.control.estop import EmergencyStop
from bfm_ros.control.faults import Fault
from bfm_ros.ros.base import SHARED_SENSOR, STATUS, BfmNode, Inbox, endpoint_name

TOPIC = "bfm/estop"

# The first loses nothing, the second hears what was latched before this node started, and the third hears a
# best-effort publisher. So a message may come three times.
_PROFILES = (QoSProfile(depth=10), STATUS, SHARED_SENSOR)
_KNOWS_SENDER = "publisher_gid" in getattr(getattr(subscription, "MessageInfo", None), "__annotations__", ())  # Kilted


class EstopListener:
    """Calls `on_change` with the emergency stop's fault, or with None once it is released."""

    def __init__(self, node: BfmNode[Any], on_change: Callable[[Fault | None], None]) -> None:
        self._stop = EmergencyStop()
        self._node = node
        self._on_change = on_change
        self._told: Fault | None = None
        self._latched: Inbox | None = None
        for qos in _PROFILES:
            node.create_subscription(Bool, TOPIC, self._on_message if _KNOWS_SENDER else self._on_anonymous, qos)

    @property
    def reason(self) -> str:
        """What holds the stop, or an empty string."""
        return self._told.reason if self._told else ""

    def poll(self) -> None:
        """Call it a few times a second."""
        self._read_latched()
        self._stop.update(self._publishers(), time.monotonic())
        self._tell()

    def _read_latched(self) -> None:
        """A new subscription makes each source that latches say again whether it holds the stop."""
        if self._latched:
            durabilities = [endpoint.qos_profile.durability for endpoint in self._node.publishers_of(TOPIC)]
            heard = [(_sender(info), message.data) for message, info in self._latched.take_with_info()]
            self._stop.hear_latched(heard, durabilities.count(DurabilityPolicy.TRANSIENT_LOCAL), time.monotonic())
            self._latched.close()
        self._latched = Inbox(self._node, Bool, TOPIC, STATUS) if self._stop.in_doubt else None

    def _tell(self) -> None:
        if self._stop.fault != self._told:
            self._told = self._stop.fault
            self._on_change(self._told)

    def _on_message(self, message: Bool, info: dict[str, Any]) -> None:
        if (sender := _sender(info)) is None:
            self._on_anonymous(message)
            return
        self._stop.hear(message.data, sender, info["source_timestamp"], self._publishers(), time.monotonic())
        self._tell()

    def _on_anonymous(self, message: Bool) -> None:
        self._stop.hear_anonymous(message.data, self._publishers(), time.monotonic())
        self._tell()

    def _publishers(self) -> dict[Any, str]:
        return {bytes(endpoint.endpoint_gid): endpoint_name(endpoint) for endpoint in self._node.publishers_of(TOPIC)}


def _sender(info: dict[str, Any]) -> bytes | None:
    """The id of a message's publisher, where the middleware gives one."""
    gid = info.get("publisher_gid")
    return bytes(gid["data"]) if gid else None
