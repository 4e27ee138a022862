"""Watches a running graph from outside."""

import json
import time
from collections.abc import Iterator
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import String

from bfm_ros.client.connection import Connection
from bfm_ros.ros.base import LATCHED, SHARED_SENSOR

_WATCH = 4.0  # s, discovery included
_TOPICS = {
    "joint_states": (JointState, "start the driver, and check its namespace and the network"),
    "imu/data": (Imu, "start the driver, and check its namespace and the network"),
    "joint_commands": (JointState, "start policy_node, free a core for it, and check that a `clock` is running"),
}


def watch_diagnostics(client: Connection) -> dict[str, dict[str, Any]]:
    """A live mapping from each node in the client's namespace to its latest values, `level` and `message`."""
    nodes: dict[str, dict[str, Any]] = {}

    def on_diagnostics(array: DiagnosticArray) -> None:
        for status in array.status:
            namespace, slash, name = status.name.rpartition("/")
            if slash and (namespace or "/") == client.node.get_namespace():
                nodes[name] = {pair.key: pair.value for pair in status.values} | {
                    "level": status.level,
                    "message": status.message,
                }

    client.node.create_subscription(DiagnosticArray, "/diagnostics", on_diagnostics, 10)
    return nodes


def watch_arrivals(client: Connection, kind: type, topic: str) -> list[float]:
    """A live list of the times at which messages arrived."""
    times: list[float] = []
    client.node.create_subscription(kind, topic, lambda _: times.append(time.monotonic()), SHARED_SENSOR, raw=True)
    return times


def examine(client: Connection, required: bool) -> Iterator[tuple[str, str, str]]:
    """A verdict, a subject and a finding for each node and each topic of the control loop."""
    nodes = watch_diagnostics(client)
    info: dict[str, Any] = {}
    arrivals = {topic: watch_arrivals(client, kind, topic) for topic, (kind, _) in _TOPICS.items()}
    client.node.create_subscription(String, "bfm/model_info", lambda text: info.update(json.loads(text.data)), LATCHED)
    client.spin(_WATCH)
    if not nodes:
        remedy = "start them, or check --namespace, ROS_DOMAIN_ID and ROS_AUTOMATIC_DISCOVERY_RANGE"
        yield "FAIL" if required else "note", "nodes", f"none is running in {client.node.get_namespace()}; {remedy}"
        return
    for name in sorted({"task_node", "policy_node", *nodes}):
        found = nodes.get(name, {"level": None, "message": "not heard; start it, or read its log for why it stopped"})
        yield "ok" if found["level"] == DiagnosticStatus.OK else "FAIL", name, found["message"]
    needed = 0.9 * info.get("control_rate", 1)
    if nodes.get("policy_node", {}).get("dry_run") == "True":
        del arrivals["joint_commands"]
    for topic, times in arrivals.items():
        rate = (len(times) - 1) / (time.monotonic() - times[0]) if times else 0.0
        remedy = "" if rate >= needed else f", which is too slow; {_TOPICS[topic][1]}"
        yield "FAIL" if remedy else "ok", topic, f"{rate:.0f} Hz{remedy}"
