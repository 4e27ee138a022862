"""The features phi, and how a task vector is read.

phi holds harmonics of physical quantities, and has length 1 in every state. So phi . z is a sum of one curve for each
quantity, and z can be read as the value that it wants of each, and how much it cares.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from bfm_ros.errors import ConfigError
from bfm_ros.train.quantities import RATES, QuantityReader
from bfm_ros.train.recipe import Recipe, match
from bfm_ros.train.robot import Robot
from bfm_ros.train.tensors import clamp, constant

_GRID = 64  # points at which each curve is read
_SHARPNESS = 20.0  # of the softmax over a curve
_PERIOD = 1.3  # ranges; longer than one, so that a range's two ends differ
_REST_WIDTH = 0.15  # of its range, about rest, within which a free quantity is wanted
_JOINT_MARGIN = 0.25  # rad by which a joint's range passes its limits
_MIN_JOINT_RANGE = 2.4  # rad
_UNITS = 6  # in a range, as the networks see a quantity


class Setpoints(NamedTuple):
    """A task vector as the actor is given it. Each part is (batch, quantities)."""

    value: Tensor  # where the quantity's curve is highest, in SI units
    slack: Tensor  # 0 if that value is wanted exactly, and about 1 if the quantity is free


class Features(nn.Module):
    """Raises `ConfigError` if the recipe's features do not fit the robot."""

    def __init__(self, recipe: Recipe, robot: Robot) -> None:
        super().__init__()
        self.quantities = QuantityReader(recipe, robot)
        names = self.quantities.columns.names
        table = [self.quantities.features[name] for name in names]
        ranges = [row.range or _joint_range(robot, name) for name, row in zip(names, table, strict=True)]
        low, high = np.array(ranges).T
        if empty := [name for name, span in zip(names, high - low, strict=True) if span == 0]:
            raise ConfigError(f"the recipe's features give no width to the range of {', '.join(empty)}")
        weight = np.array([row.weight for row in table]) / sum(row.weight for row in table)
        terms = [
            (quantity, number, share / sum(row.harmonics.values()))
            for quantity, row in enumerate(table)
            for number, share in row.harmonics.items()
        ]
        owner, number, share = map(np.array, zip(*terms, strict=True))

        self.size = 2 * len(terms)
        self.low = constant(low)
        self.high = constant(high)
        self.weight = constant(weight)
        self.unit = constant((high - low) / _UNITS)
        self.owner = constant(np.tile(owner, 2), torch.long)  # the quantity of each element of phi
        self._frequency = constant(np.tile(2 * math.pi * number / (_PERIOD * (high - low)[owner]), 2))
        self._shift = constant(np.repeat([0, math.pi / 2], len(terms)))  # which turns a cosine into a sine
        self._amplitude = constant(np.tile(np.sqrt(share * weight[owner]), 2))
        self._tabulate()

        bounds = match(recipe.upright, names, "upright")
        lowest, highest = np.array([bounds.get(name, (-1e9, 1e9)) for name in names]).T
        self.upright_low = constant(lowest)
        self.upright_high = constant(highest)
        self._is_pose = constant(~np.isin(np.arange(len(names)), RATES))

    def forward(self, quantities: Tensor) -> Tensor:
        """phi (..., size) of `quantities` (..., quantities)."""
        centred = clamp(quantities, self.low, self.high) - (self.low + self.high) / 2
        return self._amplitude * (centred[..., self.owner] * self._frequency - self._shift).cos()

    def mean(self, quantities: Tensor) -> Tensor:
        """The unit task vectors (batch, size) of the states `quantities` (batch, states, quantities)."""
        return normalize(self(quantities).mean(1))

    def best(self, z: Tensor) -> Tensor:
        """(batch,): the most that phi . z can be."""
        return self._curves(z).amax(2).sum(1)

    def read(self, z: Tensor) -> Setpoints:
        """What unit task vectors (batch, size) ask for."""
        curves = self._curves(z) / self.weight[:, None]
        strength = curves.amax(2).clamp(0, 2)  # 1 for the features of a single state, and 0 for a free quantity
        chance = (_SHARPNESS * curves + self._rest_prior * (1.02 - strength.clamp(max=1))[..., None]).softmax(2)
        value = (chance * self._grid).sum(2)
        spread = (chance * (self._grid - value[..., None]).square()).sum(2).sqrt() / (self.high - self.low)
        return Setpoints(value, 1 - strength + 2 * spread)

    def is_upright(self, quantities: Tensor) -> Tensor:
        """(batch,): whether the robot is posed within the recipe's `upright` bounds, however fast it moves."""
        return (self._excess(quantities) * self._is_pose).sum(1) <= 0

    def is_grounded(self, quantities: Tensor) -> Tensor:
        """(batch,): whether its pose is under one of those bounds, as a knee or a base on the floor is."""
        return ((self.upright_low - quantities).relu() * self._is_pose).sum(1) > 0

    def needs_floor(self, quantities: Tensor) -> Tensor:
        """(batch,): whether any quantity is outside those bounds."""
        return self._excess(quantities).sum(1) > 0

    def _excess(self, quantities: Tensor) -> Tensor:
        return (self.upright_low - quantities).relu() + (quantities - self.upright_high).relu()

    def _curves(self, z: Tensor) -> Tensor:
        """(batch, quantities, grid): each quantity's part of phi . z over its range."""
        return (z[:, self._slots].transpose(0, 1) @ self._waves).transpose(0, 1)

    def _tabulate(self) -> None:
        """Each quantity's elements of z, and their harmonics on its grid. Unused slots have waves of 0."""
        span = (self.high - self.low)[:, None]
        grid = self.low[:, None] + span * torch.linspace(0, 1, _GRID)
        basis = self(grid.T).T
        slots = torch.zeros(len(grid), int(self.owner.bincount().max()), dtype=torch.long)
        waves = torch.zeros(*slots.shape, _GRID)
        for quantity in range(len(grid)):
            own = (self.owner == quantity).nonzero()[:, 0]
            slots[quantity, : len(own)] = own
            waves[quantity, : len(own)] = basis[own]
        self._grid = constant(grid)
        self._slots = constant(slots, torch.long)
        self._waves = constant(waves)
        self._rest_prior = constant(-0.5 * ((grid - self.quantities.rest[:, None]) / (_REST_WIDTH * span)).square())


def _joint_range(robot: Robot, name: str) -> tuple[float, float]:
    for joint in robot.spec.joints:
        if name == f"{joint.name}.pos":
            middle = (joint.lower + joint.upper) / 2
            half = max(joint.upper - middle + _JOINT_MARGIN, _MIN_JOINT_RANGE / 2)
            return middle - half, middle + half
    raise ConfigError(f"the recipe's features give no range for {name}")
