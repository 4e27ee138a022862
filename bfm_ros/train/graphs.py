"""The modules that become a bundle's encoder, task and policy graphs."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from bfm_ros.train.actor import Actor, Memory, Sensors
from bfm_ros.train.data.frames import Frames
from bfm_ros.train.detour import Detour
from bfm_ros.train.features import Features, Setpoints
from bfm_ros.train.quantities import GRAVITY, HEIGHT, QuantityReader, gravity
from bfm_ros.train.retry import next_wait
from bfm_ros.train.tensors import clamp, constant

_TRANSIT = 10.0  # s that the robot has to get to a posture on the floor, or back from one
_STEADYING = 0.6  # s for which it must be there
_NEW_PITCH = 0.3  # rad, and
_NEW_HEIGHT = 0.15  # standing heights, by which a task must differ from the last one to be a new posture
_THERE_TILT = 0.45  # the distance between two directions of gravity, and
_THERE_JOINTS = 0.35  # rad RMS over the legs, within which the robot is in a posture
_RISING_SPEED = 0.3  # m/s at which it is expected to come up from a squat
_COMMAND_TIME = 0.3  # s; about as long as the robot takes to follow a change
_POSED = 0.02  # rad


class Intent(NamedTuple):
    """The first elements of the policy's memory, all but the last (batch, 1). A manifest's `intent` has the first four.

    They are for the guards, and the network does not read them. Nothing says by which path it goes to the floor or
    leaves it, so on the way it is taken to intend whatever pitch and height it has.
    """

    pitch: Tensor  # rad
    drop: Tensor  # m
    settling: Tensor
    rising: Tensor
    transit: Tensor  # s that it still has for the way
    goal_pitch: Tensor  # rad, of the last new posture
    goal_drop: Tensor  # m
    goal_on_floor: Tensor
    wait: Tensor  # s; see `next_wait`
    command: Tensor  # (batch, commanded): the recent mean of what GDSF commands, less its value at rest


class Representation(NamedTuple):
    """What a bundle's task vectors mean."""

    phi: nn.Module  # from quantities (batch, quantities) to features (batch, size) of length 1
    task: nn.Module  # from z and `allow_floor` to the policy's context
    size: int
    buffer: Frames


class EncoderGraph(nn.Module):
    """A state's `quantities.FIELDS` to its features."""

    def __init__(self, reader: QuantityReader, phi: nn.Module) -> None:
        super().__init__()
        self.reader = reader
        self.phi = phi

    def forward(self, *fields: Tensor) -> Tensor:
        """(batch, size)."""
        return self.phi(self.reader.of_fields(*fields))


class TaskGraph(nn.Module):
    """A task vector to its setpoints, side by side, which are the policy's context."""

    def __init__(self, features: Features) -> None:
        super().__init__()
        self.features = features
        self.standing = constant(torch.cat(features.read(features(features.quantities.rest[None])), 1))

    def forward(self, z: Tensor, allow_floor: Tensor) -> Tensor:
        """Without `allow_floor` (batch, 1), a posture on the floor becomes standing, and a run a walk."""
        features = self.features
        value, slack = features.read(normalize(z))
        bounded = torch.cat([clamp(value, features.upright_low, features.upright_high), slack], 1)
        kept_up = torch.where(features.is_upright(value)[:, None], bounded, self.standing)
        return torch.where(allow_floor > 0.5, torch.cat([value, slack], 1), kept_up)


class PolicyGraph(nn.Module):
    """One tick of the actor."""

    def __init__(self, actor: Actor) -> None:
        super().__init__()
        self.actor = actor
        self.sizes = [1] * (len(Intent._fields) - 1) + [len(actor.commanded)] + actor.memory_sizes
        self.detour = Detour(actor) if actor.goes_down else None
        self.sizes += [Detour.size] * actor.goes_down

    def split(self, memory: Tensor) -> tuple[Intent, Memory]:
        """The parts of the graph's memory (batch, size)."""
        parts = memory.split(self.sizes, 1)
        return Intent(*parts[: len(Intent._fields)]), Memory(*parts[len(Intent._fields) :][: len(Memory._fields)])

    def forward(
        self, joint_pos: Tensor, joint_vel: Tensor, base_quat: Tensor, gyro: Tensor, context: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The targets (batch, joints) in rad, and the next memory."""
        actor = self.actor
        intent, kept = self.split(memory)
        sensors = Sensors(gravity(base_quat), gyro, joint_pos, joint_vel)
        detour = []
        if self.detour:
            context, *detour = self.detour(context, sensors, memory[:, -Detour.size :])
        size = len(actor.features.weight)
        task = Setpoints(context[:, :size], context[:, size:])
        observation, kept = actor.observe(kept, sensors, task)
        kept = actor.act(kept, actor.network(observation))
        intent = self._next_intent(intent, kept, sensors, task.value)
        kept = kept._replace(targets=torch.where(intent.wait < 0, joint_pos, kept.targets))
        if self.detour:
            intent = intent._replace(settling=torch.maximum(intent.settling, detour[0][:, -1:].sign()))
        return kept.targets, torch.cat([*intent, *kept, *detour], 1)

    def _next_intent(self, old: Intent, memory: Memory, sensors: Sensors, wanted: Tensor) -> Intent:
        actor = self.actor
        robot = actor.robot
        pitch = _pitch(wanted[:, GRAVITY])
        drop = (robot.height - wanted[:, HEIGHT, None]).relu()
        on_floor = ~actor.features.is_upright(wanted)[:, None]
        was_on_floor = old.goal_on_floor > 0.5
        moved = ((pitch - old.goal_pitch).abs() > _NEW_PITCH) | (
            (drop - old.goal_drop).abs() > _NEW_HEIGHT * robot.height
        )
        is_new = moved | (on_floor ^ was_on_floor)

        pose = actor.wanted_pose(wanted)
        tilt = (wanted[:, GRAVITY] - sensors.gravity).norm(dim=1, keepdim=True)
        legs = (pose - sensors.joint_pos)[:, robot.legs].square().mean(1, keepdim=True).sqrt()
        there = (tilt < _THERE_TILT) & (legs < _THERE_JOINTS)
        sets_off = (is_new & (on_floor | was_on_floor)) | ((old.rising > 0.5) & ~there)
        elapsed = robot.dt * (1 + (_TRANSIT / _STEADYING - 1) * there.float())
        transit = torch.maximum(old.transit - elapsed, _TRANSIT * sets_off.float())
        on_its_way = transit > 0
        posing = ((pose - memory.posture).abs().amax(1, keepdim=True) > _POSED) & ~on_floor
        command = (wanted - actor.features.quantities.rest)[:, actor.commanded]
        upright_drop = torch.maximum(drop, old.drop - _RISING_SPEED * robot.dt)
        return Intent(
            pitch=torch.where(on_its_way, _pitch(sensors.gravity), pitch),
            drop=torch.maximum(upright_drop, robot.height * (on_its_way | on_floor).float()),
            settling=(on_its_way | posing).float(),
            rising=old.rising * on_its_way.float(),
            transit=transit,
            goal_pitch=torch.where(is_new, pitch, old.goal_pitch),
            goal_drop=torch.where(is_new, drop, old.goal_drop),
            goal_on_floor=on_floor.float(),
            wait=next_wait(old.wait, old.rising, sensors.gyro, robot.dt),
            command=old.command + robot.dt / _COMMAND_TIME * (command - old.command),
        )


def _pitch(down: Tensor) -> Tensor:
    return torch.atan2(down[:, 0:1], 1e-6 - down[:, 2:3])
