"""A prompt that is sent again, or waits for a task_node that is held up, is still put before a stop."""

import signal

import pytest
from std_msgs.msg import String

from bfm_ros.ros.stamped import Stamps


@pytest.mark.parametrize(
    ("source", "received", "held_up", "sent"),
    [
        (100.0, 100.01, 0, 100.0),
        (100.0, 103.0, 0, 100.0),  # it was lost, and sent again
        (100.0, 118.0, 0, 100.0),  # six times
        (100.0, 130.0, 0, 130.0),  # the sender's clock is behind
        (100.0, 130.0, 30.5, 100.0),  # it waited, and was stamped as it was taken
        (50.0, 103.0, 3.5, 99.5),
        (200.0, 103.0, 3.5, 103.0),
    ],
)
def test_when_a_message_was_sent(source, received, held_up, sent):
    stamps = Stamps.read({"source_timestamp": source * 1e9, "received_timestamp": received * 1e9}, held_up)
    assert stamps.sent == pytest.approx(sent)


def test_a_stop_ends_a_prompt_that_was_waiting_for_a_frozen_task_node(graph):
    graph.start("sim_node")
    graph.start("policy_node", autostart=True, use_sim_time=True)
    task_node = graph.start("task_node", use_sim_time=True)
    graph.wait(lambda: graph.client.reward("stand")["state"] == "running", "a task run")
    task_node.send_signal(signal.SIGSTOP)
    graph.client.publisher("bfm/reward", String).publish(String(data="walk"))
    graph.client.spin(0.1)
    graph.call("bfm/stop")
    graph.client.spin(2.0)
    task_node.send_signal(signal.SIGCONT)
    status = graph.wait(lambda: [each for each in graph.client.statuses if each["prompt"] == "walk"], "its status")[0]
    assert status["state"] == "done"
