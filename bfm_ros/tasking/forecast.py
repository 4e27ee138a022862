"""A copy of the robot, run ahead in MuJoCo under a copy of the plan."""

import threading
from typing import NamedTuple

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.control.tick import Outcome
from bfm_ros.prompts.reference import Part
from bfm_ros.prompts.scene import Scene
from bfm_ros.robot.place import place_of
from bfm_ros.robot.state import States
from bfm_ros.sim.contacts import Contacts
from bfm_ros.sim.hazards import MOVING_OFF, TRAVEL, Hazard, Sample, but_rubs, find_hazards, is_creeping, serious
from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.sim.trials import raise_if
from bfm_ros.tasking.lease import Pursue, snapshot_ticks
from bfm_ros.tasking.plan import Plan

HORIZON = 2.4  # s. Looking half as far is too late for some falls
FALL = "fall"

# Getting up out of a posture that the robot can barely hold may topple it, so taking it back would come too late.
_SINKING = 0.13  # standing heights by which the base goes down, from which a new plan is followed until it has
_HELD = 3.6  # s there,
_FARTHEST = 8.4  # s ahead at most

_STUMBLING = 0.15  # m/s. A robot that already moves so fast, as after a shove,
_STUMBLE_TIME = 1.0  # s, gets this much longer to stop
_CREEP_STRETCH = 1.2  # s. A slow drift counts once it has gone on through
_CREEP_STRETCHES = 4  # so many of those, since a squat or a new stance moves the base too
_REST_TIME = 0.4  # s for which a copy under a constant task must be still, before it is taken to stay so
_AT_REST = 0.003  # m and rad by which it may move meanwhile

# How far the robot may be from the copy, for the forecast to stand.
_JOINT_ERROR = 0.08  # rad
_ATTITUDE_ERROR = 0.04  # rad, of the tilt or of the heading
_POSITION_ERROR = 0.1  # m
_VELOCITY_ERROR = 0.2  # m/s


class Present(NamedTuple):
    """The robot, as a forecast starts from it."""

    state: States  # one row; in odom, if there is odometry
    memory: Array  # (1, memory_size), the policy's
    has_odometry: bool
    centre: Array  # (2,) in m: where the policy started, in the same frame
    tick: int  # of the policy, counted from any start


class Forecast:
    """It takes over `loop`, which has one robot, and `plan`, which must be a fork. Use it from one thread at a time."""

    def __init__(self, loop: ClosedLoop, contacts: Contacts, plan: Plan, start: Present) -> None:
        self._loop = loop
        self._plan = plan
        self._signature = plan.signature
        self._start = start
        self._contacts = contacts
        self._period = 1 / loop.bundle.manifest.control_rate  # s
        self._samples: list[Sample] = []  # from the robot's present on
        self._first_tick = start.tick  # the one that leads to the first sample
        self._ticks = 0  # that the copy has run
        self._at_rest = False
        self._steered = 0  # the tick on which its references last stepped
        self._has_lost = False  # a motion that it must not
        loop.start(start.state, start.memory)

    def still_holds(self, plan: Plan, present: Present) -> bool:
        """Whether the robot has the same plan and has done what the copy did, so that the copy can go on."""
        index = present.tick - self._first_tick - 1
        is_ahead = 0 <= index < len(self._samples) - 1  # a copy at rest goes on from a sample that is left
        if plan.signature != self._signature or not is_ahead:
            return False
        copy = self._samples[index].state
        robot = present.state
        angle = 2 * np.arccos(min(1.0, abs(copy.base_quat[0] @ robot.base_quat[0])))
        return bool(
            angle < _ATTITUDE_ERROR
            and np.abs(copy.joint_pos - robot.joint_pos).max() < _JOINT_ERROR
            and np.linalg.norm(copy.base_pos - robot.base_pos) < _POSITION_ERROR
            and np.linalg.norm(copy.base_lin_vel - robot.base_lin_vel) < _VELOCITY_ERROR
        )

    def look(self, present: Present, cancelled: threading.Event | None = None) -> dict[str, Hazard]:
        """Runs the copy to `HORIZON` ahead of the present, and gives every hazard on the way, by name.

        Raises `PromptError` for a goal that is out of reach, and `concurrent.futures.CancelledError` once another
        thread sets `cancelled`.
        """
        del self._samples[: present.tick - self._first_tick]
        self._first_tick = present.tick
        hazards = self._hazards(present, 0.0, HORIZON, cancelled)
        if TRAVEL in hazards and np.linalg.norm(present.state.base_lin_vel[0, :2]) > _STUMBLING:
            del hazards[TRAVEL]
            for name, hazard in self._hazards(present, _STUMBLE_TIME, _STUMBLE_TIME + HORIZON, cancelled).items():
                if name == TRAVEL:
                    hazards[name] = hazard._replace(onset=hazard.onset + _STUMBLE_TIME)
                elif name == FALL:
                    return {FALL: hazard}
        if not serious(but_rubs(hazards)) and self._creeps(present, cancelled):
            hazards[TRAVEL] = Hazard(TRAVEL, MOVING_OFF, 0.0, _CREEP_STRETCHES * _CREEP_STRETCH, HORIZON, Part.ALL)
        return hazards

    def look_further(self, cancelled: threading.Event | None = None) -> dict[str, Hazard]:
        """After a `look` from the start, the hazards until a robot that goes down has held its new posture."""
        hazards: dict[str, Hazard] = {}
        seconds = HORIZON
        while seconds < _FARTHEST and self._has_sunk_lately() and not serious(hazards):
            seconds += HORIZON / 2
            hazards = self._hazards(self._start, 0.0, seconds, cancelled)
        return hazards

    @property
    def end(self) -> Present:
        """The copy, as far as it has run."""
        return self._start._replace(state=self._loop.states, memory=self._loop.tick.memory)

    def _creeps(self, present: Present, cancelled: threading.Event | None) -> bool:
        """The copy runs on past the horizon only for as long as it seems to."""
        ticks = round(_CREEP_STRETCH / self._period)
        for stretches in range(1, _CREEP_STRETCHES + 1):
            seconds = stretches * _CREEP_STRETCH
            if len(self._samples) < stretches * ticks and FALL in self._hazards(present, 0.0, seconds, cancelled):
                return False
            marks = [self._samples[0], *self._samples[ticks - 1 : stretches * ticks : ticks]]
            if not is_creeping(marks, _CREEP_STRETCH, self._loop.bundle.kinematics):
                return False
        return True

    def _has_sunk_lately(self) -> bool:
        heights = [sample.state.base_pos[0, 2] for sample in self._samples[-round(_HELD / self._period) :]]
        return bool(heights[0] - heights[-1] > _SINKING * self._loop.bundle.parts.size)

    def _hazards(
        self, present: Present, after: float, until: float, cancelled: threading.Event | None
    ) -> dict[str, Hazard]:
        """Those between two times, in s from the present."""
        loop = self._loop
        first, end = (round(seconds / self._period) for seconds in (after, until))
        while len(self._samples) < end:
            raise_if(cancelled)
            self._samples.append(self._samples[-1] if self._at_rest else self._step())
            if loop.cancelled[0] or self._has_lost:
                reason = "lose the motion"
                if loop.cancelled[0]:
                    reason = f"{'fall' if loop.fallen[0] else 'trip a guard'} ({loop.faults[0].reason})"
                reason = ", ".join(filter(None, (reason, self._samples[max(0, len(self._samples) - 2)].progress)))
                return {FALL: Hazard(FALL, reason, len(self._samples) * self._period, HORIZON, 0.0, Part.ALL)}
        plan = self._plan
        kinematics = loop.bundle.kinematics
        samples = self._samples[first:end]
        return find_hazards(samples, self._period, kinematics, plan.limits, plan.allow_floor, present.centre)

    def _step(self) -> Sample:
        loop = self._loop
        self._update_plan()
        task, held = self._plan.commands
        standing = loop.stand_context if held is None else np.array([held], np.float32)
        if isinstance(task, Pursue):
            loop.step(Outcome(np.array([task.outcome], np.float32), standing))
        else:
            loop.step(standing if task is None else np.array([task], np.float32))
        self._ticks += 1

        settling = bool(loop.tick.settling[0])
        rest_ticks = round(_REST_TIME / self._period)
        if (
            self._ticks % rest_ticks == 0
            and len(self._samples) > rest_ticks
            and self._plan.is_constant
            and not settling
        ):
            lately = [sample.state.qpos for sample in self._samples[-rest_ticks:]]
            self._at_rest = np.ptp(lately, axis=0).max() < _AT_REST
        progress = "".join(job.reference.progress for job in self._plan.references)
        return Sample(loop.states, self._contacts(loop.states), self._plan.permits, settling, progress)

    def _update_plan(self) -> None:
        loop = self._loop
        if self._ticks % snapshot_ticks(loop.bundle.manifest) == 0:
            for job in self._plan.jobs:
                job.replan(loop.states, loop.tick.memory)
        references = self._plan.references
        seconds = (self._ticks - self._steered) * self._period
        if not references or (self._ticks and seconds < min(job.reference.forecast_period for job in references)):
            return
        self._steered = self._ticks
        scene = Scene(loop.states, place_of(loop.bundle.robot, loop.states) if self._start.has_odometry else None)
        ended = self._plan.step(scene, seconds) if self._ticks else self._plan.steer(scene)
        self._has_lost = any(
            job.reference.must_succeed and not ended[job].success for job in references if job in ended
        )
        self._plan = self._plan.without(ended)
