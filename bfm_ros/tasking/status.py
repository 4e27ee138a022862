"""The words in which `bfm/task_status` tells of a prompt's progress."""

from enum import Enum

from bfm_ros.errors import BfmError


class TaskState(str, Enum):
    """Where a prompt has got to. Every state but the first is announced."""

    INFERRING = "inferring"
    QUEUED = "queued"
    RUNNING = "running"
    SUPERSEDED = "superseded"
    DONE = "done"
    REFUSED = "refused"

    @property
    def final(self) -> bool:
        """Whether no other state can follow."""
        return self in (TaskState.SUPERSEDED, TaskState.DONE, TaskState.REFUSED)


class TaskOutcome(str, Enum):
    """How a task that is `DONE` ended."""

    SUCCEEDED = "succeeded"
    CANCELLED = "cancelled"
    FAILED = "failed"


class Level(str, Enum):
    """The levels of a DiagnosticStatus."""

    OK = "OK"
    WARN = "WARN"
    ERROR = "ERROR"


def describe_error(error: BaseException) -> str:
    """A status's reason. An error that was not raised on purpose is named too."""
    return str(error) if isinstance(error, BfmError) else f"internal error: {error!r:.300}"
