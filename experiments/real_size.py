"""Import time, memory and tick latency for the published models at their real sizes, with random weights."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from checkpoints import write_bfm_zero, write_character, write_metamotivo

BFM = [sys.executable, "-m", "bfm_ros.cli.main"]


def measure(kind: str, source: Path, out: Path, *flags: str | Path) -> dict:
    start, process = time.monotonic(), subprocess.Popen([*BFM, "import", kind, source, out, *flags], stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"importing {kind} failed")
    imported = {"import_s": time.monotonic() - start, "import_peak_memory_mb": usage.ru_maxrss * 1024 / 1e6}
    return imported | json.loads(subprocess.check_output([*BFM, "bench", "--model", out, "--prompts", "30", "--json"]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        robot = write_character(scratch / "robot.xml")
        for kind, source, flags in (
            ("metamotivo", write_metamotivo(scratch / "s", rows=500_000), ["--mjcf", robot]),
            ("bfm-zero", write_bfm_zero(scratch / "zero"), []),
        ):
            print(kind, json.dumps(measure(kind, source, scratch / kind, *flags), indent=1), flush=True)
