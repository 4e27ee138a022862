"""`bfm bench`: the speed of the running nodes, or of each job beside its baseline."""

import contextlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
import typer

from bfm_ros.cli.common import (
    DeviceOption,
    JsonOption,
    MjcfOption,
    ModelOption,
    RehearseOption,
    as_device,
    open_engine,
    progress_bar,
    require_extra,
    require_ros,
    show,
    show_table,
)
from bfm_ros.errors import ConfigError, PromptError
from bfm_ros.evaluation.machine import describe_processor
from bfm_ros.ros.isolation import confine, isolate

if TYPE_CHECKING:
    from bfm_ros import TaskEngine
    from bfm_ros.bench.latency import Prompt
    from bfm_ros.model.providers import Device


def bench(
    context: typer.Context,
    prompts: Annotated[int, typer.Option(min=1, help="How many random prompts to send; a fifth are goals.")] = 200,
    soak: Annotated[float, typer.Option(min=0, help="Instead, prompt, stop and restart it for this many minutes.")] = 0,
    starts: Annotated[int, typer.Option(min=0, help="Instead, count false faults in this many launches.")] = 0,
    sim_time: Annotated[
        bool, typer.Option("--sim-time", help="With --starts: on the simulator's clock, as `make sim` runs.")
    ] = False,
    joins: Annotated[int, typer.Option(min=0, help="Instead, count false faults as this many nodes join.")] = 0,
    bridge: Annotated[
        bool, typer.Option("--bridge", help="Instead, measure the bridge against the stand-in G1.")
    ] = False,
    odometry: Annotated[
        int, typer.Option(min=0, help="Instead, measure leg odometry on the stand-in G1: 10 m, then this many places.")
    ] = 0,
    clips: Annotated[bool, typer.Option("--clips", help="Instead, time a stream of poses and long clips.")] = False,
    speed: Annotated[bool, typer.Option("--speed", help="Instead, time each job beside its baseline.")] = False,
    policy: Annotated[bool, typer.Option("--policy", help="Instead, time one step of the model's policy.")] = False,
    rehearse: RehearseOption = False,
    mjcf: MjcfOption = None,
    model: ModelOption = None,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Start the simulation, and measure prompt latency, command rate, tick time and memory.

    With only --device cuda or tensorrt, it times the encoder, BLS and the policy there beside the CPU instead.
    """
    modes = sum(map(bool, (speed, policy, clips, bridge, odometry, soak, starts, joins)))
    if modes > 1:
        raise ConfigError(
            "give only one of --speed, --policy, --clips, --bridge, --odometry, --soak, --starts and --joins"
        )
    if sim_time and not starts:
        raise ConfigError("--sim-time goes with --starts")
    source = context.get_parameter_source("prompts")
    gives_prompts = source is not None and source.name == "COMMANDLINE"
    if as_device(device) in ("cuda", "tensorrt") and not (modes or gives_prompts or rehearse or mjcf):
        _compare_with_cpu(model, as_device(device), as_json)
        return
    if policy:
        _time_policy(model, as_device(device), as_json)
        return
    if speed:
        if model or mjcf or rehearse:
            raise ConfigError("--speed measures the default model, and takes none of --model, --mjcf and --rehearse")
        require_extra("train", "--speed")
        from bfm_ros.evaluation.speed import measure_speed

        with progress_bar("timing"):
            figures = measure_speed(as_device(device))
        show({"processor": describe_processor(), **figures}, as_json)
        return

    require_ros()
    confine(os.environ)
    from bfm_ros.bench.bridge import measure_bridge
    from bfm_ros.bench.clips import measure_clips
    from bfm_ros.bench.latency import measure_latency
    from bfm_ros.bench.odometry import measure_odometry
    from bfm_ros.bench.soak import measure_soak
    from bfm_ros.bench.starts import measure_joins, measure_starts
    from bfm_ros.model.bundle import Bundle

    bundle = Bundle(model)
    arguments = [f"model:={bundle.path}", f"device:={as_device(device)}", f"rehearse:={str(rehearse).lower()}"]
    arguments += [f"mjcf:={mjcf}"] if mjcf else []
    if bridge or odometry:
        isolate(os.environ)
        arguments.append(f"domain:={os.environ['ROS_DOMAIN_ID']}")
        figures = measure_odometry(arguments, odometry) if odometry else measure_bridge(arguments)
    elif clips:
        figures = measure_clips(arguments, bundle)
    elif starts:
        figures = measure_starts(arguments, starts, sim_time)
    elif joins:
        figures = measure_joins(arguments, joins)
    else:
        chosen = _random_prompts(open_engine(model, None, "fast", device, None), prompts)
        figures = measure_soak(arguments, bundle, chosen, soak) if soak else measure_latency(arguments, chosen)
    show({"processor": describe_processor(), "buffer_size": bundle.buffer_size, **figures}, as_json)


def _compare_with_cpu(model: str | Path | None, device: "Device", as_json: bool) -> None:
    from bfm_ros.evaluation.devices import compare_devices
    from bfm_ros.model.bundle import Bundle

    rows = compare_devices(Bundle(model), device)
    if as_json:
        show({row.job: row._asdict() | {"agrees": row.agrees} for row in rows}, as_json)
    else:
        cells = [(*row[:3], f"{row.difference:.1e}", "yes" if row.agrees else "NO") for row in rows]
        show_table(cells, "job", "CPU, ms", f"{device}, ms", "difference", "agree")
    if wrong := [row.job for row in rows if not row.agrees]:
        raise ConfigError(f"{device} and the CPU disagree on {' and '.join(wrong)}; run the robot with device:=cpu")


def _time_policy(model: str | Path | None, device: "Device", as_json: bool) -> None:
    from bfm_ros.evaluation.devices import time_policy
    from bfm_ros.model.bundle import Bundle
    from bfm_ros.model.networks import Policy

    bundle = Bundle(model)
    show({"processor": describe_processor(), "policy_step_ms": time_policy(bundle, Policy(bundle, device))}, as_json)


def _random_prompts(engine: "TaskEngine", count: int) -> list["Prompt"]:
    from bfm_ros.evaluation.generators import random_reward
    from bfm_ros.evaluation.goals import random_goal

    rng = np.random.default_rng(0)
    chosen: list[Prompt] = []
    while len(chosen) < count:
        with contextlib.suppress(PromptError):  # a refusal is quick, and would flatter the latency
            reward = random_reward(engine, rng)
            engine.check_reward(reward)
            chosen.append(random_goal(engine.bundle, rng) if len(chosen) % 5 == 4 else reward)
    return chosen
