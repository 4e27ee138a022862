"""A flight as a plot, and as the scenes of a video."""

import textwrap
from itertools import groupby
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bfm_ros.files import replacing
from bfm_ros.recording.events import describe_moment
from bfm_ros.recording.flight import Flight, Series
from bfm_ros.robot.state import States

_NAMED_JOINTS = 3  # the ones with the highest peaks, which get a colour and a label
_GREY = "#b4bcc8"
_RED = "#c62828"
_BLUE = "#2a6fdb"


def plot_flight(path: Path, flight: Flight, title: str) -> None:
    """The signals that guards watch, with each mode and task marked. The file's suffix picks the format."""
    figure = Figure((11, 9), layout="constrained")
    tilt, velocity, speed, error, gaps = figure.subplots(5, sharex=True)
    joints = flight.bundle.robot.joint_names

    _plot_lines(tilt, flight.tilt(), ["tilt"], "tilt (rad)")
    if flight.odometry:
        linear = Series(flight.odometry.time, flight.odometry.values[:, 7:])
        _plot_lines(velocity, linear, ["x", "y", "z"], "base velocity\n(m/s)")
    else:
        _plot_lines(velocity, Series(flight.imu.time, flight.imu.values[:, 4:]), ["x", "y", "z"], "gyro (rad/s)")
    _plot_lines(speed, flight.joint_vel, joints, "joint speed\n(rad/s)")
    _plot_lines(error, flight.tracking_error(), joints, "tracking error\n(rad)")
    streams = {"joint_states": flight.joint_updates, "imu/data": flight.imu, "commands": flight.commands}
    for name, series in streams.items():
        milliseconds = 1000 * np.diff(series.time, append=flight.end)
        gaps.plot(series.time, milliseconds.clip(1), ".", markersize=3, label=name)
    gaps.set(ylabel="message gap\n(ms)", yscale="log", xlabel="time (s)", xlim=(flight.start, flight.end))
    _add_legend(gaps)

    _mark_events(figure, flight)
    figure.suptitle(title, parse_math=False)
    with replacing(path) as new:
        figure.savefig(new, dpi=100)


def flight_scenes(flight: Flight) -> list[tuple[str, States]]:
    """A caption, and the state at each control step, for each stretch with one mode and set of tasks."""
    times = np.arange(flight.start, flight.end, 1 / flight.bundle.manifest.control_rate)
    states = flight.states(times)
    scenes = []
    for caption, rows in groupby(range(len(times)), lambda row: describe_moment(flight.events, float(times[row]))):
        scenes.append((caption, states[np.array([*rows])]))
    return scenes


def _plot_lines(axes: Axes, series: Series, names: list[str], label: str) -> None:
    axes.set_ylabel(label)
    if not series:
        return
    peaks = np.nan_to_num(np.abs(series.values)).max(0)
    if len(names) > _NAMED_JOINTS:
        axes.plot(series.time, series.values, color=_GREY, linewidth=0.5)
    for column in sorted(np.argsort(-peaks)[:_NAMED_JOINTS]):
        axes.plot(series.time, series.values[:, column], linewidth=1, label=names[column])
    if len(names) > 1:
        _add_legend(axes)


def _add_legend(axes: Axes) -> None:
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="small", frameon=False, markerscale=3)


def _mark_events(figure: Figure, flight: Flight) -> None:
    """A line through every panel, with its label above the first. Events too close to tell apart share a label."""
    marks: dict[float, list[str]] = {}
    crowded = (flight.end - flight.start) / 20  # s
    for event in flight.events:
        driver_failed = (event.source, event.state) == ("driver", "ERROR")
        if event.time < flight.start or not (event.source == "mode" or event.state == "running" or driver_failed):
            continue
        colour = _RED if driver_failed or event.state == "fault" else _BLUE
        for axes in figure.axes:
            axes.axvline(event.time, color=colour, linewidth=0.8, linestyle="--")
        time = next((time for time in marks if event.time - time < crowded), event.time)
        marks.setdefault(time, []).append("driver error" if driver_failed else event.prompt or event.state)
    labels = [textwrap.shorten(", ".join(words), 32, placeholder="...").replace("$", r"\$") for words in marks.values()]
    top = figure.axes[0].secondary_xaxis("top")
    top.set_xticks([*marks], labels, rotation=30, ha="left", rotation_mode="anchor", fontsize="small")
