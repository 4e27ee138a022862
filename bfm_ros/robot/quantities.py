"""The named quantities that rewards are written in, such as `base.vx` and `left_hand.z`."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, lru_cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.robot.kinematics import INSTANT, Kinematics
from bfm_ros.robot.place import steepness, yaw_of
from bfm_ros.robot.points import Attached, Frames
from bfm_ros.robot.spec import Palm
from bfm_ros.robot.state import States, rotate

DESCRIPTIONS = {
    "base.vx, .vy, .vz": "The base's velocity forward, left and up (m/s).",
    "base.wz": "Its rate of turning left (rad/s).",
    "base.z": "Its height above the floor (m).",
    "base.roll, .pitch": "Its tilt to the right and forward (rad). Lying on the front is a pitch of 1.57.",
    "<link>.x, .y, .z": "A link, `head` or a palm: ahead of the base, to its left, and above the floor (m).",
    "<link>.vx, .vy, .vz": "Its velocity over the floor: forward, left and up (m/s).",
    "<palm>.nx, .ny, .nz": "The unit vector that a palm faces along: nz is 1 for palm up.",
    "<palm>.fx, .fy, .fz": "The unit vector that its fingers point along.",
    "<foot>.contact": "1 while a foot is within 1 cm of the floor, and else 0.",
    "<joint>.pos, .vel": "A joint's angle (rad) and speed (rad/s).",
}

CONTACT_HEIGHT = 0.01  # m
_CHUNK = 2048  # states whose link frames are in memory at once

Reader = Callable[["Quantities"], Array]


class _Geometry(NamedTuple):
    """In the heading frame."""

    positions: Array  # (states, links and then named points, 3), m
    directions: Array  # (states, two for each palm, 3)
    contacts: Array  # (states, feet and then the rest of the body)


class Quantities(Mapping[str, Array]):
    """Each quantity's value in every one of `states`, in SI units. `frames` are theirs, if they are already known.

    The heading frame has x forward and z up, and turns with the base's yaw alone. When the robot lies on its front
    x is toward its head, and on its back toward its feet, so that y is always to its left. A robot with
    `extended_quantities` also has each link's rotation matrix, angular velocity and centre-of-mass velocity, and the
    size of the action.
    """

    def __init__(self, kinematics: Kinematics, states: States, frames: Frames | None = None) -> None:
        self.states = states
        self._kinematics = kinematics
        self._frames = frames
        self._vocabulary = _vocabulary(kinematics)
        self._values: dict[str, Array] = {}

    def __getitem__(self, name: str) -> Array:
        if name not in self._values:
            self._values[name] = np.ascontiguousarray(self._vocabulary.readers[name](self), self.states.qpos.dtype)
        return self._values[name]

    def __contains__(self, name: object) -> bool:
        return name in self._vocabulary.readers

    def __iter__(self) -> Iterator[str]:
        return iter(self._vocabulary.readers)

    def __len__(self) -> int:
        return len(self._vocabulary.readers)

    @property
    def link_positions(self) -> Array:
        """(states, links, 3): x and y from the base in the heading frame, and z above the floor, in m."""
        return self._geometry.positions[:, : len(self._kinematics.link_names)]

    @property
    def frames(self) -> Frames:
        """Every link's position and rotation in the world frame."""
        return self._frames or self._kinematics.frames(self.states)

    @cached_property
    def airborne(self) -> Array:
        """(states,): whether no part of the robot touches the floor."""
        return np.asarray(~self._geometry.contacts.any(1))

    @cached_property
    def body_contact(self) -> Array:
        """(states,): whether a part other than a foot touches the floor."""
        return self._geometry.contacts[:, -1] > 0

    @cached_property
    def heading(self) -> Array:
        """(states, 3): the heading frame's x axis, in the world frame."""
        yaw = yaw_of(*self._axes[:2])
        return np.stack([np.cos(yaw), np.sin(yaw), np.zeros_like(yaw)], 1)

    def prepare(self) -> None:
        """Does the forward kinematics now, so that no later read is slow."""
        self._velocities  # noqa: B018
        if self._kinematics.robot.extended_quantities:
            self._extended  # noqa: B018

    @cached_property
    def _axes(self) -> list[Array]:
        """The base's forward, left and up axes in the world frame."""
        return [self.states.to_world(axis) for axis in self._vocabulary.base_axes]

    def _pitch(self) -> Array:
        forward = self._axes[0]
        return np.arctan2(-forward[:, 2], (forward * self.heading).sum(1))

    def _roll(self) -> Array:
        forward, left, up = self._axes
        level = np.hypot(left[:, 0], left[:, 1])
        return np.arctan2(left[:, 2], up[:, 2] + steepness(forward) * (level - up[:, 2]))

    @cached_property
    def _base_velocity(self) -> Array:
        return self._to_heading(self.states.base_lin_vel[:, None])[:, 0]

    def _chunks(self) -> list[slice]:
        return [slice(start, start + _CHUNK) for start in range(0, len(self.states), _CHUNK)]

    def _empty(self, *shape: int) -> Array:
        return np.empty((len(self.states), *shape), self.states.qpos.dtype)

    @cached_property
    def _geometry(self) -> _Geometry:
        return self._measure(None)

    @cached_property
    def _velocities(self) -> Array:
        """As `_Geometry.positions`, in m/s. The same pass over the states gives the geometry."""
        velocities = self._empty(self._vocabulary.place_count, 3)
        self._geometry = self._measure(velocities)
        return velocities

    def _measure(self, velocities: Array | None) -> _Geometry:
        """The geometry of every state. It fills in `velocities`, if they are given."""
        kinematics = self._kinematics
        vocabulary = self._vocabulary
        geometry = _Geometry(
            positions=self._empty(vocabulary.place_count, 3),
            directions=self._empty(len(vocabulary.directions.links), 3),
            contacts=self._empty(len(kinematics.feet) + 1),
        )
        for rows in self._chunks():
            states = self.states[rows]
            frames = Frames(*(part[rows] for part in self._frames)) if self._frames else kinematics.frames(states)
            places = vocabulary.places(frames)
            if velocities is not None:
                later = vocabulary.places(kinematics.frames(states.after(INSTANT)))
                velocities[rows] = self._to_heading((later - places) / INSTANT, rows)
            places[..., :2] -= states.base_pos[:, None, :2]
            geometry.positions[rows] = self._to_heading(places, rows)
            geometry.directions[rows] = self._to_heading(vocabulary.directions.directions(frames), rows)
            geometry.contacts[rows] = (kinematics.spheres.heights(frames) < CONTACT_HEIGHT) @ vocabulary.part_of_sphere
        return geometry

    def _to_heading(self, vectors: Array, rows: slice = slice(None)) -> Array:
        """(states, n, 3) world vectors in the heading frame."""
        cos = self.heading[rows, 0:1]
        sin = self.heading[rows, 1:2]
        turned = vectors.copy()
        turned[..., 0] = cos * vectors[..., 0] + sin * vectors[..., 1]
        turned[..., 1] = cos * vectors[..., 1] - sin * vectors[..., 0]
        return turned

    @cached_property
    def _extended(self) -> dict[str, Array]:
        names = ("link_quat", "link_ang_vel", "link_com_vel")
        return self._kinematics.fields(self.states, names, self.states.qpos.dtype)

    def _link_axis(self, link: int, axis: int) -> Array:
        return rotate(self._extended["link_quat"][:, link], np.eye(3)[axis])

    def _action_mean_square(self) -> Array:
        """Of the joint targets, or else the angles, scaled so that -1 and 1 are the joints' limits."""
        lower = self._kinematics.robot.column("lower")
        upper = self._kinematics.robot.column("upper")
        targets = self.states.joint_pos if self.states.ctrl is None else self.states.ctrl
        return np.square((2 * targets - lower - upper) / (upper - lower)).clip(max=1).mean(1)


class _Vocabulary:
    """One robot's names, each with the function that reads it."""

    def __init__(self, kinematics: Kinematics) -> None:
        robot = kinematics.robot
        link_count = len(kinematics.link_names)
        links = {name: name for name in kinematics.link_names} | robot.link_aliases
        self._links = {name: kinematics.link_names.index(link) for name, link in links.items()}
        taken = {name.lower() for name in links}
        points = {name: point for name, point in kinematics.parts.points.items() if name.lower() not in taken}
        palms = {name: point for name, point in points.items() if isinstance(point, Palm)}

        self.base_axes = robot.base_axes
        self.place_count = link_count + len(points)
        offsets = [point.offset for point in points.values()]
        self._points = Attached(link_count, [self._links[point.link] for point in points.values()], offsets)
        palm_axes = np.array([(palm.facing, palm.pointing) for palm in palms.values()])
        palm_links = [self._links[palm.link] for palm in palms.values()]
        self.directions = Attached(link_count, np.repeat(palm_links, 2), palm_axes)
        of_foot = kinematics.spheres.links[:, None] == np.array(kinematics.feet)
        self.part_of_sphere = np.column_stack([of_foot, ~of_foot.any(1)])

        self.readers: dict[str, Reader] = {
            "base.vx": lambda q: q._base_velocity[:, 0],
            "base.vy": lambda q: q._base_velocity[:, 1],
            "base.vz": lambda q: q._base_velocity[:, 2],
            "base.wz": lambda q: q.states.to_world(q.states.base_ang_vel)[:, 2],
            "base.z": lambda q: q.states.base_pos[:, 2],
            "base.roll": Quantities._roll,
            "base.pitch": Quantities._pitch,
        }
        places = self._links | {name: link_count + index for index, name in enumerate(points)}
        for name, index in places.items():
            self._add_vector(f"{name}.", lambda q: q._geometry.positions, index)
            self._add_vector(f"{name}.v", lambda q: q._velocities, index)
        for index, name in enumerate(palms):
            self._add_vector(f"{name}.n", lambda q: q._geometry.directions, 2 * index)
            self._add_vector(f"{name}.f", lambda q: q._geometry.directions, 2 * index + 1)
        feet = {name: self._links[foot.link] for name, foot in kinematics.parts.feet.items()}
        for name, link in (self._links | feet).items():
            if link in kinematics.feet:
                self._add(f"{name}.contact", lambda q: q._geometry.contacts, kinematics.feet.index(link))
        if robot.extended_quantities:
            self._extend()
        for index, name in enumerate(robot.joint_names):
            self._add(f"{name}.pos", lambda q: q.states.joint_pos, index)
            self._add(f"{name}.vel", lambda q: q.states.joint_vel, index)

    def places(self, frames: Frames) -> Array:
        """(states, links and then named points, 3) in the world frame, in m."""
        return np.concatenate([frames.positions, self._points.positions(frames)], 1)

    def _add(self, name: str, table: Reader, *column: int) -> None:
        index: tuple[slice | int, ...] = (slice(None), *column)
        self.readers.setdefault(name, lambda q: table(q)[index].copy())

    def _add_vector(self, prefix: str, table: Reader, index: int) -> None:
        for axis, letter in enumerate("xyz"):
            self._add(prefix + letter, table, index, axis)

    def _extend(self) -> None:
        self.readers["action.mean_square"] = Quantities._action_mean_square
        for (name, link), (axis, letter) in product(self._links.items(), enumerate("xyz")):
            self.readers[f"{name}.gyro_{letter}"] = partial(_gyro, link, axis)
            self._add(f"{name}.com_v{letter}", lambda q: q._extended["link_com_vel"], link, axis)
            for row in range(3):
                self._add(f"{name}.r{row + 1}{axis + 1}", partial(Quantities._link_axis, link=link, axis=axis), row)


def _gyro(link: int, axis: int, quantities: Quantities) -> Array:
    return (quantities._link_axis(link, axis) * quantities._extended["link_ang_vel"][:, link]).sum(1)


_vocabulary = lru_cache(maxsize=4)(_Vocabulary)
