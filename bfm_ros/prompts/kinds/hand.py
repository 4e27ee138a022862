"""Where a palm should be, as a prompt."""

import math
from collections import deque
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.spatial.transform import Rotation

from bfm_ros.arrays import Array
from bfm_ros.errors import PromptError
from bfm_ros.prompts.kinds.base import Context, Model, Prompt
from bfm_ros.prompts.kinds.numbers import read_numbers, split_frame, write_numbers
from bfm_ros.prompts.kinds.place import Approach
from bfm_ros.prompts.reference import PERIOD, End, Moment, PalmTarget, Part, Reference, Setpoint
from bfm_ros.prompts.scene import Frame, Scene, Transform
from bfm_ros.robot.kinematics import INSTANT, Kinematics
from bfm_ros.robot.place import Place, place_of
from bfm_ros.robot.state import States

MAX_DISTANCE = 3.0  # m from the base
MAX_SHORTFALL = 0.5  # m out of reach. A farther goal is refused, and a running one fails at twice that
TOLERANCE = 0.05  # m within which the palm is at its goal
ANGLE_TOLERANCE = 0.4  # rad

_LEAP = (0.15, 0.8)  # m and rad by which a stream's goal may move in one message, without waiting to be vetted
_IN_REACH = 0.015  # m of shortfall that are not worth a warning
_DEADBAND = (0.004, 0.03)  # m and rad of change in the target that are not worth new inverse kinematics
_SCORE_SCALES = (0.1, 0.6)  # m and rad, at either of which the score is 1/e

# Inverse kinematics does not know how the arm sags, so the measured error is integrated into the target. That slows
# while the palm moves, because its error is then mostly lag.
_GAIN = 1.5  # 1/s
_SLOW = 0.08  # m/s of the palm, at which the gain is halved
_MAX_ERROR = (0.04, 0.2)  # m and rad that are integrated
_MAX_CORRECTION = (0.12, 0.4)  # m and rad

_PUSHED = (0.1, 1.0)  # m by which a push moves the robot. More is taken for a jump of the odometry
_RECOVERY_TIME = 1.0  # s for which it only regains its balance
_TWISTED = 0.3  # rad by which a push turns it


@dataclass(frozen=True)
class HandPrompt(Prompt):
    """A palm's position, and perhaps its orientation, in a frame. The palm has the axes of its hand's link."""

    side: ClassVar[str]
    streamed = True

    position: tuple[float, ...]  # m
    quaternion: tuple[float, ...] = ()  # x, y, z and w. Without one, or with all zeros, the orientation is free
    frame: str = Frame.FOOTPRINT.value

    @classmethod
    def parse(cls, body: str) -> "HandPrompt":
        """Reads `X Y Z`, then perhaps `QX QY QZ QW`, and then perhaps `in FRAME`."""
        text, frame = split_frame(body, cls.frame)
        numbers = read_numbers(text, [3, 7], "X Y Z such as '0.3 0.2 1', and then perhaps QX QY QZ QW")
        return cls(numbers[:3], numbers[3:], frame)

    @property
    def body(self) -> str:
        """The numbers and their frame."""
        return self._written(self.position + self.quaternion)

    def describe(self) -> str:
        """To the millimetre."""
        numbers = self.position + (self.quaternion if any(self.quaternion) else ())
        return f"{self.keyword}: {self._written(tuple(round(number, 3) for number in numbers)):.300}"

    def resolve(self, context: Context) -> "HandGoal":
        """The goal in one of the `Frame`s. One in a frame from TF is fixed where that frame is now."""
        if f"{self.side}_palm" not in context.model.bundle.parts.palms:
            raise PromptError(f"the robot '{context.model.bundle.robot.name}' has no {self.side} hand")
        oriented = any(self.quaternion)
        quaternion = self.quaternion if oriented else (0.0, 0.0, 0.0, 1.0)
        if not (np.isfinite(self.position).all() and abs(math.hypot(*quaternion) - 1) < 0.1):
            raise PromptError("a hand's goal needs a finite position, and a quaternion of length 1 or of all zeros")
        anchor, frame = context.scene.locate(self.frame)
        goal = frame.then(Transform(np.array(self.position), Rotation.from_quat(quaternion)))
        here = context.scene.require_place("a hand's goal in odom") if anchor is Frame.ODOM else Place(0, 0, 0)
        distance = math.dist(goal.position, (here.x, here.y, 0))
        if not distance <= MAX_DISTANCE:
            raise PromptError(f"out of reach: the goal is {distance:.3g} m away; walk there first")
        return HandGoal(context.model, self.side, goal, anchor, oriented)

    def _written(self, numbers: tuple[float, ...]) -> str:
        frame = self.frame or "''"
        return f"{write_numbers(numbers)} in {frame}"


class LeftHandPrompt(HandPrompt):
    """For the left hand."""

    side = "left"
    keyword = "left_hand"
    aliases = ("left_hand_goal",)
    summary = "Keep the left palm X ahead, Y to the left and Z above the floor (m), unless you name a frame."
    example = "left_hand: 0.35 0.2 1.0"


class RightHandPrompt(HandPrompt):
    """For the right hand."""

    side = "right"
    keyword = "right_hand"
    aliases = ("right_hand_goal",)
    summary = "The same for the right palm. A quaternion X Y Z W after the position turns it too."
    example = "right_hand: 0.35 -0.2 0.9 0 0 0 1 in base_footprint"


class HandGoal(Reference):
    """Brings a palm to `goal`, which is in the frame `anchor`, and keeps it there."""

    def __init__(self, model: Model, side: str, goal: Transform, anchor: Frame, oriented: bool) -> None:
        self.parts = Part.LEFT_HAND if side == "left" else Part.RIGHT_HAND
        self.needs_odometry = anchor is Frame.ODOM
        self._kinematics = model.bundle.kinematics
        self._side = side
        self._goal = goal
        self._anchor = anchor
        self._oriented = oriented
        self._stance = _Stance(model.velocity_range)
        self._shift = np.zeros(3)  # m that are added to the target
        self._turn = np.zeros(3)  # rad, a rotation vector
        self._asked: PalmTarget | None = None
        self._shortfall: float | None = None  # m, once a step has been planned
        self._errors: deque[tuple[float, float]] = deque(maxlen=round(1 / PERIOD))  # m and rad, in the last second

    def update(self, newer: Reference) -> None:
        """Takes the new goal, and keeps the corrections."""
        assert isinstance(newer, HandGoal)
        if newer.is_far_from(self):
            self._shortfall = None  # so it is refused, as a first goal is, if it is out of reach
        self.needs_odometry = newer.needs_odometry
        self._goal = newer._goal
        self._anchor = newer._anchor
        self._oriented = newer._oriented

    def is_same(self, other: Reference) -> bool:
        """To the last digit."""
        return self._offset(other) == (0.0, 0.0)

    def is_far_from(self, other: Reference) -> bool:
        """Another frame is, and so is giving an orientation or leaving it free."""
        return any(offset > leap for offset, leap in zip(self._offset(other), _LEAP, strict=True))

    def step(self, setpoint: Setpoint, moment: Moment, scene: Scene) -> End | None:
        """Asks for the palm, and for steps if a push has put the goal out of reach."""
        shortfall = self._shortfall or 0.0
        if shortfall > 2 * MAX_SHORTFALL:
            return End(f"gave up, because the goal is {shortfall:.2f} m out of reach", success=False)
        goal = self._goal
        if self._anchor is Frame.ODOM:
            if scene.place is None:
                return End("odometry stopped", success=False)
            goal = Transform.of_place(scene.place).inverse().then(goal)
            arrived = bool(self._errors) and self._errors[-1][0] < TOLERANCE
            self._stance.step(setpoint, moment, scene, self._goal.position, arrived, in_reach=shortfall < _IN_REACH)

        on_base = self._anchor is Frame.BASE
        if scene.state and moment.running > 0 and moment.interval > 0:
            self._correct(goal, scene.state, on_base, min(moment.interval, self.forecast_period))
        if self._anchor is Frame.ODOM and (home := self._stance.returning_to):
            goal = Transform.of_place(home).inverse().then(self._goal)  # leaning out as it walks would topple it
        rotation = Rotation.from_rotvec(self._turn) * goal.rotation
        target = PalmTarget(goal.position + self._shift, rotation, self._oriented, on_base)
        if not (self._asked and _is_close(target, self._asked)):
            self._asked = target
        setpoint.palms[f"{self._side}_palm"] = self._asked
        return None

    def on_planned(self, shortfall: float) -> None:
        """`shortfall` is the worse palm's, so it is this one's only as far as this one misses."""
        if self._shortfall is None and shortfall > MAX_SHORTFALL:
            raise PromptError(f"out of reach by {shortfall:.2f} m; walk there first")
        self._shortfall = min(shortfall, self._errors[-1][0]) if self._errors else shortfall
        self.warning = f"out of reach by {self._shortfall:.2f} m" if self._shortfall > 2 * _IN_REACH else ""

    def judge(self, states: States, scene: Scene) -> tuple[float | None, str]:
        """From each step's error, because the goal may have moved. A palm that is closing in gets no complaint."""
        if not self._errors:
            return None, ""
        errors = np.array(self._errors)
        distance, angle = errors.mean(0)
        score = float(np.exp(-np.square(errors / _SCORE_SCALES).sum(1)).mean())
        closing_in = errors[:, 0].max() > errors[-1, 0] + TOLERANCE
        misses = [f"{distance:.2f} m"] if distance > TOLERANCE else []
        misses += [f"{angle:.2f} rad"] if angle > ANGLE_TOLERANCE else []
        if closing_in or not misses:
            return score, ""
        return score, f"the {self._side} palm is {' and '.join(misses)} from its goal"

    def target(self) -> dict[str, str]:
        """The position and its frame."""
        return {f"{self._side}_hand": f"{write_numbers(self._goal.position.round(4))} {self._anchor.value}"}

    def _offset(self, other: Reference) -> tuple[float, float]:
        """From another goal, in m and rad."""
        assert isinstance(other, HandGoal)
        if (self._anchor, self._oriented) != (other._anchor, other._oriented):
            return math.inf, math.inf
        chord = np.linalg.norm(self._goal.rotation.as_matrix() - other._goal.rotation.as_matrix())
        return math.dist(self._goal.position, other._goal.position), 2 * math.asin(min(1.0, chord / math.sqrt(8)))

    def _correct(self, goal: Transform, state: States, on_base: bool, seconds: float) -> None:
        palm = palm_pose(self._kinematics, state, self._side, on_base)
        later = palm_pose(self._kinematics, state.after(INSTANT), self._side, on_base)
        speed = math.dist(later.position, palm.position) / INSTANT
        offset = goal.position - palm.position
        twist = (goal.rotation * palm.rotation.inv()).as_rotvec() if self._oriented else np.zeros(3)
        self._errors.append((math.hypot(*offset), math.hypot(*twist)))

        if self._anchor is Frame.ODOM and self._stance.returning_to:
            return
        if (self._shortfall or 0.0) > _IN_REACH:  # pushing on would only overstate how far out of reach it is
            self._shift *= 1 - _GAIN * seconds
            self._turn *= 1 - _GAIN * seconds
            return
        share = _GAIN * seconds / (1 + (speed / _SLOW) ** 2)
        self._shift = _within(self._shift + share * _within(offset, _MAX_ERROR[0]), _MAX_CORRECTION[0])
        self._turn = _within(self._turn + share * _within(twist, _MAX_ERROR[1]), _MAX_CORRECTION[1])


class _Stance:
    """Walks a robot that was pushed back to where it had reached the goal from. It never undoes a drive."""

    def __init__(self, velocity_range: Array) -> None:
        self._velocity_range = velocity_range
        self._home: Place | None = None
        self._reached = np.zeros(3)  # m in odom: the goal that the palm was at
        self._approach: Approach | None = None
        self._walked = 0.0  # s

    @property
    def returning_to(self) -> Place | None:
        """Where it is walking, if it is."""
        return self._home if self._approach else None

    def step(
        self, setpoint: Setpoint, moment: Moment, scene: Scene, goal: Array, arrived: bool, in_reach: bool
    ) -> None:
        """`goal` (3,) is in odom, and the palm has `arrived` if it is there now."""
        here = scene.require_place("a hand's goal in odom")
        if setpoint.velocity is not None or math.dist(goal, self._reached) > TOLERANCE:
            self._home = None
            self._approach = None
        if self._home is None:
            if arrived and setpoint.velocity is None:
                self._home = here
                self._reached = goal
            return

        x, y, yaw = here.to(self._home)
        distance = math.hypot(x, y)
        if distance > _PUSHED[1]:
            self._home = None
            self._approach = None
        elif self._approach:
            self._walked += moment.interval
            recovered = self._walked > _RECOVERY_TIME
            if recovered and self._approach.step(setpoint, moment._replace(running=self._walked), scene):
                self._home = None
                self._approach = None
        elif not in_reach and (distance > _PUSHED[0] or abs(yaw) > _TWISTED):
            self._approach = Approach(self._home, here, self._velocity_range)
            self._walked = 0.0


def palm_pose(kinematics: Kinematics, state: States, side: str, on_base: bool = False) -> Transform:
    """A palm in one state: in base_link if `on_base`, and else in base_footprint."""
    frames = kinematics.frames(state)
    positions, rotations = kinematics.locate(kinematics.parts.palms[f"{side}_palm"], frames)
    pose = Transform(positions[0], Rotation.from_matrix(rotations[0]))
    if on_base:
        return Transform(frames.positions[0, 0], Rotation.from_matrix(frames.rotations[0, 0])).inverse().then(pose)
    return Transform.of_place(place_of(kinematics.robot, state)).inverse().then(pose)


def _is_close(one: PalmTarget, other: PalmTarget) -> bool:
    if (one.oriented, one.on_base) != (other.oriented, other.on_base):
        return False
    turn = (one.rotation * other.rotation.inv()).magnitude() if one.oriented else 0.0
    return math.dist(one.position, other.position) < _DEADBAND[0] and turn < _DEADBAND[1]


def _within(vector: Array, length: float) -> Array:
    return vector * length / max(length, math.hypot(*vector))
