"""All that is particular to one robot, as a bundle's manifest holds it."""

from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, model_validator

from bfm_ros.arrays import Array
from bfm_ros.errors import suggest

Vector3 = tuple[float, float, float]

REFERENCE_SIZE = 0.78  # m


class Record(BaseModel):
    """An immutable part of a file, which refuses unknown keys and non-finite numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, protected_namespaces=())


class Joint(Record):
    """One position servo. Its limits and its default angle are in rad."""

    name: str
    lower: float
    upper: float
    default: float
    kp: PositiveFloat  # N m/rad
    kd: NonNegativeFloat  # N m s/rad
    effort_limit: PositiveFloat  # N m
    armature: NonNegativeFloat  # kg m^2, the motor's inertia at the joint
    max_speed: PositiveFloat  # rad/s; a joint that stays faster is a fault
    max_step: PositiveFloat  # rad; the most that a target moves in one tick

    @model_validator(mode="after")
    def _default_within_limits(self) -> "Joint":
        if not self.lower <= self.default <= self.upper:
            raise ValueError(f"the default of {self.name} is outside its limits")
        return self


class Motor(Record):
    """One joint's drive on one type of hardware, as the joint feels it."""

    effort_limit: PositiveFloat  # N m
    max_speed: PositiveFloat  # rad/s
    armature: NonNegativeFloat  # kg m^2


class Point(Record):
    """A point that is fixed to a link."""

    link: str
    offset: Vector3 = (0.0, 0.0, 0.0)  # m, in the link's frame


class Palm(Point):
    """The middle of a hand. Its directions are unit vectors in the link's frame."""

    facing: Vector3  # out of the palm
    pointing: Vector3  # along the fingers


class Parts(Record):
    """Which joints make up each limb, and the points that prompts name. A robot may lack any of them.

    Every joint that is in no leg belongs to the upper body, which a hold can keep while the legs do something else.
    """

    size: PositiveFloat  # m; the base's height in the default pose
    legs: tuple[tuple[str, ...], ...] = ()  # each leg's joints
    arms: tuple[tuple[str, ...], ...] = ()  # each arm's joints, from the shoulder on
    waist: tuple[str, ...] = ()  # joints that move only for what the arms cannot do alone
    neck: tuple[str, ...] = ()
    feet: dict[str, Point] = {}  # by name, such as "left_foot". Their links are what the robot stands on
    palms: dict[str, Palm] = {}  # hand goals are for "left_palm" and "right_palm"
    head: Point | None = None

    @property
    def points(self) -> dict[str, Point]:
        """The head, the palms and the feet, by their names in prompts."""
        return {**({"head": self.head} if self.head else {}), **self.palms, **self.feet}

    @property
    def scale(self) -> float:
        """The factor for a length that was chosen for a robot of `REFERENCE_SIZE`."""
        return self.size / REFERENCE_SIZE


class Guards(Record):
    """What counts as a fall for this model. None turns a guard off, for models that crawl or stand on their heads."""

    max_tilt: PositiveFloat | None  # rad from the attitude that the policy intends; more is a fall
    fall_height: PositiveFloat | None  # m, less the drop that the policy intends; a lower simulated base is a fall


class RobotSpec(Record):
    """The joints, frames, parts and guards of a floating-base robot."""

    name: str
    mjcf: str  # the bundle's MuJoCo model
    timestep: PositiveFloat  # s, of the physics
    joints: Annotated[tuple[Joint, ...], Field(min_length=1)]
    heading_axis: Vector3  # the base's forward direction, in its own frame
    up_axis: Vector3  # its upward direction when the robot stands
    feet: tuple[str, ...] = ()  # the links that it stands on, from which `parts` are guessed if they are left out
    link_aliases: dict[str, str] = {}  # other names for links, in prompts
    hardware_types: tuple[int, ...] = ()  # the maker's codes for the machines that the model fits
    guards: Guards
    extended_quantities: bool = False  # see `Quantities`; they cost 40 bytes for each link of each buffer state
    parts: Parts | None = None  # a manifest always has them
    motors: dict[int, dict[str, Motor]] = {}  # by hardware type and joint, for simulating each type

    @model_validator(mode="after")
    def _names_its_own_joints(self) -> "RobotSpec":
        for hardware_type, motors in self.motors.items():
            if motors.keys() != set(self.joint_names):
                raise ValueError(f"the motors of hardware type {hardware_type} must be one for each joint")
        if not self.parts:
            return self
        groups = (*self.parts.legs, *self.parts.arms, self.parts.waist, self.parts.neck)
        grouped = [name for group in groups for name in group]
        for name in grouped:
            if name not in self.joint_names:
                raise ValueError(f"parts has the unknown joint '{name}'. {suggest(name, self.joint_names)}")
            if grouped.count(name) > 1:
                raise ValueError(f"parts has the joint {name} twice")
        if not all((*self.parts.legs, *self.parts.arms)):
            raise ValueError("parts has a leg or an arm with no joints")
        if self.feet and set(self.feet) != {foot.link for foot in self.parts.feet.values()}:
            raise ValueError("feet and parts.feet name different links; with parts, feet can be left out")
        return self

    @property
    def base_axes(self) -> Array:
        """(3, 3): the rows are forward, left and up, in the base's frame."""
        return np.array([self.heading_axis, np.cross(self.up_axis, self.heading_axis), self.up_axis], float)

    @cached_property
    def joint_names(self) -> list[str]:
        """In the order of every array of joints."""
        return [joint.name for joint in self.joints]

    def column(self, field: str) -> Array:
        """One field of `Joint` for every joint, in order."""
        return np.array([getattr(joint, field) for joint in self.joints])
