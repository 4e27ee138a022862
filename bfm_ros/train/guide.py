"""Actions that are about right, from kinematics, a search or a teacher. PPO's loss pulls the actor toward them.

Only `Balance` and `Shadow` know anything of balance, and none of this is in the exported model.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn

from bfm_ros.train.actor import MAX_ACTION, Actor, Memory, bounce_speed
from bfm_ros.train.balance import Balance
from bfm_ros.train.costs import BOUNCING, PEAK_BOUNCE
from bfm_ros.train.data.dataset import Dataset
from bfm_ros.train.data.righting import righting_advice
from bfm_ros.train.legs import Legs
from bfm_ros.train.quantities import TRAVEL, VX
from bfm_ros.train.recipe import Recipe
from bfm_ros.train.schedule import Schedule
from bfm_ros.train.stepping import last_steps, needs_steps
from bfm_ros.train.tensors import constant, largest, ramp, smoothstep
from bfm_ros.train.worlds import Worlds

GUIDES = ("guide", "step_guide", "skill_guide", "rise_guide", "balance_guide")  # as `recipe.Ppo` names their weights

_SWING_PEAK = 1.15  # a swing's top speed, in those that the task reads
_LIFT = 1.5  # of the gait's, since a servo falls short of a quick movement
_SWING_WEIGHT = 5.0  # beside a bounce's; standing still is safer than a first step, so PPO pulls hard against that
_MAX_MAKE_UP = 0.15  # m
_PLACING_GAIN = 1.0  # on what the stance still lacks, since a servo falls short
_PROBE = 0.005  # m
_BOUNCE_DEPTH = 0.08  # of the standing height, by which a robot that bounces is taken to crouch
_ITERATIONS = 10


class Guide(nn.Module):
    """The upper body holds its pose against gravity, swings as asked, or follows a motion. The legs step or bounce in
    time with the clocks.

    Their targets lead by what the joints' damping costs in each of `worlds`, so the actor learns to sense that.
    """

    def __init__(self, recipe: Recipe, actor: Actor, data: Dataset, worlds: Worlds) -> None:
        super().__init__()
        self._actor = actor
        self._worlds = worlds
        robot = actor.robot
        self._table = None if data.righting is None else constant(data.righting)
        self._balance = Balance(actor, worlds) if recipe.ppo.balance_guide[0] else None
        spec = robot.spec
        self._stiffness = constant(spec.column("kp"))
        self._lag = constant((worlds.joint_damping.numpy() + spec.column("kd")) / spec.column("kp"))  # s

        legs = Legs(robot.kinematics, spec.column("default"))
        places = legs.feet(robot.kinematics.frames(robot.standing))[0]
        probes = robot.at_rest(places.size)
        # A knee that is nearly straight bends far more for the first part of a lift than for the rest.
        sizes = np.diag(np.tile([_PROBE, _PROBE, _LIFT * actor.clocks.gait.lift], len(places)))  # m
        legs.reach(probes, places + sizes.reshape(-1, *places.shape), _ITERATIONS)
        self._places = constant(places)
        self._inverse_jacobian = constant(np.linalg.solve(sizes, probes.joint_pos - robot.standing.joint_pos))  # rad/m

        crouched = robot.at_rest(2)
        crouched.base_pos[:, 2] -= _BOUNCE_DEPTH * robot.height + np.array([0, _PROBE])
        legs.reach(crouched, np.stack([places] * 2), _ITERATIONS)
        self._rising = constant(-np.diff(crouched.joint_pos, axis=0) / _PROBE)  # rad for each m of the base's height

        joints = np.arange(len(actor.joints))
        self._in_leg = constant([np.isin(joints, leg) for leg in legs.joints])  # (feet, joints)
        self._in_legs = constant(np.isin(joints, robot.legs))
        self._in_upper_body = constant(np.isin(joints, robot.upper_body))

    def forward(
        self, schedule: Schedule, quantities: Tensor, memory: Memory, clearance: Tensor, loads: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The actions (robots, joints), and how much each of `GUIDES` counts each of them (robots, guides, joints).

        `clearance` and `loads` are as `Balance` takes them.
        """
        actor = self._actor
        wanted = actor.corrected(schedule.wanted, memory, needs_steps(schedule.wanted))
        stepping = actor.stepping(wanted, memory)
        error = (quantities - wanted)[:, actor.features.quantities.foot_places].unflatten(1, (-1, 2))
        to_make_up = error.clamp(-_MAX_MAKE_UP, _MAX_MAKE_UP) * last_steps(memory.restep)[:, 1:, None]
        later_phases = actor.clocks.advance(memory.phases, wanted[:, VX, None])
        legs, later = (self._leg_angles(wanted, stepping, at, to_make_up) for at in (memory.phases, later_phases))
        sag = self._worlds.qfrc_bias[:, 6:].float().nan_to_num(0, 0, 0) / self._stiffness
        upper_body = sag + self._upper_body_angles(schedule, memory)
        angles = later + self._lag * (later - legs) / actor.robot.dt + self._in_upper_body * upper_body
        actions = angles / actor.scale

        lying, targets = self._on_the_floor(schedule, quantities)
        lead = targets - memory.posture[lying]
        actions[lying] = (lead / actor.scales(memory).expand_as(actions)[lying]).clamp(-MAX_ACTION, MAX_ACTION)
        righting = lying[:, None]
        upright = (actor.features.is_upright(wanted) & actor.features.is_upright(quantities))[:, None] & ~righting
        holding = upright & schedule.holds[:, None]
        balanced = torch.zeros_like(actions)
        if self._balance:
            targets, trust = self._balance(schedule.wanted, clearance, loads)
            has_velocity = schedule.task_age[:, None] > 1.5 * actor.robot.dt  # which takes two readings
            balanced = trust * holding * has_velocity * (1 - stepping)
            actions = torch.where(balanced > 0, (targets - memory.posture) / actor.scale, actions)
        weights = (
            upright * self._in_upper_body / self._in_upper_body.sum().clamp(min=1),
            holding * self._in_legs / self._in_legs.sum(),
            holding * (1 - needs_steps(wanted)) * self._skilled(wanted, memory) / self._in_legs.sum(),
            righting * torch.ones_like(actions) / actions.shape[1],
            balanced / self._in_legs.sum(),
        )
        return actions, torch.stack(weights, 1)

    def _upper_body_angles(self, schedule: Schedule, memory: Memory) -> Tensor:
        """(robots, joints), in rad from the actor's posture."""
        actor = self._actor
        reader = actor.features.quantities
        upper = actor.upper_body
        swings = torch.zeros_like(memory.posture)
        reach = _SWING_PEAK * actor.swing_speeds(schedule.wanted) / actor.clocks.wave_rates()[upper]
        swings[:, upper] = reach * actor.clocks.waves(memory.phases)[:, upper]
        frame = schedule.next_frame
        following = frame[:, reader.joint_pos] + self._lag * frame[:, reader.joint_vel] - memory.posture
        return torch.where(schedule.holds[:, None], swings, following)

    def _leg_angles(self, wanted: Tensor, stepping: Tensor, phases: Tensor, to_make_up: Tensor) -> Tensor:
        """(robots, joints), likewise.

        `to_make_up` (robots, feet, 2) is how far each foot is from its place under the base, in m. The feet that swing
        land off by as much as those that stand, so that the stance is right once the base has come to rest.
        """
        clocks = self._actor.clocks
        steps = clocks.steps(phases, wanted[:, TRAVEL], self._places, wanted[:, VX, None])
        steps[..., 2] *= _LIFT
        progress = clocks.swing_progress(phases, wanted[:, VX, None])[..., None]
        stands = progress >= 1
        shift = (to_make_up * stands).sum(1, keepdim=True) / stands.sum(1, keepdim=True).clamp(min=1)
        steps[..., :2] += (shift + _PLACING_GAIN * (shift - to_make_up)) * smoothstep(progress) * ~stands
        speed = bounce_speed(wanted)[:, None]
        reach = PEAK_BOUNCE * speed * ramp(speed, *BOUNCING) * clocks.gait.bounce_period / math.tau  # m
        bounce = reach * (math.tau * phases[:, 1:]).cos() * self._rising
        return torch.lerp(bounce, steps.flatten(1) @ self._inverse_jacobian, stepping)

    def _skilled(self, wanted: Tensor, memory: Memory) -> Tensor:
        """(robots, joints), a weight: legs that bounce, or that take the last step into a new stance."""
        actor = self._actor
        bouncing = ramp(bounce_speed(wanted), *BOUNCING)[:, None] * (largest(actor.footing.raised(wanted)) <= 0)
        swinging = actor.clocks.swing_progress(memory.phases, wanted[:, VX, None]) < 1
        placing = swinging * last_steps(memory.restep)[:, 1:]
        return torch.where(memory.restep > 0, _SWING_WEIGHT * placing, bouncing) @ self._in_leg

    def _on_the_floor(self, schedule: Schedule, quantities: Tensor) -> tuple[Tensor, Tensor]:
        """Which robots have advice for getting up or down, and their joint targets (those robots, joints) in rad."""
        rows = schedule.led
        if schedule.journeys and rows.any():
            return rows, schedule.journeys.advice(rows, self._worlds.qpos, self._worlds.qvel)
        if self._table is not None:
            return rows, righting_advice(self._actor, self._table, quantities[rows])
        return torch.zeros_like(rows), self._worlds.ctrl[:0].float()
