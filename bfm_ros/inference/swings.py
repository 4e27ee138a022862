"""Finds the few joints of the upper body that earn a reward by moving back and forth.

The buffer's best states each earn it with other joints, so their mean would ask every joint for too little to move.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from bfm_ros.arrays import Array
from bfm_ros.inference.search import GAP, Residuals, costs
from bfm_ros.robot.clearance import Clearance
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.quantities import Quantities
from bfm_ros.robot.state import States

_MAX_JOINTS = 3
_SPEEDS = (0.45, 0.7, 1.0)  # of a joint's top speed
_TOP = 0.995  # the quantile of its speeds in the buffer that is its top speed
_REACH = 0.12  # s: a swing's amplitude for its peak speed, which is that of about 1.3 Hz
_SHIFTS = (0, -1, 1)  # amplitudes by which a swing's middle may leave the pose, as it must beside the body
_PHASES = np.pi * np.array([1, 3, 5, 7]) / 8  # over half a period; the other half has the same poses
_MIN_GAIN = 0.15  # for each joint, in the reward's logarithm, like the next three
_SPEED_PENALTY = 0.03  # per rad/s
_WAIST_PENALTY = 0.7  # by which it must beat the arms alone, since it shakes the whole robot
_SHIFT_PENALTY = 0.02
_DEPTH_TOLERANCE = 0.02  # m by which two shapes may be too close, at a cost of 1


class _Swing(NamedTuple):
    """Each part has an element for each joint that moves."""

    joints: tuple[int, ...] = ()
    speeds: tuple[float, ...] = ()  # rad/s at the peak
    shifts: tuple[float, ...] = ()  # rad


class SwingSearch:
    """For one model, in whose `buffer` the joints move as fast as they can. Safe to share between threads."""

    def __init__(self, kinematics: Kinematics, buffer: States) -> None:
        self._kinematics = kinematics
        self._clearance = Clearance(kinematics, GAP)
        self._top_speeds = np.quantile(np.abs(buffer.joint_vel), _TOP, axis=0)

    def __call__(self, residuals: Residuals, state: States) -> States:
        """The moments at which the best swing about one `state` is fastest; none if it gains nothing.

        A task vector cannot time one joint against another, so there is a state for each way that each joint goes.
        """
        upper_body = self._kinematics.upper_body
        cost, best = self._grow(
            residuals, state, [joint for joint in upper_body if joint not in self._kinematics.waist]
        )
        if cost > _WAIST_PENALTY:
            waist_cost, with_waist = self._grow(residuals, state, upper_body)
            best = with_waist if waist_cost < cost - _WAIST_PENALTY else best
        return self._moments(state, [best], np.array([np.pi / 2])) if best.joints else state[:0]

    def _grow(self, residuals: Residuals, state: States, joints: Sequence[int]) -> tuple[float, _Swing]:
        """Adds one of `joints` at a time, for as long as that pays. Returns the cost with the swing."""
        swing = _Swing()
        cost = float(costs(residuals, Quantities(self._kinematics, state))[0])
        for _ in range(min(_MAX_JOINTS, len(joints))):
            trials = [
                _Swing((*swing.joints, joint), (*swing.speeds, speed), (*swing.shifts, shift * _REACH * speed))
                for joint in joints
                if joint not in swing.joints
                for speed in self._top_speeds[joint] * np.array(_SPEEDS)
                for shift in _SHIFTS
            ]
            values = self._costs(residuals, state, trials)
            if values.min() > cost - _MIN_GAIN:
                break
            swing = trials[values.argmin()]
            cost = values.min()
        return cost, swing

    def _costs(self, residuals: Residuals, state: States, swings: list[_Swing]) -> Array:
        """(swings,): minus the logarithm of each one's mean reward, and its penalties. All have as many joints."""
        kinematics = self._kinematics
        quantities = Quantities(kinematics, self._moments(state, swings, _PHASES))
        moments = costs(residuals, quantities).reshape(len(swings), -1)
        ends = self._moments(state, swings, np.zeros(1))
        depths = self._clearance.deepest(kinematics.spheres.positions(kinematics.frames(ends)))
        _, speeds, shifts = (np.array(part) for part in zip(*swings, strict=True))
        return np.asarray(
            np.log(moments.shape[1])
            - logsumexp(-moments, axis=1)
            + np.square(depths.reshape(len(swings), -1).max(1) / _DEPTH_TOLERANCE)
            + (_SPEED_PENALTY * speeds + _SHIFT_PENALTY * (shifts != 0)).sum(1)
        )

    def _moments(self, state: States, swings: list[_Swing], phases: Array) -> States:
        """A state for each swing, each choice of its joints' directions, and each of `phases`, in that order."""
        joints, speeds, shifts = (np.array(part)[:, None, None] for part in zip(*swings, strict=True))
        signs = np.array([*itertools.product((1, -1), repeat=joints.shape[-1])])[:, None]
        columns = joints[..., None] == np.arange(state.joint_pos.shape[1])
        moves = (shifts - _REACH * signs * speeds * np.cos(phases)[:, None], signs * speeds * np.sin(phases)[:, None])
        angles, rates = ((move[..., None] * columns).sum(-2).reshape(-1, columns.shape[-1]) for move in moves)
        states = state[np.zeros(len(angles), int)]
        robot = self._kinematics.robot
        states.joint_pos[:] = (states.joint_pos + angles).clip(robot.column("lower"), robot.column("upper"))
        states.joint_vel[:] += rates
        return states
