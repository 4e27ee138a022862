"""BLS's objective and gradient as an ONNX graph, so that on a GPU the features never leave the device."""

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import ConfigError
from bfm_ros.inference.bls import Objective
from bfm_ros.inference.features import Features
from bfm_ros.model.graph import Graph
from bfm_ros.model.providers import Device

# `z` and `anchor` come divided by the scores' scale. `outside_good` is 0 in G and hugely negative in N, and
# `outside_rest` is the reverse, so that each drops the other set from a softmax.
_SOURCE = """
<ir_version: 8, opset_import: ["": 17]>
bls (float[n, d] phi, float[d, d] moment, float[n] outside_good, float[n] outside_rest,
     float[d] anchor, float[d] z, float[1] weight) => (float[1] value, float[d] gradient) {
    scores = MatMul(phi, z)
    good = Sub(outside_good, scores)
    rest = Add(outside_rest, scores)
    good_loss = ReduceLogSumExp(good)
    rest_loss = ReduceLogSumExp(rest)
    good_weights = Softmax(good)
    rest_weights = Softmax(rest)
    weights = Sub(rest_weights, good_weights)
    push = MatMul(weights, phi)
    offset = Sub(z, anchor)
    stretch = MatMul(moment, offset)
    pull = Mul(weight, stretch)
    terms = Mul(offset, pull)
    trust = ReduceSum(terms)
    value = Sum(good_loss, rest_loss, trust)
    gradient = Sum(push, pull, pull)
}
"""


class DeviceObjectives:
    """Makes objectives over one set of features, which it copies to the device once. Use one objective at a time."""

    def __init__(self, features: Features, device: Device) -> None:
        try:
            from onnx.parser import parse_model
        except ImportError as error:
            raise ConfigError("BLS on a GPU needs the onnx package, which the `gpu` extra installs") from error
        self._graph = Graph(parse_model(_SOURCE).SerializeToString(), device, io_binding=True)
        count, size = features.phi.shape
        shapes = {"outside_good": count, "outside_rest": count, "anchor": size, "z": size, "weight": 1}
        zeros = {name: np.zeros(length, np.float32) for name, length in shapes.items()}
        self._graph({"phi": features.phi.astype(np.float32, copy=False), "moment": _single(features.moment), **zeros})

    def __call__(self, features: Features, good: Array, anchor: Array) -> Objective:
        return _GraphObjective(self._graph, features, good, anchor)


class _GraphObjective(Objective):
    def __init__(self, graph: Graph, features: Features, good: Array, anchor: Array) -> None:
        super().__init__(features, good, anchor)
        self._graph = graph
        self._unsent = {"outside_good": -1e30 * ~good, "outside_rest": -1e30 * good, "anchor": self.anchor / self.scale}

    def __call__(self, z: Array, weight: float) -> tuple[float, Array]:
        feeds, self._unsent = self._unsent | {"z": z / self.scale, "weight": np.array([weight])}, {}
        outputs = self._graph({name: _single(values) for name, values in feeds.items()})
        return float(outputs["value"][0]), outputs["gradient"].astype(np.float64) / self.scale


def _single(values: Array) -> Array:
    return values.astype(np.float32)
