"""Simulated robots whose reward grows with phi(s) . z, less the costs."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from bfm_ros.train.actor import Actor, Sensors
from bfm_ros.train.costs import TOUCHING, CostTerms, Step
from bfm_ros.train.data.dataset import Dataset
from bfm_ros.train.data.frames import Frames
from bfm_ros.train.guide import Guide
from bfm_ros.train.quantities import STEPPING, VX, VY, gravity
from bfm_ros.train.recipe import Recipe
from bfm_ros.train.schedule import Role, Schedule
from bfm_ros.train.soles import Soles
from bfm_ros.train.tensors import as_tensor, clamp
from bfm_ros.train.worlds import Worlds

# The reward falls with the deficit, which is the most that phi . z can be less what it is: in a line, and near 0 also
# by a factor of e over this width.
_SLOPE = 0.6
_WIDTH = 0.12
_MIN_REWARD = -3.0
_DEFICIT_ON_THE_WAY = 0.15  # whatever the state. A way up must at times go down, and a way down must not be rushed

_DIVERGED = 200.0  # rad/s or m/s
_DRIFT_TIME = 0.35  # s over which the error of velocity is averaged
_PUSH_RATE = 0.2  # a second
_PUSH_AXES = (1, 1, 0.3, 0.8, 0.8, 0.8)  # along and about x, y and z
_TRACKING_PUSH = 0.25  # of the others', for a robot that follows a motion or is on the floor,
_BALANCING_PUSH = 0.1  # and for one that has a foot raised
_HARMLESS_PUSH = 0.3  # of the hardest; a fall after a lighter one is still put down to the task
_LOADED = 0.3  # the share of episodes with loads
_START_CLEARANCE = 0.005  # m
_START_JOINT_NOISE = 0.03  # rad
_START_BASE_NOISE = 0.15  # m/s and rad/s
_MAX_INPUT = 8.0


class Observation(NamedTuple):
    """A row for each robot."""

    actor: Tensor
    critic: Tensor  # which knows the true state and what was randomised
    guide: Tensor  # (robots, joints): actions that are about right; see `Guide`
    guided: Tensor  # (robots, guides, joints): how much each guide counts those
    velocity: Tensor  # (robots, 2), m/s: the truth for the actor's estimator


class Transition(NamedTuple):
    """Each part is (robots,)."""

    reward: Tensor
    failed: Tensor
    cut: Tensor  # whether the task's time ran out, or a push came; what follows is not the action's doing


class Environment:
    """One robot for each of `worlds`, on the device of `actor`. `observation` and `quantities` are the latest."""

    def __init__(self, recipe: Recipe, actor: Actor, data: Dataset, worlds: Worlds) -> None:
        self._recipe = recipe
        self._actor = actor
        self._worlds = worlds
        robot = actor.robot
        count = worlds.count
        self._device = device = actor.default.device
        self.schedule = Schedule(recipe, actor, data, count)
        self._costs = CostTerms(actor).to(device)
        self._guide = Guide(recipe, actor, data, worlds).to(device)
        self._soles = Soles(robot).to(device)

        loads = {robot.heaviest_link: (0.0, 0.0)}
        loads |= {robot.link(name, "loads"): bounds for name, bounds in recipe.randomisation.loads.items()}
        self._loaded = torch.tensor([*loads], device=device) + 1  # bodies, of which a rope lifts the first
        self._load_ranges = as_tensor([*loads.values()]).to(device)

        def zeros(*shape: int) -> Tensor:
            return torch.zeros(count, *shape, device=device)

        self._memory = actor.blank_memory(count)
        self.quantities = zeros(len(actor.features.weight))
        self._foot_pos = zeros(len(robot.feet), 3)
        self._air_time = zeros(len(robot.feet))
        self._clearance = zeros(len(robot.feet))
        self._drift = zeros(2)
        self._delay = zeros(1)  # steps of the physics
        self._joint_offset = zeros(len(robot.joints))
        self._imu_bias = zeros(3)
        self._loads = zeros(len(loads))  # kg
        self._fresh = zeros().bool()  # whether the physics has not run since its reset
        self._totals: dict[str, Tensor] = {}
        self._reset(torch.arange(count, device=device))
        self.observation = self._observe()

    @property
    def critic_inputs(self) -> list[str]:
        """The names of the critic's columns."""
        actor = self._actor
        names = actor.columns.names
        quantities = actor.features.quantities.columns.names
        return [
            *names[: actor.frame_size],
            *names[self._memory.history.shape[1] :],
            *(f"{part} {name}" for part in ("true", "true error", "coming change") for name in quantities),
            *(f"role {role.name.lower()}" for role in Role),
            *("arrived", "task age", "best", "delay", "drift.x", "drift.y", "imu bias.x", "imu bias.y", "imu bias.z"),
            *(f"air time {foot}" for foot in range(self._air_time.shape[1])),
            *(f"load {load}" for load in range(self._loads.shape[1])),
        ]

    def step(self, action: Tensor) -> Transition:
        """One control period. Robots whose episodes end start new ones."""
        actor = self._actor
        worlds = self._worlds
        schedule = self.schedule
        last_action = self._memory.action
        self._memory = actor.act(self._memory, action)
        worlds.advance(self._memory.targets - self._joint_offset, self._delay)
        diverged = ~(worlds.qvel.abs().amax(1) < _DIVERGED)
        step = self._measure(last_action)

        deficit = (schedule.best - (actor.features(self._as_paid(step.quantities)) * schedule.z).sum(1)).relu()
        if schedule.journeys:
            deficit = deficit.masked_fill(schedule.led & ~schedule.arrived, _DEFICIT_ON_THE_WAY)
        costs = {name: getattr(self._recipe.costs, name) * cost for name, cost in self._costs(step, schedule).items()}
        reward = _SLOPE * (1 - deficit) + (-deficit / _WIDTH).exp() - sum(costs.values())
        reward = torch.where(diverged, 0, reward.clamp(min=_MIN_REWARD))

        arrived = schedule.arrived.clone()
        parts = (worlds.qpos.float(), worlds.qvel.float(), self._memory.phases[:, :1], step.quantities)
        failed, cut, ended = schedule.advance(Frames(torch.cat(parts, 1), len(actor.joints)))
        failures = failed / actor.robot.dt * 60
        self._tally(steps=torch.ones_like(reward), reward=reward, deficit=deficit, failures_a_minute=failures)
        self._tally(arrived=arrived.float(), **{f"cost/{name}": cost for name, cost in costs.items()})
        pushed = self._push()
        self._reset((ended | diverged).nonzero()[:, 0])
        self.observation = self._observe()
        return Transition(reward - self._recipe.costs.failure * failed, failed | diverged, cut | pushed)

    def take_figures(self) -> dict[str, float]:
        """Means over the steps since the last call, for each role."""
        totals = self._totals
        self._totals = {}
        steps = totals.pop("steps")
        members = {role.name.lower(): self.schedule.role == role for role in Role}
        return {
            f"{role}/{name}": float(total[rows].sum() / steps[rows].sum())
            for role, rows in members.items()
            for name, total in totals.items()
            if rows.any()
        } | {"hold/falls_to_replay": len(self.schedule.replays)}

    def _as_paid(self, quantities: Tensor) -> Tensor:
        """A stance wants still feet, but they must move to get there."""
        wanted = self.schedule.wanted
        may_move = self.schedule.holds & (self._memory.restep[:, 0] > 0)
        paid = quantities.clone()
        paid[:, STEPPING] = wanted[:, STEPPING].where(may_move, paid[:, STEPPING])
        return paid

    def _tally(self, **values: Tensor) -> None:
        for name, value in values.items():
            self._totals[name] = self._totals.get(name, 0) + value

    def _measure(self, last_action: Tensor) -> Step:
        worlds = self._worlds
        robot = self._actor.robot
        fields = (worlds.qpos, worlds.qvel, worlds.xpos[:, 1:], worlds.xquat[:, 1:], worlds.actuator_force)
        qpos, qvel, link_pos, link_quat, torque = (field.float().nan_to_num(0, 0, 0) for field in fields)
        reader = self._actor.features.quantities
        points = reader.locate(link_pos, link_quat)
        foot_pos = points[:, reader.feet]
        foot_vel = ((foot_pos - self._foot_pos) / robot.dt * ~self._fresh[:, None, None]).clamp(-10, 10)
        self._foot_pos = foot_pos
        self._fresh[:] = False
        self.quantities = reader(qpos, qvel, points, foot_vel)
        error = (self.quantities - self.schedule.wanted)[:, VX : VY + 1]
        self._drift = self._drift.lerp(error, robot.dt / _DRIFT_TIME)
        clearance, gap = self._soles(link_pos, link_quat)
        self._clearance = clearance
        air_time = self._air_time
        self._air_time = (air_time + robot.dt) * (clearance >= TOUCHING)
        measured = (torque, foot_vel, clearance, air_time, gap, self._drift)
        return Step(self.quantities, self._memory, last_action, *measured)

    def _uniform(self, bound: float, *shape: int) -> Tensor:
        return torch.empty(*shape, device=self._device).uniform_(-bound, bound)

    def _push(self) -> Tensor:
        """Pushes a few robots, and returns (robots,): whether each was."""
        count = self._worlds.count
        chances = torch.rand(count, 2, device=self._device)
        size = (chances[:, 0] < _PUSH_RATE * self._actor.robot.dt) * chances[:, 1]
        raised = self._actor.footing.raised(self.schedule.wanted).any(1)
        holds = self.schedule.holds & ~self.schedule.led
        size = size * torch.where(holds, torch.where(raised, _BALANCING_PUSH, 1.0), _TRACKING_PUSH)
        push = self._uniform(self._recipe.randomisation.push, count, 6) * size.new_tensor(_PUSH_AXES)
        self._worlds.qvel[:, :6] += size[:, None] * push
        self.schedule.replays.excuse(size > _HARMLESS_PUSH)
        return size > 0

    def _reset(self, rows: Tensor) -> None:
        if not len(rows):
            return
        actor = self._actor
        worlds = self._worlds
        ranges = self._recipe.randomisation
        count = len(rows)
        joints = len(actor.joints)
        starts = self.schedule.start(rows)
        qpos = starts.qpos
        qpos[:, 2] += _START_CLEARANCE
        qpos[:, 7:] = clamp(qpos[:, 7:] + self._uniform(_START_JOINT_NOISE, count, joints), actor.lower, actor.upper)
        starts.qvel[:, :6] += self._uniform(_START_BASE_NOISE, count, 6)
        worlds.place(rows, qpos, starts.qvel)

        for part in self._memory:
            part[rows] = 0
        chances = torch.rand(count, 5, device=self._device)
        at_rest = ~starts.quantities[:, actor.features.quantities.joint_vel].any(1)
        self._memory.phases[rows, 0] = torch.where(at_rest, chances[:, 0], starts.phase[:, 0])
        self._memory.phases[rows, 1] = chances[:, 1]
        self._memory.expected[rows] = starts.quantities[:, VX : VY + 1]
        self._memory.stance[rows] = actor.footing.stance(starts.quantities)
        self.quantities[rows] = starts.quantities
        self._air_time[rows] = 1
        self._drift[rows] = 0
        self._fresh[rows] = True

        longest = min(round(ranges.max_delay / actor.robot.spec.timestep), worlds.substeps - 1)
        self._delay[rows] = torch.randint(longest + 1, (count, 1), device=self._device).float()
        self._joint_offset[rows] = self._uniform(ranges.joint_offset, count, joints)
        self._imu_bias[rows, :2] = self._uniform(ranges.imu_bias, count, 2) * chances[:, 2:3]
        low, high = self._load_ranges.T
        loads = low.lerp(high, torch.rand(count, len(low), device=self._device)) * (chances[:, 3:4] < _LOADED)
        rope = (1.5 * chances[:, 4] - 0.5).relu() * self._recipe.episodes.assist * worlds.model.body_mass.sum()
        loads[:, 0] -= rope * (self.schedule.role[rows] == Role.RISE)
        self._loads[rows] = loads
        worlds.xfrc_applied[:, self._loaded, 2] = (worlds.model.opt.gravity[2] * self._loads).to(worlds.xfrc_applied)

    def _observe(self) -> Observation:
        actor = self._actor
        features = actor.features
        schedule = self.schedule
        schedule.follow_motions()
        qpos = self._worlds.qpos.float()
        qvel = self._worlds.qvel.float()
        if schedule.journeys:
            schedule.journeys.locate(qpos)
        down = gravity(qpos[:, 3:7]) + self._imu_bias
        sensors = Sensors(down, qvel[:, 3:6], qpos[:, 7:] + self._joint_offset, qvel[:, 6:]).noisy()
        self._memory.trim.zero_()  # or the network learns to undo it, and it then corrects nothing
        seen, self._memory = actor.observe(self._memory, sensors, actor.orders(schedule.given))

        known = [
            seen[:, : actor.frame_size],
            seen[:, self._memory.history.shape[1] :],
            (self.quantities - features.quantities.rest) / features.unit,
            2 * (schedule.wanted - self.quantities) / features.unit,
            (schedule.ahead - schedule.wanted) / features.unit,
            one_hot(schedule.role, len(Role)),
            torch.stack([schedule.arrived, schedule.task_age.clamp(max=2) * schedule.holds, 4 * schedule.best - 4], 1),
            self._delay / 2,
            4 * self._drift,
            30 * self._imu_bias,
            4 * self._air_time.clamp(max=0.5),
            self._loads / 4,
        ]
        loads = self._loads.new_zeros(self._worlds.xpos.shape[:2]).index_add(1, self._loaded, self._loads)
        guide, guided = self._guide(schedule, self.quantities, self._memory, self._clearance, loads[:, 1:])
        critic = torch.cat(known, 1).clamp(-_MAX_INPUT, _MAX_INPUT)
        velocity = self.quantities[:, VX : VY + 1].clone()
        return Observation(seen, critic, guide, guided * ~self._fresh[:, None, None], velocity)
