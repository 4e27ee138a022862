"""Targets for the palms, as residuals for the pose search."""

from collections.abc import Mapping

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import PromptError, suggest
from bfm_ros.prompts.reference import PalmTarget
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.quantities import Quantities
from bfm_ros.robot.state import rotate

_POSITION_TOLERANCE = 0.05  # m at a cost of 1
_DIRECTION_TOLERANCE = 0.5  # rad, likewise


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
            errors.append(self._offset(quantities, name) / _POSITION_TOLERANCE)
            if not palm.oriented:
                continue
            for letter, axis in (("n", self._points[name].facing), ("f", self._points[name].pointing)):
                wanted = _in_heading_frame(quantities, palm, palm.rotation.apply(axis))
                errors.append((_vector(quantities, f"{name}.{letter}") - wanted) / _DIRECTION_TOLERANCE)
        return list(np.hstack(errors).T)

    def distance(self, quantities: Quantities) -> float:
        """How far the worst palm is from its position in one state, in m."""
        return max(float(np.linalg.norm(self._offset(quantities, name))) for name in self._palms)

    def _offset(self, quantities: Quantities, name: str) -> Array:
        palm = self._palms[name]
        offset = _vector(quantities, f"{name}.") - _in_heading_frame(quantities, palm, palm.position)
        offset[:, 2] -= palm.on_base * quantities["base.z"]
        return offset


def _vector(quantities: Quantities, prefix: str) -> Array:
    return np.column_stack([quantities[prefix + axis] for axis in "xyz"])


def _in_heading_frame(quantities: Quantities, palm: PalmTarget, vector: Array) -> Array:
    return rotate(quantities.states.base_quat, vector) if palm.on_base else np.asarray(vector)
