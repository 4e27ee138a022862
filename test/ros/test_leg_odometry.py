"""The legs' estimate stands in on odom while, and only while, no other odometry arrives."""

from contextlib import closing

import numpy as np
import pytest
import rclpy
from builtin_interfaces.msg import Time
from nav_msgs.msg import Odometry
from rclpy.signals import SignalHandlerOptions

from bfm_ros.client.graph import Peer
from bfm_ros.robot.odometry import placed
from bfm_ros.robot.place import Place
from bfm_ros.ros.base import BfmNode
from bfm_ros.ros.codecs import place_of_pose
from bfm_ros.ros.odometry import TAKEOVER_TIME, LegOdometryPublisher, odometry_message
from bfm_ros.ros.parameters import Parameters


class Host(BfmNode):
    def diagnose(self):
        return b"\0", "", {}


@pytest.fixture
def peer():
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    node = Host("host", Parameters)
    with closing(Peer(node, 60)) as peer:
        yield peer
    node.destroy_node()
    rclpy.shutdown()


def test_it_yields_to_another_and_goes_on_from_its_last_pose(peer, bundle):
    standing = placed(bundle.robot, bundle.kinematics.standing(bundle.robot.column("default")), Place(0, 0, 0.4))
    legs = LegOdometryPublisher(peer.node, bundle.kinematics, fallback=True)
    heard = []
    peer.node.create_subscription(Odometry, "odom", lambda message: heard.append(message), 10)
    clock = iter(np.arange(0, 1000, 0.05))

    def tick():
        legs.update(standing, next(clock), on_floor=True)
        return legs.standing_in

    def estimate():
        heard.clear()
        peer.wait(lambda: tick() and heard and heard[-1].pose.covariance[0] > 0, "no estimate arrived")
        return place_of_pose(heard[-1].pose.pose)

    assert not any(tick() for _ in range(round(TAKEOVER_TIME / 0.05) - 1))
    assert estimate() == pytest.approx((0, 0, 0.4))
    for _ in range(20):  # its own messages are not another's
        peer.spin(0.005)
        assert tick()

    lidar = peer.node.create_publisher(Odometry, "odom", 1)
    there = odometry_message(placed(bundle.robot, standing, Place(3, -1, 2)), Time())
    peer.wait(lambda: lidar.publish(there) or not tick(), "it did not yield")
    assert estimate() == pytest.approx((3, -1, 2))
