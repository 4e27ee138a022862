"""Ways for the upper body from one pose to another, on which no arm passes through the robot.

A policy moves each joint straight toward its goal. So a far goal is given to it in steps, by a detour if need be.
"""

import numpy as np

from bfm_ros.arrays import Array, unit
from bfm_ros.robot.clearance import Clearance
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.state import States

ARM_STEP = 0.13  # rad by which a joint's goal moves in one step of a stream: about what a policy keeps up with
_WAIST_STEP = 0.07  # rad
_GAP = 0.02  # m
_LEG_GAP = 0.035  # m
_SAMPLE_SPACING = 0.1  # rad between the poses at which a way is tested
_MAX_SAMPLES = 16
_SLACK = 0.003  # m by which a way may come closer than its ends do
_SWINGS = (-1.2, -0.8, -0.4, 0.4, 0.8, 1.2)  # rad by which a detour moves one joint aside
_SAME_END = 0.3  # rad by which a destination may move before its way is planned again
_PUSHES = 8  # Gauss-Newton steps that take a pose out of a collision
_MAX_PUSH = 0.25  # rad in each
_DAMPING = 0.003  # (m/rad)^2
_DIFFERENCE = 1e-4  # rad, for the Jacobian


class Router:
    """For one robot. Safe to share between threads."""

    def __init__(self, kinematics: Kinematics) -> None:
        self._kinematics = kinematics
        self._clearance = Clearance(kinematics, _GAP, _LEG_GAP)
        self._upper = kinematics.upper_body
        self._steps = np.where(np.isin(self._upper, kinematics.waist), _WAIST_STEP, ARM_STEP)

    def step(
        self, here: States, destination: States, route: States | None, periods: float = 1.0
    ) -> tuple[States, States | None]:
        """The next goal on the way from `here`, and the rest of the route, which is None once that is `destination`.

        Both are one state that faces +x, and `route` is what the last step returned. The goal has the destination's
        legs, since a policy moves those at its own pace. It goes as far as that many `periods` of a stream would, but
        never round a corner.
        """
        if self._duration(here.joint_pos, destination.joint_pos)[0] <= 1:
            return destination, None
        if route and np.abs(route.joint_pos[-1] - destination.joint_pos[0]).max() < _SAME_END:
            vias = route[:-1]
        else:
            vias = self._detour(here, destination)
        target = vias.joint_pos[:1] if len(vias) else destination.joint_pos
        steps = self._duration(here.joint_pos, target)[0] / periods
        goal = States(destination.qpos.copy(), destination.qvel.copy())
        goal.joint_pos[:, self._upper] = (here.joint_pos + (target - here.joint_pos) / max(1, steps))[:, self._upper]
        return goal, States.concatenate([vias[1:] if steps <= 1 else vias, destination])

    def is_clear(self, here: States, destination: States) -> bool:
        """Whether no arm comes closer to the body on the straight way between two states than at its ends."""
        return self._depth_along(here, destination) <= self._depth_at_ends(here, destination)

    def cleared(self, state: States) -> States:
        """One state with its arms moved, as little as will do, out of the rest of the robot."""
        arms = [joint for arm in self._kinematics.arms for joint in arm]
        lower = self._kinematics.robot.column("lower")[arms]
        upper = self._kinematics.robot.column("upper")[arms]
        if self._clearance.deepest(self._centres(state))[0] < _SLACK:
            return state
        for _ in range(_PUSHES):
            probes = state[np.zeros(1 + len(arms), int)]
            probes.joint_pos[1:, arms] += _DIFFERENCE * np.eye(len(arms))
            depths = self._clearance.depths(self._centres(probes))
            if depths[0].max(initial=0) < _SLACK:
                break
            jacobian = (depths[1:] - depths[0]) / _DIFFERENCE
            push = -np.linalg.solve(jacobian @ jacobian.T + _DAMPING * np.eye(len(arms)), jacobian @ depths[0])
            push *= _MAX_PUSH / max(_MAX_PUSH, np.abs(push).max())
            state = probes[:1]
            state.joint_pos[:, arms] = (state.joint_pos[:, arms] + push).clip(lower, upper)
        return state

    def cleared_together(self, states: States) -> States:
        """A few states in a row, each with its arms moved as far as the middle one's must be."""
        middle = states[len(states) // 2 :][:1]
        return States(states.qpos + self.cleared(middle).qpos - middle.qpos, states.qvel)

    def _detour(self, here: States, destination: States) -> States:
        """No state if the straight way is clear. Else the nearest by which the way is, or that by which it is best."""
        ends = self._depth_at_ends(here, destination)
        best = destination[:0]
        least = self._depth_along(here, destination)
        if least <= ends:
            return best
        vias = self._vias(here, destination)
        lengths = self._duration(here.joint_pos, vias.joint_pos) + self._duration(vias.joint_pos, destination.joint_pos)
        vias = vias[np.argsort(lengths, kind="stable")]
        for row in np.flatnonzero(self._clearance.deepest(self._centres(vias)) <= ends):
            via = vias[row : row + 1]
            depth = self._depth_along(here, via)
            if depth < least and (depth := max(depth, self._depth_along(via, destination))) < least:
                best = via
                least = depth
                if least <= ends:
                    break
        return best

    def _vias(self, here: States, destination: States) -> States:
        """The state halfway, with one arm still at its start or already at its end, or with one joint swung aside."""
        robot = self._kinematics.robot
        middle = _between(here, destination, np.array([0.5]))
        poses = []
        for arm in self._kinematics.arms:
            in_arm = np.isin(np.arange(len(robot.joints)), arm)
            poses += [np.where(in_arm, end.joint_pos[0], middle.joint_pos[0]) for end in (here, destination)]
            poses += [middle.joint_pos[0] + swing * joint for joint in np.eye(len(in_arm))[arm] for swing in _SWINGS]
        vias = middle[np.zeros(len(poses), int)]
        vias.joint_pos[:] = np.clip(poses, robot.column("lower"), robot.column("upper"))
        return vias

    def _depth_at_ends(self, start: States, end: States) -> float:
        return float(self._clearance.deepest(self._centres(States.concatenate([start, end]))).max() + _SLACK)

    def _depth_along(self, start: States, end: States) -> float:
        count = np.clip(np.abs(end.joint_pos - start.joint_pos).max() // _SAMPLE_SPACING, 1, _MAX_SAMPLES)
        way = _between(start, end, np.arange(1, count + 1) / (count + 1))
        return float(self._clearance.deepest(self._centres(way)).max())

    def _duration(self, poses: Array, others: Array) -> Array:
        """(poses,): the steps between them."""
        return (np.abs(others - poses)[:, self._upper] / self._steps).max(1, initial=0)

    def _centres(self, states: States) -> Array:
        return self._kinematics.spheres.positions(self._kinematics.frames(states)).astype(np.float32)


def _between(start: States, end: States, parts: Array) -> States:
    states = States(start.qpos + parts[:, None] * (end.qpos - start.qpos), np.zeros((len(parts), start.qvel.shape[1])))
    states.base_quat[:] = unit(states.base_quat)
    return states
