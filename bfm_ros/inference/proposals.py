"""The states that a method infers from: the buffer under a rest prior, and proposals where the reward is high.

A task vector asks for all that its high-reward states have in common. If those are few, that includes whatever they
happened to be doing, such as running. So states are discounted for leaving rest, and a search adds states that do
only what was asked.
"""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import PromptError
from bfm_ros.inference.postures import Posture, Postures, lower_body
from bfm_ros.inference.routes import Router
from bfm_ros.inference.search import Found, PoseSearch, Residuals, costs
from bfm_ros.inference.swings import SwingSearch
from bfm_ros.prompts.functions import near
from bfm_ros.prompts.goal import Goal
from bfm_ros.prompts.language import Expression
from bfm_ros.prompts.reward import OUT_OF_REACH, Reward, within_reach
from bfm_ros.prompts.velocity import AXES
from bfm_ros.robot.clearance import gap_between
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.quantities import Quantities
from bfm_ros.robot.state import States

PROPOSALS = 32  # states, for a behaviour in which the legs move
NEEDS_FLOOR = "it needs the floor, a run or a jump, and allow_floor is false"

_TRAVEL_MARGINS = np.array([0.4, 0.5, 1.1])  # m/s and rad/s of unasked travel at which a state keeps a tenth
_STEPPING = np.array([0.03, 0.03, 0.06])  # m/s and rad/s from which the legs move
_GAIT_SCALES = {"base.vx": 0.2, "base.vy": 0.2, "base.wz": 0.5, "base.z": 0.04}  # differences that count alike
_POSE_PENALTY = 0.005  # per rad^2 by which a buffer state's upper body is from rest
_NAMED_TOLERANCE = 0.3  # rad by which a joint that a goal names may be off at a cost of 1
_UNNAMED_TOLERANCE = 1.5  # rad, likewise
_MIN_IMPROVEMENT = 0.03  # by which the best of many states in motion must beat one that can be held
_PASSING = 0.5  # of a pose's reward, that a movement through it is taken to earn
_NEIGHBOURS = 200  # buffer states that may lend their legs
_REAL_LEGS = 0.6  # of the score of the search's own legs, from which legs that step or balance are preferred
_RATE = re.compile(r"\.(v|com_v|gyro)")  # in the name of a quantity that is a velocity
_FLOOR_GAIN = 0.2  # that the floor must add to a prompt's reward, for the prompt to need it
_MAX_CORRECTION = 0.2  # rad
_MAX_LIFT = 0.03  # m
_RAISED_FOOT = 0.05  # m
_SAME_LEGS = 0.01  # rad
_RECENT = 3  # proposals that are kept
_VELOCITY = slice(-len(AXES), None)  # of a posture's coordinates


class Proposal(NamedTuple):
    """States that do what a reward asks and nothing else."""

    states: States
    rewards: Array  # (states,)
    penalty: float  # their posture's


class Proposer:
    """For one model, whose buffer has `quantities`. Without `allow_floor` it keeps off the states that are `floor`."""

    def __init__(self, kinematics: Kinematics, quantities: Quantities, floor: Array, allow_floor: bool) -> None:
        self.postures = Postures(kinematics, quantities, floor)
        self.search = PoseSearch(kinematics, quantities.states, self.postures)
        moving = self.postures.moving
        self._swings = SwingSearch(kinematics, quantities.states[~moving | moving.all()])
        self.allowed = ~floor | allow_floor  # for each buffer state
        self._kinematics = kinematics
        self._quantities = quantities
        self._allow_floor = allow_floor
        self._default = kinematics.robot.column("default")
        self._upper = np.ascontiguousarray(quantities.states.joint_pos[:, kinematics.upper_body])
        self._upper_norms = np.square(self._upper).sum(1)
        velocities = np.stack([quantities[axis] for axis in AXES]).astype(float)
        self._stillness = near(velocities, np.zeros(1), _TRAVEL_MARGINS[:, None])
        self.walks = np.flatnonzero(self.postures.moving & ~floor)
        self.router = Router(kinematics)
        self._gaits = np.column_stack([quantities[name][self.walks] / size for name, size in _GAIT_SCALES.items()])
        self.leaping = quantities.airborne | (floor & self.postures.moving & ~quantities.body_contact)  # runs and jumps
        joints = [kinematics.model.joint(joint + 1) for joint in kinematics.legs]
        links = {kinematics.model.body(joint.bodyid[0]).name for joint in joints}
        aliases = {alias for alias, link in kinematics.robot.link_aliases.items() if link in links}
        self._leg_names = {*(joint.name for joint in joints), *links, *aliases, *kinematics.parts.feet}
        self._recent: dict[Hashable, Proposal] = {}

    def within_reach(self, reward: Reward) -> Reward:
        """The reward, with a warning if it is only partly within reach. Raises `PromptError` if it is not at all."""
        if reward.expression:
            reward = within_reach(reward, self._quantities, lambda: self._best_reward(reward, floor=True))
        elif self.needs_floor(reward):
            reward = replace(reward, warning=NEEDS_FLOOR)
        known = reward.values[self.allowed].max() >= OUT_OF_REACH
        if not (known or self._allow_floor or self._best_reward(reward, floor=False) >= OUT_OF_REACH):
            raise PromptError(f"the reward is out of reach: {NEEDS_FLOOR}")
        return reward

    def needs_floor(self, prompt: Reward | Goal, score: float = 0.0) -> bool:
        """Whether `allow_floor` is false, and would let the model do much better than it can now, and than `score`."""
        if self.allowed.all() or score > 1 - _FLOOR_GAIN:
            return False
        return self._best_reward(prompt, floor=True) > self._best_reward(prompt, floor=False) + _FLOOR_GAIN

    def discounted(self, reward: Reward, held: Array | None, floor: bool | None = None) -> Array:
        """Each buffer state's reward under the rest prior.

        Here and below, `held` (joints,) is the pose at rest if not the default, and `floor` overrides `allow_floor`.
        """
        at_rest = self._rest(held)[self._kinematics.upper_body].astype(self._upper.dtype)
        distance = self._upper_norms - 2 * (self._upper @ at_rest) + at_rest @ at_rest
        asked = np.array(reward.permits.axes)
        penalties = self.postures.penalties.copy()
        if asked.any():
            penalties[self.walks] = 0
        prior = np.exp(-penalties - _POSE_PENALTY * distance) * self._stillness[~asked].prod(0)
        if not (reward.permits.jump or asked.any()):
            prior[self.leaping] = 0
            if reward.expression and not self._reads_legs(reward.expression):
                prior[self.postures.moving] = 0  # steps on the spot would swing a hand, but they never stay on it
        return reward.values * prior * (self.allowed | bool(floor))

    def for_reward(self, reward: Reward, held: Array | None = None, floor: bool | None = None) -> Proposal:
        """The best that the searches find. A prompt's check and its inference both ask, so the latest are kept."""
        floor = self._allow_floor if floor is None else floor
        rest = self._rest(held)
        key = (reward.expression and reward.expression.term, rest.tobytes(), floor or self.allowed.all())
        proposal = self._recent.get(key) or self._search_reward(reward, rest, floor)
        self._recent = dict([*self._recent.items(), (key, proposal)][-_RECENT:])
        return proposal

    def for_labels(self, reward: Reward, held: Array | None) -> Proposal:
        """Labels cannot score a new state, so the best buffer states keep theirs, and take a `held` upper body."""
        if held is None:
            return Proposal(self._quantities.states[:0], np.zeros(0), 0.0)
        rows = np.argsort(-self.discounted(reward, held), kind="stable")[:PROPOSALS]
        return Proposal(self._with_upper_body(rows, held), reward.values[rows], 0.0)

    def for_goal(self, goal: Goal) -> States:
        """The state to aim at: the nearest to the goal that the model can hold without touching itself."""
        if goal.upright or not self._moved_legs(goal):
            return self.router.cleared(goal.state)
        found = self._balance(goal, self._allow_floor)
        if not (self.postures.can_raise_a_foot or found.posture.floor) and self._is_on_one_leg(goal):
            raise PromptError("the pose has a foot in the air, and this model does not stand on one leg")
        if found.posture.penalty and not self._allow_floor:
            raise PromptError("the pose is balanced with a foot in the air, which needs allow_floor")
        return found.state

    def for_upper_body(self, prompt: Reward | Goal) -> Array:
        """The pose (joints,) that best meets a hold on the default legs. Raises `PromptError` if it cannot be one."""
        upper_body = self._kinematics.upper_body
        if not upper_body:
            raise PromptError(
                f"a hold is for the upper body, and the robot '{self._kinematics.robot.name}' has only legs"
            )
        if isinstance(prompt, Goal):
            if moved := self._moved_legs(prompt):
                raise PromptError(f"a hold is for the upper body, and cannot move {', '.join(moved)}")
            return prompt.state.joint_pos[0].copy()
        if not prompt.factors:
            raise PromptError("a hold is an expression or a goal; labels cannot say which pose to keep")
        posture = self.postures.standing.with_bounds(slice(len(upper_body), None), 0, 0)
        return self.search.on_all_feet(prompt.shortfalls, self._default, posture).state.joint_pos[0]

    def beyond(self, goal: States, reached: States) -> States:
        """A state as far beyond `goal` as the robot's upper body and height fell short of it in `reached`."""
        aim = self._overshot(goal, reached, self._kinematics.upper_body)
        aim.base_pos[:, 2] += (aim.base_pos[:, 2] - reached.base_pos[:, 2].mean()).clip(-_MAX_LIFT, _MAX_LIFT)
        return self.with_gait(aim)

    def apart(self, goal: States, reached: States, links: Sequence[str]) -> States:
        """Likewise for those joints whose errors did most to bring two links together in `reached`."""
        joints = np.arange(len(self._default))
        probes = reached[np.full(1 + len(joints), -1)]
        probes.joint_pos[1 + joints, joints] = goal.joint_pos[0]
        gaps = gap_between(self._kinematics, probes, *links)
        gains = gaps[1:] - gaps[0]
        return self.with_gait(self._overshot(goal, reached, joints[gains > gains.max() / 2]))

    def with_gait(self, state: States) -> States:
        """One state if it stays in place. If it travels, copies with the legs of the buffer's most similar walks."""
        quantities = Quantities(self._kinematics, state)
        if np.all(np.abs([quantities[axis][0] for axis in AXES]) < _STEPPING) or len(self.walks) <= PROPOSALS:
            return state
        gait = np.array([quantities[name][0] / size for name, size in _GAIT_SCALES.items()], self._gaits.dtype)
        distances = np.einsum("ij,ij->i", self._gaits, self._gaits - 2 * gait)
        last = min(_NEIGHBOURS, len(distances)) - 1
        rows = self.walks[np.argpartition(distances, (PROPOSALS, last))[: last + 1]]
        similar = self._quantities.states.joint_pos[rows][:, self._kinematics.legs]
        nearest = similar[:PROPOSALS]
        copies = state[np.zeros(PROPOSALS, int)]
        # So few states can all be from one half of the stride, and their mean would then ask for a limp.
        copies.joint_pos[:, self._kinematics.legs] = nearest - nearest.mean(0) + similar.mean(0)
        return copies

    def _overshot(self, goal: States, reached: States, joints: Sequence[int] | Array) -> States:
        robot = self._kinematics.robot
        error = (goal.joint_pos[0] - reached.joint_pos.mean(0)).clip(-_MAX_CORRECTION, _MAX_CORRECTION)
        angles = (goal.joint_pos[0] + error).clip(robot.column("lower"), robot.column("upper"))
        aim = States(goal.qpos.copy(), goal.qvel)
        aim.joint_pos[:, joints] = angles[joints]
        return aim

    def _rest(self, held: Array | None) -> Array:
        return self._default if held is None else held

    def _moved_legs(self, goal: Goal) -> list[str]:
        away = np.abs(goal.state.joint_pos[0] - self._default)
        return [goal.joint_names[joint] for joint in self._kinematics.legs if away[joint] > _SAME_LEGS]

    def _is_on_one_leg(self, goal: Goal) -> bool:
        """Whether one of two feet is well above the other, both with the pelvis level and with that other's sole so."""
        kinematics = self._kinematics
        if len(kinematics.feet) != 2:
            return False
        frames = kinematics.frames(goal.state)
        lower, higher = sorted(kinematics.feet, key=lambda foot: frames.positions[0, foot, 2])
        apart = (frames.positions[0, higher] - frames.positions[0, lower]) / kinematics.parts.scale
        up_in_sole = kinematics.frames(kinematics.standing(self._default)).rotations[0, lower, 2]
        return bool(min(apart[2], apart @ frames.rotations[0, lower] @ up_in_sole) > _RAISED_FOOT)

    def _best_reward(self, prompt: Reward | Goal, floor: bool) -> float:
        if isinstance(prompt, Goal):
            return float(np.exp(-self._balance(prompt, floor).cost))
        if prompt.factors:
            return float(self.for_reward(prompt, floor=floor).rewards.max())
        return float(prompt.values[self.allowed | floor].max())

    def _balance(self, goal: Goal, floor: bool) -> Found:
        """The state nearest to a goal that some posture holds. A goal does not say how the pelvis lies."""
        pose = goal.state.joint_pos[0]
        tolerances = np.where(goal.named, _NAMED_TOLERANCE, _UNNAMED_TOLERANCE)

        def residuals(quantities: Quantities) -> Sequence[Array]:
            return list(((quantities.states.joint_pos - pose) / tolerances).T)

        standing = self.postures.standing.with_bounds(_VELOCITY, 0, 0)
        return self._best(residuals, pose, standing, floor)

    def _search_reward(self, reward: Reward, rest: Array, floor: bool) -> Proposal:
        asked = np.array(reward.permits.axes)
        held = self._steady(reward, rest, asked, floor)
        if asked.any():
            stepping = self._proposal(reward, held.states, held.penalty)
            if _score(stepping) < _REAL_LEGS * _score(held):  # it needs its legs for something else than walking
                held = max(stepping, self._steady(reward, rest, np.zeros_like(asked), floor), key=_score)

        # What no posture holds still comes from the buffer: the legs of a run, a jump or a bounce.
        discounted = self.discounted(reward, rest, floor)
        found = [held]
        assert reward.expression
        reads_rates = any(_RATE.search(name) and name not in AXES for name in reward.expression.quantities)
        lasts = reads_rates or asked.any() or reward.permits.jump  # a mere pose is passed through, as in a march
        if rows := _best_rows(discounted * self.postures.moving, _score(held) / (1 if lasts else _PASSING)):
            posture = self.postures.as_it_is(rows[0])
            pose = self.search.descend(reward.shortfalls, rest, posture).state.joint_pos[0]
            found.append(self._proposal(reward, self._with_upper_body(np.array(rows), pose), posture.penalty))
        if reads_rates and _best_rows(discounted, max(map(_score, found))):  # so the model can swing for it
            found += [self._swinging(reward, proposal) for proposal in found]
        return max(found, key=_score)

    def _swinging(self, reward: Reward, proposal: Proposal) -> Proposal:
        """The proposal's legs, under an upper body that moves back and forth, if that earns more."""
        best = costs(reward.shortfalls, Quantities(self._kinematics, proposal.states)).argmin(0, keepdims=True)
        moments = self._swings(reward.shortfalls, proposal.states[best])
        if not moments:
            return proposal
        upper = self._kinematics.upper_body
        states = proposal.states[np.arange(len(proposal.states)).repeat(len(moments))]
        states.joint_pos[:, upper] = moments.joint_pos[0, upper]
        states.joint_vel[:, upper] = np.tile(moments.joint_vel[:, upper], (len(proposal.states), 1))
        peaks = reward(Quantities(self._kinematics, states)).reshape(-1, len(moments)).max(1)
        return Proposal(states, peaks.repeat(len(moments)), proposal.penalty)

    def _steady(self, reward: Reward, rest: Array, axes: Array, floor: bool) -> Proposal:
        """The best posture that can be held, while travelling along those of `AXES` that `axes` marks."""
        standing = self.postures.standing
        standing = standing.with_bounds(_VELOCITY, standing.low[_VELOCITY] * axes, standing.high[_VELOCITY] * axes)
        found = self._best(reward.shortfalls, rest, standing, floor)
        held = self._proposal(reward, self.with_gait(found.state), found.posture.penalty, found.state)
        if found.posture.penalty and not found.posture.floor:
            balanced = self._with_real_legs(reward, found)
            if _score(balanced) > _REAL_LEGS * _score(held):
                return balanced
        return held

    def _with_real_legs(self, reward: Reward, found: Found) -> Proposal:
        """On one foot, balance leaves the legs little choice, so the best of the nearest buffer states lend theirs."""
        rows = found.posture.rows
        offsets = lower_body(self._kinematics, self._quantities.states[rows]) - lower_body(
            self._kinematics, found.state
        )
        nearest = rows[np.argsort(np.square(offsets).sum(1))[:_NEIGHBOURS]]
        states = self._with_upper_body(nearest, found.state.joint_pos[0])
        rewards = reward(Quantities(self._kinematics, states))
        best = np.argsort(-rewards, kind="stable")[: PROPOSALS // 2]
        return Proposal(states[best], rewards[best], found.posture.penalty)

    def _best(self, residuals: Residuals, rest: Array, standing: Posture, floor: bool) -> Found:
        upright = self.search.on_all_feet(residuals, rest, standing)
        others = self.search.in_other_postures(residuals, rest, upright.cost, floor)
        return min([upright, *others], key=lambda found: found.total)

    def _proposal(self, reward: Reward, states: States, penalty: float, scored: States | None = None) -> Proposal:
        rewards = reward(Quantities(self._kinematics, scored or states))
        return Proposal(states, np.broadcast_to(rewards, len(states)), penalty)

    def _reads_legs(self, expression: Expression) -> bool:
        names = expression.quantities
        return (
            expression.reads_states
            or "base.vz" in names
            or any(name.split(".")[0] in self._leg_names for name in names)
        )

    def _with_upper_body(self, rows: Array, pose: Array) -> States:
        upper = self._kinematics.upper_body
        states = self._quantities.states[rows]
        states.joint_pos[:, upper] = pose[upper]
        states.joint_vel[:, upper] = 0
        return states


def _best_rows(rewards: Array, to_beat: float) -> list[int]:
    """The buffer's best states, which earn at least half of what the first does; none unless that beats a score."""
    if rewards.max() <= to_beat + _MIN_IMPROVEMENT:
        return []
    rows = np.argsort(-rewards, kind="stable")[:PROPOSALS]
    return list(rows[rewards[rows] >= rewards[rows[0]] / 2])


def _score(proposal: Proposal) -> float:
    return float(proposal.rewards.mean() * np.exp(-proposal.penalty))
