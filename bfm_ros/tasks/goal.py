"""Goal poses: joint angles by name, checked and turned into a state at rest on the floor."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bfm_ros.errors import PromptError, suggest
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.spec import Joint
from bfm_ros.robot.state import States

_ROUNDING = 1e-3  # rad by which a limit that was typed or stored as float32 may be off
_BEYOND = 0.15  # rad outside the buffer's range at which a joint counts as out of reach


@dataclass(frozen=True)
class Goal:
    state: States
    warning: str = ""


def goal_from_joints(names: Sequence[str], angles: Sequence[float], kinematics: Kinematics, buffer: States) -> Goal:
    """Joints that are left out take the default pose."""
    robot = kinematics.robot
    if len(names) != len(angles):
        raise PromptError(f"the goal has {len(names)} joint names but {len(angles)} positions")
    if not names:
        raise PromptError("the goal names no joint")
    indices = {name.lower(): index for index, name in enumerate(robot.joint_names)}
    pose, seen = robot.column("default"), set()
    for name, angle in zip(names, angles, strict=True):
        if (index := indices.get(name.strip().lower())) is None:
            raise PromptError(f"unknown joint '{name:.80}'. {suggest(name[:80], robot.joint_names)}")
        if index in seen:
            raise PromptError(f"the goal names {name} twice")
        _check_angle(robot.joints[index], angle)
        pose[index] = angle
        seen.add(index)

    low, high = buffer.joint_pos.min(0), buffer.joint_pos.max(0)
    beyond = np.flatnonzero((pose < low - _BEYOND) | (pose > high + _BEYOND))
    ranges = ", ".join(f"{robot.joint_names[i]} {low[i]:.2f} to {high[i]:.2f}" for i in beyond)
    return Goal(kinematics.standing(pose), ranges and f"only partly reachable: the model covers {ranges}")


def _check_angle(joint: Joint, angle: float) -> None:
    if not math.isfinite(angle):
        raise PromptError(f"the goal for {joint.name} is {angle}")
    if not joint.lower - _ROUNDING <= angle <= joint.upper + _ROUNDING:
        degrees = ". Angles are in radians, not degrees" if abs(angle) > math.pi else ""
        raise PromptError(f"{joint.name} = {angle:g} is beyond its limits, {joint.lower:g} to {joint.upper:g}{degrees}")
