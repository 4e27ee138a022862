"""Random prompts, on which no setting was chosen."""

from collections.abc import Mapping, Sequence

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import ConfigError
from bfm_ros.evaluation.goals import collides
from bfm_ros.robot.quantities import Quantities
from bfm_ros.sim.engine import TaskEngine

BASE = ("base.vx", "base.vy", "base.wz", "base.z")
HANDS = tuple(f"{side}_hand.{axis}" for side in ("left", "right") for axis in "xyz")
HAND_MARGIN = 0.1  # m

_SAMPLE = 4096  # buffer states that are enough to tell a range
_OVERSHOOT = 0.3  # of a quantity's range, by which a hard prompt's target may lie beyond either end


def random_reward(engine: TaskEngine, rng: np.random.Generator, legs: bool = True) -> str:
    """Targets anywhere in the buffer's range for a few quantities; one time in ten, a quantity without any bound.

    Without `legs`, it reads only the base and the upper body.
    """
    robot = engine.bundle.robot
    kinematics = engine.bundle.kinematics
    leg_links = {kinematics.link_names[link] for foot in kinematics.feet for link in kinematics.chain(foot)}
    named = robot.link_aliases or {name: point.link for name, point in kinematics.parts.points.items()}
    links = [alias for alias, link in named.items() if legs or link not in leg_links]
    joints = [name for index, name in enumerate(robot.joint_names) if legs or index not in kinematics.legs]
    body = [f"{link}.{axis}" for link in links for axis in "xyz"] + [f"{joint}.pos" for joint in joints]
    if rng.random() < 0.1:
        return f"{rng.choice(['', '-'])}{rng.choice(BASE)}"
    names = [name for name in BASE if rng.random() < 0.55] + [
        *rng.choice(body, min(int(rng.integers(3)), len(body)), replace=False)
    ]
    factors = []
    for name in names or ["base.vx"]:
        low, high = _range(engine, name)
        factors.append(f"near({name}, {rng.uniform(low, high):.3f}, {max(0.25 * (high - low), 0.01):.3f})")
    return " * ".join(factors)


def hard_reward(engine: TaskEngine, rng: np.random.Generator) -> str:
    """One to three bounds or targets on any quantities at all, often narrow, and often out of reach."""
    kinds: dict[str, list[str]] = {}
    for name in engine.quantities:
        owner, _, field = name.partition(".")
        if owner not in engine.bundle.kinematics.link_names:  # most are joints' housings, and the rest have aliases
            kinds.setdefault("base" if owner == "base" else field.rstrip("xyz"), []).append(name)
    groups = list(kinds.values())
    weights = np.sqrt([len(group) for group in groups]) * [3 if kind in ("base", "", "pos") else 1 for kind in kinds]
    factors = []
    for group in rng.choice(len(groups), rng.integers(1, 4), p=weights / weights.sum()):
        name = str(rng.choice(groups[group]))
        low, high = _range(engine, name)
        span = max(high - low, 0.05)
        target = rng.uniform(low - _OVERSHOOT * span, high + _OVERSHOOT * span)
        margin = rng.uniform(0.08, 0.4) * span
        factors.append(f"{rng.choice(['near', 'above', 'below'])}({name}, {target:.3f}, {margin:.3f})")
    return " * ".join(factors)


def hard_goal(engine: TaskEngine, rng: np.random.Generator) -> dict[str, float]:
    """One to five joints, each anywhere within its limits, whether or not the robot can stand like that."""
    joints = engine.bundle.robot.joints
    chosen = (joints[index] for index in rng.choice(len(joints), rng.integers(1, 6), replace=False))
    return {joint.name: rng.uniform(joint.lower, joint.upper) for joint in chosen}


def real_hands(engine: TaskEngine, rng: np.random.Generator) -> Array:
    """`HANDS` of a standing robot whose arms are those of a random upright state, in m."""
    bundle = engine.bundle
    if not set(HANDS) <= engine.quantities.keys():
        raise ConfigError(f"this measure needs two hands, and the robot '{bundle.robot.name}' has none by those names")
    arms = [joint for arm in bundle.kinematics.arms for joint in arm]
    pose = bundle.robot.column("default")
    for row in rng.choice(np.flatnonzero(~bundle.floor), 100):
        pose[arms] = bundle.buffer.joint_pos[row, arms]
        if not collides(bundle, pose):
            break
    return read(Quantities(bundle.kinematics, bundle.kinematics.standing(pose)), HANDS)[0]


def hands_reward(names: Sequence[str], targets: Array) -> str:
    """The reward for having each named coordinate at its target."""
    return " * ".join(f"near({name}, {target:.4f}, {HAND_MARGIN})" for name, target in zip(names, targets, strict=True))


def read(quantities: Mapping[str, Array], names: Sequence[str]) -> Array:
    """(states, names)."""
    return np.column_stack([quantities[name] for name in names])


def _range(engine: TaskEngine, name: str) -> Array:
    """Over the states that the engine may use, without their rare extremes."""
    return np.quantile(engine.quantities[name][:_SAMPLE][engine.proposer.allowed[:_SAMPLE]], [0.005, 0.995])
