"""A motion file: a trajectory_msgs/JointTrajectory in YAML, as people write it or `ros2 topic echo` prints it."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from bfm_ros.errors import PromptError
from bfm_ros.files import read_yaml
from bfm_ros.robot.spec import Record

MAX_WAYPOINTS = 30_000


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


class Waypoints(NamedTuple):
    """What a motion file holds."""

    names: list[str]
    times: list[float]  # s
    positions: list[list[float]]  # (times, names) in rad


def check_waypoint_count(count: int) -> None:
    """Raises a `PromptError` unless a motion may have that many waypoints."""
    if not 0 < count <= MAX_WAYPOINTS:
        raise PromptError(f"the motion has {count:,} waypoints, and must have 1 to {MAX_WAYPOINTS:,}")


def read_motion(path: Path) -> Waypoints:
    """The file's waypoints, or a `BfmError` that says what is wrong with it."""
    motion = read_yaml(path, _Trajectory)
    if odd := [name for name in motion.joint_names if re.search(r"[\s,;#]", name.strip())]:
        raise PromptError(f"{path}: '{odd[0]:.80}' cannot be a joint's name")
    stamps = (point.time_from_start for point in motion.points)
    times = [stamp if isinstance(stamp, float) else stamp.sec + stamp.nanosec / 1e9 for stamp in stamps]
    return Waypoints(motion.joint_names, times, [point.positions for point in motion.points])
