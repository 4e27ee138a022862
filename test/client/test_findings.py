"""What the doctor says of a first day's troubles."""

import json
import socket

import pytest

from bfm_ros.client import findings
from bfm_ros.client.findings import G1_MIDDLEWARE, Survey
from bfm_ros.client.stalls import Stalls

FAST_DDS = "rmw_fastrtps_cpp"
READY = {"level": "OK", "message": "ready", "middleware": FAST_DDS}


def lines(found):
    return "\n".join(f"{verdict} {subject}: {text}" for verdict, subject, text in found)


def report(nodes=None, **changes):
    healthy = {"clock_offsets": {"task_node": 0.001}, "control_rate": 50, "rates": {"joint_states": 50}}
    nodes = {"task_node": READY, "policy_node": READY} | (nodes or {})
    return lines(findings.check_graph(Survey("/", FAST_DDS, nodes, **healthy | changes)))


def test_a_healthy_graph_passes_and_what_no_driver_reports_is_not_given_as_zero():
    assert {line.split()[0] for line in report().splitlines()} == {"ok", "note"}
    assert "note motor heat: not measured" in report()


FAULTS = [
    {"severity": "damp", "reason": "it has a locked waist", "remedy": "use another model"},
    {"severity": "block", "reason": "it has Dex3 hands", "remedy": "set allow_hands"},
]


@pytest.mark.parametrize(
    ("changes", "line"),
    [
        ({"clock_offsets": {"a": 0.01, "task_node": -2.5}}, "warn clocks: task_node's is 2.50 s ahead of"),
        ({"clock_offsets": {}}, "note clocks: not measured"),
        ({"control_rate": None}, "note joint_states: 50 Hz; without policy_node"),
        ({"rates": {"imu/data": 20}}, "FAIL imu/data: 20 Hz"),
        ({"publishers": {"joint_commands": ["/b", "/a"]}}, "FAIL joint_commands: /a and /b all publish it"),
        ({"nodes": {"task_node": READY | {"middleware": G1_MIDDLEWARE}}}, "FAIL middleware: task_node uses rmw_cyc"),
        ({"nodes": {"recorder_node": {"level": "WARN", "message": "it is full"}}}, "warn recorder_node: it is full"),
        ({"nodes": {"bridge": {"faults": json.dumps(FAULTS)}}}, "another model\nFAIL bridge: it has Dex3 hands; set"),
    ],
)
def test_each_trouble_is_named(changes, line):
    assert line in report(**changes)


def test_a_terminal_for_a_g1_needs_its_middleware_its_domain_and_an_interface_that_exists():
    found = lines(findings.check_network({"G1_INTERFACE": "nic9", "ROS_DOMAIN_ID": "7"}, FAST_DDS, has_bridge=False))
    for words in ("set RMW_IMPLEMENTATION", "set ROS_DOMAIN_ID=0", "CYCLONEDDS_URI is not set", "is nic9"):
        assert words in found
    assert "FAIL" not in lines(findings.check_network({"ROS_DOMAIN_ID": "7"}, FAST_DDS, has_bridge=False))
    assert "FAIL" not in lines(findings.check_network({}, G1_MIDDLEWARE, has_bridge=True))


def test_nodes_in_another_domain_or_namespace_are_pointed_out():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as port:
        port.bind(("127.0.0.1", 7400 + 250 * 101 + 100))
        assert 101 in findings.local_domains()
    assert "domain 42" in findings.explain_absence(Survey("/", FAST_DDS), {42}, required=True).text
    assert (
        "a robot in /g1" in findings.explain_absence(Survey("/", FAST_DDS, other_namespaces={"/g1"}), {42}, True).text
    )


def test_stalls_that_could_not_be_measured_are_not_reported_as_none():
    verdicts = [findings.check_stalls(each, 4).verdict for each in (Stalls(), Stalls(True), Stalls(True, [1], [0.2]))]
    assert verdicts == ["note", "ok", "warn"]
