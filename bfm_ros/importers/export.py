"""Any torch encoder and actor to a bundle. The importers and the public API share this."""

import inspect
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pydantic
import torch
from torch import nn

from bfm_ros.arrays import Array, unit
from bfm_ros.errors import BundleError, PromptError, explain, suggest
from bfm_ros.evaluation.scoring import Suite
from bfm_ros.importers.exploration import explore
from bfm_ros.importers.graphs import as_tuple, export_graph
from bfm_ros.model.bundle import Bundle
from bfm_ros.model.manifest import BUFFER, SUITE, Abilities, InferenceDefaults, IntentIndices, NamedTask
from bfm_ros.model.writer import seal, staged
from bfm_ros.prompts.language import Language
from bfm_ros.robot.kinematics import FIELDS, Kinematics
from bfm_ros.robot.quantities import Quantities
from bfm_ros.robot.spec import RobotSpec
from bfm_ros.robot.state import States

SPARSE_LAMBDA = 0.3  # the BLS paper's choice for forward-backward features
_PROBE_COUNT = 3  # states
_PROBE_SPREAD = 0.2  # rad, rad/s and m/s by which a probe differs from standing
_PROBE_MEMORY_SPREAD = 0.05


def export_bundle(
    out: str | Path,
    *,
    encoder: nn.Module,
    actor: nn.Module,
    robot: RobotSpec | Mapping[str, Any],
    mjcf: str | Path,
    buffer: States | int,
    control_rate: float,
    name: str,
    license: str,
    tasks: Mapping[str, NamedTask | str] | None = None,
    memory_size: int = 0,
    z_norm: float | None = None,
    sparse_lambda: float = SPARSE_LAMBDA,
    tracking_window: int | None = None,
    abilities: Abilities | Mapping[str, bool] | None = None,
    inference: InferenceDefaults | Mapping[str, Any] | None = None,
    intent: IntentIndices | Mapping[str, int] | None = None,
    floor: Array | None = None,
    suite: Suite | None = None,
    provenance: Mapping[str, Any] | None = None,
    progress: Callable[[float], None] = lambda done: None,
) -> Bundle:
    """Writes a bundle to `out`, whole or not at all, and opens it.

    The names of each module's `forward` arguments say which fields of the state it reads. The encoder returns features.
    The actor also takes `z`, at the norm `z_norm` (by default the root of its size), and returns joint targets in rad.
    If it takes `memory`, it returns the next memory too.

    `buffer` is the states over which tasks are inferred, or how many to collect by running the actor in MuJoCo;
    `progress` then gets the part that is done. The `stand` vector is the features of the default pose at rest.

    `abilities`, `inference` and `intent` are the manifest's. Without `abilities`, a model claims only to keep to its
    feet, and that only if its tilt is guarded. `floor` (states,) marks the states of `buffer` that need `allow_floor`.
    Raises `BundleError` if any of it does not fit the rest.
    """
    out = Path(out).expanduser()
    try:
        with staged(out) as folder:
            spec = RobotSpec.model_validate(robot)
            kinematics = Kinematics(spec, shutil.copyfile(mjcf, folder / spec.mjcf))
            standing = kinematics.standing(spec.column("default"))
            probes = _export_graphs(encoder, actor, kinematics, standing, memory_size, z_norm, folder)
            stand = probes["policy"]["context"][0]
            if suite:
                (folder / SUITE).write_text(suite.model_dump_json(indent=1), encoding="utf-8")
            manifest = {
                "name": name,
                "license": license,
                "provenance": provenance or {"made_by": "export_bundle"},
                "control_rate": control_rate,
                "z_dim": len(stand),
                "z_norm": z_norm or len(stand) ** 0.5,
                "memory_size": memory_size,
                "sparse_lambda": sparse_lambda,
                "tracking_window": tracking_window,
                "abilities": {"keep_to_feet": spec.guards.max_tilt is not None} if abilities is None else abilities,
                "inference": inference or {},
                "intent": intent,
                "robot": spec,
                "graphs": {role: f"{role}.onnx" for role in probes},
                "tasks": _named_tasks(tasks or {}),
                "stand": stand.tolist(),
            }

            def seal_with(states: States, floor: Array | None = None) -> Bundle:
                _save_buffer(states, floor, len(spec.joints), folder / BUFFER)
                seal(folder, probes, **manifest)
                return Bundle(folder)

            if not isinstance(buffer, States):  # running the actor takes a whole bundle, so one state stands in
                buffer = explore(seal_with(standing), buffer, progress)
            bundle = seal_with(buffer, floor)
            for role in probes:
                bundle.graph(role, "cpu")  # which checks its probes
            _check_tasks(bundle, standing)
    except pydantic.ValidationError as error:
        raise BundleError(f"cannot make the manifest: {explain(error)}") from error
    return Bundle(out)


def _export_graphs(
    encoder: nn.Module,
    actor: nn.Module,
    kinematics: Kinematics,
    standing: States,
    memory_size: int,
    z_norm: float | None,
    folder: Path,
) -> dict[str, dict[str, Array]]:
    """Returns each graph's probes, of which the first is at rest in the default pose, under that pose's features."""
    rng = np.random.default_rng(0)
    states = standing[np.zeros(_PROBE_COUNT, int)]
    for values in (states.joint_pos, states.qvel):
        values[1:] += rng.uniform(-_PROBE_SPREAD, _PROBE_SPREAD, values[1:].shape)
    known = kinematics.fields(states, FIELDS)

    encoder_inputs = _arguments_of(encoder, "encoder", known)
    encoder_probes = export_graph(encoder.eval(), encoder_inputs, ["features"], folder / "encoder.onnx")
    features = encoder_probes["features"]
    if features.ndim != 2 or not np.isfinite(features).all() or not features.any(1).all():
        raise BundleError(f"the encoder must return finite (batch, z_dim) features that are not 0: {features[0]}")

    known["z"] = (z_norm or features.shape[1] ** 0.5) * unit(features)
    output_shapes = {"targets": states.joint_pos.shape}
    if memory_size:
        known["memory"] = rng.uniform(-_PROBE_MEMORY_SPREAD, _PROBE_MEMORY_SPREAD, (_PROBE_COUNT, memory_size))
        output_shapes["next_memory"] = known["memory"].shape
    actor_inputs = _arguments_of(actor, "actor", known)
    _check_actor(actor.eval(), actor_inputs, output_shapes)
    policy_inputs = {"context" if name == "z" else name: values for name, values in actor_inputs.items()}
    policy_probes = export_graph(actor, policy_inputs, [*output_shapes], folder / "policy.onnx")
    return {"encoder": encoder_probes, "policy": policy_probes}


def _arguments_of(module: nn.Module, role: str, known: Mapping[str, Array]) -> dict[str, Array]:
    """The values that the module's `forward` asks for by name, in its order."""
    names = inspect.signature(module.forward).parameters
    for name in names:
        if name not in known:
            raise BundleError(f"the {role} takes '{name}', which a bundle cannot give. {suggest(name, known)}")
    return {name: known[name] for name in names}


def _check_actor(actor: nn.Module, inputs: Mapping[str, Array], wanted: Mapping[str, tuple[int, ...]]) -> None:
    results = actor(*(torch.tensor(values, dtype=torch.float32) for values in inputs.values()))
    shapes = [tuple(result.shape) for result in as_tuple(results)]
    if shapes != [*wanted.values()]:
        raise BundleError(f"for {_PROBE_COUNT} states the actor must return {wanted}, but returns {shapes}")
    if "z" not in inputs:
        raise BundleError("the actor must take the task vector, as an argument named z")


def _named_tasks(tasks: Mapping[str, NamedTask | str]) -> dict[str, NamedTask]:
    return {name: NamedTask(reward=task) if isinstance(task, str) else task for name, task in tasks.items()}


def _check_tasks(bundle: Bundle, state: States) -> None:
    language = Language(Quantities(bundle.kinematics, state), bundle.manifest.tasks)
    for name in language.tasks:
        try:
            language.compile(name)
        except PromptError as error:
            raise BundleError(f"in the task '{name}': {error}") from error


def _save_buffer(states: States, floor: Array | None, joints: int, path: Path) -> None:
    arrays: dict[str, Any] = {}
    for name, width in {"qpos": 7 + joints, "qvel": 6 + joints, "ctrl": joints}.items():
        if getattr(states, name) is None:
            continue
        arrays[name] = getattr(states, name).astype(np.float32)
        if arrays[name].shape != (len(states), width) or not len(states):
            raise BundleError(f"the buffer's {name} must be (states, {width}), and is {arrays[name].shape}")
        if not np.isfinite(arrays[name]).all():
            raise BundleError(f"the buffer's {name} has values that are not finite")
    if not states.base_quat.any(1).all():
        raise BundleError("the buffer's qpos has rows with a quaternion of zeros")
    if floor is not None:
        arrays["floor"] = np.asarray(floor, bool)
        if arrays["floor"].shape != (len(states),) or arrays["floor"].all():
            raise BundleError(f"floor must have a value for each of {len(states)} states, and some must be false")
    np.savez(path, **arrays)
