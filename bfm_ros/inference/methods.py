"""The inference methods by name: arrays in, a unit task vector out."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from bfm_ros.arrays import Array, unit
from bfm_ros.errors import ConfigError, suggest
from bfm_ros.inference import anchors, bls
from bfm_ros.inference.features import Features
from bfm_ros.model.manifest import GoalMethod, Manifest, RewardMethod

_ANCHORS = {"ols": anchors.ols, "wr": anchors.wr, "psi_g": anchors.psi_g, "b_r": anchors.b_r}
REWARD_METHODS: tuple[str, ...] = get_args(RewardMethod)
GOAL_METHODS: tuple[str, ...] = get_args(GoalMethod)
SOLVERS: dict[str, bls.Solver] = {"fast": bls.solve_fast, "reference": bls.solve_reference}
GOAL_NEIGHBOURS = 100


@dataclass(frozen=True)
class Methods:
    """The method for each kind of prompt, and BLS's settings."""

    reward: str = "bls@wr"
    goal: str = "bls@b_g"
    proposals: bool = True  # whether the first candidate comes from proposals and the rest prior
    sparse_weight: float = 0.3  # lambda, for a reward that takes two values
    goal_weight: float = 20.0  # lambda, for a goal and for proposals
    solver: str = "fast"
    objective: Callable[[Features, Array, Array], bls.Objective] = bls.Objective

    @classmethod
    def of(cls, manifest: Manifest) -> "Methods":
        """Those that a model declares."""
        declared = manifest.inference
        return cls(declared.reward_method, declared.goal_method, declared.proposals, manifest.sparse_lambda)

    def choose(self, method: str | None = None, solver: str = "fast") -> "Methods":
        """`method` for its own kind of prompt, and the same as now for the other kind."""
        method = (method or self.reward).strip().lower()
        solver = solver.lower()
        valid = REWARD_METHODS + GOAL_METHODS
        if method not in valid:
            raise ConfigError(f"unknown method '{method}'. The methods are: {', '.join(valid)}")
        if solver not in SOLVERS:
            raise ConfigError(f"unknown solver '{solver}'. {suggest(solver, SOLVERS)}")
        return (
            replace(self, goal=method, solver=solver)
            if method in GOAL_METHODS
            else replace(self, reward=method, solver=solver)
        )


def infer_reward(features: Features, reward: Array, methods: Methods) -> Array:
    """`reward` is in [0, 1] and not constant."""
    anchor = _ANCHORS[methods.reward.removeprefix("bls@")](features, reward)
    if not methods.reward.startswith("bls@"):
        return unit(anchor)
    objective = methods.objective(features, anchors.high_reward_states(reward), anchor)
    solver = SOLVERS[methods.solver]
    if anchors.is_sparse(reward):
        return solver(objective, methods.sparse_weight, objective.anchor)
    return bls.solve_for_cosine(objective, solver)[0]


def infer_proposed(features: Features, reward: Array, proposals: Array, scores: Array, methods: Methods) -> Array:
    """The same from the buffer and from more states, with features `proposals` (n, d) and rewards `scores` (n,).

    They are repeated until they fill G. Such a G is as tight as a goal's, so it takes a goal's trust weight.
    """
    repeats = math.ceil(anchors.TOP_FRACTION / (1 - anchors.TOP_FRACTION) * len(reward) / len(scores)) + 1
    features = features.with_proposals(proposals, repeats)
    reward = np.concatenate([reward, np.repeat(scores, repeats)])
    reward /= reward.max()
    anchor = _ANCHORS[methods.reward.removeprefix("bls@")](features, reward)
    if not methods.reward.startswith("bls@"):
        return unit(anchor)
    objective = methods.objective(features, anchors.high_reward_states(reward), anchor)
    return SOLVERS[methods.solver](objective, methods.goal_weight, objective.anchor)


def infer_goal(features: Features, goal_features: Array, distance: Array, methods: Methods) -> Array:
    """`distance` orders the buffer's states by how far each is from the goal."""
    anchor = anchors.b_g(goal_features)
    if methods.goal == "b_g":
        return unit(anchor)
    objective = methods.objective(features, anchors.best_states(-distance, GOAL_NEIGHBOURS), anchor)
    return SOLVERS[methods.solver](objective, methods.goal_weight, objective.anchor)


def reward_rivals(features: Features, reward: Array, methods: Methods) -> Iterator[tuple[str, Array]]:
    """Other vectors that are worth a rehearsal, by name. Each is the best for some tasks."""
    name = "bls@wr" if methods.reward == "ols" else "ols"
    yield name, infer_reward(features, reward, replace(methods, reward=name))
    for count in (50, 20, 5, 1):
        yield f"psi_g(top {count})", unit(anchors.psi_g(features, anchors.best_states(reward, count).astype(float)))


def goal_rivals(
    features: Features, goal_features: Array, distance: Array, methods: Methods
) -> Iterator[tuple[str, Array]]:
    """The same for a goal: the other method, and BLS held more and less tightly to the anchor."""
    name = "bls@b_g" if methods.goal == "b_g" else "b_g"
    yield name, infer_goal(features, goal_features, distance, replace(methods, goal=name))
    for weight in (4 * methods.goal_weight, methods.goal_weight / 4):
        rival = replace(methods, goal="bls@b_g", goal_weight=weight)
        yield f"bls@b_g(lambda {weight:g})", infer_goal(features, goal_features, distance, rival)
