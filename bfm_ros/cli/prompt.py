"""A prompt as the command line gives it: an expression, a goal or a file of labels."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
import typer

from bfm_ros.arrays import Array
from bfm_ros.errors import ConfigError, PromptError

if TYPE_CHECKING:
    from bfm_ros.inference.engine import Task, TaskEngine

ExpressionArgument = Annotated[str | None, typer.Argument(metavar="[EXPR]", help="A reward, or a named task.")]
GoalOption = Annotated[list[str] | None, typer.Option("--goal", help="A goal pose: 'JOINT=RAD JOINT=RAD ...'.")]
LabelsOption = Annotated[Path | None, typer.Option("--labels", help="A .npy file with a reward for each buffer state.")]


@dataclass(frozen=True)
class Pose:
    names: list[str]
    angles: list[float]


Prompt = str | Pose | Array


def read_prompt(expression: str | None, goal: list[str] | None, labels: Path | None) -> Prompt:
    if (expression is not None) + bool(goal) + bool(labels) != 1:
        raise ConfigError("give exactly one prompt: an expression, --goal or --labels")
    if expression is not None:
        return expression.encode(errors="replace").decode()  # arguments need not be valid UTF-8, but messages must
    return _read_labels(labels) if labels else _read_pose(" ".join(goal or []))


def infer_prompt(engine: "TaskEngine", prompt: Prompt) -> "Task":
    if isinstance(prompt, Pose):
        return engine.solve(engine.check_goal(prompt.names, prompt.angles))
    return engine.reward(prompt) if isinstance(prompt, str) else engine.labels(prompt)


def _read_pose(text: str) -> Pose:
    pose = Pose([], [])
    for pair in filter(None, re.split(r"[\s;]+|,(?!\d)", re.sub(r"\s*[=:]+\s*", "=", text))):
        name, _, angle = pair.partition("=")
        try:
            pose.angles.append(float(angle))
        except ValueError:
            raise PromptError(f"a goal is written JOINT=RAD, with a decimal point, not '{pair}'") from None
        pose.names.append(name)
    return pose


def _read_labels(path: Path) -> Array:
    try:
        with path.open("rb") as file:
            labels = np.lib.format.read_array(file).astype(np.float32).squeeze()
    except (OSError, ValueError, TypeError) as error:
        raise ConfigError(f"cannot read {path} as a .npy array of numbers: {error}") from error
    if labels.ndim != 1:
        raise PromptError(f"{path} has the shape {labels.shape}, but labels are one number for each buffer state")
    return labels
