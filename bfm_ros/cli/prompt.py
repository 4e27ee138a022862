"""Prompts as the command line gives them."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import typer

from bfm_ros.arrays import Array
from bfm_ros.errors import ConfigError, PromptError
from bfm_ros.files import read_yaml
from bfm_ros.robot.spec import Record

ExpressionArgument = Annotated[str | None, typer.Argument(metavar="[EXPR]", help="A reward, or a named task.")]
GoalOption = Annotated[list[str] | None, typer.Option("--goal", help="A goal pose: 'JOINT=RAD JOINT=RAD ...'.")]
LabelsOption = Annotated[Path | None, typer.Option("--labels", help="A .npy file with a reward for each buffer state.")]
UtilityOption = Annotated[str | None, typer.Option("--utility", help="A GDSF utility over vx, vy, wz, height, power.")]
VelocityOption = Annotated[str | None, typer.Option("--cmd-vel", help="A velocity: 'VX VY WZ', in m/s and rad/s.")]
PlaceOption = Annotated[str | None, typer.Option("--goal-pose", help="A place to walk to: 'X Y YAW', in m and rad.")]
MotionOption = Annotated[Path | None, typer.Option("--motion", help="A trajectory_msgs/JointTrajectory in YAML.")]


class Prompt(NamedTuple):
    """`kind` is its flag, and the method of `Client` that publishes its `arguments`."""

    kind: str
    arguments: tuple[Any, ...]


class _Duration(Record):
    sec: float = 0
    nanosec: float = 0


class _Waypoint(Record):
    positions: list[float]
    time_from_start: _Duration | float
    velocities: Any = None  # these three are the message's, and are not used
    accelerations: Any = None
    effort: Any = None


class _Trajectory(Record):
    joint_names: list[str]
    points: list[_Waypoint]
    header: Any = None


def read_prompt(**given: Any) -> Prompt:
    """The one prompt among a command's arguments, each named by its kind."""
    chosen = [kind for kind, value in given.items() if value is not None and value != []]
    if len(chosen) != 1:
        flags = ", ".join(f"--{kind.replace('_', '-')}" for kind in given if kind != "reward")
        raise ConfigError(f"give exactly one prompt: an expression, or one of {flags}")
    return Prompt(chosen[0], _READERS[chosen[0]](given[chosen[0]]))


def _text(text: str) -> tuple[str]:
    return (text.encode(errors="replace").decode(),)  # arguments need not be valid UTF-8, but messages must


def _pose(texts: list[str]) -> tuple[list[str], list[float]]:
    names, angles = [], []
    for pair in filter(None, re.split(r"[\s;]+|,(?!\d)", re.sub(r"\s*[=:]+\s*", "=", " ".join(texts)))):
        name, _, angle = pair.partition("=")
        try:
            angles.append(float(angle))
        except ValueError:
            raise PromptError(f"a goal is written JOINT=RAD, with a decimal point, not '{pair}'") from None
        names.append(name)
    return names, angles


def _three_numbers(text: str) -> tuple[float, ...]:
    words = (
        re.split(r"[\s;]+|,\s+", text.strip(" []()")) if re.search(r"\d[\s;]|,\s", text.strip()) else text.split(",")
    )
    try:
        x, y, z = map(float, filter(None, words))
    except ValueError:
        raise PromptError(f"expected three numbers with decimal points, such as '0.5 0 0', not '{text}'") from None
    return x, y, z


def _labels(path: Path) -> tuple[Array]:
    try:
        with path.open("rb") as file:
            labels = np.lib.format.read_array(file).astype(np.float32).squeeze()
    except (OSError, ValueError, TypeError) as error:
        raise ConfigError(f"cannot read {path} as a .npy array of numbers: {error}") from error
    if labels.ndim != 1:
        raise PromptError(f"{path} has the shape {labels.shape}, but labels are one number for each buffer state")
    return (labels,)


def _motion(path: Path) -> tuple[list[str], list[float], list[list[float]]]:
    motion = read_yaml(path, _Trajectory)
    stamps = (point.time_from_start for point in motion.points)
    times = [stamp if isinstance(stamp, float) else stamp.sec + stamp.nanosec / 1e9 for stamp in stamps]
    return motion.joint_names, times, [point.positions for point in motion.points]


_READERS: dict[str, Callable[[Any], tuple[Any, ...]]] = {
    "reward": _text,
    "goal": _pose,
    "labels": _labels,
    "utility": _text,
    "cmd_vel": _three_numbers,
    "goal_pose": _three_numbers,
    "motion": _motion,
}
