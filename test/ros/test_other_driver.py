"""controller.launch.xml against a driver that is not ours: reliable QoS, wrong stamps, its own joint order."""

import json
import time

import numpy as np
import pytest
from geometry_msgs.msg import Quaternion, Vector3
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import String

from bfm_ros.ros.base import LATCHED
from bfm_ros.sim.plant import Plant


class Driver:
    """Steps its physics once for each command, so that a busy machine slows it down instead of toppling it."""

    def __init__(self, graph, bundle):
        self.graph = graph
        self.names = bundle.robot.joint_names
        self.plant = Plant(bundle)
        self.plant.set_gantry(True)
        self.imu_state = "working"
        self.joints = graph.node.create_publisher(JointState, "joint_states", 10)
        self.imu = graph.node.create_publisher(Imu, "imu/data", 10)
        graph.node.create_subscription(JointState, "joint_commands", self.step, 1)

    @property
    def height(self):
        return self.plant.states.base_pos[0, 2]

    def step(self, command):
        if self.graph.mode == "active":
            self.plant.set_gantry(False)
        self.plant.command(np.array(command.position) if command.position else None)
        self.plant.advance(4)
        states = self.plant.states
        joints = JointState(name=self.names[::-1], effort=[np.nan] * 29)
        joints.position = states.joint_pos[0, ::-1].tolist()
        joints.velocity = states.joint_vel[0, ::-1].tolist()
        self.joints.publish(joints)
        self.joints.publish(JointState(name=["left_thumb_joint"], position=[0.1]))

        if self.imu_state == "working":
            self.sample = Imu(orientation=Quaternion(**dict(zip("wxyz", states.base_quat[0].tolist(), strict=True))))
            self.sample.angular_velocity = Vector3(**dict(zip("xyz", states.base_ang_vel[0].tolist(), strict=True)))
        self.sample.header.frame_id = "imu_link"
        self.sample.header.stamp.sec = int(time.time()) - 7
        if self.imu_state != "silent":
            self.imu.publish(self.sample)


def test_an_operator_arms_it_prompts_it_and_has_it_get_up_and_a_dead_imu_is_a_fault(graph, bundle):
    info = graph.record(String, "bfm/model_info", LATCHED)
    graph.launch("controller", "allow_floor:=true")
    graph.wait_mode("damping")
    assert graph.client.call("bfm/arm") == (False, "cannot arm: nothing has arrived on joint_states")
    assert json.loads(graph.wait(lambda: info, "model info")[0].data)["kp"] == pytest.approx(bundle.robot.column("kp"))

    driver = Driver(graph, bundle)
    graph.client.publisher("bfm/reward", String)
    graph.wait(lambda: graph.client.call("bfm/arm")[0], "arming")
    graph.wait_mode("holding")
    graph.call("bfm/start")
    graph.client.reward("walk(vx=0.6)")
    graph.wait(lambda: driver.plant.states.base_pos[0, 0] > 1.5, "a walk")
    assert driver.height > 0.65  # the pelvis dips to 0.70 m in each step
    assert graph.commands[-1].header.stamp.sec > 0

    graph.call("bfm/damp")
    graph.wait(lambda: driver.height < 0.3, "the collapse")
    graph.wait(lambda: graph.client.call("bfm/get_up")[0], "bfm/get_up be accepted")
    graph.wait(lambda: graph.mode in ("active", "fault"), "the end of rising")
    assert [mode.data for mode in graph.modes][-3:] == ["damping", "rising", "active"]
    graph.wait(lambda: driver.height > 0.7, "it stand")

    driver.imu_state = "frozen"
    graph.wait_mode("fault")
    assert "imu/data is frozen" in graph.client.call("bfm/reset")[1]
    driver.imu_state = "silent"
    graph.wait(lambda: "nothing has arrived on imu/data" in graph.status["blocked"], "the silence be named")
    assert not graph.client.call("bfm/get_up")[0]
