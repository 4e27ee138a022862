"""task_node's view of the robot: policy_node's latest snapshot, placed where the odometry says."""

import contextlib
import math
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message

from bfm_ros.errors import PromptError
from bfm_ros.model.bundle import Bundle
from bfm_ros.prompts.scene import Frame, Scene
from bfm_ros.robot.odometry import placed
from bfm_ros.robot.place import Place
from bfm_ros.robot.state import States, rotate
from bfm_ros.ros.base import SENSOR, BfmNode, Inbox
from bfm_ros.ros.codecs import place_of_pose
from bfm_ros.ros.frames import TfFrames

TIMEOUT = 0.5  # s after which odometry is stale
SNAPSHOT_TIMEOUT = 1.0  # s


class RobotView:
    """Messages stay serialised until one is needed, because most tasks never need one."""

    def __init__(self, node: BfmNode[Any], bundle: Bundle) -> None:
        self._now = node.now
        self._bundle = bundle
        self._inbox = Inbox(node, Odometry, "odom", SENSOR, raw=True)
        self._frames = TfFrames(node, bundle.kinematics.link_names[0]) if find_spec("tf2_ros") else None
        self._odometry = b""
        self._odometry_time = -math.inf  # s
        self._state: States | None = None
        self._state_time = -math.inf  # s

    def on_snapshot(self, state: States) -> None:
        """Takes the joints and the IMU, as the policy saw them."""
        self._state = self._bundle.kinematics.grounded(state)
        self._state_time = self._now()

    def poll(self) -> None:
        """Takes the latest odometry. Call it often, because a message's age counts from here."""
        for message in self._inbox.take():
            self._odometry = message
            self._odometry_time = self._now()

    def look(self) -> Scene:
        """The robot as it is now."""
        scene = self._sensed()
        return replace(scene, lookup=partial(self._frames.find, scene)) if self._frames else scene

    def _sensed(self) -> Scene:
        self.poll()
        now = self._now()
        state = self._state if abs(now - self._state_time) <= SNAPSHOT_TIMEOUT else None
        if abs(now - self._odometry_time) <= TIMEOUT:
            with contextlib.suppress(PromptError):  # its pose is not valid
                return self._scene(state, deserialize_message(self._odometry, Odometry))
        return Scene(state and placed(self._bundle.robot, state, Place(0.0, 0.0, 0.0)))

    def _scene(self, state: States | None, odometry: Odometry) -> Scene:
        place = place_of_pose(odometry.pose.pose)
        names = {odometry.header.frame_id: Frame.ODOM, odometry.child_frame_id: Frame.BASE}
        aliases = {name.strip("/"): frame for name, frame in names.items() if name}
        if state is None:
            return Scene(None, place, aliases)

        state = placed(self._bundle.robot, state, place)
        height = odometry.pose.pose.position.z
        if state.base_pos[0, 2] / 2 < height < math.inf:  # odometry in the plane has none
            state.base_pos[0, 2] = height
        q = odometry.pose.pose.orientation
        linear = odometry.twist.twist.linear
        if (linear.x or linear.y or linear.z) and math.isfinite(linear.x + linear.y + linear.z):
            state.base_lin_vel[:] = rotate(np.array([[q.w, q.x, q.y, q.z]]), (linear.x, linear.y, linear.z))
        return Scene(state, place, aliases)
