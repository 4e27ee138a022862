"""Keeping each running job's achieved score up to date, with a complaint if the robot is not doing it."""

from bfm_ros.prompts.reference import Part
from bfm_ros.prompts.scene import Scene
from bfm_ros.robot.state import States
from bfm_ros.sim.engine import TaskEngine
from bfm_ros.tasking.job import Job
from bfm_ros.tasking.plan import Plan
from bfm_ros.tasking.status import TaskState, describe_error

WINDOW = 1.0  # s of states in each score
SETTLE_SECONDS = 2.5  # for which no task is expected to be met
MAX_SETTLING = 15.0  # s after which a policy that is still on its way is no excuse


class ScoreWindow:
    """Collects the robot's states, and scores the running jobs on them once in every `WINDOW`."""

    def __init__(self, engine: TaskEngine) -> None:
        self._engine = engine
        self._states: list[States] = []
        self._seconds = 0.0
        self._was_settling = False

    def add(self, state: States) -> None:
        """Takes one of the robot's states."""
        self._states.append(state)

    def step(self, plan: Plan, scene: Scene, seconds: float) -> list[Job]:
        """Lets so long pass, and returns the jobs that have a new score."""
        self._seconds += seconds
        self._was_settling |= scene.settling
        if self._seconds <= WINDOW - seconds / 2:
            return []
        running = [job for job in plan.jobs if job.state is TaskState.RUNNING]
        for job in running:
            self._score(job, scene)
        if plan.hold and any(job.task and job.parts & Part.UPPER_BODY for job in plan.tasks):
            plan.hold.complaint = ""  # another job may have taken an arm from it
        self._states = []
        self._seconds = 0.0
        self._was_settling = False
        return [job for job in running if job.achieved_score is not None]

    def _score(self, job: Job, scene: Scene) -> None:
        job.achieved_score = None
        job.complaint = ""
        if self._states and job.running >= WINDOW / 2:
            try:
                job.achieved_score, job.complaint = job.judge(self._engine, States.concatenate(self._states), scene)
            except Exception as error:
                job.complaint = f"it cannot be scored: {describe_error(error)}"
        expected = max(SETTLE_SECONDS, job.task.settle_seconds + 1 if job.task else 0.0)
        if job.running < expected + WINDOW or (self._was_settling and job.running < MAX_SETTLING):
            job.complaint = ""
