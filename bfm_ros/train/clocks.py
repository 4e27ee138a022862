"""The actor's two clocks, and the repeated movements that are timed by them.

A phase is in periods. The gait's clock times what alternates: in a mirror it is half a period on. The bounce's clock
times what is the same on both sides, and a mirror leaves it alone.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn

from bfm_ros.errors import ConfigError
from bfm_ros.train.recipe import Gait
from bfm_ros.train.robot import Robot
from bfm_ros.train.tensors import constant, fraction, ramp, smoothstep


class Clocks(nn.Module):
    """`phases` is (batch, 2): the gait's and the bounce's. `vx` is (batch, 1), in m/s."""

    def __init__(self, gait: Gait, robot: Robot) -> None:
        super().__init__()
        self.gait = gait
        self._dt = robot.dt
        lift_off = {robot.link(name, "gait.feet"): phase for name, phase in gait.feet.items()}
        if lift_off.keys() != set(robot.feet):
            raise ConfigError(f"the recipe's gait.feet must name exactly the feet: {', '.join(robot.foot_names)}")
        for name, foot in zip(robot.foot_names, robot.feet, strict=True):
            image = robot.link(robot.image(name), "mirror")
            if not math.isclose(abs(lift_off.get(image, lift_off[foot]) - lift_off[foot]), 0.5):
                raise ConfigError(f"in the recipe's gait.feet, {name} must be half a period from its mirror image")
        self._lift_off = constant([lift_off[foot] for foot in robot.feet])

        joints = robot.joints
        unchanged = (np.array(joints.names) == np.array(joints.images)) & (joints.signs.numpy() > 0)
        alternates = ~unchanged & np.isin(np.arange(len(joints)), robot.upper_body)
        by_gait = np.where(robot.is_second_side, robot.side_signs, -1) * alternates
        self._timing = constant([by_gait, robot.side_signs * ~alternates])  # (clocks, joints)

    def advance(self, phases: Tensor, vx: Tensor) -> Tensor:
        """The phases one control period later."""
        return fraction(phases + self.ticks(vx))

    def ticks(self, vx: Tensor) -> Tensor:
        """(batch, 2): how far each clock goes in one control period."""
        period = self._blend(self.gait.period, vx)
        return self._dt / torch.cat([period, 0 * period + self.gait.bounce_period], 1)

    def dials(self, phases: Tensor) -> tuple[Tensor, ...]:
        """Each clock's sine and cosine (batch, 2)."""
        return (phases[:, [0, 0, 1, 1]] * math.tau + phases.new_tensor([0, math.pi / 2] * 2)).sin().split(2, 1)

    def waves(self, phases: Tensor) -> Tensor:
        """(batch, joints): each joint's way of moving back and forth, from -1 to 1."""
        return (math.tau * phases).cos() @ self._timing

    def wave_rates(self) -> Tensor:
        """(joints,): the angular frequency of each of `waves` at a walk, in rad/s."""
        periods = self._timing.new_tensor([self.gait.period[0], self.gait.bounce_period])
        return 2 * math.pi / periods @ self._timing.abs()

    def swing_progress(self, phases: Tensor, vx: Tensor) -> Tensor:
        """(batch, feet): from 0 as a foot should leave the floor, through 1 as it lands, to 2 as it leaves again."""
        cycle = (phases[:, :1] - self._lift_off) % 1
        swing = self._blend(self.gait.swing, vx)
        return torch.where(cycle < swing, cycle / swing, 1 + (cycle - swing) / (1 - swing))

    def steps(self, phases: Tensor, travel: Tensor, places: Tensor, vx: Tensor) -> Tensor:
        """(batch, feet, 3): how far a stepping foot is from its place, in m, so that on the floor it keeps still.

        `travel` (batch, 3) is the velocity forward, left and turning, and `places` (..., feet, 3) are from the base.
        In a turn, the foot follows the tangent of its arc, so it slips a little at each end of its stance.
        """
        progress = self.swing_progress(phases, vx)
        on_floor = self._blend(self.gait.period, vx) * (1 - self._blend(self.gait.swing, vx))  # s
        ahead = on_floor * torch.where(progress < 1, smoothstep(progress) - 0.5, 1.5 - progress)
        forward, left, turning = travel.split(1, 1)
        x = ahead * (forward - turning * places[..., 1])
        y = ahead * (left + turning * places[..., 0])
        return torch.stack([x, y, self.gait.lift * (math.pi * progress).sin().relu()], 2)

    def _blend(self, pair: tuple[float, float], vx: Tensor) -> Tensor:
        slow, fast = self.gait.run_speeds
        return pair[0] + (pair[1] - pair[0]) * ramp(vx, slow, fast + 1e-6)
