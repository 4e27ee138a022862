"""The postures that a model can hold, read from its buffer: on all feet, on one, kneeling, lying and so on.

Nothing here knows them by name. States at rest are grouped by what carries them, and each group's principal
directions say how its legs and pelvis can move.
"""

from dataclasses import dataclass, replace

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.prompts.velocity import AXES, velocity_range
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.quantities import Quantities
from bfm_ros.robot.state import States, cross

# What a posture must gain over standing on all feet, in the reward's logarithm.
UNSTEADY_PENALTY = 0.1  # on one foot, or in motion
FLOOR_PENALTY = 0.25

_STILL_JOINT = 0.8  # rad/s
_HELD_JOINT = 0.3  # rad/s at the median; faster states with a foot raised are only the tops of steps
_STILL_BASE = 0.15  # m/s
_LYING = 1.0  # rad of pitch
_PITCH_BIN = 0.8  # rad
_HEIGHT_BIN = 0.15  # m
_MIN_STATES = 30  # in a posture
_MAX_POSTURES = 12
_MIN_DEVIATION = 0.02  # rad; a direction with less is noise
_OUTLIERS = 0.002  # the part of a posture's states beyond each end of a range
_SAME_STANCE = (0.015, 0.015, 0.05)  # m, m and rad by which a foot may differ from its usual place
_SAMPLE = 10_000  # standing states, among which to look for that
_LOW_STATES = 500  # standing ones, which show how low the legs come
_CLEAR = 0.12  # m above the floor, over which a leg may be anywhere
_SUPPORT_DEPTH = 0.012  # m above the lowest point within which a point carries the robot


@dataclass(frozen=True, eq=False)
class Posture:
    """One way to be carried. Its lower body, the base's roll and pitch and then the legs, is `origin + a @ basis`.

    Its coordinates are the upper body's joints in rad, `a` in standard deviations, and the velocity along `AXES`.
    """

    rows: Array  # its states in the buffer
    origin: Array  # (2 + legs,), rad
    basis: Array  # (directions, 2 + legs), rad
    low: Array  # (coordinates,)
    high: Array  # (coordinates,)
    support: Array  # the collision spheres that carry it
    support_heights: Array  # m, which they keep
    lowest: Array  # (spheres,), m: the height that each may come down to
    floor: bool  # whether it needs `allow_floor`
    penalty: float

    def with_bounds(self, columns: slice | Array, low: Array | float, high: Array | float) -> "Posture":
        """The same with other bounds on some coordinates."""
        other = replace(self, low=self.low.copy(), high=self.high.copy())
        other.low[columns] = low
        other.high[columns] = high
        return other


class Postures:
    """A model's postures. `floor` marks those of the buffer's states, `quantities.states`, that need `allow_floor`."""

    def __init__(self, kinematics: Kinematics, quantities: Quantities, floor: Array) -> None:
        self._kinematics = kinematics
        self._buffer = quantities.states
        self._floor = floor
        leg_speed = np.abs(self._buffer.joint_vel[:, kinematics.legs]).max(1, initial=0)
        self.moving = (leg_speed > _STILL_JOINT) | (np.linalg.norm(self._buffer.base_lin_vel, axis=1) > _STILL_BASE)

        lying = floor | (np.abs(quantities["base.pitch"]) > _LYING)
        lifted = np.zeros(len(floor), int)
        for bit, foot in enumerate(kinematics.parts.feet):
            lifted += 2**bit * (quantities[f"{foot}.contact"] == 0)
        on_all_feet = ~lying & (lifted == 0) & ~self.moving
        self.penalties = np.where(floor, FLOOR_PENALTY, UNSTEADY_PENALTY * ~on_all_feet)  # of each buffer state

        self.standing = self._standing(np.flatnonzero(on_all_feet), quantities)
        self.in_usual_stance = self._in_usual_stance()
        bins = np.round(
            [quantities["base.pitch"] / _PITCH_BIN, quantities["base.z"] / (_HEIGHT_BIN * kinematics.parts.scale)]
        )
        keys = np.column_stack([lying, floor, lifted * ~lying, *(bins * lying)])
        groups = _largest_groups(keys, ~on_all_feet & ~self.moving)
        held = [rows for rows in groups if lying[rows[0]] or np.median(leg_speed[rows]) < _HELD_JOINT]
        self.others = [self._posture(rows) for rows in held]
        self.can_raise_a_foot = any(not lying[rows[0]] for rows in held)

    def as_it_is(self, row: int) -> Posture:
        """The posture of one buffer state, such as a moment of a run, in which only the upper body is free."""
        single = self._posture(np.array([row]))
        upper = slice(len(self._kinematics.upper_body))
        return single.with_bounds(upper, self.standing.low[upper], self.standing.high[upper])

    def _in_usual_stance(self) -> Posture:
        """Standing, with the feet beside each other as the model mostly has them, so that it needs to take no step."""
        kinematics = self._kinematics
        rows = self.standing.rows[:: 1 + len(self.standing.rows) // _SAMPLE]
        sample = Quantities(kinematics, self._buffer[rows])
        places = sample.link_positions[:, kinematics.feet, :2]
        default = kinematics.frames(kinematics.standing(kinematics.robot.column("default")))
        toes = np.einsum("sfij,fj->sfi", sample.frames.rotations, default.rotations[0, :, 0])[:, kinematics.feet]
        turns = cross(sample.heading[:, None], toes)[..., 2:]
        stances = np.concatenate([places - places[:, :1], turns - turns[:, :1]], axis=2)
        rows = rows[np.all(np.abs(stances - np.median(stances, axis=0)) < _SAME_STANCE, axis=(1, 2))]
        if len(rows) < _MIN_STATES:
            return self.standing

        distances = np.square(lower_body(kinematics, self._buffer[rows]) - self.standing.origin).sum(1)
        nearest = self._buffer[rows[np.argsort(distances)[: len(rows) // 4]]]
        rest = assemble(
            kinematics,
            lower_body(kinematics, nearest).mean(0)[None],
            kinematics.robot.column("default")[kinematics.upper_body],
        )
        rest.base_pos[:, 2] = nearest.base_pos[:, 2].mean()

        # Most of them stand tall, and a squat would count as far from rest. So take as many at every height.
        heights = self._buffer.base_pos[rows, 2]
        rows = rows[np.abs(np.linspace(heights.min(), heights.max(), len(rows))[:, None] - heights).argmin(1)]
        upper = slice(len(kinematics.upper_body))
        return self._posture(rows, rest).with_bounds(upper, self.standing.low[upper], self.standing.high[upper])

    def _standing(self, rows: Array, quantities: Quantities) -> Posture:
        """On all feet, from the default pose. It can also walk."""
        kinematics = self._kinematics
        default = kinematics.standing(kinematics.robot.column("default"))
        posture = self._posture(rows if len(rows) >= _MIN_STATES else np.flatnonzero(~self._floor), default)
        walking = velocity_range({axis: quantities[axis][~self._floor] for axis in AXES})
        posture = posture.with_bounds(slice(-len(AXES), None), walking[0].clip(max=0), walking[1].clip(min=0))
        return replace(posture, penalty=0.0)

    def _posture(self, rows: Array, rest: States | None = None) -> Posture:
        kinematics = self._kinematics
        states = self._buffer[rows]
        lower = lower_body(kinematics, states)
        origin = lower.mean(0) if rest is None else lower_body(kinematics, rest)[0]
        variances, directions = np.linalg.eigh((lower - origin).T @ (lower - origin) / len(rows))
        kept = variances > _MIN_DEVIATION**2
        basis = (directions[:, kept] * np.sqrt(variances[kept])).T

        upper = states.joint_pos[:, kinematics.upper_body]
        coordinates = np.hstack([upper, (lower - origin) @ np.linalg.pinv(basis), np.zeros((len(rows), len(AXES)))])
        low, high = np.quantile(coordinates, [_OUTLIERS, 1 - _OUTLIERS], axis=0)
        middle = np.zeros(len(low))
        middle[: upper.shape[1]] = upper.mean(0) if rest is None else rest.joint_pos[0, kinematics.upper_body]

        typical = assemble(kinematics, origin[None], middle[None, : upper.shape[1]])
        typical.base_pos[:, 2] = (states if rest is None else rest).base_pos[:, 2].mean()
        heights = kinematics.spheres.heights(kinematics.frames(typical))[0]
        heights[np.isin(kinematics.spheres.links, kinematics.arm_links)] = np.inf
        support = np.flatnonzero(heights < heights.min(initial=np.inf) + _SUPPORT_DEPTH)
        return Posture(
            rows=rows,
            origin=origin,
            basis=basis,
            low=np.minimum(low, middle),
            high=np.maximum(high, middle),
            support=support,
            support_heights=heights[support],
            lowest=np.zeros(len(heights)) if rest is None else self._lowest(states),
            floor=bool(self._floor[rows[0]]),
            penalty=float(self.penalties[rows[0]]),
        )

    def _lowest(self, standing: States) -> Array:
        """No leg comes nearer the floor than in these states, or a low stance would be stretched into kneeling."""
        kinematics = self._kinematics
        low = standing[np.argsort(standing.base_pos[:, 2])[:_LOW_STATES]]
        heights = kinematics.spheres.heights(kinematics.frames(low)).min(0).clip(0, _CLEAR * kinematics.parts.scale)
        return heights * np.isin(kinematics.spheres.links, kinematics.model.jnt_bodyid[1:][kinematics.legs] - 1)


def lower_body(kinematics: Kinematics, states: States) -> Array:
    """(states, 2 + legs): the roll and pitch that `Kinematics.attitude` takes, and the legs' angles, in rad."""
    forward, left, up = (states.to_world(axis)[:, 2] for axis in kinematics.robot.base_axes)
    attitude = [np.arcsin(left.clip(-1, 1)), np.arctan2(-forward, up)]
    return np.column_stack([*attitude, states.joint_pos[:, kinematics.legs]]).astype(float)


def assemble(kinematics: Kinematics, lower: Array, upper: Array) -> States:
    """States at rest that face +x, with the base at the origin, from `lower_body` and the upper body's angles."""
    states = States(np.zeros((len(lower), kinematics.model.nq)), np.zeros((len(lower), kinematics.model.nv)))
    states.base_quat[:] = kinematics.attitude(lower[:, 0], lower[:, 1])
    states.joint_pos[:, kinematics.legs] = lower[:, 2:]
    states.joint_pos[:, kinematics.upper_body] = upper
    return states


def set_velocity(states: States, velocity: Array) -> None:
    """Gives states that face +x a velocity along `AXES`: (3,) or (states, 3), in m/s and rad/s."""
    velocity = np.broadcast_to(velocity, (len(states), len(AXES)))
    states.base_lin_vel[:] = velocity * (1, 1, 0)
    states.base_ang_vel[:] = states.to_base(velocity * (0, 0, 1))


def _largest_groups(keys: Array, among: Array) -> list[Array]:
    rows = np.flatnonzero(among)
    _, group_of, sizes = np.unique(keys[rows].astype(int), axis=0, return_inverse=True, return_counts=True)
    largest = np.argsort(-sizes, kind="stable")[:_MAX_POSTURES]
    return [rows[group_of.ravel() == group] for group in largest if sizes[group] >= _MIN_STATES]
