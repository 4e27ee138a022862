"""The command line's figures. The file's suffix picks the format."""

import math
import textwrap
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from bfm_ros.evaluation.comparison import Scores, interval
from bfm_ros.files import replacing
from bfm_ros.inference.anchors import high_reward_states
from bfm_ros.inference.methods import infer_reward
from bfm_ros.prompts.reward import Reward
from bfm_ros.sim.engine import TaskEngine

_GREY = "#8b95a5"
_BLUE = "#2a6fdb"
_ORANGE = "#e8792b"
_SIMULATED = ("rehearsed", "lola", "searched")  # the methods that are not zero-shot


def plot_reconstruction(path: Path, engine: TaskEngine, reward: Reward, title: str) -> None:
    """Each buffer state's true reward against its score phi . z, for the engine's anchor and for BLS from there."""
    anchor = engine.methods.reward.removeprefix("bls@")
    figure = Figure((9, 4.2), layout="constrained")
    good = high_reward_states(reward.values)
    for axes, method in zip(figure.subplots(1, 2, sharey=True), (anchor, f"bls@{anchor}"), strict=True):
        z = infer_reward(engine.buffer_features, reward.values, replace(engine.methods, reward=method))
        scores = engine.buffer_features.phi @ z.astype(np.float32)
        scores = (scores - scores.mean()) / scores.std()
        for mask, colour, label in ((~good, _GREY, "other states"), (good, _BLUE, "high-reward states")):
            axes.plot(reward.values[mask], scores[mask], ".", ms=2, alpha=0.3, c=colour, label=label, rasterized=True)
        top = np.argsort(-scores)[:100]
        axes.plot(reward.values[top], scores[top], ".", ms=4, c=_ORANGE, label="the 100 best by score")
        axes.set(title=f"{method}: its 100 best states earn {reward.values[top].mean():.2f}", xlabel="true reward")
    figure.axes[0].set_ylabel("reconstructed reward, in standard deviations")
    axes.legend(loc="lower right", markerscale=3)
    figure.suptitle(textwrap.shorten(title, 100), parse_math=False)
    with replacing(path) as partial:
        figure.savefig(partial, dpi=110)


def plot_comparison(path: Path, scores: Scores) -> None:
    """A panel for each trial, with each method's mean score and its interval."""
    rows = math.ceil(len(scores) / 3)
    figure = Figure((11, 3.4 * rows), layout="constrained")
    for number, (trial, methods) in enumerate(scores.items(), 1):
        axes = figure.add_subplot(rows, 3, number)
        for row, (method, values) in enumerate(methods.items()):
            colour = _BLUE if method.startswith("bls") else _ORANGE if method in _SIMULATED else _GREY
            axes.errorbar(np.mean(values), row, xerr=interval(values), fmt="o", c=colour, capsize=3)
        axes.set_yticks(range(len(methods)), list(methods))
        axes.set(title=trial, xlabel="mean score, with its 95 % interval")
        axes.invert_yaxis()
        axes.locator_params(axis="x", nbins=5)
        axes.grid(axis="x", alpha=0.3)
    with replacing(path) as partial:
        figure.savefig(partial, dpi=100)
