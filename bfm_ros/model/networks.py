"""A bundle's graphs as functions of states and task vectors."""

import timeit

import numpy as np

from bfm_ros.arrays import Array, unit
from bfm_ros.errors import BundleError
from bfm_ros.model.bundle import Bundle
from bfm_ros.model.providers import Device
from bfm_ros.robot.kinematics import FIELDS, SENSED_FIELDS
from bfm_ros.robot.state import States

_CHUNK = 2048  # states in one run of the encoder, to bound its working memory


class _StateGraph:
    """A graph whose inputs are fields of the robot's state, and the `others`."""

    def __init__(self, bundle: Bundle, role: str, device: Device, *others: str) -> None:
        self.bundle, self._graph = bundle, bundle.graph(role, device)
        if unknown := [name for name in self._graph.inputs if name not in (*FIELDS, *others)]:
            raise BundleError(f"the {role} graph's input '{unknown[0]}' is none of {', '.join((*FIELDS, *others))}")
        self._fields, self.provider = [name for name in self._graph.inputs if name in FIELDS], self._graph.provider
        self.needs_odometry = not set(self._fields) <= set(SENSED_FIELDS)

    def run(self, states: States, **others: Array) -> dict[str, Array]:
        return self._graph(self.bundle.kinematics.fields(states, self._fields) | others)


class Encoder(_StateGraph):
    """States to features (states, z_dim)."""

    def __init__(self, bundle: Bundle, device: Device) -> None:
        super().__init__(bundle, "encoder", device)

    def __call__(self, states: States) -> Array:
        features = np.empty((len(states), self.bundle.manifest.z_dim), np.float32)
        for start in range(0, len(states), _CHUNK):
            features[start : start + _CHUNK] = self.run(states[start : start + _CHUNK])["features"]
        return features


class TaskGraph:
    """A task vector, of any length, to the policy's `context` input: the work that need not be done on every tick."""

    def __init__(self, bundle: Bundle, device: Device) -> None:
        self._norm = bundle.manifest.z_norm
        self._graph = bundle.graph("task", device) if bundle.manifest.graphs.task else None

    def __call__(self, z: Array) -> Array:
        z = (self._norm * unit(z)).astype(np.float32)
        return self._graph({"z": z[None]})["context"][0] if self._graph else z


class Policy(_StateGraph):
    """States, contexts and memory to joint targets (rad) and the next memory."""

    def __init__(self, bundle: Bundle, device: Device, role: str = "policy") -> None:
        super().__init__(bundle, role, device, "context", "memory")

    def __call__(self, states: States, context: Array, memory: Array) -> tuple[Array, Array]:
        outputs = self.run(states, context=context, memory=memory)
        return outputs["targets"], outputs.get("next_memory", memory)

    def seconds(self, context: Array) -> float:
        """How long one robot's step takes on this device: the lower quartile, which a busy moment does not change."""
        state = self.bundle.kinematics.standing(self.bundle.robot.column("default"))
        memory = np.zeros((1, self.bundle.manifest.memory_size), np.float32)
        return float(np.quantile(timeit.repeat(lambda: self(state, context[None], memory), number=1, repeat=40), 0.25))


class OutcomeNetworks:
    """GDSF's graphs. `policy` has an outcome as its context, and shares its memory's layout with the main policy."""

    def __init__(self, bundle: Bundle, device: Device) -> None:
        self.gdsf, self.policy = bundle.gdsf, Policy(bundle, device, "outcome_policy")
        self._envelope = _StateGraph(bundle, "outcome", device, "memory")
        self._reach = _StateGraph(bundle, "reach", device, "memory", "outcomes")

    def envelope(self, states: States, memory: Array) -> tuple[Array, Array]:
        """The mean and standard deviation of each state's outcomes."""
        outputs = self._envelope.run(states, memory=memory)
        return outputs["mean"], outputs["std"]

    def reach(self, state: States, memory: Array, outcomes: Array) -> tuple[Array, Array]:
        """The mean and standard deviation of what one robot does when it pursues each of `outcomes`."""
        outputs = self._reach.run(state, memory=memory, outcomes=outcomes[None].astype(np.float32))
        return outputs["mean"][0], outputs["std"][0]
