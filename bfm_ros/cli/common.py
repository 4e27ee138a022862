"""Options and output that the commands share. Heavy imports wait until a command needs them."""

import ctypes.util
import importlib.util
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from bfm_ros.errors import ConfigError

if TYPE_CHECKING:
    from bfm_ros.model.providers import Device
    from bfm_ros.sim.engine import TaskEngine

# Markup is off because prompts and file names are the user's text.
console = Console(markup=False, highlight=False, emoji=False)
errors = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)

_EXTRAS = {
    "train": ("torch", "onnx", "h5py", "huggingface_hub", "safetensors", "tensorboard"),
    "pictures": ("imageio", "imageio_ffmpeg", "matplotlib"),
}
PLOTS = (".png", ".svg", ".pdf")

ModelOption = Annotated[
    Path | None, typer.Option("--model", help="A bundle's folder, or g1 (the default), g1_learned or go2.")
]
MethodOption = Annotated[str | None, typer.Option("--method", help="Such as ols or bls@wr. By default the model's.")]
SolverOption = Annotated[str, typer.Option("--solver", help="BLS's solver: fast, or the paper's reference.")]
DeviceOption = Annotated[str, typer.Option("--device", help="auto, cpu, cuda or tensorrt.")]
TasksFileOption = Annotated[
    Path | None, typer.Option("--tasks-file", help="Named tasks; by default config/tasks.yaml.")
]
MjcfOption = Annotated[Path | None, typer.Option("--mjcf", help="Simulate another model with the same joint names.")]
DelayOption = Annotated[float, typer.Option("--delay", help="Seconds that commands take to reach the servos.")]
RehearseOption = Annotated[bool, typer.Option("--rehearse", help="Try several task vectors in MuJoCo first.")]
AdaptOption = Annotated[bool, typer.Option("--adapt", help="Improve the task vector by simulated rollouts (LoLA).")]
AllowFloorOption = Annotated[
    bool, typer.Option("--allow-floor/--no-allow-floor", help="Permit tasks that go to the floor, run or jump.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def as_device(name: str) -> "Device":
    """The value of --device."""
    return cast("Device", name.strip().lower())  # a graph refuses any other name


def open_engine(
    model: Path | None, method: str | None, solver: str, device: str, tasks: Path | None, **options: Any
) -> "TaskEngine":
    """The engine that a command's flags ask for. `options` are `TaskEngine`'s others."""
    from bfm_ros import Bundle, TaskEngine

    bundle = Bundle(model)
    return TaskEngine(bundle, method=method, solver=solver, device=as_device(device), tasks_file=tasks, **options)


def require_picture(path: Path | None, option: str, *suffixes: str) -> None:
    """Checks, before the work that it would show, that a picture can be written."""
    if path is None:
        return
    require_extra("pictures", option)
    require_folder(path, option, *suffixes)


def require_folder(path: Path | None, option: str, *suffixes: str) -> None:
    """Checks, before the work that it would hold, that a file of one of these kinds can be written."""
    if path is None:
        return
    if path.suffix.lower() not in suffixes:
        raise ConfigError(f"{option} takes a file that ends in {' or '.join(suffixes)}, not {path}")
    if not path.parent.is_dir():
        raise ConfigError(f"{option} cannot write {path}: there is no folder {path.parent}")


def render_without_display() -> None:
    """Call it before MuJoCo is imported, which is when that reads the setting."""
    if os.environ.setdefault("MUJOCO_GL", "osmesa") == "osmesa" and not ctypes.util.find_library("OSMesa"):
        raise ConfigError("rendering needs OSMesa (apt install libosmesa6), or MUJOCO_GL=egl on a machine with a GPU")


def require_ros() -> None:
    """Raises `ConfigError`, with the remedy, unless rclpy is installed."""
    if importlib.util.find_spec("rclpy") is None:
        raise ConfigError("ROS 2 was not found: source your install, or install the `kilted` or `jazzy` extra")


def require_extra(extra: str, purpose: str) -> None:
    """Raises `ConfigError`, with the remedy, unless that extra is installed."""
    if missing := [module for module in _EXTRAS[extra] if importlib.util.find_spec(module) is None]:
        raise ConfigError(
            f"{purpose} needs {missing[0]}: install this package's `{extra}` extra, or run `make setup EXTRAS={extra}`"
        )


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """Shows that work goes on, on a terminal. The function that it gives takes the part that is done."""
    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as progress:
        bar = progress.add_task(label, total=None)
        yield lambda done: progress.update(bar, completed=done, total=1)


def show_table(rows: Iterable[Iterable[Any]], *headers: str) -> None:
    """Prints aligned columns. Floats get three decimals."""
    table = Table(box=None, show_header=bool(headers), pad_edge=False)
    cells = [[f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    for header in headers or [""] * len(cells[0]):
        table.add_column(header, overflow="fold")
    for row in cells:
        table.add_row(*row)
    console.print(table)


def show(result: Mapping[str, Any], as_json: bool) -> None:
    """Prints JSON, or a line for each value with those of inner mappings first."""
    if as_json:
        print(json.dumps(result))
        return
    inner = [pair for value in result.values() if isinstance(value, dict) for pair in value.items()]
    show_table(inner + [(key, value) for key, value in result.items() if not isinstance(value, dict | list)])
