"""What the exported policy reads from the IMU's quaternion."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from bfm_ros.train.quantities import gravity, rotate
from bfm_ros.train.tensors import constant

_MAX_MISSED = 0.01  # rad in a tick; more is a jump of the IMU's heading, and not a turn


class Attitude(nn.Module):
    """Its results are sums of products of two of a quaternion's elements, so one matrix gives them all."""

    def __init__(self) -> None:
        super().__init__()
        quats = normalize((torch.eye(4)[:, None] + torch.eye(4)).flatten(0, 1))  # which are enough to fix that
        x, y, _ = rotate(quats[:, None], torch.eye(3)[1:2])[:, 0].T
        results = torch.cat([gravity(quats), torch.stack([y, -x, x, y], 1)], 1)
        self._table = constant(_products(quats).double().pinverse() @ results.double())

    def forward(self, quat: Tensor) -> tuple[Tensor, ...]:
        """The direction of gravity (batch, 3), and which way (batch, 2) are ahead and left, seen from above."""
        return (_products(quat) @ self._table).split([3, 2, 2], 1)


def missed_turn(was_left: Tensor, ahead: Tensor, counted: Tensor) -> Tensor:
    """(batch, 1): the rad by which the robot has turned left in a tick, beyond those `counted` from its gyro.

    One sample a tick is too few for the jolts of a gait, and would lose some degrees a minute.
    """
    return ((was_left * ahead).sum(1, keepdim=True) - counted).clamp(-_MAX_MISSED, _MAX_MISSED)


def _products(quat: Tensor) -> Tensor:
    return (quat[:, :, None] * quat[:, None]).flatten(1)
