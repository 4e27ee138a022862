"""Actions that are about right, from kinematics or a search. PPO's loss pulls the actor toward them.

They know nothing of balance, and none of this is in the exported model.
"""

import numpy as np
from torch import Tensor, nn

from bfm_ros.train.actor import Actor, Memory, needs_steps
from bfm_ros.train.data.righting import righting_targets, standing_targets
from bfm_ros.train.legs import Legs
from bfm_ros.train.quantities import GRAVITY, GRAVITY_Z, HEIGHT, TRAVEL, VX
from bfm_ros.train.tensors import constant

_SWING_PEAK = 1.15  # a swing's top speed, in those that the task reads
_LIFT = 1.5  # of the gait's, since a servo falls short of a quick movement
_LEVEL = -0.96  # gravity's z, under which a robot that has turned over may stand
_PROBE = 0.005  # m
_ITERATIONS = 5


class Guide(nn.Module):
    """The upper body holds its pose against gravity, and swings as asked. The legs step in time with the clock.

    Their targets lead by what each robot's `joint_damping` (robots, joints) costs, so the actor learns to sense that.
    """

    def __init__(self, actor: Actor, righting: Tensor | None, joint_damping: Tensor) -> None:
        super().__init__()
        self.can_right = righting is not None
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

    def forward(self, wanted: Tensor, phases: Tensor, gravity_torques: Tensor) -> Tensor:
        """(robots, joints), for the quantities `wanted`, the clocks' `phases`, and torques (robots, joints) in N m."""
        actor = self._actor
        clocks = actor.clocks
        now = self._leg_angles(wanted, phases)
        later = self._leg_angles(wanted, clocks.advance(phases, wanted[:, VX, None]))
        angles = later + self._lag * (later - now) / actor.robot.dt

        upper = actor.upper_body
        sag = gravity_torques.nan_to_num(0, 0, 0) / self._stiffness
        reach = _SWING_PEAK * actor.swing_speeds(wanted) / clocks.wave_rates()[upper]
        angles[:, upper] = sag[:, upper] + reach * clocks.waves(phases)[:, upper]
        return angles / actor.scale

    def _leg_angles(self, wanted: Tensor, phases: Tensor) -> Tensor:
        steps = self._actor.clocks.steps(phases, wanted[:, TRAVEL], self._places, wanted[:, VX, None])
        steps[..., 2] *= _LIFT
        return needs_steps(wanted) * steps.flatten(1) @ self._inverse_jacobian

    def righting(self, quantities: Tensor, memory: Memory) -> Tensor:
        """(robots, joints), for robots that lie in the state `quantities`, if it `can_right`."""
        actor = self._actor
        reader = actor.features.quantities
        joint_pos = quantities[:, reader.joint_pos]
        feet_are_under = quantities[:, reader.foot_heights].amax(1) < quantities[:, HEIGHT]
        may_stand = (quantities[:, GRAVITY_Z] < _LEVEL) & feet_are_under
        turning = righting_targets(actor, self._table, quantities[:, GRAVITY], joint_pos)
        targets = standing_targets(actor, joint_pos).where(may_stand[:, None], turning)
        return (targets - memory.posture) / actor.scales(memory)
