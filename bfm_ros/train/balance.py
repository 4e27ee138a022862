"""How a biped shifts its weight and stands on one leg, from its true state. It guides the actor, and is not exported.

The feet push so as to bring the capture point over the foot that stays down. What that sole is too small for is done by
turning the trunk. The other foot is lifted once it has no weight to carry, and put down again when it would have.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from bfm_ros.errors import ConfigError
from bfm_ros.train.actor import Actor
from bfm_ros.train.legs import Legs
from bfm_ros.train.quantities import GRAVITY, HEIGHT, gravity, heading, rotate
from bfm_ros.train.tensors import clamp, constant, ramp
from bfm_ros.train.worlds import Worlds

_JOINTS = 6  # of a leg, from the hip; the last two are the ankle's
_G = 9.81  # m/s^2

# The gains come from a search on a robot of 35 kg whose pelvis is 0.78 m high.
_CAPTURE_GAINS = (4.6, 3.6)  # m that the push moves for each m that the capture point is off, on two feet and on one
_LEAD = 0.037  # s, for the servos' delay
_SOLE_USED = (0.8, 0.9)  # of its length and width
_TILT_GAINS = (0.9, 0.036)  # m that the push is aimed off the centre of mass, for each rad and each rad/s
_MAX_TRUNK = 0.07  # m, likewise, where the sole is too small
_ANKLE_USED = 0.7  # of its sideways range; at its limit it cannot balance,
_LEANING = 4.0  # so the trunk leans out by so many rad for each rad more
_HEIGHT_GAINS = (6.2, 0.53)  # weights for each m and each m/s
_MAX_SAG = 0.06  # m that count
_UNLOADED = (0.02, 0.048)  # m from the standing foot toward the other, over which the push comes to need that one
_HYSTERESIS = 0.06  # m more, once it is in the air
_ON_THE_FLOOR = (0.004, 0.02)  # m of clearance over which a foot comes to carry nothing
_CLEAR = (0.02, 0.06)  # m, and over which it no longer has to be pulled up
_PULL = 0.13  # weights that pull it up
_PRESS = 0.31  # weights that bring it down
_MAX_SWING = 0.135  # rad by which its leg's targets lead the joints
_FLATTENING = 0.35  # of a sole's tilt, that its ankle takes back
_UNDAMPING = 0.022  # s; the targets lead by this, since the servos' damping resists the push
_LOST = (0.05, 0.1)  # m from the feet, over which the capture point comes to need a step, of which this knows nothing


class Body(NamedTuple):
    """What is read of the robots. Places are in m, in the world."""

    weight: Tensor  # (robots, 1), N
    centre: Tensor  # (robots, 3), of mass
    velocity: Tensor  # (robots, 3), m/s, of that
    soles: Tensor  # (robots, feet, 3), their middles
    normals: Tensor  # (robots, feet, 3), likewise
    hinges: Tensor  # (robots, feet, joints, 3)
    axes: Tensor  # (robots, feet, joints, 3)
    frame: Tensor  # (robots, 2, 2): forward and left, as rows


class Balance(nn.Module):
    """For the robots of `worlds`; call it once in each step. Raises `ConfigError` unless they are such bipeds."""

    def __init__(self, actor: Actor, worlds: Worlds) -> None:
        super().__init__()
        self._actor = actor
        self._worlds = worlds
        robot = actor.robot
        kinematics = robot.kinematics
        model = kinematics.model
        solver = Legs(kinematics, robot.spec.column("default"))
        legs = solver.joints
        if [*map(len, legs)] != [_JOINTS] * 2:
            raise ConfigError(f"ppo.balance_guide is for a robot with two legs of {_JOINTS} joints")
        self._joints = constant(legs, torch.long)
        joints = np.ravel(legs) + 1
        self._links = constant(model.jnt_bodyid[joints] - 1, torch.long)
        self._hinges = constant(model.jnt_pos[joints])
        self._axes = constant(model.jnt_axis[joints])
        self._stiffness = constant(robot.spec.column("kp")[legs])
        self._masses = constant(model.body_mass[1:])
        self._centres = constant(model.body_ipos[1:])

        standing = kinematics.frames(robot.standing)
        self._is_yaw = constant(np.abs(solver.hinges(standing)[1][0, legs, 2]) > 0.9)
        rotations = standing.rotations[0, robot.feet]
        corners = kinematics.soles.directions(standing)[0]
        soles = np.stack([corners[kinematics.soles.links == foot] for foot in robot.feet])
        middles = soles.mean(1) - (0, 0, kinematics.soles.radii.mean())
        self._middles = constant(np.einsum("fab,fa->fb", rotations, middles))
        self._normals = constant(rotations[:, 2])
        self._reach = constant(np.ptp(soles[0, :, :2], axis=0) / 2 * _SOLE_USED)  # m, forward and left
        self._last_centre = constant(np.zeros((worlds.count, 3)))

    def forward(self, wanted: Tensor, clearance: Tensor, loads: Tensor) -> tuple[Tensor, Tensor]:
        """Targets (robots, joints) in rad, and how far to trust each, from 0 to 1.

        That is 0 unless the quantities `wanted` raise one foot. The feet's `clearance` (robots, feet) is in m, and
        `loads` (robots, links) are in kg.
        """
        actor = self._actor
        worlds = self._worlds
        body = self._read(loads)
        qpos = worlds.qpos.float()
        raised = (actor.footing.raised(wanted) > 0.3).float()
        support = (body.soles * (1 - raised)[..., None]).sum(1)[:, :2]

        def from_support(places: Tensor) -> Tensor:
            return (body.frame @ (places[:, :2] - support)[..., None])[..., 0]

        def in_world(vectors: Tensor) -> Tensor:
            return (vectors[:, None] @ body.frame)[:, 0]

        height = body.centre[:, 2:].clamp(min=0.1)
        capture = from_support(body.centre + body.velocity * ((height / _G).sqrt() + _LEAD))
        other = from_support((body.soles * raised[..., None]).sum(1))
        apart = other.norm(dim=1, keepdim=True).clamp(min=0.05)
        other_clearance = (clearance * raised).sum(1, keepdim=True)
        in_air = ramp(other_clearance, *_ON_THE_FLOOR)

        tilt = (wanted[:, GRAVITY] - gravity(qpos[:, 3:7]))[:, :2]
        tilt[:, 1] += _LEANING * (self._ankle_excess(wanted) * (1 - raised)).sum(1)
        tilting = torch.stack([worlds.qvel[:, 4], -worlds.qvel[:, 3]], 1).float()
        righting = _TILT_GAINS[0] * tilt - _TILT_GAINS[1] * tilting
        gain = _CAPTURE_GAINS[0] + in_air * (_CAPTURE_GAINS[1] - _CAPTURE_GAINS[0])
        push = (1 + gain) * capture - righting
        toward_other = (push * other).sum(1, keepdim=True) / apart
        shared = (toward_other / apart).clamp(0, 1) * (1 - in_air)  # of the weight, on the other foot
        pressure = clamp(push - shared * other, -self._reach, self._reach)  # from each sole's middle
        trunk = in_air * (push - shared * other - pressure).clamp(-_MAX_TRUNK, _MAX_TRUNK)

        sag = (wanted[:, HEIGHT, None] - qpos[:, 2:3]).clamp(-_MAX_SAG, _MAX_SAG)
        load = body.weight * (1 + _HEIGHT_GAINS[0] * sag - _HEIGHT_GAINS[1] * body.velocity[:, 2:]).clamp(0.5, 1.5)
        slope = (from_support(body.centre) - shared * other - pressure - righting - trunk) / height
        force = load * torch.cat([in_world(slope), torch.ones_like(load)], 1)
        lifting = 1 - ramp(toward_other - _HYSTERESIS * in_air, *_UNLOADED)
        pull = _PULL * (1 - ramp(other_clearance, *_CLEAR))
        on_other = torch.lerp(shared + _PRESS * in_air, -pull, lifting)
        shares = torch.lerp(1 - shared * (1 - lifting), on_other, raised)
        points = body.soles + nn.functional.pad(in_world(pressure), (0, 1))[:, None]
        legs = self._targets(body, wanted, shares[..., None] * force[:, None], points, raised * lifting)

        between = ((capture * other).sum(1, keepdim=True) / apart**2).clamp(0, 1) * (1 - in_air)
        trust = 1 - ramp((capture - between * other).norm(dim=1, keepdim=True), *_LOST)
        targets = qpos[:, 7:].clone()
        targets[:, self._joints] = legs
        trusted = torch.zeros_like(targets)
        trusted[:, self._joints.flatten()] = trust * (raised.sum(1, keepdim=True) == 1)
        return targets, trusted

    def _ankle_excess(self, wanted: Tensor) -> Tensor:
        """(robots, feet): the rad about the forward axis by which each ankle is wanted too near its limits."""
        actor = self._actor
        ankles = self._joints[:, -1]
        angles = actor.wanted_pose(wanted)[:, ankles]
        excess = angles - clamp(angles, _ANKLE_USED * actor.lower[ankles], _ANKLE_USED * actor.upper[ankles])
        return excess * self._axes[_JOINTS - 1 :: _JOINTS, 0]

    def _read(self, loads: Tensor) -> Body:
        worlds = self._worlds
        robot = self._actor.robot
        places = worlds.xpos[:, 1:].float().nan_to_num(0, 0, 0)
        quats = worlds.xquat[:, 1:].float().nan_to_num(0, 0, 0)
        masses = self._masses + loads
        mass = masses.sum(1, keepdim=True)
        centre = ((places + rotate(quats, self._centres)) * masses[..., None]).sum(1) / mass
        velocity = (centre - self._last_centre) / robot.dt
        self._last_centre = centre
        cos, sin = heading(worlds.qpos[:, 3:7].float())
        return Body(
            weight=_G * mass,
            centre=centre,
            velocity=velocity,
            soles=places[:, robot.feet] + rotate(quats[:, robot.feet], self._middles),
            normals=rotate(quats[:, robot.feet], self._normals),
            hinges=(places[:, self._links] + rotate(quats[:, self._links], self._hinges)).unflatten(1, (2, _JOINTS)),
            axes=rotate(quats[:, self._links], self._axes).unflatten(1, (2, _JOINTS)),
            frame=torch.stack([cos, sin, -sin, cos], 1).unflatten(1, (2, 2)),
        )

    def _targets(self, body: Body, wanted: Tensor, forces: Tensor, points: Tensor, swinging: Tensor) -> Tensor:
        """(robots, feet, joints), in rad, with which the floor gives `forces` at `points`, both (robots, feet, 3).

        A leg that is `swinging` (robots, feet) also moves toward its wanted pose.
        """
        worlds = self._worlds
        angles, speeds, bias = (
            field[:, -len(self._actor.joints) :][:, self._joints].float()
            for field in (worlds.qpos, worlds.qvel, worlds.qfrc_bias)
        )
        moments = torch.linalg.cross(points[:, :, None] - body.hinges, forces[:, :, None])
        torques = bias - (body.axes * moments).sum(3)
        error = self._actor.wanted_pose(wanted)[:, self._joints] - angles
        swing = error * (_MAX_SWING / error.abs().amax(2, keepdim=True).clamp(min=_MAX_SWING))
        stance = self._is_yaw * error + _UNDAMPING * speeds
        sole_tilt = torch.linalg.cross(body.normals, angles.new_tensor([[[0, 0, 1]]]))
        stance[..., -2:] += _FLATTENING * (body.axes[:, :, -2:] * sole_tilt[:, :, None]).sum(3)
        return angles + torch.lerp(stance, swing, swinging[..., None]) + torques / self._stiffness
