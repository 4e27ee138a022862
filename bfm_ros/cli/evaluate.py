"""`bfm eval`: the model's figures in MuJoCo."""

from pathlib import Path
from typing import Annotated, Any

import typer
from rich.progress import Progress

from bfm_ros.cli.common import (
    DelayOption,
    DeviceOption,
    JsonOption,
    MethodOption,
    MjcfOption,
    ModelOption,
    SolverOption,
    TasksFileOption,
    as_device,
    errors,
    open_engine,
    show,
)
from bfm_ros.errors import ConfigError


def evaluate(
    tasks: Annotated[Path | None, typer.Option(help="A suite of rewards; by default config/suite.json.")] = None,
    goals: Annotated[int, typer.Option(min=0, max=1000, help="Instead, score this many random goal poses.")] = 0,
    hours: Annotated[float, typer.Option(min=0, max=1000, help="Instead, count falls under random prompts.")] = 0,
    velocities: Annotated[int, typer.Option(min=0, max=1000, help="Instead, track this many random velocities.")] = 0,
    places: Annotated[int, typer.Option(min=0, max=1000, help="Instead, walk to this many random places.")] = 0,
    utilities: Annotated[bool, typer.Option("--utilities", help="Instead, measure GDSF and its ablations.")] = False,
    seed: Annotated[int, typer.Option(min=0, help="Of whatever is random.")] = 0,
    mjcf: MjcfOption = None,
    delay: DelayOption = 0.0,
    model: ModelOption = None,
    method: MethodOption = None,
    solver: SolverOption = "fast",
    device: DeviceOption = "auto",
    tasks_file: TasksFileOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score a suite of rewards in MuJoCo."""
    from bfm_ros.sim.endurance import count_falls
    from bfm_ros.sim.goals import score_goals
    from bfm_ros.sim.navigation import score_places, score_velocities
    from bfm_ros.sim.scoring import read_suite, score_suite
    from bfm_ros.sim.utilities import score_utilities

    if sum(map(bool, (tasks, goals, hours, velocities, places, utilities))) > 1:
        raise ConfigError("give only one of --tasks, --goals, --hours, --velocities, --places and --utilities")
    engine = open_engine(model, method, solver, device, tasks_file)
    suite = read_suite(engine.bundle, tasks)
    options: dict[str, Any] = {"device": as_device(device), "mjcf": mjcf, "delay": delay}
    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as progress:
        bar = progress.add_task("simulating", total=hours or None)
        if hours:
            result = count_falls(engine, hours, seed, lambda done: progress.update(bar, completed=done), **options)
        elif utilities:
            result = score_utilities(engine, seed, **options)
        elif count := goals or velocities or places:
            measure = score_goals if goals else score_velocities if velocities else score_places
            result = measure(engine, count, seed, **options)
        else:
            result = score_suite(engine, suite, **options)
    show(result, as_json)
