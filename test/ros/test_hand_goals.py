"""Hand goals over DDS, and frames from TF."""

import math
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion, TransformStamped
from rclpy.duration import Duration
from std_msgs.msg import Header

from bfm_ros.errors import PromptError
from bfm_ros.prompts.scene import Frame, Scene
from bfm_ros.robot.state import States
from bfm_ros.ros.frames import TfFrames


def goal(x, y, z, frame="odom"):
    free = Quaternion(w=0.0)
    return PoseStamped(header=Header(frame_id=frame), pose=Pose(position=Point(x=x, y=y, z=z), orientation=free))


def palm(sim, kinematics):
    base = sim.odometry[-1].pose.pose
    at = base.position
    q = base.orientation
    qpos = [at.x, at.y, at.z, q.w, q.x, q.y, q.z, *map(sim.joint, kinematics.robot.joint_names)]
    frames = kinematics.frames(States(np.array([qpos]), np.zeros((1, len(qpos) - 1))))
    return kinematics.locate(kinematics.parts.palms["right_palm"], frames)[0][0]


def test_a_palm_follows_one_message_and_then_a_stream_until_a_stop(sim, bundle):
    publisher = sim.publisher(PoseStamped, "bfm/right_hand_goal")
    publisher.publish(goal(0.3, -0.2, 0.9))
    sim.wait(lambda: math.dist(palm(sim, bundle.kinematics), (0.3, -0.2, 0.9)) < 0.02, "the palm at its goal")

    publisher.publish(goal(0.3, -0.2, 0.9, "nowhere"))
    sim.wait(lambda: any(status["state"] == "refused" for status in sim.client.statuses), "the refusal")
    for height in np.linspace(0.9, 1.15, 25):
        publisher.publish(goal(0.3, -0.2, height))
        sim.client.spin(0.05)
    sim.wait(lambda: math.dist(palm(sim, bundle.kinematics), (0.3, -0.2, 1.15)) < 0.02, "the palm at the stream's end")
    assert len({status["id"] for status in sim.client.statuses if status["state"] == "running"}) == 1

    sim.call("bfm/stop")
    sim.wait(lambda: palm(sim, bundle.kinematics)[2] < 0.85, "the arm at rest")


class Buffer(dict):
    """Stands in for tf2_ros's, which PyPI's builds of ROS lack."""

    def lookup_transform(self, target, source, time):
        return self[target, source]


@pytest.fixture
def tf(graph, monkeypatch):
    buffer = Buffer()
    module = SimpleNamespace(Buffer=lambda: buffer, TransformListener=lambda *_: None, TransformException=KeyError)
    monkeypatch.setitem(sys.modules, "tf2_ros", module)

    def add(parent, child, x, age=None):
        found = buffer[parent, child] = TransformStamped()
        found.transform.translation.x = x
        if age is not None:
            found.header.stamp = (graph.node.get_clock().now() - Duration(seconds=age)).to_msg()

    return add, TfFrames(graph.node, "pelvis").find


def test_tf_gives_a_frame_in_odom_or_else_on_the_base_and_never_an_old_one(tf):
    add, find = tf
    add("world", "camera", 2.0, age=0)
    add("base_link", "camera", 0.1)
    add("world", "box", 1.0, age=60)
    located = Scene(aliases={"world": Frame.ODOM})
    found = [find(scene, "camera") for scene in (located, Scene())]
    assert [(anchor, frame.position[0]) for anchor, frame in found] == [(Frame.ODOM, 2.0), (Frame.BASE, 0.1)]
    add("pelvis", "d435_link", 0.05)  # as a URDF's publisher gives it, with no base_link
    assert find(located, "d435_link")[0] is Frame.BASE
    assert find(located, "shelf") is None
    with pytest.raises(PromptError, match=r"TF last placed the frame 'box' 6\d"):
        find(located, "box")
