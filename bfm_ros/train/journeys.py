"""How the robots that follow a teacher's ways are getting on. A journey goes up to standing, or down from there."""

import torch
from torch import Tensor

from bfm_ros.model.bundle import Bundle
from bfm_ros.train.actor import Actor
from bfm_ros.train.data.frames import Frames
from bfm_ros.train.data.ways import STANDING, Ways
from bfm_ros.train.shadow import Shadow
from bfm_ros.train.tensors import draw

_STARTS = (0.3, 0.15, 0.2, 0.35)  # after a fall, upright, at any moment of a way, or at rest just before a failure
_RUN_UP = 60  # steps before it, at most
_KEPT = 0.995  # of the counts of failures, at each start
_TURNED_BACK = 0.2  # the share of starts on a way down whose goal is to stand again
_THERE = 0.5  # s of the way that may be left
_TOP_PACE = 1.8  # times the teacher's, beyond which progress is paid later
_MAX_AHEAD = 1.5  # s of the way, of that pace. A robot passes over the teacher's pauses at once
_PATIENCE = 2.5  # s without progress, after which a robot is stuck
_PROGRESS = 0.1  # s of the way
_LEAD = 0.08  # rad along the way by which the teacher is ahead. With more, the robot hurries, and its wrists buckle
_INSISTENCE = 0.35  # rad more for each s without progress,
_MAX_LEADS = (0.8, 0.45)  # up to so many on a way down, and on one up
_PRESSING = 8.0  # by how much of their effort the arms push harder, for each s without progress,
_MAX_PRESSING = 3.0  # and at most. Friction can jam an arm that the teacher's momentum carries through
_ASTRAY = 1.8  # rad from every way down, as `Shadow` measures it. A robot that far off is falling


class Journeys:
    """For `count` robots, of which those in `rows` make them. Its tensors have a row for each of the `count`."""

    def __init__(self, actor: Actor, teacher: Bundle, ways: Ways, falls: Frames, count: int, rows: slice) -> None:
        self._device = device = actor.default.device
        self._dt = actor.robot.dt
        self._rows = rows
        self._shadow = Shadow(teacher, ways, actor.robot).to(device)
        self._falls = falls.to(device)
        self._moments = Frames.measure(actor.features.quantities, ways.qpos, ways.qvel).to(device)
        self._goals = ways.goal.to(device)
        self._seconds_left = self._dt * ways.steps_left.to(device)
        self._failures = torch.full_like(self._seconds_left, 1 / len(ways.goal))

        self.goal = torch.full((count,), STANDING, device=device)
        self.moment = torch.zeros_like(self.goal)  # that it has got to
        self.pace = torch.zeros(count, device=device)  # of its progress, beside the teacher's
        self._paid = torch.zeros_like(self.pace)  # s of the way that are left, by the progress in `pace` so far
        self._best = torch.zeros_like(self.pace)  # s that were left at the furthest
        self._furthest = torch.zeros_like(self.goal)  # that moment
        self._waited = torch.zeros_like(self.pace)  # s since then
        self._distance = torch.zeros_like(self.pace)

    @property
    def down(self) -> Tensor:
        """Whether its goal is on the floor."""
        return self.goal != STANDING

    @property
    def there(self) -> Tensor:
        """Whether it is at the end of its way."""
        return self._seconds_left[self.moment] < _THERE

    @property
    def haste(self) -> Tensor:
        """The s of its way by which it is too far ahead."""
        return (self._paid - self._seconds_left[self.moment] - _MAX_AHEAD).relu()

    @property
    def lost(self) -> Tensor:
        """Whether it is stuck, or has left its way down."""
        return (self._waited > _PATIENCE) | (self.down & (self._distance > _ASTRAY))

    def start(self, rows: Tensor, upright: Frames) -> Frames:
        """Gives the robots `rows` their first goals, and returns their states. `upright` has one to offer for each."""
        count = len(rows)
        moments = torch.randint(len(self._moments), (count,), device=self._device)
        hard = self._before_failures(count)
        at_rest = self._moments[hard]
        at_rest.qvel[:] = 0
        states = (self._falls[torch.randint_like(rows, len(self._falls))], upright, self._moments[moments], at_rest)
        standing = torch.full_like(rows, STANDING)
        turned_back = torch.rand(count, device=self._device) < _TURNED_BACK
        goals = (standing, standing, standing.where(turned_back, self._goals[moments]), self._goals[hard])
        chosen = (draw(torch.tensor(_STARTS, device=self._device), count), torch.arange(count))
        self._set_off(rows, torch.stack(goals)[chosen])
        return Frames(torch.stack([option.data for option in states])[chosen], upright.joints)

    def count_failures(self, failed: Tensor) -> None:
        """Takes whether each robot has failed. One that toppled did so at its furthest, and not where it now lies."""
        self._failures.index_add_(0, self._furthest[self._rows], failed[self._rows].float())

    def go_on(self, rows: Tensor) -> None:
        """Of the robots `rows`, which are at their goals, sends those on the floor up and the others down."""
        postures = int(self._goals.max())
        goals = (1 + torch.rand(len(rows), device=self._device) * postures).long().clamp(max=postures)
        self._set_off(rows, goals.where(~self.down[rows], STANDING))

    def locate(self, qpos: Tensor) -> None:
        """Takes the robots' positions, once in each step."""
        rows = self._rows
        self.moment[rows], self._distance[rows] = self._shadow.locate(qpos[rows], self.goal[rows])
        left = self._seconds_left[self.moment]
        further = left < self._best - _PROGRESS
        self._best = left.where(further, self._best)
        self._furthest = self.moment.where(further, self._furthest)
        self._waited = (self._waited + self._dt) * ~(further | self.there)
        paid = left.where(self._paid.isinf(), self._paid)
        self.pace = ((paid - left) / self._dt).clamp(-_TOP_PACE, _TOP_PACE)
        self._paid = paid - self.pace * self._dt

    def advice(self, rows: Tensor, qpos: Tensor, qvel: Tensor) -> Tensor:
        """Joint targets in rad for the robots `rows`.

        The longer one is held up, the further on the teacher is, and the harder it pushes on a way up.
        """
        lead = (_LEAD + _INSISTENCE * self._waited).minimum(torch.where(self.down, *_MAX_LEADS))
        pressing = (_PRESSING * self._waited).clamp(max=_MAX_PRESSING) * ~self.down
        return self._shadow(self.moment[rows], lead[rows], pressing[rows], qpos[rows].float(), qvel[rows].float())

    def _before_failures(self, count: int) -> Tensor:
        self._failures *= _KEPT**count
        failures = draw(self._failures, count)
        earlier = (failures - torch.randint_like(failures, _RUN_UP)).clamp(min=0)
        return earlier.where(self._seconds_left[earlier] > self._seconds_left[failures], failures)  # or another way's

    def _set_off(self, rows: Tensor, goals: Tensor) -> None:
        self.goal[rows] = goals
        self._best[rows] = torch.inf
        self._paid[rows] = torch.inf
