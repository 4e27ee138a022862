"""The floor controller's training problem: follow the paths both ways, gently, also from where real falls end."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from bfm_ros.arrays import Array
from bfm_ros.g1.spec import DT, G1
from bfm_ros.robot.state import States
from bfm_ros.train.tensors import as_tensor
from recipes.g1.config import Randomisation
from recipes.g1.controller import commands, floor, paths
from recipes.g1.controller.body import gravity_direction
from recipes.g1.controller.commands import Kind
from recipes.g1.controller.layout import MirroredLayout
from recipes.g1.controller.mirror import POLAR, SCALAR, swap
from recipes.g1.controller.paths import Route
from recipes.g1.controller.sampling import CommandSampler
from recipes.g1.rl.environment import FALL_PENALTY, Mirrors, Transition, View, bell, weighted_reward
from recipes.g1.rl.world import World

KINDS = {
    Kind.STAND: 0.4,
    Kind.KNEEL: 0.14,
    Kind.ALL_FOURS: 0.04,
    Kind.LIE_ON_FRONT: 0.13,
    Kind.SIT: 0.14,
    Kind.LIE_ON_BACK: 0.15,
}
# How episodes start. The others start anywhere on a path.
_FROM_FALLS = 0.2
_FROM_STANDING = 0.2
_BEFORE_FAILURES = 0.35
_FALLS = 128  # that are simulated once, to start from
_FAILURES = 500  # that are remembered
_REWIND = (0.4, 2.0)  # s before a failure
_START_LIFT = 0.012  # m, for a body with larger shapes

_EPISODE = 25.0  # s, on average
_CHANGE_OF_MIND = 20.0  # s between changes of goal on the way, on average
_REST = 0.6  # s for which a goal is held once it is reached, on average
_GESTURES = 0.6  # the chance that a posture with free arms is followed by another of its kind
_PUSH_INTERVAL = 6.0  # s, on average
_MAX_PUSH = 0.15  # m/s
_MAX_HEIGHT_ERROR = 0.2  # m
_BRISK = 5.0  # rad/s
_HEAD_DANGER = 0.095  # m: the height of the head's centre under which it is about to touch
_WAITING_REWARD = 0.4  # while the reference is not yet on a path
_WATCHED = ("ankle_roll", "knee", "wrist_yaw")  # the links whose heights the critic sees
_EFFORT = G1.column("effort_limit")
_DEFAULT = as_tensor(G1.column("default"))
_PRESENT = floor.CONTEXT.size + floor.FRAME.size  # the leading part of an observation, without history

_PRIVILEGED = MirroredLayout(
    velocity_error=POLAR,
    height_error=SCALAR,
    head_error=SCALAR,
    heights=swap(torch.eye(len(_WATCHED))),
    in_pose=SCALAR,
)
MIRRORS = Mirrors(
    observation=floor.OBSERVATION.mirror,
    critic_view=torch.block_diag(floor.CONTEXT.mirror, floor.FRAME.mirror, _PRIVILEGED.mirror),
    action=floor.ACTION_MIRROR,
    estimate=POLAR,
)


class _Errors(NamedTuple):
    """The true state against the reference, in SI units. A row for each robot."""

    gravity: Array  # (3,)
    height: Array  # (1,), of the pelvis
    head: Array  # (1,), its height
    velocity: Array  # (3,), of the pelvis, in the heading frame
    gyro: Array  # (3,)


class FloorEnv:
    """See `Environment`. `table` holds the paths."""

    def __init__(
        self, count: int, rng: np.random.Generator, ranges: Randomisation, weights: Mapping[str, float], table: Tensor
    ) -> None:
        self._rng = rng
        self._weights = weights
        self._table = table
        self._falls = World(min(count, _FALLS), rng, ranges, spread=1.0, weld_wrists=False).collapse()
        self._world = World(count, rng, ranges, spread=1.0, weld_wrists=False)
        model = self._world.model
        self._head = self._world.sim.bind("geom_xpos")[:, model.geom("head").id]
        self._watched = [model.body(f"{side}_{link}_link").id for side in ("left", "right") for link in _WATCHED]
        self._sampler = CommandSampler(rng, KINDS)
        self._goal = self._sampler.sample(count)
        self._memory = torch.zeros(count, floor.MEMORY.size)
        self._landing = np.zeros(count, bool)  # which robots have not yet reached a path after their fall
        self._failures = np.zeros((0, 3))  # each: the route, the position and the goal's kind
        self._restart(np.arange(count))
        self._observe()

    def step(self, action: Tensor, estimate: Tensor) -> Transition:
        """See `Environment`."""
        world = self._world
        reference = self._reference
        action_change = action - reference.memory["action"]
        targets, memory = floor.act(reference, action)
        self._memory = floor.MEMORY.join(memory)
        world.step(targets.numpy())

        errors = self._errors()
        self._landing &= ~reference.in_pose[:, 0].numpy()
        terms = self._reward_terms(errors, action.numpy(), action_change.numpy())
        straightening = (memory["straightening"][:, 0] > 0).numpy()
        reward = np.where(straightening, _WAITING_REWARD, weighted_reward(terms, self._weights))
        lost = (np.linalg.norm(errors.gravity, axis=1) > floor.LOST) | (np.abs(errors.height[:, 0]) > _MAX_HEIGHT_ERROR)
        failed = lost & ~self._landing
        done = ~reference.on_its_way[:, 0].numpy() & world.chance(_REST)
        standing = (memory["position"][:, 0] <= 0).numpy()
        timed_out = ~failed & ((done & standing) | world.chance(_EPISODE))
        figures = {name: float(term.mean()) for name, term in terms.items()} | self._figures_by_route(failed)

        self._remember(np.flatnonzero(failed))
        self._change_goals(np.flatnonzero(~self._landing & (done | world.chance(_CHANGE_OF_MIND))))
        self._restart(np.flatnonzero(failed | timed_out))
        world.push(np.flatnonzero(world.chance(_PUSH_INTERVAL)), _MAX_PUSH)
        self._observe()
        return Transition(as_tensor(reward - FALL_PENALTY * failed), as_tensor(failed), as_tensor(timed_out), figures)

    def _kinds(self) -> Array:
        return self._goal[:, commands.KIND].argmax(1)

    def _remember(self, ids: Array) -> None:
        memory = self._reference.memory
        latest = np.column_stack([memory["route"].argmax(1), memory["position"][:, 0], self._kinds()])[ids]
        self._failures = np.concatenate([latest, self._failures])[:_FAILURES]

    def _change_goals(self, ids: Array) -> None:
        kinds = self._kinds()[ids]
        again = np.isin(kinds, (Kind.KNEEL, Kind.SIT)) & (self._rng.random(len(ids)) < _GESTURES)
        self._goal[ids] = self._sampler.of_kinds(np.where(again, kinds, self._sampler.kinds(len(ids))))

    def _restart(self, ids: Array) -> None:
        if not ids.size:
            return
        rng = self._rng
        count = len(ids)
        draw = rng.random(count)
        fallen = draw < _FROM_FALLS
        standing = ~fallen & (draw < _FROM_FALLS + _FROM_STANDING)
        route: Array = rng.integers(len(Route), size=count)
        position = rng.random(count) * paths.ENDS[route, 0].numpy() * ~standing
        kinds = np.where(standing, rng.choice(paths.FLOOR_KINDS, count), self._sampler.kinds(count))
        if len(self._failures):
            again = draw > 1 - _BEFORE_FAILURES
            old_route, old_position, old_kind = rng.choice(self._failures, again.sum()).T
            route[again] = old_route
            kinds[again] = old_kind
            going_down = paths.ROUTE_OF.numpy()[kinds[again], route[again]] > 0
            position[again] = old_position - np.where(going_down, 1, -1) * rng.uniform(*_REWIND, again.sum())
        self._goal[ids] = self._sampler.of_kinds(np.where(fallen, Kind.STAND, kinds))

        memory = floor.MEMORY.split(torch.zeros(count, floor.MEMORY.size))
        memory["route"] = torch.eye(len(Route))[route]
        memory["position"] = torch.minimum(as_tensor(position[:, None]).clamp(min=0), paths.ENDS[route])
        row = paths.look_up(self._table, memory["route"], memory["position"])
        memory["pose"] = row["joints"] - _DEFAULT
        qpos = self._posed(row, standing)
        qpos[fallen] = rng.choice(self._falls.qpos, fallen.sum())
        self._world.reset(ids, States(qpos, np.zeros((count, self._world.model.nv))))
        self._memory[ids] = floor.MEMORY.join(
            floor.begin_rising(memory, as_tensor(qpos[:, 7:]), torch.from_numpy(fallen[:, None]))
        )
        self._world.misplace_feet(ids[standing])
        self._landing[ids] = fallen

    def _posed(self, row: dict[str, Tensor], standing: Array) -> Array:
        """The qpos of each row of a path. All but those that are `standing` are a little above the floor."""
        count = len(standing)
        half_pitch = row["pitch"].numpy() / 2
        none = np.zeros((count, 1))
        place = [none, none, row["height"].numpy() + _START_LIFT * ~standing[:, None]]
        return np.hstack([*place, np.cos(half_pitch), none, np.sin(half_pitch), none, row["joints"].numpy()])

    def _observe(self) -> None:
        world = self._world
        self._reference = floor.observe(
            world.sense(), as_tensor(self._goal), floor.MEMORY.split(self._memory), self._table
        )
        memory = self._reference.memory
        next_row = paths.look_up(self._table, memory["route"], memory["position"] + DT * memory["speed"])
        row = self._reference.row
        self._rates = {name: ((next_row[name] - row[name]) / DT).numpy() for name in ("forward", "height", "pitch")}

        errors = self._errors()
        privileged = {
            "velocity_error": 4 * errors.velocity,
            "height_error": 20 * errors.height,
            "head_error": 12 * errors.head,
            "heights": 8 * world.link_pos[:, self._watched, 2].clip(max=0.3) - 1,
            "in_pose": self._reference.in_pose.numpy(),
        }
        hidden = _PRIVILEGED.join({name: as_tensor(values) for name, values in privileged.items()}).clamp(-6, 6)
        observation = self._reference.observation
        self.view = View(observation, torch.cat([observation[:, :_PRESENT], hidden], 1), as_tensor(errors.velocity))

    def _errors(self) -> _Errors:
        world = self._world
        row = self._reference.row
        rates = self._rates
        return _Errors(
            gravity=(gravity_direction(as_tensor(world.qpos[:, 3:7])) - floor.gravity_at(row["pitch"])).numpy(),
            height=world.qpos[:, 2:3] - row["height"].numpy(),
            head=self._head[:, 2:] - row["head"].numpy(),
            velocity=world.twist()[:, :3] - rates["forward"] * (1, 0, 0) - rates["height"] * (0, 0, 1),
            gyro=world.qvel[:, 3:6] - rates["pitch"] * (0, 1, 0),
        )

    def _reward_terms(self, errors: _Errors, action: Array, action_change: Array) -> dict[str, Array]:
        world = self._world
        pose = (_DEFAULT + self._reference.memory["pose"]).numpy()
        joint_error = world.qpos[:, 7:] - pose
        frame = floor.FRAME.split(self.view.observation[:, floor.CONTEXT.size : _PRESENT])
        return {
            "joints": bell(joint_error, 0.8),
            "gravity": bell(errors.gravity, 0.2),
            "height": bell(errors.height, 0.05),
            "head": bell(errors.head, 0.09),
            "velocity": bell(errors.velocity, 0.3),
            "gyro": bell(errors.gyro, 1.0),
            "balance": bell(frame["com_error"].numpy(), 2.5),
            "feet": bell(frame["sole_tilt"].numpy(), 1.5),
            "action_rate": np.square(action_change).sum(1),
            "action": np.square(action).sum(1),
            "overspeed": np.square((np.abs(world.qvel[:, 6:]) - _BRISK).clip(0)).sum(1),
            "head_strike": (self._head[:, 2] < _HEAD_DANGER).astype(float),
            "torque": np.square(world.torque / _EFFORT).sum(1),
        }

    def _figures_by_route(self, failed: Array) -> dict[str, float]:
        memory = self._reference.memory
        going_down = (memory["speed"][:, 0] > 0).numpy()
        figures = {}
        for route in Route:
            for way, robots in (("down", going_down), ("up", ~going_down)):
                robots = robots & (memory["route"][:, route] > 0).numpy()
                rate = failed[robots].sum() / max(1, robots.sum()) * 3600 / DT
                figures[f"{route.name.lower()}_{way}_falls_per_hour"] = float(rate)
        return figures
