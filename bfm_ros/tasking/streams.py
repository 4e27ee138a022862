"""Telling where one run of a sender's messages ends and the next begins, so that a stop ends the whole run."""

import math
from collections import deque
from collections.abc import Hashable

PAUSE = 0.5  # s without a message that end a run, or two of its intervals if those are longer
SLOWEST_INTERVAL = 1.25  # s; `ros2 topic pub` sends once a second
_CONTEST_TIME = 3.0  # s within which two restarts show that an idle source and a moving one take turns
_FORGET_TIME = 10.0  # s
_RETRY = 0.6  # s between two looks ahead at a stream that keeps being unsafe
_MAX_STREAMS = 1000  # before those that have paused are forgotten


class Stream:
    """The messages of one kind with one tag. Times are in s, when they were sent."""

    def __init__(self) -> None:
        self.began = -math.inf  # the present run
        self.is_over = False  # whether the rest of that run is to be ignored
        self.resumes = -math.inf  # before which no message starts a task
        self.last = -math.inf  # of a message that was not idle
        self.unsafe = deque([-math.inf] * 2, maxlen=2)  # when the look-ahead last found it so
        self._interval = 0.0
        self._idle = False
        self._restarts = deque([-math.inf] * 2, maxlen=2)  # when it last went from idle to moving

    @property
    def alternates(self) -> bool:
        """Whether it keeps changing between idle and moving."""
        return self.last - self._restarts[0] < _CONTEST_TIME

    def hear(self, sent: float, idle: bool, shared: bool) -> bool:
        """Returns whether the message continues a run. On a `shared` topic, zeros may be another publisher's."""
        restarts = self._idle and not idle
        self._idle = idle
        if idle:
            return False
        gap = sent - self.last
        paused = gap > max(PAUSE, 2 * self._interval)
        taking_turns = shared and sent - self._restarts[-1] < _CONTEST_TIME
        self.last = sent
        self._interval = gap if gap < SLOWEST_INTERVAL and not restarts else 0.0
        if restarts:
            self._restarts.append(sent)
        if paused or (restarts and not taking_turns):
            self.began = sent
            self.is_over = False
            return False
        return True


class Streams:
    """Every sender's streams, in bounded memory."""

    def __init__(self) -> None:
        self._streams: dict[Hashable, Stream] = {}

    def of(self, key: Hashable, now: float) -> Stream:
        """The stream with this key, which may be new."""
        if key not in self._streams and len(self._streams) >= _MAX_STREAMS:
            recent = sorted(self._streams.items(), key=lambda item: item[1].last)[-_MAX_STREAMS // 2 :]
            self._streams = {known: stream for known, stream in recent if now - stream.last < _FORGET_TIME}
        return self._streams.setdefault(key, Stream())

    def on_unsafe(self, key: Hashable, now: float) -> None:
        """Notes that the look-ahead has found that stream unsafe, if there is one."""
        if key in self._streams:
            self._streams[key].unsafe.append(now)

    def must_wait(self, key: Hashable, now: float) -> bool:
        """Whether its latest message must wait to be vetted, so that a stream that stays unsafe costs few looks."""
        if key not in self._streams:
            return False
        earlier, latest = self._streams[key].unsafe
        return now - latest < _RETRY and 0 < latest - earlier < 3 * _RETRY

    def end_run(self, key: Hashable) -> None:
        """Its present run must not start a task again, if there is such a stream."""
        if key in self._streams:
            self._streams[key].is_over = True

    def suspend(self, key: Hashable, until: float) -> None:
        """It must not start a task before that time, if there is such a stream."""
        if key in self._streams:
            self._streams[key].resumes = until

    def forget(self, key: Hashable) -> None:
        """Its sender has ended it, so its next message begins a run."""
        self._streams.pop(key, None)
