"""The actor: joint states, the IMU and a task in, joint targets out. Training and the exported graph share it.

Its network's output is added to a posture that moves toward the joint angles that the task wants. So the upper body is
about right from the first step, and learning is spent on balance.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from bfm_ros.train.clocks import Clocks
from bfm_ros.train.columns import AXIAL, POLAR, Columns
from bfm_ros.train.cruise import VelocityEstimator, max_trim, next_trim
from bfm_ros.train.features import Features, Setpoints
from bfm_ros.train.mlp import Mlp
from bfm_ros.train.quantities import BOUNCE, COMMAND, GRAVITY, SPIN, STEPPING, TRAVEL, VX, VY, VZ, WZ
from bfm_ros.train.recipe import Recipe
from bfm_ros.train.robot import Robot
from bfm_ros.train.stepping import Footing, last_steps, needs_steps
from bfm_ros.train.tensors import approach, clamp, constant, fraction, ramp
from bfm_ros.train.trend import Trend

HISTORY = 4  # frames
MAX_ACTION = 12.0

_MAX_INPUT = 10.0
_FRAME_GAINS = (2.0, 0.5, 1.5, 0.15, 0.5)  # in the network's input, for each of `Sensors` and for the last action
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

    @property
    def turning(self) -> Tensor:
        """(batch, 1): the rad/s about the vertical, to the left."""
        return -(self.gravity * self.gyro).sum(1, keepdim=True)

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


class Orders(NamedTuple):
    """All that the actor takes from a task alone, so that no tick has to work it out. Each part is (batch, size)."""

    wanted: Tensor  # the quantities; with the next, the task's `Setpoints`
    slack: Tensor
    ticks: Tensor  # of the clocks
    needs_steps: Tensor
    stance: Tensor  # m; see `Footing`
    planted: Tensor
    max_trim: Tensor  # m/s
    posture: Tensor  # rad
    posture_step: Tensor  # rad by which the actor's own may move toward that in a tick
    bounce: Tensor  # m/s
    swings: Tensor  # rad/s for each joint


def bounce_speed(wanted: Tensor) -> Tensor:
    """(batch,): the vertical speed that the quantities `wanted` ask of the base without a direction, in m/s."""
    return (wanted[:, BOUNCE] - wanted[:, VZ].abs()).relu()


class Actor(nn.Module):
    """A task gives `orders`. A tick under those is `observe`, then `network`, then `act`."""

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
        self.acceleration = recipe.acceleration  # m/s^2. Training leaves it out, so that it has the harder task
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
        self._tips = not torch.equal(self._tipped_scale, self.scale)
        self._slew = constant([action.slew for action in robot.actions])
        self._corrections = constant(torch.eye(len(self.features.weight))[[*TRAVEL, STEPPING]])
        self._frame_gains = constant(np.repeat(_FRAME_GAINS, [3, 3, *[len(self.joints)] * 3]))
        self._frame_at_rest = constant(torch.cat([torch.zeros(6), self.default, torch.zeros(2 * len(self.joints))]))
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

    def orders(self, task: Setpoints) -> Orders:
        """The posture follows the wanted pose faster when the task asks the joints to move, as a clip does."""
        wanted = task.value
        speeds = wanted[:, self.features.quantities.joint_vel].abs()
        posture = self.wanted_pose(wanted)
        posture_step = self.robot.dt * (self._slew + 1.5 * speeds + 3 * speeds.mean(1, keepdim=True))
        if self.goes_down:  # the way to the floor is not toward its last pose, so the network gives all of it
            grounded = self.features.is_grounded(wanted)[:, None]
            posture = self.default.where(grounded, posture)
            posture_step = (self.upper - self.lower).where(grounded, posture_step)
        return Orders(
            *task,
            ticks=self.clocks.ticks(wanted[:, VX, None]),
            needs_steps=needs_steps(wanted),
            stance=self.footing.stance(wanted),
            planted=self.footing.planted(wanted),
            max_trim=max_trim(wanted[:, VX : VY + 1]),
            posture=posture,
            posture_step=posture_step,
            bounce=bounce_speed(wanted)[:, None],
            swings=self.swing_speeds(wanted) if self.robot.upper_body else 0 * posture,
        )

    def observe(self, memory: Memory, sensors: Sensors, orders: Orders) -> tuple[Tensor, Memory]:
        """The network's input (batch, columns), and the memory with this tick in it."""
        quantities = self.features.quantities
        started = memory.started > 0.5
        phases = fraction(memory.phases + orders.ticks)
        stance, restep = self.footing(memory.stance, memory.restep, orders.stance, memory.expected, phases[:, :1])
        restep = restep * orders.planted
        stepping = torch.maximum(orders.needs_steps, restep.sign())
        frame = self._frame_gains * (torch.cat([*sensors, memory.action], 1) - self._frame_at_rest)
        older = torch.where(started, memory.history[:, : -self.frame_size], torch.cat([frame] * (HISTORY - 1), 1))
        history = torch.cat([frame, older], 1)
        trend, means = self.trend(memory.means, frame, started)
        velocity = orders.wanted[:, VX : VY + 1]
        estimate = self.estimator(history)
        most = stepping * orders.max_trim
        expected, trim = next_trim(memory.expected, memory.trim, velocity, estimate, most, self.robot.dt)
        memory = Memory(
            started=memory.started.clamp(min=1),
            history=history,
            action=memory.action,
            posture=approach(memory.posture.where(started, sensors.joint_pos), orders.posture, orders.posture_step),
            targets=memory.targets.where(started, sensors.joint_pos),
            phases=phases,
            heading_error=self._next_heading_error(memory.heading_error, sensors, orders.wanted, stepping),
            expected=expected,
            trim=trim,
            stance=stance,
            restep=restep,
            means=means,
        )
        wanted = self.corrected(orders.wanted, memory, stepping)
        gait, bounce = self.clocks.dials(phases)
        steps = 2 * stepping
        parts = [
            history,
            (wanted - quantities.rest) / self.features.unit,
            2 * orders.slack,
            (4 * (memory.posture - sensors.joint_pos)).clamp(-4, 4),
            (wanted[:, quantities.joint_pos] - memory.posture).clamp(-2, 2),
            0.2 * (wanted[:, quantities.joint_vel] - sensors.joint_vel),
            (5 * (wanted[:, GRAVITY] - sensors.gravity)).clamp(-4, 4),
            0.7 * (wanted[:, SPIN] - sensors.gyro),
            6 * memory.heading_error,
            3 * (velocity + trim - estimate),  # the network heeds this far more than the wanted velocity
            gait,
            steps * gait,
            steps,
            8 * (1 - stepping) * orders.bounce * bounce,
            3 * last_steps(restep),
            trend,
        ]
        if self.robot.upper_body:
            parts.append(orders.swings * self.clocks.waves(phases)[:, self.upper_body])
        return torch.cat(parts, 1).clamp(-_MAX_INPUT, _MAX_INPUT), memory

    def stepping(self, wanted: Tensor, memory: Memory) -> Tensor:
        """(batch, 1), from 0 to 1: whether it is to step now, for the quantities `wanted` or into their stance."""
        return torch.maximum(needs_steps(wanted), memory.restep.sign())

    def corrected(self, wanted: Tensor, memory: Memory, stepping: Tensor) -> Tensor:
        """The quantities `wanted` (batch, quantities), with a velocity that makes up for the robot's past errors.

        They also say that it is `stepping`. A goal that turns or creeps has feet that hardly move, and told so, the
        network would rather stand.
        """
        turning = _HEADING_GAIN * stepping * memory.heading_error
        more_stepping = (stepping - wanted[:, STEPPING : STEPPING + 1]).relu()
        return wanted + torch.cat([memory.trim, turning, more_stepping], 1) @ self._corrections

    def act(self, memory: Memory, action: Tensor) -> Memory:
        """The memory once `action` (batch, joints) is taken. Its `targets` go to the servos."""
        action = action.clamp(-MAX_ACTION, MAX_ACTION)
        targets = clamp(memory.posture + self.scales(memory) * action, self.lower, self.upper)
        return memory._replace(action=action, targets=approach(memory.targets, targets, self._max_step))

    def scales(self, memory: Memory) -> Tensor:
        """(batch, joints) or (joints,): the rad for an action of 1, at the latest reading of gravity."""
        if not self._tips:
            return self.scale
        tipped = ramp(memory.history[:, 2:3] / _FRAME_GAINS[0], *_TIPPED)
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

    def _next_heading_error(self, error: Tensor, sensors: Sensors, wanted: Tensor, stepping: Tensor) -> Tensor:
        dt = self.robot.dt
        kept = 1 - dt / _STANDING_HEADING_MEMORY + (dt / _STANDING_HEADING_MEMORY - dt / _HEADING_MEMORY) * stepping
        error = kept * error + dt * (wanted[:, WZ : WZ + 1] - sensors.turning)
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
