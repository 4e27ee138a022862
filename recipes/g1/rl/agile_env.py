"""The agile network's training problem: balance on one leg, and jump.

It has a network of its own, because one that has learned to walk keeps its weight between its feet and unlearns that
very slowly. An episode ends where the upright network would take over, so stepping is never the easy way out.
"""

from typing import ClassVar

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.g1.spec import DT
from recipes.g1.controller import commands, gait
from recipes.g1.controller.commands import Kind
from recipes.g1.rl.upright_env import Errors, UprightEnv

_START_ON_ONE_LEG = 0.6  # the share of the robots with such a goal
_PROPPED_LIFT = 0.1  # m; a foot that should be this high has been put down if it is on the floor
_LEAST_JUMP = 0.05  # m under both feet; a lower jump is safer, so it must count as a failure
_GROUNDED = 0.004  # m


class AgileEnv(UprightEnv):
    """See `Environment`."""

    kinds: ClassVar[dict[Kind, float]] = {Kind.LEFT_FOOT_UP: 0.34, Kind.RIGHT_FOOT_UP: 0.34, Kind.JUMP: 0.32}
    max_push = 0.15  # m/s
    spread = 0.6  # a sole is 6 cm wide, and the whole range of slopes and IMU biases would use all of it

    def _new_goals(self, count: int) -> Array:
        goals = self._sampler.sample(count)
        jumping = goals[:, commands.NUMBERS + Kind.JUMP] > 0
        at_rest = jumping & (self._rng.random(count) < 0.5)
        goals[at_rest, commands.POSE] = commands.REST[commands.POSE]
        return goals

    def _has_failed(self, errors: Errors) -> Array:
        stance = self._stance
        propped = (stance.raised * stance.lift > _PROPPED_LIFT) & (errors.corners.min(2) < _GROUNDED)
        at_apex = np.abs(self._state["jump"][:, 0].numpy() - gait.JUMP_APEX + DT) <= DT / 2
        too_low = at_apex & (errors.corners.min((1, 2)) < _LEAST_JUMP)
        shoved = (self._state["recovering"][:, 0] > 0).numpy()
        return super()._has_failed(errors) | propped.any(1) | too_low | shoved

    def _restart(self, ids: Array) -> None:
        self._stand_up(ids)
        self._world.misplace_feet(ids)
        lifted = ids[self._wants_one_leg()[ids] & (self._rng.random(len(ids)) < _START_ON_ONE_LEG)]
        self._goal[lifted] = self._put_on_one_leg(lifted)
