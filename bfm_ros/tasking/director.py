"""Prompts in, offers and statuses out: all of task_node but ROS. `bfm rollout` runs the same one.

A prompt becomes a job. The job's task is inferred, the look-ahead vets it beside all else that would run, and the
ledger puts it on offer. From then on it is stepped, scored and watched until it ends.
"""

import logging
import math
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from bfm_ros.arrays import Array
from bfm_ros.errors import BfmError, PromptError
from bfm_ros.inference.task import Task
from bfm_ros.prompts.kinds import KINDS, CancelPrompt, CheckPrompt, HoldPrompt, Prompt
from bfm_ros.prompts.kinds.base import Context
from bfm_ros.prompts.reference import Part
from bfm_ros.prompts.scene import Scene
from bfm_ros.robot.limits import NO_LIMITS, Limits
from bfm_ros.robot.state import States
from bfm_ros.sim.engine import TaskEngine
from bfm_ros.tasking.job import Job
from bfm_ros.tasking.jobs import HoldJob, job_for
from bfm_ros.tasking.lease import Offer, Report
from bfm_ros.tasking.ledger import QUEUE_TIMEOUT, Ledger
from bfm_ros.tasking.look_ahead import LookAhead
from bfm_ros.tasking.observer import Observer
from bfm_ros.tasking.plan import Plan
from bfm_ros.tasking.reference_job import ReferenceJob
from bfm_ros.tasking.scoring import ScoreWindow
from bfm_ros.tasking.status import TaskOutcome, TaskState, describe_error
from bfm_ros.tasking.streams import Streams
from bfm_ros.tasking.wander import WanderCheck
from bfm_ros.tasking.worker import Inline, Work, Worker

MAX_CHECKS = 64  # that may wait for an answer
_MAX_ABANDONED = 3  # jobs in a row; the next is finished, so that a steady flow of prompts still moves the robot
_URGENT_REST = 0.02  # s between the steps that a stream's messages cause, so that a fast one builds no backlog
_FENCE_SLACK = 0.3  # m by which a robot past `max_radius` may move outward, as it stops or turns to come back

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Envelope:
    """What is known of a prompt beside its content."""

    tag: str = ""
    sent: float | None = None  # s on the director's clock
    never_expires: bool = False  # while it is queued
    publishers: tuple[str, ...] = ()  # of its topic, where several make one stream


class Director:
    """Use it from one thread.

    Args:
        engine: infers the tasks.
        sense: gives the robot as it is now.
        announce: is called with each job whose status has changed.
        send: is called with each offer.
        limits: the operator's.
        executors: one for inference and one for the look-ahead, of one thread each. By default `poll` does their work.
        wake: is called from those threads when `poll` has something to do.
        queue_timeout: s for which a prompt waits for the robot to become active.
        clock: steady, in s.
    """

    def __init__(
        self,
        engine: TaskEngine,
        sense: Callable[[], Scene],
        announce: Callable[[Job], None],
        send: Callable[[Offer], None],
        *,
        limits: Limits = NO_LIMITS,
        executors: tuple[Executor, Executor] | None = None,
        wake: Callable[[], None] = lambda: None,
        queue_timeout: float = QUEUE_TIMEOUT,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        inferring, looking = executors or (Inline(), Inline())
        self.ledger = Ledger(
            engine.bundle.model_id,
            announce,
            send,
            allow_floor=engine.allow_floor,
            queue_timeout=queue_timeout,
            clock=clock,
        )
        self.look_ahead = LookAhead(engine, limits, looking, wake, clock)
        self.inference = Worker(self._prepare_inference, self._take_inference, inferring, wake)
        self._vetting = Worker(self._prepare_vetting, self._take_vetting, looking, wake)
        self._engine = engine
        self._limits = limits
        self._clock = clock
        self._observer = Observer(engine.bundle, sense)
        self._streams = Streams()
        self._wander = WanderCheck(engine.bundle)
        self._scores = ScoreWindow(engine)
        self._abandoned = 0  # jobs in a row that were superseded while they were being worked on
        self._spared: Job | None = None  # from being superseded by newer jobs that are pending too
        self._fence = limits.max_radius  # m from the start, past which travel ends even if the look-ahead is behind
        self._last_step: float | None = None  # s on the robot's clock
        self._last_urgent_step = -math.inf  # s

    @property
    def plan(self) -> Plan:
        """Of the jobs that are on offer."""
        return Plan(self._engine, self.ledger.installed, self._limits)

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
        """Takes what the workers have done, and offers what has changed, or with `repeat` all."""
        self.inference.poll()
        for job in self.ledger.jobs:
            if job.awaits_vetting and not (
                self._vetting.has(job) or self._streams.must_wait(job.sender, self._clock())
            ):
                self._vetting.waiting.append(job)
        self._vetting.poll()
        self._watch()
        self.ledger.offer(*self.plan.commands, repeat)

    def on_report(self, report: Report, began: float) -> None:
        """`began` is when the report's epoch did, on the director's clock."""
        self._observer.on_report(report)
        self.ledger.on_report(report, began)
        self.poll()

    def on_snapshot(self, state: States, memory: Array, tick: int) -> None:
        """Takes the robot as the policy saw it. The arguments are those of `Observer.on_snapshot`."""
        if fault := self._observer.on_snapshot(state, memory, tick):
            self._end([job for job in self.ledger.jobs if job.needs_odometry], fault)
        if self._observer.distance > self._fence:
            travelling = [job for job in self.plan.jobs if job.permits.travel]
            self._end(travelling, f"the robot has gone past max_radius ({self._limits.max_radius:g} m)")
            self._fence = math.inf
        self._fence = min(self._fence, max(self._limits.max_radius, self._observer.distance) + _FENCE_SLACK)
        if fault := self._wander.update(self.plan, state, tick):
            suspects = self.plan.tasks or self.plan.jobs
            for job in suspects:
                self._streams.end_run(job.sender)
            self._end(suspects, f"taken back, because {fault}")

        for job in self.plan.jobs:
            try:
                job.replan(state, memory)
            except Exception as error:
                self._end([job], _reason(error))
        if self.ledger.installed and (seen := self._observer.scene.state):
            self._scores.add(seen)
        self.poll()

    def step(self, now: float) -> None:
        """Call it every `reference.PERIOD`, with the time in s on the robot's clock. Going back counts as no time."""
        seconds = 0.0 if self._last_step is None else max(0.0, now - self._last_step)
        self._last_step = now
        if self.ledger.installed:
            scene = self._observer.scene
            self._advance(scene, seconds)
            scored = self._scores.step(self.plan, scene, seconds)
            for job in self.plan.jobs:
                job.unwatched = self.look_ahead.is_behind
                self.ledger.restate(job, always=job in scored)
            self.poll()

    def shut_down(self, reason: str) -> None:
        """Fails every prompt that has not ended, and offers to stand."""
        for job in list(self.ledger.jobs):
            self.ledger.finish(job, TaskOutcome.FAILED, reason)
        self.poll()

    def summary(self) -> dict[str, str]:
        """The values of `bfm/task_summary`."""
        inferring = [job for job in self.ledger.jobs if job.state is TaskState.INFERRING]
        return {
            "instance": self.ledger.instance,
            "ids": " ".join(str(job.id) for job in self.ledger.jobs),
            "inferring": inferring[-1].prompt if inferring else "",
            "look_ahead": self.look_ahead.trouble,
            **self.plan.summary(),
        }

    # From a prompt to a job.

    def _cancel(self, tag: str) -> None:
        before = self.plan
        for job in [job for job in self.ledger.jobs if job.tag == tag]:
            self.ledger.finish(job, TaskOutcome.CANCELLED, "cancelled by its sender")
        for kind in KINDS:
            self._streams.forget((kind.keyword, tag))
        self._follow_up(before)

    def _hear_stream(self, prompt: Prompt, envelope: Envelope) -> Job | None:
        """A run of messages is one task. Once a stop or its wandering has ended it, the rest of it is ignored."""
        sent = self._clock() if envelope.sent is None else envelope.sent
        sender = (prompt.keyword, envelope.tag)
        stream = self._streams.of(sender, sent)
        shared = len(envelope.publishers) > 1
        continues = stream.hear(sent, prompt.idle, shared)
        job = next((job for job in self.ledger.jobs if job.streamed and job.sender == sender), None)
        if not isinstance(job, ReferenceJob):
            is_over = continues and (stream.is_over or self.ledger.precedes_stop(stream.began))
            if prompt.idle or is_over or self._clock() < stream.resumes:
                return None
            return self._admit(prompt, replace(envelope, sent=stream.began) if continues else envelope)
        if self.ledger.precedes_stop(sent):
            return None

        try:
            scene = self._observer.scene
            job.hear(prompt, prompt.resolve(Context(self._engine, scene, self.plan.rest, self._limits, sent)))
        except Exception as error:
            self.refuse(prompt.describe(), *sender, _reason(error))
            return None
        if shared and stream.alternates:
            names = " and ".join(envelope.publishers)
            job.reference.warning = f"{names} all publish it, and one's zeros undo another's speed; use a multiplexer"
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
            self._supersede_pending(job, spare_one=True)
            self._infer(job)
        return job

    def _job_for(self, prompt: Prompt, envelope: Envelope) -> Job:
        """Raises `PromptError` if the prompt means nothing to this model."""
        status: dict[str, Any] = {
            "prompt": prompt.describe(),
            "kind": prompt.keyword,
            "tag": envelope.tag,
            "streamed": prompt.streamed,
            "never_expires": envelope.never_expires,
        }
        if isinstance(prompt, CheckPrompt) and prompt.inner:
            if len(self.inference.waiting) + len(self._vetting.waiting) >= MAX_CHECKS:
                raise PromptError(f"{MAX_CHECKS} prompts are waiting to be checked, which is the limit")
            status["dry_run"] = True
            prompt = prompt.inner
        context = Context(self._engine, self._observer.scene, self.plan.rest, self._limits, self._clock())
        if isinstance(prompt, HoldPrompt):
            unheld = replace(context, rest=self._engine.bundle.robot.column("default"))
            return HoldJob(**status, wanted=prompt.wanted(unheld))
        return job_for(prompt.resolve(context), self._engine, status)

    def _supersede_pending(self, newer: Job, spare_one: bool = False) -> None:
        """Supersedes the older rivals that are not on offer yet, so a flood costs bounded memory."""
        for job in list(self.ledger.jobs):
            if job.revision or job.dry_run or newer.dry_run or job.id >= newer.id or not job.parts & newer.parts:
                continue
            in_hand = job in (self.inference.current, self._vetting.current)
            if in_hand and self._abandoned >= _MAX_ABANDONED:
                self._spared = job
            if not (spare_one and job is self._spared):
                self._abandoned += in_hand
                self.ledger.supersede(job, newer)

    # From a job to an offer.

    def _infer(self, job: Job) -> None:
        if not job.is_slow(self.plan.held_pose):
            self._take_inference(job, Inline().submit(self._prepare_inference(job), None))
        elif job not in self.inference.waiting:
            self.inference.waiting.append(job)

    def _prepare_inference(self, job: Job) -> Work[Task | None]:
        return partial(job.infer, self._engine, self._observer.start, self.plan.held_pose)

    def _take_inference(self, job: Job, result: Future[Task | None]) -> None:
        try:
            job.take(result.result())
        except Exception as error:
            self._end([job], _reason(error))
            return
        if job in self.ledger.installed:
            return
        alone = job.task if job.parts is Part.ALL else None
        if job.needs_vetting and not (alone and self.look_ahead.clears(alone, self._observer.present, self.plan.rest)):
            job.awaits_vetting = True
        else:
            self._start(job)

    def _prepare_vetting(self, job: Job) -> Work[str]:
        """A check is asked of a prompt alone, as a routine asks of steps that will run at another time."""
        job.awaits_vetting = False
        running = Plan(self._engine, [], self._limits) if job.dry_run else self.plan
        plan = running.fork().with_job(job.candidate(self._engine))
        return self.look_ahead.vet(plan, running.fork(), self._observer.present, self._observer.scene.place)

    def _take_vetting(self, job: Job, result: Future[str]) -> None:
        error = result.exception()
        objection = _reason(error) if error else result.result()
        if objection:
            self._streams.on_unsafe(job.sender, self._clock())
        job.on_vetted(objection)
        if job in self.ledger.installed:
            return
        if objection:
            self._end([job], objection)
        else:
            self._start(job)

    def _start(self, job: Job) -> None:
        """Puts a job on offer once its first step has worked, or answers a check."""
        before = self.plan
        plan = Plan(self._engine, [job], self._limits) if job.dry_run else before.with_job(job)
        present = self._observer.present or self.look_ahead.at_rest(plan, None, None)
        try:
            job.replan(present.state, present.memory)
            plan.steer(self._observer.scene)
        except Exception as error:
            self._end([job], _reason(error))
            return
        if job.dry_run:
            self.ledger.finish(job, TaskOutcome.SUCCEEDED, "; ".join(filter(None, ("it is accepted", job.caveat))))
            return
        self._abandoned = 0
        self._supersede_pending(job)
        if job.releases_hold:
            if before.hold:
                self.ledger.finish(before.hold, TaskOutcome.CANCELLED, f"released by prompt {job.id}")
            self.ledger.finish(job, TaskOutcome.SUCCEEDED, "the upper body is free")
        else:
            job.touch()
            self.ledger.install(job)
        self._follow_up(before)

    # While it runs.

    def _advance(self, scene: Scene, seconds: float) -> None:
        before = self.plan
        for job, end in before.step(scene, seconds).items():
            if end.success:
                self.ledger.finish(job, TaskOutcome.SUCCEEDED, end.reason)
            else:
                self._fail(job, end.reason)
        self._keep_final_poses(job for job in before.references if job.outcome is TaskOutcome.SUCCEEDED)

    def _watch(self) -> None:
        """Takes back the latest change that can have caused what the look-ahead has found."""
        plan = self.plan
        try:
            look = self.look_ahead.poll(plan, self._observer.present)
        except Exception as error:
            self._end(plan.jobs, f"the look-ahead failed: {_reason(error)}")
            return
        if not look or [job.id for job in look.jobs] != [job.id for job in plan.jobs]:
            return
        if not look.hazard:
            for job, copy in zip(plan.jobs, look.jobs, strict=True):
                job.on_cleared(copy)
            return
        suspects = [job for job in plan.jobs if job.parts & look.hazard.parts] or plan.jobs
        job = max(suspects, key=lambda job: job.changed)
        self._streams.on_unsafe(job.sender, self._clock())
        if not job.go_back(look.hazard.foretold):
            self._end([job], f"taken back, because {look.hazard.foretold}")

    def _end(self, jobs: Iterable[Job], reason: str) -> None:
        """Fails those that are on offer, and refuses the others."""
        hold = self.plan.hold
        for job in jobs:
            if job in self.ledger.installed:
                self._fail(job, reason)
            else:
                self.ledger.refuse(job, reason)
        self._take_up_hold(hold)
        self._advance(self._observer.scene, 0.0)  # the references that are left must not keep the task that they shared

    def _fail(self, job: Job, reason: str) -> None:
        self.ledger.finish(job, TaskOutcome.FAILED, reason)
        if isinstance(job, ReferenceJob) and job.streamed:
            self._streams.suspend(job.sender, self._clock() + job.reference.recovery_time)

    def _follow_up(self, before: Plan) -> None:
        self._take_up_hold(before.hold)
        self._keep_final_poses(job for job in before.references if job.state.final)

    def _take_up_hold(self, former: Job | None) -> None:
        """Another hold than the `former` changes the rest pose of every reward and goal."""
        if self.plan.hold is not former:
            self.inference.restart()
            for job in list(self.ledger.jobs):
                if job.takes_rest_pose and job.task:
                    self._infer(job)

    def _keep_final_poses(self, ended: Iterable[ReferenceJob]) -> None:
        """A motion that was sent with `hold` leaves its joints where it ended. That takes no slow inference."""
        for job in ended:
            if job.reference.final_hold:
                pose = self.plan.rest.copy()
                pose[list(job.reference.final_hold)] = list(job.reference.final_hold.values())
                name = f"{HoldPrompt.keyword}: the end of prompt {job.id}"
                self._start(self.ledger.open(HoldJob(name, HoldPrompt.keyword, task=self._engine.steer(pose))))


def _reason(error: BaseException) -> str:
    if not isinstance(error, BfmError):
        _log.error("a prompt raised an error", exc_info=error)
    return describe_error(error)
