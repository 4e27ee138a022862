"""Starting, stopping and losing processes."""

import os
import signal
from collections import Counter
from pathlib import Path

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from harness import PARAMETERS, open_graph
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState


def start_robot(graph):
    """The robot's nodes one by one, in the reverse of the launch file's order."""
    nodes = {
        "sim_node": graph.start("sim_node"),
        "policy_node": graph.start("policy_node", autostart=True, use_sim_time=True),
    }
    graph.wait_mode("active")
    return nodes


def start_all(graph):
    return start_robot(graph) | {"task_node": graph.start("task_node", use_sim_time=True)}


def test_without_task_node_the_robot_stands_and_prompts_work_after_a_restart(graph):
    nodes = start_all(graph)
    graph.client.reward("walk")
    graph.wait_velocity(vx=0.5)
    nodes["task_node"].kill()
    graph.wait_standing()
    graph.start("task_node", use_sim_time=True, task="'walk(vx=-0.3)'")
    graph.wait_velocity(vx=-0.3)


def test_a_frozen_policy_is_waited_for_and_then_trips_the_driver_which_stays_damped(graph):
    nodes = start_robot(graph)
    assert "/dev/shm/fast" not in Path(f"/proc/{nodes['sim_node'].pid}/maps").read_text()  # no shared memory
    discovery_port = 7400 + 250 * int(os.environ["ROS_DOMAIN_ID"])
    assert f":{discovery_port:04X} " not in Path("/proc/net/udp").read_text()  # nothing listens for multicast

    # Time stands still for only half a second, so this node must be hearing the simulator by then, and drop nothing.
    states = graph.record(JointState, "joint_states", QoSProfile(depth=1000, reliability=ReliabilityPolicy.BEST_EFFORT))
    graph.wait(lambda: states and graph.driver, "the simulator")
    nodes["policy_node"].send_signal(signal.SIGSTOP)
    graph.wait(lambda: graph.driver[-1].level == DiagnosticStatus.ERROR, "the driver's error")
    graph.wait(lambda: graph.height < 0.4, "the collapse")
    stamps = Counter((state.header.stamp.sec, state.header.stamp.nanosec) for state in states)
    assert max(stamps.values()) > 3  # simulated time stood still
    nodes["policy_node"].send_signal(signal.SIGCONT)
    graph.wait_mode("fault")
    graph.wait(lambda: not graph.commands[-1].position, "damping")


def test_a_killed_policy_trips_the_driver_in_time_and_its_successor_resumes_nothing(graph):
    graph.params.write_bytes(PARAMETERS.replace("command_timeout: 1", "command_timeout: 0.5").encode())
    nodes = start_all(graph)
    walk = graph.client.reward("walk")
    graph.wait(lambda: graph.states(walk)[-1] == "running", "the task run")
    nodes["policy_node"].kill()
    graph.wait(lambda: graph.driver and "no command arrived for 500 ms" in graph.driver[-1].message, "the driver trip")
    graph.wait(lambda: graph.height < 0.4, "the collapse")
    graph.start("policy_node", use_sim_time=True)
    graph.wait_mode("damping")
    graph.wait(lambda: graph.states(walk)[-1] == "done", "the task end")
    graph.call("sim/reset")
    graph.wait(lambda: graph.client.call("bfm/arm")[0], "arming")
    graph.wait_mode("holding")
    graph.call("bfm/start")
    graph.wait_standing()


def test_a_dry_run_computes_commands_and_sends_none(graph):
    computed = graph.record(JointState, "bfm/dry_run_commands", 10)
    graph.launch("sim", "dry_run:=true", "task:=near(left_shoulder_pitch_joint.pos, -2, 0.3)")
    graph.wait(lambda: computed and computed[-1].position and computed[-1].position[15] < -1.8, "the arm's target rise")
    assert not graph.commands
    assert graph.height > 0.75
    assert graph.joint("left_shoulder_pitch_joint") > -0.8  # it hangs limp from a slumped torso


def test_two_robots_in_two_namespaces_leave_each_other_alone(graph, tmp_path_factory):
    with open_graph(tmp_path_factory.mktemp("other")) as other:
        for robot in (graph, other):
            robot.launch("sim")
        for robot in (graph, other):
            robot.wait_mode("active")
        graph.client.reward("crouch(0.6)")
        other.call("sim/reset")
        other.call("bfm/damp")
        other.wait(lambda: other.odometry and other.height < 0.4, "the other's collapse")
        graph.wait(lambda: graph.odometry and abs(graph.height - 0.6) < 0.03, "the crouch")
        graph.wait_standing()
        assert not other.client.statuses
        assert "jumped back" not in graph.log


def test_the_doctor_names_what_is_missing(graph):
    graph.start("policy_node")
    graph.wait_mode("damping")
    graph.node.create_publisher(JointState, "joint_commands", 1)
    status, output = graph.bfm("doctor")
    assert status == 1
    assert "all publish it" in output
    assert "ok   clocks" in output
    for line in ("ok   bundle", "FAIL task_node: not heard", "FAIL joint_states: 0 Hz", "FAIL policy_node: cannot arm"):
        assert line in output


def test_a_section_that_the_namespace_would_hide_stops_the_node(graph):
    graph.params.write_text("policy_node:\n  ros__parameters:\n    state_timeout: 0.03\n")
    assert graph.start("policy_node").wait(60) == 2
    assert f"does not apply to {graph.namespace}/policy_node" in graph.log


def test_a_paused_simulator_is_no_fault(graph):
    nodes = start_all(graph)
    graph.client.reward("walk")
    nodes["sim_node"].send_signal(signal.SIGSTOP)
    graph.client.spin(2.0)
    nodes["sim_node"].send_signal(signal.SIGCONT)
    graph.wait_velocity(vx=0.5)
    assert graph.mode == "active"


def test_a_pause_of_the_whole_computer_while_the_simulator_waits_for_a_command_is_no_fault(graph):
    graph.params.write_text("/**:\n  ros__parameters:\n    listen_time: 0.5\n    ramp_time: 0.3\n")  # real watchdogs
    nodes = start_robot(graph)
    graph.record(JointState, "joint_states", 10)[-1]  # a reliable subscriber, as MoveIt's is, hears it
    nodes["policy_node"].send_signal(signal.SIGSTOP)
    graph.wait(lambda: graph.joints[-1].header.stamp == graph.joints[-2].header.stamp, "time stand still")
    nodes["sim_node"].send_signal(signal.SIGSTOP)
    graph.client.spin(1.0)
    nodes["sim_node"].send_signal(signal.SIGCONT)
    graph.client.spin(0.15)
    nodes["policy_node"].send_signal(signal.SIGCONT)
    graph.wait_standing()
    assert "fault" not in [mode.data for mode in graph.modes]


@pytest.mark.parametrize("signals", [[signal.SIGINT], [signal.SIGTERM, signal.SIGINT]])
def test_a_signal_ends_in_damping_with_nothing_left(graph, signals):
    launch = graph.launch("sim")
    graph.wait_mode("active")
    for number in signals:
        os.killpg(launch.pid, number)  # as a terminal sends it
        graph.client.spin(0.03)
    graph.wait(lambda: launch.poll() is not None and not graph.commands[-1].position, "damping and the exit")
    assert launch.returncode == 0
    assert "Traceback" not in graph.log
    with pytest.raises(ProcessLookupError):
        os.killpg(launch.pid, 0)


def test_a_second_publisher_of_commands_and_a_missing_clock_each_block_arming(graph):
    rival = graph.node.create_publisher(JointState, "joint_commands", 1)
    graph.start("sim_node", publish_clock=False)
    graph.start("policy_node", use_sim_time=True)
    graph.wait(lambda: "second publisher" in graph.status["warnings"], "the warning")
    graph.node.destroy_publisher(rival)
    graph.wait(lambda: "no time passes on the topic" in graph.status["blocked"], "the clock be named")
    assert "use_sim_time" in graph.client.call("bfm/arm")[1]
    assert graph.statuses[-1].level == DiagnosticStatus.WARN

    graph.processes[-1].terminate()
    graph.processes[-1].wait(60)
    graph.node.create_publisher(JointState, "joint_commands", 1)
    graph.start("policy_node")
    graph.wait(lambda: "second publisher" in graph.status["blocked"], "the refusal")
    assert not graph.client.call("bfm/arm")[0]


def test_a_task_for_another_model_is_refused(graph, edit_manifest):
    graph.start("policy_node")
    graph.start("task_node", model=edit_manifest(lambda manifest: manifest.update(name="other")))
    task = graph.client.reward("walk")
    graph.wait(lambda: "refused" in graph.states(task), "the refusal")
    assert "inferred for model" in graph.client.statuses[-1]["message"]


@pytest.mark.parametrize(
    ("parameter", "reason"),
    [("ramp_tiem: 1.0", "unknown parameter 'ramp_tiem'"), ("ramp_time: -1", "ramp_time"), ("task: wlak", "'wlak'")],
)
def test_a_bad_parameter_stops_the_launch(graph, parameter, reason):
    graph.params.write_text(f"/**:\n  ros__parameters:\n    {parameter}\n")
    assert graph.launch("controller").wait(60) == 2
    assert reason in graph.log
    assert "Traceback" not in graph.log


@pytest.mark.parametrize(
    ("parameters", "reason"),
    [({"params_file": "limits.yaml"}, "limits.yaml does not exist"), ({}, "dry_run cannot be false")],
)
def test_a_node_does_not_run_live_by_mistake(graph, monkeypatch, parameters, reason):
    """`ros2 launch` itself lets both pass."""
    monkeypatch.setenv("BFM_DRY_RUN", "1")
    assert graph.start("policy_node", **parameters).wait(60) == 2
    assert reason in graph.log


def test_a_model_that_cannot_hold_its_rate_will_not_arm(graph, edit_manifest):
    graph.start("policy_node", model=edit_manifest(lambda manifest: manifest.update(control_rate=1e5)), dry_run=True)
    graph.start("sim_node")
    graph.wait(lambda: "cannot hold its rate" in graph.status["blocked"], "the state arrive, and the rate block it")
    success, message = graph.client.call("bfm/arm")
    assert not success
    assert "cannot hold its rate" in message
