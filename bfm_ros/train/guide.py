"""Actions that are about right, from kinematics or a search. PPO's loss pulls the actor toward them.

They know nothing of balance, and none of this is in the exported model.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn

from bfm_ros.train.actor import Actor, Memory, bounce_speed
from bfm_ros.train.costs import BOUNCING, PEAK_BOUNCE
from bfm_ros.train.data.righting import righting_targets, standing_targets
from bfm_ros.train.legs import Legs
from bfm_ros.train.quantities import GRAVITY, GRAVITY_Z, HEIGHT, TRAVEL, VX
from bfm_ros.train.schedule import Role, Schedule
from bfm_ros.train.stepping import needs_steps
from bfm_ros.train.tensors import constant, largest, ramp

GUIDES = ("guide", "step_guide", "skill_guide", "rise_guide")  # as `recipe.Ppo` names their weights

_SWING_PEAK = 1.15  # a swing's top speed, in those that the task reads
_LIFT = 1.5  # of the gait's, since a servo falls short of a quick movement
_LEVEL = -0.96  # gravity's z, under which a robot that has turned over may stand
_SWING_WEIGHT = 5.0  # beside a bounce's; standing still is safer than a first step, so PPO pulls hard against that
_PROBE = 0.005  # m
_BOUNCE_DEPTH = 0.08  # of the standing height, by which a robot that bounces is taken to crouch
_ITERATIONS = 5


class Guide(nn.Module):
    """The upper body holds its pose against gravity, swings as asked, or follows a motion. The legs step or bounce in
    time with the clocks.

    Their targets lead by what each robot's `joint_damping` (robots, joints) costs, so the actor learns to sense that.
    """

    def __init__(self, actor: Actor, righting: Tensor | None, joint_damping: Tensor) -> None:
        super().__init__()
        self._can_right = righting is not None
        self._table = constant(actor.default[None] if righting is None else righting)
        self._actor = actor
        robot = actor.robot
        spec = robot.spec
        self._stiffness = constant(spec.column("kp"))
        self._lag = constant((joint_damping.numpy() + spec.column("kd")) / spec.column("kp"))  # s

        legs = Legs(robot.kinematics, spec.column("default"))
        places = legs.feet(robot.kinematics.frames(robot.standing))[0]
        probes = robot.at_rest(places.size)
        legs.reach(probes, places + _PROBE * np.eye(places.size).reshape(-1, *places.shape), _ITERATIONS)
        self._places = constant(places)
        self._inverse_jacobian = constant((probes.joint_pos - robot.standing.joint_pos) / _PROBE)  # rad/m

        crouched = robot.at_rest(2)
        crouched.base_pos[:, 2] -= _BOUNCE_DEPTH * robot.height + np.array([0, _PROBE])
        legs.reach(crouched, np.stack([places] * 2), 2 * _ITERATIONS)
        self._rising = constant(-np.diff(crouched.joint_pos, axis=0) / _PROBE)  # rad for each m of the base's height

        joints = np.arange(len(actor.joints))
        self._in_leg = constant([np.isin(joints, leg) for leg in legs.joints])  # (feet, joints)
        self._in_legs = constant(np.isin(joints, robot.legs))
        self._in_upper_body = constant(np.isin(joints, robot.upper_body))

    def forward(
        self, schedule: Schedule, quantities: Tensor, memory: Memory, gravity_torques: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The actions (robots, joints), and how much each of `GUIDES` counts each of them (robots, guides, joints).

        `gravity_torques` (robots, joints) are in N m.
        """
        actor = self._actor
        wanted = actor.corrected(schedule.wanted, memory)
        stepping = actor.stepping(wanted, memory)
        legs = self._leg_angles(wanted, stepping, memory.phases)
        later = self._leg_angles(wanted, stepping, actor.clocks.advance(memory.phases, wanted[:, VX, None]))
        sag = gravity_torques.nan_to_num(0, 0, 0) / self._stiffness
        upper_body = sag + self._upper_body_angles(schedule, memory)
        angles = later + self._lag * (later - legs) / actor.robot.dt + self._in_upper_body * upper_body
        actions = angles / actor.scale

        righting = ((schedule.role == Role.RISE) & ~schedule.arrived & self._can_right)[:, None]
        if self._can_right:
            actions = torch.where(righting, self._righting(quantities, memory), actions)
        upright = (actor.features.is_upright(wanted) & actor.features.is_upright(quantities))[:, None] & ~righting
        holding = upright & schedule.holds[:, None]
        weights = (
            upright * self._in_upper_body / self._in_upper_body.sum().clamp(min=1),
            holding * self._in_legs / self._in_legs.sum(),
            holding * (1 - needs_steps(wanted)) * self._skilled(wanted, memory) / self._in_legs.sum(),
            righting * torch.ones_like(actions) / actions.shape[1],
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

    def _leg_angles(self, wanted: Tensor, stepping: Tensor, phases: Tensor) -> Tensor:
        """(robots, joints), likewise."""
        clocks = self._actor.clocks
        steps = clocks.steps(phases, wanted[:, TRAVEL], self._places, wanted[:, VX, None])
        steps[..., 2] *= _LIFT
        speed = bounce_speed(wanted)[:, None]
        reach = PEAK_BOUNCE * speed * ramp(speed, *BOUNCING) * clocks.gait.bounce_period / math.tau  # m
        bounce = reach * (math.tau * phases[:, 1:]).cos() * self._rising
        return torch.lerp(bounce, steps.flatten(1) @ self._inverse_jacobian, stepping)

    def _skilled(self, wanted: Tensor, memory: Memory) -> Tensor:
        """(robots, joints), a weight: legs that bounce, or that swing to a new stance."""
        actor = self._actor
        bouncing = ramp(bounce_speed(wanted), *BOUNCING)[:, None] * (largest(actor.footing.raised(wanted)) <= 0)
        swinging = actor.clocks.swing_progress(memory.phases, wanted[:, VX, None]) < 1
        return torch.where(memory.restep > 0, _SWING_WEIGHT * swinging, bouncing) @ self._in_leg

    def _righting(self, quantities: Tensor, memory: Memory) -> Tensor:
        """(robots, joints), for robots that lie in the state `quantities`."""
        actor = self._actor
        reader = actor.features.quantities
        joint_pos = quantities[:, reader.joint_pos]
        feet_are_under = quantities[:, reader.foot_heights].amax(1) < quantities[:, HEIGHT]
        may_stand = (quantities[:, GRAVITY_Z] < _LEVEL) & feet_are_under
        turning = righting_targets(actor, self._table, quantities[:, GRAVITY], joint_pos)
        targets = standing_targets(actor, joint_pos).where(may_stand[:, None], turning)
        return (targets - memory.posture) / actor.scales(memory)
