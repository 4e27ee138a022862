"""The robot that a recipe names, with what training works out from its MJCF."""

from pathlib import Path

import mujoco
import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import ConfigError, suggest
from bfm_ros.model.bundle import Bundle
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.spec import Point
from bfm_ros.robot.state import States
from bfm_ros.train.columns import AXIAL, Columns, image_of, is_on_right
from bfm_ros.train.mjcf import Source
from bfm_ros.train.recipe import Recipe, changed, match

_ALIGNED = 0.95  # the cosine between a joint's axis and the mirror image of its partner's


class Robot:
    """Raises `ConfigError` if the recipe does not fit the robot."""

    def __init__(self, recipe: Recipe) -> None:
        self.model: Bundle | None = None  # that the recipe takes its robot from
        if isinstance(recipe.robot, str):
            self.model = Bundle(recipe.robot)
            spec = self.model.robot
            self.mjcf = self.model.mjcf
        else:
            spec = recipe.robot
            self._source = Source(Path(spec.mjcf))
            if self._source.joint_names != spec.joint_names:
                names = ", ".join(self._source.joint_names)
                raise ConfigError(f"the recipe's joints must be those of {spec.mjcf}, in its order: {names}")
            self.mjcf = self._source.write(spec.column("default"))
        if spec.heading_axis != (1, 0, 0) or spec.up_axis != (0, 0, 1):
            raise ConfigError("training needs a base whose x axis points forward and whose z axis points up")

        actions = match(recipe.actions, spec.joint_names, "actions")
        if missing := [name for name in spec.joint_names if name not in actions]:
            raise ConfigError(f"the recipe's actions leave out {', '.join(missing)}")
        self.actions = list(actions.values())
        joints = tuple(changed(joint, max_step=actions[joint.name].max_step) for joint in spec.joints)
        self.spec = changed(spec, mjcf="robot.xml", joints=joints)
        self.kinematics = Kinematics(self.spec, self.mjcf)
        self.standing = self.kinematics.standing(spec.column("default"))
        self.height = float(self.standing.base_pos[0, 2])  # m, of the base
        self.dt = 1 / recipe.control_rate  # s
        self.legs = list(self.kinematics.legs)  # joints
        self.upper_body = list(self.kinematics.upper_body)
        parts = self.kinematics.parts
        if not parts.feet:
            raise ConfigError("training needs a robot with feet: name them in its `feet` or its `parts`")
        links = {name: name for name in self.kinematics.link_names} | spec.link_aliases
        self.points = {name: Point(link=link) for name, link in links.items()} | parts.points  # as prompts name them
        self.foot_names = list(parts.feet)
        self.feet = [self.link(name, "feet") for name in parts.feet]  # links
        self.heaviest_link = int(self.kinematics.model.body_mass[1:].argmax())

        self._sides = recipe.mirror
        self.joints = self._joint_columns()
        second = [is_on_right(name, recipe.mirror) for name in spec.joint_names]
        self.is_second_side = np.array(second)
        # 1 for a joint on the first side or in the middle, and for one on the other side its sign in the mirror.
        self.side_signs: Array = np.where(second, self.joints.signs.numpy(), 1)

    def image(self, name: str) -> str:
        """The name of the same thing on the other side, or `name` itself."""
        return image_of(name, self._sides)

    def point(self, name: str, section: str) -> Point:
        """The point that the recipe's `section` names. Raises `ConfigError` if there is none."""
        if name not in self.points:
            raise ConfigError(f"the recipe's {section} has the unknown point '{name}'. {suggest(name, self.points)}")
        return self.points[name]

    def link(self, name: str, section: str) -> int:
        """The index of that point's link."""
        return self.kinematics.link_names.index(self.point(name, section).link)

    def at_rest(self, count: int) -> States:
        """`count` copies of the state in which the robot stands."""
        return self.standing[np.zeros(count, int)]

    def _joint_columns(self) -> Columns:
        """The joints' mirror follows from their axes, with every joint at its reference angle."""
        model = self.kinematics.model
        data = mujoco.MjData(model)
        data.qpos[3:7] = (1, 0, 0, 0)
        mujoco.mj_kinematics(model, data)
        names = self.spec.joint_names
        axes = dict(zip(names, data.xaxis[1:], strict=True))
        signs = []
        for name in names:
            image = self.image(name)
            alignment = axes[name] * AXIAL @ axes[image] if image in axes else 0
            if abs(alignment) < _ALIGNED:
                raise ConfigError(f"the recipe's mirror pairs {name} with {image}, which is not its mirror image")
            signs.append(float(np.sign(alignment)))
        return Columns(names, signs, [self.image(name) for name in names])
