"""Leg odometry: where a robot has walked to, from its joints and its IMU alone."""

import math
from typing import NamedTuple

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.place import Place, place_of
from bfm_ros.robot.spec import RobotSpec
from bfm_ros.robot.state import States, multiply, rotate

MAX_GAP = 0.1  # s between two states; in a longer time the feet may have changed places unseen

# A point supports the robot if it is low, and if holding it still gives the base about the velocity that it had.
HEIGHT_SPREAD = 0.006  # m above the lowest point, at which a point counts 1/e as much
SPEED_SPREAD = 0.15  # m/s from the base's latest velocity, at which a point counts a quarter as much

# Standard deviations, for the covariance. Those of the IMU are estimates for a MEMS unit without a compass.
DISTANCE_ERROR = 0.03  # of the distance walked
HEIGHT_ERROR = 0.01  # m
SPEED_ERROR = 0.05  # m/s
TILT_ERROR = 0.02  # rad
HEADING_DRIFT = math.radians(0.5) / 60  # rad/s
GYRO_ERROR = 0.01  # rad/s


class _Sample(NamedTuple):
    time: float  # s
    centres: Array  # (spheres, 3), m from the base, along the world's axes
    rotations: Array  # (spheres, 3, 3), of each one's link


class LegOdometry:
    """Takes whatever touches the floor to roll on it without slipping, and adds up how the base moves over that.

    It needs no contact sensors, and knows no number of legs. The floor is level, at z = 0, and the orientation is the
    IMU's. It cannot see sliding, a flight, or a robot that is carried.
    """

    def __init__(self, kinematics: Kinematics) -> None:
        self.distance = 0.0  # m walked
        self._kinematics = kinematics
        self._position = np.zeros(3)  # m
        self._velocity = np.zeros(3)  # m/s
        self._seconds = 0.0  # for which it has run
        self._last: _Sample | None = None

    def update(self, sensed: States, now: float, on_floor: bool = True) -> States:
        """Takes the robot's next state. Call it at the control rate.

        Args:
            sensed: one state, of which only the joint angles and the base's orientation are used.
            now: its time in s. The position stays as it is over a gap of more than `MAX_GAP`, or if time goes back.
            on_floor: False while the robot may hang from a gantry, where its legs move and it does not.

        Returns:
            A copy of `sensed` with the base's position (m) and linear velocity (m/s) in the odometry's frame, whose
            origin is on the floor where the robot began, and whose axes are the IMU's.
        """
        state = States(sensed.qpos.astype(float), sensed.qvel.astype(float))
        state.base_pos[:] = 0
        spheres = self._kinematics.spheres
        frames = self._kinematics.frames(state)
        sample = _Sample(now, spheres.positions(frames)[0], frames.rotations[0, spheres.links])
        last = self._last
        if not (on_floor and last and 0 <= now - last.time <= MAX_GAP):
            self._velocity[:] = 0
        elif now > last.time:
            self._advance(last, sample)
        if not (last and now == last.time):
            self._last = sample
        self._position[2] = (spheres.radii - sample.centres[:, 2]).max()
        state.base_pos[0] = self._position
        state.base_lin_vel[0] = self._velocity
        return state

    @property
    def pose_variances(self) -> Array:
        """(6,): of x, y and z in m^2, and of the rotations about those axes in rad^2. They grow as it walks."""
        heading = math.hypot(TILT_ERROR, HEADING_DRIFT * self._seconds)
        place = math.hypot(HEIGHT_ERROR, DISTANCE_ERROR * self.distance, HEADING_DRIFT * self._seconds * self.distance)
        return np.square([place, place, HEIGHT_ERROR, TILT_ERROR, TILT_ERROR, heading])

    @property
    def twist_variances(self) -> Array:
        """(6,): of the linear velocity in (m/s)^2, and of the angular one in (rad/s)^2."""
        return np.square([SPEED_ERROR] * 3 + [GYRO_ERROR] * 3)

    def _advance(self, before: _Sample, after: _Sample) -> None:
        seconds = after.time - before.time
        radii = self._kinematics.spheres.radii
        # What has happened to the bit of each sphere that was lowest: its centre has moved, and it has turned.
        down = -np.einsum("pij,pj->pi", after.rotations, before.rotations[:, 2])
        moved = after.centres - before.centres + radii[:, None] * (down + np.array([0, 0, 1]))
        velocities = -moved / seconds  # the base's, if that bit was at rest

        heights = (before.centres[:, 2] + after.centres[:, 2]) / 2 - radii
        surprise = np.square(velocities - self._velocity).sum(1) / SPEED_SPREAD**2
        weights = np.exp((heights.min() - heights) / HEIGHT_SPREAD) / (1 + surprise) ** 2
        self._velocity = weights @ velocities / weights.sum()
        self._position += self._velocity * seconds
        self.distance += math.hypot(*self._velocity[:2]) * seconds
        self._seconds += seconds


def placed(robot: RobotSpec, state: States, place: Place) -> States:
    """A copy of one state, moved over the floor and turned about the vertical so that it stands at `place`."""
    half_turn = (place.yaw - place_of(robot, state).yaw) / 2
    turn = np.array([[math.cos(half_turn), 0.0, 0.0, math.sin(half_turn)]])
    moved = States(state.qpos.copy(), state.qvel.copy())
    moved.base_pos[0, :2] = place.x, place.y
    moved.base_quat[:] = multiply(turn, state.base_quat)
    moved.base_lin_vel[:] = rotate(turn, state.base_lin_vel)
    return moved
