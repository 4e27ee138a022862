"""SOAP (Vyas et al., 2024): Adam, in the eigenbases of each weight matrix's recent gradients.

A network's inputs are strongly correlated. Plain Adam spends most of the KL that PPO allows on their few common
directions, and a rare task, whose inputs are seldom active, is learned slowly.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from bfm_ros.train.tensors import low_precision

_MOMENTUM = 0.1  # of the way to the latest gradient, in each step
_VARIANCE = 0.02  # likewise, to its square
_COVARIANCE = 0.02  # and to its products with itself
_EARLY_REFRESHES = (1, 8, 24)  # steps at which the bases are found again,
_REFRESH_EVERY = 96  # and from then on
_TINY = 1e-9


class _Moments:
    """Of one parameter's gradient. A vector has no bases, so it gets plain Adam."""

    def __init__(self, parameter: Tensor) -> None:
        self._mean = torch.zeros_like(parameter)
        self._square = torch.zeros_like(parameter)
        sizes = parameter.shape if parameter.ndim == 2 else ()
        self._bases = [torch.eye(size, device=parameter.device) for size in sizes]  # of the rows, and of the columns
        self._covariances = [torch.zeros_like(basis) for basis in self._bases]

    def direction(self, gradient: Tensor, step: int) -> Tensor:
        """Takes the gradient of a `step` that counts from 1, and gives the change for a learning rate of 1."""
        with low_precision(gradient.device):
            for covariance, rows in zip(self._covariances, (gradient, gradient.t()), strict=False):
                covariance.lerp_((rows @ rows.T).float(), _COVARIANCE)
        if step in _EARLY_REFRESHES or step % _REFRESH_EVERY == 0:
            self._refresh()
        with low_precision(gradient.device):
            rotated = _rotate(gradient, self._bases)
            self._mean.lerp_(rotated, _MOMENTUM)
            self._square.lerp_(rotated.square(), _VARIANCE)
            mean = self._mean / (1 - (1 - _MOMENTUM) ** step)
            deviation = (self._square / (1 - (1 - _VARIANCE) ** step)).sqrt()
            return _rotate(-mean / (deviation + _TINY), [basis.T for basis in self._bases])

    def _refresh(self) -> None:
        bases = [torch.linalg.eigh(covariance.double())[1].float() for covariance in self._covariances]
        changes = [old.T @ new for old, new in zip(self._bases, bases, strict=True)]
        self._mean = _rotate(self._mean, changes)
        self._square = _rotate(self._square, [change.square() for change in changes])
        self._bases = bases


class Soap:
    """Minimises over `parameters`. Its learning `rate` may be changed between steps."""

    def __init__(self, parameters: Iterable[Tensor], rate: float) -> None:
        self.rate = rate
        self._moments = {parameter: _Moments(parameter.data) for parameter in parameters}
        self._steps = 0

    @torch.no_grad()
    def step(self) -> None:
        """Uses up the parameters' gradients."""
        self._steps += 1
        for parameter, moments in self._moments.items():
            if parameter.grad is not None:
                parameter.add_(moments.direction(parameter.grad, self._steps), alpha=self.rate)
                parameter.grad = None


def _rotate(values: Tensor, bases: list[Tensor]) -> Tensor:
    return (bases[0].T @ values @ bases[1]).float() if bases else values
