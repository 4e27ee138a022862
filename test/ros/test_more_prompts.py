"""Utilities, cmd_vel, goal_pose, motions and the joystick, over DDS."""

import numpy as np
import pytest
from action_msgs.msg import GoalStatusArray
from geometry_msgs.msg import PoseStamped, Twist
from sensor_msgs.msg import Joy

from bfm_ros.files import share_dir


def test_a_utility_steers_and_a_reward_takes_over(sim):
    status, output = sim.bfm("send", "--utility", "gaussian(0.4, 0, 0.5)")
    assert (status, "running (gdsf_sampled" in output) == (0, True)
    assert "unknown name 'speed'" in sim.client.utility("speed")["message"]
    sim.wait_velocity(vx=0.4, wz=0.5)
    sim.client.reward("walk(0.5)")
    sim.wait_velocity(vx=0.5)


def test_cmd_vel_drives_until_its_messages_stop(sim):
    status, output = sim.bfm("send", "--cmd-vel", "0.5 0 0", "--seconds", 3, "--wait")
    assert (status, "done: cmd_vel stopped" in output) == (0, True)
    sim.wait_standing()
    assert sim.odometry[-1].pose.pose.position.x > 0.6
    assert "out of reach" in sim.client.cmd_vel(5, 0, 0)["message"]


def test_an_idle_joystick_leaves_another_task_alone(sim):
    task, publisher = sim.client.reward("crouch(0.6)"), sim.client.publisher("cmd_vel", Twist)
    sim.wait(lambda: publisher.publish(Twist()) or abs(sim.height - 0.6) < 0.03, "the crouch")
    assert sim.states(task) == ["running"]


def test_it_walks_to_a_place_in_either_frame(sim):
    status, output = sim.bfm("send", "--goal-pose", "1 0.5 1.57", "--frame", "odom", "--wait")
    assert (status, "done: arrived" in output) == (0, True)
    assert "arrived" in sim.client.outcome(sim.client.goal_pose(0.5, 0, 0, frame="base_link"))["message"]
    sim.wait_standing()
    pose = sim.odometry[-1].pose.pose
    assert (pose.position.x, pose.position.y) == pytest.approx((1, 1), abs=0.3)
    assert 2 * np.arctan2(pose.orientation.z, pose.orientation.w) == pytest.approx(1.57, abs=0.3)


def test_a_bad_place_is_refused(sim):
    assert "unknown frame 'map'" in sim.client.goal_pose(1, 0, 0, frame="map")["message"]
    message = PoseStamped()
    message.header.frame_id, message.pose.orientation.w = "odom", 0.0
    assert "quaternion" in sim.client.send("goal_pose", message)["message"]


def test_it_waves_and_then_stands(sim):
    sim.joints.clear()
    status, output = sim.bfm("send", "--motion", share_dir() / "config" / "motions" / "wave.yaml", "--wait")
    assert (status, "done: the motion ended" in output) == (0, True)
    yaw = np.array([message.position[list(message.name).index("right_shoulder_yaw_joint")] for message in sim.joints])
    swings = np.sign(yaw[(yaw < -0.35) | (yaw > 0.15)])
    assert np.count_nonzero(np.diff(swings)) == 3
    sim.wait_standing()
    assert "not degrees" in sim.client.motion(["left_elbow_joint"], [1], [[90]])["message"]
    huge = sim.client.motion(["left_elbow_joint"], range(30_001), [[1.0]] * 30_001)
    assert (huge["prompt"], "30,001 waypoints" in huge["message"]) == ("bfm/motion", True)


def test_the_joystick_stops_arms_and_starts(sim):
    joy = sim.publisher(Joy, "joy")

    def press(button):
        for held in (None, button, None):
            joy.publish(Joy(buttons=[int(index == held) for index in range(11)]))
            sim.client.spin(0.1)

    walk = sim.client.reward("walk")
    press(2)
    sim.wait(lambda: sim.states(walk)[-1] == "done", "the stop")
    press(1)
    sim.wait_mode("fault")
    sim.call("sim/reset")
    sim.wait(lambda: sim.client.call("bfm/reset")[0], "the reset succeed")
    press(7)
    sim.wait_mode("holding")
    press(0)
    sim.wait_mode("active")


def test_a_place_is_refused_without_odometry_or_beside_nav2_and_cmd_vel_can_be_stamped(graph):
    graph.start("task_node", stamped_cmd_vel=True)
    assert "needs odometry" in graph.client.goal_pose(1, 0, 0)["message"]
    graph.node.create_subscription(PoseStamped, "goal_pose", lambda _: None, 1)  # as Nav2's navigator
    graph.node.create_publisher(GoalStatusArray, "navigate_to_pose/_action/status", 1)
    graph.wait(lambda: "Nav2" in graph.client.goal_pose(1, 0, 0)["message"], "the goal be left to Nav2")
    assert graph.client.cmd_vel(0.3, 0, 0, seconds=0)["state"] == "queued"
