"""Small operations on tensors that every stage of training shares. They export to ONNX."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn


def as_tensor(values: ArrayLike) -> Tensor:
    """A float32 copy."""
    return torch.from_numpy(np.array(values, np.float32))


def constant(values: ArrayLike | Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """As a module's attribute, a tensor that moves to the module's device and is not saved with its weights."""
    return nn.Buffer(torch.tensor(np.asarray(values), dtype=dtype), persistent=False)


def low_precision(device: torch.device) -> torch.autocast:
    """A context in which products of matrices have about two digits, if the device is several times faster so."""
    is_faster = device.type == "cuda" or torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast(device.type, torch.bfloat16, enabled=is_faster)


def clamp(values: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """`values` within bounds that are tensors. `high` wins where the two cross."""
    return torch.minimum(torch.maximum(values, low), high)


def approach(values: Tensor, goal: Tensor, max_step: Tensor) -> Tensor:
    """`values`, each moved toward `goal` by at most `max_step`."""
    return values + clamp(goal - values, -max_step, max_step)


def fraction(values: Tensor) -> Tensor:
    """What is left of `values` above a whole number."""
    return values - values.floor()


def smoothstep(progress: Tensor) -> Tensor:
    """From 0 to 1 as `progress` goes from 0 to 1, starting and ending at rest."""
    progress = progress.clamp(0, 1)
    return progress * progress * (3 - 2 * progress)


def ramp(values: Tensor, low: float, high: float) -> Tensor:
    """0 up to `low`, and rising in a straight line to 1 at `high`."""
    return ((values - low) / (high - low)).clamp(0, 1)


def draw(weights: Tensor, count: int) -> Tensor:
    """`count` indices, each with a chance in proportion to its weight. It does not export."""
    total = weights.double().cumsum(0)
    points = total[-1] * torch.rand(count, dtype=total.dtype, device=total.device)
    return torch.searchsorted(total, points, right=True).clamp(max=len(total) - 1)


def largest(values: Tensor) -> Tensor:
    """The largest magnitude in each row, as (batch, 1)."""
    return values.abs().amax(1, keepdim=True)


def interpolate(table: Tensor, row: Tensor) -> Tensor:
    """`table` (rows, columns) at the fractional row numbers `row` (batch, 1), as (batch, columns)."""
    before = row.floor().clamp(0, len(table) - 2)
    first = table[before[:, 0].long()]
    second = table[before[:, 0].long() + 1]
    return first + (row - before).clamp(0, 1) * (second - first)
