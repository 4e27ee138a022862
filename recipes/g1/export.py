"""The trained networks to a bundle."""

import shutil
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor, nn

from bfm_ros.arrays import Array, unit
from bfm_ros.g1.spec import CONTROL_RATE, G1, MJCF
from bfm_ros.inference.gdsf import SAMPLES
from bfm_ros.model import manifest
from bfm_ros.model.writer import seal, staged
from bfm_ros.prompts.library import read_tasks
from bfm_ros.train.gdsf.fit import Gdsf
from bfm_ros.train.onnx_files import GAUSSIAN_OUTPUTS, POLICY_OUTPUTS, PROBES, Graph, write_graphs
from bfm_ros.train.tensors import as_tensor
from recipes.g1.controller import commands, whole
from recipes.g1.controller.body import Sensors
from recipes.g1.controller.commands import Kind
from recipes.g1.features.actor import Actor
from recipes.g1.features.dataset import Dataset
from recipes.g1.features.encoder import FIELDS, KINEMATICS
from recipes.g1.trajectories import read_state, walking

SPARSE_LAMBDA = 10.0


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
        command = walking(self.gdsf.policy(read_state(sensors, memory), outcome), held[:, commands.POSE])
        return self.controller(sensors, command, memory)

    def reach(self, sensors: Sensors, memory: Tensor, outcomes: Tensor) -> tuple[Tensor, Tensor]:
        states = read_state(sensors, memory)[:, None] + 0 * outcomes[..., :1]
        command = walking(self.gdsf.policy(states.flatten(0, 1), outcomes.flatten(0, 1)))
        mean, std = self.gdsf.hold(command[:, commands.BASE])
        return mean.reshape(outcomes.shape), std.reshape(outcomes.shape)


def export_bundle(model: Model, buffer_states: int, out: Path, provenance: dict[str, Any]) -> None:
    """Writes the bundle `out`. Its probes come from torch, so that loading it checks the export too."""
    standing = as_tensor(commands.STAND)[None]
    stand = unit(model.actor.successor(standing)[0].numpy()[0])
    z_dim = len(stand)
    outcomes = model.gdsf.sustainable_outcomes()
    rows = model.data.achieved[:buffer_states]
    buffer = model.data.states[rows]

    model.controller.keep_branches()
    with staged(out) as folder:
        graphs = _graphs(model, stand, outcomes)
        probes = write_graphs(graphs, folder)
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
            gdsf=model.gdsf.settings(standing[:, commands.BASE], {}, ()),
            stand=(z_dim**0.5 * stand).tolist(),
        )


def _graphs(model: Model, stand: Array, outcomes: Array) -> dict[str, Graph]:
    """For each role: its module, the inputs of its probes, and the names of its outputs."""
    rows = model.data.achieved[:PROBES]
    held = model.data.commands[rows]
    fields = KINEMATICS.fields(model.data.states[rows], {*FIELDS, *Sensors._fields})
    memory = np.zeros((PROBES, whole.MEMORY.size))
    memory[-1, whole.MEMORY.index("rising")] = 1
    state = {name: fields[name] for name in Sensors._fields} | {"memory": memory}
    candidates = outcomes[: PROBES * SAMPLES].reshape(PROBES, SAMPLES, -1)
    graphs: dict[str, Graph] = {
        "encoder": Graph(model.actor.successor.encoder, {name: fields[name] for name in FIELDS}, ["features"]),
        "task": Graph(model.actor, {"z": np.stack([stand, stand]), "allow_floor": np.eye(2, 1)}, ["context"]),
    }
    for role, inputs, outputs in (
        ("policy", {"context": held}, POLICY_OUTPUTS),
        ("outcome", {}, GAUSSIAN_OUTPUTS),
        ("outcome_policy", {"context": outcomes[:PROBES], "held": held}, POLICY_OUTPUTS),
        ("reach", {"outcomes": candidates}, GAUSSIAN_OUTPUTS),
    ):
        graphs[role] = Graph(_ControlGraph(model, role), state | inputs, outputs)
    return graphs
