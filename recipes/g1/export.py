"""The trained networks to a bundle."""

import shutil
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from torch import Tensor, nn

from bfm_ros.arrays import Array, unit
from bfm_ros.g1.spec import CONTROL_RATE, G1, MJCF
from bfm_ros.importers.graphs import export_graph
from bfm_ros.inference.gdsf import SAMPLES
from bfm_ros.model import manifest
from bfm_ros.model.writer import seal, staged
from bfm_ros.prompts.library import read_tasks
from bfm_ros.train.tensors import as_tensor
from recipes.g1.controller import commands, whole
from recipes.g1.controller.body import Sensors
from recipes.g1.controller.commands import Kind
from recipes.g1.features.actor import Actor
from recipes.g1.features.dataset import Dataset
from recipes.g1.features.encoder import FIELDS, KINEMATICS
from recipes.g1.outcomes.gdsf import GAMMA, Gdsf
from recipes.g1.outcomes.trajectories import OUTCOMES, TICKS, read_state

SPARSE_LAMBDA = 10.0
_ENVELOPE = 2.0  # standard deviations
_OUTCOME_SAMPLES = 4096
_PROBES = 3  # for each graph
_POLICY_OUTPUTS = ["targets", "next_memory"]
_GAUSSIAN = ["mean", "std"]


class Model(NamedTuple):
    """All that training makes."""

    controller: whole.Controller
    actor: Actor
    gdsf: Gdsf
    data: Dataset


class _ControlGraph(nn.Module):
    """The method `role` as a module. Each takes the four sensor fields, the memory, and then its own inputs."""

    def __init__(self, model: Model, role: str) -> None:
        super().__init__()
        self.controller = model.controller
        self.gdsf = model.gdsf
        self.role = role

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        return getattr(self, self.role)(Sensors(*inputs[:4]), *inputs[4:])

    def policy(self, sensors: Sensors, memory: Tensor, command: Tensor) -> tuple[Tensor, Tensor]:
        return self.controller(sensors, command, memory)

    def outcome(self, sensors: Sensors, memory: Tensor) -> tuple[Tensor, Tensor]:
        return self.gdsf.model(read_state(sensors, memory))

    def outcome_policy(self, sensors: Sensors, memory: Tensor, outcome: Tensor, held: Tensor) -> tuple[Tensor, Tensor]:
        command = self.gdsf.policy(read_state(sensors, memory), outcome, held[:, commands.POSE])
        return self.controller(sensors, command, memory)

    def reach(self, sensors: Sensors, memory: Tensor, outcomes: Tensor) -> tuple[Tensor, Tensor]:
        states = read_state(sensors, memory)[:, None] + 0 * outcomes[..., :1]
        command = self.gdsf.policy(states.flatten(0, 1), outcomes.flatten(0, 1))
        mean, std = self.gdsf.hold(command[:, commands.BASE])
        return mean.reshape(outcomes.shape), std.reshape(outcomes.shape)


def export_bundle(model: Model, buffer_states: int, out: Path, provenance: dict[str, Any]) -> None:
    """Writes the bundle `out`. Its probes come from torch, so that loading it checks the export too."""
    standing = as_tensor(commands.STAND)[None]
    stand = unit(model.actor.successor(standing)[0].numpy()[0])
    z_dim = len(stand)
    outcomes = model.gdsf.hold(model.gdsf.settled_actions(_OUTCOME_SAMPLES))[0].numpy()
    outcomes[:, OUTCOMES.index("power")] = outcomes[:, OUTCOMES.index("power")].clip(0)
    resting_height = model.gdsf.hold(standing[:, commands.BASE])[0][0, OUTCOMES.index("height")].item()
    rows = model.data.achieved[:buffer_states]
    buffer = model.data.states[rows]

    model.controller.keep_branches()
    with staged(out) as folder:
        graphs = _graphs(model, stand, outcomes)
        probes = {role: export_graph(*graph, folder / f"{role}.onnx") for role, graph in graphs.items()}
        for role in graphs:
            _simplify(folder / f"{role}.onnx")
        shutil.copyfile(MJCF, folder / G1.mjcf)
        np.savez_compressed(
            folder / manifest.BUFFER,
            qpos=buffer.qpos.astype(np.float16),
            qvel=buffer.qvel.astype(np.float16),
            floor=model.data.kinds[rows] >= Kind.RUN,
        )
        np.save(folder / manifest.OUTCOMES, outcomes)
        seal(
            folder,
            probes,
            name="g1",
            license="Apache-2.0",
            provenance=provenance,
            control_rate=CONTROL_RATE,
            z_dim=z_dim,
            z_norm=z_dim**0.5,
            memory_size=whole.MEMORY.size,
            sparse_lambda=SPARSE_LAMBDA,
            robot=G1,
            graphs={role: f"{role}.onnx" for role in graphs},
            tasks=read_tasks(Path(__file__).with_name("tasks.yaml")),
            abilities=manifest.Abilities(get_up=True, keep_to_feet=True),
            intent={name: whole.MEMORY.index(name) for name in manifest.IntentIndices.model_fields},
            gdsf=manifest.Gdsf(
                outcomes=OUTCOMES,
                costs=("power",),
                rest=(0, 0, 0, resting_height, 0),
                gamma=GAMMA,
                replan_ticks=TICKS,
                envelope=_ENVELOPE,
                utilities=read_tasks(Path(__file__).with_name("utilities.yaml")),
            ),
            stand=(z_dim**0.5 * stand).tolist(),
        )


def _graphs(model: Model, stand: Array, outcomes: Array) -> dict[str, tuple[nn.Module, dict[str, Array], list[str]]]:
    """For each role: its module, the inputs of its probes, and the names of its outputs."""
    rows = model.data.achieved[:_PROBES]
    held = model.data.commands[rows]
    fields = KINEMATICS.fields(model.data.states[rows], {*FIELDS, *Sensors._fields})
    memory = np.zeros((_PROBES, whole.MEMORY.size))
    memory[-1, whole.MEMORY.index("rising")] = 1
    state = {name: fields[name] for name in Sensors._fields} | {"memory": memory}
    candidates = outcomes[: _PROBES * SAMPLES].reshape(_PROBES, SAMPLES, -1)
    graphs: dict[str, tuple[nn.Module, dict[str, Array], list[str]]] = {
        "encoder": (model.actor.successor.encoder, {name: fields[name] for name in FIELDS}, ["features"]),
        "task": (model.actor, {"z": np.stack([stand, stand]), "allow_floor": np.eye(2, 1)}, ["context"]),
    }
    for role, inputs, outputs in (
        ("policy", {"context": held}, _POLICY_OUTPUTS),
        ("outcome", {}, _GAUSSIAN),
        ("outcome_policy", {"context": outcomes[:_PROBES], "held": held}, _POLICY_OUTPUTS),
        ("reach", {"outcomes": candidates}, _GAUSSIAN),
    ):
        graphs[role] = (_ControlGraph(model, role), state | inputs, outputs)
    return graphs


def _simplify(path: Path) -> None:
    """Folds the graph's constants now, which halves the time to load it. At this level it stays standard ONNX."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])
