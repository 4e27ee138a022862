"""The learned G1 in a running graph, under an operator's limits."""

import pytest
from harness import open_graph

from bfm_ros.files import share_dir
from bfm_ros.prompts.kinds import MotionPrompt

GREETING = share_dir() / "config" / "motions" / "greeting.csv"


@pytest.fixture(scope="module")
def sim(tmp_path_factory):
    with open_graph(tmp_path_factory.mktemp("learned")) as graph:
        graph.launch("sim", "model:=g1_learned", "max_speed:=0.6", "max_radius:=4")
        graph.wait_mode("active")
        yield graph


def test_the_limits_of_the_launch_apply(sim):
    assert "max_radius is 4" in sim.client.goal_pose(5, 0, 0)["message"]
    assert "slowed to 0.6 0 0" in sim.client.cmd_vel(0.8, 0, 0, seconds=0)["message"]
    sim.wait_standing()


def test_it_plays_a_clip_from_a_file_and_follows_poses_on_the_topic(sim):
    status, output = sim.bfm("send", "--motion", GREETING, "--fps", 25, "--wait")
    assert (status, "the clip ended" in output) == (0, True), output
    clip = MotionPrompt.load(GREETING, 25)
    pose = sim.client.motion(clip.names, [0], clip.positions[:1])
    assert (pose["state"], sim.client.outcome(pose)["message"]) == ("running", "the poses stopped")
