"""A network whose inputs have names, so that its weights outlast a change of the recipe."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from bfm_ros.errors import ConfigError
from bfm_ros.train.tensors import low_precision

_FIRST_OUTPUTS = 0.05  # of their usual size


class Mlp(nn.Sequential):
    """With an ELU after each of the hidden `layers`."""

    def __init__(self, inputs: Sequence[str], layers: Sequence[int], outputs: int) -> None:
        sizes = (len(inputs), *layers)
        hidden = [module for a, b in pairwise(sizes) for module in (nn.Linear(a, b), nn.ELU())]
        last = nn.Linear(sizes[-1], outputs)
        last.weight.data *= _FIRST_OUTPUTS
        last.bias.data.zero_()
        super().__init__(*hidden, last)
        self.inputs = list(inputs)

    def quick(self, inputs: Tensor) -> Tensor:
        """The outputs, with the hidden layers in `low_precision`."""
        *hidden, last = self
        with low_precision(inputs.device):
            for module in hidden:
                inputs = module(inputs)
        return last(inputs.float())

    def saved(self) -> dict[str, Any]:
        """A copy of the weights on the CPU, for `restore`."""
        layers = [[part.detach().cpu().clone() for part in (layer.weight, layer.bias)] for layer in self._layers()]
        return {"inputs": self.inputs, "layers": layers}

    @torch.no_grad()
    def restore(self, saved: dict[str, Any]) -> None:
        """Takes up saved weights. New inputs, and the new units of a wider layer, have no effect until it trains.

        Raises `ConfigError` if the saved network has another depth or a wider layer.
        """
        old_sizes = [len(bias) for _, bias in saved["layers"]]
        sizes = [layer.out_features for layer in self._layers()]
        if len(old_sizes) != len(sizes) or any(old > new for old, new in zip(old_sizes, sizes, strict=True)):
            raise ConfigError(f"a checkpoint's layers {old_sizes[:-1]} do not fit into the recipe's {sizes[:-1]}")
        old_columns = [column for column, name in enumerate(saved["inputs"]) if name in self.inputs]
        columns = [self.inputs.index(saved["inputs"][column]) for column in old_columns]
        for layer, (weight, bias) in zip(self._layers(), saved["layers"], strict=True):
            units = len(bias)
            layer.weight[:units] = 0
            layer.weight[:units, columns] = weight[:, old_columns].to(layer.weight)
            layer.bias[:units] = bias.to(layer.bias)
            columns = old_columns = list(range(units))

    def _layers(self) -> list[nn.Linear]:
        return [module for module in self if isinstance(module, nn.Linear)]
