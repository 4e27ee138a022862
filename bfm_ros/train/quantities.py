"""The physical quantities that a model's features are made of, in torch, so that they export and run on a GPU."""

import numpy as np
import torch
from torch import Tensor, nn

from bfm_ros.errors import ConfigError
from bfm_ros.robot.state import States
from bfm_ros.train.columns import AXIAL, POLAR, Columns
from bfm_ros.train.recipe import Recipe, match
from bfm_ros.train.robot import Robot
from bfm_ros.train.tensors import constant

# Every robot's first quantities. `stepping` goes from 0 to 1 as the feet move, `lift` is the height of the highest
# foot, and `bounce` is the base's vertical speed without its sign.
VX, VY, VZ, WX, WY, WZ, HEIGHT, GRAVITY_X, GRAVITY_Y, GRAVITY_Z, STEPPING, LIFT, BOUNCE = range(13)
SPIN = slice(WX, WZ + 1)
GRAVITY = slice(GRAVITY_X, GRAVITY_Z + 1)
TRAVEL = [VX, VY, WZ]
COMMAND = [VX, VY, WZ, HEIGHT]  # what GDSF chooses
RATES = [VX, VY, VZ, WX, WY, WZ, BOUNCE]  # those that say how the base moves, and not how the robot is posed

_BASE_FIELDS = ("base_pos", "base_quat", "base_lin_vel", "base_ang_vel")
FIELDS = ("joint_pos", "joint_vel", *_BASE_FIELDS, "link_pos", "link_quat", "link_lin_vel", "link_ang_vel")

_STEPPING_SPEED = 0.3  # m/s of the feet at which `stepping` is 1 - 1/e
_CHUNK = 8192  # states


def gravity(quat: Tensor) -> Tensor:
    """The direction of gravity (batch, 3) in the frame that `quat` (batch, 4) orients."""
    w, x, y, z = quat.unbind(1)
    return torch.stack([2 * (w * y - x * z), -2 * (w * x + y * z), 2 * (x * x + y * y) - 1], 1)


def rotate(quats: Tensor, vectors: Tensor) -> Tensor:
    """`vectors` (n, 3), each turned by its own of `quats` (batch, n, 4)."""
    axes = quats[..., 1:]
    twice = 2 * torch.cross(axes, vectors + 0 * axes, 2)
    return vectors + quats[..., :1] * twice + torch.cross(axes, twice, 2)


def heading(quat: Tensor) -> tuple[Tensor, Tensor]:
    """The cosine and sine (batch,) of the base's heading. It comes from the left axis, which stays level in a bow."""
    w, x, y, z = quat.unbind(1)
    cos = 1 - 2 * (x * x + z * z)
    sin = 2 * (w * z - x * y)
    length = (cos * cos + sin * sin).sqrt().clamp(min=1e-6)
    return cos / length, sin / length


class QuantityReader(nn.Module):
    """Reads, in this order: the base's quantities, each joint's `pos`, each one's `vel`, the `speed` without a sign of
    each joint of the upper body, and the coordinates of the points that the recipe's features name.

    Points are ahead of the base, to its left, and above the floor. Units are SI.
    """

    def __init__(self, recipe: Recipe, robot: Robot) -> None:
        super().__init__()
        self.robot = robot
        joints = robot.joints
        fixed = Columns.join(
            Columns.vector("base.v", POLAR),
            Columns.vector("base.w", AXIAL),
            Columns(["base.z"]),
            Columns.vector("gravity.", POLAR),
            Columns(["stepping", "lift", "bounce"]),
            joints.renamed("{}.pos"),
            joints.renamed("{}.vel"),
            joints.select([joints.names[joint] for joint in robot.upper_body]).renamed("{}.speed", signed=False),
        )
        groups = {name: [name] for name in robot.points} | {name: list(x) for name, x in recipe.points.items()}
        coordinates = [f"{name}.{axis}" for name in groups for axis in "xyz" if f"{name}.{axis}" not in fixed.names]
        self.features = match(recipe.features, fixed.names + coordinates, "features")
        chosen = [name for name in coordinates if name in self.features]
        images = [robot.image(name) for name in chosen]
        feet = [f"{name}.z" for name in robot.foot_names]
        places = [f"{name}.{axis}" for name in robot.foot_names for axis in "xy"]
        if missing := [name for name in (*fixed.names, *feet, *places, *images) if name not in self.features]:
            raise ConfigError(f"the recipe's features leave out {', '.join(missing)}")
        signs = [POLAR["xyz".index(name[-1])] for name in chosen]
        self.columns = Columns.join(fixed, Columns(chosen, signs, images))

        names = self.columns.names
        self.joint_pos = slice(BOUNCE + 1, BOUNCE + 1 + len(joints))
        self.joint_vel = slice(self.joint_pos.stop, self.joint_pos.stop + len(joints))
        self.joint_speed = slice(self.joint_vel.stop, len(fixed))
        self.foot_heights = constant([names.index(name) for name in feet], torch.long)
        self.foot_places = constant([names.index(name) for name in places], torch.long)  # forward and left in turn
        self.heights = constant([names.index(name) for name in chosen if name.endswith(".z")], torch.long)
        members = {name: groups[name[:-2]] for name in chosen}  # the points that each coordinate is the mean of
        below = {link for foot in robot.feet for link in robot.kinematics.chain(foot)}
        upper = [name for name in chosen if below.isdisjoint(robot.link(x, "points") for x in members[name])]
        upper += [f"{joints.names[joint]}.{part}" for joint in robot.upper_body for part in ("pos", "vel", "speed")]
        self.of_upper_body = constant(np.isin(names, upper), torch.bool)

        points = list(dict.fromkeys([*robot.foot_names, *(point for group in members.values() for point in group)]))
        self.feet = slice(len(feet))  # of the points
        self._links = constant([robot.link(point, "points") for point in points], torch.long)
        self._offsets = constant([robot.points[point].offset for point in points])
        self._upper_body = constant(robot.upper_body, torch.long)
        picks = np.zeros((3, len(points), len(chosen)))
        for column, (name, group) in enumerate(members.items()):
            picks["xyz".index(name[-1]), [points.index(point) for point in group], column] = 1 / len(group)
        self._picks = constant(picks.reshape(-1, len(chosen)))
        self.rest = constant(self.of_states(robot.standing)[0])

    def locate(self, link_pos: Tensor, link_quat: Tensor) -> Tensor:
        """(batch, points, 3): where the points that it reads are in the world, from every link's pose."""
        return link_pos[:, self._links] + rotate(link_quat[:, self._links], self._offsets)

    def forward(self, qpos: Tensor, qvel: Tensor, points: Tensor, foot_vel: Tensor) -> Tensor:
        """(batch, quantities), from what `locate` gives and the feet's velocities (batch, feet, 3) in the world."""
        cos, sin = heading(qpos[:, 3:7])
        down = gravity(qpos[:, 3:7])
        x, y, z = points.unbind(2)
        base = [
            cos * qvel[:, 0] + sin * qvel[:, 1],
            cos * qvel[:, 1] - sin * qvel[:, 0],
            qvel[:, 2],
            qvel[:, 3],
            qvel[:, 4],
            -(down * qvel[:, 3:6]).sum(1),
            qpos[:, 2],
            *down.unbind(1),
            1 - (-foot_vel.square().sum((1, 2)) / _STEPPING_SPEED**2).exp(),
            z[:, self.feet].amax(1),
            qvel[:, 2].abs(),
        ]
        x = x - qpos[:, 0:1]
        y = y - qpos[:, 1:2]
        places = torch.cat([cos[:, None] * x + sin[:, None] * y, cos[:, None] * y - sin[:, None] * x, z], 1)
        joints = [qpos[:, 7:], qvel[:, 6:]]
        if self.robot.upper_body:
            joints.append(qvel[:, 6:][:, self._upper_body].abs())
        return torch.cat([torch.stack(base, 1), *joints, places @ self._picks], 1)

    def of_fields(self, *fields: Tensor) -> Tensor:
        """The same from a state's `FIELDS`, as a bundle's encoder is given them."""
        joint_pos, joint_vel, base_pos, base_quat, base_lin_vel, base_ang_vel = fields[:6]
        link_pos, link_quat, link_lin_vel, link_ang_vel = fields[6:]
        qpos = torch.cat([base_pos, base_quat, joint_pos], 1)
        qvel = torch.cat([base_lin_vel, base_ang_vel, joint_vel], 1)
        points = self.locate(link_pos, link_quat)
        feet = self._links[self.feet]
        turning = torch.cross(link_ang_vel[:, feet], points[:, self.feet] - link_pos[:, feet], 2)
        return self(qpos, qvel, points, link_lin_vel[:, feet] + turning)

    def of_states(self, states: States) -> Tensor:
        """The same by forward kinematics, on the CPU."""
        chunks = (states[start : start + _CHUNK] for start in range(0, len(states), _CHUNK))
        fields = (self.robot.kinematics.fields(chunk, FIELDS).values() for chunk in chunks)
        empty = torch.empty(0, len(self.columns))
        return torch.cat([empty, *(self.of_fields(*map(torch.from_numpy, values)) for values in fields)])
