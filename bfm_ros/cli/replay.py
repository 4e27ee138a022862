"""`bfm replay`: what happened in a recording."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bfm_ros.cli.common import (
    PLOTS,
    JsonOption,
    ModelOption,
    console,
    errors,
    render_without_display,
    require_folder,
    require_picture,
    show,
    show_table,
)
from bfm_ros.errors import ConfigError

if TYPE_CHECKING:
    from bfm_ros.recording.flight import Flight

MAX_VIDEO = 120.0  # s; its frames are held in memory
_PEAK_UNITS = {"tilt": "rad", "joint_speed": "rad/s", "tracking_error": "rad"}

RecordOption = Annotated[Path | None, typer.Option("--record", help="Save the run as an .mcap file, for bfm replay.")]


def replay(
    recording: Annotated[Path, typer.Argument(help="An .mcap file, or the folder of a ROS 2 bag.")],
    plot: Annotated[Path | None, typer.Option(help="Plot tilt, speeds, tracking and timing, with the events.")] = None,
    video: Annotated[Path | None, typer.Option(help="Write a .gif or an .mp4 of the robot.")] = None,
    start: Annotated[float, typer.Option(min=0, help="Leave out what came before this many seconds.")] = 0.0,
    end: Annotated[float | None, typer.Option(min=0, help="Leave out what came after this many seconds.")] = None,
    namespace: Annotated[str | None, typer.Option(help="Which robot, if the bag has several.")] = None,
    model: ModelOption = None,
    mjcf: Annotated[Path | None, typer.Option(help="Draw another model with the same joint names.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Summarise a recording, and plot it or show it as a video. It needs no ROS, and publishes nothing."""
    require_picture(plot, "--plot", *PLOTS)
    require_picture(video, "--video", ".gif", ".mp4")
    if mjcf and not video:
        raise ConfigError("--mjcf changes only what --video draws")
    if video:
        render_without_display()
    from bfm_ros.model.bundle import Bundle
    from bfm_ros.recording.flight import read_flight
    from bfm_ros.recording.summary import summarise

    bundle = Bundle(model)
    flight = read_flight(recording.expanduser(), bundle, namespace, start, math.inf if end is None else end)
    if video and flight.end - flight.start > MAX_VIDEO:
        raise ConfigError(f"a video shows at most {MAX_VIDEO:g} s; choose a part with --start and --end")
    if (plot or video) and flight.model_id not in ("", *bundle.known_ids):
        errors.print(f"note: the model {flight.model_id} ran, and the robot is drawn as {bundle.model_id} has it")

    if as_json:
        show(summarise(flight), as_json)
    else:
        _print_summary(summarise(flight))
    if plot or video:
        _draw(flight, recording.name, plot, video, mjcf)


def check_record_path(path: Path | None) -> None:
    """Checks, before the run that it would hold, that a recording can be written."""
    require_folder(path, "--record", ".mcap")


def _draw(flight: "Flight", title: str, plot: Path | None, video: Path | None, mjcf: Path | None) -> None:
    from bfm_ros.recording.pictures import flight_scenes, plot_flight

    if plot:
        plot_flight(plot, flight, title)
    if video:
        from bfm_ros.sim.video import write_video

        write_video(video, flight.bundle, flight_scenes(flight), mjcf)


def _print_summary(summary: dict[str, Any]) -> None:
    rows = [
        ("time", f"{summary['start']:.2f} to {summary['end']:.2f} s"),
        ("model", summary["model_id"] or "unknown"),
        ("at the end", summary["at_end"]),
    ]
    if summary["distance"] is not None:
        rows.append(("distance", f"{summary['distance']:.2f} m from where it began"))
    for name, peak in summary["peaks"].items():
        if peak:
            finding = f"{peak['value']:.2f} {_PEAK_UNITS[name]} at {peak['time']:.2f} s, {peak['of']}"
            rows.append((f"most {name.replace('_', ' ')}", finding))
    show_table(rows)

    console.print()
    topics = []
    for name, timing in summary["topics"].items():
        gap = f"{1000 * timing['longest_gap']:.0f} ms from {timing['gap_start']:.2f} s"
        topics.append((name, timing["messages"], timing["bad_messages"], f"{timing['rate']:.1f} Hz", gap))
    show_table(topics, "topic", "messages", "bad", "rate", "longest gap")

    console.print()
    events = [(f"{event['time']:.2f} s", event["source"], event["state"], event["text"]) for event in summary["events"]]
    show_table(events, "time", "source", "state", "")
