"""task_node: prompts in, tasks out. Checking happens as a prompt arrives, and inference on a worker thread."""

import os
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import pydantic
from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import JointState
from std_msgs.msg import Float32MultiArray, String

from bfm_ros.control.lease import HEARTBEAT, LEASE, Report
from bfm_ros.control.ledger import Ledger, Ticket
from bfm_ros.errors import ConfigError, PromptError
from bfm_ros.inference.engine import Task, TaskEngine
from bfm_ros.model.bundle import Bundle
from bfm_ros.nodes import prompts
from bfm_ros.nodes.base import LATEST, STATUS, BfmNode, status
from bfm_ros.nodes.parameters import TaskParameters
from bfm_ros.tasks.goal import Goal
from bfm_ros.tasks.reward import Reward


class TaskNode(BfmNode[TaskParameters]):
    def __init__(self) -> None:
        super().__init__("task_node", TaskParameters)
        settings = self.settings
        self._engine = engine = TaskEngine(
            Bundle(settings.model),
            method=settings.method,
            solver=settings.solver,
            device=settings.device,
            tasks_file=settings.tasks_file,
        )
        try:
            first = engine.check_reward(settings.task) if settings.task.strip() else None
        except PromptError as error:
            raise ConfigError(f"bad parameter task: {error}") from error

        self._ledger, self._heard = Ledger(engine.bundle.model_id, self._announce), time.monotonic()
        # On a shared host, inference must yield to the control tick. On Linux, nice applies to one thread.
        self._worker = ThreadPoolExecutor(1, initializer=os.nice, initargs=(5,))
        self._solving: tuple[Ticket, Future[Task]] | None = None
        self._waiting: tuple[Ticket, Reward | Goal] | None = None
        self._solved = self.create_guard_condition(self._on_solved)

        self._statuses = self.create_publisher(DiagnosticStatus, "bfm/task_status", STATUS)
        self._offers = self.create_publisher(String, "bfm/_task", LATEST)
        self.create_subscription(String, "bfm/_report", self._on_report, LATEST)
        self.create_subscription(String, prompts.REWARD, self._on_reward, 100)
        self.create_subscription(Float32MultiArray, prompts.LABELS, self._on_labels, 10)
        self.create_subscription(JointState, prompts.GOAL, self._on_goal, 100)
        self.create_timer(HEARTBEAT, self._offer, clock=self.clock)
        self.create_timer(HEARTBEAT, self._check_silence, clock=self.steady)
        self.get_logger().info(f"ready: {len(engine.bundle.buffer):,} states encoded on {engine.provider}")
        if first:
            self._submit(settings.task, lambda: first)

    def diagnose(self) -> tuple[bytes, str, dict[str, Any]]:
        ticket = self._ledger.current
        values = {"provider": self._engine.provider, "task": ticket.prompt if ticket else "stand"}
        if time.monotonic() - self._heard > LEASE:
            return DiagnosticStatus.WARN, "policy_node does not answer", values
        return DiagnosticStatus.OK, "ready", values

    def close(self) -> None:
        self._worker.shutdown()

    def _on_reward(self, message: String) -> None:
        self._submit(prompts.describe(message), lambda: self._engine.check_reward(message.data))

    def _on_labels(self, message: Float32MultiArray) -> None:
        self._submit(prompts.describe(message), lambda: self._engine.check_labels(message.data))

    def _on_goal(self, message: JointState) -> None:
        self._submit(prompts.describe(message), lambda: self._engine.check_goal(message.name, message.position))

    def _submit(self, prompt: str, check: Callable[[], Reward | Goal]) -> None:
        """One prompt is inferred and one waits, so a flood costs bounded memory and its last good prompt runs."""
        ticket = self._ledger.open(prompt)
        try:
            checked = check()
        except PromptError as error:
            self._ledger.close(ticket, "refused", str(error))
            return
        if self._waiting:
            self._ledger.close(self._waiting[0], "superseded", f"by prompt {ticket.id}")
        self._waiting = ticket, checked
        self._solve_next()

    def _solve_next(self) -> None:
        if self._waiting and not self._solving:
            (ticket, checked), self._waiting = self._waiting, None
            self._solving = ticket, self._worker.submit(self._engine.solve, checked)
            self._solving[1].add_done_callback(lambda _: self._solved.trigger())

    def _on_solved(self) -> None:
        if not (self._solving and self._solving[1].done()):
            return
        (ticket, future), self._solving = self._solving, None
        try:
            self._ledger.install(ticket, future.result())
        except PromptError as error:
            self._ledger.close(ticket, "refused", str(error))
        self._offer()
        self._solve_next()

    def _offer(self) -> None:
        if offer := self._ledger.offer():
            self._offers.publish(String(data=offer.model_dump_json()))

    def _on_report(self, message: String) -> None:
        try:
            self._ledger.on_report(Report.model_validate_json(message.data))
            self._heard = time.monotonic()
        except pydantic.ValidationError:
            self.get_logger().warning("ignored a malformed message on bfm/_report", throttle_duration_sec=5)

    def _check_silence(self) -> None:
        if time.monotonic() - self._heard > LEASE:
            self._ledger.on_silence()

    def _announce(self, ticket: Ticket) -> None:
        task, live = ticket.task, ticket.state in ("queued", "running")
        level, message = DiagnosticStatus.OK, ticket.reason
        if ticket.state == "refused":
            level = DiagnosticStatus.ERROR
        elif live and task and task.warning:
            level, message = DiagnosticStatus.WARN, task.warning
        values = {
            "id": ticket.id,
            "state": ticket.state,
            "prompt": ticket.prompt,
            "method": task.method if task else "",
            "inference_ms": task.seconds * 1000 if task else 0.0,
            "elapsed_ms": (time.monotonic() - ticket.received) * 1000,
        }
        self._statuses.publish(status("bfm/task", level, message, values))
        self.get_logger().info(f"task {ticket.id} {ticket.state}: {ticket.prompt[:120]!r} {message[:300]}")
