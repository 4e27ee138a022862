"""The one record of which prompts are running and what became of every other, and task_node's side of the lease.

It keeps two promises. Nothing that was sent before a stop is offered after it, and every job gets exactly one final
state.
"""

import itertools
import math
import time
import uuid
from collections.abc import Callable

from bfm_ros.prompts.reference import Part
from bfm_ros.tasking.job import Job
from bfm_ros.tasking.lease import STARTED, Offer, Pursue, Report
from bfm_ros.tasking.status import TaskOutcome, TaskState

QUEUE_TIMEOUT = 10.0  # s for which a prompt waits for the robot to become active

_UNHEARD = "policy_node does not answer"
_INACTIVE = "it will run when the robot is active"


class Ledger:
    """Calls `announce` when a job changes state, and `send` with each offer. Times are in s on `clock`."""

    def __init__(
        self,
        model_id: str,
        announce: Callable[[Job], None],
        send: Callable[[Offer], None],
        *,
        allow_floor: bool = False,
        queue_timeout: float = QUEUE_TIMEOUT,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.instance = uuid.uuid4().hex[:12]  # tells this ledger's ids and offers from another's
        self.jobs: list[Job] = []  # those without a final state, oldest first
        self.installed: list[Job] = []  # those of them that are on offer
        self.report: Report | None = None  # the latest
        self._model_id = model_id
        self._announce = announce
        self._send = send
        self._allow_floor = allow_floor
        self._queue_timeout = queue_timeout
        self._clock = clock
        self._ids = itertools.count(1)
        self._revision = 0  # rises whenever `installed` changes
        self._last_stop = -math.inf
        self._last_offer: Offer | None = None

    def open(self, job: Job, sent: float | None = None) -> Job:
        """Records the job of a prompt that was `sent` then, and ends it if the robot has been stopped since.

        If that time is unknown, the prompt must have arrived after the latest report, and the next stop cancels it.
        """
        job.id = next(self._ids)
        job.received = self._clock()
        job.sent = -math.inf if sent is None else sent
        self.jobs.append(job)
        if self.report and sent is not None and self.precedes_stop(sent):
            self._stop(job, self.report)
        return job

    def precedes_stop(self, moment: float) -> bool:
        """Whether policy_node has ended the robot's task since then."""
        return moment <= self._last_stop

    def install(self, job: Job) -> None:
        """Puts a job on offer in place of those that need the same parts, unless it has ended, or one is newer."""
        rivals = [other for other in self.installed if other.parts & job.parts]
        if newer := [rival for rival in rivals if rival.id > job.id]:
            self.supersede(job, newer[-1])
        if job.state.final:
            return
        for rival in rivals:
            self.supersede(rival, job)
        self._revision += 1
        job.revision = self._revision
        self.installed.append(job)
        self._settle(job)

    def refuse(self, job: Job, reason: str) -> None:
        """Ends a job that never ran."""
        self._close(job, TaskState.REFUSED, reason)

    def supersede(self, job: Job, newer: Job) -> None:
        """Ends a job in favour of another."""
        self._close(job, TaskState.SUPERSEDED, f"by prompt {newer.id}")

    def finish(self, job: Job, outcome: TaskOutcome, reason: str) -> None:
        """Ends a job as done."""
        self._close(job, TaskState.DONE, reason, outcome)

    def restate(self, job: Job, always: bool) -> None:
        """Announces a job again if it has gained or lost a warning, or `always`."""
        if job.state is not TaskState.INFERRING and (always or job.warned != bool(job.warning)):
            self._move(job, job.state, job.reason)

    def offer(self, task: list[float] | Pursue | None, held: list[float] | None, repeat: bool = False) -> None:
        """Offers what the installed jobs ask for, if that has changed or is to be repeated.

        With nothing installed, it offers to stand until policy_node has taken that.
        """
        key = f"{self.instance}-{self._revision}"
        if not self.report or not self._revision or (not self.installed and self.report.key == key):
            return
        offer = Offer(
            model_id=self._model_id,
            epoch=self.report.epoch,
            key=key,
            label="; ".join(job.prompt for job in self.installed),
            task=task,
            held=held,
            allow_floor=self._allow_floor,
        )
        if repeat or offer != self._last_offer:
            self._last_offer = offer
            self._send(offer)

    def on_report(self, report: Report, began: float) -> None:
        """`began` is when the report's epoch did, on this ledger's clock."""
        previous = self.report
        self.report = report
        if previous is None and report.cause != STARTED:
            self._end_epoch(report, began, lambda job: job.never_expires)
        elif previous and previous.epoch != report.epoch:
            keeps_hold = previous.hold_epoch == report.hold_epoch
            self._end_epoch(report, began, lambda job: keeps_hold and _is_running_hold(job))
        for job in list(self.installed):
            self._settle(job)

    def on_silence(self) -> None:
        """policy_node has not answered for a while, so nothing is known to run."""
        for job in self.installed:
            self._queue(job, _UNHEARD)

    def expire(self) -> None:
        """Ends what has been queued for so long that nobody expects it to start."""
        for job in list(self.installed):
            waited = self._clock() - job.queued
            if job.state is TaskState.QUEUED and not job.never_expires and waited > self._queue_timeout:
                cause = _UNHEARD if job.reason == _UNHEARD else "the robot was not started"
                reason = f"it expired after {self._queue_timeout:g} s, because {cause}; send it again"
                self.finish(job, TaskOutcome.FAILED, reason)

    def _end_epoch(self, report: Report, began: float, is_spared: Callable[[Job], bool]) -> None:
        self._last_stop = max(self._last_stop, began)
        for job in list(self.jobs):
            if not is_spared(job) and (job.state is TaskState.RUNNING or self.precedes_stop(job.sent)):
                self._stop(job, report)

    def _stop(self, job: Job, report: Report) -> None:
        self.finish(job, TaskOutcome.FAILED if report.failed else TaskOutcome.CANCELLED, report.cause)

    def _settle(self, job: Job) -> None:
        report = self.report
        if not report:
            self._queue(job, _UNHEARD)
            return
        instance, _, revision = report.key.partition("-")
        answered = instance == self.instance and int(revision) >= job.revision
        if answered and report.refusal and job.state is TaskState.RUNNING:
            self.finish(job, TaskOutcome.FAILED, report.refusal)
        elif answered and report.refusal:
            self.refuse(job, report.refusal)
        elif not report.active:
            self._queue(job, _INACTIVE)
        elif answered and job.state is not TaskState.RUNNING:
            self._move(job, TaskState.RUNNING, "")

    def _queue(self, job: Job, reason: str) -> None:
        if job.state is TaskState.QUEUED:
            job.reason = reason
        else:
            job.queued = self._clock()
            self._move(job, TaskState.QUEUED, reason)

    def _close(self, job: Job, state: TaskState, reason: str, outcome: TaskOutcome | None = None) -> None:
        if job.state.final:
            return
        self.jobs.remove(job)
        if job in self.installed:
            self.installed.remove(job)
            self._revision += 1
        job.outcome = outcome
        self._move(job, state, reason)

    def _move(self, job: Job, state: TaskState, reason: str) -> None:
        job.state = state
        job.reason = reason
        job.warned = bool(job.warning)
        self._announce(job)


def _is_running_hold(job: Job) -> bool:
    return job.parts is Part.REST_POSE and job.state is TaskState.RUNNING
