import pytest

from bfm_ros import ConfigError
from bfm_ros.files import share_dir
from bfm_ros.launching.launch_file import read_launch_file


def read(name, **arguments):
    return {
        node.executable: node for node in read_launch_file(share_dir() / "launch" / f"{name}.launch.xml", arguments)
    }


def test_the_simulation_starts_itself_on_loopback():
    nodes = read("sim")
    assert list(nodes) == ["task_node", "policy_node", "recorder_node", "sim_node"]
    assert {"autostart:=true", "use_sim_time:=true"} < set(nodes["policy_node"].arguments)
    assert {node.environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] for node in nodes.values()} == {"LOCALHOST"}


def test_the_controller_waits_for_an_operator():
    nodes = read("controller", namespace="lab/g1")
    assert list(nodes) == ["task_node", "policy_node", "recorder_node"]
    assert {"autostart:=false", "use_sim_time:=false", "__ns:=/lab/g1"} < set(nodes["policy_node"].arguments)


def test_a_real_robot_is_never_started_unasked():
    nodes = read("g1", task_node="false", dry_run="true")
    assert list(nodes) == ["policy_node", "recorder_node", "unitree_bridge"]
    assert {"autostart:=false", "dry_run:=true"} < set(nodes["policy_node"].arguments)
    assert "dry_run:=true" in nodes["unitree_bridge"].arguments


@pytest.mark.parametrize("name", ["g1_dry_run", "controller_dry_run"])
def test_a_dry_run_has_a_file_of_its_own(name):
    nodes = read(name)
    for node in nodes.keys() & {"policy_node", "unitree_bridge"}:
        assert ("dry_run:=true" in nodes[node].arguments, nodes[node].environment["BFM_DRY_RUN"]) == (True, "1")


@pytest.mark.parametrize("name", ["sim", "g1_standin"])
def test_every_node_is_told_the_parameter_file_so_that_it_can_miss_it(name):
    for node in read(name, viewer="true", markers="true").values():
        assert f'params_file:="{share_dir()}/config/params.yaml"' in node.arguments


@pytest.mark.parametrize(("name", "seconds"), [("g1", 4.0), ("controller", 4.0), ("sim", 0.5)])
def test_only_a_simulation_cuts_short_its_listening_for_an_emergency_stop(name, seconds):
    assert f"listen_time:={seconds}" in read(name)["policy_node"].arguments


def test_an_argument_stays_text():
    assert r'task:="$(var model) \"a\": #"' in read("sim", task='$(var model) "a": #')["task_node"].arguments


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"veiwer": "true"}, "no argument 'veiwer'.*viewer"),
        ({"autostart": "maybe"}, "true or false"),
        ({"listen_time": "4 s"}, "must be a number"),
        ({"namespace": "my robot"}, "bad namespace"),
        ({"params_file": "nowhere.yaml"}, "does not exist"),
    ],
)
def test_a_bad_argument_is_refused(arguments, reason):
    with pytest.raises(ConfigError, match=reason):
        read("sim", **arguments)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("<group/>", "<group> is not understood"),
        ('<node pkg="bfm_ros" exec="sim_node" unless="true"/>', "'unless' of <node>"),
        ('<node pkg="rviz2" exec="rviz2"/>', "own nodes"),
        ('<arg name="a" default="$(env HOME)"/>', "cannot substitute"),
    ],
)
def test_what_the_reader_does_not_understand_is_refused(tmp_path, body, reason):
    (tmp_path / "a.xml").write_text(f"<launch>{body}</launch>")
    with pytest.raises(ConfigError, match=reason):
        read_launch_file(tmp_path / "a.xml", {})
