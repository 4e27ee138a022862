"""Meta Motivo: a checkpoint, its inference buffer and the HumEnv robot to a bundle."""

import importlib.util
import warnings
from itertools import zip_longest
from pathlib import Path
from typing import Literal

import mujoco
import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from bfm_ros.arrays import Array
from bfm_ros.errors import BundleError, ConfigError
from bfm_ros.files import read_json
from bfm_ros.importers import networks
from bfm_ros.importers.bodies import observe_bodies
from bfm_ros.importers.checkpoint import WEIGHTS, Weights, locate, sample_rows
from bfm_ros.importers.export import export_bundle
from bfm_ros.importers.rewards import humenv_suite, humenv_tasks
from bfm_ros.model.bundle import Bundle
from bfm_ros.model.writer import check_destination
from bfm_ros.robot.kinematics import Kinematics, load_model
from bfm_ros.robot.spec import Guards, Joint, RobotSpec
from bfm_ros.robot.state import States

LICENSE = "CC-BY-NC-4.0: Meta Motivo and the HumEnv robot are Meta's, for non-commercial use only"
BUFFER = "data/buffer_inference_500000.hdf5"
CONTROL_RATE = 30.0  # Hz
TIMESTEP = 1 / 450  # s
OBSERVATION_WIDTH = 358
_LEG = ("Hip", "Knee", "Ankle", "Toe")
_ARM = ("Thorax", "Shoulder", "Elbow", "Wrist", "Hand")
BODIES = [
    "Pelvis",
    *(f"{side}_{part}" for side in "LR" for part in _LEG),
    *("Torso", "Spine", "Chest", "Neck", "Head"),
    *(f"{side}_{part}" for side in "LR" for part in _ARM),
]
JOINTS = [f"{body}_{axis}" for body in BODIES[1:] for axis in "xyz"]
_LINK_ALIASES = {
    f"{side}_{alias}": f"{letter}_{part}"
    for side, letter in {"left": "L", "right": "R"}.items()
    for alias, part in {"hand": "Hand", "elbow": "Elbow", "knee": "Knee", "foot": "Ankle"}.items()
}
_ANY_SPEED = 1000.0  # rad/s; the character has no motors to protect
_COMPARED_STATES = 100  # of the buffer, whose observations show whether the robot is the right one
_OBSERVATION_TOLERANCE = 0.01


class Config(networks.Config):
    """The config.json beside the weights."""

    obs_dim: Literal[358]
    action_dim: Literal[69]
    norm_obs: bool = True
    seq_length: PositiveInt = 1
    archi: networks.NetworksConfig = networks.NetworksConfig()


class Model(nn.Module):
    """A checkpoint's networks."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.config = read_json(folder / "config.json", Config)
        weights = Weights(folder / WEIGHTS, networks.PREFIXES)
        self.normalise: nn.Module = nn.Identity()
        if self.config.norm_obs:
            self.normalise = networks.Normaliser(weights, "_obs_normalizer", OBSERVATION_WIDTH)
        self.backward = networks.Backward(weights, self.config.archi, OBSERVATION_WIDTH)
        self.actor = networks.Actor(weights, self.config.archi, OBSERVATION_WIDTH, len(JOINTS))

    def observe(self, *links: Tensor) -> Tensor:
        """The normalised observation (batch, 358), from the links as `observe_bodies` takes them."""
        return self.normalise(observe_bodies(links, z_forward=True))


class _Encoder(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, link_pos: Tensor, link_quat: Tensor, link_lin_vel: Tensor, link_ang_vel: Tensor) -> Tensor:
        return self.model.backward(self.model.observe(link_pos, link_quat, link_lin_vel, link_ang_vel))


class _Actor(nn.Module):
    def __init__(self, model: Model, middle: Array, half_range: Array) -> None:
        super().__init__()
        self.model = model
        self.middle = torch.tensor(middle).float()
        self.half_range = torch.tensor(half_range).float()

    def forward(
        self, link_pos: Tensor, link_quat: Tensor, link_lin_vel: Tensor, link_ang_vel: Tensor, z: Tensor
    ) -> Tensor:
        observation = self.model.observe(link_pos, link_quat, link_lin_vel, link_ang_vel)
        return self.middle + self.half_range * self.model.actor(observation, z)


def import_metamotivo(source: str, out: Path, states: int, mjcf: Path | None = None) -> Bundle:
    """Keeps `states` of the inference buffer. Without `mjcf`, the robot is the installed HumEnv's."""
    check_destination(out)
    folder = locate(source, ["config.json", WEIGHTS, BUFFER])
    model = Model(folder)
    mjcf = mjcf or _installed_robot()
    robot = describe_robot(mjcf)

    # An action of -1 or 1 is a joint's limit.
    middle = (robot.column("upper") + robot.column("lower")) / 2
    half_range = (robot.column("upper") - robot.column("lower")) / 2
    joints = len(JOINTS)
    widths = {"next_qpos": 7 + joints, "next_qvel": 6 + joints, "action": joints, "next_observation": OBSERVATION_WIDTH}
    qpos, qvel, actions, observations = sample_rows(folder / BUFFER, widths, states)
    buffer = States(qpos, qvel, middle + half_range * actions)

    error = _observation_error(Kinematics(robot, mjcf), buffer[:_COMPARED_STATES], observations[:_COMPARED_STATES])
    if error > _OBSERVATION_TOLERANCE:
        warnings.warn(f"{mjcf} is not the robot of this buffer: its observations differ by {error:.2g}", stacklevel=2)
    return export_bundle(
        out,
        encoder=_Encoder(model),
        actor=_Actor(model, middle, half_range),
        robot=robot,
        mjcf=mjcf,
        buffer=buffer,
        control_rate=CONTROL_RATE,
        name="metamotivo",
        license=LICENSE,
        tasks=humenv_tasks(),
        tracking_window=model.config.seq_length,
        abilities={"follow_clips": True},
        inference={"proposals": False},
        suite=humenv_suite(),
        provenance={"made_by": "bfm import metamotivo", "source": source, "config": model.config.model_dump()},
    )


def describe_robot(mjcf: Path) -> RobotSpec:
    """HumEnv's character, with y-up and z-forward frames. It may lie down or stand on its head, so has no guards."""
    model = load_model(mjcf)
    _check_names(mjcf, "bodies", BODIES, [model.body(index).name for index in range(1, model.nbody)])
    _check_names(mjcf, "actuators", JOINTS, [model.actuator(index).name for index in range(model.nu)])
    return RobotSpec(
        name="HumEnv humanoid (69 joints)",
        mjcf="robot.xml",
        timestep=TIMESTEP,
        joints=tuple(_joint(model, name) for name in JOINTS),
        heading_axis=(0, 0, 1),
        up_axis=(0, 1, 0),
        feet=("L_Ankle", "L_Toe", "R_Ankle", "R_Toe"),
        link_aliases=_LINK_ALIASES,
        hardware_types=(),
        guards=Guards(max_tilt=None, fall_height=None),
        extended_quantities=True,
    )


def _check_names(mjcf: Path, kind: str, wanted: list[str], found: list[str]) -> None:
    for wanted_name, found_name in zip_longest(wanted, found):
        if found_name != wanted_name:
            raise BundleError(f"{mjcf} is not HumEnv's robot: its {kind} differ at {wanted_name or found_name}")


def _observation_error(kinematics: Kinematics, states: States, stored: Array) -> float:
    """The median over states of the largest difference between this robot's observation and the stored one."""
    links = kinematics.fields(states, ("link_pos", "link_quat", "link_lin_vel", "link_ang_vel"))
    ours = observe_bodies([torch.from_numpy(values) for values in links.values()], z_forward=True).numpy()
    return float(np.median(np.abs(ours - stored).max(1)))


def _joint(model: mujoco.MjModel, name: str) -> Joint:
    servo = model.actuator(name)
    hinge = model.joint(servo.trnid[0])
    lower, upper = hinge.range
    if not (servo.biasprm[1] < 0 < servo.forcerange[1] and lower < upper):
        raise BundleError(f"{name} must be a position servo with a force range, on a joint with a range")
    return Joint(
        name=name,
        lower=lower,
        upper=upper,
        default=np.clip(0, lower, upper),
        kp=-servo.biasprm[1],
        kd=-servo.biasprm[2],
        effort_limit=servo.forcerange[1],
        armature=hinge.armature[0],
        max_speed=_ANY_SPEED,
        max_step=upper - lower,
    )


def _installed_robot() -> Path:
    package = importlib.util.find_spec("humenv")  # which finds it without running it
    if package is None or not package.submodule_search_locations:
        raise ConfigError("the robot is not ours to ship: install HumEnv, or give its assets/robot.xml with --mjcf")
    return Path(next(iter(package.submodule_search_locations)), "assets", "robot.xml")
