"""A job is one prompt from its arrival to its end: its status, and what its kind does to run and to be scored."""

import itertools
import threading
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from bfm_ros.arrays import Array
from bfm_ros.inference.task import Start, Task
from bfm_ros.prompts.permits import IN_PLACE, Permits
from bfm_ros.prompts.reference import End, Part, Setpoint
from bfm_ros.prompts.scene import Scene
from bfm_ros.robot.state import States
from bfm_ros.sim.engine import TaskEngine
from bfm_ros.tasking.lease import Pursue
from bfm_ros.tasking.status import Level, TaskOutcome, TaskState

UNWATCHED = "the look-ahead cannot keep up on this computer, so nothing shows that the next seconds are safe"

_CHANGES = itertools.count(1)


@dataclass(eq=False)
class Job:
    """A prompt's status. As it is, it stands for one that runs nothing, such as a refused one.

    Only the ledger changes `state`, `outcome` and `reason`.
    """

    takes_rest_pose: ClassVar[bool] = False  # whether its task must be inferred again for another hold

    prompt: str  # its description
    kind: str  # its keyword
    tag: str = ""  # the sender's
    never_expires: bool = False  # it waits any time for the robot to become active
    streamed: bool = False  # its sender's later messages of this kind go to it
    dry_run: bool = False  # it only answers whether the prompt would be accepted

    id: int = 0
    state: TaskState = TaskState.INFERRING
    outcome: TaskOutcome | None = None
    reason: str = ""  # for its state
    revision: int = 0  # of the first offer that had it; 0 until it is on offer
    received: float = 0.0  # s on the ledger's clock
    sent: float = 0.0  # likewise, as far as that is known, and never later than it was
    queued: float = 0.0  # likewise, when it last became so

    task: Task | None = None
    running: float = 0.0  # s on the robot's clock for which the robot has done it
    silence: float = 0.0  # likewise, since the last message that started or updated it
    prediction: dict[str, float] = field(default_factory=dict)  # more values of its status, from the look-ahead
    achieved_score: float | None = None
    complaint: str = ""  # why the robot is not doing it
    objection: str = ""  # why its sender's latest goal is not followed
    awaits_vetting: bool = False  # whether it, or its sender's latest goal, is ready for the look-ahead
    unwatched: bool = False  # whether the robot has outrun the look-ahead
    changed: int = 0  # rises with each change of any job
    warned: bool = False  # whether its latest status had a warning

    @property
    def parts(self) -> Part:
        """What it needs to itself."""
        return Part.ALL

    @property
    def sender(self) -> tuple[str, str]:
        """What the messages of one stream have in common."""
        return self.kind, self.tag

    @property
    def permits(self) -> Permits:
        """What its prompt allows the robot to do."""
        return self.task.permits if self.task else IN_PLACE

    @property
    def needs_vetting(self) -> bool:
        """Whether the look-ahead must pass it before it starts."""
        return True

    @property
    def needs_odometry(self) -> bool:
        """Whether its goal is fixed in the room."""
        return False

    @property
    def releases_hold(self) -> bool:
        """Whether all that it does is to end the hold."""
        return False

    @property
    def command(self) -> list[float] | Pursue | None:
        """What it offers the policy."""
        return self.task.context.tolist() if self.task else None

    @property
    def method(self) -> str:
        """How its task was inferred."""
        return self.task.method if self.task else ""

    @property
    def predicted_score(self) -> float | None:
        """0 to 1: what its task earned in rehearsal."""
        return self.task.predicted_score if self.task else None

    @property
    def caveat(self) -> str:
        """What was known beforehand to be out of reach."""
        return self.task.warning if self.task else ""

    @property
    def warning(self) -> str:
        """Why the robot is not doing it, or cannot do all of it."""
        return "; ".join(
            filter(None, (self.objection, self.complaint, self.caveat, UNWATCHED if self.unwatched else ""))
        )

    @property
    def level(self) -> Level:
        """ERROR for a refusal, and WARN for a task that failed or has a warning."""
        if self.state is TaskState.REFUSED:
            return Level.ERROR
        if self.outcome is TaskOutcome.FAILED or (self.warning and not self.state.final):
            return Level.WARN
        return Level.OK

    @property
    def message(self) -> str:
        """What a person should know of it."""
        return self.reason if self.state.final else "; ".join(filter(None, (self.warning, self.reason)))

    def values(self, now: float) -> dict[str, Any]:
        """The values of its status at `now`, in s on the ledger's clock. Those that it lacks are left out."""
        values = {
            "id": self.id,
            "state": self.state.value,
            "prompt": self.prompt,
            "kind": self.kind,
            "tag": self.tag,
            "method": self.method,
            "inference_ms": 1000 * self.task.seconds if self.task else 0.0,
            "elapsed_ms": 1000 * (now - self.received),
            "predicted_score": self.predicted_score,
            **self.prediction,
            "achieved_score": self.achieved_score,
            "outcome": self.outcome.value if self.outcome else None,
        }
        return {key: value for key, value in values.items() if value is not None}

    def is_slow(self, held: Array | None) -> bool:
        """Whether `infer` must run on the worker."""
        return False

    def infer(
        self, engine: TaskEngine, start: Start | None, held: Array | None, cancelled: threading.Event | None = None
    ) -> Task | None:
        """Its task for a robot at `start` that holds the pose `held` (joints,). Raises `PromptError` to refuse."""
        return self.task

    def step(self, setpoint: Setpoint, scene: Scene, seconds: float) -> End | None:
        """Fills in its part of the setpoint, if its goal moves, or says why it is over."""
        return None

    def replan(self, state: States, memory: Array) -> None:
        """Takes one state of the robot, and the policy's memory (1, memory_size)."""

    def target(self) -> dict[str, str]:
        """Its target as values of `bfm/task_summary`, for whoever draws it."""
        return {}

    def judge(self, engine: TaskEngine, states: States, scene: Scene) -> tuple[float | None, str]:
        """The score (0 to 1) of the robot's states over the last second, if they tell, and what falls short."""
        return None, ""

    def take(self, task: Task | None) -> None:
        """Takes what `infer` gave."""
        self.task = task
        self.running = 0.0
        self.touch()

    def touch(self) -> None:
        """Notes that what it asks of the robot has changed."""
        self.changed = next(_CHANGES)

    def fork(self, engine: TaskEngine) -> "Job":
        """A running copy, which another thread can step without any effect on this one."""
        return replace(self, state=TaskState.RUNNING)

    def candidate(self, engine: TaskEngine) -> "Job":
        """The fork that the look-ahead is to vet."""
        return self.fork(engine)

    def on_vetted(self, objection: str) -> None:
        """Hears why its latest candidate is unsafe, or ""."""
        self.awaits_vetting = False

    def on_cleared(self, fork: "Job") -> None:
        """Hears that the look-ahead has found no hazard in one of its forks."""

    def go_back(self, objection: str) -> bool:
        """Returns to what it asked when it was last found safe, if it has changed since. Says whether it has."""
        return False
