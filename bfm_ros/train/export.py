"""The trained networks to a bundle."""

import shutil
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bfm_ros.arrays import Array, unit
from bfm_ros.model.manifest import BUFFER, Graphs
from bfm_ros.model.writer import seal, staged
from bfm_ros.tasks.library import read_tasks
from bfm_ros.train import commands
from bfm_ros.train.actor import Actor
from bfm_ros.train.controller import MEMORY_SIZES, Controller, Sensors
from bfm_ros.train.dataset import Dataset
from bfm_ros.train.encoder import FIELDS, KINEMATICS
from bfm_ros.train.g1 import CONTROL_RATE, G1, MJCF
from bfm_ros.train.world import as_tensor

GRAPHS = Graphs(encoder="encoder.onnx", policy="policy.onnx", task="task.onnx")
SPARSE_LAMBDA = 10.0
_OPSET = 17  # ONNX Runtime has read it since 1.13


class _PolicyGraph(nn.Module):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self.controller = controller

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        *sensors, context, memory = inputs
        return self.controller(Sensors(*sensors), context, memory)


def export_bundle(controller: Controller, actor: Actor, data: Dataset, out: Path, provenance: dict[str, Any]) -> None:
    encoder = actor.successor.encoder
    z_dim, rest = encoder.projection.out_features, as_tensor(commands.REST)[None]
    stand = z_dim**0.5 * unit(actor.successor(rest).numpy())

    # Probes come from torch, so that loading a bundle checks the export as well as the provider.
    fields = KINEMATICS.fields(data.states[:3], {*FIELDS, *Sensors._fields})
    memory = np.random.default_rng(0).uniform(0, 0.2, (3, sum(MEMORY_SIZES)))
    policy_inputs = {name: fields[name] for name in Sensors._fields}
    policy_inputs |= {"context": np.linspace(commands.LOW, commands.HIGH, 3), "memory": memory}
    with staged(out) as folder:
        probes = {
            "encoder": _export(encoder, {name: fields[name] for name in FIELDS}, ["features"], folder / GRAPHS.encoder),
            "task": _export(actor, {"z": np.repeat(stand, 2, 0)}, ["context"], folder / str(GRAPHS.task)),
            "policy": _export(
                _PolicyGraph(controller), policy_inputs, ["targets", "next_memory"], folder / GRAPHS.policy
            ),
        }
        shutil.copyfile(MJCF, folder / G1.mjcf)
        qpos, qvel, ctrl = (x.astype(np.float16) for x in (data.states.qpos, data.states.qvel, data.targets))
        np.savez_compressed(folder / BUFFER, qpos=qpos, qvel=qvel, ctrl=ctrl)
        seal(
            folder,
            probes,
            name="g1",
            license="Apache-2.0",
            provenance=provenance,
            control_rate=CONTROL_RATE,
            z_dim=z_dim,
            z_norm=z_dim**0.5,
            memory_size=sum(MEMORY_SIZES),
            sparse_lambda=SPARSE_LAMBDA,
            robot=G1,
            graphs=GRAPHS,
            tasks=read_tasks(Path(__file__).with_name("tasks.yaml")),
            stand=stand[0].tolist(),
        )


def _export(module: nn.Module, inputs: dict[str, Array], outputs: list[str], path: Path) -> dict[str, Array]:
    """Writes a graph whose first dimensions are the batch. Returns its inputs and outputs for these inputs."""
    tensors, names = tuple(map(as_tensor, inputs.values())), [*inputs, *outputs]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracing exporter is deprecated, but its successor needs a newer opset
        torch.onnx.export(
            module,
            tensors,
            path,
            input_names=[*inputs],
            output_names=outputs,
            dynamic_axes={name: {0: "batch"} for name in names},
            opset_version=_OPSET,
            dynamo=False,
        )
    results = module(*tensors)
    values = (*tensors, *(results if isinstance(results, tuple) else [results]))
    return {name: value.numpy() for name, value in zip(names, values, strict=True)}
