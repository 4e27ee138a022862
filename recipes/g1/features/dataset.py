"""The data that the features learn from: the rollouts, their mirror images, and both again with other arms.

The arms reach their command whatever the legs do, so a rollout with its arms posed anew is nearly what a rollout of
that command would give. This multiplies the data at no cost in simulation.
"""

from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np
import torch

from bfm_ros.arrays import Array
from bfm_ros.errors import ControlError
from bfm_ros.g1.spec import ARMS, G1, MJCF
from bfm_ros.robot.state import States
from bfm_ros.sim.scene import build_scene
from bfm_ros.train import checkpoint
from recipes.g1.controller import commands
from recipes.g1.controller.commands import Kind
from recipes.g1.controller.mirror import AXIAL, POLAR, SCALAR, joint_mirror
from recipes.g1.controller.sampling import CommandSampler

SHARES = {
    Kind.STAND: 0.38,
    Kind.WALK: 0.3,
    Kind.LEFT_FOOT_UP: 0.08,
    Kind.RIGHT_FOOT_UP: 0.08,
    Kind.RUN: 0.03,
    Kind.JUMP: 0.02,
    Kind.KNEEL: 0.04,
    Kind.SIT: 0.04,
    Kind.ALL_FOURS: 0.01,
    Kind.LIE_ON_FRONT: 0.01,
    Kind.LIE_ON_BACK: 0.01,
}
_ANY_ARMS = 0.3  # the share of new arm poses that may run into the body, so that the model learns which do
_PRESSING = 0.012  # m by which an arm must enter a shape or the floor to count as blocked
_JOINTS = joint_mirror(G1.joint_names)
_MIRRORS = {
    "command": commands.MIRROR,
    "qpos": torch.block_diag(POLAR, SCALAR, AXIAL, _JOINTS),
    "qvel": torch.block_diag(POLAR, AXIAL, _JOINTS),
}


@dataclass(frozen=True)
class Dataset:
    """Commands, and what came of each."""

    commands: Array  # (samples, commands.SIZE)
    states: States
    failed: Array  # (samples,): the robot fell or never settled, so the state means nothing
    blocked: Array  # (samples,): an arm would have to be inside the body or the floor

    @property
    def kinds(self) -> Array:
        """(samples,) of `Kind`."""
        return self.commands[:, commands.KIND].argmax(1)

    @property
    def achieved(self) -> Array:
        """The indices of the samples that the robot can hold."""
        return np.flatnonzero(~self.failed & ~self.blocked)


def build_dataset(path: Path, samples: int, seed: int) -> Dataset:
    """`samples` of them, in the proportions of `SHARES`, from the rollouts in the file at `path`."""
    rng = np.random.default_rng([seed, 2])
    rollouts = checkpoint.load(path)
    data = {name: torch.cat([rollouts[name], rollouts[name] @ mirror]).numpy() for name, mirror in _MIRRORS.items()}
    failed = np.tile(rollouts["failed"].numpy() > 0, 2)
    if failed.all():
        raise ControlError("every robot fell, so there is nothing to learn from; train the controller for longer")
    kinds = data["command"][:, commands.KIND].argmax(1)
    weights = np.array([SHARES[kind] for kind in Kind])[kinds] / np.bincount(kinds)[kinds]
    rows = rng.choice(len(kinds), samples, p=weights / weights.sum())
    command = data["command"][rows]
    states = States(data["qpos"][rows], data["qvel"][rows])

    # On the floor, an arm's command counts from that posture's own pose.
    offsets = data["qpos"][:, 7:][:, ARMS] - data["command"][:, commands.ARMS]
    sampler = CommandSampler(rng, SHARES)
    for kind in np.unique(kinds[~failed]):
        chosen = np.flatnonzero(kinds[rows] == kind)
        any_arms = rng.random((len(chosen), 1)) < _ANY_ARMS
        new = np.where(
            any_arms,
            sampler.unfiltered(kinds[rows][chosen]),
            sampler.of_kinds(kinds[rows][chosen])[:, : commands.NUMBERS],
        )
        command[chosen, commands.ARMS] = new[:, commands.ARMS]
        offset = np.median(offsets[~failed & (kinds == kind)], 0) * (kind >= Kind.KNEEL)
        states.joint_pos[chosen, ARMS] = (new[:, commands.ARMS] + offset).clip(*_arm_limits())
    has_free_arms = (commands.LOW < commands.HIGH)[kinds[rows], commands.ARMS.start]
    return Dataset(command, states, failed[rows], _arms_are_blocked(states) & has_free_arms)


def _arm_limits() -> tuple[Array, Array]:
    return G1.column("lower")[ARMS], G1.column("upper")[ARMS]


def _arms_are_blocked(states: States) -> Array:
    model = build_scene(G1, MJCF).compile()
    data = mujoco.MjData(model)
    on_an_arm = np.isin(model.geom_bodyid, model.jnt_bodyid[1:][ARMS])
    blocked = np.zeros(len(states), bool)
    for row, qpos in enumerate(states.qpos):
        data.qpos[:] = qpos
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        blocked[row] = on_an_arm[data.contact.geom[data.contact.dist < -_PRESSING]].any()
    return blocked
