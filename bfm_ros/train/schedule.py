"""Which task each robot has, where its episodes start, and when they end.

A robot has one of three roles. It tracks: its task vector follows a motion. It holds: it gets one vector after
another. Or it rises: it starts from a fall, and holds an upright vector. With a teacher's ways, those make `Journeys`.
"""

from enum import IntEnum

import torch
from torch import Tensor
from torch.nn.functional import normalize

from bfm_ros.model.bundle import Bundle
from bfm_ros.train.actor import Actor, bounce_speed
from bfm_ros.train.data.dataset import Dataset
from bfm_ros.train.data.frames import Frames
from bfm_ros.train.detour import PAUSE
from bfm_ros.train.features import Setpoints
from bfm_ros.train.journeys import Journeys
from bfm_ros.train.quantities import GRAVITY, HEIGHT, STEPPING, VX, VY
from bfm_ros.train.recipe import Recipe
from bfm_ros.train.replays import Replays
from bfm_ros.train.stepping import NEW_STANCE, needs_steps
from bfm_ros.train.tensors import as_tensor, draw

WINDOW = 8  # steps of a motion whose mean features are its task vector

_LAG = 3  # steps by which the robot is paid to be behind the window that it is given
_AHEAD = 12  # steps by which the critic sees a motion's future
_BIN = 25  # frames that share a rate of failure
_MAX_TRACKING = 10.0  # s
_HOLDING = (2.0, 5.5)  # s for each vector; twice as long while the robot is not there yet
_RISING = 5.0  # s, likewise
_RESTING = 5.0  # s at most that it stays longer on the floor. It slumps there, and must get up from that too
_MAX_EPISODE = 20.0  # s
_STARTS = (0.3, 0.2, 0.4, 0.1)  # a held task's start: doing it, at rest, doing an upright one, or doing any
_STARTS_DRAWN = 512  # at once, since each draw passes over every frame
_KEPT = 0.98  # of the counts of failures and visits, at each draw
_CHUNK = 512

# What tells the kinds of task apart.
_RAISED_FOOT = 0.09  # standing heights
_ON_THE_SPOT = 0.2  # m/s
_POSED_LEG = 0.3  # rad
_BOUNCING = 0.1  # m/s
_RARE = 0.01  # of all vectors; a kind with fewer gains no more

# A kind is also given in proportion to its falls a minute, plus the first of these and up to the second.
_BASE_FALLS = 0.6
_MAX_FALLS = 3.0
_FALLS_MEMORY = 20.0  # s of each robot's time

# How far the base may be from its task: in standing heights, and as the distance between two directions of gravity.
# The limbs do not count. If a kick that is left out failed as a fall does, the robot would risk the fall.
_LOST_HEIGHT = 0.26
_LOST_TILT = 0.7
_FALLEN_HEIGHT = 0.36
_FALLEN_TILT = 0.9
_ARRIVED_HEIGHT = 0.19
_ARRIVED_TILT = 0.5


class Role(IntEnum):
    """In the order of the robots."""

    TRACK = 0
    HOLD = 1
    RISE = 2


class Schedule:
    """For `count` robots. Its tensors have a row for each."""

    def __init__(self, recipe: Recipe, actor: Actor, data: Dataset, count: int) -> None:
        shares = recipe.episodes
        self._features = features = actor.features
        self._robot = robot = actor.robot
        self._footing = actor.footing
        self._goes_down = actor.goes_down
        self._running = actor.clocks.gait.run_speeds[1]  # m/s
        self._device = device = actor.default.device
        self._motions = data.motions.to(device)
        self._steps_left = data.steps_left.to(device)
        self._start_chance = data.start_chance.to(device)
        self._falls = data.falls.to(device)
        self._states = data.z_states.to(device)
        rising = slice(count - round(shares.rise * count), count)
        self.journeys = None
        z = data.z
        if recipe.teacher and data.ways and data.way_tasks:
            self.journeys = Journeys(actor, Bundle(recipe.teacher.model), data.ways, data.falls, count, rising)
            self._goals = data.way_tasks.goal.to(device)  # of the vectors that follow the held ones
            z = torch.cat([z, data.way_tasks.z])
        self._tabulate(z.to(device))
        standing = [as_tensor(robot.standing.qpos), as_tensor(robot.standing.qvel), torch.zeros(1, 1)]
        self._standing = Frames(torch.cat([*standing, features.quantities.rest.cpu()[None]], 1), len(robot.joints))
        self._standing = self._standing.to(device)
        self._failures = torch.zeros(len(self._motions) // _BIN + 1, device=device)
        self._visits = torch.zeros_like(self._failures)
        self._starts = self._steps_left[:0]

        self._tracking = slice(round(shares.track * count) if data.start_chance.any() else 0)
        self.role = torch.full((count,), Role.HOLD, device=device)
        self.role[self._tracking] = Role.TRACK
        self.role[rising] = Role.RISE
        self.holds = self.role != Role.TRACK

        size = len(features.weight)
        self.given = Setpoints(torch.zeros(count, size, device=device), torch.zeros(count, size, device=device))
        self.z = torch.zeros(count, features.size, device=device)  # whose product with phi is the reward
        self.best = torch.zeros(count, device=device)  # the most that this can be
        self.wanted = torch.zeros(count, size, device=device)  # the quantities of the next step
        self.ahead = torch.zeros(count, size, device=device)  # and of a later one
        self.next_frame = torch.zeros(count, size, device=device)  # of a motion; `wanted` is a mean around it
        self.arrived = torch.zeros(count, dtype=torch.bool, device=device)  # near its task's height and tilt, so far
        self.task_age = torch.zeros(count, device=device)  # s
        self.replays = Replays(self._standing[torch.zeros_like(self.role)])
        self._levelled = torch.zeros_like(self.arrived)  # near its task's tilt, so far
        self._kind = torch.zeros(count, dtype=torch.long, device=device)  # of its held vector
        self._age = torch.zeros(count, device=device)  # s
        self._remaining = torch.zeros(count, device=device)  # s
        self._frame = torch.zeros(count, dtype=torch.long, device=device)  # in its motion, of its present state

    @property
    def led(self) -> Tensor:
        """Whether it is getting up, or has a teacher's posture on the floor as its goal."""
        rising = (self.role == Role.RISE) & ~self.arrived
        return rising | self.journeys.down if self.journeys else rising

    def start(self, rows: Tensor) -> Frames:
        """Begins new episodes for the robots `rows`, and returns the states to put them in."""
        role = self.role[rows]
        starts = self._standing[torch.zeros_like(rows)]
        self._age[rows] = 0

        tracks = role == Role.TRACK
        frames = self._tracking_starts(int(tracks.sum()))
        starts.data[tracks] = self._motions.data[frames]
        self._frame[rows[tracks]] = frames
        left = (self._steps_left[frames] - WINDOW - 2) * self._robot.dt
        self._remaining[rows[tracks]] = left.clamp(max=_MAX_TRACKING)

        holds = role == Role.HOLD
        tasks = self._give_any(rows[holds])
        count = len(tasks)
        options = (
            self._states[tasks],
            starts[holds],
            self._states[self._pick(self._upright, count)],
            self._states[torch.randint_like(tasks, len(self._states))],
        )
        choice = draw(torch.tensor(_STARTS, device=self._device), count)
        starts.data[holds] = torch.stack([option.data for option in options])[choice, torch.arange(count)]
        self._replay(rows, holds.nonzero()[:, 0], starts)

        rises = role == Role.RISE
        count = int(rises.sum())
        tasks = self._pick(self._standing_tasks, count)
        if self.journeys:
            starts.data[rises] = self.journeys.start(rows[rises], self._states[tasks]).data
            self._give_goals(rows[rises], self.journeys)
        else:
            starts.data[rises] = self._falls.data[torch.randint(len(self._falls), (count,), device=self._device)]
            self._give(rows[rises], tasks, _RISING)
        return starts

    def follow_motions(self) -> None:
        """Gives the robots that track their next window. Call it before each observation."""
        rows = self._tracking
        frame = self._frame[rows]
        if not len(frame):
            return
        steps = torch.arange(1 - _LAG, 1 + WINDOW, device=self._device)
        window = self._motions.quantities[frame[:, None] + steps]
        phi = self._features(window)
        for column, values in zip(self.given, self._features.read(normalize(phi[:, _LAG:].sum(1))), strict=True):
            column[rows] = values
        self.z[rows] = normalize(phi[:, :WINDOW].sum(1))
        self.best[rows] = self._features.best(self.z[rows])
        self.wanted[rows] = window[:, :WINDOW].mean(1)
        self.next_frame[rows] = window[:, _LAG]
        self.ahead[rows] = self._motions.quantities[frame + self._steps_left[frame].clamp(max=_AHEAD)]

    def advance(self, now: Frames) -> tuple[Tensor, Tensor, Tensor]:
        """Takes the robots' states after a step.

        Returns, for each, whether it has failed, whether its task is over, and whether it needs a new episode.
        """
        error = self.wanted - now.quantities
        sunk = error[:, HEIGHT] / self._robot.height
        tilt = error[:, GRAVITY].norm(dim=1)
        lost = (sunk.abs() > _LOST_HEIGHT) | (tilt > _LOST_TILT)
        holding = self.role == Role.HOLD
        self._levelled |= holding & (tilt < _ARRIVED_TILT)
        fallen = (self.arrived & (sunk > _FALLEN_HEIGHT)) | ((self.arrived | self._levelled) & (tilt > _FALLEN_TILT))
        failed = torch.where(self.holds, fallen, lost)
        there = (sunk < _ARRIVED_HEIGHT) & (tilt < _ARRIVED_TILT)
        journeying = (self.role == Role.RISE) & bool(self.journeys)
        if self.journeys:
            failed |= self.led & self.journeys.lost
            self.journeys.count_failures(failed)
            there = self.journeys.there.where(self.journeys.down, there)
        self.arrived |= there

        rows = self._tracking
        bins = self._frame[rows] // _BIN
        self._failures.index_add_(0, bins, failed[rows].float())
        self._visits.index_add_(0, bins, torch.ones_like(self.best[rows]))
        self._frame[rows] += 1

        dt = self._robot.dt
        self.replays.keep(failed)
        self._falls_by_kind.mul_(1 - dt / _FALLS_MEMORY).index_add_(0, self._kind, (holding & failed).float())
        self._seconds_by_kind.mul_(1 - dt / _FALLS_MEMORY).index_add_(0, self._kind, holding * dt)
        self._age += dt
        self.task_age += dt
        self._remaining -= torch.where(self.holds & ~self.arrived, dt / 2 * ~journeying, dt)
        over = (self._remaining <= 0) & ~failed
        goes_on = over & self.arrived & (self._age < _MAX_EPISODE) & (holding | (journeying & self._goes_down))
        changing = (goes_on & holding).nonzero()[:, 0]
        self.replays.begin(changing, self._give_any(changing), now[changing])
        if self.journeys:
            onward = (goes_on & journeying).nonzero()[:, 0]
            self.journeys.go_on(onward)
            self._give_goals(onward, self.journeys)
        return failed, over, failed | (over & ~goes_on)

    def _tabulate(self, z: Tensor) -> None:
        """Reads every held vector once."""
        features = self._features
        parts = [features.read(chunk) for chunk in z.split(_CHUNK)]
        self._setpoints = Setpoints(*map(torch.cat, zip(*parts, strict=True)))
        value = self._setpoints.value
        steps = needs_steps(value) > 0.5
        # A goal that travels has still joints, so its features say that the feet hardly move. That is not paid for.
        self._z = z * ~(steps & (value[:, STEPPING, None] < 0.7) & (features.owner == STEPPING))
        self._best = torch.cat([features.best(chunk) for chunk in self._z.split(_CHUNK)])
        value = value[: len(self._states)]  # the rest are for journeys
        steps = steps[: len(value)]
        upright = features.is_upright(value)
        rest = features.quantities.rest
        feet = features.quantities.foot_heights
        tall = (value[:, HEIGHT] > 0.85 * rest[HEIGHT]) & ((value - rest)[:, feet].amax(1) < 0.03 * rest[HEIGHT])
        self._upright = _marked(upright)
        self._standing_tasks = _marked(upright & tall & ~steps[:, 0])

        # Most vectors only stand or walk, which is soon learned. So a rare kind is given more often than its share.
        raised = (value - rest)[:, feet].amax(1) > _RAISED_FOOT * rest[HEIGHT]
        on_the_spot = value[:, VX : VY + 1].norm(dim=1) < _ON_THE_SPOT
        legs = (value - rest)[:, features.quantities.joint_pos][:, self._robot.legs].abs().amax(1) > _POSED_LEG
        stance = self._footing.stance(value).abs().amax(1) > NEW_STANCE
        standing = torch.stack([raised, bounce_speed(value) > _BOUNCING, legs & ~raised, stance & ~raised], 1)
        gaits = torch.stack([on_the_spot, value[:, VX] > self._running], 1)
        traits = torch.cat([steps, gaits & steps, standing & ~steps], 1) & upright[:, None]
        _, kind, counts = torch.cat([traits, upright[:, None]], 1).unique(
            dim=0, return_inverse=True, return_counts=True
        )
        self._kinds = kind
        self._chances = counts.clamp(min=_RARE * len(value)) ** -0.5  # of each vector of a kind
        self._falls_by_kind = torch.zeros_like(self._chances)
        self._seconds_by_kind = torch.zeros_like(self._chances)

    def _pick(self, values: Tensor, count: int) -> Tensor:
        return values[torch.randint(len(values), (count,), device=self._device)]

    def _give_any(self, rows: Tensor) -> Tensor:
        falls_a_minute = 60 * self._falls_by_kind / (self._seconds_by_kind + 60)
        tasks = draw((self._chances * (_BASE_FALLS + falls_a_minute).clamp(max=_MAX_FALLS))[self._kinds], len(rows))
        self._kind[rows] = self._kinds[tasks]
        self._give(rows, tasks, torch.empty(len(rows), device=self._device).uniform_(*_HOLDING))
        return tasks

    def _replay(self, rows: Tensor, holds: Tensor, starts: Frames) -> None:
        """Lets some of the robots `rows[holds]` start with a change of task that ended in a fall."""
        self.replays.excuse(rows)
        replays, tasks, states = self.replays.draw(holds)
        starts.data[holds[replays]] = states.data
        rows = rows[holds[replays]]
        self._give(rows, tasks, _HOLDING[1])
        self._kind[rows] = self._kinds[tasks]
        self._age[rows] = _MAX_EPISODE

    def _give_goals(self, rows: Tensor, journeys: Journeys) -> None:
        fitting = journeys.goal[rows, None] == self._goals
        tasks = len(self._states) + (fitting * (1 + torch.rand_like(fitting.float()))).argmax(1)
        self._give(rows, tasks, PAUSE + _RESTING * torch.rand(len(rows), device=self._device) * journeys.down[rows])

    def _give(self, rows: Tensor, tasks: Tensor, seconds: Tensor | float) -> None:
        value = self._setpoints.value[tasks]
        self.given.value[rows] = value
        self.given.slack[rows] = self._setpoints.slack[tasks]
        self.z[rows] = self._z[tasks]
        self.best[rows] = self._best[tasks]
        self.wanted[rows] = value
        self.ahead[rows] = value
        self.arrived[rows] = False
        self._levelled[rows] = False
        self.task_age[rows] = 0
        self._remaining[rows] = seconds

    def _tracking_starts(self, count: int) -> Tensor:
        """Frames to start from, more often just before recent failures."""
        if count > len(self._starts):
            rate = _BIN * self._failures / (self._visits + _BIN)
            hardness = 0.2 + (rate + rate.roll(-1) + rate.roll(-2)).clamp(max=0.6)
            self._failures *= _KEPT
            self._visits *= _KEPT
            chance = self._start_chance * hardness.repeat_interleave(_BIN)[: len(self._motions)]
            self._starts = draw(chance, max(count, _STARTS_DRAWN)) + _LAG
        frames = self._starts[:count]
        self._starts = self._starts[count:]
        return frames


def _marked(mask: Tensor) -> Tensor:
    """The rows that `mask` marks, or all if it marks none."""
    return (mask | ~mask.any()).nonzero()[:, 0]
