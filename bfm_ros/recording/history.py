"""The recent past, in bounded memory."""

from collections import deque
from collections.abc import Mapping, Sequence

from bfm_ros.recording.topics import Message, Topic

MAX_BYTES = 64_000_000
_OVERHEAD = 200  # bytes that Python spends on each message, beside its data


def arrival_times(infos: Sequence[Mapping[str, int]], previous_take: int, take: int) -> list[int]:
    """When each of the messages that one take found on a topic arrived. All times are ns since the epoch.

    Cyclone DDS gives 0 as a message's `received_timestamp` or, from Jazzy on, the time of the take. The sender's times
    then stand in, moved together to between the two takes if its clock differs.
    """
    sent = [info["source_timestamp"] for info in infos]
    shift = min(max(0, previous_take - min(sent, default=0)), take - max(sent, default=0))
    return [
        info["received_timestamp"] if 0 < info["received_timestamp"] < take else max(previous_take, time + shift)
        for info, time in zip(infos, sent, strict=True)
    ]


class History:
    """The messages of the last `seconds`, or fewer if they pass `MAX_BYTES`. Times are s on any steady clock."""

    def __init__(self, seconds: float) -> None:
        self.size = 0  # bytes
        self._seconds = seconds
        self._recent: deque[tuple[float, Message]] = deque()
        self._latched: dict[Topic, deque[Message]] = {}  # the last of those that have left `_recent`

    def add(self, message: Message, now: float) -> None:
        """Keeps a message, and forgets those that it makes too old or too many."""
        self._recent.append((now, message))
        self.size += len(message.data) + _OVERHEAD
        while self._recent and (self._recent[0][0] < now - self._seconds or self.size > MAX_BYTES):
            _, old = self._recent.popleft()
            self.size -= len(old.data) + _OVERHEAD
            if old.topic.latched:
                self._latched.setdefault(old.topic, deque(maxlen=old.topic.latched)).append(old)

    def messages(self) -> list[Message]:
        """All that is kept, in order of arrival.

        It starts as a bag that began then would: with the older messages of the latched topics, such as the model and
        the mode, which are given the time of the first recent one.
        """
        recent = sorted((message for _, message in self._recent), key=lambda message: message.time)
        if not recent:
            return []
        older = [message._replace(time=recent[0].time) for queue in self._latched.values() for message in queue]
        return older + recent
