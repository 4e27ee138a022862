"""Watches a running graph from outside."""

import json
import os
import time
from collections.abc import Iterator
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import String

from bfm_ros.client import findings
from bfm_ros.client.connection import Connection
from bfm_ros.client.findings import LOOP_TOPICS, Finding, Survey
from bfm_ros.client.stalls import watch_stalls
from bfm_ros.control.readings import IMU
from bfm_ros.ros.base import LATCHED, SHARED_SENSOR, endpoint_name

_WATCH = 4.0  # s, discovery included
_LEVELS = {DiagnosticStatus.OK: "OK", DiagnosticStatus.WARN: "WARN"}
_SINGLE_SOURCE_TOPICS = ("joint_commands", "cmd_vel", "odom")  # each should have one publisher


def watch_diagnostics(client: Connection) -> dict[str, dict[str, Any]]:
    """A live mapping from each node in the client's namespace to its latest values, `level` and `message`."""
    nodes: dict[str, dict[str, Any]] = {}

    def on_diagnostics(array: DiagnosticArray) -> None:
        for status in array.status:
            namespace, slash, name = status.name.rpartition("/")
            if slash and (namespace or "/") == client.node.get_namespace():
                level = _LEVELS.get(status.level, "ERROR")
                nodes[name] = _values(status) | {"level": level, "message": status.message}

    client.node.create_subscription(DiagnosticArray, "/diagnostics", on_diagnostics, 10)
    return nodes


def watch_arrivals(client: Connection, kind: type, topic: str) -> list[float]:
    """A live list of the times at which messages arrived."""
    times: list[float] = []
    client.node.create_subscription(kind, topic, lambda _: times.append(time.monotonic()), SHARED_SENSOR, raw=True)
    return times


def examine(client: Connection, required: bool) -> Iterator[Finding]:
    """Watches the graph and this computer for a few seconds. If nodes are `required`, their absence fails."""
    with watch_stalls() as stalls:
        survey = _survey(client)
    bridge = survey.nodes.get("unitree_bridge", {})
    is_deaf = (
        not any(name.endswith("_standin") for name in survey.nodes) and float(bridge.get("lowstate_hz", "nan")) == 0
    )
    yield from findings.check_network(os.environ, survey.middleware, has_bridge=is_deaf)
    yield findings.check_stalls(stalls, _WATCH)
    if survey.nodes:
        yield from findings.check_graph(survey)
    else:
        other_domains = findings.local_domains() - {client.node.context.get_domain_id()}
        yield findings.explain_absence(survey, other_domains, required)


def _survey(client: Connection) -> Survey:
    node = client.node
    survey = Survey(node.get_namespace(), rclpy.get_rmw_implementation_identifier(), watch_diagnostics(client))

    def on_diagnostics(array: DiagnosticArray) -> None:
        for status in array.status:
            namespace, _, name = status.name.rpartition("/")
            if (namespace or "/") != survey.namespace:
                if name == "policy_node":
                    survey.other_namespaces.add(namespace or "/")
            elif sent := _values(status).get("wall_time"):
                offset = time.time() - float(sent)  # with the message's delay, so the least is the best
                survey.clock_offsets[name] = min(offset, survey.clock_offsets.get(name, offset))

    def on_model(text: String) -> None:
        survey.control_rate = json.loads(text.data).get("control_rate")

    arrivals = {topic: watch_arrivals(client, Imu if topic == IMU else JointState, topic) for topic in LOOP_TOPICS}
    node.create_subscription(DiagnosticArray, "/diagnostics", on_diagnostics, 10)
    node.create_subscription(DiagnosticStatus, "bfm/status", lambda got: survey.status.update(_values(got)), LATCHED)
    node.create_subscription(String, "bfm/model_info", on_model, LATCHED)
    client.spin(_WATCH)
    for topic, times in arrivals.items():
        survey.rates[topic] = (len(times) - 1) / (time.monotonic() - times[0]) if times else 0.0
    for topic in _SINGLE_SOURCE_TOPICS:
        endpoints = node.get_publishers_info_by_topic(node.resolve_topic_name(topic))
        survey.publishers[topic] = list(map(endpoint_name, endpoints))
    return survey


def _values(status: DiagnosticStatus) -> dict[str, str]:
    return {pair.key: pair.value for pair in status.values}
