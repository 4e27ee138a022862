"""g1.launch.xml and go2.launch.xml against the stand-in robots, over Unitree's real message types."""

import json
import math
import os
import signal

import pytest
import released
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from std_msgs.msg import String

from bfm_ros.client.health import watch_diagnostics

LowCmd = pytest.importorskip("unitree_hg.msg", reason="Unitree's messages are not built; see unitree/build.py").LowCmd


class Robot:
    def __init__(self, graph, *arguments, name="g1"):
        self.name = name
        self.graph, self.nodes = graph, watch_diagnostics(graph.client)
        graph.launch(f"{name}_standin", f"domain:={os.environ['ROS_DOMAIN_ID']}", *arguments)
        self.conditions = graph.publisher(String, "standin/condition")
        graph.wait(
            lambda: f"{name}_standin" in self.nodes and graph.joints and graph.driver and graph.mode, "the nodes"
        )

    def __getitem__(self, key):
        return self.nodes[f"{self.name}_standin"][key]

    def set(self, **condition):
        self.conditions.publish(String(data=json.dumps(condition)))

    def press(self, buttons, until):
        self.set(buttons=buttons.split(" + "))
        self.graph.wait(until, f"the effect of {buttons}")
        self.set()
        self.graph.client.spin(0.2)

    def wait_ready(self):
        self.graph.wait(lambda: self.graph.driver[-1].level == DiagnosticStatus.OK, "the driver be ready")
        self.graph.client.spin(0.5)

    def wait_refusal(self, reason):
        self.graph.wait(lambda: reason in self.graph.driver[-1].message, reason)
        self.graph.client.spin(0.5)
        success, message = self.graph.client.call("bfm/arm")
        assert (success, reason in message) == (False, True)

    def hold(self):
        self.graph.call(f"{self.name}/release")
        self.wait_ready()
        self.press("Start", until=lambda: self.graph.mode == "holding")


def test_from_power_on_to_a_walk_a_lost_remote_a_hot_motor_a_place_and_the_remotes_emergency_stop(graph):
    robot = Robot(graph)
    robot.wait_refusal("Unitree's own controller ('ai') is running")
    released.check_nodes(graph, "unitree_bridge", "g1_standin")
    robot.hold()
    robot.press("A", until=lambda: graph.mode == "active")
    walk = graph.client.reward("walk(vx=0.5)")
    graph.wait(lambda: float(robot["x"]) > 1.5, "a walk")
    assert float(robot["z"]) > 0.65  # the pelvis dips to 0.70 m in each step
    robot.press("X", until=lambda: graph.states(walk)[-1] == "done")

    motors = graph.record(DiagnosticArray, "driver/motors", 1)
    for condition, reason in [({"remote_off": True}, "the remote is off"), ({"temperature": [72, 60]}, "at 72 C")]:
        turn = graph.client.reward("turn")
        robot.set(**condition)
        assert reason in graph.client.outcome(turn)["message"]
        graph.wait_standing()
        motors.clear()
        knee = {pair.key: pair.value for pair in motors[-1].status[3].values}
        robot.set()
        robot.wait_ready()
    assert (knee["casing_c"], knee["winding_c"], 0 < float(knee["load"]) < 1) == ("72", "60", True)

    # The G1 gives no odometry, so this goes by the legs'.
    graph.wait_standing()
    place = graph.client.goal_pose(3.5, 0.5, 0.0, frame="odom")
    assert graph.client.outcome(place)["outcome"] == "succeeded"
    graph.client.spin(1.1)  # for the stand-in's next report
    assert math.dist((float(robot["x"]), float(robot["y"])), (3.5, 0.5)) < 0.15
    assert graph.odometry[-1].pose.covariance[0] > 0

    robot.press("L2 + B", until=lambda: graph.mode == "fault")
    graph.wait(lambda: robot["stiff"] == "False" and float(robot["z"]) < 0.4, "the collapse")
    assert (robot["bad_commands"], robot["commands_before_release"]) == ("0", "0")


def test_a_go2_from_power_on_to_a_trot_and_the_remotes_emergency_stop(graph):
    robot = Robot(graph, name="go2")
    robot.wait_refusal("lay the robot down on the floor, then call go2/release")
    robot.hold()
    robot.press("A", until=lambda: graph.mode == "active")
    graph.client.reward("walk(vx=0.5)")
    graph.wait(lambda: float(robot["x"]) > 1, "a walk")
    assert float(robot["z"]) > 0.27
    robot.press("L2 + B", until=lambda: graph.mode == "fault")
    graph.wait(lambda: robot["stiff"] == "False" and float(robot["z"]) < 0.2, "the collapse")
    assert (robot["bad_commands"], robot["commands_before_release"]) == ("0", "0")


def test_an_unfit_robot_will_not_arm_and_a_motor_fault_damps(graph):
    robot = Robot(graph, "task_node:=false")
    graph.call("g1/release")
    for condition, reason in [
        ({"hardware_type": 4}, "type is 4"),
        ({"temperature": [88, 60]}, "the casing of left_hip_pitch_joint is at 88 C"),
        ({"frozen": True}, "repeats one tick"),
        ({"remote_off": True}, "the remote is off"),
        ({"bad_crc": True}, "bad CRC"),
    ]:
        robot.wait_ready()
        robot.set(**condition)
        robot.wait_refusal(reason)
        robot.set()
    robot.wait_ready()
    rival = graph.node.create_publisher(LowCmd, "/lowcmd", 1)
    sending = graph.node.create_timer(0.02, lambda: rival.publish(LowCmd()))
    robot.wait_refusal("another program publishes /lowcmd")
    graph.node.destroy_timer(sending)
    robot.wait_ready()
    hand = graph.node.create_publisher(String, "/lf/dex3/left/state", 1)
    robot.wait_refusal("shows Dex3 hands")
    graph.node.destroy_publisher(hand)

    robot.hold()
    robot.set(temperature=[80, 95], motor_fault=0x20000)
    graph.wait(lambda: "near the limit" in graph.status["warnings"], "the warning")
    assert (graph.mode, "motor warning" in graph.status["warnings"]) == ("holding", True)
    robot.set(motor_fault=8)
    graph.wait_mode("fault")
    assert "left_knee_joint reports the motor fault" in graph.client.call("bfm/reset")[1]


@pytest.mark.parametrize("event", ["policy_node freezes", "the bridge is stopped"])
def test_the_bridge_damps_by_itself(graph, event):
    robot = Robot(graph, "task_node:=false")
    robot.hold()
    graph.wait(lambda: robot["stiff"] == "True", "the hold")
    name, number = ("policy_node", signal.SIGSTOP) if "freezes" in event else ("unitree_bridge", signal.SIGTERM)
    os.kill(graph.child(name), number)
    graph.wait(lambda: robot["stiff"] == "False", "damping")


@pytest.mark.parametrize("name", ["g1", "go2"])
def test_a_dry_run_touches_nothing(graph, name):
    robot = Robot(graph, "dry_run:=true", "autostart:=true", "task_node:=false", name=name)
    graph.wait_mode("active")
    assert not graph.client.call(f"{name}/release")[0]
    graph.client.spin(1.5)
    assert (robot["commands"], robot["commands_before_release"], robot["message"]) == ("0", "0", "controller: ai")


def test_the_standin_refuses_domain_0(graph):
    assert graph.launch("g1_standin", "domain:=0").wait(60) == 2
    assert "a real G1 listens on 0" in graph.log
