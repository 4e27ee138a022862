"""The look-ahead: nothing starts, or goes on, that a simulated copy of the robot shows to be unsafe."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from functools import partial, reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.inference.task import Task
from bfm_ros.prompts.reference import Part
from bfm_ros.robot.limits import Limits
from bfm_ros.robot.odometry import placed
from bfm_ros.robot.place import Place, place_of
from bfm_ros.robot.state import States
from bfm_ros.sim.contacts import Contacts
from bfm_ros.sim.engine import TaskEngine
from bfm_ros.sim.hazards import (
    FLOOR,
    GAP,
    NEAR_MISS,
    RUB,
    SELF_CONTACT,
    Hazard,
    Sample,
    but_rubs,
    find_hazards,
    serious,
)
from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.tasking.forecast import FALL, HORIZON, Forecast, Present
from bfm_ros.tasking.job import UNWATCHED, Job
from bfm_ros.tasking.plan import Plan
from bfm_ros.tasking.worker import Work

PERIOD = 0.4  # s between two looks at what runs, at least
_REST = 1.2  # of a look's own time, for which no other follows. That keeps looking to under half a core
_MAX_REST = 0.6  # s; on a slow computer, keeping up comes first
_HARMS = (FALL, SELF_CONTACT, RUB, NEAR_MISS)
_ROOM = 1.0  # m
_NEAR_REST = 0.6  # rad, within which an arm cannot be on the far side of anything


class Look(NamedTuple):
    """What one look at the running plan found."""

    jobs: tuple[Job, ...]  # copies, as they were when it began
    hazard: Hazard | None


class LookAhead:
    """Looks at plans on `executor`, which has one thread, and calls `wake` when `poll` has something to do.

    A look at an unchanged plan only extends the last forecast, as long as the robot has done what that foretold. A
    hazard is the plan's fault only if standing would avoid it, so a shove or the end of a run takes nothing back. A new
    plan is also refused for a fall or a self-contact that the running one avoids.
    """

    def __init__(
        self,
        engine: TaskEngine,
        limits: Limits,
        executor: Executor,
        wake: Callable[[], None],
        clock: Callable[[], float],
    ) -> None:
        self.cpu_seconds = 0.0  # that all looks have taken
        self.is_behind = False  # whether the robot has run past the end of the latest forecast
        self._bundle = engine.bundle
        self._router = engine.proposer.router
        self._executor = executor
        self._wake = wake
        self._clock = clock
        self._standing = Plan(engine, [], limits)
        self._rate = engine.bundle.manifest.control_rate  # Hz
        self._watch_loop = ClosedLoop(engine.bundle, [0], engine.device, limits=limits)
        self._spare_loop = ClosedLoop(engine.bundle, [0], engine.device, limits=limits)
        self._contacts, self._rehearsed_contacts = (  # for the executor's thread, and for the director's
            Contacts(self._spare_loop.plant, engine.bundle.kinematics, GAP) for _ in range(2)
        )

        self._forecast: Forecast | None = None  # on the watch loop. Only the executor's thread touches it
        self._future: Future[Look] | None = None
        self._began = 0.0  # s on the clock, of the latest look
        self._began_tick = -math.inf  # the policy's, likewise
        self._watched: set[int] = set()  # the ids of its jobs
        self._polled_tick: int | None = None
        self._cleared_tick = 0.0  # from which the latest finished look began
        self._rested = -math.inf  # s on the clock, from which the next may begin

    @property
    def trouble(self) -> str:
        """Says so if it `is_behind`."""
        return UNWATCHED if self.is_behind else ""

    def clears(self, task: Task, present: Present | None, rest: Array) -> bool:
        """Whether a task that replaces all others may start on the strength of its own rehearsal, which saves a look.

        That must have had no hazard at all, kept well inside `max_radius`, and left the arms a clear way back.
        Call it from the director's thread.
        """
        if not task.rehearsal or self._is_blocked(task.rehearsal[-1].state, rest):
            return False
        limits = self._standing.limits
        room = limits.max_radius - (math.dist(present.state.base_pos[0, :2], present.centre) if present else 0.0)
        if task.permits.travel and room < _ROOM + np.linalg.norm(task.rehearsal[-1].state.base_pos[0, :2]):
            return False
        contacts = self._rehearsed_contacts
        samples = [Sample(state, contacts(state), task.permits, settling) for state, settling in task.rehearsal]
        kinematics = self._bundle.kinematics
        return not find_hazards(samples, 1 / self._rate, kinematics, limits, self._standing.allow_floor, np.zeros(2))

    def vet(self, plan: Plan, running: Plan, present: Present | None, place: Place | None) -> Work[str]:
        """The work that says why a plan which does not run yet is unsafe, or gives "".

        Args:
            plan: a fork.
            running: a fork of what goes on if the plan is refused.
            present: the robot, or None if it is not active. It is then taken to stand at `place`, as is one that
                would fall or lie on the floor whatever it was asked.
            place: where it is in odom, if that is known.
        """
        return partial(self._vet, plan, running, present, place)

    def poll(self, plan: Plan, present: Present | None) -> Look | None:
        """Keeps looking at the plan that runs. Returns each look once, when it is done, or raises what it raised."""
        if not (present and plan.jobs):
            self._cleared_tick = math.inf
        elif self._future is None and self._is_due(plan, present):
            self._watched = {job.id for job in plan.jobs}
            self._began = self._clock()
            self._began_tick = present.tick
            self._cleared_tick = min(self._cleared_tick, present.tick)
            self._future = self._executor.submit(self._watch, plan.fork(), present)
            self._future.add_done_callback(lambda _: self._wake())
        self._polled_tick = present.tick if present else None
        look = self._collect()
        self.is_behind = bool(present and present.tick - self._cleared_tick > HORIZON * self._rate)
        return look

    def _is_due(self, plan: Plan, present: Present) -> bool:
        """A job was vetted from an earlier state than it starts from, so it gets a look at the very next one."""
        is_new = present.tick != self._polled_tick and any(job.id not in self._watched for job in plan.jobs)
        is_turn = abs(present.tick - self._began_tick) >= PERIOD * self._rate
        return (is_new or is_turn) and self._clock() >= self._rested

    def _collect(self) -> Look | None:
        future = self._future
        if not (future and future.done()):
            return None
        self._future = None
        self._cleared_tick = max(self._cleared_tick, self._began_tick)
        look = future.result()
        if look.hazard:  # what is left of the plan is looked at without delay
            self._began_tick = -math.inf
        else:
            self._rested = self._clock() + min(_REST * (self._clock() - self._began), _MAX_REST)
        return look

    def _watch(self, plan: Plan, present: Present) -> Look:
        with self._timed():
            forecast = self._forecast
            self._forecast = None
            if forecast and forecast.still_holds(plan, present) and not serious(but_rubs(forecast.look(present))):
                self._forecast = forecast
                return Look(plan.jobs, None)
            self._forecast = Forecast(self._watch_loop, self._contacts, plan, present)
            hazards = but_rubs(self._forecast.look(present))
            if serious(hazards):
                self._forecast = None
                return Look(plan.jobs, _blame(hazards, self._look_at(self._standing, present, None)))
            return Look(plan.jobs, self._trap_of_streams(plan, self._forecast.end))

    def _vet(
        self, plan: Plan, running: Plan, present: Present | None, place: Place | None, cancelled: threading.Event
    ) -> str:
        with self._timed():
            starts = filter(None, (present, self.at_rest(plan, present, place)))
            for fork, start in zip((plan, plan.fork()), starts, strict=False):
                forecast = Forecast(self._spare_loop, self._contacts, fork, start)
                hazards = forecast.look(start, cancelled)
                hazards = hazards if serious(hazards) else forecast.look_further(cancelled)
                end = forecast.end  # before another look takes the loop
                anyway = self._look_at(self._standing, start, cancelled) if serious(hazards) else {}
                hazard = _blame(hazards, anyway)
                if not hazard and start is present and running.jobs and (harms := _harms(hazards, anyway)):
                    hazard = _blame(harms, self._look_at(running, start, cancelled))
                if hazard or not _is_down(anyway):
                    hazard = hazard or self._trap(fork, end, cancelled)
                    return hazard.foretold if hazard else ""
            return ""

    def _trap_of_streams(self, plan: Plan, end: Present) -> Hazard | None:
        """Their small steps are not vetted one by one."""
        streams = [job for job in plan.references if job.can_go_back]
        trap = self._trap(plan, end, None, only_if_blocked=True) if streams else None
        return trap and trap._replace(parts=reduce(or_, (job.parts for job in streams)))

    def _trap(
        self, plan: Plan, end: Present, cancelled: threading.Event | None, only_if_blocked: bool = False
    ) -> Hazard | None:
        """A stop moves the arms straight to rest, and is never vetted. So no plan may lead them round the body.

        With `only_if_blocked`, which saves time, the stop is not simulated if the arms' way is clear.
        """
        stopped = plan.without(plan.tasks) if plan.tasks else self._standing  # a stop keeps the hold
        is_whole_body = any(job.parts is Part.ALL for job in plan.jobs)
        if is_whole_body and (plan.permits.floor or not plan.is_constant):  # it rises first, or does not stay there
            return None
        is_blocked = self._is_blocked(end.state, stopped.rest)
        if not is_blocked and (only_if_blocked or is_whole_body or self._is_near(end.state, stopped.rest)):
            return None
        hazards = self._look_at(stopped, end, cancelled)
        # An arm that must slide past the body does so in one run, and is caught in the next.
        for hazard in hazards.values() if is_blocked else serious(hazards):
            if hazard.name in _HARMS:
                return hazard._replace(after_a_stop=True)
        return None

    def _is_near(self, state: States, rest: Array) -> bool:
        away = np.abs(state.joint_pos[0] - rest)[self._bundle.kinematics.upper_body]
        return bool(away.max(initial=0) < _NEAR_REST)

    def _is_blocked(self, state: States, rest: Array) -> bool:
        standing = self._bundle.kinematics.standing
        return not (self._is_near(state, rest) or self._router.is_clear(standing(state.joint_pos[0]), standing(rest)))

    def _look_at(self, plan: Plan, start: Present, cancelled: threading.Event | None) -> dict[str, Hazard]:
        return Forecast(self._spare_loop, self._contacts, plan, start).look(start, cancelled)

    def at_rest(self, plan: Plan, present: Present | None, place: Place | None) -> Present:
        """The robot standing in the plan's rest pose, where it is at `present`, or else at `place`."""
        robot = self._bundle.robot
        here = place_of(robot, present.state) if present else place or Place(0.0, 0.0, 0.0)
        state = placed(robot, self._bundle.kinematics.standing(plan.rest), here)
        memory = np.zeros((1, self._bundle.manifest.memory_size), np.float32)
        return Present(state, memory, place is not None, present.centre if present else np.array(here[:2]), tick=0)

    @contextmanager
    def _timed(self) -> Iterator[None]:
        began = time.thread_time()
        try:
            yield
        finally:
            self.cpu_seconds += time.thread_time() - began


def _is_down(hazards: dict[str, Hazard]) -> bool:
    return any(hazard.name in (FALL, FLOOR) for hazard in serious(hazards))


def _harms(hazards: dict[str, Hazard], anyway: dict[str, Hazard]) -> dict[str, Hazard]:
    """Those for which a running task is not worth leaving. Any run ends with a few strides, and any rise with a rub."""
    names = (FALL,) if _is_down(anyway) else _HARMS
    return {hazard.name: hazard for hazard in serious(hazards) if hazard.name in names}


def _blame(hazards: dict[str, Hazard], anyway: dict[str, Hazard]) -> Hazard | None:
    """The first of a plan's serious `hazards` that is clearly worse than what another plan would bring `anyway`."""
    if _is_down(anyway):  # beside that, only a fall that the other avoids counts
        return None if FALL in anyway else hazards.get(FALL)
    excess = [
        hazard
        for hazard in serious(hazards)
        if hazard.seconds - (anyway[hazard.name].seconds if hazard.name in anyway else 0.0) > hazard.tolerance / 2
    ]
    return min(excess, key=lambda hazard: hazard.onset, default=None)
