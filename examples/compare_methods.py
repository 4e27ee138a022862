"""Compare inference methods on a reward of your own, and plot them: python compare_methods.py OUT.png

It needs the `pictures` extra.
"""

import sys

import numpy as np
from matplotlib.figure import Figure

from bfm_ros import Bundle, TaskEngine, anchor, bls, rollout


def reward(quantities):
    """Walk at 0.4 m/s, bent forward at the waist."""
    speed = np.exp(-(((quantities["base.vx"] - 0.4) / 0.2) ** 2))
    return speed * np.clip(quantities["waist_pitch_joint.pos"] / 0.4, 0, 1)


bundle = Bundle()
engine = TaskEngine(bundle, check=False)
features = engine.features(bundle.buffer)
rewards = reward(engine.quantities)

tasks = {"with proposals": engine.reward(reward)}
for name in ("ols", "wr"):
    tasks[name] = engine.vector(anchor(features, rewards, name))
    tasks[f"bls@{name}"] = engine.vector(bls(features, rewards, name))

figure = Figure(layout="constrained")
axes = figure.add_subplot(xlabel="time (s)", ylabel="reward")
for name, run in zip(tasks, rollout(bundle, [*tasks.values()], seconds=4), strict=True):
    earned = np.where(run.fallen, 0, reward(run.quantities))
    axes.plot(run.time, earned, label=name)
    print(f"{name}: {earned[run.time > 2].mean():.2f}")
axes.legend()
figure.savefig(sys.argv[1])
