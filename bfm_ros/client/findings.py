"""What `bfm doctor` concludes from what it has seen of this computer and of a running graph. It needs no ROS."""

import json
import socket
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from bfm_ros.client.stalls import STALL, Stalls
from bfm_ros.ros.isolation import describe_reach

G1_MIDDLEWARE = "rmw_cyclonedds_cpp"
MAX_CLOCK_OFFSET = 0.05  # s

_RATE_SHARE = 0.9  # of the control rate, which each topic of the control loop needs
_FIRST_PORT = 7400  # of DDS's domain 0
_PORTS_PER_DOMAIN = 250
_DOMAINS = 102  # the ports of any higher one are among those that Linux hands out at random
_NEEDED_NODES = ("task_node", "policy_node")
_START_DRIVER = "start the driver, and check its namespace and the network"
_SLOW_REMEDIES = {
    "joint_states": _START_DRIVER,
    "imu/data": _START_DRIVER,
    "joint_commands": "start policy_node, free a core for it, and check that a `clock` is running",
}
LOOP_TOPICS = tuple(_SLOW_REMEDIES)


class Finding(NamedTuple):
    """One line of the report. Only a FAIL fails it, and a note is also for what could not be measured."""

    verdict: Literal["ok", "note", "warn", "FAIL"]
    subject: str
    text: str  # what was found, and any remedy


@dataclass
class Survey:
    """What was heard in one namespace, over a few seconds."""

    namespace: str
    middleware: str  # this process's
    nodes: dict[str, dict[str, Any]] = field(default_factory=dict)  # each one's diagnostics, `level` and `message`
    other_namespaces: set[str] = field(default_factory=set)  # in which a policy_node was heard
    clock_offsets: dict[str, float] = field(default_factory=dict)  # s by which each node's clock is behind this one
    status: dict[str, str] = field(default_factory=dict)  # the values of bfm/status
    control_rate: float | None = None  # Hz
    rates: dict[str, float] = field(default_factory=dict)  # Hz, of each of `LOOP_TOPICS`
    publishers: dict[str, list[str]] = field(default_factory=dict)  # the nodes that publish a topic


def check_network(environment: Mapping[str, str], middleware: str, has_bridge: bool) -> Iterator[Finding]:
    """This terminal's settings. `has_bridge` says that a unitree_bridge is running, and hears no robot."""
    domain = environment.get("ROS_DOMAIN_ID") or "0"
    yield Finding("ok", "middleware", f"{middleware} in domain {domain}; {describe_reach(environment)}")
    interface = environment.get("G1_INTERFACE")
    if interface == "lo" or not (interface or has_bridge):  # on loopback is Unitree's simulator
        return
    if middleware != G1_MIDDLEWARE:
        yield Finding("FAIL", "G1", f"it speaks Cyclone DDS, not {middleware}; set RMW_IMPLEMENTATION={G1_MIDDLEWARE}")
    if domain.strip("0"):
        yield Finding("FAIL", "G1", f"it is in domain 0, not {domain}; set ROS_DOMAIN_ID=0")
    if not environment.get("CYCLONEDDS_URI"):
        yield Finding("warn", "G1", "CYCLONEDDS_URI is not set, so DDS may pick another interface; see docs/deploy.md")
    interfaces = [name for _, name in socket.if_nameindex()]
    if interface and interface not in interfaces:
        yield Finding("FAIL", "G1", f"G1_INTERFACE is {interface}, and this computer has {', '.join(interfaces)}")


def local_domains() -> set[int]:
    """The DDS domains whose ports are open on this host."""
    rows = Path("/proc/net/udp").read_text().splitlines()[1:]
    ports = (int(row.split()[1].rpartition(":")[2], 16) for row in rows)
    return {(port - _FIRST_PORT) // _PORTS_PER_DOMAIN for port in ports} & set(range(_DOMAINS))


def explain_absence(survey: Survey, other_domains: set[int], required: bool) -> Finding:
    """Where the nodes may be, when none was heard."""
    if survey.other_namespaces:
        remedy = f"there is a robot in {' and '.join(sorted(survey.other_namespaces))}, so give --namespace"
    elif other_domains:
        domains = " and ".join(map(str, sorted(other_domains)))
        remedy = f"a process on this host has the ports of domain {domains}, so check ROS_DOMAIN_ID"
    else:
        remedy = "start them, or check ROS_DOMAIN_ID and, for another host, BFM_DISCOVERY"
    return Finding("FAIL" if required else "note", "nodes", f"none is running in {survey.namespace}; {remedy}")


def check_graph(survey: Survey) -> Iterator[Finding]:
    """Each node, the control loop's topics, and what the nodes must agree on."""
    for name in sorted({*_NEEDED_NODES, *survey.nodes}):
        yield from _check_node(name, survey)
    yield from _check_rates(survey)
    yield from _check_commanders(survey)
    yield from _check_agreement(survey)
    yield from _check_motors(survey)
    if survey.nodes.get("policy_node", {}).get("realtime") == "False":
        remedy = "other work can delay its commands; permit real-time priority (`ulimit -r`), as docs/deploy.md says"
        yield Finding("warn", "priority", f"policy_node has an ordinary one, so {remedy}")


def check_stalls(stalls: Stalls, seconds: float) -> Finding:
    """Whether this computer stood still while it was watched for so many seconds."""
    if not stalls.measured:
        return Finding("note", "stalls", "not measured: that needs real-time priority, which `ulimit -r` forbids")
    if not stalls.starts:
        return Finding("ok", "stalls", f"none over {1000 * STALL:.0f} ms in {seconds:g} s on this computer")
    found = f"this computer stood still {len(stalls.starts)} times in {seconds:g} s"
    remedy = "a real robot would be damped, so control it from a physical computer that does not sleep"
    return Finding("warn", "stalls", f"{found}, for up to {1000 * max(stalls.lengths):.0f} ms; {remedy}")


def _check_node(name: str, survey: Survey) -> Iterator[Finding]:
    node = survey.nodes.get(name)
    if node is None:
        yield Finding("FAIL", name, "not heard; start it, or read its log for why it stopped")
    elif faults := json.loads(node.get("faults", "[]")):  # a driver's, of which its message has only the gravest
        for fault in faults:
            yield Finding(
                "warn" if fault["severity"] == "warn" else "FAIL", name, f"{fault['reason']}; {fault['remedy']}"
            )
    elif node["level"] == "OK":
        yield Finding("ok", name, node["message"])
    else:
        only_warns = name == "policy_node" and survey.status.get("severity") == "warn" and not survey.status["blocked"]
        harmless = node["level"] == "WARN" and (only_warns or name not in _NEEDED_NODES)
        yield Finding(
            "warn" if harmless else "FAIL", name, "; ".join(filter(None, [node["message"], node.get("remedy")]))
        )


def _check_rates(survey: Survey) -> Iterator[Finding]:
    for topic, rate in survey.rates.items():
        if topic == "joint_commands" and survey.status.get("dry_run") == "True":
            continue
        if not rate or (survey.control_rate and rate < _RATE_SHARE * survey.control_rate):
            yield Finding("FAIL", topic, f"{rate:.0f} Hz, which is too slow; {_SLOW_REMEDIES[topic]}")
        elif survey.control_rate:
            yield Finding("ok", topic, f"{rate:.0f} Hz")
        else:
            yield Finding("note", topic, f"{rate:.0f} Hz; without policy_node it is not known what is needed")


def _check_commanders(survey: Survey) -> Iterator[Finding]:
    for topic, nodes in survey.publishers.items():
        if len(nodes) > 1:
            text = f"{' and '.join(sorted(nodes))} all publish it; stop all but one"
            yield Finding("FAIL" if topic == "joint_commands" else "warn", topic, text)


def _check_agreement(survey: Survey) -> Iterator[Finding]:
    for name, node in sorted(survey.nodes.items()):
        if node.get("middleware", survey.middleware) != survey.middleware:
            text = f"{name} uses {node['middleware']}, so services will not answer; set RMW_IMPLEMENTATION alike"
            yield Finding("FAIL", "middleware", text)
    if not survey.clock_offsets:
        yield Finding("note", "clocks", "not measured: no node gave its time")
        return
    name, offset = max(survey.clock_offsets.items(), key=lambda item: abs(item[1]))
    if abs(offset) <= MAX_CLOCK_OFFSET:
        yield Finding("ok", "clocks", f"every node's is within {1000 * MAX_CLOCK_OFFSET:.0f} ms of this computer's")
    else:
        found = f"{name}'s is {abs(offset):.2f} s {'behind' if offset > 0 else 'ahead of'} this computer's"
        yield Finding("warn", "clocks", f"{found}, which upsets TF and stamped goals; run chrony on both")


def _check_motors(survey: Survey) -> Iterator[Finding]:
    driver = next((node for node in survey.nodes.values() if "faults" in node), {})
    if "highest_load" in driver:
        share = 100 * float(driver["highest_load"])
        text = f"at most {share:.0f} % of the estimated continuous torque, at {driver['most_loaded_motor']}"
        yield Finding("ok" if share <= 100 else "warn", "motor load", text)
    else:
        yield Finding("note", "motor load", "not measured: no driver reports it")
    if "hottest_motor_c" in driver:  # the driver's own faults judge it
        yield Finding("note", "motor heat", f"at most {driver['hottest_motor_c']} C, at {driver['hottest_motor']}")
    else:
        yield Finding("note", "motor heat", "not measured: no driver reports it")
