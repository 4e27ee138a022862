"""Keeps the actor to the velocity that it was asked for, on a robot that is stiffer or freer than training's average.

No sensor gives the base's velocity, so a small network estimates it. The integral of its error is added to the velocity
that the actor is told.
"""

from torch import Tensor, nn

from bfm_ros.train.columns import Columns
from bfm_ros.train.mlp import Mlp
from bfm_ros.train.tensors import clamp, constant

_LAYERS = (128, 64)
_RESPONSE_TIME = 0.35  # s that a robot takes to change its velocity; the error meanwhile is not integrated
_TRIM_TIME = 0.6  # s in which the trim grows by as much as the error
_MAX_ERROR = 0.3  # m/s that count, so that a shove does not wind the trim up
_MAX_TRIM = (0.1, 0.4)  # m/s, and a part of the wanted speed


class VelocityEstimator(nn.Module):
    """The base's forward and leftward velocity (batch, 2) in m/s, from the actor's `history` of readings."""

    def __init__(self, history: Columns) -> None:
        super().__init__()
        self._history = history
        self._mirror = constant([1.0, -1.0])
        self.network = Mlp(history.names, _LAYERS, 2)

    def forward(self, history: Tensor) -> Tensor:
        """It is averaged with the mirror image's, so that it leans to neither side."""
        return (self.network(history) + self._mirror * self.network(self._history.mirror(history))) / 2


def max_trim(wanted: Tensor) -> Tensor:
    """(batch, 1), in m/s, for the velocity `wanted` (batch, 2)."""
    return _MAX_TRIM[0] + _MAX_TRIM[1] * wanted.norm(dim=1, keepdim=True)


def next_trim(
    expected: Tensor, trim: Tensor, wanted: Tensor, estimate: Tensor, most: Tensor, dt: float
) -> tuple[Tensor, Tensor]:
    """The velocity `expected` of a robot that obeys, and a `trim` of up to `most`, after `dt` s. All are in m/s."""
    expected = expected + dt / _RESPONSE_TIME * (wanted - expected)
    trim = trim + dt / _TRIM_TIME * (expected - estimate).clamp(-_MAX_ERROR, _MAX_ERROR)
    return expected, clamp(trim, -most, most)
