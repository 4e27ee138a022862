"""docs/ros.md and the rclpy example, against the running nodes."""

import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import open_graph
from rcl_interfaces.srv import ListParameters

from bfm_ros.files import read_yaml, share_dir
from bfm_ros.ros import parameters

ROOT = Path(__file__).parents[2]
NODES = {
    "task_node": parameters.TaskParameters,
    "policy_node": parameters.PolicyParameters,
    "sim_node": parameters.SimParameters,
    "marker_node": parameters.Parameters,
    "viewer_node": parameters.ViewerParameters,
    "recorder_node": parameters.RecorderParameters,
    "unitree_bridge": parameters.BridgeParameters,
}


def table(heading):
    """The cells of each row of the tables in that section."""
    section = (ROOT / "docs" / "ros.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in section.splitlines() if line.startswith("| ")]
    return rows[1:]


def names(cell):
    return re.findall(r"`([^`]+)`", cell)


def launch_arguments():
    files = (share_dir() / "launch").glob("*.xml")
    return {argument.get("name") for file in files for argument in ElementTree.parse(file).findall("arg")}


@pytest.fixture(scope="module")
def sim(tmp_path_factory):
    with open_graph(tmp_path_factory.mktemp("manual")) as graph:
        graph.launch("sim", "markers:=true", "recorder:=true")
        graph.wait_mode("active")
        graph.client.reward("stand")
        graph.wait(lambda: graph.node.count_publishers(f"{graph.namespace}/bfm/markers"), "marker_node")
        graph.call("bfm/record")
        yield graph


def interface(sim, *kinds):
    """The names and types that the running nodes have, less ROS's own and the private ones."""
    nodes = [node for node in sim.node.get_node_names_and_namespaces() if node[0] in NODES and node[1] == sim.namespace]
    listers = [getattr(sim.node, f"get_{kind}_names_and_types_by_node") for kind in kinds]
    found = {name: types[0] for node in nodes for lister in listers for name, types in lister(*node)}
    return {
        name.removeprefix(f"{sim.namespace}/"): re.sub("/(msg|srv)/", "/", kind)
        for name, kind in found.items()
        if not kind.startswith(("rcl_interfaces", "type_description")) and "/_" not in name
    }


def test_the_topics_are_the_nodes_own(sim):
    documented = {name: row[1] for row in table("Topics") for name in names(row[0])}
    real = interface(sim, "publisher", "subscriber")
    assert real.items() <= documented.items()
    assert documented.keys() - real.keys() <= {"bfm/dry_run_commands", "tf"}  # of a dry run, and of a ROS with tf2


def test_the_services_are_the_nodes_own(sim):
    documented = {name for row in table("Modes and services") for name in names(row[0])}
    assert interface(sim, "service") == dict.fromkeys(documented - {"g1/release", "go2/release"}, "std_srvs/Trigger")


def test_the_launch_arguments_are_the_launch_files_own():
    assert {name for row in table("Launch files") for name in names(row[0])} == launch_arguments()


@pytest.mark.parametrize("node", ["task_node", "policy_node", "sim_node", "marker_node", "recorder_node"])
def test_a_node_declares_its_parameters(sim, node):
    client = sim.node.create_client(ListParameters, f"{node}/list_parameters")
    sim.wait(client.service_is_ready, "the parameter service")
    sim.wait((future := client.call_async(ListParameters.Request())).done, "the parameters")
    assert NODES[node].model_fields.keys() <= {*future.result().result.names}


def test_the_parameters_and_their_defaults_are_the_nodes_own():
    documented, owners = {}, []
    for node, cell, defaults, _ in table("Parameters"):
        owners = node.split(", ") if node else owners
        for name, default in zip(names(cell), defaults.replace("`", "").split(", "), strict=True):
            documented |= {(owner, name): default for owner in owners}
    real = {(node, name): value for node, schema in NODES.items() for name, value in schema()}
    real = {key: value for key, value in real.items() if key[1] not in launch_arguments()}
    assert documented == {key: str(value).lower() for key, value in real.items()}
    for section, content in read_yaml(share_dir() / "config" / "params.yaml", dict).items():
        assert content["ros__parameters"].items() <= dict(NODES[section.removeprefix("/**/")]()).items()


def test_the_rclpy_example_chains_its_tasks(sim):
    command = [sys.executable, ROOT / "examples" / "chain_tasks.py", "--ros-args", "-r", f"__ns:={sim.namespace}"]
    process = sim.spawn(command)
    sim.wait(lambda: sim.height < 0.65, "the crouch")
    assert sim.odometry[-1].pose.pose.position.x == pytest.approx(1, abs=0.25)
    sim.wait(lambda: sim.joint("left_shoulder_pitch_joint") < -1.2, "the raised arms")
    sim.wait(lambda: process.poll() is not None, "the example's end")
    assert process.returncode == 0
