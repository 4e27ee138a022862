"""GDSF's actions are commands: a velocity, a height and any shifts of the upper body. This gives their setpoints."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from bfm_ros.errors import ConfigError
from bfm_ros.train.actor import Actor
from bfm_ros.train.data.behaviours import as_goals, travel_of
from bfm_ros.train.data.frames import Frames
from bfm_ros.train.gdsf.networks import pace
from bfm_ros.train.quantities import COMMAND, GRAVITY_X, GRAVITY_Y, HEIGHT, TRAVEL
from bfm_ros.train.tensors import as_tensor, clamp, constant, draw, interpolate

_EXAMPLES = 384  # behaviours
_TRAVELLING = 0.85  # of them; with fewer, the envelope about a standing robot is too narrow for it to set off
_NEARNESS = (0.15, 0.15, 0.4, 0.02, 0.1)  # m/s, rad/s, m and pace by which two commands differ alike
_PLAIN_FEET = 0.08  # standing heights by which the feet's mean places may differ from their places at rest
_PLAIN_LEAN = 0.15  # rad
_SHIFTED = 0.4  # the share of the examples in which each `Shift` is used

_POSES = 17  # in a shift's table
_STEP = 0.04  # rad, along its way
_MAX_STEPS = 70
_FLAT = 0.25  # of the steepest gain in a step, at which the way ends
_NO_SHIFT = 0.05  # of its range, under which a shift is the hindsight policy's noise


class Shift(nn.Module):
    """Raises one quantity of the upper body, by the way that its limb's joints take when they climb its gradient.

    Raises `ConfigError` if no joint moves it.
    """

    def __init__(self, actor: Actor, column: int) -> None:
        super().__init__()
        reader = actor.features.quantities
        kinematics = actor.robot.kinematics
        spec = actor.robot.spec
        joints = [joint for joint in actor.robot.upper_body if joint not in kinematics.waist]
        state = actor.robot.at_rest(1)
        way = [reader.rest.numpy()]
        steepest = 0.0
        for _ in range(_MAX_STEPS):
            probes = state[np.zeros(len(joints), int)]
            probes.joint_pos[:, joints] += _STEP * np.eye(len(joints))
            gains = reader.of_states(probes)[:, column].numpy() - way[-1][column]
            state.joint_pos[:, joints] += _STEP * gains / max(np.abs(gains).max(), 1e-9)
            state.joint_pos[:] = state.joint_pos.clip(spec.column("lower"), spec.column("upper"))
            reached = reader.of_states(state)[0].numpy()
            gain = reached[column] - way[-1][column]
            if gain <= max(_FLAT * steepest, 1e-5):
                break
            steepest = max(steepest, gain)
            way.append(reached)
        changes = np.array(way) - way[0]
        self.most = float(changes[-1, column])
        if not self.most:
            raise ConfigError(f"no arm or neck raises the outcome {reader.columns.names[column]}")
        amounts = np.linspace(0, self.most, _POSES)
        table = as_tensor([np.interp(amounts, changes[:, column], change) for change in changes.T]).T
        self._table = constant(pad(table, (0, table.shape[1])))

    def forward(self, amount: Tensor) -> Tensor:
        """What to add to setpoints, for an `amount` (batch, 1) in the quantity's unit."""
        return interpolate(self._table, amount * (amount > _NO_SHIFT * self.most) * (_POSES - 1) / self.most)


class Commands(nn.Module):
    """A command gets the setpoints of the nearest plain walks or stances, with its own values put in.

    It is (batch, size): the quantities `COMMAND`, and then the amount of each `Shift`.
    """

    def __init__(self, actor: Actor, behaviours: Frames) -> None:
        super().__init__()
        features = actor.features
        reader = features.quantities
        plain = _plain(actor, behaviours)
        travel = travel_of(plain)
        goals = as_goals(plain, travel, actor)
        shifts = [Shift(actor, column) for column in actor.commanded[len(COMMAND) :]]
        self._shifts = nn.ModuleList(shifts)
        amounts = torch.rand(2, len(plain), len(shifts))
        amounts = amounts[0] * (amounts[1] < _SHIFTED) * as_tensor([shift.most for shift in shifts])
        examples = torch.cat([travel, goals.quantities[:, 0, HEIGHT, None], amounts], 1)
        self.examples = constant(examples)
        self.standing = constant(pad(reader.rest[None, COMMAND], (0, len(shifts))))
        self._low = constant(examples.amin(0))
        self._high = constant(examples.amax(0))
        self._keys = constant(self._key(self.feasible(examples)))
        self._setpoints = constant(torch.cat(features.read(features.mean(goals.quantities)), 1))

        columns = torch.eye(2 * len(features.weight))
        self._own = constant(columns[COMMAND])
        self._held = constant(reader.of_upper_body.repeat(2), torch.bool)
        self._heights = constant(columns[reader.heights].sum(0))

    def feasible(self, command: Tensor) -> Tensor:
        """Within the examples' range, and with no velocity if it has hardly any."""
        command = clamp(command, self._low, self._high)
        return torch.cat([command[:, : len(TRAVEL)] * (pace(command) > 1), command[:, len(TRAVEL) :]], 1)

    def forward(self, command: Tensor, held: Tensor) -> Tensor:
        """The setpoints for a feasible `command`, with the upper body of those that `held` starts with."""
        held = held[:, : len(self._held)]
        key = self._key(command)
        setpoints = (2 * key @ self._keys.T - self._keys.square().sum(1)).softmax(1) @ self._setpoints
        own = command[:, : len(COMMAND)]
        setpoints = setpoints + (own - setpoints[:, COMMAND]) @ self._own
        upper_body = held + (own[:, -1:] - held[:, HEIGHT, None]) * self._heights
        for column, shift in enumerate(self._shifts, len(COMMAND)):
            upper_body = upper_body + shift(command[:, column, None])
        return torch.where(self._held, upper_body, setpoints)

    def _key(self, command: Tensor) -> Tensor:
        offsets = torch.cat([(command - self.standing)[:, : len(COMMAND)], (pace(command) > 1).float()], 1)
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
