"""`bfm launch`: starts a launch file's nodes, and stops them cleanly."""

import signal
import time
from pathlib import Path
from typing import Annotated

import typer

from bfm_ros.cli.common import errors, require_ros
from bfm_ros.launching.launcher import Launch
from bfm_ros.nodes.main import BAD_SETUP, STOP_SIGNALS

_POLL = 0.05  # s


def launch(
    name: Annotated[str, typer.Argument(help="A launch file, such as sim, controller, g1, g1_standin or go2_dry_run.")],
    arguments: Annotated[list[str] | None, typer.Argument(help="Launch arguments, as name:=value.")] = None,
    model: Annotated[Path | None, typer.Option(help="The same as model:=DIR.")] = None,
) -> None:
    """Run a launch file, where `ros2 launch` is not installed."""
    signals: list[int] = []
    for number in STOP_SIGNALS:
        signal.signal(number, lambda number, _: signals.append(number))
    nodes = Launch(name, [*(arguments or []), *([f"model:={model}"] if model else [])])
    require_ros()

    failed = False
    with nodes:
        # A node that dies leaves the others up, because they are what keeps the robot safe without it.
        alive = dict(nodes.processes)
        while alive and not signals:
            time.sleep(_POLL)
            for node in [node for node, process in alive.items() if process.poll() is not None and not signals]:
                status = alive.pop(node).returncode
                failed |= status != 0
                errors.print(f"{node} exited with status {status}")
                if status == BAD_SETUP:
                    raise typer.Exit(BAD_SETUP)
    raise typer.Exit(int(failed))
