"""The Python client: it sends any prompt to a running robot, and follows what becomes of it."""

import importlib.util
import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from bfm_ros.client.handle import Handle, TaskStatus
from bfm_ros.errors import ConfigError, PromptError
from bfm_ros.prompts.kinds import CancelPrompt, Prompt, parse_prompt, split_tag

SILENCE = 5.0  # s without task_node's summary after which it has gone

_POLL = 0.05  # s
_MISSES = 5  # summaries in a row without a task, after which its last status was lost


class Client:
    """A ROS node of its own, which listens on a thread. Any thread may use it. Close it, or use it in a `with`.

    `timeout` is how many seconds to wait for a node to be found or to answer; after that, `ConfigError` is raised.
    It needs no `rclpy.init`, and leaves the program's own nodes alone.
    """

    def __init__(self, namespace: str = "", timeout: float = 20.0) -> None:
        if importlib.util.find_spec("rclpy") is None:
            raise ConfigError("ROS 2 was not found: source your install, or install the `kilted` or `jazzy` extra")
        from bfm_ros.client.link import Link

        self.timeout = timeout
        self._changed = threading.Condition()
        self._handles: dict[str, Handle] = {}  # those that have not ended, by tag
        self._misses: dict[str, int] = {}  # by tag
        self._instance = ""  # task_node's
        self._summaries = 0  # heard from it
        self._last_summary = time.monotonic()  # s
        self._link = Link(namespace, self._on_status, self._on_summary, self._on_poll)
        self.node = self._link.node

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def send(
        self, prompt: str | Prompt, feedback: Callable[[TaskStatus], None] | None = None, fps: float | None = None
    ) -> Handle:
        """Sends a prompt in its text form, and returns once it is running or queued, or has ended or been refused.

        Text that spells no prompt raises `PromptError`. `feedback` is called with each status, on the client's thread.
        `fps` is the rate of a clip whose file does not say.
        """
        name = "client"
        if isinstance(prompt, str):
            written_tag, text = split_tag(prompt)
            name = written_tag or name
            prompt = parse_prompt(text, Path(), fps)
        if prompt.idle:
            raise PromptError("a velocity of zero starts no task; call bfm/stop to cancel one")
        if isinstance(prompt, CancelPrompt):
            raise PromptError("a client cancels a task through its handle; call bfm/stop to cancel any")

        # A second summary shows that task_node has known this node for a while, so the prompt cannot be lost.
        self._wait(
            lambda: self._summaries >= 2 and self._link.is_heard,
            f"no task_node was found in the namespace {self.node.get_namespace()}",
        )
        tag = f"{name:.50}-{uuid.uuid4().hex[:12]}"
        handle = Handle(prompt, lambda later: self._link.publish(f"[{tag}] {later.text}"), feedback)
        with self._changed:
            self._handles[tag] = handle
        try:
            self._link.publish(f"[{tag}] {prompt.text}")
            self._wait(lambda: handle.history, "task_node did not answer")
        except BaseException:  # nobody is left to follow it, so it must not start later
            self._link.publish(f"[{tag}] {CancelPrompt().text}")
            with self._changed:
                self._handles.pop(tag, None)
            raise
        return handle

    def call(self, service: str) -> tuple[bool, str]:
        """Calls a std_srvs/Trigger service, such as `bfm/stop`. Returns whether it succeeded, and its message."""
        self._wait(lambda: self._link.offers(service), f"the service {service} was not found")
        answer = self._link.call(service)
        self._wait(answer.done, f"{service} did not answer")
        return answer.result().success, answer.result().message

    def close(self) -> None:
        """Leaves the graph. Its tasks go on running."""
        self._link.close()
        for _, handle in self._open_handles():
            handle.detach()

    def _wait(self, condition: Callable[[], Any], failure: str) -> None:
        from bfm_ros.client.graph import timed_out

        deadline = time.monotonic() + self.timeout
        with self._changed:
            while not condition():
                if time.monotonic() > deadline:
                    raise timed_out(failure, self.timeout)
                self._changed.wait(_POLL)

    def _on_poll(self) -> None:
        if self._summaries and time.monotonic() - self._last_summary > SILENCE:
            self._summaries = 0
            self._abandon("task_node has gone")
        with self._changed:
            self._handles = {tag: handle for tag, handle in self._handles.items() if not handle.ended}
            self._changed.notify_all()

    def _on_status(self, status: TaskStatus) -> None:
        if handle := self._handles.get(status.values.get("tag", "")):
            handle.hear(status)

    def _on_summary(self, summary: dict[str, str]) -> None:
        if summary["instance"] != self._instance:
            self._abandon("task_node restarted")
            self._instance = summary["instance"]
            self._summaries = 0
        self._summaries += 1
        self._last_summary = time.monotonic()

        misses = {}
        for tag, handle in self._open_handles():
            if handle.history and str(handle.status.id) not in summary["ids"].split():
                misses[tag] = self._misses.get(tag, 0) + 1
                if misses[tag] >= _MISSES:
                    handle.hear(_failure(handle, "its last status was lost"))
        self._misses = misses

    def _open_handles(self) -> list[tuple[str, Handle]]:
        with self._changed:
            return [(tag, handle) for tag, handle in self._handles.items() if not handle.ended]

    def _abandon(self, reason: str) -> None:
        for _, handle in self._open_handles():
            handle.hear(_failure(handle, reason))


def _failure(handle: Handle, reason: str) -> TaskStatus:
    """The final status of a task of which task_node will say no more."""
    last = handle.status if handle.history else TaskStatus(0, "done", "WARN", "", handle.prompt.describe())
    return replace(last, state="done", outcome="failed", level="WARN", message=reason)
