"""Short runs of candidate tasks in MuJoCo, each as long as the robot takes to get where the task leads."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.inference.task import RehearsedStep, Start
from bfm_ros.model.bundle import Bundle
from bfm_ros.model.providers import Device
from bfm_ros.robot.quantities import Quantities
from bfm_ros.robot.state import States
from bfm_ros.sim.contacts import Contacts
from bfm_ros.sim.loop import ClosedLoop

SETTLE = 1.5  # s that a task is given before it counts
SIGNALLED_SETTLE = 1.0  # s, at least, under a policy that says when it has arrived
WINDOW = 0.7  # s over which it is then judged: about one stride
MAX_SETTLE = 25.0  # s; from lying on the front to lying on the back takes about 20
FINALISTS = 2  # candidates that go on to be judged, if the others can be dropped

_AFTER_ARRIVAL = 0.4  # s that the robot lags a policy that says when it has arrived
_GLIMPSE = 0.3  # s of states by which candidates are ranked, and for which a robot must be still to be at rest
_AT_REST = 0.01  # m and rad by which the base and each joint may move meanwhile
_TRAVELLING = 0.2  # m/s, from which a robot gets all of `SETTLE`: its first strides overshoot
_CREEPING = 0.04  # m/s over a window, from which a robot is watched for another,
_STEPPING = 0.15  # m/s, unless it is so fast that it plainly travels
_BOBBING = 0.04  # m by which its height changes in a window, likewise
_MAX_WINDOWS = 4
_SAGGING = 0.3  # rad/s. A robot whose joints are slower than this
_SAG = 0.003  # m, still closes such a gap between two links

Rank = Callable[[list[States]], Array]  # each candidate's latest states to its merit


class Trial(NamedTuple):
    """How one candidate fared."""

    states: States | None  # once it had settled; None if it was dropped or tripped a guard
    seconds: float  # that it took to settle
    fault: str = ""  # why policy_node or the look-ahead would have ended it
    steps: Sequence[RehearsedStep] = ()  # all of them, if it ran alone
    leaning: tuple[str, ...] = ()  # two links, if it has come to rest one on the other
    on_floor: bool = False  # whether it has come to rest on more than its feet


class Trials:
    """Runs trials for one bundle, one batch at a time."""

    def __init__(self, bundle: Bundle, device: Device) -> None:
        self._bundle = bundle
        self._rate = bundle.manifest.control_rate
        self._loop_of = cache(lambda robots: ClosedLoop(bundle, [0] * robots, device))
        self._lock = threading.Lock()
        self._steps: list[RehearsedStep] = []  # of the batch that runs

    def run(
        self, contexts: Array, start: Start | None, cancelled: threading.Event | None, rank: Rank | None = None
    ) -> list[Trial]:
        """A trial of each context, from `start` or from standing. With `rank`, only the best few are run to the end.

        Once another thread sets `cancelled`, it raises `concurrent.futures.CancelledError`.
        """
        with self._lock:
            self._steps = []
            trials = self._run(contexts, start, cancelled, rank)
            return [trials[0]._replace(steps=self._steps)] if len(contexts) == 1 else trials

    def _run(
        self, contexts: Array, start: Start | None, cancelled: threading.Event | None, rank: Rank | None
    ) -> list[Trial]:
        loop = self._loop_of(len(contexts))
        if start:
            loop.start(self._on_floor(start.state), start.memory.reshape(1, -1))
        else:
            loop.stand()
        glimpse, seconds, at_rest = self._settle(loop, contexts, cancelled)
        trials = [Trial(None, seconds[row], _fault(loop, row)) for row in range(len(contexts))]
        rows = np.flatnonzero(~loop.cancelled)
        if at_rest:
            return [
                trial if trial.fault else self._ended(glimpse[row], trial.seconds) for row, trial in enumerate(trials)
            ]

        if rank and len(rows) > FINALISTS:
            merits = np.where(loop.cancelled, -np.inf, rank(glimpse))
            rows = np.argsort(-merits, kind="stable")[:FINALISTS]
            states = loop.states[rows]
            memory = loop.tick.memory[rows]
            loop = self._loop_of(FINALISTS)
            loop.start(states, memory)
        else:
            rows = np.arange(len(contexts))
        for row, trial in zip(rows, self._watch(loop, contexts[rows], cancelled), strict=True):
            trials[row] = trial._replace(seconds=seconds[row] + trial.seconds)
        return trials

    def _watch(self, loop: ClosedLoop, contexts: Array, cancelled: threading.Event | None) -> list[Trial]:
        """Each robot's first window in which it is steady or jumps, or else its last, and the seconds before that.

        A robot that creeps may be coming to rest, or toppling slowly until it has to step. Only waiting tells which.
        Likewise, one that rises and sinks on the spot may be between two jumps.
        """
        trials: dict[int, Trial] = {}
        for waited in range(_MAX_WINDOWS):
            windows = _by_robot([self._step(loop, contexts, cancelled) for _ in range(self._ticks(WINDOW))])
            for robot, window in enumerate(windows):
                fault = _fault(loop, robot)
                if fault or not self._is_undecided(window) or waited == _MAX_WINDOWS - 1:
                    seconds = waited * WINDOW
                    trials.setdefault(robot, Trial(None, seconds, fault) if fault else self._ended(window, seconds))
            if len(trials) == len(contexts):
                break
        return [trials[robot] for robot in range(len(contexts))]

    def _settle(
        self, loop: ClosedLoop, contexts: Array, cancelled: threading.Event | None
    ) -> tuple[list[States], list[float], bool]:
        """Each robot's latest states, the seconds that it took, and whether all have come to rest."""
        recent: deque[States] = deque(maxlen=self._ticks(_GLIMPSE))
        arrival = np.zeros(len(contexts))  # s
        least = SIGNALLED_SETTLE if self._bundle.manifest.intent else SETTLE
        at_rest = False
        for tick in range(1, self._ticks(MAX_SETTLE)):
            now = tick / self._rate
            recent.append(self._step(loop, contexts, cancelled))
            sound = ~loop.cancelled
            arrival[loop.tick.settling] = now + _AFTER_ARRIVAL
            if now < arrival[sound].max(initial=_GLIMPSE):
                continue
            at_rest = np.ptp([states.qpos[sound] for states in recent], axis=0).max(initial=0) < _AT_REST
            if _speed(recent)[sound].max(initial=0) > _TRAVELLING:
                least = SETTLE
            if at_rest or now >= least:
                break
        return _by_robot(list(recent)), np.maximum(arrival, min(now, least)).tolist(), bool(at_rest)

    def _step(self, loop: ClosedLoop, contexts: Array, cancelled: threading.Event | None) -> States:
        raise_if(cancelled)
        loop.step(contexts)
        self._steps.append(RehearsedStep(loop.states, bool(loop.tick.settling[0])))
        return loop.states

    def _ended(self, settled: States, seconds: float) -> Trial:
        touches = [self._contacts(settled[row : row + 1]) for row in (0, len(settled) // 2, len(settled) - 1)]
        has_arrived = np.abs(settled.joint_vel[-1]).max() < _SAGGING
        leans = has_arrived or all(touch.nearest for touch in touches)
        on_floor = all(touch.on_floor for touch in touches)
        return Trial(settled, seconds, leaning=touches[-1].nearest if leans else (), on_floor=on_floor)

    @cached_property
    def _contacts(self) -> Contacts:
        return Contacts(self._loop_of(1).plant, self._bundle.kinematics, _SAG)

    def _is_undecided(self, window: States) -> bool:
        speed = np.linalg.norm(window.base_pos[-1, :2] - window.base_pos[0, :2]) / WINDOW
        if speed >= _STEPPING or Quantities(self._bundle.kinematics, window).airborne.any():
            return False
        return bool(speed > _CREEPING or np.ptp(window.base_pos[:, 2]) > _BOBBING)

    def _on_floor(self, state: States) -> States:
        grounded = self._bundle.kinematics.grounded(state)
        grounded.base_pos[:, :2] = 0
        return grounded

    def _ticks(self, seconds: float) -> int:
        return max(1, round(seconds * self._rate))


def raise_if(cancelled: threading.Event | None) -> None:
    """Raises `concurrent.futures.CancelledError` once another thread has set the event."""
    if cancelled and cancelled.is_set():
        raise CancelledError


def _speed(steps: Iterable[States]) -> Array:
    """(robots,): the size of each base's mean level velocity, in m/s."""
    return np.linalg.norm(np.mean([states.qvel[:, :2] for states in steps], axis=0), axis=1)


def _fault(loop: ClosedLoop, robot: int) -> str:
    return loop.faults[robot].reason if loop.cancelled[robot] else ""


def _by_robot(steps: list[States]) -> list[States]:
    columns = (np.stack([getattr(step, name) for step in steps], 1) for name in ("qpos", "qvel", "ctrl"))
    return list(map(States, *columns))
