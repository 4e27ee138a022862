"""Following the whole body's motion: a clip, or a live stream of poses.

Each step's goal is the states of the next few control steps, whose mean features are the task vector.
"""

import math
from collections import deque
from collections.abc import Callable

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.model.bundle import Bundle
from bfm_ros.prompts.kinds.numbers import write_numbers
from bfm_ros.prompts.playback import Playback
from bfm_ros.prompts.reference import PERIOD, End, Moment, Part, Reference, Setpoint
from bfm_ros.prompts.scene import Scene
from bfm_ros.robot.odometry import placed
from bfm_ros.robot.place import Place, place_of
from bfm_ros.robot.state import States
from bfm_ros.robot.track import Track, blend, clearance, states_along

# The public MotionChallenge's rule for a clip that is lost.
MAX_HEIGHT_ERROR = 0.25  # m, of the base
MAX_GRAVITY_ERROR = 0.8  # of gravity's vertical part in the base's frame

STREAM_TIMEOUT = 0.5  # s without a pose, after which the robot stands

_BLEND_SPEED = 1.5  # rad/s of the fastest joint, on average, on the way into a motion and out of it
_MIN_BLEND = 0.5  # s
_SCORE_SCALE = 0.2  # rad of mean joint error at which the score is 1/e
_COMPLAINT = 0.15  # rad, likewise

# A task vector holds velocities and no place, so the error of place is fed back into them.
_PATH_GAINS = np.array([0.5, 0.5, 0.75])  # 1/s; with more, the feet part from the clip's steps, and more clips are lost
_MAX_CORRECTION = np.array([0.3, 0.3, 0.6])  # m/s and rad/s
_OFF_PATH = 1.0  # m, from which it goes on from where it is. So broken odometry cannot lead it far

_CAUTIOUS_LAG = 1.0  # s by which a stream is played late without `allow_floor`, so that a look sees each move first
_LEAP = 0.7  # rad of a joint, or m of the base, between two messages, from which the later is vetted first
_FLOOR_MEMORY = 50  # messages over which a stream's floor is found


def is_lost(bundle: Bundle, robot: States, wanted: States) -> Array:
    """For each pair of states, whether the robot has lost the clip."""
    tilts = [np.cos(states.tilt(bundle.robot.up_axis)) for states in (robot, wanted)]
    height_error = np.abs(robot.base_pos[:, 2] - wanted.base_pos[:, 2])
    return (height_error > MAX_HEIGHT_ERROR) | (np.abs(tilts[0] - tilts[1]) > MAX_GRAVITY_ERROR)


class _WholeBody(Reference):
    """What a clip and a stream share: the way in from the robot's own pose, the goal, and the score."""

    parts = Part.ALL
    forecast_period = PERIOD
    must_succeed = True

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self._period = 1 / bundle.manifest.control_rate  # s
        steps = np.arange((bundle.manifest.tracking_window or 1) + 2)
        self._ahead = self._period * steps  # s; the first and the last only give velocities
        self._start = np.empty(0)  # the pose from which it blends in, moved to the motion's place
        self._blend_from = 0.0  # s
        self._blend_time = _MIN_BLEND  # s
        self._frame: Place | None = None  # of the motion, in odom
        self._errors: deque[float] = deque(maxlen=round(2.5 / PERIOD))  # rad: each recent step's mean joint error

    def judge(self, states: States, scene: Scene) -> tuple[float | None, str]:
        """By the mean joint error over the last second."""
        if not self._errors:
            return None, ""
        error = float(np.mean(list(self._errors)[-round(1 / PERIOD) :]))
        complaint = f"not met: the joints are {error:.2f} rad off on average" if error > _COMPLAINT else ""
        return math.exp(-((error / _SCORE_SCALE) ** 2)), complaint

    def prediction(self) -> dict[str, float]:
        """The mean joint error, in rad."""
        return {"predicted_error": float(np.mean(self._errors))} if self._errors else {}

    def target(self) -> dict[str, str]:
        """The state that it should be in now."""
        return {"ghost": write_numbers(self.ghost.qpos[0].round(4))} if self.ghost else {}

    def _blend_in(self, robot: States, first: Array, now: float) -> None:
        """Starts on the way from the robot's state to the pose `first`."""
        spec = self._bundle.robot
        self._start = placed(spec, robot, place_of(spec, _at_rest(first))).qpos[0]
        self._blend_from = now
        self._blend_time = _blend_time(self._start, first)
        self._frame = None

    def _ask(self, setpoint: Setpoint, poses_at: Callable[[Array], Array], moment: Moment, scene: Scene) -> bool:
        """Fills in the setpoint from poses by running time. Returns whether the robot has lost the motion."""
        times = moment.running + np.append(0.0, self._ahead)
        poses = blend(self._start, poses_at(times), _smooth((times - self._blend_from) / self._blend_time))
        wanted = _at_rest(poses[0])
        setpoint.states = states_along(poses[1:], self._period)
        self.ghost = wanted
        if scene.place:
            self._keep_to_path(setpoint.states, wanted, scene.place)
        if not (scene.state and moment.interval and moment.running):
            return False
        self._errors.append(float(np.abs(scene.state.joint_pos - wanted.joint_pos).mean()))
        return bool(is_lost(self._bundle, scene.state, wanted)[0])

    def _keep_to_path(self, goal: States, wanted: States, here: Place) -> None:
        spec = self._bundle.robot
        on_path = place_of(spec, wanted)
        if self._frame is None or math.dist(self._frame.then(on_path)[:2], here[:2]) > _OFF_PATH:
            self._frame = here.then(on_path.to(Place(0.0, 0.0, 0.0)))
        there = self._frame.then(on_path)
        forward, left, turn = (_PATH_GAINS * here.to(there)).clip(-_MAX_CORRECTION, _MAX_CORRECTION)
        goal.base_lin_vel[:, :2] += Place(0.0, 0.0, on_path.yaw).then(Place(forward, left, 0.0))[:2]
        goal.base_ang_vel[:] += goal.to_base(np.array([0.0, 0.0, turn]))
        self.ghost = placed(spec, wanted, there)

    def _robot(self, setpoint: Setpoint, scene: Scene) -> States:
        return scene.state or self._bundle.kinematics.standing(setpoint.poses[0])


class Clip(_WholeBody):
    """Moves into the track's first frame, plays it from where the robot stands and faces, and comes back to standing.

    With `loop` it goes from the last frame into the first again, and never ends.
    """

    def __init__(self, bundle: Bundle, track: Track, loop: bool = False) -> None:
        super().__init__(bundle)
        self.track = track
        self.played = 0.0  # s of the track; negative on the way in
        self.loop = loop

    @property
    def begins(self) -> float:
        """The running time, in s, at which this lap reaches the first frame."""
        return self._blend_from + self._blend_time

    @property
    def progress(self) -> str:
        """The second of the clip."""
        return f"at {max(0.0, self.played):.1f} s of the clip"

    def target(self) -> dict[str, str]:
        """With the seconds that have been played, and the clip's length."""
        played = min(max(0.0, self.played), self.track.duration)
        return super().target() | {"clip": f"{played:.2f} {self.track.duration:.2f}"}

    def step(self, setpoint: Setpoint, moment: Moment, scene: Scene) -> End | None:
        """Asks for the next few control steps."""
        track = self.track
        first, last = track.at(np.array([0.0, track.duration]))
        if moment.running == 0 or not self._start.size:
            self._blend_in(self._robot(setpoint, scene), first, moment.running)
        elif self.loop and self.played >= track.duration:
            self._blend_in(_at_rest(last), first, moment.running)
        begins = self.begins
        self.played = moment.running - begins

        spec = self._bundle.robot
        standing = placed(spec, self._bundle.kinematics.standing(setpoint.poses[0]), place_of(spec, _at_rest(last)))
        end = last if self.loop else standing.qpos[0]
        way_out = _blend_time(last, end)

        def poses_at(times: Array) -> Array:
            return blend(track.at(times - begins), end, _smooth((times - begins - track.duration) / way_out))

        if self._ask(setpoint, poses_at, moment, scene):
            return End(f"lost the clip, {self.progress}", success=False)
        return End("the clip ended") if not self.loop and self.played > track.duration + way_out else None


class PoseStream(_WholeBody):
    """Follows whole-body poses through a `Playback`. `qpos` (7 + joints,) is the first, which was sent at `sent` s."""

    urgent = True
    recovery_time = 2.0

    def __init__(self, bundle: Bundle, qpos: Array, sent: float, allow_floor: bool) -> None:
        super().__init__(bundle)
        self._lag = float(self._ahead[-1]) if allow_floor else _CAUTIOUS_LAG  # s; with it, by one goal's length
        self._playback = Playback(bundle.kinematics, qpos, sent, self._lag)
        self._heights = deque(clearance(bundle.kinematics, qpos[None]), maxlen=_FLOOR_MEMORY)  # m
        self._has_leapt = True

    def update(self, newer: Reference) -> None:
        """Takes the next pose. After a leap, it blends into that as into a first one."""
        assert isinstance(newer, PoseStream)
        if newer.is_far_from(self):
            self._playback = Playback(self._bundle.kinematics, *newer._playback.latest, self._lag)
            self._has_leapt = True
        else:
            self._playback.add(*newer._playback.latest)
        self._heights.append(newer._heights[-1])

    def is_far_from(self, other: Reference) -> bool:
        """By any joint, or by the base's position."""
        assert isinstance(other, PoseStream)
        change = self._playback.latest[0] - other._playback.latest[0]
        return bool(np.abs(np.delete(change, np.s_[3:7])).max() > _LEAP)

    def step(self, setpoint: Setpoint, moment: Moment, scene: Scene) -> End | None:
        """Asks for the next few control steps of its playback."""
        self._playback.advance(moment.interval)
        if moment.silence > STREAM_TIMEOUT and self._playback.is_live:
            return End("the poses stopped")
        floor = np.quantile(self._heights, 0.3)  # m

        def poses_at(times: Array) -> Array:
            poses = self._playback.ahead(times - moment.running)
            poses[:, 2] -= floor
            poses[:, 7:] = poses[:, 7:].clip(*(self._bundle.robot.column(end) for end in ("lower", "upper")))
            return poses

        if self._has_leapt or moment.running == 0:
            self._has_leapt = False
            self._blend_in(self._robot(setpoint, scene), poses_at(np.array([moment.running]))[0], moment.running)
        return End("lost the poses", success=False) if self._ask(setpoint, poses_at, moment, scene) else None


def _at_rest(qpos: Array) -> States:
    return States(qpos[None], np.zeros((1, len(qpos) - 1)))


def _blend_time(start: Array, end: Array) -> float:
    return max(_MIN_BLEND, float(np.abs(end - start)[7:].max()) / _BLEND_SPEED)


def _smooth(shares: Array) -> Array:
    shares = shares.clip(0, 1)
    return shares * shares * (3 - 2 * shares)
