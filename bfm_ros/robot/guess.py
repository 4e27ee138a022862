"""A guess at the parts of a robot whose description declares none. Whoever writes a bundle stores it there."""

import mujoco
import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.robot.points import Frames, Spheres
from bfm_ros.robot.spec import Palm, Parts, Point, RobotSpec, Vector3

_MIN_SIZE = 0.01  # m, for a base that lies on the floor


def guess_parts(robot: RobotSpec, model: mujoco.MjModel) -> Parts:
    """From the robot's `feet`, and from its `link_aliases` named `torso`, `left_hand` and `right_hand`.

    A joint that carries several limbs is the waist's. A limb is a leg if it ends in a foot, the neck if the robot has
    hands and it has none, and else an arm. The head is the centre of the torso's highest collision shape. A palm is its
    hand's centre of mass, and faces the body's midline when every joint is at 0.
    """
    aliases = robot.link_aliases
    rotations = _frames(robot, model, np.zeros(len(robot.joints))).rotations[0]
    palms = {}
    for side, inward in (("left", -1.0), ("right", 1.0)):
        if f"{side}_hand" in aliases:
            hand = model.body(aliases[f"{side}_hand"])
            facing = _nearest_axis(inward * rotations[hand.id - 1, 1])
            pointing = _nearest_axis(hand.ipos * np.equal(facing, 0))
            palms[f"{side}_palm"] = Palm(link=hand.name, offset=hand.ipos, facing=facing, pointing=pointing)

    head = None
    if "torso" in aliases:
        torso = model.body(aliases["torso"])
        shapes = model.geom_pos[(model.geom_bodyid == torso.id) & (model.geom_contype > 0)]
        if len(shapes):
            head = Point(link=torso.name, offset=shapes[np.argmax(shapes @ rotations[torso.id - 1, 2])])

    waist, limbs = _waist_and_limbs(model)
    in_legs = {name for foot in robot.feet for name in _joints_to(model, model.body(foot).id)}
    in_arms = {name for palm in palms.values() for name in _joints_to(model, model.body(palm.link).id)}
    legs = [limb for limb in limbs if in_legs.intersection(limb)]
    arms = [limb for limb in limbs if limb not in legs and (in_arms.intersection(limb) or not palms)]
    neck = [name for limb in limbs if limb not in legs + arms for name in limb]

    soles = Spheres(model, [model.body(foot).id - 1 for foot in robot.feet])
    heights = soles.heights(_frames(robot, model, robot.column("default")))
    size = max(_MIN_SIZE, round(float(-heights.min() if heights.size else model.qpos0[2]), 2))
    alias_of = {link: alias for alias, link in aliases.items()}
    feet = {alias_of.get(link, link): Point(link=link) for link in robot.feet}
    groups = {"legs": legs, "arms": arms, "waist": waist, "neck": neck}
    return Parts.model_validate({"size": size, **groups, "feet": feet, "palms": palms, "head": head})


def _waist_and_limbs(model: mujoco.MjModel) -> tuple[list[str], list[list[str]]]:
    """The joints that are on the way to several limbs' ends, and each limb's own joints."""
    paths = [_joints_to(model, body) for body in np.unique(model.jnt_bodyid[1:])]
    carriers = {name for path in paths for name in path[:-1]}
    to_ends = [path for path in paths if path[-1] not in carriers]
    names = [model.joint(index).name for index in range(1, model.njnt)]
    waist = [name for name in names if sum(name in path for path in to_ends) > 1]
    return waist, [[name for name in path if name not in waist] for path in to_ends]


def _joints_to(model: mujoco.MjModel, body: int) -> list[str]:
    """The joints from the base to a body."""
    own = [model.joint(index).name for index in np.flatnonzero(model.jnt_bodyid == body) if index]
    return [*_joints_to(model, model.body_parentid[body]), *own] if body else []


def _frames(robot: RobotSpec, model: mujoco.MjModel, joint_pos: Array) -> Frames:
    """With the base upright at the origin, facing +x."""
    data = mujoco.MjData(model)
    data.qpos[:3] = 0
    mujoco.mju_mat2Quat(data.qpos[3:7], robot.base_axes.ravel())
    data.qpos[7:] = joint_pos
    mujoco.mj_kinematics(model, data)
    return Frames(data.xpos[None, 1:].copy(), data.xmat.reshape(1, -1, 3, 3)[:, 1:].copy())


def _nearest_axis(vector: Array) -> Vector3:
    x, y, z = np.where(np.arange(3) == np.abs(vector).argmax(), np.sign(vector), 0.0)
    return x, y, z
