"""Playing a routine, on a running robot or a simulated one."""

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Protocol

from bfm_ros.errors import PromptError
from bfm_ros.prompts.kinds import CheckPrompt, HoldPrompt, Prompt
from bfm_ros.prompts.routine import Step
from bfm_ros.tasking.status import TaskOutcome, TaskState

DEFAULT_SCORE = 0.7  # the achieved score at which a step has succeeded
DEFAULT_TIMEOUT = 30.0  # s; the way from one floor posture to another fits


class Status(Protocol):
    """What is known of a task. A `Job` is one, and so is the client's `TaskStatus`."""

    @property
    def state(self) -> str:
        """A `TaskState`."""

    @property
    def outcome(self) -> str | None:
        """A `TaskOutcome`, once it is done."""

    @property
    def message(self) -> str:
        """Its reason or its warning."""

    @property
    def achieved_score(self) -> float | None:
        """0 to 1, over the last second, where that is measured."""


class Sent(Protocol):
    """A prompt that has been answered."""

    @property
    def status(self) -> Status:
        """The latest."""

    def cancel(self) -> object:
        """Ends its task, if that has not ended."""


class Performer(Protocol):
    """The robot that a routine is played on."""

    def send(self, prompt: Prompt) -> Sent:
        """Returns once the prompt is answered. A check has ended by then."""

    def pause(self) -> None:
        """Lets a moment pass."""

    def now(self) -> float:
        """Its time in s."""

    def interruption(self) -> str:
        """Why the routine must not go on, such as a stop or a fault, or else ""."""


@dataclass(frozen=True)
class StepResult:
    """How one step went."""

    step: Step
    began: float  # s on the performer's clock
    seconds: float
    succeeded: bool
    score: float | None  # the last achieved score
    message: str  # why it failed, or else any warning or remark


def check_steps(steps: Sequence[Step], performer: Performer) -> list[str]:
    """Asks whether each prompt would be accepted. Returns each answer, or raises `PromptError` with every refusal."""
    answers: dict[str, Status] = {}
    remarks = []
    refusals = []
    for step in steps:
        if step.prompt.text not in answers:
            answers[step.prompt.text] = performer.send(CheckPrompt(step.prompt)).status
        status = answers[step.prompt.text]
        remarks.append(f"step {step.number}, {step.name:.80}: {status.message}")
        if status.outcome != TaskOutcome.SUCCEEDED:
            refusals.append(remarks[-1])
    if refusals:
        raise PromptError("\n".join(refusals))
    return remarks


def play(steps: Sequence[Step], performer: Performer) -> Generator[StepResult, None, None]:
    """Yields each step's result, up to the first failure. However it ends, the robot then stands, and a hold stays."""
    tasks: list[Sent] = []  # that are the routine's to cancel
    overdue: list[Sent] = []  # their time is up, but they bridge the next step's inference
    try:
        for step in steps:
            if reason := performer.interruption():
                yield StepResult(step, performer.now(), 0.0, False, None, reason)
                return
            sent = performer.send(step.prompt)
            while overdue:
                overdue.pop().cancel()
            if not isinstance(step.prompt, HoldPrompt):
                tasks.append(sent)
                if step.ending.seconds:
                    overdue.append(sent)
            result = _follow(step, sent, performer)
            if not result.succeeded:
                _cancel(tasks)  # before the caller spends any time on the news
            yield result
            if not result.succeeded:
                return
    finally:
        _cancel(tasks)


def _cancel(tasks: list[Sent]) -> None:
    while tasks:
        tasks.pop().cancel()


def _follow(step: Step, sent: Sent, performer: Performer) -> StepResult:
    began = performer.now()
    while True:
        status = sent.status
        elapsed = performer.now() - began
        failure = performer.interruption() or _failure(step, status, elapsed)
        if failure or _is_over(step, status, elapsed):
            return StepResult(step, began, elapsed, not failure, status.achieved_score, failure or status.message)
        performer.pause()


def _is_over(step: Step, status: Status, elapsed: float) -> bool:
    if step.ending.seconds:
        return elapsed >= step.ending.seconds
    if status.outcome == TaskOutcome.SUCCEEDED:
        return True
    return not step.prompt.ends_itself and _scores(step, status)


def _failure(step: Step, status: Status, elapsed: float) -> str:
    """Why the step has failed, or "" if it has not."""
    if TaskState(status.state).final and status.outcome != TaskOutcome.SUCCEEDED:
        how = TaskOutcome(status.outcome) if status.outcome else TaskState(status.state)
        return f"{how.value}: {status.message}"
    ending = step.ending
    if ending.seconds:
        limit = ending.seconds if ending.score else math.inf
    else:
        limit = ending.timeout or (math.inf if step.prompt.ends_itself else DEFAULT_TIMEOUT)
    if elapsed < limit or status.outcome == TaskOutcome.SUCCEEDED:
        return ""
    if step.prompt.ends_itself:
        return f"it had not ended after {limit:g} s"
    if status.achieved_score is None:
        return f"no score was measured in {limit:g} s; give it more time, or only `seconds`"
    if _scores(step, status):
        return ""
    shortfall = f"it scored {status.achieved_score:.2f} after {limit:g} s, and needs {ending.score or DEFAULT_SCORE:g}"
    return "; ".join(filter(None, (shortfall, status.message)))


def _scores(step: Step, status: Status) -> bool:
    return status.achieved_score is not None and status.achieved_score >= (step.ending.score or DEFAULT_SCORE)
