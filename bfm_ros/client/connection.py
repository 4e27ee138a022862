"""A node that prompts a robot over the typed topics, as other people's nodes do. Benchmarks and checks use it."""

import array
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point, PoseStamped, Quaternion, Twist, TwistStamped, Vector3
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import JointState
from std_msgs.msg import Float32MultiArray, Header, String
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from bfm_ros.arrays import Array
from bfm_ros.client.graph import Peer, open_node
from bfm_ros.errors import ConfigError, PromptError
from bfm_ros.ros import codecs
from bfm_ros.ros.parameters import TaskParameters

STATUSES = QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL)  # deep enough for a flood's

_HISTORY_WAIT = 0.3  # s for the latched statuses of earlier prompts to arrive
_DRIVE_PERIOD = 0.05  # s

Status = dict[str, str]


class Connection(Peer):
    """Each prompt's method returns the values of its first status, with the `level` and the `message`.

    These topics carry no tag, so it knows a status by its prompt. Programs should use `Client`.
    """

    def __init__(self, node: Node, timeout: float) -> None:
        super().__init__(node, timeout)
        self.statuses: list[Status] = []
        self._publishers: dict[str, Publisher] = {}
        self._codecs = {codec.topic: codec for codec in codecs.codecs(TaskParameters())}
        node.create_subscription(DiagnosticStatus, "bfm/task_status", self._on_status, STATUSES)

    def reward(self, text: str) -> Status:
        """Publishes on bfm/reward."""
        return self.send(codecs.REWARD, String(data=text))

    def utility(self, text: str) -> Status:
        """Publishes on bfm/utility."""
        return self.send(codecs.UTILITY, String(data=text))

    def labels(self, labels: Array) -> Status:
        """Publishes on bfm/reward_labels."""
        return self.send(codecs.LABELS, Float32MultiArray(data=array.array("f", labels.astype(np.float32).tobytes())))

    def goal(self, names: Sequence[str], angles: Sequence[float]) -> Status:
        """Publishes on bfm/goal_joints."""
        return self.send(codecs.GOAL, JointState(name=list(names), position=array.array("d", angles)))

    def goal_pose(self, x: float, y: float, yaw: float, frame: str = "base_link") -> Status:
        """Publishes on goal_pose."""
        message = PoseStamped(header=Header(frame_id=frame))
        message.pose.position = Point(x=float(x), y=float(y))
        message.pose.orientation = Quaternion(z=float(np.sin(yaw / 2)), w=float(np.cos(yaw / 2)))
        return self.send(codecs.PLACE, message)

    def motion(self, names: Sequence[str], times: Sequence[float], positions: Sequence[Sequence[float]]) -> Status:
        """Publishes on bfm/motion."""
        message = JointTrajectory(joint_names=list(names))
        for time_from_start, angles in zip(times, positions, strict=True):
            if not abs(time_from_start) < 2**31:
                raise PromptError(f"a time_from_start of {time_from_start:g} s does not fit a message")
            stamp = Duration(nanoseconds=round(time_from_start * 1e9)).to_msg()
            message.points.append(JointTrajectoryPoint(positions=array.array("d", angles), time_from_start=stamp))
        return self.send(codecs.MOTION, message)

    def cmd_vel(self, vx: float, vy: float, wz: float, seconds: float = 3.0) -> Status:
        """Goes on publishing at 20 Hz for `seconds`, in the type that task_node takes."""
        topic = self.node.resolve_topic_name(codecs.VELOCITY)
        listeners = self.wait(
            lambda: [
                info for info in self.node.get_subscriptions_info_by_topic(topic) if info.node_name == "task_node"
            ],
            f"no task_node listens on {topic}",
        )
        twist = Twist(linear=Vector3(x=float(vx), y=float(vy)), angular=Vector3(z=float(wz)))
        message = TwistStamped(twist=twist) if listeners[0].topic_type.endswith("Stamped") else twist
        publisher = self.publisher(codecs.VELOCITY, type(message))
        seen = len(self.statuses)
        timer = self.node.create_timer(_DRIVE_PERIOD, lambda: publisher.publish(message))
        status = self.wait(lambda: self._answer(codecs.VELOCITY, seen), "task_node did not answer")
        self.spin(0 if status["state"] == "refused" else seconds)
        self.node.destroy_timer(timer)
        return status

    def send(self, topic: str, message: Any) -> Status:
        """Publishes a message on a prompt topic."""
        codec = self._codecs[topic]
        try:
            prompt = codec.decode(message).describe()
        except PromptError:
            prompt = codec.describe(message)
        publisher = self.publisher(topic, type(message))
        seen = len(self.statuses)
        publisher.publish(message)
        return self.wait(lambda: self._answer(prompt, seen), "task_node did not answer")

    def outcome(self, status: Status) -> Status:
        """Waits, for as long as task_node is there, for the status that ends the task."""
        while self._task_node_found():
            for later in self.statuses:
                if later["id"] == status["id"] and later["state"] not in ("queued", "running"):
                    return later
            self.spin(0.05)
        raise ConfigError("task_node has gone")

    def publisher(self, topic: str, kind: type) -> Publisher:
        """A publisher that task_node hears."""
        if topic not in self._publishers:
            publisher = self._publishers[topic] = self.node.create_publisher(kind, topic, 100)
            self.wait(
                lambda: self._task_node_found() and publisher.get_subscription_count(),
                f"no task_node was found in the namespace {self.node.get_namespace()}",
            )
            self.spin(_HISTORY_WAIT)
        return self._publishers[topic]

    def _task_node_found(self) -> bool:
        return self.node.count_publishers(self.node.resolve_topic_name("bfm/task_status")) > 0

    def _answer(self, prompt: str, seen: int) -> Status | None:
        """The first status of a new task with this prompt, after the first `seen` statuses."""
        known = {status["id"] for status in self.statuses[:seen]}
        return next((s for s in self.statuses[seen:] if s["prompt"] == prompt and s["id"] not in known), None)

    def _on_status(self, status: DiagnosticStatus) -> None:
        level = {DiagnosticStatus.OK: "OK", DiagnosticStatus.WARN: "WARN"}.get(status.level, "ERROR")
        self.statuses.append(
            {pair.key: pair.value for pair in status.values} | {"level": level, "message": status.message}
        )


@contextmanager
def open_client(namespace: str, timeout: float) -> Iterator[Connection]:
    """A connection with a node of its own."""
    with open_node(namespace) as node, closing(Connection(node, timeout)) as connection:
        yield connection
