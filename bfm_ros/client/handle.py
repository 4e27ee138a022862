"""What the client's caller holds of one prompt."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from bfm_ros.errors import PromptError
from bfm_ros.prompts.kinds import CancelPrompt, Prompt, parse_prompt
from bfm_ros.tasking.status import Level, TaskState

HISTORY = 1000  # statuses

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TaskStatus:
    """One message of `bfm/task_status`."""

    id: int
    state: str  # queued, running, superseded, done or refused
    level: str  # OK, WARN or ERROR
    message: str
    prompt: str
    outcome: str = ""  # with done: succeeded, cancelled or failed
    predicted_score: float | None = None
    achieved_score: float | None = None
    values: Mapping[str, str] = field(default_factory=dict, repr=False)  # all of the message's, as text

    @classmethod
    def read(cls, level: bytes, message: str, values: Mapping[str, str]) -> "TaskStatus":
        """From the fields of a DiagnosticStatus."""
        scores = {name: float(values[name]) for name in ("predicted_score", "achieved_score") if name in values}
        return cls(
            id=int(values["id"]),
            state=values["state"],
            level=list(Level)[ord(level)].value,
            message=message,
            prompt=values["prompt"],
            outcome=values.get("outcome", ""),
            values=values,
            **scores,
        )

    @property
    def ended(self) -> bool:
        """Whether no other status follows."""
        return TaskState(self.state).final

    @property
    def succeeded(self) -> bool:
        """Whether the task has done what it was for, as a walk that has arrived."""
        return self.outcome == "succeeded"

    @property
    def failed(self) -> bool:
        """Whether the prompt was refused, or its task ended in failure."""
        return self.state == "refused" or self.outcome == "failed"


class Handle:
    """One prompt that `Client.send` has sent. `history` has its latest statuses, oldest first."""

    def __init__(
        self, prompt: Prompt, publish: Callable[[Prompt], None], feedback: Callable[[TaskStatus], None] | None
    ) -> None:
        self.prompt = prompt
        self.history: deque[TaskStatus] = deque(maxlen=HISTORY)
        self._publish = publish
        self._feedback = feedback
        self._over = threading.Event()  # no more statuses will be heard

    @property
    def status(self) -> TaskStatus:
        """The latest."""
        return self.history[-1]

    @property
    def ended(self) -> bool:
        """Whether it has its final status."""
        return bool(self.history) and self.status.ended

    def wait(self, timeout: float | None = None) -> TaskStatus:
        """Waits until the task has ended, or for so many seconds, and returns the latest status."""
        self._over.wait(timeout)
        return self.status

    def cancel(self, timeout: float | None = 5.0) -> TaskStatus:
        """Ends this task and no other, and then does as `wait`."""
        if not self._over.is_set():
            self._publish(CancelPrompt())
        return self.wait(timeout)

    def update(self, prompt: str | Prompt) -> None:
        """Sends the next velocity or hand goal of the same task. Once the task has ended, it sends nothing."""
        prompt = parse_prompt(prompt) if isinstance(prompt, str) else prompt
        if not (prompt.streamed and prompt.keyword == self.prompt.keyword):
            raise PromptError(f"a {self.prompt.keyword} cannot be updated with a {prompt.keyword}; send it anew")
        if not self._over.is_set():
            self._publish(prompt)

    def hear(self, status: TaskStatus) -> None:
        """For the client. An update that is refused has an id of its own, and is only passed to `feedback`."""
        own = not self.history or status.id == self.status.id
        if own:
            self.history.append(status)
        try:
            if self._feedback:
                self._feedback(status)
        except Exception:
            _log.exception("the feedback function raised an error")
        if own and status.ended:
            self._over.set()

    def detach(self) -> None:
        """For the client, as it closes. From now on nothing is sent, and nothing waits."""
        self._over.set()
