"""Rollouts of a teacher, which is disturbed so that it shows how to recover.

Each robot is sent to a state of the teacher's buffer, holds it, and is sent to another. One such visit is a segment.
Its last period is never disturbed, and shows in hindsight which task the teacher was doing.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from bfm_ros.control.tick import Tick
from bfm_ros.errors import ConfigError, PromptError
from bfm_ros.model.bundle import Bundle
from bfm_ros.model.networks import Encoder, Policy, TaskGraph
from bfm_ros.prompts.language import Language
from bfm_ros.robot.quantities import Quantities
from bfm_ros.robot.state import States
from bfm_ros.train.actor import Actor
from bfm_ros.train.quantities import GRAVITY, HEIGHT, VX, gravity
from bfm_ros.train.recipe import Lesson, Randomisation, Teacher
from bfm_ros.train.tensors import as_tensor, draw
from bfm_ros.train.worlds import CpuWorlds

_STEPS = 2500  # of each robot, about
_MAX_ROBOTS = 256
_DISTURBED = 1.0  # s of holding a task under noise and pushes
_HELD = 2.2  # s of holding it in all
_TIMEOUT = 25.0  # s
_CALM = 0.3  # the share of segments that are not disturbed at all
_PUSH_RATE = 0.25  # a second
_UPPER_BODY_NOISE = 0.3  # of the legs'
_OFF_TILT = 0.7  # the distance between two directions of gravity at which a robot is not where it was sent,
_OFF_HEIGHT = 0.25  # and the same in standing heights


class Rollouts(NamedTuple):
    """All but the last are (steps, robots, size)."""

    qpos: Tensor
    qvel: Tensor
    phase: Tensor  # of the gait's clock
    targets: Tensor  # rad; the teacher's
    sent: Tensor  # rad; the same with noise
    restarted: Tensor  # whether the robot was put here
    segments: Tensor  # (segments, 4): the robot, the first step, the step after the last, and whether it was calm


@dataclass
class _Segments:
    """Each robot's present segment."""

    first: Tensor  # its first step
    held: Tensor  # s since the teacher settled
    goal: Tensor  # the quantities of the state that it was sent to
    noise: Tensor  # (robots, 1), from 0 to 1
    contexts: np.ndarray


class LessonRunner:
    """Runs one lesson. Raises `ConfigError` if the teacher or the lesson does not fit the robot."""

    def __init__(self, teacher: Teacher, lesson: Lesson, actor: Actor, ranges: Randomisation) -> None:
        self._bundle = bundle = Bundle(teacher.model)
        self._robot = robot = actor.robot
        if bundle.robot.joint_names != robot.spec.joint_names or bundle.manifest.control_rate != 1 / robot.dt:
            raise ConfigError(f"the teacher '{teacher.model}' has other joints, or another control rate")
        if teacher.phase is not None and teacher.phase >= bundle.manifest.memory_size:
            raise ConfigError(f"teacher.phase is past the teacher's memory of {bundle.manifest.memory_size} numbers")
        self._phase_index = teacher.phase
        self._lesson = lesson
        self._actor = actor
        self._chances = _chances(bundle, lesson)
        self._encoder = Encoder(bundle, "cpu")
        self._task_graph = TaskGraph(bundle, "cpu", lesson.allow_floor)

        count = min(max(1, lesson.steps // _STEPS), _MAX_ROBOTS)
        self.steps = lesson.steps // count
        self._worlds = CpuWorlds(robot, count, ranges)
        self._tick = Tick(Policy(bundle, "cpu"), robot.at_rest(count).joint_pos)
        self._phases = torch.rand(count, 2)
        self._delay = torch.randint(self._worlds.substeps // 2 + 1, (count, 1))
        self._noise = torch.full((len(robot.joints),), lesson.noise)
        self._noise[robot.upper_body] *= _UPPER_BODY_NOISE
        self._now = _Segments(
            first=torch.zeros(count, dtype=torch.long),
            held=torch.zeros(count),
            goal=torch.zeros(count, len(actor.features.quantities.columns)),
            noise=torch.zeros(count, 1),
            contexts=np.tile(self._task_graph(np.array(bundle.manifest.stand)), (count, 1)),
        )
        self._rows: list[tuple[Tensor, ...]] = []
        self._segments: list[list[int]] = []

    def run(self) -> Iterator[int]:
        """Yields the steps done, up to `steps`."""
        restarted = torch.ones(self._worlds.count, dtype=torch.bool)
        self._begin(restarted, restarted, 0)
        for step in range(1, self.steps + 1):
            self._step(restarted)
            finished = self._now.held >= _HELD
            timed_out = (step - self._now.first) * self._robot.dt > _TIMEOUT
            arrived = finished & self._is_at_goal()
            for robot in arrived.nonzero()[:, 0].tolist():
                self._segments.append([robot, int(self._now.first[robot]), step, int(self._now.noise[robot] == 0)])
            ended = finished | timed_out
            restarted = ended & ~arrived
            self._begin(ended, restarted, step)
            yield step

    def rollouts(self) -> Rollouts:
        """What `run` recorded."""
        columns = [torch.stack(column) for column in zip(*self._rows, strict=True)]
        return Rollouts._make([*columns, torch.tensor(self._segments, dtype=torch.long).reshape(-1, 4)])

    def _begin(self, begins: Tensor, restarted: Tensor, step: int) -> None:
        """Gives new goals to the robots that `begins` marks."""
        if restarted.any():
            rows = restarted.nonzero()[:, 0]
            qpos = as_tensor(self._robot.at_rest(len(rows)).qpos)
            self._worlds.place(rows, qpos, torch.zeros(len(rows), qpos.shape[1] - 1))
            self._tick.restart(rows.numpy(), qpos[:, 7:].numpy())
        if begins.any():
            now = self._now
            count = int(begins.sum())
            goals = self._bundle.buffer[draw(self._chances, count).numpy()]
            now.contexts[begins.numpy()] = [self._task_graph(z) for z in self._encoder(goals)]
            now.goal[begins] = self._actor.features.quantities.of_states(goals)
            now.noise[begins] = torch.empty(count, 1).uniform_(0.2, 1) * (torch.rand(count, 1) > _CALM)
            now.first[begins] = step
            now.held[begins] = 0

    def _step(self, restarted: Tensor) -> None:
        worlds = self._worlds
        now = self._now
        dt = self._robot.dt
        qpos = worlds.qpos.float()
        qvel = worlds.qvel.float()
        if self._phase_index is not None:
            self._tick.memory[:, self._phase_index] = self._phases[:, 0]
        self._phases = self._actor.clocks.advance(self._phases, now.goal[:, VX, None])
        targets = as_tensor(self._tick(States(qpos.numpy(), qvel.numpy()), now.contexts))
        disturbance = now.noise * (now.held < _DISTURBED)[:, None]
        sent = targets + disturbance * self._noise * torch.randn_like(targets)
        self._rows.append((qpos, qvel, self._phases[:, :1], targets, sent, restarted[:, None]))

        worlds.advance(sent, self._delay)
        pushed = torch.rand(worlds.count, 1) < _PUSH_RATE * dt
        worlds.qvel[:, :2] += pushed * disturbance * self._lesson.push * (2 * torch.rand(worlds.count, 2) - 1)
        settled = torch.from_numpy(~self._tick.settling & ~self._tick.rising)
        now.held = (now.held + dt) * settled

    def _is_at_goal(self) -> Tensor:
        qpos = self._worlds.qpos.float()
        goal = self._now.goal
        tilt = (gravity(qpos[:, 3:7]) - goal[:, GRAVITY]).norm(dim=1)
        return (tilt < _OFF_TILT) & ((qpos[:, 2] - goal[:, HEIGHT]).abs() < _OFF_HEIGHT * self._robot.height)


def _chances(bundle: Bundle, lesson: Lesson) -> Tensor:
    quantities = Quantities(bundle.kinematics, bundle.buffer)
    try:
        chances = as_tensor(Language(quantities, bundle.manifest.tasks).compile(lesson.states)(quantities))
    except PromptError as error:
        raise ConfigError(f"in a lesson's states, '{lesson.states}': {error}") from error
    chances = chances.nan_to_num(0).relu() * torch.from_numpy(lesson.allow_floor | ~bundle.floor)
    if not chances.any():
        raise ConfigError(f"the teacher's buffer has no state for the lesson '{lesson.states}'")
    return chances
