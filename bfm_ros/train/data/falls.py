"""States in which the robot lies after a limp fall."""

import math

import torch
from torch.nn.functional import normalize

from bfm_ros.train.data.frames import Frames
from bfm_ros.train.quantities import QuantityReader
from bfm_ros.train.recipe import Recipe
from bfm_ros.train.tensors import as_tensor
from bfm_ros.train.worlds import CpuWorlds

_SECONDS = 2.5
_PUSH = 1.0  # m/s
_DROP = 1.5  # standing heights


def fall(reader: QuantityReader, recipe: Recipe) -> Frames:
    """The recipe's number of robots, once they have been pushed over or dropped with only their damping."""
    count = recipe.vectors.falls
    robot = reader.robot
    start = robot.at_rest(count)
    qpos = as_tensor(start.qpos)
    qvel = as_tensor(start.qvel)
    angle = 2 * math.pi * torch.rand(count)
    qvel[:, :2] = _PUSH * torch.stack([angle.cos(), angle.sin()], 1)
    tossed = int(recipe.vectors.tossed * count)
    qpos[:tossed, 2] *= _DROP
    qpos[:tossed, 3:7] = normalize(torch.randn(tossed, 4))

    worlds = CpuWorlds(robot, count, recipe.randomisation)
    worlds.place(slice(None), qpos, qvel)
    for _ in range(round(_SECONDS / robot.spec.timestep)):
        worlds.ctrl.copy_(worlds.qpos[:, 7:])
        worlds.step()
    return Frames.measure(reader, worlds.qpos.float(), torch.zeros_like(qvel))[torch.randperm(count)]
