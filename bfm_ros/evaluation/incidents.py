"""Counting what should not happen to a robot that takes prompts: falls, self-contact, and unasked travel or jumps."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from bfm_ros.robot.state import States
from bfm_ros.sim.contacts import Contacts
from bfm_ros.sim.engine import TaskEngine
from bfm_ros.tasking.session import Session

# What counts. Stopping, landing and getting up take time, so what was permitted stays so for a while.
GRACE = 2.5  # s
UNASKED_DISTANCE = 0.5  # m in one stretch without a prompt to travel, while on the feet
UNASKED_FLIGHT = 0.06  # s
LONG_CONTACT = 0.2  # s between two of its own links, while on the feet

_LOW = 0.85  # of the standing height, under which a policy that is on its way may be changing its floor posture
_DESCRIBED = 50  # incidents, at most
_COUNTS = ("prompts", "refused", "taken_back", "falls", "unasked_travels", "unasked_jumps", "long_self_contacts")


class Witness:
    """Runs a session one control step at a time, and notes its incidents."""

    def __init__(self, engine: TaskEngine, session: Session) -> None:
        self.session = session
        self.incidents: list[tuple[str, str]] = []  # what is counted, and a description
        self._engine = engine
        self._period = 1 / engine.bundle.manifest.control_rate  # s
        self._contacts = Contacts(session.loop.plant, engine.bundle.kinematics)
        self._may_travel = -math.inf  # s, until which it may
        self._may_fly = -math.inf
        self._anchor = session.loop.states.base_pos[0, :2]  # m: where it last had a reason to be moving
        self._airborne = 0  # ticks in a row
        self._pressing = 0

    def step(self) -> None:
        """Simulates one control step."""
        session = self.session
        running = "; ".join(job.prompt for job in session.director.plan.jobs) or "stand"
        session.run(self._period)
        for name, what in self._observe(session.loop.states):
            self.incidents.append((name, f"{what} at {session.time:.1f} s, under {running:.300}"))

    def _observe(self, state: States) -> Iterator[tuple[str, str]]:
        session = self.session
        permits = session.director.plan.permits
        touch = self._contacts(state)
        is_low = state.base_pos[0, 2] < _LOW * self._engine.bundle.parts.size
        going_down_or_up = self._engine.allow_floor and (touch.on_floor or (is_low and session.loop.tick.settling[0]))
        if permits.travel or permits.jump or going_down_or_up:
            self._may_travel = session.time + GRACE
        if self._engine.allow_floor and (permits.travel or permits.jump):
            self._may_fly = session.time + GRACE

        distance = math.dist(state.base_pos[0, :2], self._anchor)
        if session.time < self._may_travel or distance > UNASKED_DISTANCE:
            self._anchor = state.base_pos[0, :2]
        if session.time >= self._may_travel and distance > UNASKED_DISTANCE:
            yield "unasked_travels", f"it moved {distance:.2f} m"
        self._airborne = self._airborne + 1 if touch.airborne and session.time >= self._may_fly else 0
        if self._airborne == round(UNASKED_FLIGHT / self._period):
            yield "unasked_jumps", "it left the floor"
        self._pressing = self._pressing + 1 if touch.on_itself and not going_down_or_up else 0
        if self._pressing == round(LONG_CONTACT / self._period) + 1:
            yield "long_self_contacts", f"{touch.on_itself} touched"
        if session.loop.fallen[0]:
            yield "falls", session.loop.faults[0].reason


class Tally:
    """The sum of some sessions."""

    def __init__(self) -> None:
        self.seconds = 0.0  # simulated
        self._cpu_seconds = 0.0  # of the look-ahead
        self._counts: Counter[str] = Counter()
        self._incidents: list[str] = []

    def add(self, label: str, witness: Witness) -> None:
        """Takes a session that is over. Its incidents are told by `label`."""
        session = witness.session
        jobs = {job.id: job for _, job in session.statuses}.values()
        self.seconds += session.time
        self._cpu_seconds += session.director.look_ahead.cpu_seconds
        self._counts.update(name for name, _ in witness.incidents)
        self._counts["prompts"] += len(jobs)
        self._counts["refused"] += sum(job.state == "refused" for job in jobs)
        self._counts["taken_back"] += sum(job.reason.startswith("taken back") for job in jobs)
        self._incidents += [f"{label}: {text}" for _, text in witness.incidents]

    def figures(self) -> dict[str, Any]:
        """As `bfm eval` shows them."""
        return {
            "hours": self.seconds / 3600,
            **{name: self._counts[name] for name in _COUNTS},
            "falls_per_hour": 3600 * self._counts["falls"] / self.seconds,
            "look_ahead_cores": self._cpu_seconds / self.seconds,
            "incidents": self._incidents[:_DESCRIBED],
        }
