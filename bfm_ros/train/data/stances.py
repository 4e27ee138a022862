"""The legs' part of a pattern: where the base and the feet are over one period, reached by inverse kinematics."""

import math

import numpy as np
import torch
from torch import Tensor

from bfm_ros.arrays import Array
from bfm_ros.errors import ConfigError, suggest
from bfm_ros.robot.state import States
from bfm_ros.train.actor import Actor
from bfm_ros.train.legs import Legs
from bfm_ros.train.recipe import Range, Stance
from bfm_ros.train.tensors import as_tensor

_LEFT_OUT = 0.35  # the share of draws in which a range that includes 0 gives 0, as most prompts ask for few things
_ITERATIONS = 10
_BALANCING = 2  # times that the base is moved to bring the weight over the feet
_SHIFT = 0.6  # of the way from the middle of all feet to the middle of those that carry, for more than two
_MAX_MISS = 0.01  # m


def draw_amounts(bounds: Range, count: int) -> Array:
    """(count,), uniform but for the draws that are left at 0."""
    used = (torch.rand(count) > _LEFT_OUT) | (bounds[0] > 0 or bounds[1] < 0)
    return (torch.empty(count).uniform_(*bounds) * used).double().numpy()


class Stances:
    """Draws of `stance`, one for each velocity in `travel` (count, 3). Raises `ConfigError` for an unknown foot."""

    def __init__(self, stance: Stance, travel: Array, actor: Actor) -> None:
        self._stance = stance
        self._clocks = actor.clocks
        self._robot = robot = actor.robot
        self._legs = Legs(robot.kinematics, robot.spec.column("default"))
        count = len(travel)
        self._amounts = {name: draw_amounts(value, count) for name, value in stance if _is_range(name, value)}
        amounts = self._amounts

        rest = self._legs.feet(robot.kinematics.frames(robot.standing))[0]
        side = np.sign(rest[:, 1])
        end = side if len(rest) == 2 else np.sign(rest[:, 0] - rest[:, 0].mean())  # a biped's feet split instead
        self._raised = np.zeros((count, len(rest)), bool)
        if stance.raised:
            choices = np.array([self._foot(name) for name in stance.raised])
            self._raised[np.arange(count), choices[torch.randint(len(choices), (count,)).numpy()]] = True
        self._places = np.tile(rest, (count, 1, 1))
        self._places[..., 0] += amounts["length"][:, None] * end + amounts["forward"][:, None] * self._raised
        self._places[..., 1] += (amounts["width"][:, None] + amounts["outward"][:, None] * self._raised) * side
        self._places[..., 2] += amounts["lift"][:, None] * self._raised
        self._travel = as_tensor(travel)

    def pose(self, states: States, phases: Tensor) -> Array:
        """Sets the base and the legs of `states`, which are each draw at each of `phases` (frames, 2) in turn.

        Returns (states,): whether the feet got there.
        """
        kinematics = self._robot.kinematics
        frames = len(phases)
        amounts = {name: values.repeat(frames) for name, values in self._amounts.items()}
        wave = np.tile((2 * math.pi * phases[:, 1]).cos().numpy(), len(self._places))
        states.base_pos[:] = self._robot.standing.base_pos
        states.base_pos[:, 2] += amounts["height"] + amounts["bounce"] * wave
        states.base_quat[:] = kinematics.attitude(amounts["roll"], amounts["pitch"])
        targets = self._places.repeat(frames, 0)
        if self._stance.steps:
            travel = self._travel.repeat_interleave(frames, 0)
            all_phases = phases.repeat(len(self._places), 1)
            targets += self._clocks.steps(all_phases, travel, as_tensor(targets), torch.zeros(1, 1)).numpy()
        miss = self._legs.reach(states, targets, _ITERATIONS)
        for _ in range(_BALANCING * bool(self._stance.raised)):
            carries = ~self._raised.repeat(frames, 0)[..., None]
            middle = (targets * carries).sum(1) / carries.sum(1)
            wanted = middle if len(kinematics.feet) == 2 else _SHIFT * middle
            states.base_pos[:, :2] += (wanted - self._centre_of_mass(states))[:, :2]
            miss = self._legs.reach(states, targets, _ITERATIONS // 2)
        return miss < _MAX_MISS

    def _centre_of_mass(self, states: States) -> Array:
        model = self._robot.kinematics.model
        frames = self._robot.kinematics.frames(states)
        centres = frames.positions + np.einsum("slab,lb->sla", frames.rotations, model.body_ipos[1:])
        return np.average(centres, 1, model.body_mass[1:])

    def _foot(self, name: str) -> int:
        names = self._robot.foot_names
        if name not in names:
            raise ConfigError(f"a pattern raises the unknown foot '{name}'. {suggest(name, names)}")
        return names.index(name)


def _is_range(name: str, value: object) -> bool:
    return name != "raised" and isinstance(value, tuple)
