"""How a task passes from task_node to policy_node, and policy_node's side of it.

task_node repeats an `Offer` while its task should run, and policy_node repeats a `Report`. Whenever policy_node ends a
task it starts a new epoch. An offer holds only in the epoch during which its prompt was sent, so no late message,
restart or mended link can bring an old task back. An offer is numbers: policy_node never sees an expression.
"""

import math
import time
import uuid
from pathlib import Path

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.control.tick import Outcome
from bfm_ros.errors import PromptError
from bfm_ros.model.manifest import Manifest
from bfm_ros.robot.spec import Record
from bfm_ros.robot.state import States

HEARTBEAT = 0.2  # s between repeats
LEASE = 1.0  # s without an offer after which the robot stands
STARTED = "policy_node restarted"  # the cause of its first epoch

HOST = Path("/proc/sys/kernel/random/boot_id").read_text().strip()  # the same for all processes that share a clock


class Pursue(Record):
    """The outcome that GDSF has chosen for a utility."""

    outcome: list[float]


class Offer(Record):
    """What task_node wants run."""

    model_id: str
    epoch: str
    key: str  # tells this task from every other
    label: str  # for people
    task: list[float] | Pursue | None  # the policy's context, an outcome, or None to stand
    held: list[float] | None = None  # the context to stand in, with the upper body that bfm/hold keeps
    allow_floor: bool = False  # whether the contexts were made with it


class Report(Record):
    """What policy_node runs."""

    epoch: str
    began: float  # s since 1970 on `host`'s clock, when the epoch began
    host: str
    cause: str  # what ended the epoch before
    failed: bool  # whether that was anything but a stop
    hold_epoch: str  # it outlasts a stop, so a later stop cannot hide a fault whose report was lost
    active: bool
    settling: bool  # whether the policy is still on its way to what the task asks for
    allow_floor: bool
    key: str  # of the latest offer in this epoch
    refusal: str  # why that offer was refused, if it was


def snapshot_ticks(manifest: Manifest) -> int:
    """Control ticks between two snapshots. GDSF chooses anew on each."""
    return manifest.gdsf.replan_ticks if manifest.gdsf else max(1, round(HEARTBEAT * manifest.control_rate))


class Snapshot(Record):
    """What one tick was given, from which task_node plans. The base's position and velocity are the legs' estimate."""

    qpos: list[float]
    qvel: list[float]
    memory: list[float]
    tick: int

    @classmethod
    def take(cls, state: States, memory: Array, tick: int) -> "Snapshot":
        """Of one robot's state, and its memory (1, memory_size)."""
        return cls(qpos=state.qpos[0].tolist(), qvel=state.qvel[0].tolist(), memory=memory[0].tolist(), tick=tick)

    def inputs(self) -> tuple[States, Array, int]:
        """The state, the memory (1, memory_size) and the tick again."""
        return States(np.array([self.qpos]), np.array([self.qvel])), np.array([self.memory], np.float32), self.tick


class Lease:
    """Holds the `task` that the tick runs: the offered one, or else the context that stands.

    `stand` is (context size,), and `outcome_count` is 0 for a model without GDSF. Times are in seconds.
    """

    def __init__(self, model_id: str, stand: Array, outcome_count: int = 0, allow_floor: bool = True) -> None:
        self.stand = stand[None]
        self.task: Array | Outcome = self.stand
        self.label = "stand"
        self._model_id = model_id
        self._outcome_count = outcome_count
        self._allow_floor = allow_floor
        self._held = self.stand
        self._expiry = math.inf
        self.cancel(STARTED, failed=True)

    def cancel(self, cause: str, failed: bool = False) -> None:
        """Ends the task and the epoch. A held upper body outlasts a stop, but nothing that `failed`."""
        self._epoch = uuid.uuid4().hex
        self._began = time.time()
        self._cause = cause
        self._failed = failed
        self._key = ""
        self._refusal = ""
        if failed:
            self._hold_epoch = self._epoch
            self._held = self.stand
        self.task = self._held
        self.label = "stand"

    def on_offer(self, offer: Offer, now: float) -> None:
        """Takes an offer of the present epoch, or notes why it cannot."""
        if offer.epoch != self._epoch:
            return
        self._key = offer.key
        try:
            self.task, self._held = self._read(offer)
        except PromptError as error:
            self._refusal = str(error)
            return
        self.label = "stand" if offer.task is None else offer.label
        self._refusal = ""
        self._expiry = now + LEASE

    def expire(self, now: float) -> None:
        """Ends whatever task_node has stopped offering."""
        self._expiry = min(self._expiry, now + LEASE)  # if time went back
        if self.task is not self.stand and now > self._expiry:
            self.cancel(f"policy_node heard nothing from task_node for {LEASE:g} s", failed=True)

    def report(self, active: bool, settling: bool = False) -> Report:
        """`active` says whether the robot runs the task now."""
        return Report(
            epoch=self._epoch,
            began=self._began,
            host=HOST,
            cause=self._cause,
            failed=self._failed,
            hold_epoch=self._hold_epoch,
            active=active,
            settling=settling,
            allow_floor=self._allow_floor,
            key=self._key,
            refusal=self._refusal,
        )

    def _read(self, offer: Offer) -> tuple[Array | Outcome, Array]:
        """The task, and the context to stand in."""
        if offer.task is None and offer.held is None:
            return self.stand, self.stand
        if offer.model_id != self._model_id:
            raise PromptError(f"the task was inferred for model {offer.model_id}, but the policy is {self._model_id}")
        if offer.allow_floor and not self._allow_floor:
            raise PromptError("task_node has allow_floor and policy_node does not; launch both with the same value")
        held = self.stand if offer.held is None else _row(offer.held, self.stand.size)
        if offer.task is None:
            return held, held
        if isinstance(offer.task, Pursue):
            return Outcome(_row(offer.task.outcome, self._outcome_count), held), held
        return _row(offer.task, self.stand.size), held


def _row(values: list[float], size: int) -> Array:
    if len(values) != size:
        raise PromptError(f"the task has {len(values)} numbers where the policy takes {size}")
    return np.array([values], np.float32)
