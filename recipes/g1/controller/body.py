"""What the robot can know of its own body from its joints and its IMU, in torch so that it exports."""

from typing import NamedTuple

import mujoco
import numpy as np
import torch
from torch import Tensor

from bfm_ros.arrays import Array
from bfm_ros.g1.spec import MJCF

# The joints from the pelvis to each foot and each forearm. The wrists count as straight.
_CHAINS = (range(0, 6), range(6, 12), (12, 13, 14, 15, 16, 17, 18), (12, 13, 14, 22, 23, 24, 25))
_DEPTH = max(map(len, _CHAINS))
_WRIST = 0.138  # m along the forearm from the elbow
_HAND = 0.181  # m from there to the centre of the hand's rounded end
_HAND_RADIUS = 0.027  # m
_WRISTS = [20, 21, 27, 28]  # each one's pitch and yaw

# Gravity's direction is 2 (wy - xz), -2 (wx + yz) and xx + yy - ww - zz. One product keeps the graph small.
_GRAVITY_TERMS = torch.zeros(4, 4, 3)
_GRAVITY_TERMS[[0, 1], [2, 3], 0] = torch.tensor([2.0, -2.0])
_GRAVITY_TERMS[[0, 2], [1, 3], 1] = -2.0
_GRAVITY_TERMS[range(4), range(4), 2] = torch.tensor([-1.0, 1.0, 1.0, -1.0])


class Sensors(NamedTuple):
    """A batch of measurements."""

    joint_pos: Tensor  # (batch, 29), rad
    joint_vel: Tensor  # (batch, 29), rad/s
    base_quat: Tensor  # (batch, 4): w, x, y, z
    base_ang_vel: Tensor  # (batch, 3), rad/s in the pelvis's frame


class Shape(NamedTuple):
    """Where the body's parts are, in the pelvis's frame."""

    com: Tensor  # (batch, 1, 3), m: the centre of mass
    feet: Tensor  # (batch, 2, 3), m: the ankles
    soles: Tensor  # (batch, 2, 3): each foot's upward direction
    elbows: Tensor  # (batch, 2, 3), m
    forearms: Tensor  # (batch, 2, 3): each one's direction


def gravity_direction(quat: Tensor) -> Tensor:
    """Straight down (batch, 3), in frames with these orientations (batch, 4)."""
    return (quat[:, :, None] * quat[:, None]).flatten(1) @ _GRAVITY_TERMS.flatten(0, 1)


def level_axes(gravity: Tensor) -> Tensor:
    """(batch, 3, 2): the level forward and leftward directions, in the frame of a pelvis that is not lying down."""
    x, y, z = gravity.split(1, 1)
    length = (1 - x * x).clamp(min=0.01).sqrt()
    forward = torch.cat([1 - x * x, -x * y, -x * z], 1)
    left = torch.cat([0 * x, -z, y], 1)
    return torch.stack([forward, left], 2) / length[:, :, None]


def shape_of(joint_pos: Tensor) -> Shape:
    """Forward kinematics of (batch, 29) angles. The four limbs go side by side, to keep the graph small."""
    angles = (joint_pos @ _TREE.selection).reshape(-1, _DEPTH, len(_CHAINS), 1, 1)
    local = _TREE.fixed + angles.sin() * _TREE.sine + angles.cos() * _TREE.cosine
    frames = [local[:, 0]]
    for depth in range(1, _DEPTH):
        frames.append(frames[-1] @ local[:, depth])
    com = torch.stack(frames, 1).flatten(1) @ _TREE.moments + _TREE.pelvis_moment
    legs, arms = frames[-1][:, :, :3].split(2, 1)
    return Shape(com[:, None], feet=legs[..., 3], soles=legs[..., 2], elbows=arms[..., 3], forearms=arms[..., 0])


def hand_height(shape: Shape, joint_pos: Tensor, gravity: Tensor) -> Tensor:
    """(batch, 1): how far the lower hand's end is above the lower ankle, in m. A bent wrist only shortens the arm."""
    straightness = joint_pos[:, _WRISTS].cos().reshape(-1, 2, 2).prod(2, keepdim=True)
    hands = shape.elbows + (_WRIST + _HAND * straightness) * shape.forearms
    return (shape.feet @ gravity[..., None]).amax(1) - (hands @ gravity[..., None]).amax(1) - _HAND_RADIUS


class _Tree:
    """Each link's 4 x 4 transform from its parent, as fixed + sine * sin(angle) + cosine * cos(angle)."""

    def __init__(self) -> None:
        model = mujoco.MjModel.from_xml_path(str(MJCF))
        data = mujoco.MjData(model)
        mujoco.mj_forward(model, data)
        total_mass = model.body_mass.sum()
        shape = (_DEPTH, len(_CHAINS))
        terms = np.zeros((3, *shape, 4, 4))
        terms[0] = np.eye(4)
        selection = np.zeros((model.njnt - 1, *shape))
        moments = np.zeros((*shape, 4, 4, 3))
        for chain, joints in enumerate(_CHAINS):
            for depth, joint in enumerate(joints):
                body = model.jnt_bodyid[joint + 1]
                terms[:, depth, chain] = _transform_terms(model, joint + 1)
                selection[joint, depth, chain] = 1
                mass = model.body_mass[body] / sum(joint in other for other in _CHAINS)
                centre = model.body_ipos[body]
                if depth == len(joints) - 1:  # it carries whatever lies beyond it
                    mass = model.body_subtreemass[body]
                    centre = (data.subtree_com[body] - data.xpos[body]) @ data.xmat[body].reshape(3, 3)
                for axis in range(3):
                    moments[depth, chain, axis, :, axis] = mass / total_mass * np.append(centre, 1)
        self.fixed, self.sine, self.cosine = torch.tensor(terms, dtype=torch.float32)
        self.selection = torch.tensor(selection, dtype=torch.float32).flatten(1)
        self.moments = torch.tensor(moments, dtype=torch.float32).reshape(-1, 3)
        self.pelvis_moment = torch.tensor(model.body_mass[1] / total_mass * model.body_ipos[1], dtype=torch.float32)


def _transform_terms(model: mujoco.MjModel, joint: int) -> Array:
    """The (3, 4, 4) terms of one hinge, by Rodrigues' formula."""
    body = model.jnt_bodyid[joint]
    mount = np.empty(9)
    mujoco.mju_quat2Mat(mount, model.body_quat[body])
    cross = np.cross(np.eye(3), model.jnt_axis[joint])
    terms = np.zeros((3, 4, 4))
    terms[:, :3, :3] = mount.reshape(3, 3) @ np.stack([np.eye(3) + cross @ cross, cross, -cross @ cross])
    terms[0, :, 3] = np.append(model.body_pos[body], 1)
    return terms


_TREE = _Tree()
