"""A bundle's graphs as functions of states and task vectors."""

import numpy as np

from bfm_ros.arrays import Array, unit
from bfm_ros.errors import BundleError
from bfm_ros.model.bundle import Bundle
from bfm_ros.model.graph import Device, Graph
from bfm_ros.robot.kinematics import FIELDS, SENSED_FIELDS
from bfm_ros.robot.state import States

_CHUNK = 2048  # states in one run of the encoder, to bound its working memory


def _state_fields(graph: Graph, *others: str) -> list[str]:
    if unknown := [name for name in graph.inputs if name not in (*FIELDS, *others)]:
        raise BundleError(f"a graph has the input '{unknown[0]}', which is none of {', '.join((*FIELDS, *others))}")
    return [name for name in graph.inputs if name in FIELDS]


class Encoder:
    """States to features (states, z_dim)."""

    def __init__(self, bundle: Bundle, device: Device) -> None:
        self._bundle, self._graph = bundle, bundle.graph("encoder", device)
        self._fields, self.provider = _state_fields(self._graph), self._graph.provider

    def __call__(self, states: States) -> Array:
        features = np.empty((len(states), self._bundle.manifest.z_dim), np.float32)
        for start in range(0, len(states), _CHUNK):
            rows = slice(start, start + _CHUNK)
            features[rows] = self._graph(self._bundle.kinematics.fields(states[rows], self._fields))["features"]
        return features


class TaskGraph:
    """A task vector, of any length, to the policy's `context` input: the work that need not be done on every tick."""

    def __init__(self, bundle: Bundle, device: Device) -> None:
        self._norm = bundle.manifest.z_norm
        self._graph = bundle.graph("task", device) if bundle.manifest.graphs.task else None

    def __call__(self, z: Array) -> Array:
        z = (self._norm * unit(z)).astype(np.float32)
        return self._graph({"z": z[None]})["context"][0] if self._graph else z


class Policy:
    """States, contexts and memory to joint targets (rad) and the next memory."""

    def __init__(self, bundle: Bundle, device: Device) -> None:
        self.bundle, self._graph = bundle, bundle.graph("policy", device)
        self._fields, self.provider = _state_fields(self._graph, "context", "memory"), self._graph.provider
        self.needs_odometry = not set(self._fields) <= set(SENSED_FIELDS)

    def __call__(self, states: States, context: Array, memory: Array) -> tuple[Array, Array]:
        feeds = self.bundle.kinematics.fields(states, self._fields)
        outputs = self._graph(feeds | {"context": context, "memory": memory})
        return outputs["targets"], outputs.get("next_memory", memory)
