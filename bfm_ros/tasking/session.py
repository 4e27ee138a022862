"""One simulated robot that takes prompts as it runs, through task_node's own director and policy_node's lease."""

import copy
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bfm_ros.control.supervisor import why_not_on_feet
from bfm_ros.errors import ConfigError
from bfm_ros.prompts.kinds import Prompt, parse_prompt, split_tag
from bfm_ros.prompts.reference import PERIOD
from bfm_ros.prompts.scene import Scene
from bfm_ros.robot.odometry import LegOdometry
from bfm_ros.robot.place import Place, place_of
from bfm_ros.robot.quantities import Quantities
from bfm_ros.robot.state import States
from bfm_ros.sim.engine import TaskEngine
from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.sim.rollout import MAX_SECONDS, Rollout
from bfm_ros.tasking.director import Director, Envelope
from bfm_ros.tasking.job import Job
from bfm_ros.tasking.lease import Lease, Offer, snapshot_ticks

_INSTANT = 1e-9  # s


class Session:
    """`loop` has one robot, whose limits apply. No simulated time passes during inference or a look ahead.

    Raises `ConfigError` for a model that cannot keep to its feet, unless the engine has `allow_floor`.
    """

    def __init__(self, engine: TaskEngine, loop: ClosedLoop) -> None:
        manifest = engine.bundle.manifest
        if reason := why_not_on_feet(manifest, engine.allow_floor):
            raise ConfigError(reason)
        self.odometry: Callable[[Place], Place | None] = lambda place: place  # what it gives for the true place
        self.loop = loop
        self.statuses: list[tuple[float, Job]] = []  # each announcement's time in s, with the job as it was
        self.ghosts: dict[int, States] = {}  # by step, the state that a clip asks for
        self._bundle = engine.bundle
        self._rate = manifest.control_rate  # Hz
        self._snapshot_ticks = snapshot_ticks(manifest)
        self._legs = LegOdometry(engine.bundle.kinematics)
        self._steps: list[tuple[States, float, bool]] = []  # the state, the power and whether it has fallen
        self._next_step = 0.0  # s
        self._epoch_began = 0.0  # s
        self._events = 0  # prompts and stops, which orders those of one moment
        outcome_count = len(manifest.gdsf.outcomes) if manifest.gdsf else 0
        self._lease = Lease(engine.bundle.model_id, loop.stand_context[0], outcome_count, engine.allow_floor)
        self.director = Director(
            engine, self._observe, self._announce, self._offer, limits=loop.limits, clock=self._clock
        )
        self._report()

    @property
    def time(self) -> float:
        """Simulated s since the start."""
        return len(self._steps) / self._rate

    def send(self, prompt: Prompt | str, tag: str = "") -> Job | None:
        """Takes a prompt or its text form, as `bfm/prompt` does. The job goes on changing as the robot runs.

        Text that spells no prompt raises `PromptError`. A cancel, or a stream's later message, has no job.
        """
        if isinstance(prompt, str):
            written_tag, text = split_tag(prompt)
            tag = tag or written_tag
            prompt = parse_prompt(text)
        self._events += 1
        job = self.director.submit(prompt, Envelope(tag, self._clock()))
        self._report()
        return job

    def stop(self) -> None:
        """As `bfm/stop`."""
        self._end_epoch("stopped by bfm/stop", failed=False)

    def run(self, seconds: float, until: Callable[[], bool] = lambda: False) -> None:
        """Simulates so long, or until the condition holds. A fall fails every task, and the robot is then limp."""
        if not 1 / self._rate <= seconds <= MAX_SECONDS:
            raise ConfigError(f"a rollout lasts {1 / self._rate:g} to {MAX_SECONDS:g} s, not {seconds:g} s")
        for _ in range(round(seconds * self._rate)):
            if until():
                break
            for job in self.director.plan.references:
                if job.reference.ghost:
                    self.ghosts[len(self._steps)] = job.reference.ghost
            if self.loop.fallen[0]:
                self.loop.limp(1 / self._rate)
                self._steps.append((self.loop.states, 0.0, True))
            else:
                self._tick()

    def rollout(self) -> Rollout:
        """All that the robot has done so far."""
        states, power, fallen = zip(*self._steps, strict=True)
        targets = np.vstack([state.joint_pos if state.ctrl is None else state.ctrl for state in states])
        run = replace(States.concatenate(states), ctrl=targets)
        time = np.arange(1, len(run) + 1) / self._rate
        return Rollout(time, run, Quantities(self._bundle.kinematics, run), np.array(power), np.array(fallen))

    def _tick(self) -> None:
        loop = self.loop
        sensed = self._legs.update(loop.sensed, self.time)
        if len(self._steps) % self._snapshot_ticks == 0:
            self.director.on_snapshot(sensed, loop.tick.memory, len(self._steps))
        if self.time >= self._next_step - _INSTANT:
            self._next_step += PERIOD
            self.director.step(self.time)
            self._report()

        fault = loop.faults.get(0)
        loop.step(self._lease.task)
        self._steps.append((loop.states, float(loop.power[0]), bool(loop.fallen[0])))
        if loop.faults.get(0) is not fault and (loop.fallen[0] or self.director.plan.jobs):
            self._end_epoch(loop.faults[0].reason, failed=True)

    def _end_epoch(self, cause: str, failed: bool) -> None:
        self._epoch_began = self._clock()
        self._events += 1
        self._lease.cancel(cause, failed)
        self._report()

    def _report(self) -> None:
        """Twice, because the first may bring an offer."""
        for _ in range(2):
            report = self._lease.report(not self.loop.fallen[0], bool(self.loop.tick.settling[0]))
            if report != self.director.ledger.report:
                self.director.on_report(report, self._epoch_began)

    def _clock(self) -> float:
        return self.time + self._events * _INSTANT

    def _observe(self) -> Scene:
        return Scene(self.loop.states, self.odometry(place_of(self._bundle.robot, self.loop.states)))

    def _announce(self, job: Job) -> None:
        self.statuses.append((self.time, copy.copy(job)))

    def _offer(self, offer: Offer) -> None:
        self._lease.on_offer(offer, self.time)
