"""The standing pose that brings the palms to their targets."""

from collections.abc import Mapping

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import PromptError, suggest
from bfm_ros.inference.postures import Postures
from bfm_ros.inference.search import GAP, PoseSearch
from bfm_ros.inference.task import Task
from bfm_ros.prompts.reference import PalmTarget
from bfm_ros.prompts.velocity import AXES
from bfm_ros.robot.clearance import Clearance
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.points import Attached
from bfm_ros.robot.quantities import Quantities
from bfm_ros.robot.state import States, rotate

_POSITION_TOLERANCE = 0.05  # m at a cost of 1
_DIRECTION_TOLERANCE = 0.5  # rad, likewise
# By how much a pose may be carried otherwise than the buffer's are, likewise: m, rad, m and m. See `_carriage`.
_CARRIAGE_TOLERANCES = np.array([0.01, 0.05, 0.015, 0.015])
_STANDING_OUTLIERS = 0.005  # the part of the buffer's states that lie beyond each of those bounds
_WALKING_OUTLIERS = 0.1
_SAMPLE = 1000  # states that are enough to tell the bounds
_DEPTH_TOLERANCE = 0.015  # m by which two shapes may be closer, at a cost of 1
_LEG_GAP = 0.07  # m between an arm and a leg. In a deep squat, a policy spreads its knees by some of that
_FOLLOWING = 5  # iterations for each step of a stream
_LEAP = 0.08  # m by which a stream's pose may fall short of its next targets, before it is solved afresh


class PalmResiduals:
    """For targets by the palm's name, such as `left_palm`. Raises `PromptError` for a palm that the robot lacks."""

    def __init__(self, kinematics: Kinematics, palms: Mapping[str, PalmTarget]) -> None:
        self._palms = palms
        self._points = kinematics.parts.palms
        for name, palm in palms.items():
            if not self._points:
                raise PromptError(f"the robot '{kinematics.robot.name}' has no hands")
            if name not in self._points:
                raise PromptError(f"the robot has no palm '{name:.80}'. {suggest(name[:80], self._points)}")
            if not np.isfinite(palm.position).all():
                raise PromptError(f"the goal for {name} is not finite")

    def __call__(self, quantities: Quantities) -> list[Array]:
        """The residuals, each (states,), of states that face +x."""
        errors = []
        for name, palm in self._palms.items():
            errors.append(_softened(self._offset(quantities, name) / _POSITION_TOLERANCE))
            if not palm.oriented:
                continue
            for letter, axis in (("n", self._points[name].facing), ("f", self._points[name].pointing)):
                wanted = _in_heading_frame(quantities, palm, palm.rotation.apply(axis))
                errors.append(_softened((_vector(quantities, f"{name}.{letter}") - wanted) / _DIRECTION_TOLERANCE))
        return list(np.hstack(errors).T)

    def distance(self, quantities: Quantities) -> float:
        """How far the worst palm is from its position in one state, in m."""
        return max(float(np.linalg.norm(self._offset(quantities, name))) for name in self._palms)

    def _offset(self, quantities: Quantities, name: str) -> Array:
        palm = self._palms[name]
        offset = _vector(quantities, f"{name}.") - _in_heading_frame(quantities, palm, palm.position)
        offset[:, 2] -= palm.on_base * quantities["base.z"]
        return offset


class PalmSolver:
    """For one model, whose buffer has `quantities`. `walks` are the rows in which it walks."""

    def __init__(self, kinematics: Kinematics, quantities: Quantities, postures: Postures, walks: Array) -> None:
        self._kinematics = kinematics
        clearance = Clearance(kinematics, GAP, _LEG_GAP, whole_body=True)
        self._search = PoseSearch(kinematics, quantities.states, postures, clearance, _DEPTH_TOLERANCE)
        self._posture = postures.in_usual_stance.with_bounds(slice(-len(AXES), None), 0, 0)
        model = kinematics.model
        self._masses = Attached(model.nbody - 1, range(model.nbody - 1), model.body_ipos[1:])
        self._shares = model.body_mass[1:] / model.body_mass[1:].sum()

        def bounds(rows: Array, outliers: float) -> Array:
            sample = quantities.states[rows[:: 1 + len(rows) // _SAMPLE]]
            return np.quantile(self._carriage(Quantities(kinematics, sample)), [outliers, 1 - outliers], axis=0)

        self._standing_bounds = bounds(self._posture.rows, _STANDING_OUTLIERS)
        self._walking_bounds = self._standing_bounds.copy()
        if len(walks):
            low, high = bounds(walks, _WALKING_OUTLIERS)
            self._walking_bounds[0, 0] = low[0]
            self._walking_bounds[1, 1] = high[1]

    def solve(
        self, palms: Mapping[str, PalmTarget], rest: Array, walking: bool, previous: Task | None
    ) -> tuple[States, float]:
        """The balanced state with the feet in their usual stance, and by how many m its worst palm falls short.

        `rest` (joints,) is the pose at rest. A robot that is `walking` squats and leans only as far as it can then.
        With a `previous` step whose targets were near these, it keeps to that pose.
        """
        targets = PalmResiduals(self._kinematics, palms)

        bounds = self._walking_bounds if walking else self._standing_bounds

        def residuals(quantities: Quantities) -> list[Array]:
            carriage = self._carriage(quantities)
            return [*targets(quantities), *((carriage - carriage.clip(*bounds)) / _CARRIAGE_TOLERANCES).T]

        def shortfall(state: States) -> float:
            return targets.distance(Quantities(self._kinematics, state))

        start = previous.destination if previous else None
        if previous and start and abs(shortfall(start) - previous.shortfall) < _LEAP:
            state = self._search.descend(residuals, rest, self._posture, start, _FOLLOWING).state
        else:
            state = self._search.on_all_feet(residuals, rest, self._posture).state
        return state, shortfall(state)

    def _carriage(self, quantities: Quantities) -> Array:
        """(states, 4): the base's height and pitch, and how far the centre of mass is ahead of and left of the feet."""
        frames = quantities.frames
        feet = frames.positions[:, self._kinematics.feet or [0]].mean(1)
        x, y, _ = (self._shares @ self._masses.positions(frames) - feet).T
        cos, sin, _ = quantities.heading.T
        return np.column_stack([quantities["base.z"], quantities["base.pitch"], cos * x + sin * y, cos * y - sin * x])


def _softened(errors: Array) -> Array:
    """(states, 3) whose square grows only linearly past 1, so that a far goal pulls no harder than a near one."""
    return errors * np.sqrt(2 / (1 + np.sqrt(1 + np.square(errors).sum(1, keepdims=True))))


def _vector(quantities: Quantities, prefix: str) -> Array:
    return np.column_stack([quantities[prefix + axis] for axis in "xyz"])


def _in_heading_frame(quantities: Quantities, palm: PalmTarget, vector: Array) -> Array:
    return rotate(quantities.states.base_quat, vector) if palm.on_base else np.asarray(vector)
