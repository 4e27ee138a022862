"""Prompts in, offers and statuses out: all of task_node but ROS. `bfm rollout` runs the same one."""

import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import BfmError, PromptError
from bfm_ros.inference.engine import Inference, Start, Task
from bfm_ros.inference.pursuit import Pursuit
from bfm_ros.model.networks import OutcomeNetworks
from bfm_ros.prompts.goal import Goal
from bfm_ros.prompts.kinds import KINDS, CancelPrompt, CheckPrompt, GoalPrompt, HoldPrompt, Prompt
from bfm_ros.prompts.kinds.base import Context, Resolved, Vector
from bfm_ros.prompts.reference import Reference
from bfm_ros.prompts.reward import Reward
from bfm_ros.prompts.scene import Scene
from bfm_ros.prompts.utility import Utility
from bfm_ros.robot.state import States
from bfm_ros.tasking.jobs import Following, Holding, Job, Pursuing, Steady
from bfm_ros.tasking.lease import Offer, Report
from bfm_ros.tasking.ledger import QUEUE_TIMEOUT, Ledger
from bfm_ros.tasking.referee import Referee
from bfm_ros.tasking.solver import Request, Solver, Work
from bfm_ros.tasking.stage import Stage, describe_error
from bfm_ros.tasking.streams import Streams
from bfm_ros.tasking.ticket import TaskOutcome, TaskState, Ticket

MAX_CHECKS = 64  # that may wait for inference
_MAX_ABANDONED = 3  # inferences in a row; the next is finished, so that a steady flow of prompts still moves the robot
_URGENT_REST = 0.02  # s between the steps that a stream's messages cause, so that a fast one builds no backlog

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Envelope:
    """What is known of a prompt beside its content."""

    tag: str = ""
    sent: float | None = None  # s on the director's clock
    patient: bool = False  # it never expires while it is queued
    publishers: tuple[str, ...] = ()  # of its topic, where several make one stream


class Director:
    """Use it from one thread. `look` gives the robot as it is now, and `clock` is steady, in s."""

    def __init__(
        self,
        engine: Inference,
        look: Callable[[], Scene],
        announce: Callable[[Ticket], None],
        send: Callable[[Offer], None],
        *,
        solver: Solver | None = None,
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
        self.stage = Stage(engine, self.ledger)
        self._engine = engine
        self._look = look
        self._clock = clock
        self._solver = solver or Solver()
        self._referee = Referee(engine, self.stage, announce)
        self._streams = Streams()
        self._outcome_networks = OutcomeNetworks(engine.bundle, engine.device) if engine.bundle.manifest.gdsf else None
        self._memory: Array | None = None  # the policy's (1, memory_size), while the robot is active
        self._last_step: float | None = None  # s on the robot's clock
        self._last_urgent_step = -math.inf  # s

    def submit(self, prompt: Prompt, envelope: Envelope | None = None) -> Ticket | None:
        """Takes any prompt. A cancel, and a message that only continues a stream, get no ticket of their own."""
        envelope = envelope or Envelope()
        ticket = None
        if isinstance(prompt, CancelPrompt) and envelope.tag:
            self._cancel(envelope.tag)
        elif prompt.streamed:
            ticket = self._hear_stream(prompt, envelope)
        else:
            ticket = self._admit(prompt, envelope)
        self.poll()
        return ticket

    def refuse(self, description: str, kind: str, tag: str, reason: str) -> None:
        """Takes a message that is no prompt."""
        self.ledger.refuse(self.ledger.open(description, kind, tag), reason)

    def poll(self) -> None:
        """Installs what has been inferred, and offers what has changed."""
        self._solver.poll()
        self.stage.offer()

    def on_report(self, report: Report, began: float) -> None:
        """`began` is when the report's epoch did, on the director's clock."""
        if not report.active:
            self._memory = None
        self.ledger.on_report(report, began)
        self.poll()

    def on_snapshot(self, state: States, memory: Array) -> None:
        """Takes the robot as the policy sees it, and the policy's memory (1, memory_size)."""
        self._memory = memory
        self.stage.replan(state, memory)
        if self.stage.jobs and (seen := self._look().state):
            self._referee.watch(seen)
        self.poll()

    def step(self, now: float) -> None:
        """Call it every `reference.PERIOD`, with the time in s on the robot's clock. Going back counts as no time."""
        seconds = 0.0 if self._last_step is None else max(0.0, now - self._last_step)
        self._last_step = now
        if not self.stage.jobs:
            return
        scene = self._look()
        before = self.stage.tasks
        self.stage.step(scene, seconds)
        self._keep_final_poses([job for job in before if job.ticket.outcome is TaskOutcome.SUCCEEDED])
        self._referee.step(scene, seconds, settling=bool(self.ledger.report and self.ledger.report.settling))
        self.poll()

    def shut_down(self, reason: str) -> None:
        """Fails every prompt that has not ended, and offers to stand."""
        for ticket in list(self.ledger.tickets):
            self.ledger.finish(ticket, TaskOutcome.FAILED, reason)
        self.poll()

    def summary(self) -> dict[str, str]:
        """The values of `bfm/task_summary`."""
        running = [job.ticket for job in self.stage.tasks if job.ticket.state is TaskState.RUNNING]
        hold = self.stage.hold
        inferring = [ticket for ticket in self.ledger.tickets if ticket.state is TaskState.INFERRING]
        values = {
            "instance": self.ledger.instance,
            "ids": " ".join(str(ticket.id) for ticket in self.ledger.tickets),
            "id": str(running[-1].id) if running else "",
            "prompt": running[-1].prompt if running else "",
            "held": hold.ticket.prompt.removeprefix(f"{HoldPrompt.keyword}: ") if hold else "",
            "inferring": inferring[-1].prompt if inferring else "",
            **dict.fromkeys(("place", "goal", "left_hand", "right_hand"), ""),
        }
        for job in self.stage.tasks:
            if isinstance(job, Following):
                values |= job.reference.target()
            elif isinstance(job, Steady) and isinstance(job.checked, Goal):
                angles = job.checked.state.joint_pos[0].round(4).tolist()
                values["goal"] = GoalPrompt(tuple(self._engine.bundle.robot.joint_names), tuple(angles)).text
        return values

    def _cancel(self, tag: str) -> None:
        before = self.stage.tasks
        hold = self.stage.hold
        for ticket in [ticket for ticket in self.ledger.tickets if ticket.tag == tag]:
            self.ledger.finish(ticket, TaskOutcome.CANCELLED, "cancelled by its sender")
        for kind in KINDS:
            self._streams.forget((kind.keyword, tag))
        if hold is not self.stage.hold:
            self._infer_again()
        self._keep_final_poses([job for job in before if job.ticket.state.final])

    def _hear_stream(self, prompt: Prompt, envelope: Envelope) -> Ticket | None:
        """A run of messages is one task. Once a stop has ended it, the rest of the run is ignored."""
        sent = self._clock() if envelope.sent is None else envelope.sent
        key = (prompt.keyword, envelope.tag)
        stream = self._streams.of(key, sent)
        shared = len(envelope.publishers) > 1
        continues = stream.hear(sent, prompt.idle, shared)
        job = next((job for job in self.stage.tasks if (job.ticket.kind, job.ticket.tag) == key), None)
        if not isinstance(job, Following):
            if prompt.idle or (continues and self.ledger.precedes_stop(stream.began)):
                return None
            return self._admit(prompt, replace(envelope, sent=stream.began) if continues else envelope)
        if self.ledger.precedes_stop(sent):
            return None

        try:
            scene = self._look()
            newer = prompt.resolve(Context(self._engine, scene, self.stage.rest))
            assert isinstance(newer, Reference)
            job.reference.update(newer)
        except Exception as error:
            self.refuse(prompt.describe(), *key, _reason(error))
            return None
        if shared and stream.alternates:
            names = " and ".join(envelope.publishers)
            job.reference.warning = f"{names} all publish it, and one's zeros undo another's speed; use a multiplexer"
        job.ticket.prompt = prompt.describe()
        job.silence = 0.0
        if job.reference.urgent and self._clock() - self._last_urgent_step >= _URGENT_REST:
            self.stage.step(scene, 0.0)
            self._last_urgent_step = self._clock()
        return None

    def _admit(self, prompt: Prompt, envelope: Envelope) -> Ticket:
        ticket = self.ledger.open(prompt.describe(), prompt.keyword, envelope.tag, envelope.sent, envelope.patient)
        if ticket.state.final:
            return ticket
        try:
            if isinstance(prompt, CancelPrompt):
                raise PromptError(f"a cancel needs the tag of what it ends, as in '{prompt.example}'")
            if isinstance(prompt, HoldPrompt) and prompt.inner is None:
                self._release(ticket)
            elif isinstance(prompt, CheckPrompt):
                self._check(ticket, prompt)
            elif isinstance(prompt, HoldPrompt):
                self._hold(ticket, prompt)
            else:
                self._start(ticket, prompt.resolve(Context(self._engine, self._look(), self.stage.rest)))
        except Exception as error:
            self.ledger.refuse(ticket, _reason(error))
        return ticket

    def _start(self, ticket: Ticket, checked: Resolved) -> None:
        if not isinstance(checked, Reward | Goal):
            self._install(self._job(ticket, checked))
        elif isinstance(checked, Reward) and checked.is_stand and not self.stage.hold:
            self._install(Steady(ticket, self._engine.solve(checked), checked))  # it takes no time, and must not wait
        else:
            self._drop_pending(ticket, spare_one=True)
            self._infer(ticket, checked, lambda task: self._install(Steady(ticket, task, checked)))

    def _job(self, ticket: Ticket, checked: Vector | Utility | Reference) -> Job:
        """The job of a prompt that needs no slow inference, once its first step has worked."""
        if isinstance(checked, Vector):
            return Steady(ticket, self._engine.vector(checked.z), None)
        if isinstance(checked, Reference):
            return Following(ticket, checked)
        bundle = self._engine.bundle
        assert self._outcome_networks  # or else the utility was refused
        pursuit = Pursuit(self._outcome_networks, checked)
        start = self._present()
        state = start.state if start else bundle.kinematics.standing(self.stage.rest)
        memory = start.memory if start else np.zeros(bundle.manifest.memory_size, np.float32)
        ticket.method = checked.method
        return Pursuing(ticket, checked, pursuit, np.asarray_chkfinite(pursuit.choose(state, memory[None])))

    def _install(self, job: Job) -> None:
        if isinstance(job, Following):
            self.stage.try_out(job, self._look())
        if isinstance(job, Steady | Holding):
            _credit(job.ticket, job.task)
        rivals = self.stage.rivals(job)
        self._drop_pending(job.ticket)
        self.stage.install(job)
        if isinstance(job, Holding):
            self._infer_again()
        else:
            self._keep_final_poses([rival for rival in rivals if rival.ticket.state.final])

    def _hold(self, ticket: Ticket, prompt: HoldPrompt) -> None:
        checked = self._check_hold(prompt)
        self._drop_pending(ticket, spare_one=True)
        self._infer(ticket, checked, lambda task: self._install(Holding(ticket, task)), as_hold=True)

    def _check_hold(self, prompt: HoldPrompt) -> Reward | Goal:
        checked = prompt.resolve(Context(self._engine, self._look(), self._engine.bundle.robot.column("default")))
        assert isinstance(checked, Reward | Goal)
        return checked

    def _release(self, ticket: Ticket) -> None:
        hold = self.stage.hold
        self._drop_pending(ticket)
        if hold:
            self.ledger.finish(hold.ticket, TaskOutcome.CANCELLED, f"released by prompt {ticket.id}")
            self._infer_again()
        self.ledger.finish(ticket, TaskOutcome.SUCCEEDED, "the upper body is free")

    def _check(self, ticket: Ticket, prompt: CheckPrompt) -> None:
        """Does all that the prompt would take, short of installing it."""

        def accept(warning: str = "") -> None:
            ticket.warning = warning
            self.ledger.finish(ticket, TaskOutcome.SUCCEEDED, "; ".join(filter(None, ("it is accepted", warning))))

        def accept_task(task: Task) -> None:
            _credit(ticket, task)
            accept(task.warning)

        inner = prompt.inner
        if isinstance(inner, HoldPrompt) and inner.inner is None:
            accept()
            return
        if len(self._solver.waiting) >= MAX_CHECKS:
            raise PromptError(f"{MAX_CHECKS} prompts are waiting to be checked, which is the limit")
        if isinstance(inner, HoldPrompt):
            self._infer(ticket, self._check_hold(inner), accept_task, as_hold=True)
            return
        checked = prompt.resolve(Context(self._engine, self._look(), self.stage.rest))
        if isinstance(checked, Reward | Goal):
            self._infer(ticket, checked, accept_task)
            return
        job = self._job(ticket, checked)
        if isinstance(job, Following):
            Stage(self._engine, self.ledger).try_out(job, self._look())
        accept(job.caveat)

    def _infer(
        self, ticket: Ticket, checked: Reward | Goal, accept: Callable[[Task], None], as_hold: bool = False
    ) -> None:
        """Queues the inference. It starts from the robot's state and hold as they are when its turn comes."""

        def prepare() -> Work:
            start = self._present()
            held = self.stage.hold.task.pose if self.stage.hold else None

            def work(cancelled: threading.Event) -> Task:
                prompt = self._engine.check_reach(checked)
                if as_hold:
                    return self._engine.hold(prompt, start=start, cancelled=cancelled)
                return self._engine.solve(prompt, start=start, held=held, cancelled=cancelled)

            return work

        def deliver(future: Future[Task]) -> None:
            try:
                accept(future.result())
            except Exception as error:
                if ticket in self.ledger.installed:
                    self.ledger.finish(ticket, TaskOutcome.FAILED, f"after the hold changed: {_reason(error)}")
                else:
                    self.ledger.refuse(ticket, _reason(error))

        self._solver.waiting.append(Request(ticket, prepare, deliver))

    def _infer_again(self) -> None:
        """The hold has changed, and with it the rest pose of a reward that is running or being inferred."""

        def update(job: Steady, task: Task) -> None:
            job.task = task
            job.running = 0.0
            _credit(job.ticket, task)

        current = self._solver.current
        if current and current.ticket.state is TaskState.INFERRING and not current.cancelled.is_set():
            current.cancelled.set()
            self._solver.waiting.insert(0, Request(current.ticket, current.prepare, current.deliver))
        for job in self.stage.tasks:
            waits = any(request.ticket is job.ticket for request in self._solver.waiting)
            if isinstance(job, Steady) and job.checked is not None and not waits:
                self._infer(job.ticket, job.checked, partial(update, job))

    def _drop_pending(self, newer: Ticket, spare_one: bool = False) -> None:
        """Supersedes the older prompts that still wait for inference, so a flood costs bounded memory."""
        current = self._solver.current
        spared = current.ticket if current and spare_one and self._solver.abandoned >= _MAX_ABANDONED else None
        for ticket in list(self.ledger.tickets):
            pending = ticket not in self.ledger.installed and ticket.kind != CheckPrompt.keyword
            same_slot = (ticket.kind == HoldPrompt.keyword) == (newer.kind == HoldPrompt.keyword)
            if pending and same_slot and ticket.id < newer.id and ticket is not spared:
                self.ledger.supersede(ticket, newer)

    def _keep_final_poses(self, ended: list[Job]) -> None:
        """A motion that was sent with `hold` leaves its joints where it ended. That takes no slow inference."""
        for job in ended:
            if not (isinstance(job, Following) and job.reference.final_hold):
                continue
            names = self._engine.bundle.robot.joint_names
            pose = np.array([*(dict(zip(names, self.stage.rest, strict=True)) | job.reference.final_hold).values()])
            ticket = self.ledger.open(f"{HoldPrompt.keyword}: the end of prompt {job.ticket.id}", HoldPrompt.keyword)
            self._install(Holding(ticket, self._engine.steer(pose)))

    def _present(self) -> Start | None:
        """Where a rehearsal starts, if the robot is active and is being heard."""
        state = self._look().state
        return None if state is None or self._memory is None else Start(state, self._memory[0])


def _credit(ticket: Ticket, task: Task) -> None:
    ticket.method = task.method
    ticket.inference_seconds = task.seconds
    ticket.predicted_score = task.predicted_score


def _reason(error: Exception) -> str:
    if not isinstance(error, BfmError):
        _log.error("a prompt raised an error", exc_info=error)
    return describe_error(error)
