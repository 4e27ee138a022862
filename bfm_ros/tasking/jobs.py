"""A job is one prompt from its arrival to its end: its status, and what its kind does to run and to be scored."""

import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.inference.pursuit import Pursuit
from bfm_ros.inference.task import Start, Task
from bfm_ros.model.networks import OutcomeNetworks
from bfm_ros.prompts.goal import Goal
from bfm_ros.prompts.kinds import GoalPrompt
from bfm_ros.prompts.kinds.base import Resolved, Vector
from bfm_ros.prompts.reference import End, Moment, Part, Reference, Setpoint
from bfm_ros.prompts.reward import Reward
from bfm_ros.prompts.scene import Scene
from bfm_ros.prompts.utility import Utility
from bfm_ros.robot.state import States
from bfm_ros.sim.engine import TaskEngine
from bfm_ros.tasking.lease import Pursue
from bfm_ros.tasking.status import Level, TaskOutcome, TaskState, describe_error

SCORE_WINDOW = 1.0  # s of states in each achieved score
SETTLE_SECONDS = 2.5  # for which no task is expected to be met
MAX_SETTLING = 15.0  # s after which a policy that is still on its way is no excuse

_HOLD_SCALE = 0.2  # rad RMS at which a hold scores 1/e
_HOLD_TOLERANCE = 0.4  # rad by which a held joint may give way


@dataclass(eq=False)
class Job:
    """A prompt's status. As it is, it stands for one that runs nothing, such as a refused one.

    Only the ledger changes `state`, `outcome` and `reason`.
    """

    prompt: str  # its description
    kind: str  # its keyword
    tag: str = ""  # the sender's
    never_expires: bool = False  # it waits any time for the robot to become active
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
    achieved_score: float | None = None
    complaint: str = ""  # why the robot is not doing it
    warned: bool = False  # whether its latest status had a warning

    @property
    def parts(self) -> Part:
        """What it needs to itself."""
        return Part.ALL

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
        return "; ".join(filter(None, (self.complaint, self.caveat)))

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

    def score(self, engine: TaskEngine, states: list[States], scene: Scene, settling: bool) -> None:
        """Sets `achieved_score` and `complaint`. `settling` says that the policy was still on its way."""
        self.achieved_score = None
        self.complaint = ""
        if states and self.running >= SCORE_WINDOW / 2:
            try:
                self.achieved_score, self.complaint = self.judge(engine, States.concatenate(states), scene)
            except Exception as error:
                self.complaint = f"it cannot be scored: {describe_error(error)}"
        expected = max(SETTLE_SECONDS, self.task.settle_seconds + 1 if self.task else 0.0)
        if self.running < expected + SCORE_WINDOW or (settling and self.running < MAX_SETTLING):
            self.complaint = ""


@dataclass(eq=False, kw_only=True)
class InferredJob(Job):
    """A reward or a goal pose."""

    wanted: Reward | Goal

    def is_slow(self, held: Array | None) -> bool:
        """A bare `stand` takes no time, and must not wait."""
        return not (isinstance(self.wanted, Reward) and self.wanted.is_stand and held is None)

    def infer(
        self, engine: TaskEngine, start: Start | None, held: Array | None, cancelled: threading.Event | None = None
    ) -> Task | None:
        """Infers and rehearses it."""
        wanted = engine.check_reach(self.wanted) if self.is_slow(held) else self.wanted
        return engine.solve(wanted, start=start, held=held, cancelled=cancelled)

    def target(self) -> dict[str, str]:
        """A goal's every angle."""
        if isinstance(self.wanted, Reward):
            return {}
        angles = self.wanted.state.joint_pos[0].round(4).tolist()
        return {"goal": GoalPrompt(tuple(self.wanted.joint_names), tuple(angles)).text}

    def judge(self, engine: TaskEngine, states: States, scene: Scene) -> tuple[float | None, str]:
        """The reward that the robot earns, or how near the goal it is."""
        verdict = engine.achieved(self.wanted, states, grounded=scene.place is not None)
        return verdict.score, verdict.warning


@dataclass(eq=False, kw_only=True)
class HoldJob(Job):
    """A pose for the upper body. Its `task` stands in that pose, and is inferred if something is `wanted`."""

    wanted: Reward | Goal | None = None

    @property
    def parts(self) -> Part:
        """It lies under all other jobs."""
        return Part.REST_POSE

    def is_slow(self, held: Array | None) -> bool:
        """Unless its pose is known, or it only releases the hold."""
        return self.wanted is not None

    def infer(
        self, engine: TaskEngine, start: Start | None, held: Array | None, cancelled: threading.Event | None = None
    ) -> Task | None:
        """It replaces what is `held`."""
        if self.wanted is None:
            return self.task
        return engine.hold(engine.check_reach(self.wanted), start=start, cancelled=cancelled)

    def judge(self, engine: TaskEngine, states: States, scene: Scene) -> tuple[float | None, str]:
        """How near the pose the upper body is."""
        assert self.task
        joints = engine.bundle.kinematics.upper_body
        errors = np.abs(states.joint_pos.mean(0) - self.task.pose)[joints]
        score = float(np.exp(-np.square(errors).mean() / _HOLD_SCALE**2))
        if errors.max() <= _HOLD_TOLERANCE:
            return score, ""
        name = engine.bundle.robot.joint_names[joints[errors.argmax()]]
        return score, f"not being held: {name} is {errors.max():.2f} rad off"


@dataclass(eq=False, kw_only=True)
class UtilityJob(Job):
    """A utility, which GDSF pursues."""

    utility: Utility
    pursuit: Pursuit
    chosen: Array = field(default_factory=lambda: np.empty(0))  # (outcomes,)

    @property
    def command(self) -> Pursue:
        """The outcome that GDSF has chosen."""
        return Pursue(outcome=self.chosen.tolist())

    @property
    def method(self) -> str:
        """How GDSF chooses."""
        return self.utility.method

    @property
    def caveat(self) -> str:
        """What no outcome of the model's gives."""
        return self.utility.warning

    def replan(self, state: States, memory: Array) -> None:
        """Lets GDSF choose again."""
        self.chosen = np.asarray_chkfinite(self.pursuit.choose(state, memory))


@dataclass(eq=False, kw_only=True)
class ReferenceJob(Job):
    """A goal that changes as it runs. All that run together share one `task`, which was inferred for `setpoint`."""

    reference: Reference
    setpoint: Setpoint | None = None

    @property
    def parts(self) -> Part:
        """The legs, a hand, or more."""
        return self.reference.parts

    @property
    def caveat(self) -> str:
        """What of its present goal is out of reach."""
        return self.reference.warning

    def step(self, setpoint: Setpoint, scene: Scene, seconds: float) -> End | None:
        """Steps its reference."""
        return self.reference.step(setpoint, Moment(self.running, self.silence, seconds), scene)

    def target(self) -> dict[str, str]:
        """Its place, or its palm's."""
        return self.reference.target()

    def judge(self, engine: TaskEngine, states: States, scene: Scene) -> tuple[float | None, str]:
        """By its reference's own measure."""
        return self.reference.judge(states, scene)


def job_for(resolved: Resolved, engine: TaskEngine, status: dict[str, Any]) -> Job:
    """The job that runs what a prompt means. `status` has `Job`'s first fields."""
    match resolved:
        case Vector(z):
            return Job(**status, task=engine.vector(z))
        case Utility():
            pursuit = Pursuit(OutcomeNetworks(engine.bundle, engine.device), resolved)
            return UtilityJob(**status, utility=resolved, pursuit=pursuit)
        case Reference():
            return ReferenceJob(**status, reference=resolved)
    return InferredJob(**status, wanted=resolved)
