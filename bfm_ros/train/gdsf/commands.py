"""GDSF's actions are commands: a velocity and a height. This turns them into the actor's context."""

import torch
from torch import Tensor, nn

from bfm_ros.train.actor import Actor
from bfm_ros.train.data.behaviours import as_goals, travel_of
from bfm_ros.train.data.frames import Frames
from bfm_ros.train.gdsf.networks import pace
from bfm_ros.train.quantities import COMMAND, GRAVITY_X, GRAVITY_Y, HEIGHT
from bfm_ros.train.tensors import clamp, constant, draw

_EXAMPLES = 384  # behaviours
_TRAVELLING = 0.85  # of them; with fewer, the envelope about a standing robot is too narrow for it to set off
_NEARNESS = (0.15, 0.15, 0.4, 0.02, 0.1)  # m/s, rad/s, m and pace by which two commands differ alike
_PLAIN_FEET = 0.08  # standing heights by which the feet's mean places may differ from their places at rest
_PLAIN_LEAN = 0.15  # rad


class Commands(nn.Module):
    """A command (batch, 4) gets the setpoints of the nearest plain walks or stances, with its own values put in."""

    def __init__(self, actor: Actor, behaviours: Frames) -> None:
        super().__init__()
        features = actor.features
        reader = features.quantities
        plain = _plain(actor, behaviours)
        travel = travel_of(plain)
        goals = as_goals(plain, travel, actor)
        examples = torch.cat([travel, goals.quantities[:, 0, HEIGHT, None]], 1)
        self.examples = constant(examples)
        self.standing = constant(reader.rest[None, COMMAND])
        self._low = constant(examples.amin(0))
        self._high = constant(examples.amax(0))
        self._keys = constant(self._key(self.feasible(examples)))
        self._contexts = constant(torch.cat(features.read(features.mean(goals.quantities)), 1))

        columns = torch.eye(2 * len(features.weight))
        self._own = constant(columns[COMMAND])
        self._held = constant(reader.of_upper_body.repeat(2), torch.bool)
        self._heights = constant(columns[reader.heights].sum(0))

    def feasible(self, command: Tensor) -> Tensor:
        """Within the examples' range, and with no velocity if it has hardly any."""
        command = clamp(command, self._low, self._high)
        return torch.cat([command[:, :3] * (pace(command) > 1), command[:, 3:]], 1)

    def forward(self, command: Tensor, held: Tensor) -> Tensor:
        """The context for a feasible `command`, with the upper body of the context `held`."""
        key = self._key(command)
        context = (2 * key @ self._keys.T - self._keys.square().sum(1)).softmax(1) @ self._contexts
        context = context + (command - context[:, COMMAND]) @ self._own
        raised = (command[:, 3:] - held[:, HEIGHT, None]) * self._heights
        return torch.where(self._held, held + raised, context)

    def _key(self, command: Tensor) -> Tensor:
        offsets = torch.cat([command - self.standing, (pace(command) > 1).float()], 1)
        return offsets / torch.tensor(_NEARNESS)


def _plain(actor: Actor, behaviours: Frames) -> Frames:
    """Some behaviours that need no floor, and do nothing with the legs but travel and crouch."""
    reader = actor.features.quantities
    mean = behaviours.quantities.mean(1)
    places = [column for column, name in enumerate(reader.columns.names) if name[:-2] in actor.robot.foot_names]
    oddness = torch.maximum(
        (mean - reader.rest)[:, places].abs().amax(1) / (_PLAIN_FEET * actor.robot.height),
        mean[:, [GRAVITY_X, GRAVITY_Y]].norm(dim=1) / _PLAIN_LEAN,
    )
    oddness += actor.features.needs_floor(mean) * 100
    rows = (oddness <= oddness.min().clamp(min=1)).nonzero()[:, 0]
    travels = travel_of(behaviours[rows]).any(1)
    chances = torch.where(travels, _TRAVELLING / travels.sum(), (1 - _TRAVELLING) / (~travels).sum())
    return behaviours[rows[draw(chances, _EXAMPLES)]]
