"""Networks that treat left and right alike by construction, so every sample also teaches its mirror image.

A mirror is the signed permutation matrix that turns a vector into its left-right image.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from bfm_ros.g1.spec import mirror_sign

_HIDDEN_GAIN = 1.6  # of a hidden layer's first weights


def joint_mirror(names: Sequence[str]) -> Tensor:
    """The mirror of a vector with one entry for each of these joints."""
    matrix = torch.zeros(len(names), len(names))
    for index, name in enumerate(names):
        twin = name.replace("left", "right") if "left" in name else name.replace("right", "left")
        matrix[index, names.index(twin)] = mirror_sign(name)
    return matrix


def signs(*values: float) -> Tensor:
    """The mirror of a vector whose entries stay in place."""
    return torch.tensor(values, dtype=torch.float32).diag()


def swap(half: Tensor) -> Tensor:
    """The mirror of a (left, right) pair of vectors, each of which mirrors as `half`."""
    return torch.kron(torch.tensor([[0.0, 1.0], [1.0, 0.0]]), half)


SCALAR = signs(1)
POLAR = signs(1, -1, 1)  # a place, a direction or a velocity
AXIAL = signs(-1, 1, -1)  # an angular velocity
PLANAR = signs(1, -1, -1)  # forward, leftward and turning left


class MirroredLinear(nn.Linear):
    """A layer with f(mirror_in x) = mirror_out f(x)."""

    source: Tensor
    source_sign: Tensor
    target: Tensor
    target_sign: Tensor

    def __init__(self, mirror_in: Tensor, mirror_out: Tensor, gain: float) -> None:
        super().__init__(len(mirror_in), len(mirror_out))
        nn.init.normal_(self.weight, std=gain / len(mirror_in) ** 0.5)
        nn.init.zeros_(self.bias)
        for name, matrix in (("source", mirror_in), ("target", mirror_out)):
            self.register_buffer(name, matrix.abs().argmax(1), persistent=False)
            self.register_buffer(f"{name}_sign", matrix.sum(1), persistent=False)

    def tied(self) -> tuple[Tensor, Tensor]:
        """The weight and bias, each averaged with its mirror image."""
        image = self.weight.index_select(0, self.target).index_select(1, self.source)
        weight = self.weight + image * self.target_sign[:, None] * self.source_sign
        bias = self.bias + self.bias[self.target] * self.target_sign
        return weight / 2, bias / 2

    def forward(self, input: Tensor) -> Tensor:
        """(batch, inputs) to (batch, outputs)."""
        return nn.functional.linear(input, *self.tied())


def mirrored_mlp(mirror_in: Tensor, hidden: Sequence[int], mirror_out: Tensor, out_gain: float) -> nn.Sequential:
    """A perceptron whose output is mirrored when its input is. Each hidden width must be even."""
    mirrors = [mirror_in, *(swap(torch.eye(width // 2)) for width in hidden)]
    layers: list[nn.Module] = []
    for before, after in pairwise(mirrors):
        layers += [MirroredLinear(before, after, _HIDDEN_GAIN), nn.SiLU()]
    return nn.Sequential(*layers, MirroredLinear(mirrors[-1], mirror_out, out_gain))


def untied(network: nn.Sequential) -> nn.Sequential:
    """A frozen copy of the same function from plain layers, which is faster and exports."""
    layers: list[nn.Module] = []
    for layer in network:
        if isinstance(layer, MirroredLinear):
            weight, bias = layer.tied()
            plain = nn.utils.skip_init(nn.Linear, layer.in_features, layer.out_features)
            plain.weight = nn.Parameter(weight.detach(), requires_grad=False)
            plain.bias = nn.Parameter(bias.detach(), requires_grad=False)
            layers.append(plain)
        else:
            layers.append(layer)
    return nn.Sequential(*layers)
