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
        self.bundle = bundle
        self._graph = bundle.graph(role, device)
        known = (*FIELDS, *others)
        if unknown := [name for name in self._graph.inputs if name not in known]:
            raise BundleError(f"the {role} graph's input '{unknown[0]}' is none of {', '.join(known)}")
        self._fields = [name for name in self._graph.inputs if name in FIELDS]
        self.provider = self._graph.provider
        self.needs_odometry = not set(self._fields) <= set(SENSED_FIELDS)

    def run(self, states: States, **others: Array) -> dict[str, Array]:
        """The outputs by name. Those of the `others` that the graph does not take are ignored."""
        return self._graph(self.bundle.kinematics.fields(states, self._fields) | others)


class Encoder(_StateGraph):
    """States to features (states, z_dim)."""

    def __init__(self, bundle: Bundle, device: Device) -> None:
        super().__init__(bundle, "encoder", device)

    def __call__(self, states: States) -> Array:
        """The features (states, z_dim)."""
        features = np.empty((len(states), self.bundle.manifest.z_dim), np.float32)
        for start in range(0, len(states), _CHUNK):
            features[start : start + _CHUNK] = self.run(states[start : start + _CHUNK])["features"]
        return features


class TaskGraph:
    """A task vector to the policy's `context` input: the work that need not be done on every tick.

    Without `allow_floor`, a graph that takes that input keeps its contexts from the floor, running and jumping.
    """

    def __init__(self, bundle: Bundle, device: Device, allow_floor: bool = True) -> None:
        self._norm = bundle.manifest.z_norm
        self._graph = bundle.graph("task", device) if bundle.manifest.graphs.task else None
        self._allow_floor = allow_floor

    def __call__(self, z: Array, allow_floor: bool | None = None) -> Array:
        """The context for `z` (z_dim,), whose length does not matter. `allow_floor` overrides the graph's own."""
        z = (self._norm * unit(z)).astype(np.float32)
        if not self._graph:
            return z
        allowed = self._allow_floor if allow_floor is None else allow_floor
        return self._graph({"z": z[None], "allow_floor": np.full((1, 1), allowed, np.float32)})["context"][0]


class Policy(_StateGraph):
    """The graphs that give joint targets. They share one memory, so a switch between them is smooth."""

    def __init__(self, bundle: Bundle, device: Device) -> None:
        super().__init__(bundle, "policy", device, "context", "memory")
        self._outcome_policy: _StateGraph | None = None
        if bundle.manifest.gdsf:
            self._outcome_policy = _StateGraph(bundle, "outcome_policy", device, "context", "memory", "held")

    def __call__(self, states: States, context: Array, memory: Array) -> tuple[Array, Array]:
        """The joint targets (robots, joints) in rad, and the next memory (robots, memory_size)."""
        outputs = self.run(states, context=context, memory=memory)
        return outputs["targets"], outputs.get("next_memory", memory)

    def pursue(self, states: States, outcome: Array, held: Array, memory: Array) -> tuple[Array, Array]:
        """The same for GDSF's `outcome` (robots, outcomes). It may keep the upper body of the contexts `held`."""
        if not self._outcome_policy:
            raise BundleError(f"the model '{self.bundle.manifest.name}' has no outcome policy")
        outputs = self._outcome_policy.run(states, context=outcome, held=held, memory=memory)
        return outputs["targets"], outputs.get("next_memory", memory)

    def seconds(self, context: Array) -> float:
        """How long one robot's step takes on this device: the lower quartile, which a busy moment does not change."""
        state = self.bundle.kinematics.standing(self.bundle.robot.column("default"))
        memory = np.zeros((1, self.bundle.manifest.memory_size), np.float32)
        times = timeit.repeat(lambda: self(state, context[None], memory), number=1, repeat=40)
        return float(np.quantile(times, 0.25))


class OutcomeNetworks:
    """The graphs with which GDSF chooses an outcome for `Policy.pursue`."""

    def __init__(self, bundle: Bundle, device: Device) -> None:
        self.gdsf = bundle.gdsf
        self._envelope = _StateGraph(bundle, "outcome", device, "memory")
        self._reach = _StateGraph(bundle, "reach", device, "memory", "outcomes")

    def envelope(self, states: States, memory: Array) -> tuple[Array, Array]:
        """The mean and standard deviation (states, outcomes) of each state's outcomes."""
        outputs = self._envelope.run(states, memory=memory)
        return outputs["mean"], outputs["std"]

    def reach(self, state: States, memory: Array, outcomes: Array) -> tuple[Array, Array]:
        """The mean and standard deviation of what one robot does when it pursues each of `outcomes` (n, outcomes)."""
        outputs = self._reach.run(state, memory=memory, outcomes=outcomes[None].astype(np.float32))
        return outputs["mean"][0], outputs["std"][0]
