"""Finds the paths to the floor in physics, one resting pose at a time, with CMA-ES (https://arxiv.org/abs/1604.00772).

The robot moves open-loop from one pose to the next, on stiff but weakened servos, and back again. A move that
works so is nearly static, and can be stopped or reversed. Each candidate is tried on several bodies.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import cma
import mujoco
import numpy as np
import torch
from mujoco.batch import Batch
from scipy.ndimage import gaussian_filter1d
from torch import Tensor

from bfm_ros.arrays import Array
from bfm_ros.g1.motors import joint_kind
from bfm_ros.g1.spec import DT, G1, MJCF, mirror_sign
from bfm_ros.robot.state import rotate
from bfm_ros.sim.scene import build_scene
from bfm_ros.train import checkpoint
from bfm_ros.train.tensors import as_tensor
from recipes.g1.controller import paths
from recipes.g1.controller.keys import KEYS, ROOT, SEED_JOINTS, TOLERANCES, Key
from recipes.g1.rl.world import SOLE_CORNERS, SUBSTEPS

_STIFFNESS = 4.0  # times the robot's own
_STRENGTH = 0.8  # of the torque limits
_FRICTION = 0.8
_GROWTHS = (0.0, 0.012)  # m added to the radius of each collision shape, for each body; the first is recorded
_MOVE_TIME = 0.9  # s
_WATCH_TIME = 0.3  # s after a key, in which the robot must stay at rest
_STEP_SIZE = 0.12  # rad: CMA-ES's first
_START_HEIGHT = 0.785  # m
_SMOOTHING = 3.0  # rows, of the recorded torques
_FINGERTIP = (0.135, 0.0, 0.0)  # m, in the hand's frame
_HAND_RADIUS = 0.03  # m
_KNEE_RADIUS = 0.046  # m
_MIN_HEAD_HEIGHT = 0.11  # m
_RETURN_WEIGHT = 0.6  # of the way back, against the way there
_RESTORED = ("pelvis", "pitch", "head", "knees")  # the features that the way back must bring back

# What costs 1, beside each feature's tolerance.
_PEAK_SPEED = 0.45  # m/s, of the pelvis
_PEAK_SPIN = 1.2  # rad/s
_FINAL_SPEED = 0.03  # m/s
_JOINT_SPEED = 3.5  # rad/s
_SEED_DISTANCE = 0.5  # rad
_DEFAULT_DISTANCE = 0.2  # rad, for a joint that the seed leaves out
_TORQUE = 0.8  # the length of the vector of each joint's share of its limit

_DEFAULT = G1.column("default")
_LOWER = G1.column("lower") + 0.02
_UPPER = G1.column("upper") - 0.02
_EFFORT = _STRENGTH * G1.column("effort_limit")
# (seed joints, joints): each symmetric angle's effect on the left and the right
_SYMMETRIC = np.array(
    [
        [(joint_kind(name) == kind) * (mirror_sign(name) if "right" in name else 1) for name in G1.joint_names]
        for kind in SEED_JOINTS
    ]
)
_DEFAULT_SEED = _DEFAULT[_SYMMETRIC.argmax(1)]
_ARM_SEEDS = np.array([kind.startswith(("shoulder", "elbow", "wrist")) for kind in SEED_JOINTS])


class Move(NamedTuple):
    """A key as it was found."""

    targets: Array  # (joints,), rad
    qpos: Array  # (bodies, ...) at rest in it
    rows: Array  # (KEY_ROWS, ROW.size) on the way to it


class _Trials:
    """Each of `population` candidates on each body."""

    def __init__(self, population: int) -> None:
        scene = build_scene(G1, MJCF)
        scene.compiler.discardvisual = True
        scene.geom("floor").priority = 1
        scene.geom("floor").friction[0] = _FRICTION
        model = scene.compile()
        model.actuator_gainprm[:, 0] *= _STIFFNESS
        model.actuator_biasprm[:, 1] *= _STIFFNESS
        model.actuator_biasprm[:, 2] *= _STIFFNESS**0.5
        model.actuator_forcerange *= _STRENGTH
        model.geom_rbound[model.geom_rbound > 0] += max(_GROWTHS)
        model.geom_aabb[:, 3:] += max(_GROWTHS)
        model.bvh_aabb[:, 3:] += max(_GROWTHS)
        self._feet = [model.body(name).id for name in G1.feet]
        self._hand = model.body(G1.link_aliases["left_hand"]).id
        self._knee = model.body(G1.link_aliases["left_knee"]).id
        self._population = population
        self._growth = np.tile(_GROWTHS, population)
        self._sim = Batch(model, len(self._growth))
        shapes = np.flatnonzero((model.geom_bodyid > 0) & ~np.isin(model.geom_bodyid, self._feet))
        self._sim.expand("geom_size")[:, shapes, 0] += self._growth[:, None]
        self._qpos = self._sim.bind("qpos")
        self._qvel = self._sim.bind("qvel")
        self._ctrl = self._sim.bind("ctrl")
        self._torque = self._sim.bind("actuator_force")
        self._link_pos = self._sim.bind("xpos")
        self._link_quat = self._sim.bind("xquat")
        self._com = self._sim.bind("subtree_com")[:, 1]
        self._head = self._sim.bind("geom_xpos")[:, model.geom("head").id]

    def run(self, start: Move, targets: Array, key: Key) -> tuple[Array, Move, dict[str, Array]]:
        """The cost of each of `targets` (population, joints), the first one's move, and the features at rest there."""
        self._sim.reset(np.arange(len(self._growth)), stage=mujoco.mjtStage.mjSTAGE_NONE)
        self._qpos[:] = np.tile(start.qpos, (self._population, 1))
        self._sim.forward(stage=mujoco.mjtStage.mjSTAGE_POS)
        before = self._features()
        ends = np.repeat(targets, len(_GROWTHS), 0)

        cost, rows = self._move(start.targets, ends)
        rows[:, paths.ROW.index("free")] = key.free_arms * np.linspace(0, 1, len(rows))
        move = Move(targets[0], self._qpos[: len(_GROWTHS)].copy(), rows)
        watched_rows = round(_WATCH_TIME / DT)
        for _ in range(watched_rows):
            self._sim.step(nstep=SUBSTEPS)
            cost += np.log1p(np.square(self._qvel[:, :3] / _FINAL_SPEED).sum(1)) / watched_rows
        features = self._features()
        cost += _miss(features, key.wanted)

        if key.comes_back:
            return_cost, _ = self._move(ends, start.targets)
            cost += _RETURN_WEIGHT * (return_cost + _miss(self._features(), {name: before[name] for name in _RESTORED}))
        return cost.reshape(self._population, -1).mean(1), move, features

    def _move(self, first: Array, last: Array) -> tuple[Array, Array]:
        """Moves the targets between these. Returns how rough that was for each robot, and the first one's rows."""
        peaks = np.zeros((len(self._growth), 4))
        effort = np.zeros(len(self._growth))
        rows = []
        for row in range(1, paths.KEY_ROWS + 1):
            progress = min(1.0, row * DT / _MOVE_TIME)
            self._ctrl[:] = first + progress**2 * (3 - 2 * progress) * (last - first)
            self._sim.step(nstep=SUBSTEPS)
            roughness = [
                np.linalg.norm(self._qvel[:, :3], axis=1) / _PEAK_SPEED,
                np.linalg.norm(self._qvel[:, 3:6], axis=1) / _PEAK_SPIN,
                np.abs(self._qvel[:, 6:]).max(1) / _JOINT_SPEED,
                (_MIN_HEAD_HEIGHT - self._head[:, 2]) / TOLERANCES["hands"],
            ]
            peaks = np.maximum(peaks, np.column_stack(roughness))
            effort += np.square(self._torque / _EFFORT / _TORQUE).sum(1) / paths.KEY_ROWS
            rows.append(self._row())
        return effort + np.square(peaks).sum(1), np.array(rows)

    def _features(self) -> dict[str, Array]:
        """Each robot's present features, as `TOLERANCES` describes them. The left side stands for both."""
        foot = self._feet[0]
        corners = np.stack([self._point(foot, corner) for corner in SOLE_CORNERS], 1)
        soles_x = corners[..., 0].mean(1)
        wrist = self._link_pos[:, self._hand]
        fingertip = self._point(self._hand, _FINGERTIP)
        knee = self._link_pos[:, self._knee]
        return {
            "pelvis": self._qpos[:, 2].copy(),
            "pitch": 2 * np.arctan2(self._qpos[:, 5], self._qpos[:, 3]),
            "over": self._com[:, 0] - soles_x,
            "behind_knees": knee[:, 0] - self._com[:, 0],
            "reach": fingertip[:, 0] - soles_x,
            "hands": np.minimum(wrist[:, 2], fingertip[:, 2]) - _HAND_RADIUS - self._growth,
            "knees": knee[:, 2] - _KNEE_RADIUS - self._growth,
            "head": self._head[:, 2].copy(),
            "soles": corners[..., 2].max(1),
        }

    def _point(self, body: int, offset: Array | tuple[float, ...]) -> Array:
        return self._link_pos[:, body] + rotate(self._link_quat[:, body], offset)

    def _row(self) -> Array:
        """The first robot's `ROW`, with arms that are not free."""
        qpos = self._qpos[0]
        pitch = 2 * np.arctan2(qpos[5], qpos[3])
        preload = self._torque[0] / G1.column("kp")
        return np.concatenate([qpos[7:], preload, [pitch, qpos[2], qpos[0], self._head[0, 2], 0]])


def _miss(features: dict[str, Array], wanted: Mapping[str, Array | float]) -> Array:
    """The cost of these features, which is square near the `wanted` ones and linear far from them."""
    misses = [(features[name] - value) / TOLERANCES[name] for name, value in wanted.items()]
    return (2 * np.hypot(1, misses) - 2).sum(0)


def _standing() -> Move:
    qpos = np.concatenate([[0, 0, _START_HEIGHT, 1, 0, 0, 0], _DEFAULT])
    return Move(_DEFAULT, np.tile(qpos, (len(_GROWTHS), 1)), np.zeros((0, paths.ROW.size)))


def _tune(trials: _Trials, start: Move, key: Key, population: int, generations: int, seed: int) -> Array:
    """The targets (joints,) of the best pose found for `key`."""
    first = np.concatenate([key.seed, _DEFAULT_SEED[len(key.seed) :]])
    first[SEED_JOINTS.index("wrist_pitch")] = key.wrist
    tuned = ~(_ARM_SEEDS & key.free_arms)
    distance = np.where(np.arange(len(first)) < len(key.seed), _SEED_DISTANCE, _DEFAULT_DISTANCE)[tuned]
    options = {"popsize": population, "seed": seed + 1, "verbose": -9}
    strategy = cma.CMAEvolutionStrategy(np.zeros(tuned.sum()), _STEP_SIZE, options)

    def targets_of(changes: Array) -> Array:
        return ((first + changes @ np.eye(len(first))[tuned]) @ _SYMMETRIC).clip(_LOWER, _UPPER)

    for _ in range(generations):
        changes = np.array(strategy.ask())
        cost, _, _ = trials.run(start, targets_of(changes), key)
        strategy.tell(list(changes), list(cost + np.square(changes / distance).sum(1)))
    return targets_of(strategy.result.xbest)


def search(path: Path, population: int, generations: int, seed: int) -> Iterator[tuple[int, dict[str, float]]]:
    """Finds the keys that the checkpoint at `path` lacks. Yields how many it has, and the features of each new one."""
    moves = _load(path) if path.exists() else {ROOT: _standing()}
    trials = _Trials(population)
    replay = _Trials(1)
    for name, key in KEYS.items():
        if name not in moves:
            targets = _tune(trials, moves[key.parent], key, population, generations, seed)
            cost, moves[name], features = replay.run(moves[key.parent], targets[None], key)
            checkpoint.save({name: [torch.from_numpy(part) for part in move] for name, move in moves.items()}, path)
            yield len(moves) - 1, {"cost": float(cost[0])} | {name: float(features[name][0]) for name in key.wanted}


def load_table(path: Path) -> Tensor:
    """The paths (routes, ROWS, ROW.size) of a finished search."""
    moves = _load(path)
    table = []
    for route in paths.Route:
        rows = np.concatenate([moves[name].rows for name in paths.KEYS_OF[route]])
        table.append(np.pad(rows, ((1, paths.ROWS - 1 - len(rows)), (0, 0)), "edge"))
    result = np.array(table)
    preload = slice(paths.ROW.index("preload"), paths.ROW.index("pitch"))
    result[..., preload] = gaussian_filter1d(result[..., preload], _SMOOTHING, axis=1, mode="nearest")
    return as_tensor(result)


def _load(path: Path) -> dict[str, Move]:
    return {name: Move(*(part.numpy() for part in parts)) for name, parts in checkpoint.load(path).items()}
