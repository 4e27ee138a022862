"""The examples that need no ROS. test/ros/test_manual.py runs the other."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_library_works_without_ros_or_torch():
    program = "import runpy, sys; sys.modules.update(rclpy=None, torch=None); runpy.run_path(sys.argv[1])"
    output = subprocess.check_output([sys.executable, "-c", program, EXAMPLES / "without_ros.py"], text=True)
    *rows, refusal = output.splitlines()
    found = {name: dict(pair.split("=") for pair in pairs) for name, *pairs in map(str.split, rows)}
    assert float(found["reward"]["base.vx"]) == pytest.approx(0.6, abs=0.1)
    assert float(found["goal"]["waist_yaw_joint.pos"]) == pytest.approx(0.5, abs=0.1)
    assert float(found["utility"]["base.vx"]) > 0.2
    assert float(found["rehearsed"]["base.z"]) == pytest.approx(0.6, abs=0.03)
    assert "out of reach" in refusal


def test_a_users_own_networks_become_a_bundle_that_follows_a_prompt(bfm, tmp_path):
    pytest.importorskip("torch")
    subprocess.run([sys.executable, EXAMPLES / "own_model.py", tmp_path / "toy"], check=True)
    result = json.loads(bfm("rollout", "twist", "--model", tmp_path / "toy", "--seconds", 3, "--json"))
    assert result["means"]["waist_yaw_joint.pos"] == pytest.approx(0.5, abs=0.15)


def test_another_robot_becomes_a_bundle_that_follows_a_reward_and_a_goal(bfm, tmp_path):
    pytest.importorskip("torch")
    subprocess.run([sys.executable, EXAMPLES / "own_robot.py", tmp_path / "lamp"], check=True)
    options = ["--model", tmp_path / "lamp", "--seconds", 3, "--json"]
    means = json.loads(bfm("rollout", "read", *options))["means"]
    assert (means["light.x"], means["light.y"]) == pytest.approx((0.2, 0.15), abs=0.04)
    means = json.loads(bfm("rollout", "--goal", "pan=1 tilt=0.8", *options))["means"]
    assert (means["pan.pos"], means["tilt.pos"]) == pytest.approx((1, 0.8), abs=0.1)


def test_methods_are_compared_on_a_function_and_plotted(tmp_path):
    pytest.importorskip("matplotlib")
    output = subprocess.check_output([sys.executable, EXAMPLES / "compare_methods.py", tmp_path / "out.png"], text=True)
    scores = dict(line.split(": ") for line in output.splitlines())
    assert scores.keys() == {"with proposals", "ols", "bls@ols", "wr", "bls@wr"}
    assert float(scores["with proposals"]) > 0.7
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")
