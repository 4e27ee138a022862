"""How soon a clip starts, and how soon a streamed pose reaches the motors."""

import math
import time
from collections.abc import Sequence

import numpy as np
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from bfm_ros.arrays import Array
from bfm_ros.bench.observer import Figures, Observer, observe
from bfm_ros.control.modes import Mode
from bfm_ros.errors import ConfigError, ControlError
from bfm_ros.model.bundle import Bundle
from bfm_ros.prompts.kinds.motion import BASE
from bfm_ros.ros.codecs import MOTION

MINUTES = (1, 5, 10)  # of the clips

_RATE = 50  # frames or messages a second
_REACH = 0.15  # rad by which one joint goes to either side
_SWING_PERIOD = 2.0  # s, in a clip
_STEPS = 40  # from side to side, in the stream
_STEP_MESSAGES = 37  # for each; their period is out of step with the control tick
_ANSWERED = 0.03  # rad by which the joint's target must have moved after a step
_SETTLING = 1.2  # s, within which the memory is reported


def measure_clips(arguments: Sequence[str], bundle: Bundle) -> Figures:
    """For a robot that stands, and turns the first joint of its upper body from side to side."""
    if not (bundle.manifest.abilities.follow_clips and bundle.kinematics.upper_body):
        raise ConfigError("--clips needs a model that follows clips with an upper body, such as g1_learned")
    with observe("sim", arguments) as observer:
        observer.wait_mode(Mode.ACTIVE)
        observer.client.publisher(MOTION, JointTrajectory)
        delays = _stream(observer, bundle)
        figures: Figures = {
            "pose_to_command_p50_ms": float(np.median(delays)),
            "pose_to_command_max_ms": float(delays.max()),
        }
        for minutes in MINUTES:
            figures[f"clip_of_{minutes}_min_to_running_ms"] = _start_clip(observer, bundle, 60 * minutes)
            observer.client.spin(_SETTLING)
            figures[f"clip_of_{minutes}_min_peak_memory_mb"] = observer.memory()["task_node_peak_memory_mb"]
        return figures


def _poses(bundle: Bundle, angles: Array) -> list[list[float]]:
    qpos = bundle.kinematics.standing(bundle.robot.column("default")).qpos.repeat(len(angles), 0)
    qpos[:, len(BASE) + bundle.kinematics.upper_body[0]] += angles
    return qpos.tolist()


def _start_clip(observer: Observer, bundle: Bundle, seconds: float) -> float:
    """The ms from making its message to the status `running`."""
    times = np.arange(round(seconds * _RATE)) / _RATE
    poses = _poses(bundle, _REACH * np.sin(math.tau * times / _SWING_PERIOD))
    began = time.monotonic()
    status = observer.client.motion([*BASE, *bundle.robot.joint_names], times.tolist(), poses)
    if status["state"] != "running":
        raise ControlError(f"the clip was {status['state']}: {status['message']}")
    return 1000 * (time.monotonic() - began)


def _stream(observer: Observer, bundle: Bundle) -> Array:
    """The ms from each step in a stream of poses to the first joint command that has moved the same way."""
    client = observer.client
    joint = bundle.kinematics.upper_body[0]
    commands: list[tuple[float, float]] = []  # s, and the joint's target in rad
    client.node.create_subscription(
        JointState, "joint_commands", lambda message: commands.append((time.monotonic(), message.position[joint])), 10
    )
    publisher = client.publisher(MOTION, JointTrajectory)
    signs = (-1) ** np.arange(_STEPS + 2)
    sent = []  # s
    for pose in _poses(bundle, _REACH * signs):
        point = JointTrajectoryPoint(positions=pose)
        sent.append(time.monotonic())
        for _ in range(_STEP_MESSAGES):
            publisher.publish(JointTrajectory(joint_names=[*BASE, *bundle.robot.joint_names], points=[point]))
            client.spin(1 / _RATE)

    times, targets = np.array(commands).T
    delays = []
    for began, ended, sign in zip(sent[2:], [*sent[3:], math.inf], signs[2:], strict=True):  # after the way in
        moved = sign * (targets - targets[times < began][-1]) > _ANSWERED
        if not (answers := times[moved & (began < times) & (times < ended)]).size:
            raise ControlError(f"the robot did not follow the stream: {client.statuses[-1]['message']}")
        delays.append(answers[0] - began)
    return 1000 * np.array(delays)
