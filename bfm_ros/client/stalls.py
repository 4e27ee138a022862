"""Times at which a core ran nothing of this system's, as when a virtual machine's host takes it away.

A watchdog is right to trip then. A probe on each core has the highest real-time priority that is permitted, so no
ordinary process can delay it. Where none is permitted, a stall cannot be told from a busy core, and is not measured.
"""

import os
import resource
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

STALL = 0.05  # s; shorter ones trip no watchdog

_PERIOD = 0.005  # s between a probe's readings of the clock


@dataclass
class Stalls:
    """What the probes saw. Unless they have `measured`, empty lists mean nothing."""

    measured: bool = False
    starts: list[float] = field(default_factory=list)  # s on `time.monotonic`
    lengths: list[float] = field(default_factory=list)  # s


@contextmanager
def watch_stalls() -> Iterator[Stalls]:
    """Probes every core while the block runs. The result is filled in once it has ended."""
    stalls = Stalls()
    with subprocess.Popen([sys.executable, "-m", __name__], stdout=subprocess.PIPE, text=True) as probe:
        assert probe.stdout
        try:
            stalls.measured = bool(probe.stdout.readline())
            yield stalls
        finally:
            probe.kill()
        for start, length in sorted(tuple(map(float, line.split())) for line in probe.stdout):
            if not stalls.starts or start > stalls.starts[-1] + stalls.lengths[-1]:  # else another core saw the same
                stalls.starts.append(start)
                stalls.lengths.append(length)


def _raise_priority() -> bool:
    for priority in (os.sched_get_priority_max(os.SCHED_FIFO), resource.getrlimit(resource.RLIMIT_RTPRIO)[0]):
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(priority))
            return True
    return False


def _probe(core: int, parent: int) -> None:
    os.sched_setaffinity(0, {core})
    before = time.monotonic()
    while os.getppid() == parent:
        time.sleep(_PERIOD)
        now = time.monotonic()
        if now - before > STALL:
            os.write(sys.stdout.fileno(), f"{before} {now - before}\n".encode())
        before = now


if __name__ == "__main__" and _raise_priority():
    print("measuring", flush=True)
    for each in os.sched_getaffinity(0):
        threading.Thread(target=_probe, args=(each, os.getppid())).start()
