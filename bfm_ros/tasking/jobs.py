"""The jobs whose goal stays as it is, and which job runs what."""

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
from bfm_ros.prompts.permits import Permits
from bfm_ros.prompts.reference import Part, Reference
from bfm_ros.prompts.reward import Reward
from bfm_ros.prompts.scene import Scene
from bfm_ros.prompts.utility import Utility
from bfm_ros.robot.state import States
from bfm_ros.sim.engine import TaskEngine
from bfm_ros.tasking.job import Job
from bfm_ros.tasking.lease import Pursue
from bfm_ros.tasking.reference_job import ReferenceJob

_HOLD_SCALE = 0.2  # rad RMS at which a hold scores 1/e
_HOLD_TOLERANCE = 0.4  # rad by which a held joint may give way


@dataclass(eq=False, kw_only=True)
class InferredJob(Job):
    """A reward or a goal pose."""

    takes_rest_pose = True

    wanted: Reward | Goal

    @property
    def needs_vetting(self) -> bool:
        """Standing is what the robot falls back on, so it is never refused."""
        return self.is_slow(None)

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

    @property
    def needs_vetting(self) -> bool:
        """Not for a pose that the robot is in already, or for letting go."""
        return self.wanted is not None

    @property
    def releases_hold(self) -> bool:
        """An empty hold does."""
        return self.wanted is None and self.task is None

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
    networks: OutcomeNetworks
    chosen: Array = field(default_factory=lambda: np.empty(0))  # (outcomes,)

    def __post_init__(self) -> None:
        self._pursuit = Pursuit(self.networks, self.utility)  # so a fork has its own

    @property
    def permits(self) -> Permits:
        """As its expression has it."""
        return self.utility.permits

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
        self.chosen = np.asarray_chkfinite(self._pursuit.choose(state, memory))


def job_for(resolved: Resolved, engine: TaskEngine, status: dict[str, Any]) -> Job:
    """The job that runs what a prompt means. `status` has `Job`'s first fields."""
    match resolved:
        case Vector(z):
            return Job(**status, task=engine.vector(z))
        case Utility():
            return UtilityJob(**status, utility=resolved, networks=OutcomeNetworks(engine.bundle, engine.device))
        case Reference():
            return ReferenceJob(**status, reference=resolved)
    return InferredJob(**status, wanted=resolved)
