"""What changed in a run, from statuses that mostly repeat themselves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bfm_ros.recording import topics
from bfm_ros.tasking.status import Level

LEVELS = tuple(level.value for level in Level)  # of a DiagnosticStatus, by their numbers


@dataclass(frozen=True)
class Event:
    """A change in one source's status."""

    time: float  # s from the recording's start
    source: str  # mode, driver, a task such as "task 3", or a node
    state: str  # a mode, a task's state, or else a level
    text: str  # a task's prompt, and the reason if there is one
    prompt: str = ""


class EventLog:
    """Takes decoded messages in order, and keeps those that say something new."""

    def __init__(self, namespace: str) -> None:
        self.events: list[Event] = []
        self._policy_node = topics.full_name("policy_node", namespace)
        self._has_status = False
        self._latest: dict[str, tuple[str, ...]] = {}

    def add(self, topic: topics.Topic, time: float, message: Any) -> None:
        """Notes a message that arrived at `time` (s). Those of other topics than the statuses are ignored."""
        if topic == topics.MODE:
            self._note(Event(time, "mode", message.data, ""))
        elif topic == topics.STATUS:
            self._has_status = True
            self._note_health(time, "policy_node", message)
        elif topic == topics.DRIVER_STATUS:
            self._note_health(time, "driver", message)
        elif topic == topics.TASK_STATUS:
            self._note_task(time, message)
        elif topic == topics.DIAGNOSTICS:
            for status in message.status:  # a bag without bfm/status has a fault's reason only here
                if status.name == self._policy_node and not self._has_status:
                    self._note_health(time, "policy_node", status)

    def _note_health(self, time: float, source: str, status: Any) -> None:
        level = _level(status)
        if level != "OK" or source in self._latest:  # to start well is no event
            self._note(Event(time, source, level, "" if level == "OK" else status.message))

    def _note_task(self, time: float, status: Any) -> None:
        values = {pair.key: pair.value for pair in status.values}
        prompt = " ".join(values.get("prompt", "").split())
        remarks = ": ".join(filter(None, [values.get("outcome", ""), status.message]))
        text = f"{prompt} ({remarks})" if remarks else prompt
        event = Event(time, f"task {values.get('id', '?')}", values.get("state", "?"), text, prompt)
        self._note(event, gist=(event.state, _level(status), prompt))  # a warning's numbers change every second

    def _note(self, event: Event, gist: tuple[str, ...] | None = None) -> None:
        gist = gist or (event.state, event.text)
        if self._latest.get(event.source) != gist:
            self._latest[event.source] = gist
            self.events.append(event)


def describe_moment(events: Sequence[Event], time: float) -> str:
    """The mode at `time`, with the reason of a fault or else the running prompts."""
    latest = {event.source: event for event in events if event.time <= time}
    mode = latest["mode"].state if "mode" in latest else "unknown mode"
    # A fault's reason ends with the fault, even if policy_node died before it could say so.
    for source in ("policy_node", "driver") if mode == "fault" else ("driver",):
        if source in latest and latest[source].state == "ERROR":
            return f"{mode}: {latest[source].text}"
    prompts = [event.prompt for event in latest.values() if event.state == "running"]
    return f"{mode}: {'; '.join(prompts)}" if prompts else mode


def _level(status: Any) -> str:
    return LEVELS[status.level] if 0 <= status.level < len(LEVELS) else "ERROR"  # STALE is as bad
