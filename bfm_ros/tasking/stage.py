"""The jobs that are on offer together, and the one task that they make for the policy."""

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import BfmError
from bfm_ros.inference.engine import Inference
from bfm_ros.prompts.reference import End, Moment, Part, Setpoint
from bfm_ros.prompts.scene import Scene
from bfm_ros.robot.state import States
from bfm_ros.tasking.jobs import Following, Holding, Job, Pursuing, Steady
from bfm_ros.tasking.lease import Pursue
from bfm_ros.tasking.ledger import Ledger
from bfm_ros.tasking.steering import Steering
from bfm_ros.tasking.ticket import TaskOutcome, TaskState


def describe_error(error: BaseException) -> str:
    """A status's reason. An error that was not raised on purpose is named too."""
    return str(error) if isinstance(error, BfmError) else f"internal error: {error!r:.300}"


class Stage:
    """At most one hold, and beside it one whole-body job or some references that need different parts."""

    def __init__(self, engine: Inference, ledger: Ledger) -> None:
        self._engine = engine
        self._ledger = ledger
        self._steering = Steering(engine)
        self._default_pose = engine.bundle.robot.column("default")
        self._jobs: list[Job] = []

    @property
    def jobs(self) -> list[Job]:
        """Those whose tickets have not ended, oldest first."""
        self._jobs = [job for job in self._jobs if not job.ticket.state.final]
        return self._jobs

    @property
    def hold(self) -> Holding | None:
        """The job of `bfm/hold`."""
        return next((job for job in self.jobs if isinstance(job, Holding)), None)

    @property
    def tasks(self) -> list[Job]:
        """All the others."""
        return [job for job in self.jobs if not isinstance(job, Holding)]

    @property
    def rest(self) -> Array:
        """(joints,) in rad: the pose of whatever a prompt leaves free."""
        return self.hold.task.pose if self.hold else self._default_pose

    def rivals(self, job: Job) -> list[Job]:
        """The jobs that cannot run beside it."""
        if isinstance(job, Holding):
            return [self.hold] if self.hold else []
        return [other for other in self.tasks if other.parts & job.parts]

    def install(self, job: Job) -> None:
        """Puts it on offer in place of its rivals."""
        job.ticket.warning = job.caveat
        self._ledger.install(job.ticket, [rival.ticket for rival in self.rivals(job)])
        self._jobs.append(job)

    def try_out(self, job: Following, scene: Scene) -> None:
        """Takes a reference's first step beside those that would stay. If that raises, nothing has changed."""
        staying = [other for other in self.tasks if isinstance(other, Following) and other not in self.rivals(job)]
        steering = Steering(self._engine)
        steering.task = self._steering.task if staying else None
        self._steer(steering, [*staying, job], scene, 0.0)
        self._steering = steering
        job.ticket.method = steering.task.method if steering.task else ""

    def step(self, scene: Scene, seconds: float) -> None:
        """Moves the jobs on by so long. An error ends the references, and the robot stands."""
        for job in self.jobs:
            job.silence += seconds
            job.running += seconds if job.ticket.state is TaskState.RUNNING else 0.0
        following = [job for job in self.jobs if isinstance(job, Following)]
        try:
            ended = self._steer(self._steering, following, scene, seconds)
        except Exception as error:
            ended = dict.fromkeys(following, End(describe_error(error), success=False))
        for job, end in ended.items():
            self._ledger.finish(job.ticket, TaskOutcome.SUCCEEDED if end.success else TaskOutcome.FAILED, end.reason)

    def replan(self, state: States, memory: Array) -> None:
        """Lets GDSF choose again, from one state and the policy's memory (1, memory_size)."""
        for job in self.jobs:
            if isinstance(job, Pursuing):
                try:
                    job.outcome = np.asarray_chkfinite(job.pursuit.choose(state, memory))
                except Exception as error:
                    self._ledger.finish(job.ticket, TaskOutcome.FAILED, describe_error(error))

    def is_visible(self, job: Job) -> bool:
        """Whether the robot should be doing it. Another job may have taken the upper body from a hold."""
        return not isinstance(job, Holding) or all(
            isinstance(other, Pursuing) or not other.parts & Part.UPPER_BODY for other in self.tasks
        )

    def offer(self, repeat: bool = False) -> None:
        """Offers the task that the jobs make."""
        task: list[float] | Pursue | None = None
        match self.tasks:
            case [Steady() as job]:
                task = job.task.context.tolist()
            case [Pursuing() as job]:
                task = Pursue(outcome=job.outcome.tolist())
            case [Following(), *_] if self._steering.task:
                task = self._steering.task.context.tolist()
        self._ledger.offer(task, self.hold.task.context.tolist() if self.hold else None, repeat)

    def _steer(self, steering: Steering, jobs: list[Following], scene: Scene, seconds: float) -> dict[Following, End]:
        """Steps the references, makes the task of those that go on, and returns why the others have ended."""
        setpoint = Setpoint(self.rest[None])
        ended = {}
        for job in sorted(jobs, key=lambda job: Part.STEPPING not in job.parts):  # the hands may ask who drives
            if end := job.reference.step(setpoint, Moment(job.running, job.silence, seconds), scene):
                ended[job] = end
        if len(ended) == len(jobs):
            steering.reset()
            return ended
        task = steering(setpoint)
        for job in jobs:
            job.reference.on_planned(task.shortfall)
        return ended
