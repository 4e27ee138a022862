"""controller.launch.xml against a driver that is not ours: reliable QoS, wrong stamps, its own joint order."""

import json
import time

import numpy as np
import pytest
from geometry_msgs.msg import Quaternion, Vector3
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import String

from bfm_ros.nodes.base import LATCHED
from bfm_ros.sim.plant import Plant


class Driver:
    """Steps its physics once for each command, so that a busy machine slows it down instead of toppling it."""

    def __init__(self, graph, bundle):
        self.graph, self.plant, self.names, self.imu_on = graph, Plant(bundle), bundle.robot.joint_names, True
        self.plant.set_gantry(True)
        self.joints = graph.node.create_publisher(JointState, "joint_states", 10)
        self.imu = graph.node.create_publisher(Imu, "imu/data", 10)
        graph.node.create_subscription(JointState, "joint_commands", self.step, 1)

    def step(self, command):
        if self.graph.mode == "active":
            self.plant.set_gantry(False)
        self.plant.command(np.array(command.position) if command.position else None)
        self.plant.advance(4)
        states = self.plant.states
        position, velocity = states.joint_pos[0, ::-1].tolist(), states.joint_vel[0, ::-1].tolist()
        self.joints.publish(
            JointState(name=self.names[::-1], position=position, velocity=velocity, effort=[np.nan] * 29)
        )
        self.joints.publish(JointState(name=["left_thumb_joint"], position=[0.1]))
        imu = Imu(orientation=Quaternion(**dict(zip("wxyz", states.base_quat[0].tolist(), strict=True))))
        imu.header.frame_id, imu.header.stamp.sec = "imu_link", int(time.time()) - 7
        imu.angular_velocity = Vector3(**dict(zip("xyz", states.base_ang_vel[0].tolist(), strict=True)))
        if self.imu_on:
            self.imu.publish(imu)


def test_an_operator_arms_starts_and_prompts_it_and_a_silent_imu_is_a_fault(graph, bundle):
    info = graph.record(String, "bfm/model_info", LATCHED)
    graph.launch("controller")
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
    assert driver.plant.states.base_pos[0, 2] > 0.7
    assert graph.commands[-1].header.stamp.sec > 0

    driver.imu_on = False
    graph.wait_mode("fault")
    assert "nothing has arrived on imu/data" in graph.client.call("bfm/reset")[1]
