"""Reward-free trajectories for GDSF: random walking commands held for random times, in steps of 0.2 s."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from bfm_ros.g1.spec import G1
from bfm_ros.train import checkpoint
from bfm_ros.train.gdsf.fit import OUTCOMES, TICKS
from bfm_ros.train.gdsf.networks import pace
from bfm_ros.train.tensors import as_tensor
from recipes.g1.config import Config
from recipes.g1.controller import commands, sequence, upright, whole
from recipes.g1.controller.body import Sensors, gravity_direction
from recipes.g1.controller.commands import Kind
from recipes.g1.controller.mirror import AXIAL, PLANAR, POLAR, SCALAR
from recipes.g1.controller.sampling import CommandSampler
from recipes.g1.features.rollouts import SPREAD
from recipes.g1.rl.world import World

STATE_MIRROR = torch.block_diag(commands.BASE_MIRROR, SCALAR, POLAR, POLAR, AXIAL)

_OUTCOME_MIRROR = torch.block_diag(PLANAR, SCALAR, SCALAR)
_HOLD = (5, 20)  # steps for which a command is held
_STILL = 0.15  # the share of commands without a velocity
_POSED = 4  # one robot in this many moves its waist and arms
_FALLEN_TILT = 0.85  # rad
_REST = as_tensor(commands.REST)
_WALK = torch.eye(len(Kind))[Kind.WALK]


def read_state(sensors: Sensors, memory: Tensor) -> Tensor:
    """GDSF's view: the smoothed base command, the stepping gate, the estimated velocity, gravity and the gyro."""
    held = upright.MEMORY.split(whole.MEMORY.split(memory)["upright"])
    state = sequence.STATE.split(held["sequence"])
    gravity = gravity_direction(sensors.base_quat)
    return torch.cat(
        [state["offset"][:, commands.BASE], state["gate"], held["velocity"], gravity, sensors.base_ang_vel], 1
    )


def walking(base: Tensor, pose: Tensor | None = None) -> Tensor:
    """The feasible command for GDSF's action `base` (batch, 5), with the waist and arms in `pose` or at rest."""
    velocity = base[:, commands.VELOCITY]
    moves = pace(base) > 1
    zero = 0 * base[:, :1]
    pose = zero + _REST[commands.POSE] if pose is None else pose
    rest = zero + torch.cat([_REST[commands.POSE.stop :], _WALK])
    return commands.feasible(torch.cat([velocity * moves, base[:, commands.VELOCITY.stop :], pose, rest], 1))


def collect(controller: whole.Controller, config: Config, path: Path) -> Iterator[int]:
    """Writes (steps, robots, ...) trajectories to `path`, unless they are there. Yields the steps done."""
    if path.exists():
        return
    rng = np.random.default_rng([config.seed, 1])
    count = config.rollout_robots
    world = World(count, rng, config.randomisation, SPREAD, weld_wrists=True)
    sampler = CommandSampler(rng, {Kind.WALK: 1.0})
    memory = torch.zeros(count, whole.MEMORY.size)
    goal = np.tile(commands.STAND, (count, 1))
    age = np.zeros(count, int)
    hold = np.zeros(count, int)
    posed = np.arange(count) % _POSED == 0
    rows = defaultdict(list)
    for step in range(config.outcome_steps):
        due = age >= hold
        goal[due] = sampler.sample(int(due.sum()))
        goal[due & (rng.random(count) < _STILL), commands.VELOCITY] = 0
        goal[~posed, commands.POSE] = commands.REST[commands.POSE]
        age[due] = 0
        hold[due] = rng.integers(*_HOLD, due.sum(), endpoint=True)
        command = walking(as_tensor(goal[:, commands.BASE]), as_tensor(goal[:, commands.POSE]))

        rows["state"].append(read_state(world.sense(), memory))
        features = np.zeros((count, len(OUTCOMES)))
        for _ in range(TICKS):
            targets, memory = controller(world.sense(), command, memory)
            power = world.step(targets.numpy())
            features += np.column_stack([world.twist()[:, [0, 1, 3]], world.qpos[:, 2], power]) / TICKS
        fell = world.states.tilt(G1.up_axis) > _FALLEN_TILT
        row = {"action": command[:, commands.BASE], "features": features, "age": age, "posed": posed, "fell": fell}
        for name, values in row.items():
            rows[name].append(as_tensor(np.asarray(values)))

        age += 1
        world.reset(np.flatnonzero(fell))
        memory[torch.from_numpy(fell)] = 0
        yield step + 1
    checkpoint.save({name: torch.stack(values) for name, values in rows.items()}, path)


def load_trajectories(path: Path) -> dict[str, Tensor]:
    """The trajectories, with each one's mirror image as one more robot."""
    mirrors = {"state": STATE_MIRROR, "action": commands.BASE_MIRROR, "features": _OUTCOME_MIRROR}
    data = checkpoint.load(path)
    return {name: torch.cat([x, x @ mirrors[name] if name in mirrors else x], 1) for name, x in data.items()}
