"""A joint trajectory as a prompt."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import PromptError
from bfm_ros.model.bundle import Bundle
from bfm_ros.prompts.goal import full_poses, reach_warning
from bfm_ros.prompts.kinds.base import MAX_DATA_LENGTH, Context, Prompt
from bfm_ros.prompts.kinds.numbers import write_numbers
from bfm_ros.prompts.motion_file import TABLE_SUFFIXES, check_waypoint_count, read_motion
from bfm_ros.prompts.reference import End, Moment, Part, Reference, Setpoint
from bfm_ros.prompts.scene import Scene
from bfm_ros.prompts.syntax import MAX_LENGTH, TYPOGRAPHY
from bfm_ros.robot.state import States

MAX_SECONDS = 600.0

_LEAD = 0.2  # s by which the goal runs ahead of the motion, for the robot's lag
_LINGER = 0.3  # s for which the last pose is kept
_CATCH_UP = 2.0  # s for which it is kept if the robot is not there yet
_TOLERANCE = 0.3  # rad from the last waypoint within which a joint has arrived
_LATELY = np.linspace(-1.5, _LEAD, 18)  # s from now, over which the states that are judged were asked for


@dataclass(frozen=True)
class MotionPrompt(Prompt):
    """Waypoints of some joints, joined by straight lines."""

    keyword = "motion"
    summary = "Joints, and then their angles (rad) at each time. End with `; hold` to keep the last pose."
    example = "motion: left_shoulder_pitch_joint left_elbow_joint; 1 s: -1.3 0; 2 s: -1.3 0.8"
    suffixes = (".yaml", ".yml", *TABLE_SUFFIXES)
    max_length = MAX_DATA_LENGTH
    ends_itself = True

    names: Sequence[str]
    times: Sequence[float]  # s
    positions: Sequence[Sequence[float]]  # (times, names) in rad
    then_hold: bool = False  # wherever it ends or is cancelled, its joints are held

    @classmethod
    def parse(cls, body: str) -> "MotionPrompt":
        """Reads the names, and then `TIME s: ANGLES` after each semicolon or on each line."""
        parts = [part.strip() for part in re.split(r"[;\n]", re.sub(r"#.*", "", body.translate(TYPOGRAPHY)))]
        names, *waypoints = [part for part in parts if part] or [""]
        then_hold = bool(waypoints) and waypoints[-1].lower() == "hold"
        if then_hold:
            waypoints.pop()
        check_waypoint_count(len(waypoints))
        times = []
        positions = []
        for waypoint in waypoints:
            time, _, angles = waypoint.partition(":")
            try:
                times.append(float(time.lower().strip().removesuffix("s")))
                positions.append([float(angle) for angle in angles.replace(", ", " ").split()])
            except ValueError:
                raise PromptError(f"a waypoint is written as '1.5 s: 0.3 -0.2', not '{waypoint:.80}'") from None
        return cls(names.replace(",", " ").split(), times, positions, then_hold)

    @classmethod
    def load(cls, path: Path) -> "MotionPrompt":
        """Reads a trajectory_msgs/JointTrajectory in YAML."""
        return cls(*read_motion(path))

    @property
    def body(self) -> str:
        """The names and every waypoint."""
        parts = [" ".join(self.names)]
        for time, angles in zip(self.times, self.positions, strict=True):
            parts.append(f"{write_numbers([time])} s: {write_numbers(angles)}")
        if self.then_hold:
            parts.append("hold")
        return "; ".join(parts)

    def describe(self) -> str:
        """Its size and its joints."""
        return f"motion: {len(self.times)} waypoints of {', '.join(self.names[:100])}"[:MAX_LENGTH]

    def resolve(self, context: Context) -> "Motion":
        """The motion, if its times rise and its angles are within the joints' limits."""
        check_waypoint_count(len(self.times))
        times = np.array(self.times, float)
        if (wrong := np.flatnonzero(~(np.diff(times, prepend=-1e-12) > 0))).size:
            raise PromptError(f"time_from_start must rise from 0, but waypoint {wrong[0]} has {times[wrong[0]]:g} s")
        if times[-1] > MAX_SECONDS:
            raise PromptError(f"the motion lasts {times[-1]:g} s, and the limit is {MAX_SECONDS:g} s")

        bundle = context.model.bundle
        poses = full_poses("motion", self.names, self.positions, bundle.robot)
        known = [name.lower() for name in bundle.robot.joint_names]
        joints = [known.index(name.strip().lower()) for name in self.names]
        motion = Motion(bundle, joints, times, poses[:, joints], self.then_hold)
        motion.warning = reach_warning(poses, bundle.robot, bundle.buffer)
        if self.then_hold and motion.parts is Part.ALL:
            raise PromptError("only a motion of the waist and the arms can be held; this one moves the legs")
        return motion


class Motion(Reference):
    """Moves the `joints` through `angles` (times, joints). If the first time is not 0, it starts from where they are.

    The goal is a pose at rest a moment ahead or, with the bundle's `tracking_window`, the next few control steps.
    """

    def __init__(self, bundle: Bundle, joints: list[int], times: Array, angles: Array, then_hold: bool) -> None:
        self.joints = joints
        self.duration = float(times[-1])  # s
        self.elapsed = 0.0  # s
        self.parts = Part.UPPER_BODY if set(joints) <= set(bundle.kinematics.upper_body) else Part.ALL
        self._names = [bundle.robot.joint_names[joint] for joint in joints]
        self._limits = [bundle.robot.column(bound)[joints] for bound in ("lower", "upper")]
        self._then_hold = then_hold
        self._starts_from_robot = times[0] > 0
        self._times = np.append(0.0, times) if self._starts_from_robot else times
        self._angles = np.vstack([angles[0], angles]) if self._starts_from_robot else angles
        window = bundle.manifest.tracking_window
        self._ahead = np.arange(window + 1) / bundle.manifest.control_rate if window else np.array([_LEAD])

    def angles_at(self, time: float) -> Array:
        """The joints' angles: linear between waypoints, and constant beyond them."""
        before = max(0, int(np.searchsorted(self._times, time, side="right")) - 1)
        if before == len(self._times) - 1:
            return self._angles[-1]
        fraction = (time - self._times[before]) / (self._times[before + 1] - self._times[before])
        return (1 - fraction) * self._angles[before] + fraction * self._angles[before + 1]

    def step(self, setpoint: Setpoint, moment: Moment, scene: Scene) -> End | None:
        """Asks for the pose a moment ahead."""
        self.elapsed = moment.running
        measured = None if scene.state is None else scene.state.joint_pos[0, self.joints]
        if self._starts_from_robot and self.elapsed == 0:
            self._angles[0] = setpoint.poses[0, self.joints] if measured is None else measured.clip(*self._limits)
        if self._then_hold and self.elapsed > 0:
            self.final_hold = dict(zip(self.joints, self.angles_at(self.elapsed).tolist(), strict=True))

        setpoint.poses = np.tile(setpoint.poses[0], (len(self._ahead), 1))
        setpoint.poses[:, self.joints] = [self.angles_at(self.elapsed + ahead) for ahead in self._ahead]
        return self._end(measured)

    def judge(self, states: States, scene: Scene) -> tuple[float | None, str]:
        """By how far each joint is outside the angles that it was lately asked for."""
        asked = np.array([self.angles_at(max(0.0, self.elapsed + offset)) for offset in _LATELY])
        measured = states.joint_pos[:, self.joints]
        errors = np.abs(measured - measured.clip(asked.min(0), asked.max(0))).mean(0)
        score = float(0.5 ** np.square(errors.max() / _TOLERANCE))
        complaint = f"not met: {self._names[errors.argmax()]} is {errors.max():.2f} rad off the motion"
        return score, complaint if errors.max() > _TOLERANCE else ""

    def _end(self, measured: Array | None) -> End | None:
        overtime = self.elapsed - self.duration
        if overtime <= _LINGER:
            return None
        errors = np.zeros(1) if measured is None else np.abs(measured - self._angles[-1])
        if errors.max() <= _TOLERANCE:
            return End("the motion ended")
        if overtime > _CATCH_UP:
            name = self._names[errors.argmax()]
            return End(f"the motion ended with {name} {errors.max():.2f} rad from its last waypoint", success=False)
        return None
