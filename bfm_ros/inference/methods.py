"""The inference methods by name: arrays in, a unit task vector out."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from bfm_ros.arrays import Array, unit
from bfm_ros.errors import ConfigError, suggest
from bfm_ros.inference import anchors, bls
from bfm_ros.inference.features import Features
from bfm_ros.model.manifest import GoalMethod, Manifest, RewardMethod

ANCHORS: dict[str, Callable[[Features, Array], Array]] = {
    "ols": anchors.ols,
    "wr": anchors.wr,
    "psi_g": anchors.psi_g,
    "b_r": anchors.b_r,
}
REWARD_METHODS: tuple[str, ...] = get_args(RewardMethod)
GOAL_METHODS: tuple[str, ...] = get_args(GoalMethod)
SOLVERS: dict[str, bls.Solver] = {"fast": bls.solve_fast, "reference": bls.solve_reference}
GOAL_NEIGHBOURS = 100

_FROM_VECTOR = "bls@vector"  # the method whose anchor the user gave
_MAX_TOP = 0.5


@dataclass(frozen=True)
class Methods:
    """The method for each kind of prompt, and BLS's settings."""

    reward: str = "bls@wr"
    goal: str = "bls@b_g"
    proposals: bool = True  # whether the first candidate comes from proposals and the rest prior
    sparse_weight: float = 0.3  # lambda, for a reward that takes two values
    goal_weight: float = 20.0  # lambda, for a goal and for proposals
    dense_weight: float | None = None  # lambda, for any other reward; None searches for it
    top: float | None = None  # G's share of the states; None is 5 %, or `GOAL_NEIGHBOURS` for a goal
    anchor: tuple[float, ...] = ()  # (z_dim,), if it was given as a vector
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

    def tuned(
        self, *, weight: float | None = None, top: float | None = None, anchor: str | ArrayLike | None = None
    ) -> "Methods":
        """With the settings that are given, as `TaskEngine` takes them. Raises `ConfigError` for a bad one."""
        methods = self
        if weight is not None:
            if not 0 <= weight < math.inf:
                raise ConfigError(f"the weight must be 0 or more, and finite, not {weight:g}")
            methods = replace(methods, dense_weight=weight, sparse_weight=weight, goal_weight=weight)
        if top is not None:
            if not 0 < top <= _MAX_TOP:
                raise ConfigError(f"top is a share of the states, over 0 and at most {_MAX_TOP:g}, not {top:g}")
            methods = replace(methods, top=top)
        if isinstance(anchor, str):
            if (name := anchor.strip().lower()) not in (*ANCHORS, "b_g"):
                raise ConfigError(f"unknown anchor '{anchor}'. Give a vector, or one of: {', '.join(ANCHORS)}, b_g")
            return methods.choose(f"bls@{name}", methods.solver)
        if anchor is not None:
            vector = np.asarray(anchor, float)
            if vector.ndim != 1 or not np.isfinite(vector).all() or not vector.any():
                raise ConfigError("an anchor is a name, or one vector of finite numbers that are not all 0")
            return replace(methods, reward=_FROM_VECTOR, goal=_FROM_VECTOR, anchor=tuple(vector.tolist()))
        return methods

    def require_size(self, size: int) -> None:
        """Raises `ConfigError` if an anchor was given as a vector of another size than the features'."""
        if self.anchor and len(self.anchor) != size:
            raise ConfigError(f"the anchor has {len(self.anchor):,} numbers, and the features have {size:,}")


def infer_reward(features: Features, reward: Array, methods: Methods) -> Array:
    """`reward` (states,) is in [0, 1] and not constant."""
    return _from_anchor(
        features, reward, methods, methods.sparse_weight if anchors.is_sparse(reward) else methods.dense_weight
    )


def infer_proposed(features: Features, reward: Array, proposals: Array, scores: Array, methods: Methods) -> Array:
    """The same from the buffer and from more states, with features `proposals` (n, d) and rewards `scores` (n,).

    They are repeated until they fill G. Such a G is as tight as a goal's, so it takes a goal's trust weight.
    """
    share = methods.top or anchors.TOP_FRACTION
    repeats = math.ceil(share / (1 - share) * len(reward) / len(scores)) + 1
    reward = np.concatenate([reward, np.repeat(scores, repeats)])
    return _from_anchor(
        features.with_proposals(proposals, repeats), reward / reward.max(), methods, methods.goal_weight
    )


def infer_goal(features: Features, goal_features: Array, distance: Array, methods: Methods) -> Array:
    """`distance` (states,) orders the buffer's states by how far each is from the goal."""
    if methods.goal == "b_g":
        return unit(anchors.b_g(goal_features))
    anchor = methods.anchor if methods.goal == _FROM_VECTOR else anchors.b_g(goal_features)
    count = math.ceil(methods.top * len(distance)) if methods.top else GOAL_NEIGHBOURS
    objective = methods.objective(features, anchors.best_states(-distance, count), np.array(anchor))
    return SOLVERS[methods.solver](objective, methods.goal_weight, objective.anchor)


def _from_anchor(features: Features, reward: Array, methods: Methods, weight: float | None) -> Array:
    """The method's anchor, and then BLS from there if it has that. Without a `weight`, one is searched for."""
    top = methods.top or anchors.TOP_FRACTION
    name = methods.reward.removeprefix("bls@")
    if methods.reward == _FROM_VECTOR:
        anchor = np.array(methods.anchor)
    else:
        anchor = anchors.psi_g(features, reward, top) if name == "psi_g" else ANCHORS[name](features, reward)
    if name == methods.reward:
        return unit(anchor)
    objective = methods.objective(features, anchors.high_reward_states(reward, top), anchor)
    solver = SOLVERS[methods.solver]
    return bls.solve_for_cosine(objective, solver)[0] if weight is None else solver(objective, weight, objective.anchor)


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
