"""The encoder, BLS and the policy on a device beside the CPU: how long each takes, and whether the two agree."""

import timeit
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bfm_ros.arrays import Array, unit
from bfm_ros.inference.bls_graph import DeviceObjectives
from bfm_ros.inference.features import Features
from bfm_ros.inference.methods import Methods, infer_reward
from bfm_ros.model.bundle import Bundle
from bfm_ros.model.networks import Encoder, Policy, TaskGraph
from bfm_ros.model.providers import Device

_REPEATS = 5
_POLICY_REPEATS = 200
_ROBOTS = 64  # states on which the policies are compared
_SAME_FEATURES = 1e-3  # of their largest
_SAME_VECTOR = 0.03  # the distance between two unit vectors; the CPU's solver works on samples, and stops at 0.01
_SAME_TARGETS = 1e-3  # rad


class Row(NamedTuple):
    """One job on both."""

    job: str
    cpu_ms: float
    device_ms: float
    difference: float
    tolerance: float

    @property
    def agrees(self) -> bool:
        """False for a difference that is NaN."""
        return self.difference <= self.tolerance


def compare_devices(bundle: Bundle, device: Device) -> list[Row]:
    """Times are medians, and include the copies to the device and back. Raises `ConfigError` if it is not usable."""
    devices: tuple[Device, Device] = ("cpu", device)
    encoders = [Encoder(bundle, name) for name in devices]
    policies = [Policy(bundle, name) for name in devices]
    buffer = bundle.buffer
    phi, other = (encode(buffer) for encode in encoders)
    times = [_milliseconds(encode, buffer) for encode in encoders]
    error = np.abs(phi - other).max() / np.abs(phi).max()
    rows = [Row(f"the encoder, {len(buffer):,} states", times[0], times[1], float(error), _SAME_FEATURES)]

    features = Features(phi, bundle.manifest.inference.ridge)
    heights = buffer.base_pos[:, 2].astype(float)
    reward = np.exp(-np.square((heights - np.quantile(heights, 0.2)) / heights.std()))
    on_cpu = Methods(dense_weight=Methods.goal_weight)
    methods = (on_cpu, replace(on_cpu, objective=DeviceObjectives(features, "cpu" if device == "cpu" else "cuda")))
    z, other = (infer_reward(features, reward, method) for method in methods)
    times = [_milliseconds(infer_reward, features, reward, method) for method in methods]
    rows.append(Row("BLS", times[0], times[1], float(np.linalg.norm(unit(z) - unit(other))), _SAME_VECTOR))

    states = buffer[:_ROBOTS]
    contexts = np.tile(TaskGraph(bundle, "cpu")(z), (len(states), 1))
    memory = np.zeros((len(states), bundle.manifest.memory_size), np.float32)
    targets, other = (policy(states, contexts, memory)[0] for policy in policies)
    times = [time_policy(bundle, policy) for policy in policies]
    return [*rows, Row("one policy step", times[0], times[1], float(np.abs(targets - other).max()), _SAME_TARGETS)]


def time_policy(bundle: Bundle, policy: Policy) -> float:
    """The median ms of one robot's policy step."""
    context = TaskGraph(bundle, "cpu")(Encoder(bundle, "cpu")(bundle.buffer[:1])[0])[None]
    memory = np.zeros((1, bundle.manifest.memory_size), np.float32)
    return _milliseconds(policy, bundle.buffer[:1], context, memory, repeats=_POLICY_REPEATS)


def _milliseconds(
    work: Callable[..., Array | tuple[Array, Array]], *arguments: object, repeats: int = _REPEATS
) -> float:
    return 1000 * float(np.median(timeit.repeat(lambda: work(*arguments), number=1, repeat=repeats)))
