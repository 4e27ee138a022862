"""Publishing where the robot is, in the frames of REP 105: `odom` to `base_link`."""

import math
from collections import deque
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Transform, TransformStamped
from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message, serialize_message
from std_msgs.msg import Header

from bfm_ros.errors import PromptError
from bfm_ros.prompts.scene import Frame
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.odometry import LegOdometry, placed
from bfm_ros.robot.place import Place, place_of
from bfm_ros.robot.state import States
from bfm_ros.ros.base import LATEST, SHARED_SENSOR, BfmNode, Inbox, quaternion, vector
from bfm_ros.ros.codecs import place_of_pose

TOPIC = "odom"
LEG_TOPIC = "bfm/leg_odom"
TAKEOVER_TIME = 1.0  # s without another's odometry. By then task_node has failed any task that relied on that

_ORIGIN = Place(0.0, 0.0, 0.0)
_CDR_HEADER = 4  # bytes


def odometry_message(state: States, stamp: Time) -> Odometry:
    """The pose of one state's base in `odom`, and its twist in its own frame."""
    message = Odometry(header=Header(stamp=stamp, frame_id=Frame.ODOM.value), child_frame_id=Frame.BASE.value)
    message.pose.pose.position = vector(state.base_pos[0], Point)
    message.pose.pose.orientation = quaternion(state.base_quat[0])
    message.twist.twist.linear = vector(state.to_base(state.base_lin_vel)[0])
    message.twist.twist.angular = vector(state.base_ang_vel[0])
    return message


class BaseBroadcaster:
    """Puts the base in TF, where `tf2_ros` is installed. `root` is the robot's own name for that link."""

    def __init__(self, node: BfmNode[Any], root: str) -> None:
        self._root = root
        self._tf = import_module("tf2_ros").TransformBroadcaster(node) if find_spec("tf2_ros") else None

    def send(self, odometry: Odometry) -> None:
        """Joins `odom` to `base_link`, and that to the root, from which a URDF's other links hang."""
        if not self._tf:
            return
        base = odometry.child_frame_id
        pose = odometry.pose.pose
        moved = Transform(rotation=pose.orientation)
        moved.translation.x = pose.position.x
        moved.translation.y = pose.position.y
        moved.translation.z = pose.position.z
        transforms = [TransformStamped(header=odometry.header, child_frame_id=base, transform=moved)]
        if self._root != base:
            header = Header(stamp=odometry.header.stamp, frame_id=base)
            transforms.append(TransformStamped(header=header, child_frame_id=self._root))
        self._tf.sendTransform(transforms)


class LegOdometryPublisher:
    """Publishes the legs' estimate on `bfm/leg_odom`. With `fallback`, it also stands in on `odom` and in TF.

    It does that only while nobody else's odometry arrives, and goes on from the last pose that did.
    """

    def __init__(self, node: BfmNode[Any], kinematics: Kinematics, fallback: bool) -> None:
        self._node = node
        self._robot = kinematics.robot
        self._legs = LegOdometry(kinematics)
        self._estimates = node.create_publisher(Odometry, LEG_TOPIC, LATEST)
        self._inbox = Inbox(node, Odometry, TOPIC, SHARED_SENSOR, raw=True) if fallback else None
        self._publisher: Any = None  # only while it stands in, so that a robot with odometry has one publisher of it
        self._broadcaster = BaseBroadcaster(node, kinematics.link_names[0])
        self._sent: deque[bytes] = deque(maxlen=SHARED_SENSOR.depth)  # which come back, and are not another's
        self._other: tuple[bytes, States] | None = None  # another's latest message, and the estimate at that time
        self._other_heard = math.inf  # s
        self._origin = _ORIGIN  # of the legs' frame, in odom

    @property
    def standing_in(self) -> bool:
        """Whether `odom` is the legs' estimate just now."""
        return self._publisher is not None

    def update(self, sensed: States, now: float, on_floor: bool) -> States:
        """Takes and returns what `LegOdometry.update` does. Call it on each tick on which the state is valid."""
        estimate = self._legs.update(sensed, now, on_floor)
        if self._estimates.get_subscription_count():
            self._estimates.publish(self._message(estimate))
        if self._inbox:
            self._listen(self._inbox.take(), estimate, now)
        if self.standing_in:
            self._stand_in(estimate)
        return estimate

    def _listen(self, messages: list[bytes], estimate: States, now: float) -> None:
        self._other_heard = min(self._other_heard, now)  # at the start, or if time went back
        for raw in messages:
            if not any(raw.startswith(own, _CDR_HEADER) for own in self._sent):  # the middleware may pad it
                self._other = raw, estimate
                self._other_heard = now
        silent = now - self._other_heard > TAKEOVER_TIME
        if silent != self.standing_in:
            if silent:
                self._publisher = self._node.create_publisher(Odometry, TOPIC, LATEST)
            else:
                self._node.destroy_publisher(self._publisher)
                self._publisher = None
            news = "none arrives, so the legs' estimate stands in" if silent else "another's arrives, and is used"
            self._node.get_logger().info(f"odometry: {news}")

    def _stand_in(self, estimate: States) -> None:
        if self._other:
            raw, then = self._other
            self._other = None
            with suppress(PromptError):  # its pose was not valid
                last = place_of_pose(deserialize_message(raw, Odometry).pose.pose)
                self._origin = last.then(place_of(self._robot, then).to(_ORIGIN))
        message = self._message(placed(self._robot, estimate, self._origin.then(place_of(self._robot, estimate))))
        raw = serialize_message(message)
        self._sent.append(raw[_CDR_HEADER:])
        self._publisher.publish(raw)
        self._broadcaster.send(message)

    def _message(self, state: States) -> Odometry:
        message = odometry_message(state, self._node.get_clock().now().to_msg())
        message.pose.covariance = np.diag(self._legs.pose_variances).ravel()
        message.twist.covariance = np.diag(self._legs.twist_variances).ravel()
        return message
