from dataclasses import replace

import pytest

from bfm_ros import Bundle, ConfigError, TaskEngine, rollout
from recipes.g1.config import TINY
from recipes.g1.pipeline import run_pipeline


def test_a_tiny_run_resumes_and_gives_a_bundle_that_runs(tmp_path):
    work = tmp_path / "work"
    out = tmp_path / "bundle"
    first = run_pipeline(TINY, work, out)
    interrupted = next(progress for progress in first if progress.stage == "upright")
    first.close()
    assert not out.exists()
    assert set(TINY.upright_rewards) <= set(interrupted.figures)

    resumed = list(run_pipeline(TINY, work, out))
    assert resumed[0].done == 2 * interrupted.done
    stages = ["upright", "agile", "floor", "rollouts", "features", "trajectories", "gdsf", "export"]
    assert [*dict.fromkeys(progress.stage for progress in resumed)] == stages

    bundle = Bundle(out)
    assert bundle.manifest.provenance["config"]["floor_rewards"] == TINY.floor_rewards
    engine = TaskEngine(bundle, check=False)
    (run,) = rollout(bundle, [engine.goal({"left_shoulder_pitch_joint": -2.0})], seconds=0.6)
    assert run.quantities["left_hand.z"][-1] > run.quantities["left_hand.z"][0]
    with pytest.raises(ConfigError, match="holds a run with"):
        next(run_pipeline(replace(TINY, seed=1), work, out))
