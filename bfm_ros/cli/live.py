"""The commands that talk to running nodes: `send`, `call` and `bench`."""

import contextlib
import os
import uuid
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

from bfm_ros.cli.common import (
    DeviceOption,
    JsonOption,
    ModelOption,
    RehearseOption,
    as_device,
    console,
    open_engine,
    progress_bar,
    require_extra,
    require_ros,
    show,
)
from bfm_ros.cli.launch import running
from bfm_ros.cli.prompt import (
    ExpressionArgument,
    GoalOption,
    LabelsOption,
    MotionOption,
    PlaceOption,
    UtilityOption,
    VelocityOption,
    read_prompt,
)
from bfm_ros.errors import ConfigError, PromptError
from bfm_ros.nodes.isolation import isolate

if TYPE_CHECKING:
    from bfm_ros.nodes.client import Client

NamespaceOption = Annotated[str, typer.Option("--namespace", help="The robot's ROS namespace.")]
TimeoutOption = Annotated[float, typer.Option("--timeout", min=0, help="Seconds to wait for the nodes.")]


def connect(namespace: str, timeout: float) -> contextlib.AbstractContextManager["Client"]:
    require_ros()
    # A prompt meant for a simulator must not reach a real robot, so another host takes a deliberate setting.
    os.environ.setdefault("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    from bfm_ros.nodes.client import open_client

    return open_client(namespace, timeout)


def send(
    expression: ExpressionArgument = None,
    goal: GoalOption = None,
    labels: LabelsOption = None,
    utility: UtilityOption = None,
    cmd_vel: VelocityOption = None,
    seconds: Annotated[float, typer.Option(min=0, help="How long --cmd-vel goes on publishing.")] = 3.0,
    goal_pose: PlaceOption = None,
    frame: Annotated[
        str, typer.Option(help="--goal-pose's frame: base_link is the robot's, odom the fixed one.")
    ] = "base_link",
    motion: MotionOption = None,
    wait: Annotated[bool, typer.Option("--wait", help="Also print the status that ends the task.")] = False,
    namespace: NamespaceOption = "",
    timeout: TimeoutOption = 20.0,
    as_json: JsonOption = False,
) -> None:
    """Publish a prompt and print its status. Exits 1 if it was refused."""
    kind, arguments = read_prompt(
        reward=expression,
        goal=goal,
        labels=labels,
        utility=utility,
        cmd_vel=cmd_vel,
        goal_pose=goal_pose,
        motion=motion,
    )
    options: dict[str, dict[str, Any]] = {"cmd_vel": {"seconds": seconds}, "goal_pose": {"frame": frame}}
    with connect(namespace, timeout) as client:
        status = getattr(client, kind)(*arguments, **options.get(kind, {}))
        _print_status(status, as_json)
        if wait and status["state"] in ("queued", "running"):
            _print_status(client.outcome(status), as_json)
    raise typer.Exit(int(status["state"] == "refused"))


def _print_status(status: dict[str, str], as_json: bool) -> None:
    if as_json:
        show(status, as_json)
    else:
        timing = f" ({status['method']}, {float(status['elapsed_ms']):.0f} ms)" if status["state"] == "running" else ""
        reason = f": {status['message']}" if status["message"] else ""
        console.print(f"task {status['id']} {status['state']}{timing}{reason}", soft_wrap=True)


def call(
    services: Annotated[list[str], typer.Argument(help="Such as bfm/arm, bfm/start, bfm/stop or sim/reset.")],
    namespace: NamespaceOption = "",
    timeout: TimeoutOption = 20.0,
) -> None:
    """Call the nodes' services in order. Exits 1 at the first that refuses."""
    with connect(namespace, timeout) as client:
        for service in services:
            success, message = client.call(service)
            console.print(f"{service}: {message}", soft_wrap=True)
            if not success:
                raise typer.Exit(1)


def bench(
    prompts: Annotated[int, typer.Option(min=1, help="How many random prompts to send; a fifth are goals.")] = 200,
    soak: Annotated[float, typer.Option(min=0, help="Instead, send good and bad prompts for this many minutes.")] = 0,
    bridge: Annotated[
        bool, typer.Option("--bridge", help="Instead, measure the bridge against the stand-in G1.")
    ] = False,
    speed: Annotated[bool, typer.Option("--speed", help="Instead, time each job beside its baseline.")] = False,
    rehearse: RehearseOption = False,
    model: ModelOption = None,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Start the simulation, and measure prompt latency, command rate, tick time and memory."""
    if speed + bridge + bool(soak) > 1:
        raise ConfigError("give only one of --speed, --bridge and --soak")
    if speed:
        if model or rehearse:
            raise ConfigError("--speed measures the default model, and takes neither --model nor --rehearse")
        require_extra("train", "--speed")
        from bfm_ros.benchmarks.speed import measure_speed

        with progress_bar("timing"):
            figures = measure_speed(as_device(device))
        show(figures, as_json)
        return

    from bfm_ros.sim.endurance import random_reward
    from bfm_ros.sim.goals import random_goal, upper_body

    engine, rng = open_engine(model, None, "fast", device, None), np.random.default_rng(0)
    chosen: list[str | dict[str, float]] = []
    while len(chosen) < prompts:
        with contextlib.suppress(PromptError):  # a refusal is quick, and would flatter the latency
            reward = random_reward(engine, rng)
            engine.check_reward(reward)
            chosen.append(random_goal(engine.bundle, rng) if len(chosen) % 5 == 4 else reward)

    namespace = f"bench_{uuid.uuid4().hex[:8]}"
    arguments = [f"namespace:={namespace}", f"model:={engine.bundle.path}", f"device:={device}", "viewer:=false"]
    arguments.append(f"rehearse:={str(rehearse).lower()}")
    if bridge:
        isolate(os.environ)
        arguments += [f"domain:={os.environ['ROS_DOMAIN_ID']}", "autostart:=true"]
    with running("g1_standin" if bridge else "sim", arguments, quiet=True), connect(namespace, timeout=60) as client:
        from bfm_ros.nodes.bench import Bench

        if soak:
            result = Bench(client).soak(chosen, soak, engine.bundle.robot.joint_names[upper_body(engine.bundle)[0]])
        else:
            result = Bench(client).bridge() if bridge else Bench(client).latency(chosen)
    show({"buffer_size": engine.bundle.buffer_size, **result}, as_json)
