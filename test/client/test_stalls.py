"""The probe for stalls of the computer."""

import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from bfm_ros.client.stalls import Stalls, watch_stalls

WATCH = "from bfm_ros.client.stalls import watch_stalls\nwith watch_stalls() as stalls: pass\nprint(stalls.measured)"


def test_a_stall_explains_only_a_fault_that_follows_it_closely():
    stall_figures = pytest.importorskip("bfm_ros.bench.starts", reason="ROS 2 is not installed").stall_figures
    figures = stall_figures(Stalls(True, [10.0, 10.05, 20.0]), faults=[9.9, 10.2, 15.0, 21.0])
    assert figures == {"stalls_over_50_ms": 3, "faults_in_stalls": 1}
    assert all("not measured" in figure for figure in stall_figures(Stalls(), faults=[1.0]).values())


def test_a_time_in_which_the_probes_did_not_run_is_seen():
    children = Path(f"/proc/self/task/{os.getpid()}/children")
    others = set(children.read_text().split())
    with watch_stalls() as stalls:
        if not stalls.measured:
            pytest.skip("real-time priority is not permitted")
        (probe,) = map(int, set(children.read_text().split()) - others)
        for number in (signal.SIGCONT, signal.SIGSTOP, signal.SIGCONT):
            os.kill(probe, number)
            time.sleep(0.3)
    assert max(stalls.lengths) > 0.25


def test_without_real_time_priority_it_says_that_it_has_not_measured():
    def forbid():
        resource.setrlimit(resource.RLIMIT_RTPRIO, (0, 0))

    unprivileged = ["setpriv", "--bounding-set=-sys_nice"] if os.geteuid() == 0 else []
    assert subprocess.check_output([*unprivileged, sys.executable, "-c", WATCH], preexec_fn=forbid) == b"False\n"
