"""task_node on a workstation and the rest on the robot: two network namespaces, joined by one link and nothing else."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from harness import BFM, PARAMETERS, end

SOURCED = {"ROS_DISTRO": "jazzy", "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}  # as setup.bash leaves them

# Prints the time and the robot's position, for as long as it runs.
WATCHER = """
from nav_msgs.msg import Odometry
from bfm_ros.client.connection import open_client
with open_client("", 1) as client:
    def at(message):
        stamp, position = message.header.stamp, message.pose.pose.position
        print(stamp.sec + stamp.nanosec / 1e9, position.x, position.z, flush=True)
    client.node.create_subscription(Odometry, "odom", at, 1)
    client.spin(600)
"""


class Host:
    """A new network namespace with its own /dev/shm, so that DDS has no way out but the link."""

    def __init__(self, stack):
        script = "ip link set lo up && mount -t tmpfs tmpfs /dev/shm && echo ready && exec sleep 600"
        self.stack = stack
        self.holder = subprocess.Popen(
            ["unshare", "-nm", "sh", "-c", script], stdout=subprocess.PIPE, preexec_fn=os.setpgrp
        )
        stack.callback(end, self.holder)
        if self.holder.stdout.readline() != b"ready\n":
            pytest.skip("making network namespaces needs root and iproute2")
        self.enter = ["nsenter", "--target", str(self.holder.pid), "--net", "--mount", f"--wd={os.getcwd()}"]

    def ip(self, command):
        subprocess.run([*self.enter, "ip", *command.split()], check=True)

    def spawn(self, *command, discovery="SUBNET", **options):
        environment = os.environ | SOURCED | {"BFM_DISCOVERY": discovery}
        process = subprocess.Popen([*self.enter, *map(str, command)], env=environment, preexec_fn=os.setpgrp, **options)
        self.stack.callback(end, process)
        return process


def wait_for_speed(log, vx):
    """Until the robot has moved upright at this speed for two seconds."""
    deadline, skip = time.monotonic() + 90, len(log.read_text().splitlines())
    while time.monotonic() < deadline:
        rows = [[float(word) for word in line.split()] for line in log.read_text().splitlines()[skip:-1][-100:]]
        if (
            len(rows) == 100
            and rows[-1][2] > 0.65  # the pelvis dips to 0.70 m in each step
            and abs((rows[-1][1] - rows[0][1]) / (rows[-1][0] - rows[0][0]) - vx) < 0.08
        ):
            return
        time.sleep(0.2)
    pytest.fail(f"the robot never moved at {vx} m/s")


def test_cutting_the_link_makes_the_robot_stand_and_a_command_crosses_it_only_on_request(tmp_path):
    log, params = tmp_path / "odometry", tmp_path / "params.yaml"
    params.write_text(PARAMETERS)
    with ExitStack() as stack:
        robot, workstation = Host(stack), Host(stack)
        robot.ip(f"link add wire type veth peer name wire netns {workstation.holder.pid}")
        for number, host in enumerate((robot, workstation), 1):
            host.ip(f"address add 10.213.0.{number}/30 dev wire")
            host.ip("link set wire up")
        robot.spawn(*BFM, "launch", "sim", "task_node:=false", "discovery:=SUBNET", f"params_file:={params}")
        robot.spawn(sys.executable, "-c", WATCHER, stdout=stack.enter_context(log.open("w")))
        workstation.spawn(*BFM, "launch", "controller", "policy_node:=false", "task:=walk(0.5)")
        wait_for_speed(log, 0.5)

        unasked = workstation.spawn(*BFM, "call", "bfm/damp", "--timeout", 4, discovery="", stderr=subprocess.PIPE)
        assert b"BFM_DISCOVERY=SUBNET" in unasked.communicate(timeout=90)[1]
        wait_for_speed(log, 0.5)

        workstation.ip("link set wire down")
        wait_for_speed(log, 0)
        workstation.ip("link set wire up")
        wait_for_speed(log, 0)
        assert workstation.spawn(*BFM, "send", "walk(0.3)", "--timeout", 60).wait(90) == 0
        wait_for_speed(log, 0.3)
