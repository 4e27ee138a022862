"""States on one leg for episodes to start from. A robot that must get there first spends too little time balancing."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from bfm_ros.arrays import Array
from bfm_ros.g1.spec import DT, G1, UPPER
from bfm_ros.train.tensors import as_tensor
from recipes.g1.controller import commands, sequence, upright
from recipes.g1.controller.body import Sensors, shape_of
from recipes.g1.controller.commands import Kind
from recipes.g1.controller.legs import gravity_in, solve_legs
from recipes.g1.controller.sampling import CommandSampler

_TIMES = (0.7, 2.2)  # s after the command, between which each state is taken
_ANKLE_HEIGHT = 0.035  # m, with the sole on the floor


class Starts(NamedTuple):
    """A row for each state."""

    goal: Array
    memory: Tensor  # `upright.MEMORY`
    qpos: Array  # with every joint


def one_leg_starts(sampler: CommandSampler, rng: np.random.Generator, count: int) -> Starts:
    """Follows the reference toward random goals without physics, as a robot would that tracked it perfectly."""
    goal = sampler.of_kinds(rng.choice([Kind.LEFT_FOOT_UP, Kind.RIGHT_FOOT_UP], count))
    ticks = rng.uniform(*_TIMES, (count, 1)) / DT
    memory = torch.zeros(count, upright.MEMORY.size)
    qpos = as_tensor(np.tile([0, 0, commands.STANDING_HEIGHT, 1, 0, 0, 0, *G1.column("default")], (count, 1)))
    for tick in range(int(ticks.max())):
        sensors = Sensors(qpos[:, 7:], 0 * qpos[:, 7:], qpos[:, 3:7], 0 * qpos[:, :3])
        reference = upright.observe(sensors, as_tensor(goal), upright.MEMORY.split(memory))
        going = torch.from_numpy(tick < ticks)
        memory = torch.where(going, upright.MEMORY.join(reference.memory | {"sag": 0 * qpos[:, 7:][:, UPPER]}), memory)
        qpos = torch.where(going, _qpos_of(reference), qpos)
    return Starts(goal, memory, qpos.numpy())


def _qpos_of(reference: upright.Reference) -> Tensor:
    stance = reference.plan.stance
    numbers = as_tensor(commands.REST) + sequence.STATE.split(reference.memory["sequence"])["offset"]
    joints = torch.cat([solve_legs(stance).angles, numbers[:, commands.POSE]], 1)
    depth = (shape_of(joints).feet @ gravity_in(stance)[..., None]).amax(1)
    attitude = Rotation.from_euler("XY", torch.cat([stance.roll, stance.pitch], 1).numpy())
    quat = as_tensor(attitude.as_quat()[:, [3, 0, 1, 2]])
    return torch.cat([0 * depth, 0 * depth, depth + _ANKLE_HEIGHT, quat, joints], 1)
