"""BFM-Zero: a checkpoint, and its replay buffer if it has one, to a bundle for the Unitree G1."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Literal

import torch
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt
from torch import Tensor, nn

from bfm_ros.errors import BundleError
from bfm_ros.files import read_json
from bfm_ros.importers import bfm_zero_robot, networks
from bfm_ros.importers.bodies import axes, gravity_direction, observe_bodies
from bfm_ros.importers.checkpoint import WEIGHTS, Weights, locate, sample_rows
from bfm_ros.importers.export import export_bundle
from bfm_ros.importers.rewards import bfm_zero_tasks
from bfm_ros.model.bundle import Bundle
from bfm_ros.model.writer import check_destination
from bfm_ros.robot.spec import RobotSpec
from bfm_ros.robot.state import States

LICENSE = "CC-BY-NC-4.0: BFM-Zero is LeCAR Lab's, for non-commercial use only"
RATE, JOINTS, HISTORY = 50.0, 29, 4
WIDTHS = {"state": 64, "privileged_state": 463, "last_action": JOINTS, "history_actor": 372}
GYRO_SCALE, ACTION_SCALE = 0.25, 5.0
_TORSO, _HEAD_HEIGHT = 15, 0.35  # the virtual head is this far up the z axis of that link
_FOLDERS = (".", "model", "checkpoint/model", "model/checkpoint/model")  # where the weights may be

_AsList = BeforeValidator(lambda key: [key] if isinstance(key, str) else key)


class _BodyInputs(networks.Config):
    key: Annotated[list[Literal["state", "privileged_state"]], _AsList, Field(min_length=1)]


class _ActorInputs(networks.Config):
    key: Annotated[
        list[Literal["state", "privileged_state", "last_action", "history_actor"]], _AsList, Field(min_length=1)
    ]


class _BackwardConfig(networks.BackwardConfig):
    input_filter: _BodyInputs


class _ActorConfig(networks.ActorConfig):
    input_filter: _ActorInputs


class _Archi(networks.Archi):
    b: _BackwardConfig
    actor: _ActorConfig


class _Normaliser(networks.Config):
    name: Literal["BatchNormNormalizerConfig", "IdentityNormalizerConfig"]


class _Normalisers(networks.Config):
    normalizers: dict[str, _Normaliser]


class Config(networks.Config):
    name: Literal["FBcprAuxModel", "FBcprModel", "FBModel"]
    archi: _Archi
    obs_normalizer: _Normalisers
    seq_length: PositiveInt = 1


class _Ring(networks.Config):
    cursor: Annotated[NonNegativeInt, Field(alias="_idx")]
    full: Annotated[bool, Field(alias="_is_full")]


class Model(nn.Module):
    """Both networks read a mapping of raw observation parts."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.config = config = read_json(folder / "config.json", Config)
        weights, archi = Weights(folder / WEIGHTS, networks.PREFIXES), config.archi
        self.normalisers = nn.ModuleDict()
        for key in sorted({*archi.b.input_filter.key, *archi.actor.input_filter.key}):
            if (kind := config.obs_normalizer.normalizers.get(key)) and kind.name == "BatchNormNormalizerConfig":
                name = f"_obs_normalizer._normalizers.{key}._normalizer"
                self.normalisers[key] = networks.Normaliser(weights, name, WIDTHS[key])
        self.backward = networks.Backward(weights, archi, sum(WIDTHS[key] for key in archi.b.input_filter.key))
        self.actor = networks.Actor(weights, archi, sum(WIDTHS[key] for key in archi.actor.input_filter.key), JOINTS)

    def encode(self, parts: dict[str, Tensor]) -> Tensor:
        return self.backward(self._join(parts, self.config.archi.b.input_filter.key))

    def act(self, parts: dict[str, Tensor], z: Tensor) -> Tensor:
        return self.actor(self._join(parts, self.config.archi.actor.input_filter.key), z)

    def _join(self, parts: dict[str, Tensor], keys: Sequence[str]) -> Tensor:
        return torch.cat([self.normalisers[k](parts[k]) if k in self.normalisers else parts[k] for k in keys], 1)


class Encoder(nn.Module):
    """It sees a state as upstream's simulator gives it: the gyro scaled, and the head's lever arm not rotated."""

    def __init__(self, model: Model, robot: RobotSpec) -> None:
        super().__init__()
        self.model, self.default = model, torch.tensor(robot.column("default")).float()

    def forward(
        self,
        joint_pos: Tensor,
        joint_vel: Tensor,
        base_quat: Tensor,
        base_ang_vel: Tensor,
        link_pos: Tensor,
        link_quat: Tensor,
        link_lin_vel: Tensor,
        link_ang_vel: Tensor,
    ) -> Tensor:
        links = link_pos, link_quat, link_lin_vel, link_ang_vel
        return self.model.encode(self.observe((joint_pos, joint_vel, base_quat, base_ang_vel), links))

    def observe(self, sensed: Sequence[Tensor], links: Sequence[Tensor]) -> dict[str, Tensor]:
        joint_pos, joint_vel, base_quat, gyro = sensed
        state = torch.cat([joint_pos - self.default, joint_vel, gravity_direction(base_quat), GYRO_SCALE * gyro], 1)
        pos, quat, lin_vel, ang_vel = (values[:, _TORSO : _TORSO + 1] for values in links)
        swing = _HEAD_HEIGHT * ang_vel[..., [1, 0, 2]] * torch.tensor([1.0, -1.0, 0.0])  # ang_vel x (0, 0, height)
        head = pos + _HEAD_HEIGHT * axes(quat)[1], quat, lin_vel + swing, ang_vel
        bodies = [torch.cat(pair, 1) for pair in zip(links, head, strict=True)]
        return {"state": state, "privileged_state": observe_bodies(bodies, z_forward=False)}


class _Actor(nn.Module):
    """Its memory is `last_action` and then `history_actor`. The export drops links that the network ignores."""

    def __init__(self, encoder: Encoder, robot: RobotSpec, training: bool) -> None:
        super().__init__()
        self.encoder, self.late_history = encoder, training
        self.scale = torch.tensor(bfm_zero_robot.action_scales(training))
        self.lower, self.upper = (torch.tensor(robot.column(limit)).float() for limit in ("lower", "upper"))

    def forward(
        self,
        joint_pos: Tensor,
        joint_vel: Tensor,
        base_quat: Tensor,
        base_ang_vel: Tensor,
        link_pos: Tensor,
        link_quat: Tensor,
        link_lin_vel: Tensor,
        link_ang_vel: Tensor,
        z: Tensor,
        memory: Tensor,
    ) -> tuple[Tensor, Tensor]:
        links = link_pos, link_quat, link_lin_vel, link_ang_vel
        parts = self.encoder.observe((joint_pos, joint_vel, base_quat, base_ang_vel), links)
        last_action, before = memory[:, :JOINTS], memory[:, JOINTS:]
        angles, speeds, gravity, gyro = parts["state"].split([JOINTS, JOINTS, 3, 3], 1)

        # The history has a group for each of these, in this order, with the newest first in each.
        newest, widths = (last_action, gyro, angles, speeds, gravity), (JOINTS, 3, JOINTS, JOINTS, 3)
        groups = zip(newest, before.split([HISTORY * width for width in widths], 1), widths, strict=True)
        history = torch.cat([part for new, old, width in groups for part in (new, old[:, :-width])], 1)

        parts |= {"last_action": last_action, "history_actor": before if self.late_history else history}
        action = ACTION_SCALE * self.encoder.model.act(parts, z)
        targets = self.encoder.default + action * self.scale
        return torch.minimum(torch.maximum(targets, self.lower), self.upper), torch.cat([action, history], 1)


def import_bfm_zero(
    source: str, out: Path, states: int, training: bool = False, progress: Callable[[float], None] = lambda done: None
) -> Bundle:
    """Keeps or collects `states` states. `training` takes the gains and history timing of upstream's training."""
    check_destination(out)
    root = locate(source, [f"*{WEIGHTS}", "*config.json", "*/train_reduced/buffer.hdf5"])
    if not (folders := [root / name for name in _FOLDERS if (root / name / WEIGHTS).is_file()]):
        raise BundleError(f"{root} has no {WEIGHTS} in any of: {', '.join(_FOLDERS)}")
    model, robot = Model(folders[0]), bfm_zero_robot.describe_robot(training)
    checkpoint, encoder = folders[0].resolve().parent, Encoder(model, robot)
    if not (buffer := _read_buffer(checkpoint, states)):
        locate(source, ["*/train/buffer.hdf5"])  # it is far larger, so it is downloaded only if it is needed
        buffer = _read_buffer(checkpoint, states)
    with tempfile.TemporaryDirectory() as scratch:
        return export_bundle(
            out,
            encoder=encoder,
            actor=_Actor(encoder, robot, training),
            robot=robot,
            mjcf=bfm_zero_robot.write_mjcf(Path(scratch, robot.mjcf)),
            buffer=buffer or states,
            control_rate=RATE,
            name="bfm-zero",
            license=LICENSE,
            tasks=bfm_zero_tasks(),
            memory_size=WIDTHS["last_action"] + WIDTHS["history_actor"],
            tracking_window=model.config.seq_length,
            provenance={
                "made_by": "bfm import bfm-zero",
                "source": source,
                "conventions": "training" if training else "deploy",
                "buffer": "replay" if buffer else "rollouts",
                "config": model.config.model_dump(),
            },
            progress=progress,
        )


def _read_buffer(checkpoint: Path, count: int) -> States | None:
    for kind, prefix in (("train_reduced", "next-"), ("train", "")):
        for path in sorted(checkpoint.glob(f"buffer*/{kind}/buffer.hdf5")):
            ring = read_json(path.with_name("config.json"), _Ring)
            widths = {f"{prefix}qpos": 7 + JOINTS, f"{prefix}qvel": 6 + JOINTS}
            return States(*sample_rows(path, widths, count, None if ring.full else ring.cursor))
    return None
