"""A joint trajectory as a prompt."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bfm_ros.arrays import Array, unit
from bfm_ros.errors import ConfigError, PromptError, suggest
from bfm_ros.model.bundle import Bundle, shipped_models
from bfm_ros.prompts.clip_file import CLIP_SUFFIXES, read_clip
from bfm_ros.prompts.goal import full_poses, reach_warning
from bfm_ros.prompts.kinds.base import MAX_DATA_LENGTH, Context, Prompt
from bfm_ros.prompts.kinds.clip import Clip, PoseStream
from bfm_ros.prompts.kinds.numbers import read_numbers, write_numbers
from bfm_ros.prompts.motion_file import UNREAD_SUFFIXES, check_waypoint_count, read_motion
from bfm_ros.prompts.reference import PERIOD, End, Moment, Part, Reference, Setpoint
from bfm_ros.prompts.scene import Scene
from bfm_ros.prompts.syntax import MAX_LENGTH, TYPOGRAPHY
from bfm_ros.robot.state import States
from bfm_ros.robot.track import Track

MAX_SECONDS = 600.0
SPEED_RANGE = (0.1, 2.0)
# As MoveIt names a floating joint's variables, here in the order of `States.qpos`.
BASE = tuple(f"base/{name}" for name in ("trans_x", "trans_y", "trans_z", "rot_w", "rot_x", "rot_y", "rot_z"))

_OPTION = re.compile(r"hold|loop|speed[ :=]+(.*)", re.IGNORECASE)
_PAST_LIMIT = 0.5  # rad by which retargeting may pass a joint's limit. More is taken for degrees, or another order
_DECIMALS = 4  # of a clip's numbers, as they are sent

_LEAD = 0.2  # s by which the goal runs ahead of the motion, for the robot's lag
_LINGER = 0.3  # s for which the last pose is kept
_CATCH_UP = 2.0  # s for which it is kept if the robot is not there yet
_TOLERANCE = 0.3  # rad from the last waypoint within which a joint has arrived
_LATELY = np.linspace(-1.5, _LEAD, 18)  # s from now, over which the states that are judged were asked for


@dataclass(frozen=True)
class MotionPrompt(Prompt):
    """Waypoints of some joints, joined by straight lines. With the `BASE` too, it is a clip for the whole body."""

    keyword = "motion"
    summary = "Joints, and then their angles (rad) at each time. End with `; hold` to keep the last pose."
    example = "motion: left_shoulder_pitch_joint left_elbow_joint; 1 s: -1.3 0; 2 s: -1.3 0.8"
    suffixes = (".yaml", ".yml", *CLIP_SUFFIXES, *UNREAD_SUFFIXES)
    max_length = MAX_DATA_LENGTH
    ends_itself = True

    names: Sequence[str]
    times: Sequence[float]  # s
    positions: Sequence[Sequence[float]]  # (times, names) in rad
    then_hold: bool = False  # wherever it ends or is cancelled, its joints are held
    loop: bool = False  # a clip then repeats until it is stopped
    speed: float = 1.0  # 0.5 plays it half as fast

    @classmethod
    def parse(cls, body: str) -> "MotionPrompt":
        """Reads the names, and then `TIME s: ANGLES` after each semicolon or on each line, and then any options."""
        parts = [part.strip() for part in re.split(r"[;\n]", re.sub(r"#.*", "", body.translate(TYPOGRAPHY)))]
        names, *waypoints = [part for part in parts if part] or [""]
        words = set()
        speed = 1.0
        while waypoints and (option := _OPTION.fullmatch(waypoints[-1])):
            words.add(waypoints.pop().lower())
            if option[1] is not None:
                (speed,) = read_numbers(option[1], [1], "a speed such as 'speed 0.5'")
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
        return cls(names.replace(",", " ").split(), times, positions, "hold" in words, "loop" in words, speed)

    @classmethod
    def load(cls, path: Path, fps: float | None = None, bundle: Bundle | None = None) -> "MotionPrompt":
        """Reads a trajectory_msgs/JointTrajectory in YAML, or a clip as `read_clip` does."""
        if path.name.lower().endswith(CLIP_SUFFIXES):
            joints, times, qpos = read_clip(path, fps, bundle)
            return cls([*BASE, *joints], times.round(6).tolist(), qpos.round(_DECIMALS).tolist())
        if fps is not None:
            raise ConfigError(f"{path} has its own times, so it takes no fps; to slow it, give a speed")
        return cls(*read_motion(path))

    def played(self, speed: float | None, loop: bool) -> "MotionPrompt":
        """With that speed, if one is given, and looping if that is asked."""
        return replace(self, speed=self.speed if speed is None else speed, loop=self.loop or loop)

    @property
    def body(self) -> str:
        """The names and every waypoint."""
        parts = [" ".join(self.names)]
        for time, angles in zip(self.times, self.positions, strict=True):
            parts.append(f"{write_numbers([time])} s: {write_numbers(angles)}")
        options = {"hold": self.then_hold, "loop": self.loop, f"speed {write_numbers([self.speed])}": self.speed != 1}
        return "; ".join([*parts, *(word for word, given in options.items() if given)])

    @property
    def has_base(self) -> bool:
        """Whether it is for the whole body."""
        return any(name.strip().lower() in BASE for name in self.names)

    @property
    def streamed(self) -> bool:
        """One pose of the whole body, for now, is a message of a stream."""
        return self.has_base and list(self.times) == [0]

    def describe(self) -> str:
        """Its size and its joints."""
        if self.has_base:
            return "motion: a stream of poses" if self.streamed else f"motion: a clip of {len(self.times)} frames"
        return f"motion: {len(self.times)} waypoints of {', '.join(self.names[:100])}"[:MAX_LENGTH]

    def resolve(self, context: Context) -> Reference:
        """The motion, if its times rise and its angles are within the joints' limits."""
        check_waypoint_count(len(self.times))
        times = np.array(self.times, float)
        if (wrong := np.flatnonzero(~(np.diff(times, prepend=-1e-12) > 0))).size:
            raise PromptError(f"time_from_start must rise from 0, but waypoint {wrong[0]} has {times[wrong[0]]:g} s")
        if not SPEED_RANGE[0] <= self.speed <= SPEED_RANGE[1]:
            raise PromptError(f"a motion's speed must be {SPEED_RANGE[0]:g} to {SPEED_RANGE[1]:g}, not {self.speed:g}")
        times /= self.speed
        if times[-1] > MAX_SECONDS:
            raise PromptError(f"the motion lasts {times[-1]:g} s, and the limit is {MAX_SECONDS:g} s")

        bundle = context.model.bundle
        if self.has_base and not self.then_hold:
            qpos = self._whole_body(bundle, context.rest)
            if self.streamed:
                return PoseStream(bundle, qpos[0], context.sent, context.model.allow_floor)
            return Clip(bundle, Track(bundle.kinematics, times, qpos), self.loop)
        if self.has_base or self.loop:
            raise PromptError("only a clip, which moves the base, can loop, and only a motion without one can be held")
        poses = full_poses("motion", self.names, self.positions, bundle.robot)
        known = [name.lower() for name in bundle.robot.joint_names]
        joints = [known.index(name.strip().lower()) for name in self.names]
        motion = Motion(bundle, joints, times, poses[:, joints], self.then_hold)
        motion.warning = reach_warning(poses, bundle.robot, bundle.buffer)
        if self.then_hold and motion.parts is Part.ALL:
            raise PromptError("only a motion of the waist and the arms can be held; this one moves the legs")
        return motion

    def _whole_body(self, bundle: Bundle, rest: Array) -> Array:
        """Each waypoint as a row of `States.qpos`. Joints that are left out are at `rest` (joints,)."""
        if not bundle.manifest.abilities.follow_clips:
            able = [name for name in shipped_models() if Bundle(name).manifest.abilities.follow_clips]
            others = "".join(f"; the model {name} can" for name in able)
            raise PromptError(f"the model '{bundle.manifest.name}' cannot follow a motion of the whole body{others}")
        robot = bundle.robot
        known = [*BASE, *(name.lower() for name in robot.joint_names)]
        names = [name.strip().lower() for name in self.names]
        if unknown := [name for name in names if name not in known]:
            raise PromptError(f"unknown joint '{unknown[0]:.80}'. {suggest(unknown[0][:80], known)}")
        if odd := [name for name in known if names.count(name) > 1 or (name in BASE and name not in names)]:
            raise PromptError(f"the motion must name {odd[0]} once, and does so {names.count(odd[0])} times")
        if short := [number for number, row in enumerate(self.positions) if len(row) != len(names)]:
            raise PromptError(f"waypoint {short[0]} does not have a position for each of the {len(names)} names")

        qpos = np.tile(np.append(np.zeros(len(BASE)), rest), (len(self.times), 1))
        qpos[:, [known.index(name) for name in names]] = self.positions
        if not (np.isfinite(qpos).all() and np.abs(np.linalg.norm(qpos[:, 3:7], axis=1) - 1).max() < 0.1):
            raise PromptError("each waypoint needs finite numbers, and a base/rot of length 1")
        qpos[:, 3:7] = unit(qpos[:, 3:7])
        angles = qpos[:, 7:]
        past = np.maximum(robot.column("lower") - angles, angles - robot.column("upper")).max(0)
        if past.max() > _PAST_LIMIT:
            name = robot.joint_names[past.argmax()]
            raise PromptError(f"{name} is {past.max():.2f} past its limit: are the angles in rad, and in this order?")
        return qpos


class Motion(Reference):
    """Moves the `joints` through `angles` (times, joints). If the first time is not 0, it starts from where they are.

    The goal is a pose at rest a moment ahead or, with the bundle's `tracking_window`, the next few control steps.
    """

    forecast_period = 2 * PERIOD  # with longer steps, the copy's arms cut corners that the robot's do not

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
