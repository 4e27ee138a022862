"""A motion file: a trajectory_msgs/JointTrajectory in YAML, as people write it or `ros2 topic echo` prints it."""

import re
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import AliasChoices, BeforeValidator, Field, model_validator

from bfm_ros.errors import ConfigError, PromptError
from bfm_ros.files import parse_yaml_data, read_bytes
from bfm_ros.robot.spec import Record

MAX_WAYPOINTS = 30_000
MAX_FILE_BYTES = 32_000_000
UNREAD_SUFFIXES = (".tsv", ".pkl", ".bvh")  # of motion capture. A pickle can run any code, so none is ever opened

_FORMAT = "a motion file is a trajectory_msgs/JointTrajectory in YAML, with `joint_names` and `points`"
_TIME_KEY = re.compile(rb"time_from_start['\"]? *:")


def _uncut(items: Any) -> Any:
    if isinstance(items, list) and items[-1:] == ["..."]:
        raise ValueError("`ros2 topic echo` cut this list short with '...'; run it again with --full-length")
    return items


def _as_duration(time: Any) -> Any:
    return time if isinstance(time, dict) else {"sec": time}


class _Duration(Record):
    sec: float = Field(0, validation_alias=AliasChoices("sec", "secs"))  # the plurals are ROS 1's
    nanosec: float = Field(0, validation_alias=AliasChoices("nanosec", "nsecs"))


class _Waypoint(Record):
    positions: Annotated[list[float], BeforeValidator(_uncut)]
    time_from_start: Annotated[_Duration, BeforeValidator(_as_duration)]
    velocities: Any = None  # these three are the message's, and are not used
    accelerations: Any = None
    effort: Any = None


class _Trajectory(Record):
    joint_names: Annotated[list[str], BeforeValidator(_uncut)]
    points: Annotated[list[_Waypoint], BeforeValidator(_uncut)]
    header: Any = None

    @model_validator(mode="before")
    @classmethod
    def _is_trajectory(cls, content: Any) -> Any:
        if not (isinstance(content, dict) and content.keys() & {"joint_names", "points"}):
            raise ValueError(_FORMAT)
        return content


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
    if path.suffix.lower() in UNREAD_SUFFIXES:
        raise ConfigError(f"{path}: a {path.suffix} file cannot be played; a clip is a CSV or an NPZ, and {_FORMAT}")
    data = read_bytes(path, MAX_FILE_BYTES)
    if count := len(_TIME_KEY.findall(data)):  # parsing takes a thousand times as long
        check_waypoint_count(count)
    motion = parse_yaml_data(path, data, _Trajectory, MAX_FILE_BYTES)
    if odd := [name for name in motion.joint_names if re.search(r"[\s,;#]", name.strip())]:
        raise PromptError(f"{path}: '{odd[0]:.80}' cannot be a joint's name")
    times = [point.time_from_start.sec + point.time_from_start.nanosec / 1e9 for point in motion.points]
    return Waypoints(motion.joint_names, times, [point.positions for point in motion.points])
