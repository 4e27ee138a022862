"""When the actor is told to step: to travel, because its task says so, or to put its feet in a new stance."""

import torch
from torch import Tensor, nn

from bfm_ros.train.quantities import STEPPING, TRAVEL, VX, VY, WZ, QuantityReader
from bfm_ros.train.recipe import Recipe
from bfm_ros.train.tensors import constant, largest, ramp

RAISED = (0.05, 0.12)  # m above rest over which a foot that is wanted there comes to be off the floor
NEW_STANCE = 0.05  # m by which a foot's place among the others must change, to be worth a step

_TRAVELLING = (0.05, 0.08)  # m/s over which a task comes to need steps
_TOO_FAST = (0.6, 0.3)  # m/s, forward and left, from which a robot that stops must step into its stance
_TURN_RADIUS = 0.5  # m; a turn counts as travel at this distance
_SWERVING = (0.2, 0.5)  # of the fastest walk, over which a sidestep into a turn comes to count
_STEP = 0.5  # periods of the gait
_LANDED = 0.04  # periods before the next foot would leave the floor, at which the last step is over


def needs_steps(wanted: Tensor) -> Tensor:
    """(batch, 1), from 0 to 1: whether the quantities `wanted` (batch, quantities) step, or travel and so must."""
    speed = (wanted[:, VX].square() + wanted[:, VY].square() + (_TURN_RADIUS * wanted[:, WZ]).square()).sqrt()
    return torch.maximum(ramp(speed, *_TRAVELLING), ramp(wanted[:, STEPPING], 0.4, 0.7))[:, None]


def slowed_for_turns(wanted: Tensor, recipe: Recipe) -> Tensor:
    """The quantities `wanted` (batch, quantities), within the recipe's `swerving` and `cornering`, with their turning.

    In cornering a sidestep counts as a turn, and a run is slowed at most to a walk.
    """
    walking = recipe.gait.run_speeds[0]
    columns = torch.arange(wanted.shape[1])
    if recipe.swerving:
        swerve = wanted[:, VY] * wanted[:, WZ] * ramp(wanted[:, VX] / walking, *_SWERVING)
        wanted = torch.where(columns == VY, wanted / (swerve[:, None] / recipe.swerving).clamp(min=1), wanted)
    if recipe.cornering:
        turning = (wanted[:, WZ].square() + (wanted[:, VY] / _TURN_RADIUS).square()).sqrt()
        fastest = (recipe.cornering / turning.clamp(min=1e-3)).clamp(min=walking)
        wanted = wanted - (wanted[:, VX] - fastest).relu()[:, None] * (columns == VX)
    return wanted


def eased(new: Tensor, last: Tensor, most: float) -> Tensor:
    """The `new` setpoints (batch, size), with a velocity that is at `most` so many m/s from that of the `last`.

    A robot that is to stop keeps its last posture and goes on stepping until it has slowed down.
    """
    columns = torch.eye(new.shape[1])[TRAVEL]
    change = (new - last)[:, TRAVEL]
    size = (change * change.new_tensor([1, 1, _TURN_RADIUS])).norm(dim=1, keepdim=True)
    velocity = last[:, TRAVEL] + change * most / size.clamp(min=most)
    braking = (size > most) & (needs_steps(last) > needs_steps(new))
    setpoints = last.where(braking, new)
    return setpoints + (velocity - setpoints[:, TRAVEL]) @ columns


def last_steps(restep: Tensor) -> Tensor:
    """(batch, 2): whether the last stride and the last step into a stance have begun, with `restep` periods left."""
    return restep.sign() * (restep <= restep.new_tensor([2 * _STEP - _LANDED, _STEP - _LANDED]))


class Footing(nn.Module):
    """Feet that are not lifted could only slide to a new stance. So a task that has one steps for a moment, as does a
    robot that stops from a fast walk.

    It takes what is left of the clock's present step to get going, and then one whole step with each side. The last
    one sets the stance, so the actor is told which that is.
    """

    def __init__(self, reader: QuantityReader, period: float) -> None:
        super().__init__()
        self.size = len(reader.foot_places)
        self._reader = reader
        self._tick = reader.robot.dt / period  # periods
        self._stopping = constant([NEW_STANCE / speed for speed in _TOO_FAST])
        feet = len(reader.foot_heights)
        self._centring = constant(torch.kron(torch.eye(feet) - 1 / feet, torch.eye(2)))

    def stance(self, quantities: Tensor) -> Tensor:
        """(batch, size): how far the feet are from the default stance, forward and left in turn, in m."""
        return (quantities - self._reader.rest)[:, self._reader.foot_places] @ self._centring

    def raised(self, wanted: Tensor) -> Tensor:
        """(batch, feet), from 0 to 1: whether the quantities `wanted` have each foot in the air."""
        return ramp((wanted - self._reader.rest)[:, self._reader.foot_heights], *RAISED)

    def planted(self, wanted: Tensor) -> Tensor:
        """(batch, 1), 0 or 1: whether the quantities `wanted` keep every foot on its spot."""
        return ((largest(self.raised(wanted)) <= 0) & (needs_steps(wanted) < 0.5)).float()

    def forward(
        self, stance: Tensor, restep: Tensor, wanted_stance: Tensor, velocity: Tensor, phase: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The last new `stance`, and the periods `restep` that are left to step into it, one tick later.

        `restep` and the gait's `phase` are (batch, 1). The robot's `velocity` (batch, 2) is in m/s, forward and left.
        """
        is_new = largest(torch.cat([wanted_stance - stance, self._stopping * velocity], 1)) > NEW_STANCE
        whole = 3 * _STEP - _LANDED - phase % _STEP
        return wanted_stance.where(is_new, stance), whole.where(is_new, (restep - self._tick).relu())
