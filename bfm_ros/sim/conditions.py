"""How a simulated world differs from the one that a bundle describes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import ConfigError
from bfm_ros.robot.spec import RobotSpec
from bfm_ros.robot.state import States, multiply

PUSH_TIME = 2.0  # s after the start

_BEARING_PER_SEED = math.radians(135)
_PAYLOAD_RADIUS = 0.04  # m, of the ball that gives a payload its inertia
_LIMITS = {  # the lowest, the highest, and their unit
    "push": (0.0, 10.0, " m/s"),
    "payload": (0.0, 100.0, " kg"),
    "slope": (-45.0, 45.0, " degrees"),
    "friction": (0.01, 10.0, ""),
    "imu_bias": (-45.0, 45.0, " degrees"),
}


@dataclass(frozen=True)
class Conditions:
    """Raises `ConfigError` for a value out of range.

    A robot's seed gives the direction of its push and of its IMU's bias: forward for 0, and 135 degrees further to the
    left for each seed after that. On a slope, states are in the floor's frame, so z is still the height above it.
    """

    push: float = 0.0  # m/s that the base gains at `PUSH_TIME`
    payload: float = 0.0  # kg, shared between the hands
    slope: float = 0.0  # degrees by which the floor rises along x
    friction: float | None = None  # the sliding coefficient of every contact
    hardware_type: int | None = None  # the machine whose motors to simulate, of those that the bundle declares
    imu_bias: float = 0.0  # degrees by which the IMU is tilted

    def __post_init__(self) -> None:
        for name, (low, high, unit) in _LIMITS.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise ConfigError(f"the {name} must be {low:g} to {high:g}{unit}, and is {value:g}")

    def shape(self, scene: mujoco.MjSpec, robot: RobotSpec) -> None:
        """Changes a scene that `build_scene` made. Raises `ConfigError` for hands or motors that the robot lacks."""
        if self.slope:
            angle = math.radians(self.slope)
            scene.option.gravity = -np.linalg.norm(scene.option.gravity) * np.array([np.sin(angle), 0, np.cos(angle)])
        if self.friction:
            for geom in scene.geoms:
                geom.friction[0] = self.friction
            for pair in scene.pairs:
                pair.friction[:2] = self.friction
        if self.payload:
            _add_payload(scene, robot, self.payload)
        if self.hardware_type is not None:
            _fit_motors(scene, robot, self.hardware_type)

    def pushes(self, seeds: Sequence[int]) -> Array:
        """(robots, 3): the velocity that each gains, in m/s."""
        return self.push * _bearings(seeds)

    def sensed(self, states: States, seeds: Sequence[int]) -> States:
        """`states` as the robots' IMUs give them: against gravity and not the floor, and with their bias."""
        if not (self.slope or self.imu_bias):
            return states
        floor = _rotation(np.array([[0.0, -1.0, 0.0]]), self.slope)
        bias = _rotation(np.cross((0, 0, 1), _bearings(seeds)), self.imu_bias)
        sensed = States(states.qpos.copy(), states.qvel, states.ctrl)
        sensed.base_quat[:] = multiply(multiply(floor, states.base_quat), bias)
        return sensed


NOMINAL = Conditions()


def _bearings(seeds: Sequence[int]) -> Array:
    angles = _BEARING_PER_SEED * np.array(seeds, float)
    return np.column_stack([np.cos(angles), np.sin(angles), np.zeros(len(angles))])


def _rotation(axes: Array, degrees: float) -> Array:
    half = math.radians(degrees) / 2
    return np.column_stack([np.full(len(axes), math.cos(half)), math.sin(half) * axes])


def _add_payload(scene: mujoco.MjSpec, robot: RobotSpec, mass: float) -> None:
    palms = list(robot.parts.palms.values()) if robot.parts else []
    if not palms:
        raise ConfigError(f"a payload goes in the hands, and the robot '{robot.name}' has none")
    for palm in palms:
        if scene.body(palm.link) is None:
            raise ConfigError(f"a payload goes in the hands, and the MuJoCo model has no link {palm.link}")
        load = scene.body(palm.link).add_body(pos=palm.offset, explicitinertial=True, mass=mass / len(palms))
        load.ipos = (0, 0, 0)
        load.inertia = np.full(3, 0.4 * load.mass * _PAYLOAD_RADIUS**2)


def _fit_motors(scene: mujoco.MjSpec, robot: RobotSpec, hardware_type: int) -> None:
    if hardware_type not in robot.motors:
        known = ", ".join(map(str, robot.motors)) or "none"
        raise ConfigError(f"the robot '{robot.name}' has no hardware type {hardware_type}; it declares {known}")
    for name, motor in robot.motors[hardware_type].items():
        scene.joint(name).armature = motor.armature
        scene.joint(name).actfrclimited = mujoco.mjtLimited.mjLIMITED_FALSE
        scene.actuator(name).forcerange = (-motor.effort_limit, motor.effort_limit)
