"""Prompts in, offers and statuses out: all of task_node but ROS. `bfm rollout` runs the same one."""

import logging
import math
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import BfmError, PromptError
from bfm_ros.inference.task import Start, Task
from bfm_ros.prompts.kinds import KINDS, CancelPrompt, CheckPrompt, HoldPrompt, Prompt
from bfm_ros.prompts.kinds.base import Context
from bfm_ros.prompts.reference import Part
from bfm_ros.prompts.scene import Scene
from bfm_ros.robot.state import States
from bfm_ros.sim.engine import TaskEngine
from bfm_ros.tasking.jobs import SCORE_WINDOW, HoldJob, Job, ReferenceJob, job_for
from bfm_ros.tasking.lease import Offer, Report
from bfm_ros.tasking.ledger import QUEUE_TIMEOUT, Ledger
from bfm_ros.tasking.plan import Plan
from bfm_ros.tasking.status import TaskOutcome, TaskState, describe_error
from bfm_ros.tasking.streams import Streams
from bfm_ros.tasking.worker import Inline, Work, Worker

MAX_CHECKS = 64  # that may wait for inference
_MAX_ABANDONED = 3  # inferences in a row; the next is finished, so that a steady flow of prompts still moves the robot
_URGENT_REST = 0.02  # s between the steps that a stream's messages cause, so that a fast one builds no backlog

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Envelope:
    """What is known of a prompt beside its content."""

    tag: str = ""
    sent: float | None = None  # s on the director's clock
    never_expires: bool = False  # while it is queued
    publishers: tuple[str, ...] = ()  # of its topic, where several make one stream


class Director:
    """Use it from one thread. `observe` gives the robot as it is now, and `clock` is steady, in s.

    Inference runs on `executor`, which calls `wake` when `poll` has something to do. By default `poll` does it.
    """

    def __init__(
        self,
        engine: TaskEngine,
        observe: Callable[[], Scene],
        announce: Callable[[Job], None],
        send: Callable[[Offer], None],
        *,
        executor: Executor | None = None,
        wake: Callable[[], None] = lambda: None,
        queue_timeout: float = QUEUE_TIMEOUT,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.ledger = Ledger(
            engine.bundle.model_id,
            announce,
            send,
            allow_floor=engine.allow_floor,
            queue_timeout=queue_timeout,
            clock=clock,
        )
        self.inference = Worker(self._prepare_inference, self._take_inference, executor or Inline(), wake)
        self._engine = engine
        self._observe = observe
        self._clock = clock
        self._streams = Streams()
        self._memory: Array | None = None  # the policy's (1, memory_size), while the robot is active
        self._abandoned = 0  # jobs in a row that were superseded while they were being worked on
        self._last_step: float | None = None  # s on the robot's clock
        self._last_urgent_step = -math.inf  # s
        self._window: list[States] = []  # the robot's states since the last scores
        self._window_seconds = 0.0
        self._was_settling = False

    @property
    def plan(self) -> Plan:
        """Of the jobs that are on offer."""
        return Plan(self._engine, self.ledger.installed)

    def submit(self, prompt: Prompt, envelope: Envelope | None = None) -> Job | None:
        """Takes any prompt. A cancel, and a message that only continues a stream, get no job of their own."""
        envelope = envelope or Envelope()
        job = None
        if prompt.keyword == CancelPrompt.keyword and envelope.tag:
            self._cancel(envelope.tag)
        elif prompt.streamed:
            job = self._hear_stream(prompt, envelope)
        else:
            job = self._admit(prompt, envelope)
        self.poll()
        return job

    def refuse(self, description: str, kind: str, tag: str, reason: str) -> Job:
        """Takes a message that cannot run."""
        job = self.ledger.open(Job(description, kind, tag))
        self.ledger.refuse(job, reason)
        return job

    def poll(self, repeat: bool = False) -> None:
        """Installs what has been inferred, and offers what has changed, or with `repeat` all."""
        self.inference.poll()
        self.ledger.offer(*self.plan.commands, repeat)

    def on_report(self, report: Report, began: float) -> None:
        """`began` is when the report's epoch did, on the director's clock."""
        if not report.active:
            self._memory = None
        self.ledger.on_report(report, began)
        self.poll()

    def on_snapshot(self, state: States, memory: Array) -> None:
        """Takes the robot as the policy sees it, and the policy's memory (1, memory_size)."""
        self._memory = memory
        for job in self.plan.jobs:
            try:
                job.replan(state, memory)
            except Exception as error:
                self._fail(job, error)
        if self.ledger.installed and (seen := self._observe().state):
            self._window.append(seen)
        self.poll()

    def step(self, now: float) -> None:
        """Call it every `reference.PERIOD`, with the time in s on the robot's clock. Going back counts as no time."""
        seconds = 0.0 if self._last_step is None else max(0.0, now - self._last_step)
        self._last_step = now
        if self.ledger.installed:
            scene = self._observe()
            self._advance(scene, seconds)
            self._score(scene, seconds)
            self.poll()

    def shut_down(self, reason: str) -> None:
        """Fails every prompt that has not ended, and offers to stand."""
        for job in list(self.ledger.jobs):
            self.ledger.finish(job, TaskOutcome.FAILED, reason)
        self.poll()

    def summary(self) -> dict[str, str]:
        """The values of `bfm/task_summary`."""
        plan = self.plan
        running = [job for job in plan.tasks if job.state is TaskState.RUNNING]
        inferring = [job for job in self.ledger.jobs if job.state is TaskState.INFERRING]
        values = {
            "instance": self.ledger.instance,
            "ids": " ".join(str(job.id) for job in self.ledger.jobs),
            "id": str(running[-1].id) if running else "",
            "prompt": running[-1].prompt if running else "",
            "held": plan.hold.prompt.removeprefix(f"{HoldPrompt.keyword}: ") if plan.hold else "",
            "inferring": inferring[-1].prompt if inferring else "",
            **dict.fromkeys(("place", "goal", "left_hand", "right_hand"), ""),
        }
        for job in plan.tasks:
            values |= job.target()
        return values

    def _cancel(self, tag: str) -> None:
        before = self.plan
        for job in [job for job in self.ledger.jobs if job.tag == tag]:
            self.ledger.finish(job, TaskOutcome.CANCELLED, "cancelled by its sender")
        for kind in KINDS:
            self._streams.forget((kind.keyword, tag))
        self._follow_up(before)

    def _hear_stream(self, prompt: Prompt, envelope: Envelope) -> Job | None:
        """A run of messages is one task. Once a stop has ended it, the rest of the run is ignored."""
        sent = self._clock() if envelope.sent is None else envelope.sent
        key = (prompt.keyword, envelope.tag)
        stream = self._streams.of(key, sent)
        shared = len(envelope.publishers) > 1
        continues = stream.hear(sent, prompt.idle, shared)
        job = next((job for job in self.plan.references if (job.kind, job.tag) == key), None)
        if job is None:
            if prompt.idle or (continues and self.ledger.precedes_stop(stream.began)):
                return None
            return self._admit(prompt, replace(envelope, sent=stream.began) if continues else envelope)
        if self.ledger.precedes_stop(sent):
            return None

        try:
            scene = self._observe()
            job.reference.update(prompt.resolve(Context(self._engine, scene, self.plan.rest)))
        except Exception as error:
            self.refuse(prompt.describe(), *key, _reason(error))
            return None
        if shared and stream.alternates:
            names = " and ".join(envelope.publishers)
            job.reference.warning = f"{names} all publish it, and one's zeros undo another's speed; use a multiplexer"
        job.prompt = prompt.describe()
        job.silence = 0.0
        if job.reference.urgent and self._clock() - self._last_urgent_step >= _URGENT_REST:
            self._advance(scene, 0.0)
            self._last_urgent_step = self._clock()
        return None

    def _admit(self, prompt: Prompt, envelope: Envelope) -> Job:
        try:
            job = self._job_for(prompt, envelope)
        except Exception as error:
            return self.refuse(prompt.describe(), prompt.keyword, envelope.tag, _reason(error))
        if not self.ledger.open(job, envelope.sent).state.final:
            self._infer(job)
        return job

    def _job_for(self, prompt: Prompt, envelope: Envelope) -> Job:
        """Raises `PromptError` if the prompt means nothing to this model."""
        status: dict[str, Any] = {
            "prompt": prompt.describe(),
            "kind": prompt.keyword,
            "tag": envelope.tag,
            "never_expires": envelope.never_expires,
        }
        if isinstance(prompt, CheckPrompt) and prompt.inner:
            if len(self.inference.waiting) >= MAX_CHECKS:
                raise PromptError(f"{MAX_CHECKS} prompts are waiting to be checked, which is the limit")
            status["dry_run"] = True
            prompt = prompt.inner
        if isinstance(prompt, HoldPrompt):
            context = Context(self._engine, self._observe(), self._engine.bundle.robot.column("default"))
            return HoldJob(**status, wanted=prompt.wanted(context))
        return job_for(prompt.resolve(Context(self._engine, self._observe(), self.plan.rest)), self._engine, status)

    def _infer(self, job: Job) -> None:
        if not job.is_slow(self._held_pose()):
            self._take_inference(job, Inline().submit(self._prepare_inference(job), None))
        elif job not in self.inference.waiting:
            self._supersede_pending(job, spare_one=True)
            self.inference.waiting.append(job)

    def _prepare_inference(self, job: Job) -> Work[Task | None]:
        return partial(job.infer, self._engine, self._present(), self._held_pose())

    def _take_inference(self, job: Job, result: Future[Task | None]) -> None:
        try:
            if (task := result.result()) is not job.task:
                job.task = task
                job.running = 0.0
            if job not in self.ledger.installed:
                self._abandoned = 0
                self._start(job)
        except Exception as error:
            self._fail(job, error)

    def _start(self, job: Job) -> None:
        """Puts a job on offer once its first step has worked, or answers a check."""
        before = self.plan
        start = self._present()
        if start:
            job.replan(start.state, start.memory[None])
        else:
            memory = np.zeros((1, self._engine.bundle.manifest.memory_size), np.float32)
            job.replan(self._engine.bundle.kinematics.standing(before.rest), memory)
        (Plan(self._engine, [job]) if job.dry_run else before.with_job(job)).steer(self._observe())
        if job.dry_run:
            self.ledger.finish(job, TaskOutcome.SUCCEEDED, "; ".join(filter(None, ("it is accepted", job.caveat))))
            return
        self._supersede_pending(job)
        if job.command is not None:
            self.ledger.install(job)
        else:  # an empty hold
            if before.hold:
                self.ledger.finish(before.hold, TaskOutcome.CANCELLED, f"released by prompt {job.id}")
            self.ledger.finish(job, TaskOutcome.SUCCEEDED, "the upper body is free")
        self._follow_up(before)

    def _fail(self, job: Job, error: Exception) -> None:
        if job in self.ledger.installed:
            self.ledger.finish(job, TaskOutcome.FAILED, _reason(error))
        else:
            self.ledger.refuse(job, _reason(error))

    def _advance(self, scene: Scene, seconds: float) -> None:
        before = self.plan
        ended = before.step(scene, seconds)
        for job, end in ended.items():
            self.ledger.finish(job, TaskOutcome.SUCCEEDED if end.success else TaskOutcome.FAILED, end.reason)
        self._keep_final_poses(job for job in before.references if job.outcome is TaskOutcome.SUCCEEDED)

    def _score(self, scene: Scene, seconds: float) -> None:
        """Announces each running job once in every `SCORE_WINDOW`, and at once when it gains or loses a warning."""
        self._window_seconds += seconds
        self._was_settling |= bool(self.ledger.report and self.ledger.report.settling)
        due = self._window_seconds > SCORE_WINDOW - seconds / 2
        plan = self.plan
        for job in plan.jobs:
            scored = due and job.state is TaskState.RUNNING
            if scored:
                job.score(self._engine, self._window, scene, self._was_settling)
            if job is plan.hold and any(other.task and other.parts & Part.UPPER_BODY for other in plan.tasks):
                job.complaint = ""  # another job may have taken an arm from it
            self.ledger.restate(job, always=scored and job.achieved_score is not None)
        if due:
            self._window = []
            self._window_seconds = 0.0
            self._was_settling = False

    def _follow_up(self, before: Plan) -> None:
        """After jobs have ended or started: a new hold changes the rest pose of every reward and goal."""
        if self.plan.hold is not before.hold:
            self.inference.restart()
            for job in self.plan.tasks:
                self._infer(job)
        self._keep_final_poses(job for job in before.references if job.state.final)

    def _supersede_pending(self, newer: Job, spare_one: bool = False) -> None:
        """Supersedes the older rivals that are not on offer yet, so a flood costs bounded memory."""
        for job in list(self.ledger.jobs):
            if job.revision or job.dry_run or newer.dry_run or job.id >= newer.id or not job.parts & newer.parts:
                continue
            if job is self.inference.current:
                if spare_one and self._abandoned >= _MAX_ABANDONED:
                    continue
                self._abandoned += 1
            self.ledger.supersede(job, newer)

    def _keep_final_poses(self, ended: Iterable[ReferenceJob]) -> None:
        """A motion that was sent with `hold` leaves its joints where it ended. That takes no slow inference."""
        for job in ended:
            if job.reference.final_hold:
                angles = dict(zip(self._engine.bundle.robot.joint_names, self.plan.rest, strict=True))
                task = self._engine.steer(np.array([*(angles | job.reference.final_hold).values()]))
                hold = HoldJob(f"{HoldPrompt.keyword}: the end of prompt {job.id}", HoldPrompt.keyword, task=task)
                self._start(self.ledger.open(hold))

    def _held_pose(self) -> Array | None:
        held = self.plan.held
        return held.pose if held else None

    def _present(self) -> Start | None:
        """Where a rehearsal starts, if the robot is active and is being heard."""
        state = self._observe().state
        return None if state is None or self._memory is None else Start(state, self._memory[0])


def _reason(error: Exception) -> str:
    if not isinstance(error, BfmError):
        _log.error("a prompt raised an error", exc_info=error)
    return describe_error(error)
