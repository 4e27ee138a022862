"""What a maker's MJCF says of its robot, with a guess wherever it is silent."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import ConfigError
from bfm_ros.robot.guess import guess_parts
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.spec import Guards, Joint, Point, RobotSpec
from bfm_ros.robot.state import States
from bfm_ros.train.columns import AXIAL, POLAR, WORD, image_of
from bfm_ros.train.legs import Legs
from bfm_ros.train.mjcf import Source
from bfm_ros.train.recipe import changed

GRAVITY = 9.81  # m/s^2
BIPED = 2  # feet

_TIMESTEP = 0.005  # s
_STANDING_KEYS = ("home", "stand", "standing", "knees_bent", "default", "init")
_MAX_TRAVEL = math.pi  # rad to either side, for a joint with wider limits or none
_MAX_SPEED = 30.0  # rad/s
_SATURATION = 0.67  # rad of error at which a servo with our gains reaches its effort limit
_DAMPING_TIME = 1 / 30  # s; kd over kp
_LEVER = 0.2  # of the robot's extent, at which a motor with no stated limit holds its weight
_ARMATURE = 4e-4  # kg m^2 for each N m of a motor, as quasi-direct drives have
_FOOT_BAND = 0.2  # of the robot's height; a limb that reaches so near its lowest point is a leg
_SOLE = 0.004  # m above a foot's lowest point, up to which its shapes are its sole
_SYMMETRIC = 0.03  # of the robot's height by which a joint may be off its partner's mirror image
_ALIGNED = 0.95  # the cosine between their axes
_STRAIGHT = 0.975  # of the legs' reach; above it they cannot push
_BENT = (0.94, 0.77)  # of their reach, in the default pose of a biped and of any other robot
_NUDGE = 0.05  # rad
_ITERATIONS = 60
_ROWS = {1: [""], 2: ["front_", "rear_"], 3: ["front_", "middle_", "rear_"]}  # by the feet on one side


class Survey:
    """Raises `ConfigError` if the file holds no robot that can be trained."""

    robot: RobotSpec  # its `mjcf` is the maker's file
    mirror: dict[str, str]
    mass: float  # kg
    kinematics: Kinematics
    guesses: dict[str, list[str]]  # by the key of the robot's description that they are about
    missing: list[str]  # what the file does not say

    def __init__(self, path: Path) -> None:
        self._source = source = Source(path)
        self.guesses = {"joints": [], "parts": []}
        self.missing = [] if source.is_free else ["a free joint, so the first body is taken for the base"]
        self.mass = float(source.model.body_subtreemass[source.base])
        self.robot = RobotSpec(
            name=source.name,
            mjcf=str(path),
            timestep=_TIMESTEP,
            joints=self._joints(),
            heading_axis=(1, 0, 0),
            up_axis=(0, 0, 1),
            guards=Guards(max_tilt=None, fall_height=None),
        )
        self._load()
        self._images, signs = self._mirror_images()
        self._find_parts()
        self._bend_straight_legs()
        default = self.robot.column("default")
        on_right = self._sides < self._sides[self._images]
        self._set_default(np.where(on_right, signs * default[self._images], default))
        self._find_parts()
        self.mirror = self._mirror_words()
        size = self.kinematics.parts.size
        self.robot = changed(self.robot, guards=Guards(max_tilt=1, fall_height=round(0.38 * size, 2)))
        self.guesses["parts"].append("the feet are the ends of the limbs that reach lowest")
        if self.kinematics.parts.palms:
            self.guesses["parts"].append("a palm is at the centre of mass of its arm's last link")

    def _load(self) -> None:
        self.kinematics = Kinematics(self.robot, self._source.write(self.robot.column("default")))

    def _set_default(self, pose: Array) -> None:
        pose = pose.round(3).clip(self.robot.column("lower"), self.robot.column("upper")) + 0.0  # and no -0.0
        joints = (changed(joint, default=angle) for joint, angle in zip(self.robot.joints, pose.tolist(), strict=True))
        self.robot = changed(self.robot, joints=tuple(joints))
        self._load()

    def _joints(self) -> tuple[Joint, ...]:
        model = self._source.model
        keys = [model.key(index) for index in range(model.nkey)]
        key = next((key for name in _STANDING_KEYS for key in keys if key.name.lower() == name), None)
        key = key or next(iter(keys), None)
        if key:
            self.guesses["joints"].append(f"the default pose is the keyframe '{key.name}'")
        else:
            self.missing.append("a keyframe, so the default pose starts from the joints' reference angles")
        data = mujoco.MjData(model)
        mujoco.mj_kinematics(model, data)
        extent = 1.3 * np.linalg.norm(np.ptp(data.xipos[self._source.bodies], axis=0))  # m, from end to end, about
        lacking: dict[str, list[str]] = {}
        joints = []
        for joint in map(model.joint, self._source.joints):
            default = float((key.qpos if key else model.qpos0)[joint.qposadr[0]])
            found = self._drive(joint.id) | {"armature": float(joint.armature[0]) or None}
            found["limits"] = float(np.ptp(joint.range)) if joint.limited[0] else None
            for name in (name for name, value in found.items() if value is None):
                lacking.setdefault(name, []).append(joint.name)
            lower, upper = joint.range if joint.limited[0] else (-math.inf, math.inf)
            if upper - lower > 2 * _MAX_TRAVEL:
                lower, upper = max(lower, default - _MAX_TRAVEL), min(upper, default + _MAX_TRAVEL)
            effort = found["effort_limit"] or _figures(_LEVER * extent * GRAVITY * self.mass)
            kp = found["kp"] or effort / _SATURATION
            numbers = {"lower": lower, "upper": upper, "default": min(max(default, lower), upper)}
            numbers |= {"effort_limit": effort, "armature": found["armature"] or _figures(_ARMATURE * effort)}
            numbers |= {"kp": _figures(kp), "kd": _figures(found["kd"] or _DAMPING_TIME * kp)}
            joints.append(Joint(name=joint.name, max_speed=_MAX_SPEED, max_step=0.5, **numbers))
        self._report(lacking, len(joints))
        return tuple(joints)

    def _drive(self, joint: int) -> dict[str, Any]:
        """The `effort_limit`, `kp` and `kd` that the file gives a joint. Each is None if it does not."""
        model = self._source.model
        rows = (model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT) & (model.actuator_trnid[:, 0] == joint)
        if model.nu and not rows.any():
            raise ConfigError(f"training drives every joint, and no actuator drives {model.joint(joint).name} directly")
        limits = [model.jnt_actfrcrange[joint, 1]] if model.jnt_actfrclimited[joint] else []
        kp = kd = 0.0
        for actuator in map(model.actuator, np.flatnonzero(rows)):
            gear = abs(actuator.gear[0])
            if actuator.forcelimited[0]:
                limits.append(gear * actuator.forcerange[1])
            if actuator.biastype == mujoco.mjtBias.mjBIAS_AFFINE:
                kp -= gear**2 * actuator.biasprm[1]
                kd -= gear**2 * actuator.biasprm[2]
            elif actuator.ctrllimited[0]:
                limits.append(gear * actuator.gainprm[0] * actuator.ctrlrange[1])
        return {"effort_limit": float(min(limits, default=0)) or None, "kp": kp or None, "kd": kd or None}

    def _report(self, lacking: dict[str, list[str]], joints: int) -> None:
        remedies = {
            "limits": "they are half a turn to either side",
            "effort_limit": "it follows from the robot's weight and size",
            "kp": f"it is the effort limit over {_SATURATION} rad",
            "kd": f"it is kp / {1 / _DAMPING_TIME:g}",
            "armature": "it follows from the effort limit",
        }
        for name, names in lacking.items():
            which = "any joint" if len(names) == joints else ", ".join(names)
            self.missing.append(f"the {name} of {which}, so {remedies[name]}")
        self.missing.append(f"the max_speed of any joint, which MJCF cannot hold, so it is {_MAX_SPEED:g} rad/s")
        if len(lacking.get("kp", ())) < joints:
            self.guesses["joints"].append("the gains of the file's servos are those that the real robot will have")

    def _height(self) -> float:
        return float(np.ptp(self._centres()[:, 2]))

    def _centres(self) -> Array:
        """(spheres, 3): the collision spheres in the default pose, with the base at the origin."""
        kinematics = self.kinematics
        if not len(kinematics.spheres.radii):
            raise ConfigError(f"the robot in {self.robot.mjcf} has no shape that collides, so it cannot stand")
        state = kinematics.standing(self.robot.column("default"))
        state.base_pos[:] = 0
        return kinematics.spheres.positions(kinematics.frames(state))[0]

    def _mirror_images(self) -> tuple[Array, Array]:
        """For each joint, the index of its mirror image, and its sign there."""
        model = self.kinematics.model
        data = mujoco.MjData(model)
        mujoco.mj_kinematics(model, data)
        self._sides = data.xanchor[1:, 1].copy()
        alignment = data.xaxis[1:] * AXIAL @ data.xaxis[1:].T
        offsets = (data.xanchor[1:] * POLAR)[:, None] - data.xanchor[1:]
        distance = np.linalg.norm(offsets, axis=2)
        distance[np.abs(alignment) < _ALIGNED] = np.inf
        tolerance = _SYMMETRIC * self._height()
        for joint in np.flatnonzero((distance.min(1) > tolerance) & np.isfinite(distance.diagonal())):
            # A neck's hinge may be anywhere along its axis.
            distance[joint, joint] = np.linalg.norm(np.cross(offsets[joint, joint], data.xaxis[1 + joint]))
        images = distance.argmin(1)
        if odd := [*np.array(self.robot.joint_names)[distance.min(1) > tolerance]]:
            raise ConfigError(
                f"no joint is the mirror image of {', '.join(odd)}. Training needs a robot that is the same on its "
                "left and right with every joint at 0, and whose base has x forward and z up"
            )
        return images, np.sign(alignment[np.arange(len(images)), images])

    def _mirror_words(self) -> dict[str, str]:
        images = self._images
        names = self.robot.joint_names
        words = {"left": "right"}
        for joint in np.flatnonzero(self._sides > self._sides[images]):
            pairs = zip(WORD.findall(names[joint]), WORD.findall(names[images[joint]]), strict=False)
            words |= {left: right for left, right in pairs if left != right}
        for name, image in zip(names, images, strict=True):
            if image_of(name, words) != names[image]:
                raise ConfigError(f"name {name} and {names[image]} alike, but for one word that tells left from right")
        return words

    def _find_parts(self) -> None:
        kinematics = self.kinematics
        spheres = kinematics.spheres
        centres = self._centres()
        bottoms = centres[:, 2] - spheres.radii
        jointed = kinematics.model.jnt_bodyid[1:] - 1
        carriers = {link for end in jointed for link in kinematics.chain(end)[1:]}
        feet = []
        hands = []
        for end in sorted({*jointed} - carriers):
            rows = np.flatnonzero([end in kinematics.chain(link) for link in spheres.links])
            if len(rows) and bottoms[rows].min() < bottoms.min() + _FOOT_BAND * self._height():
                feet.append(rows[bottoms[rows].argmin()])
            elif np.any((jointed == end) & (jointed[self._images] != end)):
                hands.append(end)
        sides = {
            side: [row for row in feet if sign * centres[row, 1] > 0] for side, sign in (("left", 1), ("right", -1))
        }
        if not feet or not len(sides["left"]) == len(sides["right"]) == len(feet) / 2:
            raise ConfigError(
                f"found {len(feet)} feet in {self.robot.mjcf}, and training needs them in pairs. The last link of each "
                "leg needs a shape that collides, and the keyframe must stand on them"
            )
        points = {}
        for side, rows_of_side in sides.items():
            prefixes = _ROWS.get(len(rows_of_side)) or [f"row_{row + 1}_" for row in range(len(rows_of_side))]
            for prefix, row in zip(prefixes, sorted(rows_of_side, key=lambda row: -centres[row, 0]), strict=True):
                sole = (spheres.links == spheres.links[row]) & (bottoms < bottoms[row] + _SOLE)
                points[f"{prefix}{side}_foot"] = self._foot(f"{prefix}{side}_foot", spheres.links[row], centres[sole])

        aliases = self._aliases(hands)
        draft = changed(self.robot, feet=tuple(point.link for point in points.values()), link_aliases=aliases)
        parts = changed(guess_parts(draft, kinematics.model), feet=points)
        self.robot = changed(self.robot, parts=parts, link_aliases=aliases)
        self._load()

    def _foot(self, name: str, link: int, sole: Array) -> Point:
        """The middle of the points `sole`. A link that has the foot's name already means its origin in prompts."""
        kinematics = self.kinematics
        if kinematics.link_names[link].lower() == name:
            return Point(link=kinematics.link_names[link])
        state = kinematics.standing(self.robot.column("default"))
        state.base_pos[:] = 0
        frames = kinematics.frames(state)
        offset = (sole.mean(0) - frames.positions[0, link]) @ frames.rotations[0, link]
        return Point(link=kinematics.link_names[link], offset=(offset.round(4) + 0.0).tolist())

    def _aliases(self, ends: Sequence[int]) -> dict[str, str]:
        """The hands, if two limbs that are no legs end on either side, and the torso that carries both."""
        kinematics = self.kinematics
        names = kinematics.link_names
        sideways = kinematics.frames(kinematics.standing(self.robot.column("default"))).positions[0, :, 1]
        hands = sorted(ends, key=sideways.item)
        if len(hands) != 2:
            return {}
        right, left = hands
        torso = next(link for link in kinematics.chain(left) if link in kinematics.chain(right))
        aliases = {"left_hand": names[left], "right_hand": names[right], "torso": names[torso]}
        return {alias: alias if alias in names else link for alias, link in aliases.items()}

    def _bend_straight_legs(self) -> None:
        """Puts each foot under its hip. Where their limits allow, a biped's knees point forward, and others' back."""
        kinematics = self.kinematics
        robot = self.robot
        default = robot.column("default")
        legs = Legs(kinematics, default)
        state = kinematics.standing(default)
        frames = kinematics.frames(state)
        targets = legs.feet(frames)
        height = state.base_pos[0, 2] - targets[0, :, 2].mean()
        targets[0, :, 0] = legs.hinges(frames)[0][0, [joints[0] for joints in legs.joints], 0]

        middle = (robot.column("lower") + robot.column("upper")) / 2
        depths = np.linspace(0.5, 1.6, 111) * height
        solutions = []
        for nudge in (_NUDGE, -_NUDGE):  # out of the singular pose, to either side
            tries = state[np.zeros(len(depths), int)]
            tries.joint_pos[:, kinematics.legs] += (0.2 * (middle - default) + nudge)[kinematics.legs]
            tries.base_pos[:, 2] += depths - height
            reached = legs.reach(tries, targets.repeat(len(depths), 0), _ITERATIONS) < 0.002 * height
            reach = depths[reached].max(initial=height)
            bent = _BENT[len(kinematics.feet) > BIPED]
            solutions.append(tries[np.abs(depths - bent * reach).argmin(keepdims=True)])
        if height > _STRAIGHT * reach or not self._source.model.nkey:
            ahead = legs.hinges(kinematics.frames(States.concatenate(solutions)))[0][:, legs.joints[0], 0].sum(1)
            best = ahead.argmax() if len(kinematics.feet) == BIPED else ahead.argmin()
            self._set_default(solutions[best].joint_pos[0])
            self.guesses["joints"].append(f"the default pose has the legs bent to {100 * bent:.0f} % of their reach")


def _figures(value: float) -> float:
    return float(f"{value:.3g}")
