"""How long a prompt takes to reach the motors."""

import time
from collections.abc import Sequence

import numpy as np
from geometry_msgs.msg import Twist, Vector3
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from bfm_ros.arrays import Array
from bfm_ros.bench.observer import Figures, Observer, observe
from bfm_ros.control.modes import Mode
from bfm_ros.errors import ControlError
from bfm_ros.ros.codecs import GOAL, REWARD, VELOCITY

Prompt = str | dict[str, float]  # a reward or a goal

_PAUSE = 0.25  # s between one prompt running and the next
_STEERING_PERIOD = 0.047  # s, which is out of step with the control tick
_IN_FLIGHT = 0.002  # s within which a command may have been computed before the task that it follows
_GOLDEN = 0.618  # its multiples never repeat


def measure_latency(arguments: Sequence[str], prompts: Sequence[Prompt]) -> Figures:
    """Times each prompt from publishing to the status `running`, and then as many cmd_vel messages."""
    with observe("sim", arguments) as observer:
        client = observer.client
        observer.wait_mode(Mode.ACTIVE)
        client.publisher(REWARD, String)
        client.publisher(GOAL, JointState)
        observer.commands.clear()

        latencies = []  # ms
        for prompt in prompts:
            start = time.monotonic()
            status = client.reward(prompt) if isinstance(prompt, str) else client.goal([*prompt], [*prompt.values()])
            if status["state"] == "running":
                latencies.append(1000 * (time.monotonic() - start))
            client.spin(_PAUSE)
            observer.stand_up()
        if not latencies:
            raise ControlError(f"no prompt ran; the last was {status['state']}: {status['message']}")

        control = observer.control_figures()
        steering = _steer(observer, len(prompts))
        return {
            "prompts": len(latencies),
            "prompts_not_run": len(prompts) - len(latencies),
            "prompt_to_running_median_ms": float(np.median(latencies)),
            "prompt_to_running_p95_ms": float(np.percentile(latencies, 95)),
            **control,
            "cmd_vel_to_command_p50_ms": float(np.median(steering)),
            "cmd_vel_to_command_p99_ms": float(np.percentile(steering, 99)),
            **observer.memory(),
        }


def _steer(observer: Observer, count: int) -> Array:
    """Sends velocities at 20 Hz. Returns the ms from each of `count` to the first joint command that follows it."""
    client = observer.client
    offers: list[str] = []
    offered: list[float] = []  # s

    def on_offer(message: String) -> None:
        if offers[-1:] != [message.data]:  # the same one again is a heartbeat
            offers.append(message.data)
            offered.append(time.monotonic())

    client.node.create_subscription(String, "bfm/_task", on_offer, 10)
    publisher = client.publisher(VELOCITY, Twist)
    client.reward("stand")
    client.wait(lambda: offers, "task_node offered no task")

    sent: list[float] = []  # s

    def steer() -> None:
        speed = 0.2 + 0.5 * (len(sent) * _GOLDEN % 1)
        sent.append(time.monotonic())
        publisher.publish(Twist(linear=Vector3(x=speed)))

    # A stream that ends while its first message is being vetted never runs, so it goes on until all have an answer.
    timer = client.node.create_timer(_STEERING_PERIOD, steer)
    client.wait(lambda: len(sent) >= count and offered[-1] > sent[count - 1], "task_node did not follow cmd_vel")
    client.node.destroy_timer(timer)
    del sent[count:]

    answered = np.array(offered)[np.searchsorted(offered, sent)] + _IN_FLIGHT
    client.wait(lambda: observer.commands[-1] > answered[-1], "no joint command followed cmd_vel")
    commands = np.array(observer.commands)
    return 1000 * (commands[np.searchsorted(commands, answered)] - sent)
