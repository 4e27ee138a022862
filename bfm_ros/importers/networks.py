"""The encoder and the actor of Meta Motivo and BFM-Zero. Depths come from the config, widths from the tensors."""

from typing import Annotated, Literal

import torch
from pydantic import Field, NonNegativeInt, PositiveInt, field_validator
from torch import Tensor, nn

from bfm_ros.importers.checkpoint import Weights
from bfm_ros.robot.spec import Record

PREFIXES = ("_backward_map.", "_actor.", "_obs_normalizer.")


class Config(Record, extra="ignore"):
    """A part of an upstream config.json."""


class Architecture(Config):
    name: str = ""

    @field_validator("name")
    @classmethod
    def _known(cls, name: str) -> str:
        if "Filter" in name:
            raise ValueError(f"the architecture '{name}' is not supported")
        return name


class BackwardConfig(Architecture):
    hidden_layers: PositiveInt = 2
    norm: bool = True


class ActorConfig(Architecture):
    model: Literal["simple", "residual"] = "simple"
    hidden_layers: NonNegativeInt = 1
    embedding_layers: Annotated[int, Field(ge=2)] = 2


class Archi(Architecture):
    z_dim: PositiveInt = 100
    norm_z: bool = True
    b: BackwardConfig = BackwardConfig()
    actor: ActorConfig = ActorConfig()


class Normaliser(nn.Module):
    def __init__(self, weights: Weights, key: str, width: int) -> None:
        super().__init__()
        self.mean = weights.take(f"{key}.running_mean", width)
        self.deviation = (weights.take(f"{key}.running_var", width) + 1e-5).sqrt()

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) / self.deviation


class Backward(nn.Module):
    """B: a normalised observation of `width` numbers to features."""

    def __init__(self, weights: Weights, archi: Archi, width: int) -> None:
        super().__init__()
        self.net, depth = _Stack(weights, "_backward_map.net", width), archi.b.hidden_layers
        self.net.simple(depth - 1).linear(2 * depth + 1, archi.z_dim)
        self.norm = archi.z_dim**0.5 if archi.b.norm else None
        weights.finish("_backward_map.")

    def forward(self, s: Tensor) -> Tensor:
        features = self.net(s)
        return self.norm * nn.functional.normalize(features, dim=1) if self.norm else features


class Actor(nn.Module):
    """A normalised observation of `width` numbers and z to the mean action, in [-1, 1]."""

    def __init__(self, weights: Weights, archi: Archi, width: int, actions: int) -> None:
        super().__init__()
        config, depth = archi.actor, archi.actor.hidden_layers
        self.embed_s = _Stack(weights, "_actor.embed_s", width).embedding(config)
        self.embed_z = _Stack(weights, "_actor.embed_z", width + archi.z_dim).embedding(config)
        self.trunk = trunk = _Stack(weights, "_actor.policy", self.embed_s.width + self.embed_z.width)
        for layer in range(depth):
            trunk.residual(layer) if config.model == "residual" else trunk.linear(2 * layer).append(nn.ReLU())
        trunk.block(depth, actions) if config.model == "residual" else trunk.linear(2 * depth, actions)
        weights.finish("_actor.")

    def forward(self, s: Tensor, z: Tensor) -> Tensor:
        return self.trunk(torch.cat([self.embed_s(s), self.embed_z(torch.cat([s, z], 1))], 1)).tanh()


class _Stack(nn.Sequential):
    """Layers in a row, each added by its place under `key` in the checkpoint. `width` is that of the last output."""

    def __init__(self, weights: Weights, key: str, width: int) -> None:
        super().__init__()
        self._weights, self._key, self.width = weights, key, width

    def linear(self, place: int | str, width: int | None = None) -> "_Stack":
        weight = self._weights.take(f"{self._key}.{place}.weight", width, self.width)
        self.width = len(weight)
        return self._add(nn.Linear(weight.shape[1], self.width, device="meta"), place, weight)

    def layer_norm(self, place: int | str) -> "_Stack":
        return self._add(nn.LayerNorm(self.width), place, self._weights.take(f"{self._key}.{place}.weight", self.width))

    def block(self, place: int, width: int | None = None) -> "_Stack":
        return self.layer_norm(f"{place}.mlp.0").linear(f"{place}.mlp.1", width)

    def residual(self, place: int) -> None:
        self.append(_Residual(_Stack(self._weights, self._key, self.width).block(place, self.width), nn.Mish()))

    def simple(self, more: int) -> "_Stack":
        """A first layer with a layer norm and tanh, and `more` with ReLU."""
        self.linear(0).layer_norm(1).append(nn.Tanh())
        for layer in range(more):
            self.linear(3 + 2 * layer).append(nn.ReLU())
        return self

    def embedding(self, config: ActorConfig) -> "_Stack":
        last = config.embedding_layers - 1
        if config.model == "simple":
            return self.simple(last)
        self.block(0).append(nn.Mish())
        for layer in range(1, last):
            self.residual(layer)
        self.block(last).append(nn.Mish())
        return self

    def _add(self, layer: nn.Module, place: int | str, weight: Tensor) -> "_Stack":
        bias = self._weights.take(f"{self._key}.{place}.bias", self.width)
        layer.weight, layer.bias = nn.Parameter(weight, requires_grad=False), nn.Parameter(bias, requires_grad=False)
        self.append(layer)
        return self


class _Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)
