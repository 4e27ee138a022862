"""Emergency stops and other people's nodes, against a running robot."""

import json

from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import JointState, Joy
from std_msgs.msg import Bool, String

from bfm_ros.ros.base import LATCHED

GAME_CONTROLLER = {"A": 0, "B": 1, "Start": 6, "left stick": 7}


def test_the_emergency_stop_holds_from_before_the_launch_until_its_own_source_releases_it(graph):
    pendant = graph.node.create_publisher(Bool, "bfm/estop", LATCHED)
    other = graph.node.create_publisher(Bool, "bfm/estop", LATCHED)
    pendant.publish(Bool(data=True))
    graph.start("sim_node")
    for listen_time in (6.0, 0.5):  # by the second start, the driver reports the stop too
        graph.modes.clear()
        policy = graph.start("policy_node", autostart=True, use_sim_time=True, listen_time=listen_time)
        graph.wait_mode("fault")
        other.publish(Bool(data=False))
        graph.client.spin(2.0)
        assert "emergency stop is pressed" in graph.client.call("bfm/reset")[1]
        policy.terminate()
        graph.wait(lambda: policy.poll() is not None, "the exit")  # noqa: B023
    assert graph.commands
    assert not any(command.position for command in graph.commands)

    assert graph.bfm("estop", "--release")[0] == 1
    pendant.publish(Bool(data=False))
    graph.wait(lambda: graph.driver[-1].level == DiagnosticStatus.OK, "the release")
    assert graph.bfm("estop") == (0, "the emergency stop is pressed, as confirmed by the driver\n")
    graph.statuses.clear()
    graph.start("policy_node", autostart=True, use_sim_time=True)
    graph.wait(lambda: "driver reports" in graph.status["message"], "the driver's stop")
    assert graph.bfm("estop", "--release")[0] == 0
    graph.call("bfm/reset")
    graph.wait(lambda: graph.client.call("bfm/arm")[0], "the new node hear joint_states, and arm")


def test_a_new_node_does_nothing_while_it_listens_for_a_stop_and_a_signal_ends_it_meanwhile(graph):
    policy = graph.start("policy_node", autostart=True, listen_time=600.0)
    graph.publisher(Bool, "bfm/estop")
    graph.client.spin(3.0)
    assert not graph.commands
    assert not graph.modes
    policy.terminate()
    assert policy.wait(60) == 0


def test_the_first_policy_keeps_the_robot_and_a_second_publisher_of_its_joints_is_a_fault(graph, bundle, edit_manifest):
    models = graph.record(String, "bfm/model_info", LATCHED)
    graph.start("sim_node")
    graph.start("policy_node", use_sim_time=True, ramp_time=0.1)
    joy = graph.publisher(Joy, "joy")
    graph.wait(lambda: graph.mode == "damping" and not graph.status["blocked"], "the robot be ready")

    def press(button):
        for down in (None, GAME_CONTROLLER[button], None):
            joy.publish(Joy(buttons=[int(index == down) for index in range(21)]))
            graph.client.spin(0.1)

    press("left stick")
    assert graph.mode == "damping"
    graph.wait(lambda: max(map(abs, graph.joints[-1].velocity)) < 1, "the limbs hang still")
    press("Start")
    graph.wait_mode("holding")
    press("A")
    graph.wait_standing()

    limp = edit_manifest(lambda manifest: [joint.update(kp=1.0) for joint in manifest["robot"]["joints"]])
    second = graph.start("policy_node", model=limp, dry_run=True)
    graph.wait(lambda: second.poll() is not None, "the second node leave")
    assert (second.returncode, "another policy_node is running" in graph.log) == (2, True)
    # Where discovery is slow, the second node is heard before it leaves.
    graph.wait(lambda: json.loads(models[-1].data)["model_id"] == bundle.model_id, "the first node's model")
    graph.wait_standing()
    assert "fault" not in [mode.data for mode in graph.modes]

    zeros = JointState(name=bundle.robot.joint_names, position=[0.0] * 29, velocity=[0.0] * 29)
    publisher = graph.publisher(JointState, "joint_states")
    graph.node.create_timer(0.1, lambda: publisher.publish(zeros))
    graph.wait_mode("fault")
    graph.wait(lambda: "second publisher" in graph.status["message"], "the reason")
    assert graph.node.get_name() in graph.status["message"]
