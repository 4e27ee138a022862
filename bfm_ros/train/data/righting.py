"""A way to turn over that a search finds, for a robot that would never come upon one by PPO's small noise.

It is a table of poses, one for each of a few angles of roll. The cross-entropy method tries tables on fallen robots.
"""

import math

import torch
from torch import Tensor

from bfm_ros.train.actor import Actor
from bfm_ros.train.data.cache import Stage
from bfm_ros.train.data.frames import Frames
from bfm_ros.train.progress import Progress
from bfm_ros.train.quantities import GRAVITY, GRAVITY_Z, HEIGHT, gravity
from bfm_ros.train.recipe import Recipe
from bfm_ros.train.tensors import approach, clamp
from bfm_ros.train.worlds import CpuWorlds

RIGHTED = 1.0  # the least score of a search that found a way

_POSES = 5  # from upright to upside down
_TABLES = 100  # in each round
_STARTS = 2  # for each table
_ELITE = 8
_SPREAD = 0.45  # of a joint's range, at first
_MIN_SPREAD = 0.08
_REACH = 0.6  # rad by which a target may lead its joint, which bounds the torque
_LEVEL = -0.96  # gravity's z, under which a robot that has turned over may stand
_LIMIT_MARGIN = 0.05  # rad
_STRANGENESS = 0.04  # the cost of the poses' mean square distance from the default one, in rad^-2
_TURNING = 2.0  # s under the table
_STANDING = 0.8  # s in which the robot then goes to its default pose
_HASTE = 0.001  # the cost of the joints' mean square speed, in (rad/s)^-2


def righting_targets(actor: Actor, tables: Tensor, down: Tensor, joint_pos: Tensor) -> Tensor:
    """(robots, joints) in rad, from `tables` (robots or 1, poses, joints) and gravity in each base's frame."""
    roll = torch.atan2(down[:, 1:2], -down[:, 2:3])
    knots = torch.arange(_POSES, device=roll.device)
    shares = (1 - (roll.abs() / math.pi * (_POSES - 1) - knots).abs()).relu()
    pose = (shares[..., None] * tables).sum(1)
    return approach(joint_pos, torch.where(roll > 0, pose, actor.joints.mirror(pose)), pose.new_tensor(_REACH))


def standing_targets(actor: Actor, joint_pos: Tensor) -> Tensor:
    """The same for a robot that is upright again."""
    return approach(joint_pos, actor.default, joint_pos.new_tensor(_REACH / 2))


def righting_advice(actor: Actor, table: Tensor, quantities: Tensor) -> Tensor:
    """One or the other, for robots that are in the states `quantities`."""
    reader = actor.features.quantities
    joint_pos = quantities[:, reader.joint_pos]
    feet_are_under = quantities[:, reader.foot_heights].amax(1) < quantities[:, HEIGHT]
    may_stand = (quantities[:, GRAVITY_Z] < _LEVEL) & feet_are_under
    turning = righting_targets(actor, table, quantities[:, GRAVITY], joint_pos)
    return standing_targets(actor, joint_pos).where(may_stand[:, None], turning)


def search_righting(recipe: Recipe, actor: Actor, falls: Frames) -> Stage:
    """Yields progress, and returns the best `table` (poses, joints), in rad, and the last round's mean `score`."""
    rounds = recipe.vectors.righting
    worlds = CpuWorlds(actor.robot, _TABLES * _STARTS, recipe.randomisation)
    by_tilt = falls[falls.quantities[:, GRAVITY_Z].argsort()]
    sharing = _sharing(actor)
    averaging = (sharing / sharing.abs().sum(1, keepdim=True)).T
    mean = (((actor.lower + actor.upper) / 2 - actor.default) @ averaging).repeat(_POSES, 1)
    spread = (_SPREAD * (actor.upper - actor.lower) @ averaging.abs()).repeat(_POSES, 1)
    for done in range(1, rounds + 1):
        offsets = mean + spread * torch.randn(_TABLES, *mean.shape)
        tables = _tables(actor, offsets @ sharing)
        starts = by_tilt[((torch.arange(_STARTS) + torch.rand(_STARTS)) * len(falls) / _STARTS).long().repeat(_TABLES)]
        scores = _try(actor, worlds, tables.repeat_interleave(_STARTS, 0), starts).reshape(_TABLES, -1).mean(1)
        scores -= _STRANGENESS * (tables - actor.default).square().mean((1, 2))
        elite = offsets[scores.topk(_ELITE).indices]
        mean = mean.lerp(elite.mean(0), 0.7)
        spread = spread.lerp(elite.std(0), 0.3).clamp(min=_MIN_SPREAD)
        yield Progress("righting", done, rounds, {"score": scores.mean().item()} if done == rounds else {})
    return {"table": _tables(actor, mean[None] @ sharing)[0], "score": scores.mean()}


def _sharing(actor: Actor) -> Tensor:
    """(parameters, joints): the legs on one side move alike, each bending as it does in the default pose."""
    robot = actor.robot
    rows: dict[tuple[bool, int], Tensor] = {}
    for leg in robot.kinematics.parts.legs:
        for order, joint in enumerate(map(robot.joints.names.index, leg)):
            row = rows.setdefault((bool(robot.is_second_side[joint]), order), torch.zeros_like(actor.default))
            row[joint] = -1 if actor.default[joint] < 0 else 1
    return torch.stack([*rows.values()])


def _tables(actor: Actor, offsets: Tensor) -> Tensor:
    """Within the limits, and with an upright pose that is the same on both sides."""
    tables = clamp(actor.default + offsets, actor.lower + _LIMIT_MARGIN, actor.upper - _LIMIT_MARGIN)
    tables[:, 0] = (tables[:, 0] + actor.joints.mirror(tables[:, 0])) / 2
    return tables


def _try(actor: Actor, worlds: CpuWorlds, tables: Tensor, starts: Frames) -> Tensor:
    """(robots,): about 2 for one that is soon upright and then stands, and 0 for one that stays on its back."""
    robot = actor.robot
    worlds.place(slice(None), starts.qpos, starts.qvel)
    turning = round(_TURNING / robot.dt)
    steps = turning + round(_STANDING / robot.dt)
    scores = torch.zeros(worlds.count)
    for step in range(steps):
        qpos = worlds.qpos.float()
        down = gravity(qpos[:, 3:7])
        if step < turning:
            targets = righting_targets(actor, tables, down + 0.01 * torch.randn_like(down), qpos[:, 7:])
        else:
            targets = standing_targets(actor, qpos[:, 7:])
        worlds.advance(targets, torch.zeros(1, 1))
        upright = 1 - (-down[:, 2]).clamp(-1, 1).acos() / math.pi
        scores += (upright - _HASTE * worlds.qvel[:, 6:].square().mean(1)) / steps
    return (scores + upright * (qpos[:, 2] / robot.height).clamp(max=1)).nan_to_num(0)
