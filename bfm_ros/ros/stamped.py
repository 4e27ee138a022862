"""Subscriptions that know when each message was sent, so that a prompt can be put before or after a stop."""

import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from rclpy.qos import QoSProfile
from rclpy.subscription import Subscription

from bfm_ros.ros.base import BfmNode

# Fast DDS sends a lost message again every 3 s, until it gives up on the peer. One that seems to have taken longer than
# that comes from a host whose clock is off.
MAX_TRANSIT = 20.0  # s

_PASSES_INFO = hasattr(Subscription, "CallbackType")  # Humble's executor drops it


class Stamps(NamedTuple):
    """The middleware's times of one message, in s since 1970."""

    source: float  # on the sender's clock
    received: float  # on this host's

    @classmethod
    def read(cls, info: Mapping[str, Any], held_up: float = 0.0) -> "Stamps | None":
        """None if the middleware gives no times.

        The time of arrival may be too late: Cyclone DDS gives that of the take, or on Humble 0, and any middleware is
        frozen with its process. `held_up` is the longest that the message may have waited, in s, and it is taken to
        have come as early as it can have.
        """
        source = info["source_timestamp"] / 1e9
        received = info["received_timestamp"] / 1e9 or time.time()
        return cls(source, min(received, max(source, received - held_up))) if source else None

    @property
    def sent(self) -> float:
        """When it was sent, on this host's clock."""
        return self.source if 0 <= self.received - self.source < MAX_TRANSIT else self.received


def to_steady(moment: float) -> float:
    """A moment in the past, given in s since 1970, on `time.monotonic`."""
    return time.monotonic() - max(0.0, time.time() - moment)


class StampedSubscription:
    """Calls `callback` with each message, serialised if it is `raw`, and with its stamps if they are known."""

    def __init__(
        self,
        node: BfmNode[Any],
        kind: type,
        topic: str,
        qos: QoSProfile,
        callback: Callable[[Any, Stamps | None], None],
        raw: bool = False,
    ) -> None:
        self._node = node
        self._callback = callback
        self._depth = qos.depth
        self._subscription = node.create_subscription(
            kind, topic, self._with_info if _PASSES_INFO else self._bare, qos, raw=raw
        )

    def drain(self) -> bool:
        """Handles the messages that have come, without waiting for the executor.

        Returns whether they were a whole queue's worth, so that the middleware may have dropped older ones.
        """
        subscription = self._subscription
        for _ in range(self._depth):
            if not (taken := subscription.handle.take_message(subscription.msg_type, subscription.raw)):
                return False
            self._with_info(*taken)
        return True

    def _with_info(self, message: Any, info: Mapping[str, Any]) -> None:
        self._callback(message, Stamps.read(info, self._node.held_up()))

    def _bare(self, message: Any) -> None:
        self._callback(message, None)
