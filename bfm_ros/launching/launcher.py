"""Running a launch file's nodes, where `ros2 launch` is not installed."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence

from bfm_ros.errors import ConfigError, suggest
from bfm_ros.files import share_dir
from bfm_ros.launching.launch_file import read_launch_file

_GRACE = 10.0  # s that a node has to stop before it is killed
_SUFFIX = ".launch.xml"


class Launch:
    """The launch file of this name, with `arguments` written as name:=value. Its nodes run inside a `with`."""

    def __init__(self, name: str, arguments: Sequence[str], quiet: bool = False) -> None:
        files = {path.name.removesuffix(_SUFFIX): path for path in (share_dir() / "launch").glob(f"*{_SUFFIX}")}
        name = name.removesuffix(_SUFFIX)
        if name not in files:
            raise ConfigError(f"unknown launch file '{name}'. {suggest(name, files)}")
        if bad := [argument for argument in arguments if ":=" not in argument]:
            raise ConfigError(f"a launch argument is written name:=value, not '{bad[0]}'")
        nodes = read_launch_file(files[name], dict(argument.split(":=", 1) for argument in arguments))
        self.processes: dict[str, subprocess.Popen[bytes]] = {}  # by executable
        self._nodes = {node.executable: node for node in nodes}
        self._quiet = quiet

    def __enter__(self) -> "Launch":
        try:
            for name in self._nodes:
                self.start(name)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes.values():
            process.terminate()
        deadline = time.monotonic() + _GRACE
        for process in self.processes.values():
            _reap(process, max(0.0, deadline - time.monotonic()))

    def start(self, name: str) -> None:
        """Starts one of the nodes."""
        node = self._nodes[name]
        command = [sys.executable, "-m", "bfm_ros.nodes.main", name, *node.arguments]
        if self._quiet:
            command += ["--log-level", "warn"]
        self.processes[name] = subprocess.Popen(command, env=os.environ | node.environment)

    def stop(self, name: str, number: signal.Signals) -> None:
        """Ends one of the nodes with this signal."""
        self.processes[name].send_signal(number)
        _reap(self.processes[name], _GRACE)


def _reap(process: subprocess.Popen[bytes], seconds: float) -> None:
    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
