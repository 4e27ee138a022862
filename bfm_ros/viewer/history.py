"""Every sender's prompts and what became of them, from task_node's statuses."""

from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from bfm_ros.arrays import Array, unit
from bfm_ros.errors import PromptError
from bfm_ros.prompts.kinds import GoalPrompt, HoldPrompt, RewardPrompt, UtilityPrompt, parse_prompt
from bfm_ros.tasking.status import Level, TaskOutcome, TaskState
from bfm_ros.viewer.status import SILENCE, Note, Status
from bfm_ros.viewer.wording import in_page_terms, suggestions

REMEMBERED = 50  # prompts, besides those that are still live
PLOT_SECONDS = 60
_QUOTED = 40  # characters
_LIVE_STATES = (TaskState.QUEUED, TaskState.RUNNING)
_HOLDABLE_KINDS = (RewardPrompt.keyword, GoalPrompt.keyword)
_PLAIN_STOPS = ("cancelled by its sender", "stopped by bfm/stop")  # reasons that add nothing to "stopped"
_READING_TIME = 3.0  # s for which news of a failure outlasts the start of another task, such as the one before it


@dataclass
class Entry:
    """One prompt. Times are in s."""

    status: Status  # its latest
    label: str = ""  # in place of a description that says too little
    z: Array | None = None  # (z_dim,), if it has one task vector
    started: float | None = None  # running
    ended: float | None = None
    scores: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=4 * PLOT_SECONDS))

    @property
    def running(self) -> bool:
        """Whether the robot is doing it, as far as is known."""
        return self.ended is None and self.status["state"] == TaskState.RUNNING

    @property
    def prompt(self) -> str:
        """As the box takes it. A status leaves out a utility's keyword."""
        if self.label:
            return self.label
        keyword = f"{UtilityPrompt.keyword}: "
        prompt = self.status["prompt"]
        return keyword + prompt.removeprefix(keyword) if self.status["kind"] == UtilityPrompt.keyword else prompt

    @property
    def result(self) -> str:
        """Its state or outcome, with the reason."""
        word = self.status["outcome"] or self.status["state"]
        reason = in_page_terms(self.status.message)
        if word == TaskOutcome.CANCELLED:
            word = "stopped"
            reason = "" if reason in _PLAIN_STOPS else reason
        return f"{word}: {reason}" if reason else word

    @property
    def is_task(self) -> bool:
        """Whether it is anything but a hold."""
        return self.status["kind"] != HoldPrompt.keyword

    @property
    def is_whole(self) -> bool:
        """Whether its text could be sent again."""
        return not self.label and _is_whole(self.prompt, self.status["kind"])


class History:
    """Takes bfm/task_status and bfm/task_summary. `note` is the latest news of a prompt that the user should read."""

    def __init__(self) -> None:
        self.summary: Status | None = None
        self.note: Note | None = None
        self._entries: dict[tuple[str, str], Entry] = {}  # by task_node's instance and the prompt's id, oldest first
        self._labels: dict[str, str] = {}  # by tag, until that prompt's first status
        self._unplaced: deque[Status] = deque(maxlen=REMEMBERED)

    def is_heard(self, now: float) -> bool:
        """Whether task_node is alive."""
        return bool(self.summary and self.summary.is_fresh(now))

    def expect(self, tag: str, label: str) -> None:
        """Has the prompt with that tag go by `label`."""
        self._labels = dict([*self._labels.items(), (tag, label)][-REMEMBERED:])

    def on_status(self, status: Status) -> None:
        """Ids start again with task_node, so after a silence a status waits until a summary says whose it is."""
        if self.summary and self.summary.is_fresh(status.time):
            self._record(self.summary["instance"], status)
        else:
            self._unplaced.append(status)

    def on_summary(self, summary: Status) -> None:
        """Also ends the prompts whose last status never came."""
        first = self.summary is None
        self.summary = summary
        while self._unplaced:
            self._record(summary["instance"], self._unplaced.popleft())
        if first:
            self.note = None  # those were latched statuses, of any age
        if summary["z"] and (newest := self._entries.get((summary["instance"], summary["id"]))):
            newest.z = np.array(summary["z"].split(), float)

        for (instance, number), entry in self._entries.items():
            if entry.ended is not None:
                continue
            if instance != summary["instance"]:
                self._end_unannounced(entry, "task_node restarted", summary.time)
            elif number not in summary["ids"].split() and summary.time - entry.status.time > SILENCE:
                self._end_unannounced(entry, "its last status was lost", summary.time)

    def task(self) -> dict[str, Any]:
        """What the robot is doing while it is active, with the scores of the newest task."""
        running = [entry for entry in self._entries.values() if entry.running]
        tasks = [entry for entry in running if entry.is_task]
        shown = {
            "prompts": [entry.prompt for entry in tasks] or [self._unannounced_prompt() or "stand"],
            "warning": in_page_terms(
                "; ".join(each.status.message for each in running if each.status.level != Level.OK)
            ),
            "held": self.summary["held"] if self.summary else "",
        }
        if not tasks:
            return shown
        newest = tasks[-1]
        milliseconds = newest.status.number("inference_ms") or 0.0
        return shown | {
            "holdable": newest.prompt if newest.is_whole and newest.status["kind"] in _HOLDABLE_KINDS else "",
            "inference": newest.status["method"] and f"{newest.status['method']}, {milliseconds:.0f} ms",
            "predicted": newest.status.number("predicted_score"),
            "achieved": newest.status.number("achieved_score"),
        }

    def listing(self, confirmed: bool) -> list[dict[str, Any]]:
        """The prompts, newest first. Unless the nodes have `confirmed` them, those that were live are unknown."""
        return [
            {
                "key": " ".join(key),
                "prompt": entry.prompt,
                "whole": entry.is_whole,
                "blendable": entry.z is not None and not entry.label,
                "live": entry.ended is None,
                "result": entry.result if confirmed or entry.ended is not None else "unknown",
                "level": entry.status.level,
            }
            for key, entry in reversed(self._entries.items())
        ]

    def plot(self, now: float, confirmed: bool) -> dict[str, Any]:
        """The tasks of the last `PLOT_SECONDS`, in order. Unless `confirmed`, a live one ends at its last status."""
        since = now - PLOT_SECONDS
        runs = [
            {
                "prompt": entry.prompt,
                "start": entry.started,
                "end": entry.ended if confirmed else entry.status.time,
                "predicted": entry.status.number("predicted_score"),
                "scores": [point for point in entry.scores if point[0] >= since],
            }
            for entry in self._entries.values()
            if entry.started is not None and entry.is_task and (entry.ended or now) > since
        ]
        return {"seconds": PLOT_SECONDS, "runs": runs}

    def blend(self, keys: tuple[str, str], share: float) -> tuple[Array, str]:
        """The direction (z_dim,) that is `share` of the way from one listed task's vector to another's, and its label.

        Raises `PromptError` if either has been forgotten.
        """
        vectors = {
            " ".join(key): (entry.z, entry.prompt) for key, entry in self._entries.items() if entry.z is not None
        }
        if not set(keys) <= vectors.keys():
            raise PromptError("one of those tasks is no longer in History")
        (first, first_prompt), (second, second_prompt) = (vectors[key] for key in keys)
        label = f"blend: {1 - share:.0%} {quote(first_prompt)}, {share:.0%} {quote(second_prompt)}"
        return (1 - share) * unit(first) + share * unit(second), label

    def _unannounced_prompt(self) -> str:
        """The task that began before this node listened, if there is one."""
        summary = self.summary
        if not summary or not summary["id"] or (summary["instance"], summary["id"]) in self._entries:
            return ""
        return summary["prompt"]

    def _record(self, instance: str, status: Status) -> None:
        key = instance, status["id"]
        if key not in self._entries:
            self._make_room(status)
            self._entries[key] = Entry(status, self._labels.pop(status["tag"], ""))
        entry = self._entries[key]
        entry.status = status
        entry.ended = None if status["state"] in _LIVE_STATES else status.time
        if entry.running and entry.started is None:
            entry.started = status.time
            if self.note and (self.note.level is Level.OK or status.time - self.note.time > _READING_TIME):
                self.note = None
        if entry.running and (score := entry.status.number("achieved_score")) is not None:
            entry.scores.append((status.time, score))
        if status["state"] not in (TaskState.RUNNING, TaskState.SUPERSEDED):
            self._tell(entry)

    def _make_room(self, status: Status) -> None:
        """Forgets the oldest prompt that has ended. Of a stream's refusals, or of blends, only the last is kept."""
        ended = [key for key, entry in self._entries.items() if entry.ended is not None]
        if not ended:
            return
        last = self._entries[ended[-1]].status
        if (
            status["tag"] and status["tag"] == last["tag"] and status["state"] == last["state"] == TaskState.REFUSED
        ) or (status["tag"] in self._labels and self._entries[ended[-1]].label):
            del self._entries[ended[-1]]
        elif len(ended) >= REMEMBERED:
            del self._entries[ended[0]]

    def _end_unannounced(self, entry: Entry, reason: str, now: float) -> None:
        entry.ended = entry.status.time
        entry.status = Status(Level.WARN, reason, {**entry.status.values, "state": "done"}, now)
        self._tell(entry)

    def _tell(self, entry: Entry) -> None:
        status = entry.status
        offers = suggestions(entry.prompt, status.message) if status["state"] == TaskState.REFUSED else []
        self.note = Note(status.level, f"{quote(entry.prompt)} {entry.result}", status.time, tuple(offers))


@lru_cache(maxsize=4 * REMEMBERED)
def _is_whole(prompt: str, kind: str) -> bool:
    """A status only describes some prompts, such as a motion. Text of no kind is a typing error, and can be mended."""
    with suppress(PromptError):
        return parse_prompt(prompt).keyword == kind
    return not kind


def quote(prompt: str) -> str:
    """The start of a prompt, to name it in a sentence."""
    prompt = prompt.strip()
    return f"“{prompt}”" if len(prompt) <= _QUOTED else f"“{prompt[: _QUOTED - 1]}…”"
