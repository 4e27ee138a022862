"""What is taken from the reward, so that the motion is fit for a real robot and skills that are hard to find are found.

`recipe.Costs` has each one's weight. None of this is in the exported model.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from bfm_ros.train.actor import Actor, Memory, bounce_speed
from bfm_ros.train.quantities import BOUNCE, GRAVITY, HEIGHT, LIFT, VX, VY, VZ, WX, WY
from bfm_ros.train.schedule import Role, Schedule
from bfm_ros.train.stepping import RAISED, needs_steps
from bfm_ros.train.tensors import constant, ramp

TOUCHING = 0.004  # m of clearance under which a foot is on the floor
BOUNCING = (0.08, 0.15)  # m/s over which a wanted `bounce` comes to mean one
PEAK_BOUNCE = 1.3  # its top speed, in those that the task reads

_SAFE_TORQUE = 0.7  # of a motor's limit
_SCUFFING = 0.025  # m of clearance at which a foot's sideways speed costs 1/e as much
_SHORTEST_STEP = 0.8  # of a walk's swing
_GENTLE_DESCENT = 0.45  # m/s
_GENTLE_TILTING = 1.5  # rad/s
_GENTLE_JOINT = 3.5  # rad/s
_PEAK_LIFT = 1.3  # a step's height, in those that the task's `lift` reads
_WEIGHT_SHIFT = (0.5, 1.2)  # s into a task over which a foot that is to be raised must leave the floor
_RESTEP_WEIGHT = 2.0  # of `footfall`, added on the way into a stance, where no velocity pays for the steps
_BALANCING = 0.85  # of `stance`, that is waived while a foot is raised, since that leg is a counterweight
_CROWDED = 0.045  # m between two soles, seen from above, under which they may catch on each other
_MAX_HASTE = 2.0  # s
_MAX_OFF_HEIGHT = 0.08  # m
_MISPLACED = (0.008, 0.2)  # m from its place among the others, over which a standing foot's cost goes from 0 to 1


class Step(NamedTuple):
    """What the robots did in one control period. Each part has a row for each."""

    quantities: Tensor
    memory: Memory  # the actor's, with this step's action
    last_action: Tensor
    torque: Tensor  # (robots, joints), N m
    foot_vel: Tensor  # (robots, feet, 3), m/s
    clearance: Tensor  # (robots, feet), m
    air_time: Tensor  # (robots, feet), s before this step
    gap: Tensor  # (robots,), m between the two nearest soles, seen from above
    drift: Tensor  # (robots, 2), m/s; the recent mean of the base's velocity less the wanted one


class CostTerms(nn.Module):
    """The costs by name, each (robots,) and before its weight."""

    def __init__(self, actor: Actor) -> None:
        super().__init__()
        self._actor = actor
        self._effort_limit = constant(actor.robot.spec.column("effort_limit"))

    def forward(self, step: Step, schedule: Schedule) -> dict[str, Tensor]:
        """For the tasks that `schedule` had during `step`."""
        costs = self._wear(step) | self._violence(step, schedule) | self._rhythm(step, schedule)
        if journeys := schedule.journeys:
            costs["pace"] = schedule.led * (
                ~schedule.arrived * (1 - journeys.pace) + journeys.haste.clamp(max=_MAX_HASTE)
            )
        return costs

    def _wear(self, step: Step) -> dict[str, Tensor]:
        actor = self._actor
        gait = actor.clocks.gait
        load = step.torque.abs() / self._effort_limit
        angles = step.quantities[:, actor.features.quantities.joint_pos]
        lands = (step.clearance < TOUCHING) & (step.air_time > 0)
        too_soon = (_SHORTEST_STEP * gait.swing[0] * gait.period[0] - step.air_time).relu()
        return {
            "action_rate": (step.memory.action - step.last_action).square().sum(1).clamp(max=100),
            "torque": load.square().sum(1),
            "overload": (load - _SAFE_TORQUE).relu().sum(1).clamp(max=1),
            "limits": ((actor.lower - angles).relu() + (angles - actor.upper).relu()).sum(1),
            "scuff": (step.foot_vel[..., :2].norm(dim=2) * (-step.clearance.relu() / _SCUFFING).exp()).sum(1),
            "short_step": (lands * too_soon * (step.air_time > 1.5 * actor.robot.dt)).sum(1),
            "stamp": (lands * step.foot_vel[..., 2].clamp(-2, 0).square()).sum(1),
        }

    def _violence(self, step: Step, schedule: Schedule) -> dict[str, Tensor]:
        """Speeds and risks that a held task neither asks for nor leaves free. A motion sets its own."""
        features = self._actor.features
        joints = features.quantities.joint_vel
        wanted = schedule.wanted
        allowed = 1.5 * wanted.abs() + 6 * schedule.given.slack.relu() * features.unit
        falling = -step.quantities[:, VZ] - _GENTLE_DESCENT - allowed[:, BOUNCE].clamp(max=1)
        tilting = step.quantities[:, WX : WY + 1].norm(dim=1) - _GENTLE_TILTING
        whipping = step.quantities[:, joints].abs() - _GENTLE_JOINT - allowed[:, joints]
        tilt = (wanted - step.quantities)[:, GRAVITY].norm(dim=1)
        sunk = (wanted - step.quantities)[:, HEIGHT] / self._actor.robot.height
        may_step = self._actor.stepping(wanted, step.memory)[:, 0]
        speeds = torch.maximum(wanted[:, VX], step.quantities[:, VX : VY + 1].norm(dim=1))
        walks = schedule.holds & ~schedule.led & (speeds < self._actor.clocks.gait.run_speeds[0])
        return {
            "hop": walks * ramp(step.clearance.amin(1), 0, TOUCHING),
            "plunge": schedule.holds * (falling.relu().square() + 0.1 * tilting.relu().square()).clamp(max=1.5),
            "fallen": (schedule.role == Role.RISE) * ~schedule.arrived * (tilt / 2 + sunk.relu()),
            "crowding": schedule.holds * (1 - step.gap / _CROWDED).relu(),
            "flail": schedule.holds * (1 - 0.7 * may_step) * whipping.relu().square().sum(1).clamp(max=150),
        }

    def _rhythm(self, step: Step, schedule: Schedule) -> dict[str, Tensor]:
        """Standing still earns most of any task's reward, so these pay for the first steps away from it."""
        actor = self._actor
        reader = actor.features.quantities
        wanted = schedule.wanted
        upright = schedule.holds & schedule.arrived & actor.features.is_upright(wanted)
        stepping = actor.stepping(wanted, step.memory)[:, 0]
        standing = upright * (1 - stepping)

        height = (_PEAK_LIFT * (wanted[:, LIFT] - reader.rest[LIFT])).clamp(min=actor.clocks.gait.lift)[:, None]
        arc = (math.pi * actor.clocks.swing_progress(step.memory.phases, wanted[:, VX, None])).sin()
        too_low = (arc.relu() - step.clearance.relu() / height).relu()
        off_the_floor = (-arc).relu() * ramp(step.clearance, TOUCHING, _SCUFFING)

        still_down = actor.footing.raised(wanted) * (1 - ramp(step.clearance, 0, RAISED[0]))
        error = actor.footing.stance(step.quantities) - actor.footing.stance(wanted)
        misplaced = ramp(error.unflatten(1, (-1, 2)).norm(dim=2), *_MISPLACED)
        planted = (1 - _BALANCING * actor.footing.raised(wanted).amax(1)) * (step.memory.restep[:, 0] <= 0)

        off_height = (step.quantities - wanted)[:, HEIGHT].abs().clamp(max=_MAX_OFF_HEIGHT)
        bounce = bounce_speed(wanted)
        in_time = -(2 * math.pi * step.memory.phases[:, 1]).sin() * PEAK_BOUNCE * bounce
        out_of_time = (step.quantities[:, VZ] - in_time).abs() / bounce.clamp(min=BOUNCING[1])
        return {
            "footfall": upright
            * (stepping + _RESTEP_WEIGHT * (step.memory.restep[:, 0] > 0))
            * (too_low + off_the_floor).sum(1),
            "raised_foot": standing * ramp(schedule.task_age, *_WEIGHT_SHIFT) * still_down.sum(1),
            "stance": upright * (1 - needs_steps(wanted)[:, 0]) * planted * misplaced.mean(1),
            "bounce": standing * ramp(bounce, *BOUNCING) * out_of_time.clamp(max=2),
            "drift": (upright | ~schedule.holds) * step.drift.norm(dim=1).clamp(max=0.5),
            "height": upright * (1 - (1 - stepping) * ramp(bounce, *BOUNCING)) * off_height,
            "heading": upright * step.memory.heading_error[:, 0].abs(),
            "pose": ~schedule.holds * (step.quantities - schedule.next_frame)[:, reader.joint_pos].abs().mean(1),
        }
