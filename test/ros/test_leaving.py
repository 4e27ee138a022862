import signal
import subprocess
import sys
import time

import pytest
import rclpy
from std_msgs.msg import String

from bfm_ros.client.graph import open_node
from bfm_ros.ros.leaving import may_hang, or_be_killed, wait_for_discovery


def test_a_node_waits_while_it_learns_of_more_and_then_leaves(monkeypatch):
    unannounced = ["c", "b", "a"]

    def discover(_):
        if unannounced:
            node.create_publisher(String, unannounced.pop(), 1)

    with open_node("leaving") as node, monkeypatch.context() as patch:
        patch.setattr(time, "sleep", discover)
        wait_for_discovery(node, time.monotonic())
        assert not unannounced


def test_a_process_that_hangs_as_it_leaves_is_ended():
    program = "from bfm_ros.ros.leaving import may_hang, or_be_killed\nwith or_be_killed(1):\n    while True: pass"
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == -signal.SIGALRM


def test_one_that_leaves_in_time_keeps_no_alarm():
    with or_be_killed(60):
        assert signal.getitimer(signal.ITIMER_REAL)[0] > 0
    assert signal.getitimer(signal.ITIMER_REAL)[0] == 0


@pytest.mark.parametrize(
    ("version", "middleware", "hangs"),
    [("3.2.3", "rmw_fastrtps_cpp", True), ("3.2.3", "rmw_cyclonedds_cpp", False), (None, "rmw_fastrtps_cpp", False)],
)
def test_only_the_faulty_wheel_takes_precautions(tmp_path, monkeypatch, version, middleware, hangs):
    if version:
        (folder := tmp_path / f"ros_fastdds-{version}.dist-info").mkdir()
        (folder / "METADATA").write_text(f"Name: ros-fastdds\nVersion: {version}\n")
    may_hang()  # so that all that it needs is imported
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    monkeypatch.setattr(rclpy, "get_rmw_implementation_identifier", lambda: middleware)
    assert may_hang() == hangs
