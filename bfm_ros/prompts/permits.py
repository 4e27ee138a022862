"""Asked means asked: the one place that decides whether a prompt lets the robot travel, jump or go to the floor."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.prompts.factors import Factor
from bfm_ros.prompts.velocity import AXES
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.quantities import Quantities
from bfm_ros.robot.state import States

_MIN_GAIN = 0.01  # the part of its best that a factor must owe to travel, to ask for it
_PLAINLY = 2.0  # times as much as any state on the ground that a state in the air must earn, to ask for a jump
_SLOW = np.array([0.125, 0.155, 0.34])  # m/s and rad/s along `AXES`, under which one state does not travel
_RARELY = 0.5  # times as often as the buffer's states that states which travel are in place
_STEADY_TRAVEL = np.array([0.05, 0.05, 0.1])  # m/s and rad/s, over which a mean velocity is travel
_MAX_BOB = 0.5  # m/s at which a base can rise and sink with the feet on the floor
_TAKE_OFF = 1.2  # m/s
_LIFTS = (0.03, 0.3)  # m above the floor, between which jumps are imagined
_SAMPLE = 2048  # states on the feet that are lifted so
_BEST = 30  # states of each kind that tell what a vector asks for


class Permits(NamedTuple):
    """What a task may do besides moving its limbs. `a | b` permits what either does."""

    axes: tuple[bool, ...] = (False,) * len(AXES)  # whether it may move forward or back, move sideways, and turn
    jump: bool = False  # whether it may leave the floor other than in the strides of a run
    floor: bool = False  # whether it means to rest on more than its feet

    @property
    def travel(self) -> bool:
        """Whether it may move over the floor, or turn."""
        return any(self.axes)

    def __or__(self, other: "Permits") -> "Permits":
        axes = tuple(ours or theirs for ours, theirs in zip(self.axes, other.axes, strict=True))
        return Permits(axes, self.jump or other.jump, self.floor or other.floor)


IN_PLACE = Permits()


def of_velocity(velocity: Sequence[float] | Array) -> Permits:
    """For a velocity along `AXES`, in m/s and rad/s."""
    return Permits(tuple(bool(speed) for speed in velocity))


def of_outcomes(factors: Sequence[Factor], outcomes: Mapping[str, Array]) -> Permits:
    """For a utility with these factors, given samples of the outcomes. The base's velocity is `vx` or `base.vx`."""

    def gains(names: set[str]) -> bool:
        return _gains(factors, outcomes, names, lambda name: outcomes[name] * (name not in names))

    return Permits(tuple(gains({axis, axis.removeprefix("base.")}) for axis in AXES))


class Permissions:
    """Decides for one model, whose buffer has `quantities`. `leaping` marks the states of its runs and jumps."""

    def __init__(self, kinematics: Kinematics, quantities: Quantities, leaping: Array, allow_floor: bool) -> None:
        self._quantities = quantities
        self._scale = kinematics.parts.scale
        on_feet = np.flatnonzero(~quantities.airborne & ~quantities.body_contact)
        self._on_feet = on_feet[:: 1 + len(on_feet) // _SAMPLE]
        self._leaping = leaping
        self._allow_floor = allow_floor
        self._upper_body = kinematics.upper_body
        speeds = np.abs([quantities[axis] for axis in AXES])
        self._in_place = speeds < _SLOW[:, None]
        self._travelling = np.any(speeds > _STEADY_TRAVEL[:, None], axis=0)

        links = {name: name for name in kinematics.link_names} | kinematics.robot.link_aliases
        limbs = {*kinematics.arm_links, *(kinematics.model.jnt_bodyid[1:][kinematics.legs] - 1)}
        base = {"base"} | {name for name, link in links.items() if link == kinematics.link_names[0]}
        chains = {link: kinematics.chain(index) for index, link in enumerate(kinematics.link_names)}
        trunk = [name for name, link in links.items() if limbs.isdisjoint(chains[link])]
        centres = {f"{name}.com_v{axis}" for name in trunk for axis in "xy"}  # in the world frame, so along any axis
        spins = {f"{name}.gyro_{axis}" for name in base for axis in "xyz"}
        self._base_velocities = [
            {f"{name}.vx" for name in base} | centres,
            {f"{name}.vy" for name in base} | centres,
            {"base.wz"} | spins | centres,
        ]
        self._climbs = {f"{name}.vz" for name in base}
        self._heights = {f"{name}.z" for name in base}
        self._feet = [
            {f"{name}.{what}" for name in links if links[name] == foot.link for what in ("z", "contact")}
            | {f"{point}.z", f"{point}.contact"}
            for point, foot in kinematics.parts.feet.items()
        ]

    def of_reward(self, factors: Sequence[Factor]) -> Permits:
        """For an expression. Whether it goes to the floor depends on the state that is found for it.

        It may travel along an axis if a factor on the base's own velocity earns more when it does. So neither a limb's
        speed nor `still` permits that. It may jump if its factors on the base's height and climb, and on all the feet,
        are met far better in the air than on the ground.
        """
        axes = []
        for axis, names in zip(AXES, self._base_velocities, strict=True):
            axes.append(_gains(factors, self._quantities, names, self._without_travel(axis, names)))
        return Permits(tuple(axes), jump=self._allow_floor and self.asks_to_jump(factors))

    def of_labels(self, labels: Array, good: Array) -> Permits:
        """For one number for each buffer state: what the states that `good` marks do, and the rest do not."""
        travels = np.any(self._in_place[:, good].mean(1) < _RARELY * self._in_place.mean(1))
        jump = labels[self._quantities.airborne].max(initial=0) > labels[~self._leaping].max(initial=0)
        return Permits((bool(travels),) * len(AXES), self._allow_floor and bool(jump))

    def of_vector(self, scores: Array, score: Callable[[States], Array]) -> Permits:
        """For a task vector, which gives the buffer's states `scores` (-inf if barred), and others their `score`.

        Its best states on the move, in the air and at rest all get the upper body of the very best, which would
        otherwise decide among them. It asks for what the best of those does.
        """
        quantities = self._quantities
        order = np.argsort(-scores)[: np.isfinite(scores).sum()]
        kinds = (self._travelling, quantities.airborne, ~self._travelling & ~self._leaping)
        best_of_each = [order[kind[order]][:_BEST] for kind in kinds]
        rows = np.concatenate(best_of_each)
        states = quantities.states[rows]
        states.joint_pos[:, self._upper_body] = quantities.states.joint_pos[order[0], self._upper_body]
        best = rows[score(states).argmax()]
        jump = self._allow_floor and self._leaping[best]
        floor = self._allow_floor and quantities.body_contact[best]
        travels = self._travelling[best] and not floor
        return Permits((bool(travels),) * len(AXES), bool(jump), bool(floor))

    def of_goal_states(self, goal: Quantities) -> Permits:
        """For states that are given as the goal, such as the next few of a motion: what they do."""
        axes = np.abs([goal[axis].mean() for axis in AXES]) > _STEADY_TRAVEL
        jump = self._allow_floor and bool(goal.airborne.any())
        return Permits(tuple(axes.tolist()), jump, self._allow_floor and bool(goal.body_contact.any()))

    def _without_travel(self, axis: str, base_velocities: Collection[str]) -> Callable[[str], Array]:
        """Gives a quantity as it would be if the whole robot did not move along the axis."""

        def value(name: str) -> Array:
            if name in base_velocities:
                return np.zeros_like(self._quantities[name])
            return self._quantities[name] - name.endswith(axis.removeprefix("base")) * self._quantities[axis]

        return value

    def asks_to_jump(self, factors: Sequence[Factor]) -> bool:
        """Whether they plainly do. It compares states on the feet with those states lifted, so it suits any model."""
        read = {name for factor in factors for name in factor.quantities}
        vertical = self._climbs | self._heights
        if all(read & foot for foot in self._feet):
            vertical = vertical.union(*self._feet)
        factors = [factor for factor in factors if vertical.intersection(factor.quantities)]
        count = len(self._on_feet)
        if not (factors and count):
            return False
        grounded = {name: self._quantities[name][self._on_feet] for name in read}
        lift = self._scale * np.linspace(*_LIFTS, count)
        lifted = {
            name: (x + lift * name.endswith(".z")) * (not name.endswith(".contact")) for name, x in grounded.items()
        }

        def best(values: dict[str, Array], climb: float) -> float:
            climbing = values | dict.fromkeys(self._climbs, np.resize(np.linspace(-climb, climb, 9), count))
            return float(np.prod([_earned(factor, climbing) for factor in factors], axis=0).max())

        for on_ground, in_air in ((0.0, 0.0), (_MAX_BOB, _TAKE_OFF)):  # for its height, and for its speed
            if best(lifted, in_air) > max(_PLAINLY * best(grounded, on_ground), 1 / _PLAINLY):
                return True
        return False


def _gains(
    factors: Sequence[Factor], values: Mapping[str, Array], names: set[str], at_rest: Callable[[str], Array]
) -> bool:
    """Whether a factor that reads one of `names` earns more in some state than it would there `at_rest`."""
    for factor in factors:
        if names.intersection(factor.quantities):
            earned = _earned(factor, values)
            without = _earned(factor, {name: at_rest(name) for name in factor.quantities})
            if (earned - without).max() > _MIN_GAIN * earned.max():
                return True
    return False


def _earned(factor: Factor, values: Mapping[str, Array]) -> Array:
    with np.errstate(all="ignore"):
        return np.nan_to_num(factor(values)).clip(0, None)
