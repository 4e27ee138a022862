"""`bfm train`: rebuilds the default model."""

from pathlib import Path
from typing import Annotated

import typer
from rich.progress import Progress, TextColumn

from bfm_ros.cli.common import console, errors, require_extra


def train(
    out: Annotated[Path, typer.Option(help="The bundle to write. An older one is replaced at the end.")] = Path(
        "runs/g1/bundle"
    ),
    work: Annotated[Path, typer.Option(help="The folder for checkpoints. Run again with it to resume.")] = Path(
        "runs/g1"
    ),
    steps: Annotated[int | None, typer.Option(min=1, help="Control steps to train the controller for, in all.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    tiny: Annotated[bool, typer.Option("--tiny", help="Run every stage for seconds, to check the install.")] = False,
) -> None:
    """Train the G1 model from nothing: the controller, rollouts, the encoder and the actor."""
    require_extra("train", "training")
    from bfm_ros.train.pipeline import FULL, TINY, run_pipeline

    recipe = TINY if tiny else FULL
    recipe = recipe._replace(seed=seed, controller_steps=steps or recipe.controller_steps)
    with Progress(*Progress.get_default_columns(), TextColumn("{task.fields[figures]}"), console=errors) as progress:
        bars = {}
        for stage, done, total, figures in run_pipeline(recipe, work, out):
            text = "  ".join(f"{name} {value:.3g}" for name, value in figures.items())
            if stage not in bars:
                bars[stage] = progress.add_task(stage, total=total, completed=done, figures=text)
            progress.update(bars[stage], completed=done, figures=text)
    console.print(f"wrote {out}")
