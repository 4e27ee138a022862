"""The upright controller, which stands, squats, walks, runs, jumps and balances on one leg.

The legs follow the reference plus a network's residual: the agile network's on one leg and in a jump, and otherwise the
upright network's. The waist and arms follow the command through an integrator that takes out their sag.
All state is in a memory whose zero is the robot at rest in its default pose.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from bfm_ros.g1.spec import DT, G1, LEGS, UPPER
from bfm_ros.train.tensors import as_tensor
from recipes.g1.controller import commands, gait, reflex, sequence, trim
from recipes.g1.controller.body import Sensors, gravity_direction, hand_height, level_axes, shape_of
from recipes.g1.controller.layout import Layout, MirroredLayout, Parts
from recipes.g1.controller.legs import SIDE, gravity_in, solve_legs
from recipes.g1.controller.mirror import AXIAL, PLANAR, POLAR, SCALAR, joint_mirror, signs, swap

ACTION_SCALE = 0.25  # rad
MAX_ACTION = 4.0
MAX_OBSERVATION = 6.0
_LEAD = 0.045  # s by which the reference runs ahead, for the servos' lag
_INTEGRAL = 1.5  # 1/s; at twice this, the waist oscillates when the arms are raised
_MAX_REFLEX = 0.8  # rad
_MAX_SAG = 0.2  # rad
# A load in the hands swings at a walk, so the upper body's targets give way by this many seconds of each joint's speed.
# Twice as much, or more stiffness, holds the hands steadier, but oscillates with 20 ms of delay.
_DAMPING = 0.03 * as_tensor([0.5, 1.0, 1.0] + [1.0, 1.0, 0.3, 0.5, 0.0, 0.0, 0.0] * 2)
_HISTORY_GAIN = 0.15  # for each tick, of the running mean
_FORESIGHT = 2.0  # times the running mean's lag of 0.11 s, by which an imbalance is foreseen
_COM_SCALE = 40.0  # 1/m, in an observation
_VELOCITY_GAIN = 0.3  # for each tick, of the estimate's filter

_CARRIED = [index for index, name in enumerate(G1.joint_names[UPPER]) if "wrist" not in name]  # affect the balance
_CARRIED_MIRROR = joint_mirror([G1.joint_names[UPPER][index] for index in _CARRIED])
_SHOULDERS = as_tensor(
    [[name == f"{side}_shoulder_pitch_joint" for name in G1.joint_names[UPPER]] for side in ("left", "right")]
)
_REST = as_tensor(commands.REST)
_DEFAULT_LEGS = as_tensor(G1.column("default")[LEGS])

ACTION_MIRROR = joint_mirror(G1.joint_names[LEGS])
CONTEXT = MirroredLayout(
    base=commands.BASE_MIRROR,
    velocity_to_come=PLANAR,
    clock=signs(-1, -1, 1),
    velocity=POLAR,
    pose=_CARRIED_MIRROR,
    pose_error=_CARRIED_MIRROR,
    legs=ACTION_MIRROR,
    homes=swap(PLANAR),
    one_leg=signs(-1, 1, -1, 1, -1),
    raised=swap(SCALAR),
    jump=torch.eye(6),
    gait=torch.eye(3),
)
FRAME = MirroredLayout(
    gyro=AXIAL,
    gravity=POLAR,
    leg_error=ACTION_MIRROR,
    leg_speed=ACTION_MIRROR,
    action=ACTION_MIRROR,
    com_error=signs(1, -1),
    com_from_feet=swap(signs(1, -1)),
    sole_tilt=swap(signs(1, -1)),
)
OBSERVATION = MirroredLayout(context=CONTEXT.mirror, frame=FRAME.mirror, last=FRAME.mirror, mean=FRAME.mirror)
MEMORY = Layout(
    sequence=sequence.STATE.size,
    trim=gait.TRIM.size,
    velocity=3,  # m/s: the network's smoothed estimate for the pelvis
    sag=UPPER.stop - UPPER.start,  # rad
    action=len(ACTION_MIRROR),
    last=FRAME.size,
    mean=FRAME.size,
)


class Reference(NamedTuple):
    """A tick up to the network."""

    observation: Tensor  # (batch, OBSERVATION.size)
    targets: Tensor  # (batch, 29), rad, without the network's residual
    memory: Parts
    plan: gait.Plan
    agile: Tensor  # (batch, 1): true on one leg and in a jump, unless a shove has ended that
    on_its_way: Tensor  # (batch, 1): false once the reference has reached the goal


def observe(sensors: Sensors, goal: Tensor, old: Parts) -> Reference:
    """Moves the reference one tick toward the feasible command `goal`, and compares the robot with it."""
    last_error = FRAME.split(old["last"])["com_error"] / _COM_SCALE
    mean_error = FRAME.split(old["mean"])["com_error"] / _COM_SCALE
    imbalance = last_error + _FORESIGHT * (last_error - mean_error)
    state, on_its_way = sequence.advance(sequence.STATE.split(old["sequence"]), goal, old["velocity"], imbalance)
    old_trim = gait.TRIM.split(old["trim"])
    plan = gait.plan(state, old_trim, _LEAD)
    legs = solve_legs(plan.stance)
    pose = (_REST + state["offset"])[:, commands.POSE] + plan.arm_swing @ _SHOULDERS
    pose_error = pose - sensors.joint_pos[:, UPPER]
    sag = integrate_sag(old["sag"], pose_error)

    # The robot and its reference go through the kinematics together, which halves the graph.
    gravity = gravity_direction(sensors.base_quat)
    joint_pos = torch.cat([sensors.joint_pos, torch.cat([legs.angles, pose], 1)])
    down = torch.cat([gravity, gravity_in(plan.stance)])
    shape = shape_of(joint_pos)
    hands = hand_height(shape, joint_pos, down).reshape(2, -1, 1).amin(0)
    level = torch.cat([shape.com, shape.com - shape.feet, shape.soles], 1) @ level_axes(down)
    measured, planned = level.reshape(2, -1, 5, 2).unbind(0)
    share = (0.5 - 0.5 * SIDE * plan.stance.shifted)[:, :, None]

    com_error = (share * (measured - planned)[:, 1:3]).sum(1)
    leg_targets = legs.angles + legs.preload
    frame = FRAME.join(
        {
            "gyro": 0.7 * sensors.base_ang_vel,
            "gravity": 4 * (gravity + torch.tensor([0.0, 0.0, 1.0])),
            "leg_error": 4 * (sensors.joint_pos[:, LEGS] - leg_targets),
            "leg_speed": 0.25 * sensors.joint_vel[:, LEGS],
            "action": old["action"],
            "com_error": _COM_SCALE * (1 - 0.7 * state["gate"]) * com_error,
            "com_from_feet": 10 * (measured - planned)[:, 1:3].flatten(1),
            "sole_tilt": 6 * (measured - planned)[:, 3:].flatten(1),
        }
    )
    context = _context(goal, state, plan, legs.angles, pose, pose_error, old["velocity"])
    observation = OBSERVATION.join({"context": context, "frame": frame, "last": old["last"], "mean": old["mean"]})
    memory = old | {
        "sequence": sequence.STATE.join(state),
        "trim": gait.TRIM.join(trim.adjust(old_trim, plan, legs, planned[:, 0], hands, state["gate"])),
        "sag": sag,
        "last": frame,
        "mean": old["mean"] + _HISTORY_GAIN * (frame - old["mean"]),
    }
    agile = (state["weight"].abs() + state["jump"] > 0) & (state["gate"] <= 0)
    balancing = reflex.balance(plan.stance, com_error, mean_error, gravity, sensors.base_ang_vel)
    balancing = balancing.clamp(-_MAX_REFLEX, _MAX_REFLEX) * (agile & (plan.jump.lift <= 0))
    walking = state["gate"] * (1 - gait.timing(state["offset"]).run)
    damping = walking * _DAMPING * sensors.joint_vel[:, UPPER]
    targets = torch.cat([leg_targets + balancing, pose + sag - damping], 1)
    return Reference(observation.clamp(-MAX_OBSERVATION, MAX_OBSERVATION), targets, memory, plan, agile, on_its_way)


def act(reference: Reference, action: Tensor, velocity: Tensor) -> tuple[Tensor, Parts]:
    """Joint targets (batch, 29) and the next memory, from the network's action and its estimate of the velocity."""
    action = action.clamp(-MAX_ACTION, MAX_ACTION)
    targets = torch.cat([reference.targets[:, LEGS] + ACTION_SCALE * action, reference.targets[:, UPPER]], 1)
    old_velocity = reference.memory["velocity"]
    smoothed = old_velocity + _VELOCITY_GAIN * (velocity - old_velocity)
    return targets, reference.memory | {"action": action, "velocity": smoothed}


def integrate_sag(sag: Tensor, error: Tensor) -> Tensor:
    """The next offset of each servo's target that takes out its steady `error`. All are in rad."""
    return (sag + _INTEGRAL * DT * error.clamp(-_MAX_SAG / 2, _MAX_SAG / 2)).clamp(-_MAX_SAG, _MAX_SAG)


def _context(
    goal: Tensor, state: Parts, plan: gait.Plan, legs: Tensor, pose: Tensor, pose_error: Tensor, velocity: Tensor
) -> Tensor:
    """What the network is asked to do, scaled to about 1."""
    stance = plan.stance
    numbers = _REST + state["offset"]
    gate = state["gate"]
    clock = 2 * math.pi * state["phase"]
    jump_clock = 4 * math.pi * state["jump"] / gait.JUMP_TIME
    jump = [8 * plan.jump.rise, 1.5 * plan.jump.speed, 12 * plan.jump.lift, 1.5 * plan.jump.acceleration]
    base = torch.cat([gait.stride_velocity(numbers), state["offset"][:, commands.HEIGHT.start : commands.LEAN.stop]], 1)
    raised = stance.raised.sum(1, keepdim=True)
    one_leg = [2 * stance.shifted, 2 * stance.shifted.abs(), 6 * stance.roll, raised, raised * stance.shifted]
    return CONTEXT.join(
        {
            "base": base * torch.tensor([2.0, 3.0, 1.2, 8.0, 5.0]),
            "velocity_to_come": goal[:, commands.VELOCITY] - numbers[:, commands.VELOCITY],
            "clock": torch.cat([1.5 * gate * clock.sin(), 1.5 * gate * clock.cos(), gate], 1),
            "velocity": 2 * velocity,
            "pose": (pose - pose_error - _REST[commands.POSE])[:, _CARRIED] * torch.tensor([1.5, 4.0, 4.0] + [0.7] * 8),
            "pose_error": 4 * pose_error[:, _CARRIED],
            "legs": 1.2 * (legs - _DEFAULT_LEGS),
            "homes": state["homes"] * torch.tensor([8.0, 12.0, 4.0] * 2),
            "one_leg": torch.cat(one_leg, 1),
            "raised": 5 * stance.raised * stance.lift,
            "jump": torch.cat([*jump, jump_clock.sin(), 1 - jump_clock.cos()], 1),
            "gait": torch.cat([2 * gait.timing(numbers).run, 3 * stance.pitch, 2 * state["recovering"]], 1),
        }
    )
