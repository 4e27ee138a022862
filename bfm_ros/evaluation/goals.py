"""Random goal poses, and how closely the robot holds them."""

from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from bfm_ros.arrays import Array
from bfm_ros.errors import ConfigError, PromptError
from bfm_ros.evaluation.scoring import Solve, falls
from bfm_ros.model.bundle import Bundle
from bfm_ros.sim.engine import TaskEngine
from bfm_ros.sim.rollout import rollout

SECONDS = 5.0
BALANCED_SECONDS = 8.0  # lifting a foot, or stepping into a stance, takes a few
HELD = 2.0  # s at the end, over which errors are measured

_SQUAT = np.array([-1, 2, -1])  # of a hip, a knee and any ankle, which keeps the feet flat and the base level
_DEPTHS = (0.15, 0.85)  # rad, of the hip
_SIDEWAYS = 0.9  # of a joint's axis, for it to bend the leg
_STILL_JOINT = 0.5  # rad/s
_TRIES = 100

# A balanced goal's ranges: the pelvis's drop, and the second foot's place from its default one, all in m.
_ONE_LEG_SHARE = 0.4
_ON_TWO_FEET = {"drop": (0.02, 0.3), "forward": (-0.35, 0.35), "outward": (0.0, 0.28), "up": (0.0, 0.0)}
_ON_ONE_FOOT = {"drop": (0.01, 0.1), "forward": (-0.25, 0.3), "outward": (0.0, 0.2), "up": (0.08, 0.3)}
_PLACED = 0.005  # m and rad within which a pose must meet its conditions


def random_goal(bundle: Bundle, rng: np.random.Generator) -> dict[str, float]:
    """A squat of any depth, with every upper-body joint uniform over the buffer's range, and no self-collision."""
    pose = bundle.robot.column("default")
    depth = rng.uniform(*_DEPTHS)
    kinematics = bundle.kinematics
    rotations = kinematics.frames(kinematics.standing(pose)).rotations[0, kinematics.model.jnt_bodyid[1:] - 1]
    leftward = np.einsum("jb,jb->j", rotations[:, 1], kinematics.model.jnt_axis[1:])
    for leg in bundle.parts.legs:
        joints = [joint for joint in map(bundle.robot.joint_names.index, leg) if abs(leftward[joint]) > _SIDEWAYS][:3]
        bend = _SQUAT[: len(joints)] * np.sign(leftward[joints])
        if len(joints) == len(_SQUAT):
            pose[joints] = depth * bend
        elif len(joints) == 2:  # a leg with no ankle folds further from its default, whichever way that is
            pose[joints] += (depth - _DEPTHS[0]) / 2 * bend * np.sign(pose[joints[1]] * bend[1])
    for _ in range(_TRIES):
        pose = _with_random_upper_body(bundle, pose, rng)
        if not collides(bundle, pose):
            break
    return _by_name(bundle, pose)


def random_balanced_goal(bundle: Bundle, rng: np.random.Generator) -> dict[str, float]:
    """A pose on one foot or on two, drawn from the robot's geometry and not from what the model has done.

    The feet that carry it are flat, its centre of mass is over their middle, and its upper body is `random_goal`'s.
    On more than two feet it is the pose of a buffer state at rest.
    """
    if len(bundle.parts.feet) != 2:
        still = np.abs(bundle.buffer.joint_vel).max(1) < _STILL_JOINT
        return _by_name(
            bundle, _with_random_upper_body(bundle, bundle.buffer.joint_pos[rng.choice(np.flatnonzero(still))], rng)
        )
    ranges = _ON_ONE_FOOT if rng.random() < _ONE_LEG_SHARE else _ON_TWO_FEET
    for _ in range(_TRIES):
        pose = _with_random_upper_body(bundle, bundle.robot.column("default"), rng)
        if collides(bundle, pose):
            continue
        placement = {name: rng.uniform(*bounds) for name, bounds in ranges.items()}
        balanced = _balance(bundle, pose, rng.permutation(bundle.kinematics.feet) + 1, placement)
        if balanced is not None and not collides(bundle, balanced):
            return _by_name(bundle, balanced)
    raise ConfigError("found no balanced pose for this robot")


def collides(bundle: Bundle, pose: Array) -> bool:
    """Whether two of the robot's shapes touch in this pose (joints,)."""
    model = bundle.kinematics.model
    data = mujoco.MjData(model)
    data.qpos[2] += 10  # clear of any floor
    data.qpos[7:] = pose
    mujoco.mj_kinematics(model, data)
    mujoco.mj_collision(model, data)
    return bool(data.ncon)


def score_goals(
    engine: TaskEngine, count: int, seed: int, solve: Solve | None = None, **options: Any
) -> dict[str, Any]:
    """Errors over `count` random goals, as the mean and the worst goal's. `options` are `rollout`'s.

    The joints that count are the upper body's, or all of a robot that has none.
    """
    bundle = engine.bundle
    rng = np.random.default_rng(seed)
    poses = [random_goal(bundle, rng) for _ in range(count)]
    goals = [engine.check_goal([*pose], [*pose.values()]) for pose in poses]
    runs = rollout(bundle, [*map(solve or engine.solve, goals)], seconds=SECONDS, seeds=range(count), **options)
    errors = []
    for goal, run in zip(goals, runs, strict=True):
        held = run.states[run.time > SECONDS - HELD]
        squares = np.square(held.joint_pos - goal.state.joint_pos)
        joint = np.sqrt(squares[:, bundle.kinematics.upper_body or slice(None)].mean())
        height = np.abs(held.base_pos[:, 2] - goal.state.base_pos[0, 2]).mean()
        errors.append((joint, height, np.linalg.norm(held.base_pos[-1, :2] - held.base_pos[0, :2]) / HELD))
    result: dict[str, Any] = {"goals": count, "falls": falls(runs)}
    for name, values in zip(("joint_rms_rad", "height_error_m", "drift_m_per_s"), np.array(errors).T, strict=True):
        result |= {f"mean_{name}": float(values.mean()), f"worst_{name}": float(values.max())}
    return result


def score_balanced_goals(engine: TaskEngine, count: int, seed: int, **options: Any) -> dict[str, Any]:
    """The error of all joints over `count` of `random_balanced_goal`. A refused one counts as standing."""
    bundle = engine.bundle
    rng = np.random.default_rng(seed)
    poses = [random_balanced_goal(bundle, rng) for _ in range(count)]
    tasks = []
    for pose in poses:
        try:
            tasks.append(engine.goal(pose))
        except PromptError:
            tasks.append(engine.stand)
    runs = rollout(bundle, tasks, seconds=BALANCED_SECONDS, seeds=range(count), **options)
    held = np.stack([run.states.joint_pos[run.time > BALANCED_SECONDS - HELD] for run in runs])
    wanted = np.array([[[*pose.values()]] for pose in poses])  # (poses, 1, joints)
    squares = np.square(held - wanted)
    errors = np.sqrt(squares.mean((1, 2)))
    return {
        "goals": count,
        "refused": sum(task is engine.stand for task in tasks),
        "warned": sum(bool(task.warning) for task in tasks),
        "falls": falls(runs),
        "mean_joint_rms_rad": float(errors.mean()),
        "worst_joint_rms_rad": float(errors.max()),
        "mean_leg_rms_rad": float(np.sqrt(squares[..., bundle.kinematics.legs].mean((1, 2))).mean()),
    }


def _by_name(bundle: Bundle, pose: Array) -> dict[str, float]:
    return dict(zip(bundle.robot.joint_names, pose.tolist(), strict=True))


def _with_random_upper_body(bundle: Bundle, pose: Array, rng: np.random.Generator) -> Array:
    upper = bundle.kinematics.upper_body
    upright = bundle.buffer.joint_pos[:4096][~bundle.floor[:4096]]
    pose = pose.copy()
    pose[upper] = rng.uniform(*np.quantile(upright[:, upper], [0.01, 0.99], axis=0))
    return pose.clip(bundle.robot.column("lower"), bundle.robot.column("upper"))


def _balance(bundle: Bundle, pose: Array, feet: Array, placement: Mapping[str, float]) -> Array | None:
    """`pose` with legs that put the second of the bodies `feet` at `placement`, if there are such."""
    kinematics = bundle.kinematics
    model = kinematics.model
    legs = np.array(kinematics.legs)
    data = mujoco.MjData(model)
    data.qpos[:] = kinematics.standing(pose).qpos[0]
    mujoco.mj_kinematics(model, data)
    flat = data.xmat[feet].reshape(2, 3, 3).copy()
    height = data.qpos[2] - data.xpos[feet[0], 2] - placement["drop"]
    offset = data.xpos[feet[1]] - data.xpos[feet[0]]
    offset += (placement["forward"], np.sign(offset[1]) * placement["outward"], placement["up"])
    carrying = feet[:1] if placement["up"] else feet

    def errors(x: Array) -> Array:
        """`x` is the pelvis's roll and pitch, and then the legs. The last few only choose among balanced poses."""
        data.qpos[3:7] = kinematics.attitude(x[:1], x[1:2])[0]
        data.qpos[7 + legs] = x[2:]
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        tilts = Rotation.from_matrix(data.xmat[feet].reshape(2, 3, 3) @ flat.transpose(0, 2, 1)).as_rotvec()
        conditions = [
            data.xpos[feet[1]] - data.xpos[feet[0]] - offset,
            (data.subtree_com[1] - data.xipos[carrying].mean(0))[:2],
            [data.qpos[2] - data.xpos[feet[0], 2] - height],
            tilts[: len(carrying)].ravel(),
        ]
        return np.concatenate([*conditions, 0.003 * x[:2], 0.001 * (x[2:] - pose[legs])])

    low = np.append([-0.5, -0.5], bundle.robot.column("lower")[legs])
    high = np.append([0.5, 0.7], bundle.robot.column("upper")[legs])
    result = least_squares(errors, np.append([0, 0], pose[legs]), bounds=(low, high), ftol=1e-4, max_nfev=25)
    if np.abs(result.fun[: -len(result.x)]).max() > _PLACED:
        return None
    balanced = pose.copy()
    balanced[legs] = result.x[2:]
    return balanced
