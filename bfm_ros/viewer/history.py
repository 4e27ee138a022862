"""Every sender's prompts and what became of them, from task_node's statuses."""

import math
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from bfm_ros.errors import PromptError
from bfm_ros.prompts.kinds import UtilityPrompt, parse_prompt
from bfm_ros.tasking.status import Level
from bfm_ros.viewer.status import SILENCE, Note, Status

REMEMBERED = 50  # prompts, besides those that are still live
PLOT_SECONDS = 60
_QUOTED = 40  # characters
_LIVE_STATES = ("queued", "running")


@dataclass
class Entry:
    """One prompt. Times are in s."""

    status: Status  # its latest
    started: float | None = None  # running
    ended: float | None = None
    scores: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=4 * PLOT_SECONDS))

    @property
    def running(self) -> bool:
        """Whether the robot is doing it, as far as is known."""
        return self.ended is None and self.status["state"] == "running"

    @property
    def prompt(self) -> str:
        """As the box takes it. A status leaves out a utility's keyword."""
        keyword = f"{UtilityPrompt.keyword}: "
        prompt = self.status["prompt"]
        return keyword + prompt.removeprefix(keyword) if self.status["kind"] == UtilityPrompt.keyword else prompt

    @property
    def result(self) -> str:
        """Its state or outcome, with the reason."""
        word = self.status["outcome"] or self.status["state"]
        return f"{word}: {self.status.message}" if self.status.message else word

    def score(self, name: str) -> float | None:
        """`predicted_score` or `achieved_score`, where the status has it."""
        score = float(self.status[name] or "nan")
        return score if math.isfinite(score) else None


class History:
    """Takes bfm/task_status and bfm/task_summary. `note` is the latest news of a prompt that the user should read."""

    def __init__(self) -> None:
        self.summary: Status | None = None
        self.note: Note | None = None
        self._entries: dict[tuple[str, str], Entry] = {}  # by task_node's instance and the prompt's id, oldest first
        self._unplaced: deque[Status] = deque(maxlen=REMEMBERED)

    def is_heard(self, now: float) -> bool:
        """Whether task_node is alive."""
        return bool(self.summary and self.summary.is_fresh(now))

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
        tasks = [entry for entry in running if entry.status["kind"] != "hold"]
        shown = {
            "prompt": "; ".join(entry.prompt for entry in tasks) or self._unannounced_prompt() or "stand",
            "warning": "; ".join(entry.status.message for entry in running if entry.status.level != Level.OK),
            "held": self.summary["held"] if self.summary else "",
        }
        if not tasks:
            return shown
        newest = tasks[-1]
        milliseconds = newest.score("inference_ms") or 0.0
        return shown | {
            "inference": newest.status["method"] and f"{newest.status['method']}, {milliseconds:.0f} ms",
            "predicted": newest.score("predicted_score"),
            "achieved": newest.score("achieved_score"),
        }

    def listing(self) -> list[dict[str, Any]]:
        """The prompts, newest first. One is `whole` if its text could be sent again."""
        return [
            {
                "prompt": entry.prompt,
                "whole": _is_whole(entry.prompt, entry.status["kind"]),
                "result": entry.result,
                "level": entry.status.level,
            }
            for entry in reversed(self._entries.values())
        ]

    def plot(self, now: float) -> dict[str, Any]:
        """The tasks that ran in the last `PLOT_SECONDS`, in order, with their scores."""
        since = now - PLOT_SECONDS
        runs = [
            {
                "prompt": entry.prompt,
                "start": entry.started,
                "end": entry.ended,
                "predicted": entry.score("predicted_score"),
                "scores": [point for point in entry.scores if point[0] >= since],
            }
            for entry in self._entries.values()
            if entry.started is not None and entry.status["kind"] != "hold" and (entry.ended or now) > since
        ]
        return {"seconds": PLOT_SECONDS, "runs": runs}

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
            self._entries[key] = Entry(status)
        entry = self._entries[key]
        entry.status = status
        entry.ended = None if status["state"] in _LIVE_STATES else status.time
        if entry.running and entry.started is None:
            entry.started = status.time
            self.note = None
        if entry.running and (score := entry.score("achieved_score")) is not None:
            entry.scores.append((status.time, score))
        if status["state"] not in ("running", "superseded"):
            self._tell(entry)

    def _make_room(self, status: Status) -> None:
        """Forgets the oldest prompt that has ended. Of a stream's refusals in a row, only the last is kept."""
        ended = [key for key, entry in self._entries.items() if entry.ended is not None]
        if not ended:
            return
        last = self._entries[ended[-1]].status
        if status["tag"] and status["tag"] == last["tag"] and status["state"] == last["state"] == "refused":
            del self._entries[ended[-1]]
        elif len(ended) >= REMEMBERED:
            del self._entries[ended[0]]

    def _end_unannounced(self, entry: Entry, reason: str, now: float) -> None:
        entry.ended = entry.status.time
        entry.status = Status(Level.WARN, reason, {**entry.status.values, "state": "done"}, now)
        self._tell(entry)

    def _tell(self, entry: Entry) -> None:
        self.note = Note(entry.status.level, f"{quote(entry.prompt)} {entry.result}", entry.status.time)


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
