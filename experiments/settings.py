"""Chooses a learned model's ridge and default method on its recipe's validation rewards, which are in no suite.

python experiments/settings.py MODEL RECIPE
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from bfm_ros import Bundle, TaskEngine
from bfm_ros.evaluation.comparison import infer_with, make_trials
from bfm_ros.evaluation.scoring import Suite
from bfm_ros.train.recipe import read_recipe

RIDGES = (1e-4, 1e-2, 1, 10, 100, 1000)
DEFAULTS = ("ols+", "wr+", "bls@wr+")
SEEDS = (0, 1)


def scores(bundle, suite, methods):
    """Each method's mean."""
    engine = TaskEngine(bundle, check=False)
    trial = make_trials(engine, suite, {})["suite"]
    return "  ".join(f"{name} {trial.run(infer_with(engine, trial, name), SEEDS).mean():.3f}" for name in methods)


model = Bundle(sys.argv[1])
validation = read_recipe(sys.argv[2]).validation
suite = Suite(tasks=validation.rewards, seconds=validation.seconds, settle=validation.settle)
print(scores(model, suite, DEFAULTS))
with tempfile.TemporaryDirectory() as folder:
    shutil.copytree(model.path, folder, dirs_exist_ok=True)
    manifest = json.loads((model.path / "manifest.json").read_text())
    for ridge in RIDGES:
        manifest["inference"]["ridge"] = ridge
        Path(folder, "manifest.json").write_text(json.dumps(manifest))
        print(f"ridge {ridge:<7g}", scores(Bundle(folder), suite, ["ols"]))
