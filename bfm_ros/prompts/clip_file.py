"""Whole-body clips in the files that people have: CSV, BeyondMimic's NPZ, and our own recordings."""

import gzip
import io
import math
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bfm_ros.arrays import Array, unit
from bfm_ros.errors import ConfigError
from bfm_ros.files import read_bytes
from bfm_ros.model.bundle import Bundle, shipped_models
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.state import States
from bfm_ros.robot.track import blend, states_along

TABLES = (".csv", ".csv.gz")
RECORDINGS = (".mcap", ".db3")
CLIP_SUFFIXES = (*TABLES, ".npz", *RECORDINGS)

MAX_SECONDS = 600.0
MAX_BYTES = 200_000_000  # of a file, and of what it unpacks to
FPS_RANGE = (1.0, 1000.0)
SENT_RATE = 50.0  # Hz, to which a faster clip is thinned

_PROBES = 200  # frames by which the order of the columns is told
_NPZ_ARRAYS = ("joint_pos", "body_pos_w", "body_quat_w")
_LINK_ERROR = 0.02  # m by which a file's links may be from where its joint angles put them, on average
_MISFIT_SCALES = (0.05, 0.3, 0.3)  # m of the feet off the floor, m/s of their slip and rad of tilt, that count alike
_PLAINLY_WORSE = 0.25  # of that misfit
_SAME_MOTION = 0.05  # m and rad within which two readings of a file do not differ


class Frames(NamedTuple):
    """A clip of one robot."""

    joint_names: list[str]
    times: Array  # (frames,) in s, from 0
    qpos: Array  # (frames, 7 + joints), as in `States`


def read_clip(path: Path, fps: float | None = None, bundle: Bundle | None = None) -> Frames:
    """The clip in a file, at no more than `SENT_RATE`.

    Args:
        path: a file with one of `CLIP_SUFFIXES`.
        fps: its frames a second, if it does not say.
        bundle: a model of its robot, whose geometry tells the order of the columns. By default, a shipped one.

    Raises:
        ConfigError: if the file is malformed or too long, or its rate or its order cannot be told.
    """
    if fps is not None and not FPS_RANGE[0] <= fps <= FPS_RANGE[1]:
        raise ConfigError(f"fps must be {FPS_RANGE[0]:g} to {FPS_RANGE[1]:g}, not {fps:g}")
    name = path.name.lower()
    if name.endswith(RECORDINGS):
        return _read_recording(path, fps, bundle or Bundle())
    try:
        kinematics, rate, qpos = (_read_table if name.endswith(TABLES) else _read_npz)(path, fps, bundle)
    except (ValueError, OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise ConfigError(f"cannot read {path}: {error}") from error
    seconds = (len(qpos) - 1) / rate
    times = np.arange(0, seconds + 1e-9, 1 / min(rate, SENT_RATE))
    before = (times * rate).astype(int).clip(max=len(qpos) - 2)
    return Frames(kinematics.robot.joint_names, times, blend(qpos[before], qpos[before + 1], times * rate - before))


def _read_table(path: Path, fps: float | None, bundle: Bundle | None) -> tuple[Kinematics, float, Array]:
    if fps is None:
        raise ValueError("a CSV does not give its rate. Give it with --fps, or `fps`; 30 and 60 are common")
    data = read_bytes(path, MAX_BYTES)
    if path.suffix.lower() == ".gz":
        with gzip.open(io.BytesIO(data)) as file:
            data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"it unpacks to over {MAX_BYTES:,} bytes, which is the limit")
    lines = [line.strip(" \t,") for line in data.decode("utf-8-sig").splitlines()]
    lines = [line for line in lines if line and not line.startswith("#")]
    header = lines.pop(0).lower() if lines and re.match(r'["\']?[a-z_]', lines[0], re.IGNORECASE) else ""
    _check_length(len(lines), fps)
    try:
        rows = np.loadtxt(lines, delimiter=",", quotechar='"', ndmin=2)
    except ValueError as error:
        raise ValueError(f"a row is numbers with decimal points, between commas: {error}") from error
    kinematics = _robot_with(rows.shape[1] - 7, bundle, f"its rows have {rows.shape[1]} numbers, 7 of them the base's")
    _check_poses(rows)

    w_last = rows[:, [0, 1, 2, 6, 3, 4, 5, *range(7, rows.shape[1])]]
    named = [bool(re.search(r"w\W*$", column)) for column in header.split(",")[3:7]]
    if named in ([True, False, False, False], [False, False, False, True]):
        return kinematics, fps, rows if named[0] else w_last
    return kinematics, fps, _plausible(kinematics, rows, w_last, fps)


def _plausible(kinematics: Kinematics, one: Array, other: Array, fps: float) -> Array:
    """The reading in which the robot is upright, on feet that stay on the floor.

    Uprightness alone does not tell: facing +x, the wrong order only turns the robot round.
    """
    misfits = []
    tilts = []
    for qpos in (one, other):
        states = states_along(np.vstack([qpos[0], qpos, qpos[-1]]), 1 / fps)[_probes(len(qpos))]
        planted = kinematics.grounded(states)
        tilts.append(states.to_base(np.array([0.0, 0.0, 1.0])))
        hover = states.base_pos[:, 2] - planted.base_pos[:, 2]
        slip = np.linalg.norm(states.base_lin_vel - planted.base_lin_vel, axis=1)
        measures = (np.abs(hover - np.median(hover)), slip, states.tilt(kinematics.robot.up_axis))
        misfits.append(sum(measure.mean() / scale for measure, scale in zip(measures, _MISFIT_SCALES, strict=True)))
    same = max(np.abs(tilts[0] - tilts[1]).max(), np.ptp(one[:, :2], axis=0).max()) < _SAME_MOTION
    if not same and abs(misfits[0] - misfits[1]) < _PLAINLY_WORSE:
        raise ValueError(
            "the order of its quaternion cannot be told. Put a first line in it: x,y,z,qx,qy,qz,qw or x,y,z,qw,qx,qy,qz"
        )
    return one if misfits[0] < misfits[1] else other


def _read_npz(path: Path, fps: float | None, bundle: Bundle | None) -> tuple[Kinematics, float, Array]:
    data = io.BytesIO(read_bytes(path, MAX_BYTES))
    if sum(member.file_size for member in zipfile.ZipFile(data).infolist()) > 2 * MAX_BYTES:
        raise ValueError(f"it unpacks to over {2 * MAX_BYTES:,} bytes, which is the limit")
    data.seek(0)
    with np.load(data, allow_pickle=False) as arrays:
        if missing := [name for name in _NPZ_ARRAYS if name not in arrays]:
            raise ValueError(
                f"it has no {missing[0]}; a clip in BeyondMimic's format has fps, {', '.join(_NPZ_ARRAYS)}"
            )
        angles, positions, quats = (arrays[name].astype(float) for name in _NPZ_ARRAYS)
        rate = float(arrays["fps"].item()) if "fps" in arrays else fps
    if rate is None or not FPS_RANGE[0] <= rate <= FPS_RANGE[1]:
        raise ValueError("it gives no usable fps. Give it with --fps, or `fps`")
    if fps is not None and not math.isclose(fps, rate, rel_tol=1e-3):
        raise ValueError(f"it says that it has {rate:g} frames a second, not {fps:g}; to slow it, give a speed")
    if (angles.ndim, positions.shape[2:], quats.shape[2:]) != (2, (3,), (4,)):
        raise ValueError(
            "joint_pos must be (frames, joints), and the others (frames, bodies, 3) and (frames, bodies, 4)"
        )
    _check_length(len(angles), rate)
    kinematics = _robot_with(angles.shape[1], bundle, f"it has {angles.shape[1]} joints")
    qpos = np.hstack([positions[:, 0], quats[:, 0], angles])
    _check_poses(qpos)

    probes = _probes(len(qpos))
    errors = {}
    for order in _joint_orders(kinematics):
        ordered = qpos[:, [*range(7), *(7 + np.argsort(order))]]
        links = kinematics.frames(States(ordered[probes], ordered[probes, 1:])).positions
        distances = np.linalg.norm(links[:, :, None] - positions[probes, None], axis=3).mean(0)
        errors[float(distances.min(0).mean())] = ordered  # from each of the file's bodies to the nearest of our links
    if not min(errors) <= _LINK_ERROR:
        raise ValueError(f"its bodies are not where its joints put those of '{kinematics.robot.name}', in either order")
    return kinematics, rate, errors[min(errors)]


def _joint_orders(kinematics: Kinematics) -> Iterator[Array]:
    """The robot's joints as MuJoCo lists them, depth first, and as Isaac Lab does, breadth first."""
    depths = [len(kinematics.chain(body - 1)) for body in kinematics.model.jnt_bodyid[1:]]
    yield np.arange(len(depths))
    yield np.argsort(depths, kind="stable")


def _read_recording(path: Path, fps: float | None, bundle: Bundle) -> Frames:
    from bfm_ros.recording.flight import read_flight

    if fps is not None:
        raise ConfigError(f"{path} has its own times, so it takes no fps; to slow it, give a speed")
    flight = read_flight(path, bundle)
    start = flight.joint_pos.time[0]
    times = np.arange(0, flight.joint_pos.time[-1] - start, 1 / SENT_RATE)
    try:
        _check_length(len(times), SENT_RATE)
    except ValueError as error:
        raise ConfigError(f"cannot play {path}: {error}") from error
    return Frames(bundle.robot.joint_names, times, flight.states(start + times).qpos)


def _robot_with(joints: int, bundle: Bundle | None, finding: str) -> Kinematics:
    counts = {}
    for model in [bundle] if bundle else map(Bundle, shipped_models()):
        if len(model.robot.joints) == joints:
            return model.kinematics
        counts[model.robot.name] = len(model.robot.joints)
    known = ", and ".join(f"'{name}' has {count} joints" for name, count in counts.items())
    raise ValueError(f"{finding}, but {known}; for another robot, give --model")


def _check_length(frames: int, fps: float) -> None:
    if frames < 2:
        raise ValueError(f"a clip has at least 2 frames, and this has {frames}")
    if (frames - 1) / fps >= MAX_SECONDS:
        raise ValueError(f"at {fps:g} frames a second it lasts {frames / fps:.0f} s, and must be under {MAX_SECONDS:g}")


def _check_poses(qpos: Array) -> None:
    """Also brings the quaternions to length 1."""
    if (bad := np.flatnonzero(~np.isfinite(qpos).all(1))).size:
        raise ValueError(f"frame {bad[0] + 1} has a number that is not finite")
    if (bad := np.flatnonzero(np.abs(np.linalg.norm(qpos[:, 3:7], axis=1) - 1) > 0.1)).size:
        raise ValueError(f"in frame {bad[0] + 1}, the four numbers after the position are no quaternion of length 1")
    qpos[:, 3:7] = unit(qpos[:, 3:7])


def _probes(frames: int) -> Array:
    return np.unique(np.linspace(0, frames - 1, _PROBES).astype(int))
