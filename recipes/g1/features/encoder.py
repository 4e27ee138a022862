"""The encoder B: a physical state to features.

It reads physical quantities from the state, spreads each over radial basis functions, and projects those onto the
directions that commands steer most. That projection is learned; see `successor.py`.
"""

import torch
from torch import Tensor, nn

from bfm_ros.g1.spec import ARMS, G1, LEGS, MJCF
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.train.tensors import as_tensor
from recipes.g1.controller.body import gravity_direction
from recipes.g1.controller.layout import Layout

FIELDS = ("joint_pos", "base_pos", "base_quat", "base_lin_vel", "base_ang_vel", "link_pos")
KINEMATICS = Kinematics(G1, MJCF)
BASIS_SIZE = 16  # functions for each quantity
WIDTH = 1.5  # of each, in units of their spacing

# How much of the features' capacity each quantity deserves. Places are in m from the pelvis, with z from the floor.
_IMPORTANCE = {
    "velocity": [3.0] * 3,  # forward, leftward and turning, with more room for slow ones
    "moving": [1.5],  # 0 at rest, and 1 at any speed that needs steps
    "bouncing": [2.0],  # 1 in most of a jump
    "pelvis": [4.0, 2.0, 0.5],  # its height, pitch and roll
    "waist": [1.5] * 3,
    "arms": ([1.0] * 4 + [0.7] * 3) * 2,
    "hands": [2.0] * 6,
    "elbows": [0.5] * 6,
    "between_hands": [0.7] * 3,
    "legs": [0.7] * 12,
    "feet": [1.2, 1.2, 2.0] * 2,
    "between_feet": [1.5] * 2,
    "knees": [1.5] * 2,  # their heights
}
QUANTITIES = Layout(**{name: len(weights) for name, weights in _IMPORTANCE.items()})
IMPORTANCE = as_tensor([weight for weights in _IMPORTANCE.values() for weight in weights])

_FINE_VELOCITY = as_tensor([0.4, 0.4, 0.8])  # m/s and rad/s, under which the scale of a velocity is even
_MOVING = as_tensor([0.015, 0.015, 0.03])  # m/s and rad/s
_BOUNCING_SPEED = 0.2  # m/s
_FLYING_HEIGHT = 0.81  # m
_MIN_RANGE = 0.05  # of a quantity that hardly varies
_MIDDLE = (BASIS_SIZE - 1) / 2
_HALF_POWERS = (torch.arange(BASIS_SIZE) - _MIDDLE) ** torch.arange(3)[:, None] / 2
_LINKS = [
    KINEMATICS.link_names.index(G1.link_aliases[f"{side}_{part}"])
    for part in ("hand", "elbow", "foot", "knee")
    for side in ("left", "right")
]
_STANDING = KINEMATICS.standing(G1.column("default"))
_STANDING_LEGS = as_tensor(_STANDING.joint_pos[:, LEGS])
_STANDING_LINKS = as_tensor(KINEMATICS.fields(_STANDING, ["link_pos"])["link_pos"][:, _LINKS[4:]])


def read_quantities(
    joint_pos: Tensor, base_pos: Tensor, base_quat: Tensor, base_lin_vel: Tensor, base_ang_vel: Tensor, link_pos: Tensor
) -> Tensor:
    """The (batch, QUANTITIES.size) quantities of the states with these `FIELDS`.

    While the robot walks, its legs read as they do when it stands. Where they are in their cycle is no part of a task.
    """
    gravity = gravity_direction(base_quat)
    cos, sin = _heading(base_quat)
    vx, vy, vz = base_lin_vel.split(1, 1)
    turning = -(gravity * base_ang_vel).sum(1, keepdim=True)
    velocity = torch.cat([cos * vx + sin * vy, cos * vy - sin * vx, turning], 1)
    scaled = velocity / _FINE_VELOCITY
    moving = 1 - (-(velocity / _MOVING).square().sum(1, keepdim=True)).exp()
    height = base_pos[:, 2:]
    bouncing = torch.maximum(1 - (-(vz / _BOUNCING_SPEED).square()).exp(), (height > _FLYING_HEIGHT).float())
    pitch = 2 * (gravity[:, :1] / (gravity[:, ::2].norm(dim=1, keepdim=True) - gravity[:, 2:] + 1e-6)).atan()

    links = link_pos[:, _LINKS]
    dx = links[..., 0] - base_pos[:, 0:1]
    dy = links[..., 1] - base_pos[:, 1:2]
    places = torch.stack([cos * dx + sin * dy, cos * dy - sin * dx, links[..., 2]], 2)
    hands, elbows, lower_body = places.split([2, 2, 4], 1)
    feet, knees = (lower_body + moving[:, None] * (_STANDING_LINKS - lower_body)).split(2, 1)
    return QUANTITIES.join(
        {
            "velocity": (scaled + (scaled.square() + 1).sqrt()).log(),  # asinh
            "moving": moving,
            "bouncing": bouncing,
            "pelvis": torch.cat([height, pitch, -gravity[:, 1:2]], 1),
            "waist": joint_pos[:, LEGS.stop : ARMS.start],
            "arms": joint_pos[:, ARMS],
            "hands": hands.flatten(1),
            "elbows": elbows.flatten(1),
            "between_hands": hands[:, 0] - hands[:, 1],
            "legs": joint_pos[:, LEGS] + moving * (_STANDING_LEGS - joint_pos[:, LEGS]),
            "feet": feet.flatten(1),
            "between_feet": feet[:, 0, :2] - feet[:, 1, :2],
            "knees": knees[..., 2],
        }
    )


def _heading(quat: Tensor) -> tuple[Tensor, Tensor]:
    """The cosine and sine of the heading. It comes from the pelvis's left axis, which stays level when it lies down."""
    w, x, y, z = quat.split(1, 1)
    cos = 1 - 2 * (x * x + z * z)
    sin = 2 * (w * z - x * y)
    length = (cos * cos + sin * sin).sqrt().clamp(min=1e-6)
    return cos / length, sin / length


class Encoder(nn.Module):
    """Its range comes from the dataset's `quantities`. Its projection is set by `successor.fit`."""

    def __init__(self, quantities: Tensor, z_dim: int) -> None:
        super().__init__()
        self.low, high = quantities.quantile(torch.tensor([0.001, 0.999]), dim=0)
        self.spacing = (high - self.low).clamp(min=_MIN_RANGE) / (BASIS_SIZE - 1)
        self.projection = nn.Linear(QUANTITIES.size * BASIS_SIZE, z_dim).requires_grad_(False)

    def forward(self, *fields: Tensor) -> Tensor:
        """The features (batch, z_dim) of the states with these `FIELDS`."""
        return self.projection(self.basis(self.to_grid(read_quantities(*fields))))

    def to_grid(self, quantities: Tensor) -> Tensor:
        """Quantities in units of the spacing between basis functions, from the first."""
        return (quantities - self.low) / self.spacing

    def basis(self, mean: Tensor, variance: Tensor | None = None) -> Tensor:
        """The basis functions at `mean` (batch, quantities), or their expectation under a Gaussian there."""
        mean = mean.clamp(-1, BASIS_SIZE) - _MIDDLE
        spread = WIDTH**2 + (0 * mean if variance is None else variance)
        # The exponent is a quadratic in each function's centre, and a matrix product is much faster than broadcasting.
        constant = (WIDTH**2 / spread).log() - mean * mean / spread
        exponent = torch.stack([constant, 2 * mean / spread, -1 / spread], 2).reshape(-1, 3) @ _HALF_POWERS
        return exponent.clamp(min=-30).exp().reshape(-1, QUANTITIES.size * BASIS_SIZE)  # below lie slow denormals
