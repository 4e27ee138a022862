"""False faults while nodes start and join, with one core kept busy.

By default the simulator runs on the steady clock here, so every watchdog does too, as on a robot.
"""

import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import numpy as np

from bfm_ros.bench.observer import Figures, Observer, fault_figures, observe
from bfm_ros.client.stalls import Stalls, watch_stalls
from bfm_ros.control.modes import Mode
from bfm_ros.errors import ConfigError

_REAL_TIME = "use_sim_time:=false"
_REPORTING = 0.5  # s from a stall's start within which the fault that it causes is heard
_WATCH = 0.5  # s for which a robot is watched once all its nodes are up


def measure_starts(arguments: Sequence[str], count: int, sim_time: bool = False) -> Figures:
    """Launches the simulation so many times, each until the robot balances and task_node takes prompts.

    With `sim_time`, the watchdogs follow the simulator's clock, as under `make sim`.
    """
    faults = []
    active = []  # s from each launch
    ready = []  # s
    with _busy_core(), watch_stalls() as stalls:
        for _ in range(count):
            with observe("sim", arguments if sim_time else [*arguments, _REAL_TIME]) as observer:
                observer.wait_mode(Mode.ACTIVE, Mode.FAULT)
                active.append(time.monotonic() - observer.began)
                _wait_for_task_node(observer)
                ready.append(time.monotonic() - observer.began)
                observer.client.spin(_WATCH)
                faults += observer.faults
    return {
        "starts": count,
        **fault_figures(faults),
        **stall_figures(stalls, [fault.time for fault in faults]),
        "launch_to_active_median_s": float(np.median(active)),
        "launch_to_ready_median_s": float(np.median(ready)),
    }


def measure_joins(arguments: Sequence[str], count: int) -> Figures:
    """Has so many new processes join the graph of a standing robot, read its state and commands, and leave."""
    with _busy_core(), watch_stalls() as stalls, observe("sim", [*arguments, _REAL_TIME]) as observer:
        _wait_for_task_node(observer)
        observer.wait_mode(Mode.ACTIVE, Mode.FAULT)
        observer.commands.clear()
        statuses = []
        for _ in range(count):
            observer.stand_up()
            statuses.append(_visit(observer))
        figures = observer.control_figures()
    return {
        "joins": statuses.count(0),
        "failed_joins": count - statuses.count(0),
        **figures,
        **stall_figures(stalls, [fault.time for fault in observer.faults]),
    }


def stall_figures(stalls: Stalls, faults: Sequence[float]) -> Figures:
    """How many stalls there were, and how many of the faults that were heard at these times came with one."""
    explained = [fault for fault in faults if any(0 <= fault - start <= _REPORTING for start in stalls.starts)]
    figures = {"stalls_over_50_ms": len(stalls.starts), "faults_in_stalls": len(explained)}
    return figures if stalls.measured else dict.fromkeys(figures, "not measured: it needs real-time priority")


def _wait_for_task_node(observer: Observer) -> None:
    topic = observer.client.node.resolve_topic_name("bfm/task_status")
    observer.client.wait(lambda: observer.client.node.count_publishers(topic), "task_node did not start")


def _visit(observer: Observer) -> int:
    """The visitor's exit status. One that hangs is killed, and so counts as failed."""
    command = [sys.executable, "-m", "bfm_ros.bench.visitor", observer.client.node.get_namespace()]
    with subprocess.Popen(command) as visitor:
        with suppress(ConfigError):
            observer.client.wait(lambda: visitor.poll() is not None, "a node that joined did not leave")
        visitor.kill()
    return visitor.returncode


@contextmanager
def _busy_core() -> Iterator[None]:
    spin_while_the_parent_lives = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"
    with subprocess.Popen([sys.executable, "-c", spin_while_the_parent_lives]) as spinner:
        try:
            yield
        finally:
            spinner.kill()
