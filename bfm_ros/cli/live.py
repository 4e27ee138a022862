"""The commands that talk to running nodes: `send` and `call`."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bfm_ros.cli.common import JsonOption, console, errors, require_ros, show
from bfm_ros.cli.prompt import (
    FpsOption,
    GoalOption,
    HoldOption,
    LabelsOption,
    LoopOption,
    MotionOption,
    PlaceOption,
    PromptArgument,
    SpeedOption,
    UtilityOption,
    VelocityOption,
    in_frame,
    read_prompts,
)
from bfm_ros.ros.isolation import default_to_this_host

if TYPE_CHECKING:
    from bfm_ros.client.client import Client
    from bfm_ros.client.connection import Connection
    from bfm_ros.client.graph import Peer
    from bfm_ros.client.handle import Handle, TaskStatus
    from bfm_ros.prompts.kinds import Prompt

NamespaceOption = Annotated[str, typer.Option("--namespace", help="The robot's ROS namespace.")]
TimeoutOption = Annotated[float, typer.Option("--timeout", min=0, help="Seconds to wait for the nodes.")]

_DRIVE_PERIOD = 0.05  # s between a velocity's messages
_WATCH_PERIOD = 0.2  # s between looks at a task that is waited for


def stay_on_this_host() -> None:
    """A prompt meant for a simulator must not reach a real robot, so another host takes a deliberate setting."""
    require_ros()
    default_to_this_host(os.environ)


@contextlib.contextmanager
def join(namespace: str, timeout: float) -> Iterator["Peer"]:
    """A bare node, which is quick to start."""
    stay_on_this_host()
    from bfm_ros.client.graph import Peer, open_node

    with open_node(namespace) as node, contextlib.closing(Peer(node, timeout)) as peer:
        yield peer


def connect(namespace: str, timeout: float) -> contextlib.AbstractContextManager["Connection"]:
    """A node for watching the graph."""
    stay_on_this_host()
    from bfm_ros.client.connection import open_client

    return open_client(namespace, timeout)


def send(
    prompt: PromptArgument = None,
    goal: GoalOption = None,
    labels: LabelsOption = None,
    utility: UtilityOption = None,
    cmd_vel: VelocityOption = None,
    seconds: Annotated[float, typer.Option(min=0, help="How long a velocity goes on being sent.")] = 3.0,
    goal_pose: PlaceOption = None,
    frame: Annotated[
        str, typer.Option(help="--goal-pose's frame: base_link is the robot's, odom the fixed one.")
    ] = "base_link",
    motion: MotionOption = None,
    fps: FpsOption = None,
    speed: SpeedOption = None,
    loop: LoopOption = False,
    model: Annotated[
        Path | None, typer.Option(help="The robot's model, for a clip of one that is not shipped.")
    ] = None,
    hold: HoldOption = None,
    wait: Annotated[bool, typer.Option("--wait", help="Also print the status that ends the task.")] = False,
    namespace: NamespaceOption = "",
    timeout: TimeoutOption = 20.0,
    as_json: JsonOption = False,
) -> None:
    """Publish a prompt and print its status. Exits 1 if it was refused, or has failed."""
    prompts = read_prompts(
        prompt,
        hold=hold,
        goal=goal,
        labels=labels,
        utility=utility,
        cmd_vel=cmd_vel,
        goal_pose=goal_pose,
        motion=motion,
        fps=fps,
        speed=speed,
        loop=loop,
        model=model,
    )
    stay_on_this_host()
    from bfm_ros.client.client import Client

    with Client(namespace, timeout) as client:
        handles: list[Handle] = []
        for each in prompts:
            handles.append(_start(client, in_frame(each, frame), seconds, as_json))
            if handles[-1].status.failed:
                raise typer.Exit(1)
        if wait:
            for handle in handles[hold is not None :] or handles:
                _follow(handle, as_json)
        raise typer.Exit(int(any(handle.status.failed for handle in handles)))


def _start(client: "Client", prompt: "Prompt", seconds: float, as_json: bool) -> "Handle":
    """Sends a prompt. A velocity goes as a stream, so that the robot stands if this process is ended."""
    from bfm_ros.prompts.kinds.driving import STREAM_TIMEOUT, VelocityPrompt

    if not isinstance(prompt, VelocityPrompt):
        handle = client.send(prompt)
        _print_status(handle.history[0], as_json)
        return handle

    message = VelocityPrompt(prompt.velocity, STREAM_TIMEOUT)
    handle = client.send(message)
    _print_status(handle.history[0], as_json)
    deadline = time.monotonic() + (seconds if prompt.seconds is None else prompt.seconds)
    while time.monotonic() < deadline and not handle.wait(_DRIVE_PERIOD).ended:
        handle.update(message)
    if prompt.seconds is not None:
        handle.update(VelocityPrompt(prompt.velocity, _DRIVE_PERIOD))
    if handle.status.failed and len(handle.history) > 1:
        errors.print(f"task {handle.status.id} failed: {handle.status.message}")
    return handle


def _follow(handle: "Handle", as_json: bool) -> None:
    """Prints the status that ends the task. Warnings that come meanwhile go to the standard error."""
    shown = handle.history[0]
    while not shown.ended:
        latest = handle.wait(_WATCH_PERIOD)
        if latest.ended:
            _print_status(latest, as_json)
        elif latest.level == "WARN" and shown.level != "WARN":
            errors.print(f"task {latest.id} warning: {latest.message}")
        shown = latest


def _print_status(status: "TaskStatus", as_json: bool) -> None:
    if as_json:
        ending = {"state": status.state} | ({"outcome": status.outcome} if status.outcome else {})
        show({**status.values, **ending, "level": status.level, "message": status.message}, as_json)
        return
    line = f"task {status.id} {status.state}"
    if status.state == "running":
        predicted = "" if status.predicted_score is None else f", predicted score {status.predicted_score:.2f}"
        line += f" ({status.values['method']}, {float(status.values['elapsed_ms']):.0f} ms{predicted})"
    if status.message:
        line += f": {status.message}"
    if status.outcome:
        line += f" ({status.outcome})"
    console.print(line, soft_wrap=True)


def call(
    services: Annotated[list[str], typer.Argument(help="Such as bfm/arm, bfm/start, bfm/stop or sim/reset.")],
    namespace: NamespaceOption = "",
    timeout: TimeoutOption = 20.0,
) -> None:
    """Call the nodes' services in order. Exits 1 at the first that refuses."""
    with join(namespace, timeout) as peer:
        for service in services:
            success, message = peer.call(service)
            console.print(f"{service}: {message}", soft_wrap=True)
            if not success:
                raise typer.Exit(1)
