"""`bfm train`: from a recipe to a model."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.progress import Progress, TextColumn

from bfm_ros.cli.common import console, errors, require_extra
from bfm_ros.errors import ConfigError

if TYPE_CHECKING:
    from bfm_ros.train.progress import Progress as Report

_SHOWN_FIGURES = 5
_NO_RECIPE = (
    "name a recipe, as in `bfm train go2`, or write one with `bfm train --init ROBOT.xml`. The scripted G1 model is "
    "rebuilt with `python -m recipes.g1`, in a checkout"
)


def train(
    name: Annotated[
        str | None,
        typer.Argument(metavar="RECIPE", help="A recipe's file, or a shipped one's name: g1_learned or go2."),
    ] = None,
    init: Annotated[
        Path | None, typer.Option(metavar="ROBOT.xml", help="Print a first recipe for the robot in this MJCF.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The bundle to write at the end; by default `bundle` in the work folder.")
    ] = None,
    work: Annotated[
        Path | None, typer.Option(help="The folder for data, checkpoints and curves; by default runs/NAME.")
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Control steps to have trained for, in all.")] = None,
    minutes: Annotated[float | None, typer.Option(min=0, help="Stop PPO after so long. 0 only exports.")] = None,
    device: Annotated[str, typer.Option(help="cpu, or cuda to simulate with mujoco-warp.")] = "cpu",
    clips: Annotated[Path | None, typer.Option(help="The folder that holds the recipe's clips.")] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Start a new run without the recipe's checkpoint.")] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**32)] = 0,
    tiny: Annotated[bool, typer.Option("--tiny", help="Run every stage for a moment, to check the install.")] = False,
) -> None:
    """Train a model from a recipe. Run the same command again to resume."""
    if init:
        if name or out or work:
            raise ConfigError("--init only prints a recipe: save it, and then train from that file")
        _print_first_recipe(init)
        return
    if name is None:
        raise ConfigError(_NO_RECIPE)
    require_extra("train", "training")
    from bfm_ros.train import pipeline
    from bfm_ros.train.recipe import changed, read_recipe
    from bfm_ros.train.tiny import shrink

    recipe = read_recipe(name)
    if clips:
        if not (recipe.clips and clips.expanduser().is_dir()):
            raise ConfigError(f"--clips: {f'{clips} is not a folder' if recipe.clips else 'the recipe has no clips'}")
        recipe = changed(recipe, clips=changed(recipe.clips, folder=clips.expanduser()))
    if tiny:
        recipe = shrink(recipe)
    if steps:
        recipe = changed(recipe, ppo=changed(recipe.ppo, steps=steps))
    if fresh:
        recipe = changed(recipe, checkpoint=None)
    work = (work or Path("runs", recipe.name)).expanduser()
    out = (out or work / "bundle").expanduser()
    run = pipeline.Run(work, out, device.strip().lower(), seed, math.inf if minutes is None else minutes)
    _show(pipeline.train(recipe, run))
    console.print(f"wrote {out}")


def _print_first_recipe(mjcf: Path) -> None:
    require_extra("train", "training")
    from bfm_ros.train.first_recipe import FirstRecipe
    from bfm_ros.train.survey import Survey

    survey = Survey(mjcf.expanduser())
    recipe = FirstRecipe(survey)
    typer.echo(recipe, nl=False)
    parts = survey.kinematics.parts
    errors.print(f"found {len(survey.robot.joints)} joints, {survey.mass:.1f} kg and the feet {', '.join(parts.feet)}")
    for what in recipe.missing:
        errors.print(f"not found: {what}")


def _show(reports: Iterable["Report"]) -> None:
    """A bar for each stage on a terminal. A log gets a line for each report with figures, and as each stage ends."""
    columns = (*Progress.get_default_columns(), TextColumn("{task.fields[figures]}", markup=False))
    with Progress(*columns, console=errors, disable=not errors.is_terminal) as progress:
        bars = {}
        for stage, done, total, figures in reports:
            shown = [*figures.items()][:_SHOWN_FIGURES]
            text = "  ".join(f"{name.removeprefix(stage + '/')} {value:.4g}" for name, value in shown)
            if stage not in bars:
                bars[stage] = progress.add_task(stage, total=total, completed=done, figures=text)
            progress.update(bars[stage], completed=done, figures=text)
            if not errors.is_terminal and (figures or done == total):
                errors.print(f"{stage} {done:,}/{total:,}  {text}")
