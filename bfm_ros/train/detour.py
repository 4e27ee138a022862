"""A model that learned a teacher's ways goes to each posture on the floor from standing, and back to standing."""

import torch
from torch import Tensor, nn

from bfm_ros.train.actor import Actor, Sensors
from bfm_ros.train.quantities import GRAVITY, HEIGHT
from bfm_ros.train.tensors import constant

PAUSE = 1.5  # s for which the robot stands in between. It can stop from a run in that time

_NEW_POSTURE = 0.3  # the distance between two directions of gravity, with the heights
_HEIGHT_WEIGHT = 2.0  # counted so much, for a standing height
_STANDING_TILT = 0.45  # the same distance, and
_STANDING_JOINTS = 0.35  # rad RMS over the legs, within which the robot stands


class Detour(nn.Module):
    """Its memory is the posture that was last asked for, which is 0 for any upright one, and the s left to stand."""

    size = 5

    def __init__(self, actor: Actor) -> None:
        super().__init__()
        features = actor.features
        self._features = features
        self._standing = constant(torch.cat(features.read(features(features.quantities.rest[None])), 1))
        each = torch.eye(len(features.weight))
        self._posture = constant(torch.cat([each[GRAVITY], _HEIGHT_WEIGHT / actor.robot.height * each[HEIGHT, None]]).T)
        self._down = constant(features.quantities.rest[GRAVITY])
        self._default = actor.default
        self._legs = constant(torch.eye(len(actor.joints))[actor.robot.legs].mean(0)[:, None])
        self._dt = actor.robot.dt

    def forward(self, context: Tensor, sensors: Sensors, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The context to follow now, and the next memory (batch, size)."""
        last, pause = memory.split([self.size - 1, 1], 1)
        wanted = context[:, : len(self._posture)]
        posture = (wanted @ self._posture) * self._features.is_grounded(wanted)[:, None]
        is_new = (posture - last).norm(dim=1, keepdim=True) > _NEW_POSTURE
        tilted = (sensors.gravity - self._down).norm(dim=1, keepdim=True) > _STANDING_TILT
        bent = (sensors.joint_pos - self._default).square() @ self._legs > _STANDING_JOINTS**2
        pause = torch.where(is_new | ((pause > 0) & (tilted | bent)), PAUSE, (pause - self._dt).relu())
        return torch.where(pause > 0, self._standing, context), torch.cat([posture.where(is_new, last), pause], 1)
