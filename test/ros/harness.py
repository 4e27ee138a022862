"""Real nodes in their own processes, watched over DDS."""

import os
import signal
import subprocess
import sys
import uuid
from collections import defaultdict, deque
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from nav_msgs.msg import Odometry
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from bfm_ros.client.connection import open_client
from bfm_ros.ros.base import LATCHED, SENSOR

BFM = [sys.executable, "-m", "bfm_ros.cli.main"]

# A busy test machine must not trip the watchdogs. It is saved as Windows does, with integers for floats.
PARAMETERS = """/**:
  ros__parameters:
    listen_time: 0.5
    ramp_time: 0.3
    command_timeout: 1
    state_timeout: 1
""".replace("\n", "\r\n")


def end(process):
    """Ends a process that leads its own group, and all that it started."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class Heard(deque):
    """A topic's latest messages. Reading one waits for the first, because this node may be discovered late."""

    def __init__(self, graph, topic):
        super().__init__(maxlen=2000)
        self.graph, self.topic = graph, topic

    def __getitem__(self, index):
        self.graph.wait(self.__len__, f"a message on {self.topic}")
        return super().__getitem__(index)


class Graph:
    def __init__(self, client, folder):
        self.client, self.node, self.folder = client, client.node, folder
        self.namespace, self.processes = client.node.get_namespace(), []
        self.params = folder / "params.yaml"
        self.params.write_bytes(PARAMETERS.encode("utf-8-sig"))
        self.modes = self.record(String, "bfm/mode", LATCHED)
        self.commands = self.record(JointState, "joint_commands", 10)
        self.joints = self.record(JointState, "joint_states", SENSOR)
        self.odometry = self.record(Odometry, "odom", SENSOR)
        self.statuses = self.record(DiagnosticStatus, "bfm/status", LATCHED)
        self.driver = self.record(DiagnosticStatus, "driver/status", SENSOR)

    def record(self, kind, topic, qos):
        messages = Heard(self, topic)
        self.node.create_subscription(kind, topic, lambda message: messages.append(message), qos)
        return messages

    def publisher(self, kind, topic, listeners=1):
        publisher = self.node.create_publisher(kind, topic, 10)
        self.wait(lambda: publisher.get_subscription_count() >= listeners, f"listeners on {topic}")
        return publisher

    def spawn(self, command):
        """In a group of its own. Linux shares the cores equally between sessions, whatever their niceness."""
        with (self.folder / "log").open("ab") as log:
            self.processes.append(subprocess.Popen(command, stdout=log, stderr=log, preexec_fn=os.setpgrp))
        return self.processes[-1]

    def launch(self, name, *arguments):
        defaults = [f"namespace:={self.namespace}", f"params_file:={self.params}", "recorder:=false"]
        return self.spawn([*BFM, "launch", name, *defaults, *arguments])

    def start(self, name, **parameters):
        command = [sys.executable, "-m", "bfm_ros.nodes.main", name, "--ros-args", "--params-file", str(self.params)]
        command += ["-r", f"__ns:={self.namespace}", "-r", "/clock:=clock"]
        return self.spawn(command + [word for key, value in parameters.items() for word in ("-p", f"{key}:={value}")])

    def child(self, name):
        """The process id of a node that the latest launch started."""
        launch = self.processes[-1].pid
        children = Path(f"/proc/{launch}/task/{launch}/children").read_text().split()
        return next(int(pid) for pid in children if name in Path(f"/proc/{pid}/cmdline").read_text().split("\0"))

    def bfm(self, *arguments):
        """Runs a command that talks to the nodes, while this client goes on listening."""
        command = [*BFM, *map(str, arguments), "--namespace", self.namespace]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
            try:
                self.wait(lambda: process.poll() is not None, "the command to end")
            finally:
                process.kill()
            return process.returncode, process.stdout.read()

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def mode(self):
        return self.modes[-1].data if self.modes else None

    @property
    def status(self):
        """The values of the latest bfm/status, with its message."""
        if not self.statuses:
            return defaultdict(str)
        return {pair.key: pair.value for pair in self.statuses[-1].values} | {"message": self.statuses[-1].message}

    @property
    def time(self):
        stamp = self.joints[-1].header.stamp
        return stamp.sec + stamp.nanosec / 1e9

    @property
    def height(self):
        return self.odometry[-1].pose.pose.position.z

    def joint(self, name):
        return self.joints[-1].position[list(self.joints[-1].name).index(name)]

    def velocity(self):
        """vx, vy and the yaw rate, averaged over the latest two strides."""
        twists = [message.twist.twist for message in list(self.odometry)[-64:]]
        return np.mean([(twist.linear.x, twist.linear.y, twist.angular.z) for twist in twists] or [[np.nan] * 3], 0)

    def states(self, task):
        """Its states so far. `running` is repeated with each score, and counts once."""
        states = [status["state"] for status in self.client.statuses if status["id"] == task["id"]]
        return [state for state, _ in groupby(states)]

    def call(self, service):
        success, message = self.client.call(service)
        assert success, message

    def wait(self, condition, what):
        return self.client.wait(condition, f"did not see {what}")

    def wait_mode(self, mode):
        self.wait(lambda: self.mode == mode, f"the mode {mode}")

    def wait_velocity(self, vx=0.0, vy=0.0, wz=0.0, tolerance=0.1):
        self.odometry.clear()
        self.wait(
            lambda: len(self.odometry) >= 64 and np.allclose(self.velocity(), (vx, vy, wz), atol=tolerance),
            f"the velocity {vx, vy, wz}",
        )
        assert self.height > 0.45

    def wait_standing(self):
        self.wait_velocity(tolerance=0.02)
        assert self.mode == "active"


@contextmanager
def open_graph(folder):
    with open_client(f"test_{uuid.uuid4().hex[:8]}", timeout=60) as client:
        graph = Graph(client, folder)
        try:
            yield graph
        finally:
            for process in graph.processes:
                end(process)
            if graph.processes:
                print(graph.log)
