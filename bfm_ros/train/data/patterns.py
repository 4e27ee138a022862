"""Behaviours that a recipe describes and kinematics poses. They say what can be asked for, and not how to do it."""

import math

import mujoco
import numpy as np
import torch
from torch import Tensor

from bfm_ros.arrays import Array
from bfm_ros.errors import ConfigError
from bfm_ros.robot.state import States
from bfm_ros.train.actor import Actor
from bfm_ros.train.data.frames import CYCLE, Frames
from bfm_ros.train.data.stances import Stances, draw_amounts
from bfm_ros.train.recipe import Move, Pattern, match
from bfm_ros.train.robot import Robot
from bfm_ros.train.tensors import as_tensor, clamp

_ATTITUDE = ["base.roll", "base.pitch"]
_INSTANT = 0.005  # s over which velocities are taken
_MAX_OVERLAP = 0.015  # m by which one link may be inside another
_MIN_HEIGHT = 0.012  # m above the floor of all but the feet
_SPARE = 4  # velocities that are drawn for each that is needed


def pose_pattern(name: str, pattern: Pattern, actor: Actor) -> Frames:
    """(behaviours, CYCLE): `pattern.count` draws, less those in which the robot passes through itself or falls short.

    Raises `ConfigError` if a move names no joint, or if no draw is left.
    """
    robot = actor.robot
    count = pattern.count
    amounts = sum(
        (_draw(move, name, robot, count) for move in pattern.moves), torch.zeros(3, count, 1, len(robot.joints) + 2)
    )
    travel = _draw_travel(pattern)
    phases = (torch.arange(CYCLE) / CYCLE)[:, None].repeat(1, 2)
    gait = actor.clocks.gait
    later_phases = phases + _INSTANT / torch.tensor([gait.period[0], gait.bounce_period])
    now = _pose(amounts, phases, actor)
    later = _pose(amounts, later_phases, actor)
    sound = np.ones(len(now), bool)
    if pattern.legs:
        stances = Stances(pattern.legs, travel, actor)
        sound = stances.pose(now, phases) & stances.pose(later, later_phases)
        heights = robot.kinematics.spheres.heights(robot.kinematics.frames(now))
        sound &= heights[:, ~np.isin(robot.kinematics.spheres.links, robot.feet)].min(1, initial=1) > _MIN_HEIGHT

    qvel = np.zeros((len(now), len(robot.joints) + 6))
    for row, velocity in enumerate(qvel):
        mujoco.mj_differentiatePos(robot.kinematics.model, velocity, _INSTANT, now.qpos[row], later.qpos[row])
    qvel[:, :3] += travel.repeat(CYCLE, 0) * (1, 1, 0)
    qvel[:, 3:6] += now.to_base(travel.repeat(CYCLE, 0) * (0, 0, 1))

    kept = torch.from_numpy((sound & ~_collides(robot, now)).reshape(count, CYCLE).all(1))
    if not kept.any():
        raise ConfigError(f"in every draw of the pattern '{name}', the robot passes through itself or cannot reach")
    qpos = as_tensor(now.qpos).reshape(count, CYCLE, -1)[kept]
    phase = phases[:, :1].expand(len(qpos), -1, -1)
    return Frames.measure(actor.features.quantities, qpos, as_tensor(qvel).reshape(count, CYCLE, -1)[kept], phase)


def _draw_travel(pattern: Pattern) -> Array:
    """(count, 3): velocities that are not near the ends of several ranges at once, and are 0 only if all ranges are."""
    ranges = (pattern.vx, pattern.vy, pattern.wz)
    travel = np.column_stack([draw_amounts(bounds, _SPARE * pattern.count) for bounds in ranges])
    travel = travel[np.argsort(~travel.any(1), kind="stable")[: pattern.count]]
    parts = travel / np.abs(ranges).max(1).clip(min=1e-9)
    return np.asarray(travel / np.linalg.norm(parts, axis=1, keepdims=True).clip(min=1))


def _draw(move: Move, pattern: str, robot: Robot, count: int) -> Tensor:
    """(3, count, 1, joints + 2): the held, swung and stepped angles."""
    names = robot.joints.names + _ATTITUDE
    named = match(move.joints, names, f"pattern '{pattern}'")
    factors = as_tensor([named.get(name, 0) for name in names])
    sides = as_tensor([*robot.side_signs, 1, 1])
    used = torch.rand(count, 1, 1) < move.chance
    hold, swing, step = (
        used * factors * torch.empty(count, 1, 1).uniform_(*bounds) for bounds in (move.hold, move.swing, move.step)
    )
    return torch.stack([sides * hold, swing, sides * step])  # the waves mirror a swing


def _pose(amounts: Tensor, phases: Tensor, actor: Actor) -> States:
    """count * CYCLE states, with the lowest sole on the floor and, unless the feet step, the base moving over them."""
    robot = actor.robot
    kinematics = robot.kinematics
    hold, swing, step = amounts
    waves = torch.cat([actor.clocks.waves(phases), (2 * math.pi * phases).cos()], 1)
    progress = actor.clocks.swing_progress(phases, torch.zeros(1, 1))
    joint_links = kinematics.model.jnt_bodyid[1:] - 1
    in_leg = as_tensor([[*np.isin(joint_links, kinematics.chain(foot)), 0, 0] for foot in robot.feet])
    angles = (hold + swing * waves + step * ((math.pi * progress).sin().relu() @ in_leg)).flatten(0, 1)

    states = robot.at_rest(len(angles))
    states.joint_pos[:] = clamp(actor.default + angles[:, :-2], actor.lower, actor.upper)
    states.base_quat[:] = kinematics.attitude(*angles[:, -2:].double().numpy().T)
    frames = kinematics.frames(states)
    states.base_pos[:, 2] -= kinematics.soles.heights(frames).min(1)
    if not step.any():
        states.base_pos[:, :2] -= frames.positions[:, robot.feet, :2].mean(1)
    return states


def _collides(robot: Robot, states: States) -> np.ndarray:
    model = robot.kinematics.model
    data = mujoco.MjData(model)
    found = np.zeros(len(states), bool)
    for row, qpos in enumerate(states.qpos):
        data.qpos[:] = qpos
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        found[row] = data.ncon and data.contact.dist.min() < -_MAX_OVERLAP
    return found
