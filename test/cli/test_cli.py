import json
import subprocess
import sys

import numpy as np
import pytest

from bfm_ros.cli.prompt import read_prompts
from bfm_ros.files import share_dir


def test_inspect_gives_a_driver_its_gains(bfm, bundle):
    info = json.loads(bfm("inspect", "--json"))
    assert info["model_id"] == bundle.model_id
    assert [len(info[key]) for key in ("joints", "kp", "kd", "default_pose")] == [29] * 4


def test_the_command_starts_no_blas_threads(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    program = "import bfm_ros.cli.main, os, scipy.linalg; print(len(os.listdir('/proc/self/task')))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1\n"


def test_inspect_lists_the_vocabulary(bfm):
    output = bfm("inspect")
    assert all(word in output for word in ("raise_arm(side='left'", "left_hand.z", "waist_yaw_joint.pos", "between"))


def test_a_reward_from_the_users_own_code(bfm, tmp_path):
    bfm("inspect", "--states", tmp_path / "states.npz")
    np.save(tmp_path / "labels.npy", -np.abs(np.load(tmp_path / "states.npz")["qpos"][:, 2] - 0.6))
    result = json.loads(bfm("rollout", "--labels", tmp_path / "labels.npy", "--seconds", 3, "--json"))
    assert result["means"]["base.z"] == pytest.approx(0.6, abs=0.03)


def test_infer_takes_an_expression_that_starts_with_a_minus(bfm, engine):
    np.testing.assert_allclose(
        json.loads(bfm("infer", "-base.z", "--json"))["z"], engine.reward("-base.z").z, atol=1e-3
    )


def test_rollout_holds_a_goal(bfm):
    result = json.loads(bfm("rollout", "--goal", "waist_yaw_joint=0.5", "--seconds", 3, "--json"))
    assert result["means"]["waist_yaw_joint.pos"] == pytest.approx(0.5, abs=0.1)


def test_eval_reads_a_suite_as_windows_saves_it(bfm, tmp_path):
    (tmp_path / "suite.json").write_bytes('{"tasks":\r\n{"[b]low": "crouch"}}'.encode("utf-8-sig"))
    result = json.loads(bfm("eval", "--tasks", tmp_path / "suite.json", "--method", "wr", "--json"))
    score = pytest.approx(0.95, abs=0.05)
    assert result == {"mean": score, "worst": score, "falls": 0, "tasks": {"[b]low": score}}


@pytest.mark.parametrize("texts", [["a=1 b=-0.5"], ["a = 1, b = -0.5"], ["a:=1;b: -5e-1,"], ["a=1", "b=-.5"]])
def test_goals_as_people_type_them(texts):
    assert read_prompts(None, goal=texts)[0].text == "goal: a=1 b=-0.5"


@pytest.mark.parametrize("text", ["0.5 0 -1", "0.5,0,-1", " [0.5, 0, -1] ", "5e-1; 0; -1"])
def test_velocities_as_people_type_them(text):
    assert read_prompts(None, cmd_vel=text)[0].velocity == (0.5, 0, -1)


def test_the_shipped_wave_runs_to_its_end(bfm):
    result = json.loads(bfm("rollout", "--motion", share_dir() / "config" / "motions" / "wave.yaml", "--json"))
    assert (result["end"], result["fell"], result["warning"]) == ("the motion ended", False, "")


def test_a_rollout_waves_while_it_walks_and_holds_the_other_arm(bfm):
    wave = share_dir() / "config" / "motions" / "wave.yaml"
    flags = ["--hold", "goal: left_elbow_joint=0", "--motion", wave, "--cmd-vel", "0.5 0 0", "--seconds", 3]
    result = json.loads(bfm("rollout", *flags, "--json"))
    assert (result["means"]["base.vx"], result["warning"]) == (pytest.approx(0.5, abs=0.1), "")


def test_a_rollout_that_falls_exits_with_1(bfm):
    assert "failed: " in bfm("rollout", "--cmd-vel", "1 0 0", "--delay", 0.3, "--seconds", 4, status=1)


def test_a_saved_task_runs_exactly_as_its_prompt_does(bfm, tmp_path):
    saved = tmp_path / "low.json"
    bfm("infer", "crouch(0.6)", "--save", saved)
    runs = [json.loads(bfm("rollout", prompt, "--seconds", 2, "--json")) for prompt in (saved, "crouch(0.6)")]
    assert runs[0]["distance_m"] == pytest.approx(runs[1]["distance_m"], abs=1e-6)
    assert runs[0]["means"]["base.z"] == pytest.approx(0.6, abs=0.03)


@pytest.mark.parametrize(
    ("arguments", "status", "reason"),
    [
        (["infer", "wlak"], 1, "walk"),
        (["infer", "--goal", "waist_yaw_joint=0,5"], 1, "decimal point"),
        (["infer", "--cmd-vel", "0,5 0 0"], 1, "decimal points"),
        (["infer", "--cmd-vel", "0,5 0"], 1, "decimal points"),
        (["infer", "walk", "--save", "nowhere/task.json"], 2, "no folder nowhere"),
        (["infer", "place: 1 0 0"], 2, "this is a place"),
        (["rollout", "walk", "--cmd-vel", "1 0 0"], 2, "exactly one prompt"),
        (["infer"], 2, "exactly one prompt"),
        (["infer", "walk", "--method", "best"], 2, "unknown method 'best'"),
        (["infer", "walk", "--device", "gpu"], 2, "unknown device 'gpu'"),
        (["infer", "--labels", __file__], 2, "as a .npy array"),
        (["inspect", "--model", "[/red]"], 2, "there is no folder [/red],"),
        (["eval", "--tasks", __file__], 2, "cannot read"),
        (["rollout", "walk", "--seconds", "1e9"], 2, "600 s"),
    ],
)
def test_bad_input_gets_its_reason(bfm, arguments, status, reason):
    assert reason in bfm(*arguments, status=status)


def test_a_rollout_plays_a_long_motion_to_its_end_unless_it_is_given_seconds(bfm):
    motion = "motion: left_elbow_joint; 6.2 s: 0.8"
    assert json.loads(bfm("rollout", motion, "--json"))["end"] == "the motion ended"
    assert json.loads(bfm("rollout", motion, "--json", "--seconds", 0.2))["end"] == "still running"


def test_the_methods_settings_reach_the_engine(bfm):
    assert json.loads(bfm("infer", "crouch", "--anchor", "b_r", "--json"))["method"].startswith("bls@b_r")
