"""A recording as arrays and a list of events."""

import json
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bfm_ros.arrays import Array, unit
from bfm_ros.control.readings import JointMatcher
from bfm_ros.errors import ConfigError
from bfm_ros.model.bundle import Bundle
from bfm_ros.recording import topics
from bfm_ros.recording.bag import Bag, message_types, open_bag
from bfm_ros.recording.events import Event, EventLog
from bfm_ros.robot.state import States, rotate

MAX_MESSAGES = 2_000_000  # in the part that is read; their samples are held in memory

_SERIES = ("joint_pos", "joint_vel", "joint_updates", "imu", "odometry", "commands")  # the fields of a `Flight`
_STREAMS = (topics.JOINT_STATES, topics.IMU, topics.ODOMETRY, topics.COMMANDS, topics.DRY_RUN_COMMANDS)


@dataclass(frozen=True)
class Series:
    """One topic's samples."""

    time: Array  # (samples,), s from the recording's start
    values: Array  # (samples, width)

    def __len__(self) -> int:
        return len(self.time)

    def at(self, times: Array) -> Array:
        """The latest sample at each of `times`. Before the first sample, the first."""
        return self.values[(np.searchsorted(self.time, times, side="right") - 1).clip(0)]

    def where(self, kept: Array) -> "Series":
        """The samples that a mask marks."""
        return Series(self.time[kept], self.values[kept])

    def finite(self) -> "Series":
        """The samples that have no NaN or infinity."""
        return self.where(np.asarray(np.isfinite(self.values).all(1)))


@dataclass(frozen=True)
class Flight:
    """What one robot did and was told. Joints are in the bundle's order, and a bad sample is kept as NaN."""

    bundle: Bundle
    model_id: str  # of the model that ran, or empty if the recording does not say
    start: float  # s
    end: float  # s
    joint_pos: Series  # rad
    joint_vel: Series  # rad/s
    joint_updates: Series  # each time that every joint has been heard anew: 0, or NaN after a bad message
    imu: Series  # the orientation (w, x, y, z), then the gyro in rad/s
    odometry: Series  # the position (m), the orientation, then the velocity in the base's frame (m/s); often empty
    commands: Series  # rad; NaN while damping
    events: list[Event]

    def between(self, start: float, end: float) -> "Flight":
        """A part of it. Earlier events stay, because they say what was in force."""
        if not max(start, self.start) < min(end, self.end):
            raise ConfigError(f"the recording runs from {self.start:g} to {self.end:.2f} s, not {start:g} to {end:g} s")
        parts: dict[str, Any] = {}
        for name in _SERIES:
            series = getattr(self, name)
            parts[name] = series.where((start <= series.time) & (series.time <= end))
        events = [event for event in self.events if event.time <= end]
        return replace(self, start=max(start, self.start), end=min(end, self.end), events=events, **parts)

    def tilt(self) -> Series:
        """The base's angle from upright (samples, 1), in rad."""
        imu = self.imu.finite()
        up = rotate(imu.values[:, :4], self.bundle.robot.up_axis)
        return Series(imu.time, np.arccos(up[:, 2:].clip(-1, 1)))

    def tracking_error(self) -> Series:
        """Each command less the measured angles (commands, joints), in rad. It is NaN while damping."""
        measured = self.joint_pos.finite()
        if not measured:
            return Series(self.commands.time, np.full_like(self.commands.values, np.nan))
        return Series(self.commands.time, self.commands.values - measured.at(self.commands.time))

    def states(self, times: Array) -> States:
        """The robot at each of `times`, from the latest good samples. Without odometry it rests on the floor at 0."""
        joint_pos = self.joint_pos.finite()
        imu = self.imu.finite()
        odometry = self.odometry.finite()
        if not (joint_pos and imu):
            raise ConfigError("posing the robot needs good joint_states and imu/data, which this recording lacks")
        model = self.bundle.kinematics.model
        states = States(np.zeros((len(times), model.nq)), np.zeros((len(times), model.nv)))
        states.joint_pos[:] = joint_pos.at(times)
        states.joint_vel[:] = np.nan_to_num(self.joint_vel.at(times), posinf=0, neginf=0)
        states.base_quat[:] = imu.at(times)[:, :4]
        states.base_ang_vel[:] = imu.at(times)[:, 4:]
        if not odometry:
            return self.bundle.kinematics.grounded(states)
        base = odometry.at(times)
        states.base_pos[:] = base[:, :3]
        states.base_quat[:] = base[:, 3:7]
        states.base_lin_vel[:] = states.to_world(base[:, 7:])
        return states


def read_flight(
    path: Path, bundle: Bundle, namespace: str | None = None, start: float = 0.0, end: float = math.inf
) -> Flight:
    """Reads a recording or a bag of a robot with the bundle's joints.

    Args:
        path: an .mcap or .db3 file, or a bag's folder.
        bundle: the model whose robot it shows.
        namespace: which robot, if there are several.
        start: s from the recording's start. Earlier samples are left out.
        end: likewise, for later ones.

    Raises:
        ConfigError: if it is damaged, is of another robot, or has over `MAX_MESSAGES` between `start` and `end`.
    """
    with open_bag(path, namespace) as bag:
        _check_size(path, bag, start, end)
        reader = _FlightReader(bundle, bag.namespace)
        first = None
        time = 0.0
        for topic, nanoseconds, data in bag.messages():
            first = nanoseconds if first is None else first
            time = (nanoseconds - first) / 1e9
            if start <= time <= end or topic not in _STREAMS:
                reader.add(topic, time, message_types().deserialize_cdr(data, topic.type))

    model = reader.model
    if not set(model.get("joints", ())) <= set(bundle.robot.joint_names):
        raise ConfigError(f"{path} is of another robot, under the model '{model.get('name')}'; give that with --model")
    flight = reader.flight(time).between(start, end)
    if not flight.joint_pos:
        raise ConfigError(
            f"from {flight.start:g} to {flight.end:.2f} s, the joint_states in {path} lack "
            f"{', '.join(reader.unheard):.200}; check --model"
        )
    return flight


def _check_size(path: Path, bag: Bag, start: float, end: float) -> None:
    if bag.count <= MAX_MESSAGES:
        return
    longest = bag.duration * MAX_MESSAGES / bag.count
    if min(end, bag.duration) - start > longest:
        raise ConfigError(
            f"{path} has {bag.count:,} messages in {bag.duration:.0f} s, and the limit is {MAX_MESSAGES:,}; "
            f"choose up to {math.floor(longest)} s of it with --start and --end"
        )


class _FlightReader:
    """Takes decoded messages in order. A driver may spread its joints over several messages, and send others too."""

    def __init__(self, bundle: Bundle, namespace: str) -> None:
        self.model: dict[str, Any] = {}  # the latest bfm/model_info
        self._bundle = bundle
        self._log = EventLog(namespace)
        self._samples: dict[str, list[tuple[float, Any]]] = {key: [] for key in _SERIES}
        self._names = bundle.robot.joint_names
        self._match = JointMatcher(self._names)
        self._joint_pos = np.zeros(len(self._names))
        self._joint_vel = np.zeros(len(self._names))
        self._awaited = np.ones(len(self._names), bool)  # since the last update
        self._update_is_bad = False

    @property
    def unheard(self) -> list[str]:
        """The joints that the next update still waits for."""
        return [name for name, awaited in zip(self._names, self._awaited, strict=True) if awaited]

    def add(self, topic: topics.Topic, time: float, message: Any) -> None:
        if topic == topics.JOINT_STATES:
            self._add_joints(time, message)
        elif topic in (topics.COMMANDS, topics.DRY_RUN_COMMANDS):
            self._samples["commands"].append((time, _by_name(self._names, message.name, message.position)))
        elif topic == topics.IMU:
            self._samples["imu"].append((time, (*_quat(message.orientation), *_xyz(message.angular_velocity))))
        elif topic == topics.ODOMETRY:
            pose = message.pose.pose
            base = (*_xyz(pose.position), *_quat(pose.orientation), *_xyz(message.twist.twist.linear))
            self._samples["odometry"].append((time, base))
        elif topic == topics.MODEL_INFO:
            self.model = _model_info(message.data)
        else:
            self._log.add(topic, time, message)

    def flight(self, end: float) -> Flight:
        widths = {"joint_updates": 1, "imu": 7, "odometry": 10}
        series = {key: _series(rows, widths.get(key, len(self._names))) for key, rows in self._samples.items()}
        return Flight(self._bundle, str(self.model.get("model_id", "")), 0.0, end, events=self._log.events, **series)

    def _add_joints(self, time: float, message: Any) -> None:
        ours, _ = self._match(message.name)
        if not len(ours):
            return
        angles = _by_name(self._names, message.name, message.position)[ours]
        speeds = _by_name(self._names, message.name, message.velocity)[ours]
        self._joint_pos[ours] = angles
        self._joint_vel[ours] = speeds
        self._awaited[ours] = False
        self._update_is_bad |= not np.isfinite(np.append(angles, speeds)).all()
        if not self._awaited.any():
            self._samples["joint_updates"].append((time, np.nan if self._update_is_bad else 0.0))
            self._awaited[:] = True
            self._update_is_bad = False
        if self._samples["joint_updates"]:
            self._samples["joint_pos"].append((time, self._joint_pos.copy()))
            self._samples["joint_vel"].append((time, self._joint_vel.copy()))


def _series(rows: list[tuple[float, Any]], width: int) -> Series:
    times = np.array([time for time, _ in rows])
    return Series(times, np.array([values for _, values in rows], float).reshape(-1, width))


def _by_name(wanted: list[str], names: list[str], values: Array) -> Array:
    """A message's values in the wanted order, with NaN for any that it lacks."""
    known = dict(zip(names, values.tolist(), strict=False))
    return np.array([known.get(name, np.nan) for name in wanted])


def _model_info(text: str) -> dict[str, Any]:
    """Empty if it is malformed, which may be the very fault that the recording is of."""
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError):
        return {}


def _xyz(vector: Any) -> tuple[float, float, float]:
    return vector.x, vector.y, vector.z


def _quat(quat: Any) -> Array:
    """(w, x, y, z) at length 1, or NaN if it has no length."""
    with np.errstate(invalid="ignore"):
        return unit(np.array([quat.w, *_xyz(quat)]))
