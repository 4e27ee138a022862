"""What some jobs ask of the policy together."""

import math
from collections.abc import Collection, Sequence
from dataclasses import asdict

from bfm_ros.arrays import Array
from bfm_ros.inference.task import Task
from bfm_ros.prompts.kinds import HoldPrompt
from bfm_ros.prompts.kinds.numbers import write_numbers
from bfm_ros.prompts.permits import IN_PLACE, Permits
from bfm_ros.prompts.reference import PERIOD, End, Part, Setpoint
from bfm_ros.prompts.scene import Scene
from bfm_ros.robot.limits import Limits
from bfm_ros.sim.engine import TaskEngine
from bfm_ros.tasking.job import Job
from bfm_ros.tasking.lease import Pursue
from bfm_ros.tasking.reference_job import ReferenceJob
from bfm_ros.tasking.status import TaskState, describe_error


class Plan:
    """At most one hold, and beside it one whole-body job or some references that need different parts.

    It is a view of `jobs`, oldest first, and keeps no state of its own.
    """

    def __init__(self, engine: TaskEngine, jobs: Sequence[Job], limits: Limits) -> None:
        self.limits = limits
        self.jobs = tuple(jobs)
        self.hold = next((job for job in jobs if job.parts is Part.REST_POSE), None)
        self.tasks = [job for job in jobs if job is not self.hold]
        self.references = [job for job in jobs if isinstance(job, ReferenceJob)]
        self._engine = engine

    @property
    def held(self) -> Task | None:
        """The task of standing in the hold."""
        return self.hold.task if self.hold else None

    @property
    def held_pose(self) -> Array | None:
        """Its joint angles (joints,), in rad."""
        return self.held.pose if self.held else None

    @property
    def rest(self) -> Array:
        """(joints,) in rad: the pose of whatever a prompt leaves free."""
        return self.held.pose if self.held else self._engine.bundle.robot.column("default")

    @property
    def commands(self) -> tuple[list[float] | Pursue | None, list[float] | None]:
        """An offer's `task` and `held`."""
        return self.tasks[-1].command if self.tasks else None, self.held.context.tolist() if self.held else None

    @property
    def permits(self) -> Permits:
        """What its prompts allow the robot to do."""
        return self.tasks[-1].permits if self.tasks else IN_PLACE

    @property
    def allow_floor(self) -> bool:
        """Whether any prompt may go to the floor, run or jump."""
        return self._engine.allow_floor

    @property
    def is_constant(self) -> bool:
        """Whether its commands stay as they are, whatever the robot does."""
        return not self.references and all(job.task for job in self.jobs)

    @property
    def signature(self) -> list[tuple[int, int]]:
        """It is the same for a fork, and for as long as no job starts, ends or changes."""
        return [(job.id, job.changed) for job in self.jobs]

    def with_job(self, job: Job) -> "Plan":
        """The plan with that job in place of its rivals."""
        return Plan(self._engine, [*(other for other in self.jobs if not other.parts & job.parts), job], self.limits)

    def without(self, jobs: Collection[Job]) -> "Plan":
        """The plan of the others."""
        return Plan(self._engine, [job for job in self.jobs if job not in jobs], self.limits)

    def fork(self) -> "Plan":
        """A copy, which another thread can step without any effect on this one."""
        return Plan(self._engine, [job.fork(self._engine) for job in self.jobs], self.limits)

    def summary(self) -> dict[str, str]:
        """Its values of `bfm/task_summary`."""
        running = [job for job in self.tasks if job.state is TaskState.RUNNING]
        newest = running[-1] if running else None
        values = {
            "id": str(newest.id) if newest else "",
            "prompt": newest.prompt if newest else "",
            "z": write_numbers(newest.task.z.round(5)) if newest and newest.task and not self.references else "",
            "held": self.hold.prompt.removeprefix(f"{HoldPrompt.keyword}: ") if self.hold else "",
            "held_pose": write_numbers(self.held.pose.round(4)) if self.held else "",
            **dict.fromkeys(("place", "goal", "left_hand", "right_hand", "ghost", "clip"), ""),
            **{name: f"{limit:g}" if math.isfinite(limit) else "" for name, limit in asdict(self.limits).items()},
        }
        for job in self.tasks:
            values |= job.target()
        return values

    def step(self, scene: Scene, seconds: float) -> dict[Job, End]:
        """Moves the jobs on by so long, and returns those that are over. An error ends all the references."""
        for job in self.jobs:
            job.silence += seconds
            job.running += seconds if job.state is TaskState.RUNNING else 0.0
        try:
            return self.steer(scene, seconds)
        except Exception as error:
            return dict.fromkeys(self.references, End(describe_error(error), success=False))

    def steer(self, scene: Scene, seconds: float = 0.0) -> dict[Job, End]:
        """Steps the references, gives those that go on their task, and returns why the others are over.

        Raises `PromptError`, and changes no task, if a new reference is out of reach.
        """
        setpoint = Setpoint(self.rest[None])
        ended: dict[Job, End] = {}
        for job in sorted(self.references, key=lambda job: Part.STEPPING not in job.parts):  # a hand asks who drives
            if end := job.step(setpoint, scene, seconds):
                ended[job] = end
        if len(ended) == len(self.references):
            return ended
        if setpoint.velocity is not None:
            setpoint.velocity = tuple(self.limits.slowed(setpoint.velocity).tolist())

        latest = max((job for job in self.references if job.task), key=lambda job: job.changed, default=None)
        task = latest.task if latest else None
        arrived = task and not task.route
        if task and arrived and latest and latest.setpoint and latest.setpoint.is_close(setpoint):  # as in most steps
            setpoint = latest.setpoint
        else:
            task = self._engine.follow(setpoint, task, scene.state, max(1, round(seconds / PERIOD)))
        for job in self.references:
            job.reference.on_planned(task.shortfall)
        for job in self.references:
            job.task = task
            job.setpoint = setpoint
        return ended
