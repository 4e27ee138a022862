"""OLS against BLS where the policy is exact, so that any loss is the task vector's alone.

    python experiments/maze.py [plot.png]

In a maze, value iteration finds the best policy for the reconstructed reward phi . z. Its score is its value under the
true reward, as a share of the best value, averaged over all starting cells.
"""

import sys
from itertools import product

import numpy as np
from matplotlib.figure import Figure
from scipy.sparse.csgraph import shortest_path

from bfm_ros.inference import anchors, bls
from bfm_ros.inference.features import Features

PLAN = """
.......#......#.......
.......#......#.......
..............#.......
.......#..............
.......#......#.......
###.######.########.##
.......#......#.......
.......#......#.......
.......#..............
.......#......#.......
.####################.
.......#......#.......
..............#.......
.......#......#.......
.......#..............
.......#......#.......
"""
DISCOUNT, SAMPLES, SEEDS, GOALS = 0.97, 10_000, 5, 12
WEIGHTS, SIZES, SIZE = (0, 0.1, 0.3, 1, 3, 10, 30, 100, 300), (10, 25, 50, 100, 200), 50
SPARSE_WEIGHT = 0.3  # for the sweep over sizes; dense rewards there search for cosine 0.95, as the package does


def read_maze(plan=PLAN):
    """The next cell for each cell and action: stay, or go one of four ways."""
    cells = [(y, x) for y, row in enumerate(plan.split()) for x, mark in enumerate(row) if mark == "."]
    index, moves = {cell: i for i, cell in enumerate(cells)}, ((0, 0), (0, 1), (1, 0), (0, -1), (-1, 0))
    return np.array([[index.get((y + dy, x + dx), index[y, x]) for dy, dx in moves] for y, x in cells])


def best_policy(successors, reward):
    """Value iteration. Gives each cell's next cell."""
    value = np.zeros(len(reward))
    for _ in range(600):  # DISCOUNT**600 is 1e-8
        value = (reward + DISCOUNT * value)[successors].max(1)
    return successors[np.arange(len(reward)), (reward + DISCOUNT * value)[successors].argmax(1)]


def successor_measure(transitions):
    """M[s, s+]: the discounted visits to s+ after s. A value is M @ reward."""
    return np.linalg.solve(np.eye(len(transitions)) - DISCOUNT * transitions, transitions)


def measure_of(policy):
    return successor_measure(np.eye(len(policy))[policy])


def make_features(walk, coverage):
    """Each kind's features of every cell, the smoothest first."""
    laplacian = np.linalg.eigh(np.eye(len(walk)) - walk)[1] * np.sqrt(len(walk))
    # The exact optimum of the forward-backward loss for the random walk: M = F B' diag(coverage), B white under it.
    root = np.sqrt(coverage)
    backward = np.linalg.svd(root[:, None] * successor_measure(walk) / root)[2].T / root[:, None]
    return {"Laplacian": laplacian, "forward-backward": backward}


def task_vectors(features, reward, sweep):
    """OLS's vector and BLS's, at each of `WEIGHTS` if `sweep`."""
    objective = bls.Objective(features, anchors.high_reward_states(reward), anchors.ols(features, reward))
    vectors = {"ols": objective.anchor}
    if anchors.is_sparse(reward):
        vectors["bls"] = bls.solve_fast(objective, SPARSE_WEIGHT, objective.anchor)
    else:
        vectors["bls"] = bls.solve_for_cosine(objective, bls.solve_fast)[0]
    return vectors | {weight: bls.solve_fast(objective, weight, objective.anchor) for weight in WEIGHTS if sweep}


def run(seeds=SEEDS, goals=GOALS, sizes=SIZES):
    """Scores as (seeds, goals), by features, reward, feature size, and method or lambda."""
    successors, scores = read_maze(), {}
    walk = np.eye(len(successors))[successors].mean(1)
    distance = shortest_path(walk > 0, unweighted=True)
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        coverage = np.exp(-distance[rng.integers(len(walk))] / 8)  # as if explored from one cell
        samples = rng.choice(len(walk), SAMPLES, p=(coverage := coverage / coverage.sum()))
        kinds = make_features(walk, coverage)
        for goal in rng.choice(np.unique(samples), goals, replace=False):
            rewards = {"sparse": (distance[goal] <= 1).astype(float), "dense": np.exp(-distance[goal] / 10)}
            for (kind, phi), (name, reward), size in product(kinds.items(), rewards.items(), sizes):
                best = measure_of(best_policy(successors, reward)) @ reward
                vectors = task_vectors(Features(phi[samples, :size]), reward[samples], sweep=size == SIZE)
                for method, z in vectors.items():
                    value = measure_of(best_policy(successors, phi[:, :size] @ z)) @ reward
                    scores.setdefault((kind, name, size, method), []).append((value / best).mean())
    return {key: np.reshape(values, (seeds, goals)) for key, values in scores.items()}


def report(scores, path=None):
    figure = Figure((12, 5.4), layout="constrained")
    cases = product(("Laplacian", "forward-backward"), ("sparse", "dense"))
    for (top, bottom), case in zip(figure.subplots(2, 4, sharey=True).T, cases, strict=True):
        for axes, method, colour, ticks, keys in (
            (top, "ols", "grey", WEIGHTS, [(SIZE, "ols")] * len(WEIGHTS)),
            (top, "bls", "C0", WEIGHTS, [(SIZE, weight) for weight in WEIGHTS]),
            (bottom, "ols", "grey", SIZES, [(size, "ols") for size in SIZES]),
            (bottom, "bls", "C0", SIZES, [(size, "bls") for size in SIZES]),
        ):
            by_seed = np.array([scores[(*case, *key)].mean(1) for key in keys])
            means, labels = by_seed.mean(1), [f"{tick:g}" for tick in ticks]
            axes.errorbar(labels, means, by_seed.std(1, ddof=1), c=colour, capsize=2, label=method)
            row = "  ".join(f"{label}: {mean:.2f}" for label, mean in zip(labels, means, strict=True))
            print(*case, method, "by lambda " if axes is top else "by size ", row)
        top.set(title=", ".join(case), xlabel=f"lambda, with {SIZE} features")
        bottom.set(xlabel="features")
    figure.supylabel("share of the best value")
    figure.axes[0].legend()
    if path:
        figure.savefig(path, dpi=90)


if __name__ == "__main__":
    report(run(), *sys.argv[1:])
