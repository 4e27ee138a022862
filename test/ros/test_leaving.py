import signal
import subprocess
import sys
import time

from std_msgs.msg import String

from bfm_ros.client.graph import open_node
from bfm_ros.ros.leaving import or_be_killed, wait_for_discovery


def test_a_node_waits_while_it_learns_of_more_and_then_leaves(monkeypatch):
    unannounced = ["c", "b", "a"]

    def discover(_):
        if unannounced:
            node.create_publisher(String, unannounced.pop(), 1)

    with open_node("leaving") as node, monkeypatch.context() as patch:
        patch.setattr(time, "sleep", discover)
        wait_for_discovery(node)
        assert not unannounced


def test_a_process_that_hangs_as_it_leaves_is_ended():
    program = "from bfm_ros.ros.leaving import or_be_killed\nwith or_be_killed(1):\n    while True: pass"
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == -signal.SIGALRM


def test_one_that_leaves_in_time_keeps_no_alarm():
    with or_be_killed(60):
        assert signal.getitimer(signal.ITIMER_REAL)[0] > 0
    assert signal.getitimer(signal.ITIMER_REAL)[0] == 0
