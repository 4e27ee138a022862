"""A flight's figures: the ones that explain most faults."""

from dataclasses import asdict
from typing import Any

import numpy as np

from bfm_ros.recording.events import describe_moment
from bfm_ros.recording.flight import Flight, Series


def summarise(flight: Flight) -> dict[str, Any]:
    """Plain values, in SI units. A peak is None if the recording has no sample for it."""
    joints = flight.bundle.robot.joint_names
    path = flight.odometry.finite().values[:, :2]
    commands = Series(flight.commands.time, np.nan_to_num(flight.commands.values))  # damping is no bad message
    streams = {
        "joint_states": flight.joint_updates,
        "imu/data": flight.imu,
        "odom": flight.odometry,
        "commands": commands,
    }
    return {
        "model_id": flight.model_id,
        "start": flight.start,
        "end": flight.end,
        "at_end": describe_moment(flight.events, flight.end),
        "distance": float(np.linalg.norm(path[-1] - path[0])) if len(path) else None,
        "peaks": {
            "tilt": _peak(flight.tilt(), ["base"]),
            "joint_speed": _peak(flight.joint_vel, joints),
            "tracking_error": _peak(flight.tracking_error(), joints),
        },
        "topics": {name: _timing(series, flight.end) for name, series in streams.items() if series},
        "events": [asdict(event) for event in flight.events if event.time >= flight.start],
    }


def _peak(series: Series, names: list[str]) -> dict[str, Any] | None:
    """The largest magnitude, with its time and the name of its column."""
    sizes = np.where(np.isfinite(series.values), np.abs(series.values), -1)
    if sizes.max(initial=-1) < 0:
        return None
    row, column = np.unravel_index(sizes.argmax(), sizes.shape)
    return {"value": float(sizes[row, column]), "time": float(series.time[row]), "of": names[column]}


def _timing(series: Series, end: float) -> dict[str, Any]:
    """The rate (Hz) is while the topic ran. One that stopped has a gap (s) from then to the `end`."""
    gaps = np.diff(series.time, append=end)
    span = series.time[-1] - series.time[0]
    return {
        "messages": len(series),
        "bad_messages": len(series) - len(series.finite()),
        "rate": float((len(series) - 1) / span) if span else 0.0,
        "longest_gap": float(gaps.max()),
        "gap_start": float(series.time[gaps.argmax()]),
    }
