"""Reward-free rollouts: random commands, each held until the robot settles, and the state that each one led to."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from bfm_ros.arrays import Array
from bfm_ros.g1.spec import DT, G1
from bfm_ros.train import checkpoint
from bfm_ros.train.tensors import as_tensor
from recipes.g1.config import Config
from recipes.g1.controller import commands, gait, whole
from recipes.g1.controller.body import gravity_direction
from recipes.g1.controller.commands import Kind
from recipes.g1.controller.floor import gravity_at
from recipes.g1.controller.sampling import CommandSampler
from recipes.g1.rl.world import World

SPREAD = 0.15  # of the training randomisation
DELAY = 0.005  # s, between the simulator's and a robot's; more delay makes the same command a little faster
# Each robot keeps to one kind, so that little time goes on the way between them.
_ROBOTS = {
    Kind.STAND: 0.33,
    Kind.WALK: 0.27,
    Kind.LEFT_FOOT_UP: 0.12,
    Kind.RIGHT_FOOT_UP: 0.12,
    Kind.RUN: 0.04,
    Kind.JUMP: 0.04,
    Kind.KNEEL: 0.025,
    Kind.SIT: 0.025,
    Kind.ALL_FOURS: 0.01,
    Kind.LIE_ON_FRONT: 0.01,
    Kind.LIE_ON_BACK: 0.01,
}
_MEAN_STEPS = round(gait.WALK_PERIOD / DT)
_PATIENCE = 6.0  # s for which an upright command may be on its way
_FALLEN_TILT = 0.6  # rad from the intended attitude
_FALLEN_DROP = 0.2  # m under the intended height


def collect(controller: whole.Controller, config: Config, path: Path) -> Iterator[int]:
    """Adds to the file at `path` until it holds `config.rollouts` of them. Yields how many it holds.

    Each has a `command`, the `qpos` and `qvel` that it led to, and whether it `failed`. The base's velocity is the mean
    over one period of the gait, which takes out the sway, and 0 for a robot that can only rock on the spot. Only a jump
    keeps its upward velocity as it was.
    """
    rows: list[dict[str, Tensor]] = [checkpoint.load(path)] if path.exists() else []
    done = sum(len(row["failed"]) for row in rows)
    if done >= config.rollouts:
        return
    rng = np.random.default_rng([config.seed, done])
    count = config.rollout_robots
    shares = np.cumsum([*_ROBOTS.values()])
    kinds = np.array([*_ROBOTS])[np.searchsorted(shares, shares[-1] * (np.arange(count) + 0.5) / count)]
    travels = np.isin(kinds, (Kind.WALK, Kind.RUN))
    world = World(count, rng, replace(config.randomisation, mean_delay=DELAY), SPREAD, weld_wrists=False)
    sampler = CommandSampler(rng, _ROBOTS)
    command = sampler.of_kinds(kinds)
    memory = torch.zeros(count, whole.MEMORY.size)
    age = np.zeros(count)  # s since each command began
    held = np.zeros(count)  # s since it was reached
    hold = np.full(count, config.hold_time)
    twists = np.zeros((_MEAN_STEPS, count, 4))

    while done < config.rollouts:
        for step in range(_MEAN_STEPS):
            targets, memory = controller(world.sense(), as_tensor(command), memory)
            world.step(targets.numpy())
            twists[step] = world.twist()
            intent = {name: values[:, 0].numpy() for name, values in whole.MEMORY.split(memory).items()}
            age += DT
            held = (held + DT) * ((intent["settling"] == 0) | (kinds == Kind.JUMP))
            fallen = _has_fallen(world, intent["pitch"], intent["drop"])
            failed = fallen | ((kinds < Kind.KNEEL) & (age - held > _PATIENCE))
            ids = np.flatnonzero(failed | (held >= hold))
            if not ids.size:
                continue
            state = _settled_state(world, twists.mean(0) * travels[:, None], kinds == Kind.JUMP)
            rows.append(
                {
                    name: as_tensor(values[ids])
                    for name, values in (state | {"command": command, "failed": failed}).items()
                }
            )
            done += len(ids)
            command[ids] = sampler.of_kinds(kinds[ids])
            age[ids] = 0
            held[ids] = 0
            hold[ids] = config.hold_time + (kinds[ids] == Kind.JUMP) * rng.uniform(0, gait.JUMP_TIME, len(ids))
            world.reset(np.flatnonzero(failed))
            memory[torch.from_numpy(failed)] = 0
        if rows:
            rows = [{name: torch.cat([row[name] for row in rows]) for name in rows[0]}]
            checkpoint.save(rows[0], path)
        yield min(done, config.rollouts)


def _has_fallen(world: World, pitch: Array, drop: Array) -> Array:
    gravity = gravity_direction(as_tensor(world.qpos[:, 3:7]))
    tilt = (gravity - gravity_at(as_tensor(pitch[:, None]))).norm(dim=1).numpy()
    return (tilt > _FALLEN_TILT) | (world.qpos[:, 2] < commands.STANDING_HEIGHT - drop - _FALLEN_DROP)


def _settled_state(world: World, twist: Array, jumping: Array) -> dict[str, Array]:
    """The present states, moved to the origin and turned to face +x, with `twist` (robots, 4) as their velocity."""
    attitude = world.attitude_without_heading()
    qpos = np.column_stack(
        [0 * world.qpos[:, :2], world.qpos[:, 2], attitude.as_quat()[:, [3, 0, 1, 2]], world.qpos[:, 7:]]
    )
    qvel = np.zeros((world.count, 6 + len(G1.joints)))
    qvel[:, :2] = twist[:, :2]
    qvel[:, 2] = np.where(jumping, world.qvel[:, 2], twist[:, 2])
    qvel[:, 3:6] = attitude.inv().apply(twist[:, 3:] * (0, 0, 1))
    qvel[:, 6:] = world.qvel[:, 6:]
    return {"qpos": qpos, "qvel": qvel}
