"""The BLS paper's claims, where policies are exact."""

import numpy as np
import pytest

pytest.importorskip("matplotlib", reason="the experiment needs the pictures extra")

import maze


@pytest.mark.parametrize("seed", range(25))
def test_the_suboptimality_gap_is_within_theorem_4_1(seed):
    rng = np.random.default_rng(seed)
    successors, reward = rng.integers(30, size=(30, 3)), rng.random(30)  # a random deterministic MDP
    error = 10 ** rng.uniform(-1, 0.5) * rng.standard_normal(30)
    best, inferred = (maze.measure_of(maze.best_policy(successors, r)) for r in (reward, reward + error))
    gap = (best - inferred) @ reward
    assert gap.min() > -1e-6
    assert 0 < gap.max() <= np.abs(best - inferred).sum(1).max() * np.abs(error).max()


def test_a_cells_value_is_that_of_the_shortest_way_to_the_goal():
    successors, reward = maze.read_maze("...\n##.\n..."), np.eye(7)[4]
    value = maze.measure_of(maze.best_policy(successors, reward)) @ reward
    np.testing.assert_allclose(value, maze.DISCOUNT ** np.array([5, 4, 3, 2, 0, 0, 1]) / (1 - maze.DISCOUNT))


def test_bls_beats_ols_on_sparse_rewards():
    scores = maze.run(seeds=1, goals=6, sizes=[25])
    for kind in ("Laplacian", "forward-backward"):
        assert scores[kind, "sparse", 25, "bls"].mean() > scores[kind, "sparse", 25, "ols"].mean()
