"""Meta Motivo: a checkpoint, its inference buffer and the HumEnv robot to a bundle."""

import importlib.util
import warnings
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
from bfm_ros.robot.kinematics import LINK_FIELDS, Kinematics, load_model
from bfm_ros.robot.spec import Guards, Joint, RobotSpec
from bfm_ros.robot.state import States

LICENSE = "CC-BY-NC-4.0: Meta Motivo and the HumEnv robot are Meta's, for non-commercial use only"
BUFFER = "data/buffer_inference_500000.hdf5"
RATE, TIMESTEP, OBSERVATION = 30.0, 1 / 450, 358
_LEG, _ARM = ("Hip", "Knee", "Ankle", "Toe"), ("Thorax", "Shoulder", "Elbow", "Wrist", "Hand")
BODIES = [
    "Pelvis",
    *(f"{side}_{part}" for side in "LR" for part in _LEG),
    *("Torso", "Spine", "Chest", "Neck", "Head"),
    *(f"{side}_{part}" for side in "LR" for part in _ARM),
]
JOINTS = [f"{body}_{axis}" for body in BODIES[1:] for axis in "xyz"]
_ANY_SPEED = 1000.0  # rad/s; the character has no motors to protect


class Config(networks.Config):
    obs_dim: Literal[358]
    action_dim: Literal[69]
    norm_obs: bool = True
    seq_length: PositiveInt = 1
    archi: networks.Archi = networks.Archi()


class Model(nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.config = config = read_json(folder / "config.json", Config)
        weights = Weights(folder / WEIGHTS, networks.PREFIXES)
        self.normalise = (
            networks.Normaliser(weights, "_obs_normalizer", OBSERVATION) if config.norm_obs else nn.Identity()
        )
        self.backward = networks.Backward(weights, config.archi, OBSERVATION)
        self.actor = networks.Actor(weights, config.archi, OBSERVATION, len(JOINTS))

    def observe(self, *links: Tensor) -> Tensor:
        return self.normalise(observe_bodies(links, z_forward=True))


class _Encoder(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, link_pos: Tensor, link_quat: Tensor, link_lin_vel: Tensor, link_ang_vel: Tensor) -> Tensor:
        return self.model.backward(self.model.observe(link_pos, link_quat, link_lin_vel, link_ang_vel))


class _Actor(nn.Module):
    def __init__(self, model: Model, middle: Array, reach: Array) -> None:
        super().__init__()
        self.model, self.middle, self.reach = model, torch.tensor(middle).float(), torch.tensor(reach).float()

    def forward(
        self, link_pos: Tensor, link_quat: Tensor, link_lin_vel: Tensor, link_ang_vel: Tensor, z: Tensor
    ) -> Tensor:
        observation = self.model.observe(link_pos, link_quat, link_lin_vel, link_ang_vel)
        return self.middle + self.reach * self.model.actor(observation, z)


def import_metamotivo(source: str, out: Path, states: int, mjcf: Path | None = None) -> Bundle:
    """Keeps `states` of the inference buffer. Without `mjcf`, the robot is the installed HumEnv's."""
    check_destination(out)
    folder = locate(source, ["config.json", WEIGHTS, BUFFER])
    model, mjcf = Model(folder), mjcf or _installed_robot()
    robot, size = describe_robot(mjcf), len(JOINTS)
    widths = {"next_qpos": 7 + size, "next_qvel": 6 + size, "action": size, "next_observation": OBSERVATION}
    qpos, qvel, action, observation = sample_rows(folder / BUFFER, widths, states)
    lower, upper = robot.column("lower"), robot.column("upper")
    middle, reach = (lower + upper) / 2, (upper - lower) / 2  # an action of -1 or 1 is a joint's limit
    buffer = States(qpos, qvel, middle + reach * action)

    links = Kinematics(robot, mjcf).fields(buffer[:100], LINK_FIELDS[:4]).values()
    ours = observe_bodies([*map(torch.from_numpy, links)], z_forward=True).numpy()
    if (error := np.median(np.abs(ours - observation[:100]).max(1))) > 0.01:
        warnings.warn(f"{mjcf} is not the robot of this buffer: its observations differ by {error:.2g}", stacklevel=2)
    return export_bundle(
        out,
        encoder=_Encoder(model),
        actor=_Actor(model, middle, reach),
        robot=robot,
        mjcf=mjcf,
        buffer=buffer,
        control_rate=RATE,
        name="metamotivo",
        license=LICENSE,
        tasks=humenv_tasks(),
        tracking_window=model.config.seq_length,
        suite=humenv_suite(),
        provenance={"made_by": "bfm import metamotivo", "source": source, "config": model.config.model_dump()},
    )


def describe_robot(mjcf: Path) -> RobotSpec:
    """HumEnv's character, with y-up and z-forward frames. It may lie down or stand on its head, so has no guards."""
    model = load_model(mjcf)
    for kind, wanted, found in (
        ("bodies", BODIES, [model.body(index).name for index in range(1, model.nbody)]),
        ("actuators", JOINTS, [model.actuator(index).name for index in range(model.nu)]),
    ):
        if found != wanted:
            wrong = next((name for index, name in enumerate(wanted) if found[index : index + 1] != [name]), None)
            raise BundleError(f"{mjcf} is not HumEnv's robot: its {kind} differ at {wrong or found[len(wanted)]}")
    sides, parts = {"left": "L", "right": "R"}, {"hand": "Hand", "elbow": "Elbow", "knee": "Knee", "foot": "Ankle"}
    return RobotSpec(
        name="HumEnv humanoid (69 joints)",
        mjcf="robot.xml",
        timestep=TIMESTEP,
        joints=tuple(_joint(model, name) for name in JOINTS),
        heading_axis=(0, 0, 1),
        up_axis=(0, 1, 0),
        feet=("L_Ankle", "L_Toe", "R_Ankle", "R_Toe"),
        link_aliases={f"{side}_{part}": f"{sides[side]}_{parts[part]}" for side in sides for part in parts},
        hardware_types=(),
        guards=Guards(max_tilt=None, fall_height=None),
        extended_quantities=True,
    )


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
    if not ((package := importlib.util.find_spec("humenv")) and package.submodule_search_locations):
        raise ConfigError("the robot is not ours to ship: install HumEnv, or give its assets/robot.xml with --mjcf")
    return Path(next(iter(package.submodule_search_locations)), "assets", "robot.xml")
