"""Finds the state that meets a prompt with the least departure from rest, among the postures that a model can hold.

It is inverse kinematics on any residuals of the named quantities, by Levenberg-Marquardt. It starts from rest and
draws nothing at random, so a small change to a prompt makes a small change to the state.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.inference.postures import Posture, Postures, assemble, lower_body, set_velocity
from bfm_ros.prompts.velocity import AXES
from bfm_ros.robot.clearance import Clearance
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.quantities import Quantities
from bfm_ros.robot.state import States

Residuals = Callable[[Quantities], Sequence[Array]]  # each (states,); the prompt earns about exp(-sum of squares)

ITERATIONS = 30

# Penalties for leaving rest, in the reward's logarithm. Those of the waist and the legs grow in a straight line, so
# that neither moves at all while the arms can do the job.
_ARM_PENALTY = 0.008  # per rad^2
_VELOCITY_PENALTY = 0.01  # per (m/s)^2
_WAIST_PENALTY = 0.06  # per rad
_LEG_PENALTY = 0.05  # per standard deviation
_CORNER = 0.03  # over which those two penalties are rounded at 0

_SUPPORT_TOLERANCE = 0.03  # m by which a point that carries the robot may rise or sink at a cost of 1
GAP = 0.03  # m between an arm and the rest
_LEG_GAP = 0.045  # m between an arm and a leg
_DEPTH_TOLERANCE = 0.03  # m by which two shapes may be closer, at a cost of 1. With less, nearby targets part ways
_MET = 0.04  # a cost under which no other start is tried, and by which a later start must win
_CONVERGED = 2e-5  # the least gain of an iteration, as a part of 1 + 100 cost
_MAX_STEP = 0.7  # of any coordinate in one iteration
_DIFFERENCE = 1e-4  # of a coordinate, for the Jacobian
_RELAXATIONS = 25  # steps toward rest, once the prompt is met
_MAX_RELAXATION = 0.3  # of any coordinate in one of them
_RELAXED = 0.004  # likewise, under which they end
_UNDEFINED = 30.0  # the residual where an expression has no value
_SAMPLE = 192  # states of each posture, among which to look for a start
_RIVALS = 2  # postures that are searched when standing falls short


class Found(NamedTuple):
    """The end of a search."""

    state: States  # one row, facing +x
    cost: float  # the sum of the squares of the prompt's residuals, and of any overlap
    posture: Posture
    value: float  # the cost with the penalties for leaving rest

    @property
    def total(self) -> float:
        """With the posture's penalty."""
        return self.cost + self.posture.penalty


class _Linearised(NamedTuple):
    x: Array
    state: States
    cost: float
    value: float  # with the penalties
    gradient: Array  # half that of `value`
    curvature: Array  # half its Gauss-Newton Hessian


class PoseSearch:
    """Searches one model's `postures`. `clearance` replaces the usual gaps. Safe to share between threads."""

    def __init__(
        self,
        kinematics: Kinematics,
        buffer: States,
        postures: Postures,
        clearance: Clearance | None = None,
        depth_tolerance: float = _DEPTH_TOLERANCE,
    ) -> None:
        self._kinematics = kinematics
        self._postures = postures
        self._depth_tolerance = depth_tolerance  # m
        self._clearance = clearance or Clearance(kinematics, GAP, _LEG_GAP)
        self._upper = np.array(kinematics.upper_body, int)
        self._waist = np.flatnonzero(np.isin(self._upper, kinematics.waist))
        self._samples = {
            posture: Quantities(kinematics, buffer[posture.rows[:: 1 + len(posture.rows) // _SAMPLE]])
            for posture in (postures.standing, *postures.others)
        }

    def on_all_feet(self, residuals: Residuals, rest: Array, posture: Posture) -> Found:
        """The best state of `posture`, which is standing with any bounds. `rest` (joints,) is the pose at rest."""
        found = self.descend(residuals, rest, posture)
        if found.cost > _MET:
            again = self.descend(residuals, rest, posture, self._with_other_arms(residuals, found))
            if again.cost < found.cost - _MET:
                found = again
        if found.cost > _MET:  # a reward that is flat around rest, such as a threshold's, gives no way to descend
            cost, start = self._best_sample(residuals, self._postures.standing)
            again = self.descend(residuals, rest, posture, start) if cost < found.cost - _MET else found
            if again.cost < found.cost - _MET:
                found = again
        return self._relaxed(residuals, rest, found) if found.cost <= _MET else found

    def in_other_postures(self, residuals: Residuals, rest: Array, to_beat: float, floor: bool) -> list[Found]:
        """The best states of the most promising postures with a penalty under `to_beat`; on the floor if `floor`."""
        starts = []
        for posture in self._postures.others:
            if posture.penalty < to_beat and (floor or not posture.floor):
                cost, start = self._best_sample(residuals, posture)
                starts.append((cost + posture.penalty, posture, start))
        starts.sort(key=lambda start: start[0])
        results = []
        for _, posture, start in starts[:_RIVALS]:
            found = self.descend(residuals, rest, posture)
            if found.cost > _MET:
                found = min(found, self.descend(residuals, rest, posture, start), key=lambda other: other.cost)
            results.append(found)
            if found.cost <= _MET:
                break
        return results

    def descend(
        self,
        residuals: Residuals,
        rest: Array,
        posture: Posture,
        start: States | None = None,
        iterations: int = ITERATIONS,
    ) -> Found:
        """The nearest local optimum to `start`, or to rest."""
        at_rest = self._at_rest(rest, posture)
        x = at_rest if start is None else self._coordinates(posture, start)
        point = self._linearise(residuals, posture, at_rest, x)
        damping = 0.02 * (1 + point.cost)
        for _ in range(iterations):
            step = _bounded_step(point, posture, damping)
            if np.abs(step).max(initial=0) < _DIFFERENCE:
                break
            trial = self._linearise(residuals, posture, at_rest, point.x + step)
            gain = point.value - trial.value
            if gain <= 0:
                damping = 6 * damping + 0.01
                continue
            point = trial
            damping /= 4
            if gain < _CONVERGED * (1 + 100 * point.cost):
                break
        return Found(point.state, point.cost, posture, point.value)

    def _relaxed(self, residuals: Residuals, rest: Array, found: Found) -> Found:
        """The state nearest to rest among those that meet the prompt as well.

        Those lie along a narrow, curved valley, in which `descend` stalls at a place that depends on its path. So here
        a step that climbs the valley's side is taken too, since the next comes back down.
        """
        posture = found.posture
        at_rest = self._at_rest(rest, posture)
        best = point = self._linearise(residuals, posture, at_rest, self._coordinates(posture, found.state))
        for _ in range(_RELAXATIONS):
            step = _bounded_step(point, posture, _ARM_PENALTY / 2)
            if (size := np.abs(step).max(initial=0)) < _RELAXED:
                break
            point = self._linearise(residuals, posture, at_rest, point.x + step * min(1, _MAX_RELAXATION / size))
            best = min(best, point, key=lambda other: other.value)
        return Found(best.state, best.cost, posture, best.value) if best.value < found.value else found

    def _at_rest(self, rest: Array, posture: Posture) -> Array:
        at_rest = np.zeros(len(posture.low))
        at_rest[: len(self._upper)] = rest[self._upper]
        return at_rest.clip(posture.low, posture.high)

    def _best_sample(self, residuals: Residuals, posture: Posture) -> tuple[float, States]:
        """The lowest cost among a sample of the posture's states in the buffer, and that state."""
        sample = self._samples[posture]
        values = costs(residuals, sample)
        return float(values.min()), sample.states[values.argmin(0, keepdims=True)]

    def _coordinates(self, posture: Posture, state: States) -> Array:
        legs = (lower_body(self._kinematics, state)[0] - posture.origin) @ np.linalg.pinv(posture.basis)
        quantities = Quantities(self._kinematics, state)
        velocity = [quantities[axis][0] for axis in AXES]
        return np.concatenate([state.joint_pos[0, self._upper], legs, velocity]).clip(posture.low, posture.high)

    def _place(self, posture: Posture, x: Array) -> tuple[Quantities, Array]:
        """The states with coordinates `x` (states, coordinates), on the floor, and their collision spheres' centres."""
        kinematics = self._kinematics
        upper, legs, velocity = np.split(x, [len(self._upper), -len(AXES)], axis=1)
        states = assemble(kinematics, posture.origin + legs @ posture.basis, upper)
        set_velocity(states, velocity)
        frames = kinematics.frames(states)
        centres = kinematics.spheres.positions(frames)
        sunk = posture.support_heights + kinematics.spheres.radii[posture.support] - centres[:, posture.support, 2]
        lift = sunk.sum(1, keepdims=True) / max(1, len(posture.support))
        states.base_pos[:, 2:] += lift
        frames.positions[..., 2] += lift
        centres[..., 2] += lift
        return Quantities(kinematics, states, frames), centres

    def _linearise(self, residuals: Residuals, posture: Posture, at_rest: Array, x: Array) -> _Linearised:
        free = np.flatnonzero(posture.low < posture.high)
        quantities, centres = self._place(posture, np.vstack([x, x + _DIFFERENCE * np.eye(len(x))[free]]))
        heights = centres[..., 2] - self._kinematics.spheres.radii
        spare = heights - posture.lowest + _SUPPORT_TOLERANCE / 2
        errors = np.hstack(
            [
                _stack(residuals, quantities),
                self._clearance.depths(centres) / self._depth_tolerance,
                spare[:, spare[0] < 0] / _SUPPORT_TOLERANCE,
                (heights[:, posture.support] - posture.support_heights) / _SUPPORT_TOLERANCE,
            ]
        )
        jacobian = np.zeros((len(x), errors.shape[1]))
        jacobian[free] = (errors[1:] - errors[0]) / _DIFFERENCE
        penalty, weights = self._penalty(x - at_rest)
        cost = float(errors[0] @ errors[0])
        gradient = jacobian @ errors[0] + weights * (x - at_rest)
        return _Linearised(
            x, quantities.states[:1], cost, cost + penalty, gradient, jacobian @ jacobian.T + np.diag(weights)
        )

    def _penalty(self, away: Array) -> tuple[float, Array]:
        """The penalty for this way from rest, and the weights w of a quadratic, sum(w away^2), with its gradient."""
        weights = np.zeros(len(away))
        weights[: len(self._upper)] = _ARM_PENALTY
        weights[-len(AXES) :] = _VELOCITY_PENALTY
        penalty = float(weights @ np.square(away))

        waist = np.hypot(away[self._waist], _CORNER)
        weights[self._waist] += _WAIST_PENALTY / (2 * waist)
        columns = slice(len(self._upper), -len(AXES))
        legs = np.hypot(np.linalg.norm(away[columns]), _CORNER)
        weights[columns] += _LEG_PENALTY / (2 * legs)
        return penalty + _WAIST_PENALTY * waist.sum() + _LEG_PENALTY * legs, weights

    def _with_other_arms(self, residuals: Residuals, found: Found) -> States:
        """A way out of a local optimum: each arm in turn takes the best of the buffer's poses for it."""
        library = self._samples[self._postures.standing].states.joint_pos
        state = found.state
        for arm in self._kinematics.arms:
            trials = state[np.zeros(len(library), int)]
            trials.joint_pos[:, arm] = library[:, arm]
            values = costs(residuals, Quantities(self._kinematics, trials))
            values += _ARM_PENALTY * np.square(library[:, arm] - state.joint_pos[:, arm]).sum(1)
            state = trials[values.argmin(0, keepdims=True)]
        return state


def costs(residuals: Residuals, quantities: Quantities) -> Array:
    """(states,): the sum of the residuals' squares, which is always finite."""
    return np.asarray(np.square(_stack(residuals, quantities)).sum(1))


def _stack(residuals: Residuals, quantities: Quantities) -> Array:
    """(states, residuals), all finite, and with squares that are."""
    with np.errstate(all="ignore"):
        columns = np.column_stack(np.broadcast_arrays(np.zeros(len(quantities.states)), *residuals(quantities)))
    return np.where(np.abs(columns) < 1e6, columns, _UNDEFINED)


def _bounded_step(point: _Linearised, posture: Posture, damping: float) -> Array:
    """The damped Gauss-Newton step. A coordinate that would leave its range stops there, and the rest go again."""
    low = np.maximum(posture.low - point.x, -_MAX_STEP)
    high = np.minimum(posture.high - point.x, _MAX_STEP)
    matrix = point.curvature + np.diag(damping + 1e-12 * point.curvature.diagonal())
    step = np.zeros(len(point.x))
    free = ~(((low >= 0) & (point.gradient >= 0)) | ((high <= 0) & (point.gradient <= 0)))
    while free.any():
        pull = point.gradient + matrix[:, ~free] @ step[~free]
        step[free] = -np.linalg.solve(matrix[np.ix_(free, free)], pull[free])
        beyond = (step < low) | (step > high)
        if not beyond.any():
            break
        step = step.clip(low, high)
        free &= ~beyond
    return step
