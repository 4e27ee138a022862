"""Import time, memory and tick latency for the published models at their real sizes, with random weights.

python experiments/real_size.py [metamotivo] [bfm-zero]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from checkpoints import write_bfm_zero, write_character, write_metamotivo


def bfm(*arguments: str | Path) -> None:
    """Runs a command, and prints its time and its own process's peak memory."""
    start, process = time.monotonic(), subprocess.Popen([sys.executable, "-m", "bfm_ros.cli.main", *arguments])
    _, status, usage = os.wait4(process.pid, 0)
    took, memory = time.monotonic() - start, usage.ru_maxrss * 1024 / 1e6
    print(f"bfm {arguments[0]} {'failed' if status else 'ran'}: {took:.0f} s, {memory:.0f} MB", flush=True)
    if status:
        raise SystemExit(1)


if __name__ == "__main__":
    for kind in sys.argv[1:] or ("metamotivo", "bfm-zero"):
        with tempfile.TemporaryDirectory() as folder:
            source, out, robot = (Path(folder, name) for name in ("source", "bundle", "robot.xml"))
            if kind == "metamotivo":
                bfm("import", kind, write_metamotivo(source, rows=500_000), out, "--mjcf", write_character(robot))
            else:
                bfm("import", kind, write_bfm_zero(source), out)
            bfm("doctor", "--model", out)  # it times the policy, and fails if that cannot hold its rate
            bfm("bench", "--model", out, "--prompts", "30")
