"""The floor controller, which follows the paths to the floor and back, and gets up after a fall.

Every joint but the wrists follows the path plus a network's residual. To get up, the robot straightens out, which lays
it on its front or its back, takes the last pose of that path, and follows the path backward.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from bfm_ros.g1.motors import joint_kind
from bfm_ros.g1.spec import ARMS, DT, G1, LEGS, mirror_sign
from bfm_ros.train.tensors import approach, as_tensor, largest
from recipes.g1.controller import commands, paths
from recipes.g1.controller.body import Sensors, gravity_direction, shape_of
from recipes.g1.controller.layout import Layout, MirroredLayout, Parts
from recipes.g1.controller.mirror import AXIAL, POLAR, SCALAR, joint_mirror, signs, swap
from recipes.g1.controller.paths import Route
from recipes.g1.controller.upright import ACTION_SCALE, MAX_ACTION, MAX_OBSERVATION, integrate_sag

LOST = 0.6  # the distance between the measured and the wanted direction of gravity at which an attempt has failed
_STRAIGHTENING = 1.8  # s
_ACCELERATION = 4.0  # 1/s, of the speed along a path, whose full speed is 1
_BRAKING = 4.0  # 1/s: the speed for each second of path that is left
_TURNING_SPEED = 0.1  # along a path, under which the robot may turn back
_ARRIVED = 0.1  # s of path
_IN_POSE = 0.1  # rad from the path's pose, within which the robot moves along it
_POSE_SPEED = as_tensor([1.0 if "waist" in name else 2.0 for name in G1.joint_names])  # rad/s, off the path
_PREVIEW = 0.25  # s of path that the network sees ahead
_HISTORY_GAIN = 0.15  # for each tick, of the running mean
# The floor bends a wrist far from its target, and it would snap back once it is free. So its target stays this near.
_LEASH = as_tensor([0.27 if "wrist" in name else 10.0 for name in G1.joint_names])  # rad

_DRIVEN = [index for index, name in enumerate(G1.joint_names) if "wrist" not in name]
_TO_JOINTS = torch.eye(len(G1.joints))[_DRIVEN]
_ARM_JOINTS = as_tensor([index >= ARMS.start for index in range(len(G1.joints))])
_DEFAULT = as_tensor(G1.column("default"))
_SERVO_LAG = as_tensor(G1.column("kd") / G1.column("kp"))  # s
_REST_POSE = as_tensor(commands.REST[commands.POSE])
# Legs apart and arms out, so that the robot cannot stay on its side. In rad, on the left. The arms are turned so
# that the fingers of a real hand do not catch on the floor as the hands come in beside the chest.
_SPREAD_EAGLE = {
    "hip_pitch": -0.1,
    "hip_roll": 0.2,
    "knee": 0.2,
    "shoulder_roll": 1.1,
    "shoulder_yaw": 1.0,
    "elbow": 1.2,
    "wrist_roll": -0.5,
}
_STRAIGHT = as_tensor(
    [
        _SPREAD_EAGLE.get(joint_kind(name), 0.0) * (mirror_sign(name) if "right" in name else 1)
        for name in G1.joint_names
    ]
)
_ONE_HOT = torch.eye(len(Route))

ACTION_MIRROR = joint_mirror([G1.joint_names[index] for index in _DRIVEN])
CONTEXT = MirroredLayout(
    joints=ACTION_MIRROR,
    joints_to_come=ACTION_MIRROR,
    pelvis=torch.eye(5),
    route=torch.eye(len(Route)),
    progress=torch.eye(3),
    com_from_feet=swap(signs(1, -1)),
)
FRAME = MirroredLayout(
    gyro=AXIAL,
    gravity_error=POLAR,
    pitch_error=SCALAR,
    joint_error=joint_mirror(G1.joint_names),
    joint_speed=ACTION_MIRROR,
    action=ACTION_MIRROR,
    com_error=swap(signs(1, -1)),
    foot_rise=swap(SCALAR),
    sole_tilt=swap(signs(1, -1)),
)
OBSERVATION = MirroredLayout(context=CONTEXT.mirror, frame=FRAME.mirror, mean=FRAME.mirror)
MEMORY = Layout(
    route=len(Route),  # one-hot, or zero before the first
    position=1,  # s along the path; 0 is standing
    speed=1,  # along the path; 1 is as recorded
    pose=len(G1.joints),  # rad from the default pose: the reference, on the path or off it
    straightening=1,  # s for which the robot must still straighten out
    sag=len(G1.joints),  # rad, of free arms
    action=len(ACTION_MIRROR),
    mean=FRAME.size,
)


class Reference(NamedTuple):
    """A tick up to the network."""

    observation: Tensor  # (batch, OBSERVATION.size)
    targets: Tensor  # (batch, 29), rad, without the network's residual
    authority: Tensor  # (batch, actions): how much of each residual is used
    memory: Parts
    row: Parts  # the path's, at the new position
    in_pose: Tensor  # (batch, 1): the reference is in the path's pose, or has its arms as commanded
    on_its_way: Tensor  # (batch, 1): false once the reference has reached the goal


def gravity_at(pitch: Tensor) -> Tensor:
    """Straight down (batch, 3), in the frame of a pelvis with this pitch."""
    return torch.cat([pitch.sin(), 0 * pitch, -pitch.cos()], 1)


def begin_rising(old: Parts, joint_pos: Tensor, begins: Tensor) -> Parts:
    """The memory with a new attempt to get up, from the measured pose, where `begins` (batch, 1) is true."""
    return old | {
        "pose": torch.where(begins, joint_pos - _DEFAULT, old["pose"]),
        "straightening": torch.where(begins, _STRAIGHTENING, old["straightening"]),
    }


def observe(sensors: Sensors, goal: Tensor, old: Parts, table: Tensor) -> Reference:
    """Moves the reference one tick toward the feasible command `goal`, and compares the robot with it.

    Any upright command means standing. `table` holds the paths, as `paths.look_up` takes them.
    """
    gravity = gravity_direction(sensors.base_quat)
    straightening = old["straightening"] > 0
    lying_route = torch.where(gravity[:, :1] > 0, _ONE_HOT[Route.FRONT], _ONE_HOT[Route.BACK])
    route = torch.where(straightening, lying_route, old["route"])
    position = torch.where(straightening, route @ paths.ENDS, old["position"])
    row = paths.look_up(table, route, position)
    offset = (_DEFAULT + old["pose"] - row["joints"]) * (position > 0)

    route, distance = _steer(route, position, goal[:, commands.KIND])
    to_go = _finish_move(position, old["speed"] * ~straightening, distance)
    arrived = distance.abs() < _ARRIVED
    gesture = torch.cat([0 * offset[:, LEGS], goal[:, commands.POSE] - _REST_POSE], 1) * (arrived & (row["free"] > 0.5))
    offset_goal = torch.where(straightening, _STRAIGHT - row["joints"], gesture)
    offset = approach(offset, offset_goal, _POSE_SPEED * DT)
    in_pose = ~straightening & (largest(offset - offset_goal) < _IN_POSE)

    wanted_speed = (_BRAKING * to_go).clamp(-1, 1) * in_pose
    speed = approach(old["speed"] * ~straightening, wanted_speed, torch.tensor(_ACCELERATION * DT))
    position = torch.minimum(position + speed * DT, route @ paths.ENDS).clamp(min=0)
    speed = speed * (position > 0)

    previous = row
    row = paths.look_up(table, route, position)
    ahead = paths.look_up(table, route, position + _PREVIEW * speed)
    pose = row["joints"] + offset
    feed_forward = row["preload"] + _SERVO_LAG * (row["joints"] - previous["joints"]) / DT
    sag = row["free"] * _ARM_JOINTS * integrate_sag(old["sag"], pose - sensors.joint_pos) * arrived
    frame, com_from_feet = _compare(sensors, gravity, pose, row["pitch"], old["action"])
    pitch_to_come = 4 * (ahead["pitch"] - row["pitch"])
    height_to_come = 12 * (ahead["height"] - row["height"])
    context = {
        "joints": 0.8 * (pose - _DEFAULT)[:, _DRIVEN],
        "joints_to_come": 3 * (ahead["joints"] - row["joints"])[:, _DRIVEN],
        "pelvis": torch.cat(
            [row["pitch"], row["pitch"].cos(), 4 * row["height"] - 1.5, pitch_to_come, height_to_come], 1
        ),
        "route": route * (position > 0),
        "progress": torch.cat([position / 2 - 2, speed, row["free"]], 1),
        "com_from_feet": 4 * com_from_feet,
    }
    observation = OBSERVATION.join({"context": CONTEXT.join(context), "frame": frame, "mean": old["mean"]})
    memory = old | {
        "route": route,
        "position": position,
        "speed": speed,
        "pose": pose - _DEFAULT,
        "straightening": (old["straightening"] - DT).clamp(min=0),
        "sag": sag,
        "mean": old["mean"] + _HISTORY_GAIN * (frame * ~straightening - old["mean"]),
    }
    return Reference(
        observation=observation.clamp(-MAX_OBSERVATION, MAX_OBSERVATION),
        targets=approach(sensors.joint_pos, pose + (feed_forward + sag) * ~straightening, _LEASH),
        authority=(1 - row["free"] * _ARM_JOINTS[_DRIVEN]) * ~straightening,
        memory=memory,
        row=row,
        in_pose=in_pose,
        on_its_way=~(in_pose & (arrived | ((position <= 0) & (distance < 0)))),
    )


def act(reference: Reference, action: Tensor) -> tuple[Tensor, Parts]:
    """Joint targets (batch, 29) and the next memory, from the network's action."""
    action = reference.authority * action.clamp(-MAX_ACTION, MAX_ACTION)
    return reference.targets + ACTION_SCALE * action @ _TO_JOINTS, reference.memory | {"action": action}


def _steer(route: Tensor, position: Tensor, kind: Tensor) -> tuple[Tensor, Tensor]:
    """The route to be on, and the seconds of it to go toward the posture `kind`. Standing lies a second before 0."""
    wanted_route = kind @ paths.ROUTE_OF
    shared = ((route @ paths.SHARED) * wanted_route).sum(1, keepdim=True)
    joins = (position <= shared) & (largest(wanted_route) > 0)
    aim = torch.where(joins, kind @ paths.POSITION_OF, -1.0)
    return torch.where(joins, wanted_route, route), aim - position


def _finish_move(position: Tensor, speed: Tensor, distance: Tensor) -> Tensor:
    """`distance`, or if that lies behind, the seconds to the next key. Between two, the robot may be tipping over."""
    keys = position / paths.KEY_TIME
    to_key = paths.KEY_TIME * (torch.where(speed > 0, keys.ceil(), keys.floor()) - keys)
    turns_back = (speed * distance < 0) & (speed.abs() > _TURNING_SPEED)
    return torch.where(turns_back, to_key, distance)


def _compare(sensors: Sensors, gravity: Tensor, pose: Tensor, pitch: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
    """The `FRAME`, and the level offset (batch, 4) of the reference's centre of mass from each foot, in m."""
    wanted_gravity = gravity_at(pitch)
    shape = shape_of(torch.cat([sensors.joint_pos, pose]))
    level = torch.cat([shape.com - shape.feet, shape.soles], 1) @ _floor_axes(torch.cat([gravity, wanted_gravity]))
    measured, planned = level.reshape(2, -1, 4, 3).unbind(0)
    error = measured - planned
    frame = {
        "gyro": 0.7 * sensors.base_ang_vel,
        "gravity_error": 5 * (gravity - wanted_gravity),
        "pitch_error": 6 * (gravity[:, :1] * pitch.cos() + gravity[:, 2:] * pitch.sin()),
        "joint_error": 4 * (sensors.joint_pos - pose),
        "joint_speed": 0.25 * sensors.joint_vel[:, _DRIVEN],
        "action": action,
        "com_error": 25 * error[:, :2, :2].flatten(1),
        "foot_rise": 15 * error[:, :2, 2],
        "sole_tilt": 4 * error[:, 2:, :2].flatten(1),
    }
    return FRAME.join(frame), planned[:, :2, :2].flatten(1)


def _floor_axes(gravity: Tensor) -> Tensor:
    """(batch, 3, 3): forward, leftward and up, in the frame of a pelvis that is not lying on its side."""
    x, y, z = gravity.split(1, 1)
    length = (1 - y * y).clamp(min=0.01).sqrt()
    forward = torch.cat([-z, 0 * x, x], 1) / length
    left = torch.cat([-x * y, 1 - y * y, -y * z], 1) / length
    return torch.stack([forward, left, -gravity], 2)
