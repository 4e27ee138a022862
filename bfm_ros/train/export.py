"""A trained actor to a bundle."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bfm_ros.arrays import unit
from bfm_ros.model import manifest
from bfm_ros.model.bundle import Bundle
from bfm_ros.model.writer import seal, staged
from bfm_ros.robot.kinematics import SENSED_FIELDS
from bfm_ros.robot.state import States
from bfm_ros.train.actor import Actor
from bfm_ros.train.data.dataset import Dataset
from bfm_ros.train.gdsf.pursuit import Pursuer
from bfm_ros.train.graphs import ContextGraph, EncoderGraph, PolicyGraph, Representation, TaskGraph
from bfm_ros.train.intent import Intent
from bfm_ros.train.onnx_files import POLICY_OUTPUTS, PROBES, Graph, write_graphs
from bfm_ros.train.quantities import FIELDS
from bfm_ros.train.recipe import Recipe
from bfm_ros.train.schedule import WINDOW

_SPARSE_LAMBDA = 10.0


@torch.no_grad()
def export_model(
    out: Path,
    recipe: Recipe,
    actor: Actor,
    data: Dataset,
    abilities: manifest.Abilities,
    provenance: dict[str, Any],
    pursuer: Pursuer | None = None,
    learned: Representation | None = None,
) -> Bundle:
    """Writes the bundle `out`, whole or not at all, and opens it. `actor` is on the CPU.

    The model takes utilities if there is a `pursuer`. Its features are the harmonics, unless others were `learned`.
    """
    robot = actor.robot
    features = actor.features
    harmonics = Representation(features, TaskGraph(recipe, features), features.size, data.buffer)
    phi, task, size, buffer = learned or harmonics
    encoder = EncoderGraph(features.quantities, phi)
    policy = PolicyGraph(actor)
    task = ContextGraph(task, policy)

    states = States(buffer.qpos[:PROBES].numpy(), buffer.qvel[:PROBES].numpy())
    fields = robot.kinematics.fields(states, FIELDS)
    z = encoder(*map(torch.from_numpy, fields.values()))
    sensed = {name: fields[name] for name in SENSED_FIELDS}
    context = task(z, torch.ones(PROBES, 1)).numpy()
    memory = np.zeros((PROBES, sum(policy.sizes)))
    graphs = {
        "encoder": Graph(encoder, fields, ["features"]),
        "task": Graph(task, {"z": z.numpy(), "allow_floor": np.eye(PROBES, 1)}, ["context"]),
        "policy": Graph(policy, sensed | {"context": context, "memory": memory}, POLICY_OUTPUTS),
    }
    more = recipe.utilities.outcomes if recipe.utilities else {}
    stand = unit(phi(features.quantities.rest[None])[0].double().numpy())
    with staged(out) as folder:
        if pursuer:
            outcomes = pursuer.gdsf.sustainable_outcomes()
            np.save(folder / manifest.OUTCOMES, outcomes)
            graphs |= pursuer.graphs(sensed | {"memory": memory}, context, outcomes)
        probes = write_graphs(graphs, folder)
        shutil.copyfile(robot.mjcf, folder / robot.spec.mjcf)
        if recipe.suite:
            (folder / manifest.SUITE).write_text(json.dumps({"tasks": recipe.suite}, indent=1) + "\n", "utf-8")
        np.savez_compressed(
            folder / manifest.BUFFER,
            qpos=buffer.qpos.half().numpy(),
            qvel=buffer.qvel.half().numpy(),
            floor=features.needs_floor(buffer.quantities).numpy(),
        )
        seal(
            folder,
            probes,
            name=recipe.name,
            license=recipe.license,
            provenance=provenance,
            control_rate=recipe.control_rate,
            z_dim=size,
            z_norm=size**0.5,
            memory_size=sum(policy.sizes),
            sparse_lambda=_SPARSE_LAMBDA,
            tracking_window=WINDOW,
            abilities=abilities,
            inference=recipe.inference.model_dump(),
            intent={name: Intent._fields.index(name) for name in manifest.IntentIndices.model_fields},
            robot=robot.spec,
            graphs={role: f"{role}.onnx" for role in graphs},
            tasks=recipe.named_tasks(),
            gdsf=pursuer and pursuer.gdsf.settings(pursuer.commands.standing, more, actor.steered),
            stand=(size**0.5 * stand).tolist(),
        )
    return Bundle(out)
