"""The upright network's training problem: follow random commands through pushes, and do not fall.

It stands, squats, walks and runs, and it catches a robot that is shoved off one leg.
"""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from bfm_ros.arrays import Array
from bfm_ros.g1.spec import DT, G1, LEGS
from bfm_ros.robot.state import States, rotate
from bfm_ros.train.tensors import as_tensor
from recipes.g1.config import Randomisation
from recipes.g1.controller import commands, gait, sequence, upright
from recipes.g1.controller.commands import Kind
from recipes.g1.controller.layout import MirroredLayout
from recipes.g1.controller.legs import solve_legs
from recipes.g1.controller.mirror import PLANAR, POLAR, SCALAR, signs, swap
from recipes.g1.controller.sampling import CommandSampler
from recipes.g1.rl.environment import FALL_PENALTY, Mirrors, Transition, View, bell, weighted_reward
from recipes.g1.rl.one_leg import one_leg_starts
from recipes.g1.rl.world import SOLE_CORNERS, World

_EPISODE = 30.0  # s, on average
_HOLD = (0.8, 5.5)  # s, for which a command lasts
_ONE_LEG_HOLD = 1.5  # s more, on one leg
_SHOVED_OFF_ONE_LEG = 0.5  # the share of episodes that start so
_FALLEN_TILT = 0.7  # rad from the reference
_FALLEN_DROP = 0.22  # m under it
_FALLEN_HEIGHT = 0.24  # m
_STARTS_PER_ROBOT = 2
_PUSH_INTERVAL = 8.0  # s, on average
_MAX_PUSH = 1.0  # m/s, on a robot that can step
_DELICATE_PUSH = 0.15  # m/s, in a deep squat, in a jump and on one leg
_MEAN_TIME = 0.6  # s over which the velocity's error is averaged, to take out the gait's sway
_SHIRKING_COST = {"missed_lift": 0.8, "missed_push": 0.9, "missed_shift": 0.8, "gave_up": 0.6}  # of the whole reward
_TAKE_OFF_SPEED = 1.6  # m/s, which is enough
_WEAK_PUSH = 0.9  # m/s short of a jump's upward speed, which counts as no push at all
_UNSHIFTED = 0.1  # m between the centre of mass and the one foot, which counts as no shift at all
_GROUNDED = 0.004  # m
_BRISK = 0.7 * G1.column("max_speed")[LEGS]  # rad/s
_PRESENT = upright.CONTEXT.size + upright.FRAME.size  # the leading part of an observation, without history

_PRIVILEGED = MirroredLayout(
    velocity=POLAR,
    velocity_error=PLANAR,
    mean_velocity_error=PLANAR,
    height_error=SCALAR,
    tilt_error=signs(1, -1),
    com_error=signs(1, -1),
    feet=swap(torch.block_diag(POLAR, POLAR, SCALAR)),
)
MIRRORS = Mirrors(
    observation=upright.OBSERVATION.mirror,
    critic_view=torch.block_diag(upright.CONTEXT.mirror, upright.FRAME.mirror, _PRIVILEGED.mirror),
    action=upright.ACTION_MIRROR,
    estimate=POLAR,
)


class Errors(NamedTuple):
    """The true state against the reference, in the heading frame and in SI units. A row for each robot."""

    velocity: Array  # (3,), of the pelvis; not an error
    twist: Array  # (3,): forward, leftward and turning
    height: Array  # (1,)
    tilt: Array  # (2,): pitch and roll
    com: Array  # (2,), from where it belongs over the feet
    feet: Array  # (2, 3)
    foot_yaw: Array  # (2,)
    foot_velocity: Array  # (2, 3); not an error
    corners: Array  # (2, 4): the height of each sole's corners; not an error


class UprightEnv:
    """See `Environment`."""

    kinds: ClassVar[dict[Kind, float]] = {Kind.STAND: 0.4, Kind.WALK: 0.48, Kind.RUN: 0.12}
    max_push = _MAX_PUSH
    spread = 1.0

    def __init__(
        self, count: int, rng: np.random.Generator, ranges: Randomisation, weights: Mapping[str, float]
    ) -> None:
        self._rng = rng
        self._weights = weights
        self._world = World(count, rng, ranges, self.spread, weld_wrists=True)
        self._sampler = CommandSampler(rng, self.kinds)
        self._goal = self._new_goals(count)
        self._hold = rng.uniform(*_HOLD, count)  # s until each goal changes
        self._memory = torch.zeros(count, upright.MEMORY.size)
        self._foot_velocity = np.zeros((count, 2, 3))
        self._mean_twist_error = np.zeros((count, 3))
        self._starts = one_leg_starts(self._sampler, rng, _STARTS_PER_ROBOT * count)
        self._restart(np.arange(count))
        self._observe()

    def step(self, action: Tensor, estimate: Tensor) -> Transition:
        """See `Environment`."""
        world = self._world
        action_change = action - self._reference.memory["action"]
        targets, memory = upright.act(self._reference, action, estimate)
        self._memory = upright.MEMORY.join(memory)
        feet = world.link_pos[:, world.feet]
        world.step(targets.numpy())
        self._foot_velocity = (world.link_pos[:, world.feet] - feet) / DT

        errors = self._errors()
        self._mean_twist_error += DT / _MEAN_TIME * (errors.twist.clip(-0.5, 0.5) - self._mean_twist_error)
        terms = self._reward_terms(errors, action.numpy(), action_change.numpy())
        shirking = self._shirking(errors)
        kept = [(1 - _SHIRKING_COST[name] * amount).clip(0) for name, amount in shirking.items()]
        reward = weighted_reward(terms, self._weights) * np.prod(kept, axis=0)
        failed = self._has_failed(errors)
        timed_out = ~failed & world.chance(_EPISODE)
        figures = {name: float(term.mean()) for name, term in (terms | shirking).items()}
        figures |= self._figures_by_kind(reward, failed)

        self._restart(np.flatnonzero(failed | timed_out))
        self._disturb()
        self._observe()
        return Transition(as_tensor(reward - FALL_PENALTY * failed), as_tensor(failed), as_tensor(timed_out), figures)

    def _new_goals(self, count: int) -> Array:
        return self._sampler.sample(count)

    def _has_failed(self, errors: Errors) -> Array:
        tilted = np.abs(errors.tilt).max(1) > _FALLEN_TILT
        return tilted | (errors.height[:, 0] < -_FALLEN_DROP) | (self._world.qpos[:, 2] < _FALLEN_HEIGHT)

    def _restart(self, ids: Array) -> None:
        self._stand_up(ids)
        shoved = ids[self._rng.random(len(ids)) < _SHOVED_OFF_ONE_LEG]
        self._put_on_one_leg(shoved)
        self._world.push(shoved, _MAX_PUSH / 2)
        self._memory[shoved, upright.MEMORY.index("sequence") + sequence.STATE.index("recovering")] = sequence.RECOVERY
        self._memory[shoved, upright.MEMORY.index("sequence") + sequence.STATE.index("stepping")] = sequence.RECOVERY

    def _stand_up(self, ids: Array) -> None:
        self._world.reset(ids)
        self._memory[ids] = 0
        self._foot_velocity[ids] = 0
        self._mean_twist_error[ids] = 0

    def _put_on_one_leg(self, ids: Array) -> Array:
        """Returns the goals that these robots were on their way to."""
        rows: Array = self._rng.integers(len(self._starts.goal), size=len(ids))
        self._world.reset(ids, States(self._starts.qpos[rows], np.zeros((len(ids), 6 + len(G1.joints)))))
        self._memory[ids] = self._starts.memory[rows]
        return self._starts.goal[rows]

    def _disturb(self) -> None:
        """Changes the goals that are due, and pushes a few robots."""
        world = self._world
        self._hold -= DT
        due = np.flatnonzero(self._hold <= 0)
        self._goal[due] = self._new_goals(len(due))
        self._hold[due] = self._rng.uniform(*_HOLD, len(due)) + _ONE_LEG_HOLD * self._wants_one_leg()[due]

        pushed = np.flatnonzero(world.chance(_PUSH_INTERVAL))
        delicate = self._reference.agile[:, 0].numpy() | (world.qpos[:, 2] < commands.MIN_WALKING_HEIGHT)
        world.push(pushed, np.where(delicate[pushed], _DELICATE_PUSH, self.max_push))

    def _wants(self, kind: Kind) -> Array:
        return self._goal[:, commands.NUMBERS + kind] > 0

    def _wants_one_leg(self) -> Array:
        return self._wants(Kind.LEFT_FOOT_UP) | self._wants(Kind.RIGHT_FOOT_UP)

    def _observe(self) -> None:
        memory = upright.MEMORY.split(self._memory)
        self._reference = upright.observe(self._world.sense(), as_tensor(self._goal), memory)
        self._state = sequence.STATE.split(self._reference.memory["sequence"])
        self._plan = gait.plan(self._state, gait.TRIM.split(memory["trim"]), lead=0.0)
        self._stance = SimpleNamespace(**{name: values.numpy() for name, values in self._plan.stance._asdict().items()})

        errors = self._errors()
        feet = np.concatenate([10 * errors.feet, errors.foot_velocity, 30 * errors.corners.min(2, keepdims=True)], 2)
        privileged = {
            "velocity": errors.velocity,
            "velocity_error": 3 * errors.twist * (1, 1, 0.5),
            "mean_velocity_error": 10 * self._mean_twist_error,
            "height_error": 20 * errors.height,
            "tilt_error": 5 * errors.tilt,
            "com_error": 25 * errors.com,
            "feet": feet.reshape(len(feet), -1),
        }
        hidden = _PRIVILEGED.join({name: as_tensor(values) for name, values in privileged.items()}).clamp(-6, 6)
        observation = self._reference.observation
        self.view = View(observation, torch.cat([observation[:, :_PRESENT], hidden], 1), as_tensor(errors.velocity))

    def _errors(self) -> Errors:
        world = self._world
        stance = self._stance
        attitude = world.attitude().as_matrix()
        up = attitude[:, 2]  # in the pelvis's frame
        pitch = np.arctan2(-up[:, 0], up[:, 2])
        roll = np.arcsin(up[:, 1].clip(-1, 1))
        unturn = np.exp(-1j * np.arctan2(-attitude[:, 0, 1], attitude[:, 1, 1]))[:, None]

        def heading(vectors: Array) -> Array:
            level = (vectors[..., 0] + 1j * vectors[..., 1]) * unturn
            return np.stack([level.real, level.imag, vectors[..., 2]], -1)

        velocity = heading(world.qvel[:, None, :3])[:, 0]
        twist = np.column_stack([velocity[:, :2], (up * world.qvel[:, 3:6]).sum(1)])
        ankles = world.link_pos[:, world.feet]
        foot_quats = world.link_quat[:, world.feet].reshape(-1, 4)
        toes = heading(rotate(foot_quats, (1, 0, 0)).reshape(-1, 2, 3))
        floor_up = rotate(foot_quats * (1, -1, -1, -1), (0, 0, 1)).reshape(-1, 2, 3)  # in each foot's frame
        corners = ankles[..., 2:] + floor_up @ SOLE_CORNERS.T
        place = heading(ankles - world.qpos[:, None, :3])
        feet = np.stack([place[..., 0] - stance.x, place[..., 1] - stance.y, corners.min(2) - stance.lift], 2)
        share = (0.5 - 0.5 * stance.shifted * (1, -1))[..., None]
        plumb = world.com - world.gravity * (world.com[:, 2:] / world.gravity[:, 2:])  # where it hangs over the floor
        com = heading((plumb - world.qpos[:, :3])[:, None])[:, 0, :2]
        return Errors(
            velocity=velocity,
            twist=twist - self._state["offset"][:, commands.VELOCITY].numpy(),
            height=world.qpos[:, 2:3] - stance.height,
            tilt=np.column_stack([pitch - stance.pitch[:, 0], roll - stance.roll[:, 0]]),
            com=com - self._plan.support.numpy() - (share * feet[..., :2]).sum(1),
            feet=feet,
            foot_yaw=np.arctan2(toes[..., 1], toes[..., 0]) - stance.yaw,
            foot_velocity=heading(self._foot_velocity),
            corners=corners,
        )

    def _reward_terms(self, errors: Errors, action: Array, action_change: Array) -> dict[str, Array]:
        world = self._world
        stance = self._stance
        gate = self._state["gate"].numpy()
        jumping = (self._state["jump"] > 0).numpy()
        running = gait.timing(self._state["offset"]).run.numpy()
        planted = 1 - stance.raised
        slip = errors.twist[:, :2]
        spin = errors.twist[:, 2]
        clearance = errors.corners.min(2)
        grounded = clearance < _GROUNDED
        leg_error = world.qpos[:, 7:19] - solve_legs(self._plan.stance).angles.numpy()
        leg_width = np.repeat(0.45 + 0.35 * gate - 0.1 * stance.raised, 6, axis=1)  # rad
        return {
            "speed": bell(slip, 0.4),
            "exact_speed": bell(slip, 0.16),
            "speed_slope": (1 - np.linalg.norm(slip, axis=1)).clip(0),
            "mean_speed": bell(self._mean_twist_error[:, :2], 0.06 + 0.1 * running),
            "turn": bell(spin, 0.7),
            "exact_turn": bell(spin, 0.3),
            "mean_turn": bell(self._mean_twist_error[:, 2], 0.08),
            "height": bell(errors.height, 0.03 + 0.03 * jumping + 0.01 * running),
            "tilt": bell(errors.tilt, 0.12),
            "spacing": bell(errors.feet[:, 0, :2] - errors.feet[:, 1, :2], 0.08 + 0.04 * gate),
            "legs": bell(leg_error, leg_width),
            "balance": bell(errors.com * (1 - gate), 0.04),
            "foot_yaw": bell(errors.foot_yaw * planted, 0.25),
            "foot_height": bell(errors.feet[..., 2], 0.03 + 0.03 * jumping + 0.04 * stance.raised),
            "flat_soles": bell((errors.corners.max(2) - clearance) * planted, 0.04),
            "action_rate": np.square(action_change).sum(1),
            "action": np.square(action).sum(1),
            "bracing": (1 - gate[:, 0]) * ~jumping[:, 0] * np.square(action).sum(1),
            "slip": (grounded * np.linalg.norm(errors.foot_velocity, axis=2)).sum(1),
            "shuffle": ((1 - gate) * (stance.lift < _GROUNDED) * (stance.load > 0.2) * ~grounded).sum(1),
            "sway": np.square(world.qvel[:, 3:5]).sum(1),
            "torque": np.square(world.torque[:, LEGS]).sum(1),
            "overspeed": np.square((np.abs(world.qvel[:, 6:18]) - _BRISK).clip(0)).sum(1),
        }

    def _shirking(self, errors: Errors) -> dict[str, Array]:
        """How far each robot avoids the hard part of its command, from 0 to about 1.

        As rewards among others these are ignored: the robot never steps, never leaves the floor, and keeps its weight
        on both feet. So each scales the whole reward.
        """
        jumping = (self._state["jump"][:, 0] > 0).numpy()
        wanted_lift = 0.6 * self._stance.lift
        missed_lift = (wanted_lift - errors.corners.min(2).clip(0)).clip(0) / wanted_lift.clip(0.6 * gait.WALK_LIFT)
        wanted_rise = self._plan.jump.speed[:, 0].numpy().clip(max=_TAKE_OFF_SPEED)
        shifted = self._stance.shifted[:, 0] * self._reference.agile[:, 0].numpy()
        travelling = self._wants(Kind.WALK) | self._wants(Kind.RUN)
        return {
            "missed_lift": missed_lift.sum(1) * np.where(jumping, 0.55, 1),
            "missed_push": ((wanted_rise - errors.velocity[:, 2]) / _WEAK_PUSH).clip(0, 1)
            * (wanted_rise > _WEAK_PUSH / 2),
            "missed_shift": (np.abs(errors.com[:, 1]) / _UNSHIFTED).clip(max=1) * np.abs(shifted),
            "gave_up": (self._state["recovering"][:, 0] > 0).numpy() & ~travelling,
        }

    def _figures_by_kind(self, reward: Array, failed: Array) -> dict[str, float]:
        figures = {}
        for kind in self.kinds:
            robots = self._wants(kind)
            count = max(1, robots.sum())
            figures[f"{kind.name.lower()}_reward"] = float(reward[robots].sum() / count)
            figures[f"{kind.name.lower()}_falls_per_hour"] = float(failed[robots].sum() / count * 3600 / DT)
        return figures
