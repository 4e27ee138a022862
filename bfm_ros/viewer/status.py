"""A status from one of the nodes, and a note to the operator."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from bfm_ros.tasking.status import Level

SILENCE = 1.0  # s without a 5 Hz status, after which its node counts as gone


@dataclass(frozen=True)
class Status:
    """A DiagnosticStatus, with the time in s at which it arrived."""

    level: Level
    message: str
    values: Mapping[str, str]
    time: float

    def __getitem__(self, key: str) -> str:
        """A value, or "" if the status has none by that name."""
        return self.values.get(key, "")

    def number(self, key: str) -> float | None:
        """A value that is a finite number, or else None."""
        try:
            number = float(self[key])
        except ValueError:
            return None
        return number if math.isfinite(number) else None

    def is_fresh(self, now: float) -> bool:
        """Whether its node, which repeats it, can still be taken at its word."""
        return now - self.time < SILENCE


@dataclass(frozen=True)
class Note:
    """What became of a prompt or a press, and when, in s."""

    level: Level
    text: str
    time: float
    suggestions: tuple[str, ...] = ()  # prompts to try instead
