"""How a task passes from task_node to policy_node, and policy_node's side of it.

task_node repeats an `Offer` while its task should run, and policy_node repeats a `Report`. Whenever policy_node returns
to standing it starts a new epoch. An offer holds only in the epoch during which its prompt arrived, so no late message,
restart or mended link can bring an old task back.
"""

import uuid

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.robot.spec import Record

HEARTBEAT = 0.2  # s between repeats
LEASE = 1.0  # s without an offer after which the robot stands


class Offer(Record):
    model_id: str
    epoch: str
    key: str  # tells this task from every other
    label: str  # for people
    context: list[float]


class Report(Record):
    epoch: str
    cause: str  # what ended the epoch before
    active: bool
    key: str  # of the latest offer in this epoch
    refusal: str  # why that offer was refused, if it was


class Lease:
    """Holds the `context` that the policy runs: the offered task's, or else `stand`."""

    def __init__(self, model_id: str, stand: Array) -> None:
        self._model_id, self._stand = model_id, stand
        self.cancel("policy_node restarted")

    def cancel(self, cause: str) -> None:
        self.context, self.label = self._stand, "stand"
        self._epoch, self._cause, self._key, self._refusal = uuid.uuid4().hex, cause, "", ""
        self._expiry = np.inf

    def on_offer(self, offer: Offer, now: float) -> None:
        if offer.epoch != self._epoch:
            return
        self._key, self._refusal = offer.key, ""
        if offer.model_id != self._model_id or len(offer.context) != len(self._stand):
            self._refusal = f"the task was inferred for model {offer.model_id}, but the policy is {self._model_id}"
        else:
            self.context, self.label, self._expiry = np.array(offer.context, np.float32), offer.label, now + LEASE

    def expire(self, now: float) -> None:
        self._expiry = min(self._expiry, now + LEASE) if np.isfinite(self._expiry) else np.inf  # if time went back
        if now > self._expiry:
            self.cancel(f"policy_node heard nothing from task_node for {LEASE:g} s")

    def report(self, active: bool) -> Report:
        return Report(epoch=self._epoch, cause=self._cause, active=active, key=self._key, refusal=self._refusal)
