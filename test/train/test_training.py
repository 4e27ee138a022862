"""`bfm train`, as users run it."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from bfm_ros import Bundle, TaskEngine, rollout
from bfm_ros.train import checkpoint
from bfm_ros.train.recipe import read_recipe


def test_a_tiny_run_of_the_g1s_recipe_has_every_stage(bfm, bundle, tmp_path, monkeypatch):
    stages = []
    monkeypatch.setattr("bfm_ros.cli.train._show", lambda reports: stages.extend(report.stage for report in reports))
    clips = read_recipe("g1_learned").clips
    standing = bundle.kinematics.standing(bundle.robot.column("default")).qpos[0]
    rows = np.tile(standing[[0, 1, 2, 4, 5, 6, 3, *range(7, len(standing))]], (120, 1))
    rows[:, -4] += 0.3 * np.sin(np.arange(120) / 10)
    np.savetxt(tmp_path / f"{clips.train[0]}.csv", rows, delimiter=",")
    np.savetxt(tmp_path / f"{clips.validation[0]}.csv.gz", rows, delimiter=",")

    bfm("train", "g1_learned", "--tiny", "--clips", tmp_path, "--work", tmp_path / "work", "--out", tmp_path / "model")
    assert [stage for stage in dict.fromkeys(stages) if not stage.startswith("lesson ")] == [
        *("behaviours", "motions", "task vectors", "examples", "ways", "imitation"),
        *("validation", "ppo", "outcomes", "gdsf", "export"),
    ]
    model = Bundle(tmp_path / "model")
    assert "CC BY 4.0" in model.manifest.provenance["clips"]
    assert not model.manifest.abilities.get_up
    engine = TaskEngine(model, device="cpu", check=False)
    tasks = [engine.goal({"left_shoulder_pitch_joint": -2.0}), engine.utility("height")]
    gdsf = model.gdsf
    assert (gdsf.outcomes[5:], gdsf.costs) == (("left_hand_z", "right_hand_z", "impact"), ("power", "impact"))
    raised, _ = rollout(model, tasks, seconds=0.5)
    assert raised.quantities["left_shoulder_pitch_joint.pos"][-1] < -0.5


def test_a_quadruped_with_no_data_resumes_after_a_kill(bfm, quadruped_file, tmp_path):
    arguments = ["train", quadruped_file, "--tiny", "--work", tmp_path]
    command = [sys.executable, "-m", "bfm_ros.cli.main", *map(str, arguments)]
    with subprocess.Popen([*command, "--steps", "100000000"], stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any(line.startswith("ppo") for line in process.stderr)
            assert "another run is training" in bfm(*arguments, status=2)
        finally:
            process.kill()
    assert not (tmp_path / "bundle").exists()
    killed = checkpoint.load(tmp_path / "latest.pt")
    made = {path: path.stat().st_mtime_ns for path in (tmp_path / "data").iterdir()}

    bfm(*arguments, "--steps", killed["steps"] + 1)
    resumed = checkpoint.load(tmp_path / "latest.pt")
    assert resumed["steps"] == killed["steps"] + 96 > 96
    assert 0 < (resumed["actor"]["layers"][0][0] - killed["actor"]["layers"][0][0]).abs().max() < 0.001
    assert made == {path: path.stat().st_mtime_ns for path in (tmp_path / "data").iterdir()}

    curves = EventAccumulator(str(tmp_path / "curves")).Reload()
    scores = curves.Scalars("validation/score")
    assert (scores[0].step, scores[-1].step) == (0, resumed["steps"])
    model = Bundle(tmp_path / "bundle")
    assert model.manifest.provenance["validation"]["score"] == pytest.approx(max(score.value for score in scores))
    assert not model.manifest.abilities.follow_clips
    engine = TaskEngine(model, device="cpu", check=False)
    low, high = rollout(model, [engine.reward("near(base.z, 0.25, 0.05)"), engine.stand], seconds=0.6)
    assert low.quantities["base.z"][-1] < high.quantities["base.z"][-1] - 0.02


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("mirror: {left: right}", "mirror: {left: rihgt}", "which is not its mirror image"),
        ("  lift: {weight: 0.02, range: [-0.1, 0.4]}\n", "", "features leave out lift"),
        ('"*_foot.z"', '"*_feet.z"', "'*_feet.z', which matches nothing"),
        ("weight: 0.1, range: [0, 0.5]", "weight: 0.1", "no range for base.z"),
        ("range: [0, 0.5]", "range: [0.5, 0]", "with the lower number first"),
        ("front_right_foot: 0.5", "front_right_foot: 0", "half a period from its mirror image"),
        ('"*_knee": -2', '"*_shin": -2', "pattern 'crouch' has '*_shin'"),
        ("near(base.z, 0.26", "near(base.height, 0.26", "validation reward 'low'"),
        ("ppo:", "utilities: {outcomes: {sway: base.rol}}\nppo:", "outcome 'sway'"),
        ("ppo:", "utilities: {outcomes: {power: base.z}}\nppo:", "'power' needs another name"),
        ("ppo:", "popo:", "popo: unknown key"),
        ("ppo:", "clips: {source: the archive, folder: ., fps: 30, train: [trot]}\nppo:", "They are: the archive"),
        ("ppo:", "teacher: {model: g1, lessons: {all: {states: base.z, steps: 9}}}\nppo:", "has other joints"),
    ],
)
def test_a_recipe_that_does_not_fit_is_refused_with_the_cause(bfm, quadruped_file, tmp_path, old, new, message):
    shutil.copy(quadruped_file.with_suffix(".xml"), tmp_path)
    text = quadruped_file.read_text()
    assert old in text
    (tmp_path / "recipe.yaml").write_text(text.replace(old, new))
    assert message in bfm("train", tmp_path, "--tiny", "--work", tmp_path / "work", status=2)


def test_bad_arguments_are_refused_before_any_work(bfm, quadruped_file, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "python -m recipes.g1" in bfm("train", "--out", tmp_path, status=2)
    assert "g1_learned" in bfm("train", "g1_lerned", status=2)
    for flags, message in (
        (("--out", tmp_path), "is not a model bundle"),
        (("--device", "tpu"), "cpu or cuda"),
        (("--clips", tmp_path), "has no clips"),
    ):
        assert message in bfm("train", quadruped_file, "--work", tmp_path / "work", *flags, status=2)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_folders_that_only_share_a_name_hide_no_shipped_recipe_or_model(tmp_path, monkeypatch):
    shipped = read_recipe("g1_learned")
    monkeypatch.chdir(tmp_path)
    for name in ("g1", "g1_learned"):
        (tmp_path / name).mkdir()
    assert read_recipe("g1_learned") == shipped
    (tmp_path / "mine.yaml").write_text(shipped.tasks.with_name("recipe.yaml").read_text())
    assert read_recipe("mine.yaml").robot == "g1"
