"""`python -m recipes.g1`: rebuilds the scripted G1 model."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import Progress, TextColumn

from bfm_ros.cli.common import console, errors, require_extra
from bfm_ros.errors import BfmError

LOG = "log.jsonl"  # in the folder for checkpoints: every figure of every stage, with each reward term by name
_SHOWN_FIGURES = 4


def train(
    out: Annotated[Path, typer.Option(help="The bundle to write. An older one is replaced at the end.")] = Path(
        "runs/g1/bundle"
    ),
    work: Annotated[Path, typer.Option(help="The folder for checkpoints. Run again with it to resume.")] = Path(
        "runs/g1"
    ),
    steps: Annotated[
        int | None, typer.Option(min=1, help="Control steps to train the upright network for, in all.")
    ] = None,
    agile_steps: Annotated[int | None, typer.Option(min=1, help="The same for one leg and jumps.")] = None,
    floor_steps: Annotated[int | None, typer.Option(min=1, help="The same for the floor network.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    tiny: Annotated[bool, typer.Option("--tiny", help="Run every stage for seconds, to check the install.")] = False,
) -> None:
    """Train the G1 model from nothing: the paths to the floor, the controller, the encoder and the actor."""
    require_extra("train", "training")
    from recipes.g1.config import FULL, TINY
    from recipes.g1.pipeline import run_pipeline

    config = replace(TINY if tiny else FULL, seed=seed).with_steps(steps, agile_steps, floor_steps)
    with Progress(*Progress.get_default_columns(), TextColumn("{task.fields[figures]}"), console=errors) as progress:
        bars = {}
        for stage, done, total, figures in run_pipeline(config, work, out):
            with (work / LOG).open("a", encoding="utf-8") as log:
                print(json.dumps({"stage": stage, "done": done, **figures}), file=log)
            text = "  ".join(f"{name} {value:.3g}" for name, value in [*figures.items()][:_SHOWN_FIGURES])
            if stage not in bars:
                bars[stage] = progress.add_task(stage, total=total, completed=done, figures=text)
            progress.update(bars[stage], completed=done, figures=text)
    console.print(f"wrote {out}")


if __name__ == "__main__":
    try:
        typer.run(train)
    except (BfmError, OSError) as error:
        errors.print(f"error: {error}")
        sys.exit(2)
