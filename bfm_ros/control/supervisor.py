"""Moves between the modes, and answers each fault as its severity says."""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.control.faults import Fault, Severity, Source, gravest
from bfm_ros.control.guards import GAVE_UP, GET_UP_TIMEOUT, Guards
from bfm_ros.control.modes import Mode
from bfm_ros.control.readings import Readings
from bfm_ros.control.tick import Limiter, Outcome, Tick
from bfm_ros.errors import ControlError
from bfm_ros.model.manifest import Manifest
from bfm_ros.model.networks import Policy

# Getting up first waits for the fall to end. Then it sends the measured pose, because a driver insists on that.
_REST_SPEED = 1.0  # rad/s, of every joint and of the base
_REST_TIME = 0.3  # s
_REST_TIMEOUT = 4.0  # s
_HANDOVER_TIME = 0.1  # s

_STALL = 2  # periods between two ticks, past which this process was held up


class TaskSource(Protocol):
    """Where the numbers for each tick come from."""

    stand: Array  # the context (1, context size) that asks for nothing
    task: Array | Outcome  # it is `stand` itself while nothing is asked for

    def cancel(self, cause: str, failed: bool) -> None:
        """Ends the task, and all that was asked for before now. After one that `failed`, `task` is `stand`."""

    def expire(self, now: float) -> None:
        """Ends a task that nobody has asked for lately."""


class Supervisor:
    """Time is passed in, in seconds. A refused change of mode raises `ControlError` with the reason.

    `notify` is told of events that change no mode.
    """

    _tick: Tick
    _targets: Array | None  # rad; the latest
    _ramp_start: Array  # rad
    _ramp_limiter: Limiter

    def __init__(
        self,
        policy: Policy,
        readings: Readings,
        tasks: TaskSource,
        ramp_time: float,
        notify: Callable[[str], None],
        allow_floor: bool = False,
        max_joint_speed: float = math.inf,
    ) -> None:
        self.mode = Mode.DAMPING
        self.latched: Fault | None = None  # the cause of the mode `fault`

        self._policy = policy
        self._readings = readings
        self._tasks = tasks
        self._notify = notify
        self._allow_floor = allow_floor
        self._max_joint_speed = max_joint_speed  # rad/s
        self._period = 1 / policy.bundle.manifest.control_rate  # s
        self._ramp_time = ramp_time
        self._default_pose = policy.bundle.robot.column("default")
        self._guards = Guards(policy.bundle, knows_height=False)
        self._alarms: dict[str, Fault] = {}
        if reason := why_not_on_feet(policy.bundle.manifest, allow_floor):
            remedy = "clear the floor around the robot, and launch with allow_floor:=true"
            self._alarms["floor"] = Fault(Source.MODEL, Severity.BLOCK, reason, remedy)

        self._ticks_in_mode = 0
        self._ticks_at_rest = 0
        self._last_tick = -np.inf  # s
        self._skipped_last_tick = False
        self._take_over(self._default_pose)

    @property
    def tick(self) -> Tick:
        """The policy's tick, whose memory means something while the mode is `balancing`."""
        return self._tick

    def set_alarm(self, name: str, fault: Fault | None) -> None:
        """Raises a fault that was found outside, or with None clears the one of that name."""
        if fault is None:
            self._alarms.pop(name, None)
            return
        self._alarms[name] = fault
        if fault.source is Source.EMERGENCY_STOP:  # it latches in any mode, so that it always takes a reset
            self._latch(fault)
        elif self.mode.armed:
            self._respond(fault)

    def faults(self, now: float) -> list[Fault]:
        """All that is wrong now. The latched fault is among them only while its cause lasts."""
        faults = list(self._alarms.values())
        if untrusted := self._readings.fault(now):
            faults.append(untrusted)
        elif not self.mode.armed:
            faults += self._guards.before_arming(self._readings.state)
        elif breach := self._guards.fault():
            faults.append(breach)
        return faults

    def why_not_arm(self, now: float) -> str:
        """What keeps a damped robot from being armed, or an empty string."""
        return _reason(gravest(self.faults(now), Severity.BLOCK))

    def why_not_reset(self, now: float) -> str:
        """What keeps a fault from being reset. A robot that may get up need not be upright first."""
        faults = self.faults(now) if self._why_never_get_up() else self._faults_but_a_fall(now)
        return _reason(gravest(faults, Severity.DAMP))

    def why_not_get_up(self, now: float) -> str:
        """What keeps the robot from getting up, or an empty string."""
        if never := self._why_never_get_up():
            return never
        if self.mode.armed:
            return f"the mode must be damping, or the fault of a fall, and is {self.mode}"
        if blocker := gravest(self._faults_but_a_fall(now), Severity.BLOCK):
            return blocker.reason
        if self.latched and self.latched.source is not Source.FALL:
            return f"the fault is not a fall ({self.latched.reason}); call bfm/reset first"
        return ""

    def arm(self, now: float) -> None:
        """From damping, ramps from the measured pose to the default pose."""
        self._require(Mode.DAMPING, "arm")
        _refuse("arm", self.why_not_arm(now))
        self._readings.take_glitch()
        self._take_over(self._readings.state.joint_pos[0])
        self._targets = None  # until the ramp's first tick, which measures the pose anew
        self._enter(Mode.RAMPING)

    def start(self) -> None:
        """From holding, hands the robot to the policy."""
        self._require(Mode.HOLDING, "start")
        self._take_over(self._default_pose)
        self._enter(Mode.ACTIVE)

    def get_up(self, now: float) -> None:
        """From damping or the fault of a fall, has the policy get up. The mode is `active` once the robot stands."""
        _refuse("get up", self.why_not_get_up(now))
        if self.mode is Mode.FAULT:
            self._clear_fault()
        self._readings.take_glitch()
        self._take_over(self._readings.state.joint_pos[0], rising=True)
        self._targets = None
        self._ticks_at_rest = 0
        self._enter(Mode.RISING)

    def stop(self) -> None:
        """Cancels the task. The robot goes on balancing, or getting up."""
        self._tasks.cancel("stopped by bfm/stop", failed=False)

    def damp(self) -> None:
        """Lets the robot collapse. A fault already damps, and stays latched."""
        if self.mode is not Mode.FAULT:
            self._enter(Mode.DAMPING)
        self._tasks.cancel("the robot was damped", failed=True)

    def reset(self, now: float) -> None:
        """From a fault whose cause has gone, to damping."""
        if self.mode is Mode.DAMPING:
            return
        self._require(Mode.FAULT, "reset")
        _refuse("reset", self.why_not_reset(now))
        self._clear_fault()

    def step(self, now: float) -> Array | None:
        """One control period: the joint targets (joints,) in rad, or None for damping. It never raises."""
        try:
            self._step(now)
        except Exception as error:  # nothing that goes wrong here may leave the motors on their last targets
            self._latch(Fault(Source.POLICY, Severity.DAMP, _describe(error), "check the model with bfm doctor"))
        return self._targets if self.mode.armed else None

    def _step(self, now: float) -> None:
        elapsed = now - self._last_tick
        self._last_tick = now
        if elapsed < 0:
            self._on_clock_jump(now, elapsed)
        self._tasks.expire(now)
        if not self.mode.armed:
            return

        # If this process was held up, fresh state is waiting behind this call. Give it one period to be read.
        stalled = min(elapsed, self._readings.age(now)) > _STALL * self._period
        self._skipped_last_tick = stalled and not self._skipped_last_tick
        if self._skipped_last_tick:
            return

        if glitch := self._readings.take_glitch():
            self._latch(glitch)
            return
        self._guards.update(self._readings.state, self._tick.memory)
        if fault := gravest(self.faults(now)):
            self._respond(fault)

        time_in_mode = self._ticks_in_mode * self._period
        self._ticks_in_mode += 1
        if self.mode is Mode.RAMPING:
            self._ramp(time_in_mode)
        elif self.mode is Mode.RISING and self._targets is None:
            self._wait_for_rest(time_in_mode)
        elif self.mode is Mode.RISING:
            self._rise(time_in_mode)
        elif self.mode is Mode.ACTIVE:
            self._run_task()

    def _ramp(self, seconds: float) -> None:
        if seconds == 0:  # a limp limb has moved since bfm/arm, and the driver refuses a pose that is out of date
            self._take_over(self._readings.state.joint_pos[0])
        remaining = max(0.0, 1 - seconds / self._ramp_time)
        self._targets = self._ramp_limiter(self._default_pose + remaining * (self._ramp_start - self._default_pose))
        if remaining == 0 and np.allclose(self._targets, self._default_pose):
            self._enter(Mode.HOLDING)

    def _wait_for_rest(self, seconds: float) -> None:
        state = self._readings.state
        moving = max(np.abs(state.joint_vel).max(), np.abs(state.base_ang_vel).max()) > _REST_SPEED
        self._ticks_at_rest = 0 if moving else self._ticks_at_rest + 1
        if self._ticks_at_rest * self._period >= _REST_TIME or seconds >= _REST_TIMEOUT:
            self._take_over(state.joint_pos[0], rising=True)
            self._ticks_in_mode = 0

    def _rise(self, seconds: float) -> None:
        if seconds > GET_UP_TIMEOUT:
            self._latch(GAVE_UP)
        elif seconds >= _HANDOVER_TIME:
            self._targets = self._tick(self._readings.state, self._tasks.stand)[0]
        if self.mode is Mode.RISING and not self._tick.rising[0]:
            self._enter(Mode.ACTIVE)

    def _run_task(self) -> None:
        try:
            self._targets = self._tick(self._readings.state, self._tasks.task)[0]
        except Exception as error:  # the task is to blame if the robot can stand without it
            self._targets = self._tick(self._readings.state, self._tasks.stand)[0]
            self._cancel_task(_describe(error))

    def _respond(self, fault: Fault) -> None:
        if fault.severity is Severity.DAMP:
            self._latch(fault)
        elif fault.severity is Severity.CANCEL and self._tasks.task is not self._tasks.stand:
            self._cancel_task(fault.reason)

    def _cancel_task(self, reason: str) -> None:
        self._tasks.cancel(reason, failed=True)
        self._notify(f"the task was cancelled: {reason}")

    def _latch(self, fault: Fault) -> None:
        """The first cause stays, except that a fall gives way, so that bfm/get_up cannot clear another fault."""
        if self.latched is None or self.latched.source is Source.FALL:
            self.latched = fault
            self._enter(Mode.FAULT)
            self._tasks.cancel(f"fault: {fault.reason}", failed=True)

    def _clear_fault(self) -> None:
        self.latched = None
        self._enter(Mode.DAMPING)
        self._tasks.cancel("the fault was reset", failed=True)

    def _enter(self, mode: Mode) -> None:
        self.mode = mode
        self._ticks_in_mode = 0
        self._readings.balancing = mode.balancing

    def _take_over(self, pose: Array, rising: bool = False) -> None:
        """Forgets the past, and goes on from `pose` (joints,)."""
        self._tick = Tick(self._policy, pose[None], rising, max_joint_speed=self._max_joint_speed)
        self._targets = self._tick.targets[0]
        self._ramp_start = self._targets
        self._ramp_limiter = Limiter(self._policy.bundle.robot, pose)
        self._guards.restart()

    def _on_clock_jump(self, now: float, elapsed: float) -> None:
        """The simulator was reset, so the robot is no longer where the policy's memory and last targets have it."""
        self._notify(f"the clock jumped back by {-elapsed:.2f} s; the policy's memory was reset")
        self._readings.rebase(now)
        if self.mode.balancing:
            self._take_over(self._readings.state.joint_pos[0])
        elif self.mode is Mode.RAMPING:
            self._enter(Mode.RAMPING)

    def _faults_but_a_fall(self, now: float) -> list[Fault]:
        return [fault for fault in self.faults(now) if fault.source is not Source.FALL]

    def _why_never_get_up(self) -> str:
        manifest = self._policy.bundle.manifest
        if not manifest.abilities.get_up:
            return f"the model '{manifest.name}' has not learned to"
        return "" if self._allow_floor else "that needs the launch argument allow_floor:=true"

    def _require(self, mode: Mode, action: str) -> None:
        if self.mode is not mode:
            detail = f" ({self.latched.reason}); call bfm/reset first" if self.latched else ""
            _refuse(action, f"the mode must be {mode}, and is {self.mode}{detail}")


def why_not_on_feet(manifest: Manifest, allow_floor: bool) -> str:
    """Why a model may not run without `allow_floor`, or an empty string."""
    if allow_floor or manifest.abilities.keep_to_feet:
        return ""
    return f"the model '{manifest.name}' may go to the floor for any task, and allow_floor is false"


def _refuse(action: str, reason: str) -> None:
    if reason:
        raise ControlError(f"cannot {action}: {reason}")


def _reason(fault: Fault | None) -> str:
    return fault.reason if fault else ""


def _describe(error: Exception) -> str:
    return str(error) if isinstance(error, ControlError) else f"the tick raised {error!r:.300}"
