"""task_node's side of the lease: which prompt is the task, and what became of every other."""

import itertools
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from bfm_ros.control.lease import Offer, Report
from bfm_ros.inference.engine import Task

State = Literal["inferring", "queued", "running", "superseded", "done", "refused"]


@dataclass
class Ticket:
    """One prompt's progress. Every state after `inferring` is announced."""

    id: int
    prompt: str
    epoch: str | None  # None until policy_node is first heard
    state: State = "inferring"
    reason: str = ""
    task: Task | None = None
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    received: float = field(default_factory=time.monotonic)


class Ledger:
    def __init__(self, model_id: str, announce: Callable[[Ticket], None]) -> None:
        self._model_id, self._announce = model_id, announce
        self._ids = itertools.count(1)
        self._report: Report | None = None
        self._first_epoch: str | None = None
        self.current: Ticket | None = None

    def open(self, prompt: str) -> Ticket:
        return Ticket(next(self._ids), prompt, self._report.epoch if self._report else None)

    def close(self, ticket: Ticket, state: State, reason: str) -> None:
        if ticket is self.current:
            self.current = None
        self._move(ticket, state, reason)

    def install(self, ticket: Ticket, task: Task) -> None:
        """Makes an inferred task the one on offer."""
        if self.current:
            self.close(self.current, "superseded", f"by prompt {ticket.id}")
        self.current, ticket.task = ticket, task
        self._settle()

    def on_report(self, report: Report) -> None:
        self._report, self._first_epoch = report, self._first_epoch or report.epoch
        self._settle()

    def on_silence(self) -> None:
        """policy_node has not answered for a while, so nothing is known to run."""
        if self.current and self.current.state != "queued":
            self._move(self.current, "queued", "policy_node does not answer")

    def offer(self) -> Offer | None:
        ticket = self.current
        if not (ticket and ticket.task and ticket.epoch):
            return None
        context = ticket.task.context.tolist()
        return Offer(model_id=self._model_id, epoch=ticket.epoch, key=ticket.key, label=ticket.prompt, context=context)

    def _settle(self) -> None:
        ticket, report = self.current, self._report
        if not ticket:
            return
        if not report:
            self.on_silence()
            return
        ticket.epoch = ticket.epoch or self._first_epoch
        if ticket.epoch != report.epoch:
            self.close(ticket, "done", report.cause)
        elif report.key == ticket.key and report.refusal:
            self.close(ticket, "refused", report.refusal)
        elif not report.active and ticket.state != "queued":
            self._move(ticket, "queued", "it will run when the robot is active")
        elif report.active and report.key == ticket.key and ticket.state != "running":
            self._move(ticket, "running", "")

    def _move(self, ticket: Ticket, state: State, reason: str) -> None:
        ticket.state, ticket.reason = state, reason
        self._announce(ticket)
