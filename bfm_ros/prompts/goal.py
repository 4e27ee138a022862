"""Goal poses: joint angles by name, checked and turned into a state at rest on the floor."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import PromptError, suggest
from bfm_ros.model.bundle import Bundle
from bfm_ros.prompts.permits import IN_PLACE, Permits
from bfm_ros.robot.quantities import Quantities
from bfm_ros.robot.spec import Joint, RobotSpec
from bfm_ros.robot.state import States

_ROUNDING = 1e-3  # rad by which a limit that was typed or stored as float32 may be off
_BEYOND = 0.15  # rad outside the buffer's range at which a joint counts as out of reach
_RANGE_SAMPLE = 8192  # buffer states that are enough to tell that range
_JOINT_SCALE = 0.2  # rad
_HEIGHT_SCALE = 0.1  # m


@dataclass(frozen=True, eq=False)
class Goal:
    """A checked goal pose. Calling it scores states."""

    state: States  # upright, with its lowest foot on the floor
    warning: str
    joint_names: Sequence[str]  # the robot's
    named: Array  # for each joint, whether the goal gave its angle
    upright: bool = True  # false for a model that chooses how the pelvis lies, so that `state`'s height says nothing
    permits: Permits = IN_PLACE  # a pose asks neither to travel nor to jump

    def __call__(self, quantities: Quantities) -> Array:
        """1 for holding the pose exactly, and 1/e for being 0.2 rad RMS or 10 cm of height off."""
        states = quantities.states
        joints = np.square((states.joint_pos - self.state.joint_pos) / _JOINT_SCALE).mean(1)
        height = np.square((states.base_pos[:, 2] - self.state.base_pos[0, 2]) / _HEIGHT_SCALE)
        return np.exp(-joints - self.upright * height)


def goal_from_joints(names: Sequence[str], angles: Sequence[float], bundle: Bundle) -> Goal:
    """Raises `PromptError`, naming the joint, if one is unknown, repeated or beyond its limits."""
    robot = bundle.robot
    poses = full_poses("goal", names, [angles], robot)
    given = {name.strip().lower() for name in names}
    return Goal(
        state=bundle.kinematics.standing(poses[0]),
        warning=reach_warning(poses, robot, bundle.buffer),
        joint_names=robot.joint_names,
        named=np.array([name.lower() in given for name in robot.joint_names]),
        upright=not bundle.floor.any(),
    )


def full_poses(kind: str, names: Sequence[str], rows: Sequence[Sequence[float]], robot: RobotSpec) -> Array:
    """Each row of angles for `names` as a pose of the whole robot. Joints that are left out take the default pose."""
    for number, row in enumerate(rows):
        if len(row) != len(names):
            where = f" at waypoint {number}" if len(rows) > 1 else ""
            raise PromptError(f"the {kind} has {len(names)} joint names but {len(row)} positions{where}")
    if not names:
        raise PromptError(f"the {kind} names no joint")
    indices = {name.lower(): index for index, name in enumerate(robot.joint_names)}
    poses = np.tile(robot.column("default"), (len(rows), 1))
    seen = set()
    for name, angles in zip(names, np.array(rows, float).T, strict=True):
        if (index := indices.get(name.strip().lower())) is None:
            raise PromptError(f"unknown joint '{name:.80}'. {suggest(name[:80], robot.joint_names)}")
        if index in seen:
            raise PromptError(f"the {kind} names {name} twice")
        for extreme in (angles.max(), angles.min()):
            _check_angle(robot.joints[index], extreme)
        poses[:, index] = angles
        seen.add(index)
    return poses


def reach_warning(poses: Array, robot: RobotSpec, buffer: States) -> str:
    """Names the joints that any of `poses` (poses, joints) takes well outside the buffer's range."""
    known = buffer.joint_pos[:: max(1, len(buffer) // _RANGE_SAMPLE)]
    low = known.min(0)
    high = known.max(0)
    beyond = np.flatnonzero((poses.min(0) < low - _BEYOND) | (poses.max(0) > high + _BEYOND))
    ranges = ", ".join(f"{robot.joint_names[i]} {low[i]:.2f} to {high[i]:.2f}" for i in beyond)
    return ranges and f"only partly reachable: the model covers {ranges}"


def _check_angle(joint: Joint, angle: float) -> None:
    if not math.isfinite(angle):
        raise PromptError(f"the angle for {joint.name} is {angle}")
    if not joint.lower - _ROUNDING <= angle <= joint.upper + _ROUNDING:
        degrees = ". Angles are in radians, not degrees" if abs(angle) > math.pi else ""
        raise PromptError(f"{joint.name} = {angle:g} is beyond its limits, {joint.lower:g} to {joint.upper:g}{degrees}")
