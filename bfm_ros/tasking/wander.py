"""How far a robot has shuffled under prompts that ask for no travel, too slowly for a look ahead to see."""

import math

import numpy as np

from bfm_ros.model.bundle import Bundle
from bfm_ros.robot.quantities import Quantities
from bfm_ros.robot.state import States
from bfm_ros.tasking.plan import Plan

_LEASH = 0.35  # m, for a robot of scale 1
_SHOVED = 0.45  # m/s, which shuffling never reaches
_RECOVERY_TIME = 2.5  # s that it takes to stop, to land or to get up


class WanderCheck:
    """Measures from where the robot was when its jobs last changed, or when it last had a reason to move."""

    def __init__(self, bundle: Bundle) -> None:
        self._kinematics = bundle.kinematics
        self._scale = bundle.parts.scale
        self._recovery_ticks = _RECOVERY_TIME * bundle.manifest.control_rate
        self._ids: list[int] = []
        self._anchor = np.zeros(2)  # m
        self._excused = -math.inf  # the tick on which it last had a reason

    def update(self, plan: Plan, legs: States, tick: int) -> str:
        """Takes each snapshot. Returns why the robot has gone too far, or "".

        Args:
            plan: what runs.
            legs: one state, with the base's position and velocity as the legs give them. Other odometry may drift.
            tick: the policy's count of its ticks.
        """
        permits = plan.permits
        is_shoved = np.linalg.norm(legs.base_lin_vel[0, :2]) > _SHOVED * self._scale
        is_down = plan.allow_floor and Quantities(self._kinematics, legs).body_contact[0]
        if permits.travel or permits.jump or permits.floor or is_shoved or is_down:
            self._excused = tick
        ids = [job.id for job in plan.jobs]
        if not ids or ids != self._ids or abs(tick - self._excused) < self._recovery_ticks:
            self._ids = ids
            self._anchor = legs.base_pos[0, :2].copy()
        distance = math.dist(legs.base_pos[0, :2], self._anchor)
        return f"the robot has shuffled {distance:.2f} m unasked" if distance > _LEASH * self._scale else ""
