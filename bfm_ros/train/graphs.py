"""The modules that become a bundle's encoder, task and policy graphs."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from bfm_ros.train.actor import Actor, Memory, Orders, Sensors
from bfm_ros.train.attitude import Attitude, missed_turn
from bfm_ros.train.data.frames import Frames
from bfm_ros.train.detour import Lift, is_going_down, lift_of, next_delay, next_pause
from bfm_ros.train.features import Features, Setpoints
from bfm_ros.train.intent import POSTURE_SIZE, Goal, Intender, Intent, posture_of
from bfm_ros.train.quantities import QuantityReader
from bfm_ros.train.recipe import Recipe
from bfm_ros.train.retry import slack_targets
from bfm_ros.train.stepping import eased, slowed_for_turns
from bfm_ros.train.tensors import clamp, constant

_Parts = TypeVar("_Parts", bound=NamedTuple)


class Extras(NamedTuple):
    """The last elements of the policy's memory, each (batch, size)."""

    left: Tensor  # see `Attitude`
    pause: Tensor  # s; see `next_pause`
    posture: Tensor  # likewise
    delay: Tensor  # s; see `next_delay`
    unrest: Tensor  # s; likewise
    raised: Tensor  # likewise
    plan: Tensor  # that the actor was given


class Representation(NamedTuple):
    """What a bundle's task vectors mean."""

    phi: nn.Module  # from quantities (batch, quantities) to features (batch, size) of length 1
    task: nn.Module  # from z and `allow_floor` to setpoints, side by side
    size: int
    buffer: Frames


def standing_setpoints(features: Features) -> Tensor:
    """Those of the robot at rest, side by side in one row."""
    return torch.cat(features.read(features(features.quantities.rest[None])), 1)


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
    """A task vector to its setpoints, side by side."""

    def __init__(self, recipe: Recipe, features: Features) -> None:
        super().__init__()
        self.recipe = recipe
        self.features = features
        self.standing = constant(standing_setpoints(features))

    def forward(self, z: Tensor, allow_floor: Tensor) -> Tensor:
        """Without `allow_floor` (batch, 1), a posture on the floor becomes standing, and a run a walk."""
        features = self.features
        value, slack = features.read(normalize(z))
        value = slowed_for_turns(value, self.recipe)
        bounded = torch.cat([clamp(value, features.upright_low, features.upright_high), slack], 1)
        kept_up = torch.where(features.is_upright(value)[:, None], bounded, self.standing)
        return torch.where(allow_floor > 0.5, torch.cat([value, slack], 1), kept_up)


class PolicyGraph(nn.Module):
    """One tick of the actor. Its time goes on the number of operators, so the `context` holds all that it can."""

    def __init__(self, actor: Actor) -> None:
        super().__init__()
        self.actor = actor
        self._attitude = Attitude()
        self._intender = Intender(actor)
        feet = len(actor.robot.feet)
        self._is_biped = feet == 2
        self._at_rest = constant(standing_setpoints(actor.features))
        self._of_upper_body = constant(actor.features.quantities.of_upper_body.repeat(2), torch.bool)
        plan = self._plan(self._at_rest)
        self._plan_sizes = [part.shape[1] for part in plan]
        self._standing = constant(torch.cat(plan, 1))
        plan_size = sum(self._plan_sizes)
        self._context_sizes = [plan_size, plan_size, POSTURE_SIZE, feet, 1, 1]
        extras = [2, 1, POSTURE_SIZE, 1, 1, feet, plan_size]
        self.sizes = [*self._intender.sizes, *actor.memory_sizes, *extras]  # in the memory

    def context(self, setpoints: Tensor) -> Tensor:
        """(batch, size), which starts with the `setpoints`. It has a plan for those, and one on both feet."""
        actor = self.actor
        wanted = setpoints[:, : len(actor.features.weight)]
        on_both_feet = setpoints.where(self._of_upper_body, self._at_rest)
        plans = torch.cat(self._plan(torch.stack([setpoints, on_both_feet], 1).flatten(0, 1)), 1)
        grounded = posture_of(wanted, actor.features.is_grounded(wanted)[:, None], actor.robot.height)
        return torch.cat([plans.reshape(-1, 2 * plans.shape[1]), grounded, *lift_of(wanted, actor)], 1)

    def split(self, memory: Tensor) -> tuple[Intent, Memory, Extras]:
        """The parts of the graph's memory (batch, size)."""
        parts = iter(memory.split(self.sizes, 1))
        return _take(Intent, parts), _take(Memory, parts), _take(Extras, parts)

    def forward(
        self, joint_pos: Tensor, joint_vel: Tensor, base_quat: Tensor, gyro: Tensor, context: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The targets (batch, joints) in rad, and the next memory."""
        actor = self.actor
        dt = actor.robot.dt
        intent, kept, (was_left, pause, posture, delay, unrest, was_raised, last_plan) = self.split(memory)
        down, ahead, left = self._attitude(base_quat)
        sensors = Sensors(down, gyro, joint_pos, joint_vel)
        plan, on_both_feet, grounded, raised, held, standing = context.split(self._context_sizes, 1)
        if self._is_biped:
            delay, unrest = next_delay(delay, unrest, was_raised, Lift(raised, held, standing), dt)
            plan = torch.where(delay > 0, on_both_feet, plan)
        if actor.goes_down:
            going_down = is_going_down(pause, posture, intent)
            pause, posture = next_pause(pause, posture, posture.where(going_down, grounded), intent.away, dt)
            plan = torch.where(pause > 0, self._standing, last_plan.where(going_down, plan))
        if actor.acceleration:
            size = self._at_rest.shape[1]
            plan = torch.cat(self._plan(eased(plan[:, :size], last_plan[:, :size], actor.acceleration * dt)), 1)
        parts = iter(plan.split(self._plan_sizes, 1))
        orders, goal = _take(Orders, parts), _take(Goal, parts)

        kept = kept._replace(heading_error=kept.heading_error - missed_turn(was_left, ahead, dt * sensors.turning))
        observation, kept = actor.observe(kept, sensors, orders)
        kept = actor.act(kept, actor.network(observation))
        intent = self._intender(intent, goal, orders.wanted, sensors, kept.posture)
        intent = intent._replace(settling=torch.maximum(intent.settling, (pause + delay).sign()))
        kept = kept._replace(
            targets=torch.where(intent.wait < 0, slack_targets(joint_pos, actor.default), kept.targets)
        )
        return kept.targets, torch.cat([*intent, *kept, left, pause, posture, delay, unrest, raised, plan], 1)

    def _plan(self, setpoints: Tensor) -> list[Tensor]:
        task = Setpoints(*setpoints.split(len(self.actor.features.weight), 1))
        return [*self.actor.orders(task), *self._intender.goal(task.value)]


class ContextGraph(nn.Module):
    """A bundle's task graph: a representation's `task`, and then what the `policy` needs of the setpoints."""

    def __init__(self, task: nn.Module, policy: PolicyGraph) -> None:
        super().__init__()
        self.task = task
        self.policy = policy

    def forward(self, z: Tensor, allow_floor: Tensor) -> Tensor:
        """The policy's context."""
        return self.policy.context(self.task(z, allow_floor))


def _take(kind: type[_Parts], tensors: Iterator[Tensor]) -> _Parts:
    return kind._make(islice(tensors, len(kind._fields)))
