"""Measures a running graph from outside, while it infers one prompt after another."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist, Vector3
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from bfm_ros.arrays import Array
from bfm_ros.errors import ControlError
from bfm_ros.nodes.base import LATCHED
from bfm_ros.nodes.client import Client
from bfm_ros.nodes.prompts import GOAL, REWARD, VELOCITY

_PAUSE = 0.25  # s between one prompt running and the next
_IN_FLIGHT = 0.002  # s within which a command may have been computed before the task that it follows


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
    client.publisher(REWARD, String)
    client.publisher(GOAL, JointState)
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
    steering = _steer(client, arrivals, len(prompts))
    client.spin(1.1)  # for one more round of diagnostics
    return {
        "prompts": len(latencies),
        "prompt_to_running_median_ms": float(np.median(latencies)),
        "prompt_to_running_p95_ms": float(np.percentile(latencies, 95)),
        "cmd_vel_to_command_median_ms": float(np.median(steering)),
        "cmd_vel_to_command_p99_ms": float(np.percentile(steering, 99)),
        "command_rate_hz": float(1 / gaps.mean()),
        "longest_command_gap_ms": float(1000 * gaps.max()),
        "tick_p99_ms": float(nodes["policy_node"]["tick_p99_ms"]),
        **{f"{name}_peak_memory_mb": float(values["peak_memory_mb"]) for name, values in sorted(nodes.items())},
    }


def _steer(client: Client, commands: list[float], count: int) -> Array:
    """Sends a new velocity at 20 Hz. Returns the ms from each to the first joint command that follows its task."""
    offers: dict[str, float] = {}  # a task that is offered again keeps its first time
    client.node.create_subscription(String, "bfm/_task", lambda m: offers.setdefault(m.data, time.monotonic()), 10)
    publisher, sent = client.publisher(VELOCITY, Twist), []
    for index in range(count):
        start, known = time.monotonic(), len(offers)
        publisher.publish(Twist(linear=Vector3(x=0.2 + 0.5 * (index * 0.618 % 1))))
        client.spin(0.047)  # out of step with the control tick
        sent.append((start, known))
    client.spin(0.2)
    times = [*offers.values()]
    firsts = [times[known] + _IN_FLIGHT for _, known in sent]
    return 1000 * (np.array(commands)[np.searchsorted(commands, firsts)] - [start for start, _ in sent])
