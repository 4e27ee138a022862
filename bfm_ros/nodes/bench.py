"""Measures a running graph from outside, while it infers one prompt after another."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from bfm_ros.errors import ControlError
from bfm_ros.nodes.base import LATCHED
from bfm_ros.nodes.client import Client

_PAUSE = 0.25  # s between one prompt running and the next


def measure(client: Client, prompts: Sequence[str | dict[str, float]]) -> dict[str, Any]:
    """Sends each reward or goal, and times it from publishing to the status `running`."""
    modes: list[str] = []
    arrivals: list[float] = []
    nodes: dict[str, dict[str, str]] = {}

    def on_diagnostics(array: DiagnosticArray) -> None:
        for status in array.status:
            namespace, _, name = status.name.rpartition("/")
            if namespace == client.node.get_namespace():
                nodes[name] = {pair.key: pair.value for pair in status.values}

    client.node.create_subscription(String, "bfm/mode", lambda mode: modes.append(mode.data), LATCHED)
    client.node.create_subscription(DiagnosticArray, "/diagnostics", on_diagnostics, 10)
    client.node.create_subscription(JointState, "joint_commands", lambda _: arrivals.append(time.monotonic()), 10)
    client.wait(lambda: "active" in modes, "the robot did not become active")
    client.connect()
    arrivals.clear()

    latencies = []
    for prompt in prompts:
        start = time.monotonic()
        status = client.reward(prompt) if isinstance(prompt, str) else client.goal([*prompt], [*prompt.values()])
        if status["state"] != "running":
            raise ControlError(f"a prompt was {status['state']}, with the mode {modes[-1]}: {status['message']}")
        latencies.append(1000 * (time.monotonic() - start))
        client.spin(_PAUSE)
    gaps = np.diff(arrivals)
    client.spin(1.1)  # for one more round of diagnostics
    return {
        "prompts": len(latencies),
        "prompt_to_running_median_ms": float(np.median(latencies)),
        "prompt_to_running_p95_ms": float(np.percentile(latencies, 95)),
        "command_rate_hz": float(1 / gaps.mean()),
        "longest_command_gap_ms": float(1000 * gaps.max()),
        "tick_p99_ms": float(nodes["policy_node"]["tick_p99_ms"]),
        **{f"{name}_peak_memory_mb": float(values["peak_memory_mb"]) for name, values in sorted(nodes.items())},
    }
