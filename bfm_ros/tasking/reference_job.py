"""The job of a goal that changes as it runs, and what becomes of the later messages of its stream."""

import copy
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from bfm_ros.prompts.kinds import Prompt
from bfm_ros.prompts.kinds.base import Resolved
from bfm_ros.prompts.reference import End, Moment, Part, Reference, Setpoint
from bfm_ros.prompts.scene import Scene
from bfm_ros.robot.state import States
from bfm_ros.sim.engine import TaskEngine
from bfm_ros.tasking.job import Job
from bfm_ros.tasking.status import TaskState


class StreamGoal(NamedTuple):
    """One message of a stream."""

    description: str
    reference: Reference  # what it resolved to
    pose: States | None = None  # in which it was found safe. An arm has other ways to the same goal


@dataclass(eq=False, kw_only=True)
class ReferenceJob(Job):
    """A goal that changes as it runs. All that run together share one `task`, which was inferred for `setpoint`."""

    reference: Reference
    setpoint: Setpoint | None = None
    tried: Reference | None = None  # the copy that the look-ahead vets

    goal: StreamGoal | None = None  # of a stream: the one that is followed
    safe_goal: StreamGoal | None = None  # the last that the look-ahead passed
    next_goal: StreamGoal | None = None  # one that must be vetted first
    vetted_goal: StreamGoal | None = None  # one that is being vetted

    @property
    def needs_odometry(self) -> bool:
        """A place does, and a hand's goal in odom."""
        return self.reference.needs_odometry

    @property
    def parts(self) -> Part:
        """The legs, a hand, or more."""
        return self.reference.parts

    @property
    def caveat(self) -> str:
        """What of its present goal is out of reach."""
        return self.reference.warning

    @property
    def can_go_back(self) -> bool:
        """Whether its stream has left its last safe goal. An earlier velocity is no longer asked for, so is none."""
        safe = self.safe_goal
        return bool(safe and self.goal and not (Part.STEPPING in self.parts or safe.reference.is_same(self.reference)))

    def step(self, setpoint: Setpoint, scene: Scene, seconds: float) -> End | None:
        """Steps its reference."""
        return self.reference.step(setpoint, Moment(self.running, self.silence, seconds), scene)

    def target(self) -> dict[str, str]:
        """Its place, or its palm's."""
        return self.reference.target()

    def judge(self, engine: TaskEngine, states: States, scene: Scene) -> tuple[float | None, str]:
        """By its reference's own measure."""
        return self.reference.judge(states, scene)

    def hear(self, prompt: Prompt, resolved: Resolved) -> None:
        """Takes a later message of its stream. One that is far from the last, or follows an unsafe one, must wait."""
        assert isinstance(resolved, Reference)
        self.silence = 0.0
        newer = StreamGoal(prompt.describe(), resolved)
        if self.objection or self.vetted_goal or resolved.is_far_from(self.reference):
            self.next_goal = newer
            self.awaits_vetting = True
        else:
            self.next_goal = None
            self._follow(newer)

    def fork(self, engine: TaskEngine) -> "ReferenceJob":
        """A stream is taken to go on as it is."""
        shared = {id(part): part for part in (engine, engine.bundle, engine.bundle.kinematics)}
        reference = copy.deepcopy(self.reference, shared)
        silence = -math.inf if reference.is_renewed else self.silence
        return replace(self, state=TaskState.RUNNING, reference=reference, silence=silence)

    def candidate(self, engine: TaskEngine) -> "ReferenceJob":
        """With the goal that is waiting, if one is."""
        fork = self.fork(engine)
        self.tried = fork.reference
        if self.next_goal:
            self.vetted_goal = self.next_goal
            self.next_goal = None
            fork.reference.update(self.vetted_goal.reference)
        return fork

    def on_vetted(self, objection: str) -> None:
        """Follows the vetted goal, or else stays where it is."""
        self.prediction = self.tried.prediction() if self.tried else {}
        goal = self.vetted_goal
        self.vetted_goal = None
        self.objection = objection and f"it keeps to its last safe goal, because for the latest {objection}"
        if goal and objection and not self.revision:  # its refusal names the goal that was vetted
            self.prompt = goal.description
        if goal and not objection:
            self._follow(goal)
            self.safe_goal = goal
            if self.next_goal and not self.next_goal.reference.is_far_from(self.reference):
                self._follow(self.next_goal)
                self.next_goal = None
        self.awaits_vetting = self.next_goal is not None

    def on_cleared(self, fork: Job) -> None:
        """That fork's goal is the one to go back to."""
        assert isinstance(fork, ReferenceJob)
        goal = fork.goal or StreamGoal(fork.prompt, fork.reference)
        self.safe_goal = goal._replace(pose=fork.task.destination if fork.task else None)

    def go_back(self, objection: str) -> bool:
        """To its last safe goal, in the pose that it had there."""
        safe = self.safe_goal
        if not (safe and self.can_go_back):
            return False
        self.on_vetted(objection)
        self._follow(safe)
        if self.task and safe.pose:
            self.task = replace(self.task, route=safe.pose)
        return True

    def _follow(self, goal: StreamGoal) -> None:
        if not goal.reference.is_same(self.reference):
            self.touch()
        self.reference.update(goal.reference)
        self.prompt = goal.description
        self.goal = goal
