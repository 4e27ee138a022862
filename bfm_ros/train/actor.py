"""The actor: joint states, the IMU and a task in, joint targets out. Training and the exported graph share it.

Its network's output is added to a posture that moves toward the joint angles that the task wants. So the upper body is
about right from the first step, and learning is spent on balance.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from bfm_ros.train.clocks import Clocks
from bfm_ros.train.columns import AXIAL, POLAR, Columns
from bfm_ros.train.cruise import VelocityEstimator, next_trim
from bfm_ros.train.features import Features, Setpoints
from bfm_ros.train.mlp import Mlp
from bfm_ros.train.quantities import BOUNCE, COMMAND, GRAVITY, SPIN, STEPPING, TRAVEL, VX, VY, VZ, WZ
from bfm_ros.train.recipe import Recipe
from bfm_ros.train.robot import Robot
from bfm_ros.train.stepping import Footing, last_steps, needs_steps
from bfm_ros.train.tensors import approach, clamp, constant, ramp
from bfm_ros.train.trend import Trend

HISTORY = 4  # frames
MAX_ACTION = 12.0

_MAX_INPUT = 10.0
_GRAVITY_GAIN = 2.0  # in the network's input
_TIPPED = (-0.75, -0.3)  # gravity's z, over which the robot comes to lie on its side
_SENSOR_NOISE = (0.006, 0.08, 0.003, 0.4)  # the most, for each of `Sensors`. Much more hides a sway on one foot
_MAX_HEADING_ERROR = 0.4  # rad
_HEADING_GAIN = 2.0  # rad/s that the actor is told to turn, for each rad of that error
_HEADING_MEMORY = 120.0  # s over which an error of heading is forgotten while the robot steps,
_STANDING_HEADING_MEMORY = 0.5  # s, and while it stands
_SWINGING = (0.5, 1.0)  # rad/s over which a joint's wanted speed comes to mean a repeated movement


class Sensors(NamedTuple):
    """What a real robot measures, for a batch."""

    gravity: Tensor  # its direction in the base's frame
    gyro: Tensor  # rad/s
    joint_pos: Tensor  # rad
    joint_vel: Tensor  # rad/s

    def noisy(self, scale: float = 1.0) -> "Sensors":
        """With `scale` times the noise that training assumes."""
        pairs = zip(self, _SENSOR_NOISE, strict=True)
        return Sensors(*(values + scale * bound * (2 * torch.rand_like(values) - 1) for values, bound in pairs))


class Memory(NamedTuple):
    """What the actor keeps between ticks. Each part is (batch, size), and all are 0 at the start."""

    started: Tensor
    history: Tensor  # frames, with the latest first
    action: Tensor
    posture: Tensor  # rad
    targets: Tensor  # rad
    phases: Tensor  # of the clocks
    heading_error: Tensor  # rad that the robot still has to turn left
    expected: Tensor  # m/s, forward and left: the velocity that it should have reached by now
    trim: Tensor  # m/s, that is added to the wanted velocity
    stance: Tensor  # m; see `Footing`
    restep: Tensor  # periods of the gait that are left to step into that
    means: Tensor  # see `Trend`


def bounce_speed(wanted: Tensor) -> Tensor:
    """(batch,): the vertical speed that the quantities `wanted` ask of the base without a direction, in m/s."""
    return (wanted[:, BOUNCE] - wanted[:, VZ].abs()).relu()


class Actor(nn.Module):
    """A tick is `observe`, then `network`, then `act`."""

    def __init__(self, recipe: Recipe, robot: Robot) -> None:
        super().__init__()
        self.robot = robot
        self.features = Features(recipe, robot)
        self.clocks = Clocks(recipe.gait, robot)
        self.footing = Footing(self.features.quantities, recipe.gait.period[0])
        self.joints = robot.joints.renamed("{}")
        self.trend = Trend(self._frame_columns(), robot)
        self.columns = self._columns()
        self.estimator = VelocityEstimator(self._history_columns())
        self.network = Mlp(self.columns.names, recipe.ppo.layers, len(self.joints))
        self.goes_down = bool(recipe.teacher and recipe.teacher.postures)  # by a teacher's ways
        self.frame_size = 6 + 3 * len(self.joints)

        self.default = constant(robot.spec.column("default"))
        self.lower = constant(robot.spec.column("lower"))
        self.upper = constant(robot.spec.column("upper"))
        self.scale = constant([action.scale for action in robot.actions])
        self.upper_body = constant(robot.upper_body, torch.long)
        of_upper_body = np.array(self.features.quantities.columns.names)[self.features.quantities.of_upper_body.numpy()]
        outcomes = recipe.utilities.outcomes if recipe.utilities else {}
        self.steered = {name: text.strip() for name, text in outcomes.items() if text.strip() in of_upper_body}
        self.commanded = [
            *COMMAND,
            *map(self.features.quantities.columns.names.index, self.steered.values()),
        ]  # by GDSF
        self._tipped_scale = constant([action.tipped_scale or action.scale for action in robot.actions])
        self._slew = constant([action.slew for action in robot.actions])
        self._only_stepping = constant(torch.arange(len(self.features.weight)) == STEPPING)
        self._travel = constant(torch.eye(len(self.features.weight))[TRAVEL])
        self._max_step = constant(robot.spec.column("max_step"))

    @property
    def memory_sizes(self) -> list[int]:
        """Of each part of `Memory`."""
        joints = len(self.joints)
        history = HISTORY * self.frame_size
        return [1, history, joints, joints, joints, 2, 1, 2, 2, self.footing.size, 1, len(self.trend.columns)]

    def blank_memory(self, count: int) -> Memory:
        """For `count` robots that are about to start."""
        return Memory(*(self.default.new_zeros(count, size) for size in self.memory_sizes))

    def restore(self, saved: dict[str, Any]) -> None:
        """Takes up a checkpoint's weights. Raises `ConfigError` if its layers do not fit."""
        self.network.restore(saved["actor"])
        self.estimator.network.restore(saved["estimator"])

    def observe(self, memory: Memory, sensors: Sensors, task: Setpoints) -> tuple[Tensor, Memory]:
        """The network's input (batch, columns), and the memory with this tick in it."""
        quantities = self.features.quantities
        started = memory.started > 0.5
        phases = self.clocks.advance(memory.phases, task.value[:, VX, None])
        stance, restep = self.footing(memory.stance, memory.restep, task.value, phases[:, :1])
        stepping = self.stepping(task.value, memory._replace(restep=restep))
        # A goal that turns or creeps has feet that hardly move. Told so, the network would rather stand.
        wanted = task.value + self._only_stepping * (stepping - task.value[:, STEPPING, None]).relu()
        frame = torch.cat(
            [
                _GRAVITY_GAIN * sensors.gravity,
                0.5 * sensors.gyro,
                1.5 * (sensors.joint_pos - self.default),
                0.15 * sensors.joint_vel,
                0.5 * memory.action,
            ],
            1,
        )
        older = torch.where(started, memory.history[:, : -self.frame_size], frame.repeat(1, HISTORY - 1))
        history = torch.cat([frame, older], 1)
        trend, means = self.trend(memory.means, frame, started)
        velocity = wanted[:, VX : VY + 1]
        estimate = self.estimator(history)
        expected, trim = next_trim(memory.expected, memory.trim, velocity, estimate, stepping, self.robot.dt)
        memory = Memory(
            started=torch.ones_like(memory.started),
            history=history,
            action=memory.action,
            posture=self._next_posture(torch.where(started, memory.posture, sensors.joint_pos), wanted),
            targets=torch.where(started, memory.targets, sensors.joint_pos),
            phases=phases,
            heading_error=self._next_heading_error(memory.heading_error, sensors, wanted, stepping),
            expected=expected,
            trim=trim,
            stance=stance,
            restep=restep,
            means=means,
        )
        wanted = self.corrected(wanted, memory)
        angles = 2 * math.pi * memory.phases
        gait, bounce = torch.stack([angles.sin(), angles.cos()], 2).unbind(1)
        parts = [
            memory.history,
            (wanted - quantities.rest) / self.features.unit,
            2 * task.slack,
            (4 * (memory.posture - sensors.joint_pos)).clamp(-4, 4),
            (wanted[:, quantities.joint_pos] - memory.posture).clamp(-2, 2),
            0.2 * (wanted[:, quantities.joint_vel] - sensors.joint_vel),
            (5 * (wanted[:, GRAVITY] - sensors.gravity)).clamp(-4, 4),
            0.7 * (wanted[:, SPIN] - sensors.gyro),
            6 * memory.heading_error,
            3 * (velocity + memory.trim - estimate),  # the network heeds this far more than the wanted velocity
            gait,
            2 * stepping * gait,
            2 * stepping,
            8 * (1 - stepping) * bounce_speed(wanted)[:, None] * bounce,
            3 * last_steps(restep),
            trend,
        ]
        if self.robot.upper_body:
            parts.append(self.swing_speeds(wanted) * self.clocks.waves(memory.phases)[:, self.upper_body])
        return torch.cat(parts, 1).clamp(-_MAX_INPUT, _MAX_INPUT), memory

    def stepping(self, wanted: Tensor, memory: Memory) -> Tensor:
        """(batch, 1), from 0 to 1: whether it is to step now, for the quantities `wanted` or into their stance."""
        return torch.maximum(needs_steps(wanted), (memory.restep > 0).float())

    def corrected(self, wanted: Tensor, memory: Memory) -> Tensor:
        """The quantities `wanted` (batch, quantities), with a velocity that makes up for the robot's past errors."""
        turning = _HEADING_GAIN * needs_steps(wanted) * memory.heading_error
        return wanted + torch.cat([memory.trim, turning], 1) @ self._travel

    def act(self, memory: Memory, action: Tensor) -> Memory:
        """The memory once `action` (batch, joints) is taken. Its `targets` go to the servos."""
        action = action.clamp(-MAX_ACTION, MAX_ACTION)
        targets = clamp(memory.posture + self.scales(memory) * action, self.lower, self.upper)
        return memory._replace(action=action, targets=approach(memory.targets, targets, self._max_step))

    def scales(self, memory: Memory) -> Tensor:
        """(batch, joints): the rad for an action of 1, at the latest reading of gravity."""
        tipped = ramp(memory.history[:, 2:3] / _GRAVITY_GAIN, *_TIPPED)
        return self.scale + tipped * (self._tipped_scale - self.scale)

    def wanted_pose(self, wanted: Tensor) -> Tensor:
        """(batch, joints): the angles that the quantities `wanted` ask for, within the limits, in rad."""
        return clamp(wanted[:, self.features.quantities.joint_pos], self.lower, self.upper)

    def swing_speeds(self, wanted: Tensor) -> Tensor:
        """(batch, upper body): how fast each joint is to move back and forth, in rad/s; 0 if it is to keep still.

        That is the speed that the task wants without a direction. A clip, which says which way, wants none.
        """
        quantities = self.features.quantities
        speeds = wanted[:, quantities.joint_speed] - wanted[:, quantities.joint_vel][:, self.upper_body].abs()
        return speeds * ramp(speeds, *_SWINGING)

    def _next_posture(self, posture: Tensor, wanted: Tensor) -> Tensor:
        """It follows the wanted pose faster when the task asks the joints to move, as a clip does."""
        speeds = wanted[:, self.features.quantities.joint_vel].abs()
        rate = self._slew + 1.5 * speeds + 3 * speeds.mean(1, keepdim=True)
        posture = approach(posture, self.wanted_pose(wanted), self.robot.dt * rate)
        if self.goes_down:  # the way to the floor is not toward its last pose, so the network gives all of it
            return torch.where(self.features.is_grounded(wanted)[:, None], self.default, posture)
        return posture

    def _next_heading_error(self, error: Tensor, sensors: Sensors, wanted: Tensor, stepping: Tensor) -> Tensor:
        turning = -(sensors.gravity * sensors.gyro).sum(1, keepdim=True)
        forgetting = stepping / _HEADING_MEMORY + (1 - stepping) / _STANDING_HEADING_MEMORY
        error = error + self.robot.dt * (wanted[:, WZ, None] - turning - forgetting * error)
        return error.clamp(-_MAX_HEADING_ERROR, _MAX_HEADING_ERROR)

    def _frame_columns(self) -> Columns:
        joints = (self.joints.renamed(f"{{}}.{part}") for part in ("pos", "vel", "action"))
        return Columns.join(*_imu_columns(), *joints)

    def _history_columns(self) -> Columns:
        frame = self._frame_columns()
        return Columns.join(*(frame.renamed(f"{{}}[{-age}]") for age in range(HISTORY)))

    def _columns(self) -> Columns:
        """The names of what `observe` gives."""
        joints = self.joints
        quantities = self.features.quantities.columns
        gait = Columns(["gait.sin", "gait.cos"], (-1, -1))
        return Columns.join(
            self._history_columns(),
            quantities.renamed("wanted {}"),
            quantities.renamed("slack {}", signed=False),
            *(joints.renamed(f"{part} {{}}") for part in ("posture error", "posture to go", "velocity error")),
            Columns.join(*_imu_columns()).renamed("error {}"),
            Columns(["heading error"], [-1]),
            Columns(["error base.vx", "error base.vy"], (1, -1)),
            gait,
            gait.renamed("stepping {}"),
            Columns(["needs steps", "bounce.sin", "bounce.cos", "last stride", "last step"]),
            self.trend.columns,
            joints.select([joints.names[joint] for joint in self.robot.upper_body]).renamed("swing {}"),
        )


def _imu_columns() -> tuple[Columns, Columns]:
    return Columns.vector("gravity.", POLAR), Columns.vector("gyro.", AXIAL)
