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
CONTROL_RATE = 50.0  # Hz
JOINT_COUNT = 29
HISTORY_LENGTH = 4  # control steps
WIDTHS = {"state": 64, "privileged_state": 463, "last_action": JOINT_COUNT, "history_actor": 372}  # of the observation
GYRO_SCALE = 0.25
ACTION_SCALE = 5.0  # from the network's output to `last_action`
_TORSO = 15  # its index among the links
_HEAD_HEIGHT = 0.35  # m up the torso's z axis, to the virtual head
_FOLDERS = (".", "model", "checkpoint/model", "model/checkpoint/model")  # where the weights may be
_UFO_ENVIRONMENT = "humanoidverse_mjlab"
_BUFFER_KINDS = {"train_reduced": "next-", "train": ""}  # each folder, and the prefix of its datasets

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


class _NetworksConfig(networks.NetworksConfig):
    b: _BackwardConfig
    actor: _ActorConfig


class _Normaliser(networks.Config):
    name: Literal["BatchNormNormalizerConfig", "IdentityNormalizerConfig"]


class _Normalisers(networks.Config):
    normalizers: dict[str, _Normaliser]


class Config(networks.Config):
    """The config.json beside the weights."""

    name: Literal["FBcprAuxModel", "FBcprModel", "FBModel"]
    archi: _NetworksConfig
    obs_normalizer: _Normalisers
    seq_length: PositiveInt = 1


class _BufferConfig(networks.Config):
    """A ring buffer's write cursor. A buffer that was saved without one is read whole."""

    cursor: Annotated[NonNegativeInt | None, Field(alias="_idx")] = None
    is_full: Annotated[bool, Field(alias="_is_full")] = False


class _Environment(networks.Config):
    name: str = ""


class _RunConfig(networks.Config):
    """The config.json of the training run around a checkpoint."""

    env: _Environment = _Environment()


class Model(nn.Module):
    """A checkpoint's networks. Both read a mapping from the keys of `WIDTHS` to raw observations (batch, width)."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.config = read_json(folder / "config.json", Config)
        weights = Weights(folder / WEIGHTS, networks.PREFIXES)
        archi = self.config.archi
        self._backward_keys = archi.b.input_filter.key
        self._actor_keys = archi.actor.input_filter.key

        self.normalisers = nn.ModuleDict()
        for key in sorted({*self._backward_keys, *self._actor_keys}):
            kind = self.config.obs_normalizer.normalizers.get(key)
            if kind and kind.name == "BatchNormNormalizerConfig":
                name = f"_obs_normalizer._normalizers.{key}._normalizer"
                self.normalisers[key] = networks.Normaliser(weights, name, WIDTHS[key])
        self.backward = networks.Backward(weights, archi, sum(WIDTHS[key] for key in self._backward_keys))
        self.actor = networks.Actor(weights, archi, sum(WIDTHS[key] for key in self._actor_keys), JOINT_COUNT)

    def encode(self, parts: dict[str, Tensor]) -> Tensor:
        """The features (batch, z_dim)."""
        return self.backward(self._normalised(parts, self._backward_keys))

    def act(self, parts: dict[str, Tensor], z: Tensor) -> Tensor:
        """The mean action (batch, joints), in [-1, 1]."""
        return self.actor(self._normalised(parts, self._actor_keys), z)

    def _normalised(self, parts: dict[str, Tensor], keys: Sequence[str]) -> Tensor:
        columns = [self.normalisers[key](parts[key]) if key in self.normalisers else parts[key] for key in keys]
        return torch.cat(columns, 1)


class Encoder(nn.Module):
    """It sees a state as upstream's simulator gives it: the gyro scaled, and the head's lever arm not rotated."""

    def __init__(self, model: Model, robot: RobotSpec) -> None:
        super().__init__()
        self.model = model
        self.default_pose = torch.tensor(robot.column("default")).float()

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
        """A bundle's state fields to features (batch, z_dim)."""
        sensed = (joint_pos, joint_vel, base_quat, base_ang_vel)
        links = (link_pos, link_quat, link_lin_vel, link_ang_vel)
        return self.model.encode(self.observe(sensed, links))

    def observe(self, sensed: Sequence[Tensor], links: Sequence[Tensor]) -> dict[str, Tensor]:
        """Upstream's `state` and `privileged_state`, from the first four and the last four arguments of `forward`."""
        joint_pos, joint_vel, base_quat, gyro = sensed
        state = [joint_pos - self.default_pose, joint_vel, gravity_direction(base_quat), GYRO_SCALE * gyro]
        bodies = [torch.cat([real, head], 1) for real, head in zip(links, _virtual_head(links), strict=True)]
        return {"state": torch.cat(state, 1), "privileged_state": observe_bodies(bodies, z_forward=False)}


def _virtual_head(links: Sequence[Tensor]) -> tuple[Tensor, ...]:
    """The position, orientation and velocities (batch, 1, 3 or 4) of a point that is fixed above the torso."""
    pos, quat, lin_vel, ang_vel = (values[:, _TORSO : _TORSO + 1] for values in links)
    _, up = axes(quat)
    swing = _HEAD_HEIGHT * ang_vel[..., [1, 0, 2]] * torch.tensor([1.0, -1.0, 0.0])  # ang_vel x (0, 0, height)
    return pos + _HEAD_HEIGHT * up, quat, lin_vel + swing, ang_vel


class _Actor(nn.Module):
    """Its memory is `last_action` and then `history_actor`. The export drops links that the network ignores."""

    def __init__(self, encoder: Encoder, robot: RobotSpec, training: bool) -> None:
        super().__init__()
        self.encoder = encoder
        self.history_is_a_step_late = training
        self.scale = torch.tensor(bfm_zero_robot.action_scales(training))
        self.lower = torch.tensor(robot.column("lower")).float()
        self.upper = torch.tensor(robot.column("upper")).float()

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
        sensed = (joint_pos, joint_vel, base_quat, base_ang_vel)
        links = (link_pos, link_quat, link_lin_vel, link_ang_vel)
        parts = self.encoder.observe(sensed, links)
        last_action = memory[:, :JOINT_COUNT]
        old_history = memory[:, JOINT_COUNT:]
        history = _push_history(old_history, parts["state"], last_action)
        parts["last_action"] = last_action
        parts["history_actor"] = old_history if self.history_is_a_step_late else history

        action = ACTION_SCALE * self.encoder.model.act(parts, z)
        targets = self.encoder.default_pose + action * self.scale
        targets = torch.minimum(torch.maximum(targets, self.lower), self.upper)
        return targets, torch.cat([action, history], 1)


def _push_history(history: Tensor, state: Tensor, last_action: Tensor) -> Tensor:
    """The history has a group for each quantity, newest first. This adds a step to each, and drops the oldest."""
    angles, speeds, gravity, gyro = state.split([JOINT_COUNT, JOINT_COUNT, 3, 3], 1)
    newest = (last_action, gyro, angles, speeds, gravity)
    widths = (JOINT_COUNT, 3, JOINT_COUNT, JOINT_COUNT, 3)
    groups = history.split([HISTORY_LENGTH * width for width in widths], 1)
    columns = []
    for step, group, width in zip(newest, groups, widths, strict=True):
        columns += [step, group[:, :-width]]
    return torch.cat(columns, 1)


def import_bfm_zero(
    source: str, out: Path, states: int, training: bool = False, progress: Callable[[float], None] = lambda done: None
) -> Bundle:
    """Keeps or collects `states` states. `training` takes the gains and history timing of upstream's training."""
    check_destination(out)
    root = locate(source, [f"*{WEIGHTS}", "*config.json", "*/train_reduced/buffer.hdf5"])
    folder = _find_weights(root)
    _refuse_ufo(folder)
    model = Model(folder)
    robot = bfm_zero_robot.describe_robot(training)
    encoder = Encoder(model, robot)

    checkpoint = folder.resolve().parent
    buffer = _read_buffer(checkpoint, states)
    if buffer is None:  # the full buffer is far larger, so it is downloaded only now
        locate(source, ["*/train/buffer.hdf5"])
        buffer = _read_buffer(checkpoint, states)
    with tempfile.TemporaryDirectory() as scratch:
        return export_bundle(
            out,
            encoder=encoder,
            actor=_Actor(encoder, robot, training),
            robot=robot,
            mjcf=bfm_zero_robot.write_mjcf(Path(scratch, robot.mjcf)),
            buffer=buffer or states,
            control_rate=CONTROL_RATE,
            name="bfm-zero",
            license=LICENSE,
            tasks=bfm_zero_tasks(),
            memory_size=WIDTHS["last_action"] + WIDTHS["history_actor"],
            tracking_window=model.config.seq_length,
            abilities={"follow_clips": True},
            inference={"proposals": False},
            provenance={
                "made_by": "bfm import bfm-zero",
                "source": source,
                "conventions": "training" if training else "deploy",
                "buffer": "replay" if buffer else "rollouts",
                "config": model.config.model_dump(),
            },
            progress=progress,
        )


def _find_weights(root: Path) -> Path:
    for name in _FOLDERS:
        if (root / name / WEIGHTS).is_file():
            return root / name
    raise BundleError(f"{root} has no {WEIGHTS} in any of: {', '.join(_FOLDERS)}")


def _refuse_ufo(folder: Path) -> None:
    """UFO's checkpoints have BFM-Zero's layout and other servos. Only the run around one tells them apart."""
    for run in folder.resolve().parents[:2]:
        config = run / "config.json"
        environment = read_json(config, _RunConfig).env.name if config.is_file() else ""
        if environment == _UFO_ENVIRONMENT or any(run.glob("*_inference_mjlab")):
            raise BundleError(
                f"{run} is a run of UFO, and not of BFM-Zero: its waist, hips and wrists need other gains and action "
                "scales, which this importer does not have"
            )


def _read_buffer(checkpoint: Path, count: int) -> States | None:
    """Up to `count` states of the checkpoint's replay buffer, if it has one."""
    for kind, prefix in _BUFFER_KINDS.items():
        for path in sorted(checkpoint.glob(f"buffer*/{kind}/buffer.hdf5")):
            config = read_json(path.with_name("config.json"), _BufferConfig)
            widths = {f"{prefix}qpos": 7 + JOINT_COUNT, f"{prefix}qvel": 6 + JOINT_COUNT}
            return States(*sample_rows(path, widths, count, written=None if config.is_full else config.cursor))
    return None
