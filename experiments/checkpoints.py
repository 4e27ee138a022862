"""Checkpoints of random weights in the published layouts, and a robot of HumEnv's shape, for tests and benchmarks."""

import json
from itertools import pairwise
from pathlib import Path

import h5py
import numpy as np
from safetensors.numpy import save_file

from bfm_ros.importers.bfm_zero import WIDTHS
from bfm_ros.importers.metamotivo import BODIES, BUFFER

_PARENTS = {"Hip": "Pelvis", "Torso": "Pelvis", "Thorax": "Chest"}  # any other body hangs from the one before it
_OFFSETS = {  # y is up, and x is to the left
    "Pelvis": (0, 0, 0),
    "Hip": (0.09, -0.1, 0),
    **dict.fromkeys(["Knee", "Ankle"], (0, -0.4, 0)),
    "Toe": (0, -0.03, 0.14),
    **dict.fromkeys(["Torso", "Spine", "Chest", "Neck", "Head"], (0, 0.13, 0)),
    **dict.fromkeys(["Thorax", "Shoulder", "Elbow", "Wrist", "Hand"], (0.15, 0, 0)),
}


def write_character(path: Path, offsets: np.ndarray | None = None) -> Path:
    """A figure of spheres with HumEnv's bodies and joints. `offsets` is each body's place in its parent."""
    children, servos = {name: [] for name in BODIES}, []
    for index, name in enumerate(BODIES[1:], 1):
        children[parent_of(index)].append(name)

    def body(name: str) -> str:
        offset = np.multiply(_OFFSETS[name.rpartition("_")[2]], (-1 if name.startswith("R_") else 1, 1, 1))
        place = " ".join(map(str, offset if offsets is None else offsets[BODIES.index(name)]))
        joints = "<freejoint/>" if name == "Pelvis" else ""
        for letter, axis in zip("xyz", ("1 0 0", "0 1 0", "0 0 1"), strict=True) if not joints else ():
            joints += f'<joint name="{name}_{letter}" axis="{axis}" range="-60 90" damping="5" armature="0.01"/>'
            servos.append(
                f'<position name="{name}_{letter}" joint="{name}_{letter}" kp="60" kv="2" forcerange="-99 99"/>'
            )
        geom = '<geom size="0.05" mass="2" conaffinity="0"/>'
        return f'<body name="{name}" pos="{place}">{joints}{geom}{"".join(map(body, children[name]))}</body>'

    tree = body("Pelvis")
    path.write_text(f"<mujoco><worldbody>{tree}</worldbody><actuator>{''.join(servos)}</actuator></mujoco>")
    return path


def parent_of(index: int) -> str:
    return _PARENTS.get(BODIES[index].rpartition("_")[2], BODIES[index - 1])


def write_metamotivo(folder: Path, rows: int, z_dim: int = 256, **actor: int | str) -> Path:
    """By default at the size of Meta Motivo S. Its buffer's states are random, and their observations are zeros."""
    actor = {"model": "simple", "hidden_dim": 1024, "hidden_layers": 2, "embedding_layers": 2} | actor
    archi = {"z_dim": z_dim, "b": {"hidden_layers": 1, "norm": 1}, "actor": actor}
    config = {"obs_dim": 358, "action_dim": 69, "seq_length": 8, "archi": archi}
    _write(folder, config, {"_obs_normalizer": 358}, 358, 358, 69)
    rng, arrays = np.random.default_rng(0), {}
    for name, width in {"next_qpos": 76, "next_qvel": 75, "action": 69}.items():
        arrays[name] = rng.random((rows, width), np.float32) - 0.5
    arrays["next_qpos"][:, 2:7] = 0.4 * arrays["next_qpos"][:, 2:7] + (0.9, 0.7, 0.7, 0, 0)
    write_hdf5(folder / BUFFER, arrays | {"next_observation": np.zeros((rows, 358), np.float32)})
    return folder


def write_bfm_zero(folder: Path, z_dim: int = 256, keys=("state", "last_action", "history_actor"), **actor) -> Path:
    """By default with the 32M-parameter actor. It has no buffer."""
    actor = {"model": "residual", "hidden_dim": 2048, "hidden_layers": 6, "embedding_layers": 2} | actor
    backward = {"hidden_layers": 1, "input_filter": {"key": ["state", "privileged_state"]}}
    config = {
        "name": "FBcprAuxModel",
        "seq_length": 8,
        "archi": {"z_dim": z_dim, "b": backward, "actor": actor | {"input_filter": {"key": list(keys)}}},
        "obs_normalizer": {"normalizers": {key: {"name": "BatchNormNormalizerConfig"} for key in WIDTHS}},
    }
    normalisers = {f"_obs_normalizer._normalizers.{key}._normalizer": width for key, width in WIDTHS.items()}
    _write(folder / "model/checkpoint/model", config, normalisers, 527, sum(WIDTHS[key] for key in keys), 29)
    return folder


def write_hdf5(path: Path, arrays: dict[str, np.ndarray]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.update(arrays)


def _write(folder: Path, config: dict, normalisers: dict[str, int], b_width: int, width: int, actions: int) -> None:
    rng, tensors, z_dim, actor = np.random.default_rng(0), {}, config["archi"]["z_dim"], config["archi"]["actor"]

    def layer(key: str, *shape: int) -> None:
        """A layer norm of one size, or a linear layer of (outputs, inputs)."""
        weight = rng.standard_normal(shape, np.float32) * np.float32(0.1 * shape[-1] ** -0.5) + (len(shape) == 1)
        tensors[f"{key}.weight"], tensors[f"{key}.bias"] = weight, np.zeros(shape[0], np.float32)

    def stack(key: str, sizes: list[int], model: str) -> None:
        for index, (inputs, outputs) in enumerate(pairwise(sizes)):
            if model == "residual":
                layer(f"{key}.{index}.mlp.0", inputs)
                layer(f"{key}.{index}.mlp.1", outputs, inputs)
            else:
                layer(f"{key}.{2 * index + (model == 'simple' and index > 0)}", outputs, inputs)
        if model == "simple":
            layer(f"{key}.1", sizes[1])

    for key, size in normalisers.items():
        tensors |= {f"{key}.running_mean": np.zeros(size, np.float32), f"{key}.running_var": np.ones(size, np.float32)}
    hidden, model = actor["hidden_dim"], actor["model"]
    stack("_backward_map.net", [b_width, 256, z_dim], "simple")
    for name, inputs in (("s", width), ("z", width + z_dim)):
        stack(f"_actor.embed_{name}", [inputs, *[hidden] * (actor["embedding_layers"] - 1), hidden // 2], model)
    stack("_actor.policy", [*[hidden] * (actor["hidden_layers"] + 1), actions], model.replace("simple", "plain"))
    folder.mkdir(parents=True)
    save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
