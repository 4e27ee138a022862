"""The commands that infer and simulate without ROS: `infer`, `rollout` and `eval`."""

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
from bfm_ros.cli.prompt import ExpressionArgument, GoalOption, LabelsOption, Pose, infer_prompt, read_prompt
from bfm_ros.errors import ConfigError

SeedOption = Annotated[int, typer.Option("--seed", min=0)]


def infer(
    expression: ExpressionArgument = None,
    goal: GoalOption = None,
    labels: LabelsOption = None,
    model: ModelOption = None,
    method: MethodOption = None,
    solver: SolverOption = "fast",
    device: DeviceOption = "auto",
    tasks_file: TasksFileOption = None,
    as_json: JsonOption = False,
) -> None:
    """Infer a task vector. With --json, print it too."""
    prompt, engine = read_prompt(expression, goal, labels), open_engine(model, method, solver, device, tasks_file)
    task = infer_prompt(engine, prompt)
    result = {"model_id": engine.bundle.model_id, "provider": engine.provider, "method": task.method}
    show({**result, "inference_ms": task.seconds * 1000, "warning": task.warning, "z": task.z.tolist()}, as_json)


def rollout(
    expression: ExpressionArgument = None,
    goal: GoalOption = None,
    labels: LabelsOption = None,
    seconds: Annotated[float, typer.Option(help="How long to run.")] = 6.0,
    seed: SeedOption = 0,
    mjcf: MjcfOption = None,
    delay: DelayOption = 0.0,
    model: ModelOption = None,
    method: MethodOption = None,
    solver: SolverOption = "fast",
    device: DeviceOption = "auto",
    tasks_file: TasksFileOption = None,
    as_json: JsonOption = False,
) -> None:
    """Infer a task and run it in MuJoCo. Prints the mean of each quantity once the robot has settled."""
    from bfm_ros.sim import rollout as sim
    from bfm_ros.sim.scoring import score, settled

    prompt, engine = read_prompt(expression, goal, labels), open_engine(model, method, solver, device, tasks_file)
    task = infer_prompt(engine, prompt)
    (run,) = sim.rollout(
        engine.bundle, [task], seconds=seconds, seeds=[seed], device=as_device(device), mjcf=mjcf, delay=delay
    )
    names, result = ["base.vx", "base.vy", "base.wz", "base.z"], dict[str, Any](fell=bool(run.fallen[-1]))
    if isinstance(prompt, str):
        reward = engine.language.compile(prompt)
        names, result["score"] = [*names, *reward.quantities], score(run, reward)
    elif isinstance(prompt, Pose):
        names += [engine.language.quantities[f"{name.lower()}.pos"] for name in prompt.names]
    result["means"] = {name: float(run.quantities[name][settled(run)].mean()) for name in names}
    show({**result, "method": task.method, "warning": task.warning}, as_json)


def evaluate(
    tasks: Annotated[Path | None, typer.Option(help="A suite of rewards; by default config/suite.json.")] = None,
    goals: Annotated[int, typer.Option(min=0, max=1000, help="Score this many random goal poses instead.")] = 0,
    hours: Annotated[
        float, typer.Option(min=0, max=1000, help="Count falls in this much random prompting instead.")
    ] = 0,
    seed: Annotated[int, typer.Option(min=0, help="Of the random goals or prompts.")] = 0,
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
    from bfm_ros.sim.scoring import read_suite, score_suite

    if bool(tasks) + bool(goals) + bool(hours) > 1:
        raise ConfigError("give only one of --tasks, --goals and --hours")
    suite, engine = read_suite(tasks), open_engine(model, method, solver, device, tasks_file)
    options: dict[str, Any] = {"device": as_device(device), "mjcf": mjcf, "delay": delay}
    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as progress:
        bar = progress.add_task("simulating", total=hours or None)
        if hours:
            result = count_falls(engine, hours, seed, lambda done: progress.update(bar, completed=done), **options)
        else:
            result = score_goals(engine, goals, seed, **options) if goals else score_suite(engine, suite, **options)
    show(result, as_json)
