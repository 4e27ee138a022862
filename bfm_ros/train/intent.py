"""What the exported policy tells the guards that it is doing. The network reads none of this."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from bfm_ros.train.actor import Actor, Sensors
from bfm_ros.train.quantities import GRAVITY, HEIGHT
from bfm_ros.train.retry import next_wait
from bfm_ros.train.tensors import constant, largest

POSTURE_SIZE = 4

_TRANSIT = 15.0  # s that the robot has to get to a posture on the floor, or back from one with a second try
_STEADYING = 0.6  # s for which it must be there
_NEW_POSTURE = 0.3  # the distance between two directions of gravity, with the heights
_HEIGHT_WEIGHT = 2.0  # counted so much, for a standing height
_THERE_TILT = 0.45  # the same distance without them, and
_THERE_JOINTS = 0.35  # rad RMS over the legs, within which the robot is in a posture
_LYING = 1.0  # rad of pitch, beyond which a robot on its way up is low enough to go slack
_TOPPLING = 2.7  # rad/s of the base's mean spin, which is more than any of a teacher's ways has
_SPIN_TIME = 0.15  # s over which that is averaged
_RISING_SPEED = 0.3  # m/s at which it is expected to come up from a squat
_COMMAND_TIME = 0.3  # s; about as long as the robot takes to follow a change
_POSED = 0.02  # rad


class Goal(NamedTuple):
    """What the intent takes from a task alone. Each part is (batch, size)."""

    pitch: Tensor  # rad
    drop: Tensor  # m; all of the standing height on the floor
    upright: Tensor
    pose: Tensor  # rad
    posture: Tensor  # see `posture_of`
    command: Tensor  # what GDSF commands, less its value at rest


class Intent(NamedTuple):
    """The first elements of the policy's memory, each (batch, size). A manifest's `intent` has the first four.

    Nothing says by which path the network goes to the floor or leaves it, so on the way it is taken to intend whatever
    pitch and height it has, unless it topples.
    """

    pitch: Tensor  # rad
    drop: Tensor  # m
    settling: Tensor
    rising: Tensor
    transit: Tensor  # s that it still has for the way
    away: Tensor  # 1 unless it is in its goal's posture
    spin: Tensor  # rad/s, the base's recent mean
    wait: Tensor  # s; see `next_wait`
    posture: Tensor  # the last new one
    command: Tensor  # the recent mean of the goal's


def posture_of(wanted: Tensor, on_floor: Tensor, standing_height: float) -> Tensor:
    """(batch, `POSTURE_SIZE`), which tells the postures that are `on_floor` (batch, 1) apart. It is 0 for any other."""
    return torch.cat([wanted[:, GRAVITY], _HEIGHT_WEIGHT / standing_height * wanted[:, HEIGHT, None]], 1) * on_floor


def notice(posture: Tensor, last: Tensor) -> tuple[Tensor, Tensor]:
    """Whether `posture` is a new one, as 0 or 1 (batch, 1), and the `last` new one from now on."""
    is_new = (posture - last).norm(dim=1, keepdim=True) > _NEW_POSTURE
    return is_new.float(), posture.where(is_new, last)


class Intender(nn.Module):
    """A task gives a `goal`, and each tick the next `Intent`."""

    def __init__(self, actor: Actor) -> None:
        super().__init__()
        self.sizes = [1] * (len(Intent._fields) - 2) + [POSTURE_SIZE, len(actor.commanded)]
        self._actor = actor
        self._over_legs = constant(torch.eye(len(actor.joints))[actor.robot.legs].mean(0)[:, None])

    def goal(self, wanted: Tensor) -> Goal:
        """For the quantities `wanted`."""
        actor = self._actor
        height = actor.robot.height
        upright = actor.features.is_upright(wanted)[:, None].float()
        return Goal(
            pitch=_pitch(wanted[:, GRAVITY]),
            drop=(height - upright * wanted[:, HEIGHT, None]).relu(),
            upright=upright,
            pose=actor.wanted_pose(wanted),
            posture=posture_of(wanted, 1 - upright, height),
            command=(wanted - actor.features.quantities.rest)[:, actor.commanded],
        )

    def forward(self, old: Intent, goal: Goal, wanted: Tensor, sensors: Sensors, posture: Tensor) -> Intent:
        """`posture` (batch, joints) is the actor's, in rad."""
        robot = self._actor.robot
        is_new, floor_posture = notice(goal.posture, old.posture)
        tilted = (wanted[:, GRAVITY] - sensors.gravity).norm(dim=1, keepdim=True) > _THERE_TILT
        bent = (goal.pose - sensors.joint_pos).square() @ self._over_legs > _THERE_JOINTS**2
        away = (tilted | bent).float()
        once_there = robot.dt * _TRANSIT / _STEADYING  # s by which the transit then shortens in a tick
        elapsed = once_there + (robot.dt - once_there) * away
        spin = old.spin + robot.dt / _SPIN_TIME * (sensors.gyro.norm(dim=1, keepdim=True) - old.spin)
        if self._actor.goes_down:
            elapsed = elapsed.masked_fill(spin > _TOPPLING, _TRANSIT)
        transit = torch.maximum(old.transit - elapsed, _TRANSIT * torch.maximum(is_new, old.rising * away))
        on_its_way = transit.sign()
        pitch = _pitch(sensors.gravity)
        may_retry = torch.maximum(old.rising, on_its_way * goal.upright * (pitch.abs() > _LYING))
        posing = goal.upright * (largest(goal.pose - posture) > _POSED)
        drop = torch.maximum(goal.drop, old.drop - _RISING_SPEED * robot.dt)
        return Intent(
            pitch=torch.where(transit > 0, pitch, goal.pitch),
            drop=torch.maximum(drop, robot.height * on_its_way),
            settling=torch.maximum(on_its_way, posing),
            rising=old.rising * on_its_way,
            transit=transit,
            away=away,
            spin=spin,
            wait=next_wait(old.wait, may_retry, sensors.gyro, robot.dt),
            posture=floor_posture,
            command=old.command + robot.dt / _COMMAND_TIME * (goal.command - old.command),
        )


def _pitch(down: Tensor) -> Tensor:
    """As an arctangent of half the angle, which has no cases."""
    forward, _, up = down.split(1, 1)
    return 2 * (forward / (down[:, ::2].norm(dim=1, keepdim=True) - up + 1e-6)).atan()
