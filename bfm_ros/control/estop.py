"""The emergency stop, which holds while any of its sources holds it.

How well sources can be told apart depends on the middleware:

- Fast DDS on Kilted gives each message the id under which the graph lists its publisher.
- Cyclone DDS on Kilted gives each publisher's messages an id, but not the one in the graph. So the graph can show that
  a holder is still there, if no publisher has left since it pressed, but not that it has gone.
- Humble and Jazzy give no id.

Where it is in doubt whether a holder is still there, it shows that it is by repeating true, or by having latched it.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from bfm_ros.control.faults import Fault, Severity, Source

REPEAT_TIME = 1.2  # s within which a holder that is in doubt must say again that it holds
_COPY_TIME = 10**9  # ns; a message that seems older than this is no late copy: its source's clock was set back
_STAMP_LIFE = 60.0  # s for which a source's latest stamp is kept
_UNNAMED = "a publisher of bfm/estop"
_UNSEEN = object()  # stands for the publishers that came and went before the graph was first read

Publishers = Mapping[Hashable, str]  # the node's name for each publisher that the graph lists now, by its id there


@dataclass
class _Holder:
    name: str
    candidates: set[Hashable]  # the graph's publishers, one of which it is
    is_new: bool = True  # the graph may not list it yet
    doubted: float | None = None  # s; since when another's false waits for it to show that it is still there


class EmergencyStop:
    """A source holds from its true until its own false. Once it no longer exists, any source's false releases it.

    `now` is always in s on a steady clock.
    """

    def __init__(self) -> None:
        self._holders: dict[Hashable, _Holder] = {}  # by source; None is all the sources that have no id
        self._stamps: dict[Hashable, tuple[int, float]] = {}  # each source's latest stamp, and when it was heard
        self._listed: set[Hashable] = {_UNSEEN}  # at the latest update

    @property
    def fault(self) -> Fault | None:
        """It names all that hold the stop, and is None while none does."""
        if not self._holders:
            return None
        names = " and ".join(sorted({holder.name for holder in self._holders.values()}))
        remedy = "release it where it was pressed, or if that has gone, publish false on bfm/estop"
        return Fault(Source.EMERGENCY_STOP, Severity.DAMP, f"the emergency stop is pressed by {names}", remedy)

    @property
    def in_doubt(self) -> bool:
        """Whether a false waits to release a holder that may have gone."""
        return any(holder.doubted is not None for holder in self._holders.values())

    def hear(self, pressed: bool, source: Hashable, stamp: int, publishers: Publishers, now: float) -> None:
        """Takes a message that `source` sent at `stamp`, in ns on its own clock. A late copy of an older is ignored."""
        latest, _ = self._stamps.get(source, (stamp, now))
        if 0 < latest - stamp < _COPY_TIME:
            return
        self._stamps[source] = stamp, now
        if pressed:
            self._holders[source] = _Holder(publishers.get(source, _UNNAMED), self._listed | set(publishers))
            return

        self._holders.pop(source, None)
        for other, holder in list(self._holders.items()):
            if other in publishers:
                continue
            if source in publishers:  # so the graph lists these ids, and the holder has gone
                del self._holders[other]
            elif holder.doubted is None and not holder.candidates <= publishers.keys():
                holder.doubted = now

    def hear_anonymous(self, pressed: bool, publishers: Publishers, now: float) -> None:
        """Takes a message whose source the middleware does not give."""
        if pressed:
            self._holders[None] = _Holder(_UNNAMED, set())
        elif len(publishers) <= 1:
            self._holders.pop(None, None)
        elif (holder := self._holders.get(None)) and holder.doubted is None:
            holder.doubted = now

    def hear_latched(self, messages: Sequence[tuple[Hashable, bool]], latching_publishers: int, now: float) -> None:
        """Takes all that a new subscription was sent, in order, each with its source or None."""
        anonymous = [pressed for source, pressed in messages if source is None]
        # With more values than publishers, one keeps its history, and a true may be an old one.
        latched = dict(messages) | {None: any(anonymous) and len(anonymous) <= latching_publishers}
        for source, holder in self._holders.items():
            if latched.get(source) and holder.doubted is not None:
                # A true without a source may be the history of one that has since released, so the false still waits.
                holder.doubted = now if source is None else None

    def update(self, publishers: Publishers, now: float) -> None:
        """Lets a false take effect that no holder has contradicted. Call it a few times a second."""
        self._listed = set(publishers)
        self._stamps = {source: seen for source, seen in self._stamps.items() if now - seen[1] < _STAMP_LIFE}
        for source, holder in list(self._holders.items()):
            if holder.is_new:
                holder.candidates |= self._listed
                holder.is_new = False
            if holder.doubted is not None and now - holder.doubted >= REPEAT_TIME:
                del self._holders[source]
