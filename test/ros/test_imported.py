"""Imported bundles through the three nodes. Their weights are random, so the robots do not balance."""

import numpy as np
import pytest

pytest.importorskip("torch", reason="importing needs the train extra")

from checkpoints import write_bfm_zero, write_character, write_metamotivo

from bfm_ros.importers.bfm_zero import import_bfm_zero
from bfm_ros.importers.metamotivo import import_metamotivo


def metamotivo(folder):
    source = write_metamotivo(folder / "source", rows=300, z_dim=12, hidden_dim=16)
    return import_metamotivo(str(source), folder / "bundle", 300, write_character(folder / "robot.xml"))


def bfm_zero(folder):
    return import_bfm_zero(str(write_bfm_zero(folder / "source", z_dim=12, hidden_dim=16)), folder / "bundle", 300)


@pytest.mark.filterwarnings("ignore:.*not the robot of this buffer")
@pytest.mark.parametrize("make", [metamotivo, bfm_zero])
def test_a_prompt_is_rehearsed_and_run_at_the_models_own_rate(graph, tmp_path, make):
    bundle = make(tmp_path)
    graph.launch("sim", f"model:={bundle.path}", "rehearse:=true", "autostart:=false")
    graph.wait_mode("damping")
    # Rehearsed from rest. Once active, the robot flails, and how a rehearsal goes would depend on the moment.
    task = graph.client.reward("move-ego-0-0")
    assert 0 <= float(task["predicted_score"]) <= 1
    graph.wait(lambda: graph.client.call("bfm/arm")[0], "arming")
    graph.wait_mode("holding")
    graph.call("bfm/start")
    graph.wait(lambda: graph.states(task)[-1] == "running", "the task run")
    graph.commands.clear()
    graph.wait(lambda: len(graph.commands) > 30, "commands")
    stamps = [command.header.stamp.sec + command.header.stamp.nanosec / 1e9 for command in graph.commands]
    assert np.quantile(np.diff(stamps), 0.75) == pytest.approx(1 / bundle.manifest.control_rate, rel=0.01)
    assert list(graph.commands[-1].name) == list(graph.joints[-1].name) == bundle.robot.joint_names
    assert np.ptp([command.position for command in graph.commands], axis=0).any()
    assert graph.mode == "active"
