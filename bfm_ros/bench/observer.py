"""A launch under measurement, as another node sees it."""

import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import JointState

from bfm_ros.client.connection import Connection, open_client
from bfm_ros.client.health import watch_arrivals, watch_diagnostics
from bfm_ros.control.modes import Mode
from bfm_ros.errors import ConfigError
from bfm_ros.launching.launcher import Launch
from bfm_ros.nodes.main import BAD_SETUP
from bfm_ros.ros.base import STATUS

Figures = dict[str, Any]

TIMEOUT = 90.0  # s for anything that a benchmark waits for

_DIAGNOSTICS_PERIOD = 1.1  # s within which every node has reported
_RETRY = 0.1  # s between calls of a service that refuses
_LONG_GAP = 0.04  # s between two commands


class HeardFault(NamedTuple):
    """A fault that bfm/status reported."""

    time: float  # s on `time.monotonic`, when it was heard
    reason: str


class Observer:
    """Follows the status, the diagnostics and the arrival of commands. Times are on `time.monotonic`."""

    def __init__(self, client: Connection, launch: Launch) -> None:
        self.client = client
        self.launch = launch
        self.began = time.monotonic()
        self.status: dict[str, str] = {}  # the values of the latest bfm/status
        self.faults: list[HeardFault] = []
        self.nodes = watch_diagnostics(client)
        self.commands = watch_arrivals(client, JointState, "joint_commands")
        client.node.create_subscription(DiagnosticStatus, "bfm/status", self._on_status, STATUS)
        client.node.create_timer(_DIAGNOSTICS_PERIOD, self._check_processes)

    @property
    def mode(self) -> str:
        """policy_node's, or an empty string before it is heard."""
        return self.status.get("mode", "")

    def wait_mode(self, *modes: Mode) -> None:
        """Waits for any of them."""
        self.client.wait(lambda: self.mode in modes, f"the mode did not become {' or '.join(modes)}")

    def insist(self, service: str) -> None:
        """Calls a service until it succeeds."""

        def succeeds() -> bool:
            self.client.spin(_RETRY)
            return self.client.call(service)[0]

        self.client.wait(succeeds, f"{service} did not succeed")

    def stand_up(self) -> None:
        """Brings a simulated robot to the mode `active` from any other, as an operator would."""
        if self.mode in (Mode.DAMPING, Mode.FAULT):
            self.insist("sim/reset")
        next_service = {Mode.FAULT.value: "bfm/reset", Mode.DAMPING.value: "bfm/arm", Mode.HOLDING.value: "bfm/start"}

        def active() -> bool:
            if self.mode in next_service:
                self.client.call(next_service[self.mode])
                self.client.spin(_RETRY)
            return self.mode == Mode.ACTIVE

        self.client.wait(active, "the robot did not become active")

    def control_figures(self) -> Figures:
        """How regularly commands have come since `commands` was cleared, and every fault so far."""
        self.client.spin(_DIAGNOSTICS_PERIOD)
        gaps = np.diff(self.commands)
        return {
            "command_rate_hz": float(1 / gaps.mean()),
            "gaps_over_40_ms_percent": float(100 * (gaps > _LONG_GAP).mean()),
            "longest_command_gap_ms": float(1000 * gaps.max()),
            **fault_figures(self.faults),
            "tick_p99_ms": float(self.nodes["policy_node"]["tick_p99_ms"]),
            "realtime_priority": self.nodes["policy_node"]["realtime"] == "True",
        }

    def memory(self, key: str = "peak_memory_mb") -> dict[str, float]:
        """That value of each node's diagnostics, in MB."""
        return {f"{name}_{key}": float(values[key]) for name, values in sorted(self.nodes.items())}

    def _check_processes(self) -> None:
        for name, process in self.launch.processes.items():
            if process.poll() == BAD_SETUP:
                raise ConfigError(f"{name} could not start")

    def _on_status(self, status: DiagnosticStatus) -> None:
        before = self.mode
        self.status = {pair.key: pair.value for pair in status.values} | {"message": status.message}
        if self.mode == Mode.FAULT and before != Mode.FAULT:
            self.faults.append(HeardFault(time.monotonic(), status.message))


def fault_figures(faults: Sequence[HeardFault]) -> Figures:
    """How many faults there were, and why."""
    reasons = dict.fromkeys(fault.reason for fault in faults)
    return {"faults": len(faults), "fault_reasons": "; ".join(reasons)}


@contextmanager
def observe(name: str, arguments: Sequence[str]) -> Iterator[Observer]:
    """Runs a launch file in a namespace of its own."""
    namespace = f"bench_{uuid.uuid4().hex[:8]}"
    launch = Launch(name, [f"namespace:={namespace}", *arguments], quiet=True)
    with open_client(namespace, TIMEOUT) as client:
        observer = Observer(client, launch)
        with launch:
            yield observer
