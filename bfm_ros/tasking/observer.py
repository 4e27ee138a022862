"""What task_node knows of the robot: its senses, the policy's memory, and how far it is from where it started."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.inference.task import Start
from bfm_ros.model.bundle import Bundle
from bfm_ros.prompts.scene import Scene
from bfm_ros.robot.odometry import placed
from bfm_ros.robot.place import Place, place_of
from bfm_ros.robot.state import States
from bfm_ros.tasking.forecast import Present
from bfm_ros.tasking.lease import Report
from bfm_ros.tasking.odometry import OdometryCheck

_CROUCHED = 0.85  # of the base's standing height
_ORIGIN = Place(0.0, 0.0, 0.0)


class Observer:
    """`sense` gives the robot as its sensors have it now."""

    def __init__(self, bundle: Bundle, sense: Callable[[], Scene]) -> None:
        self.present: Present | None = None  # at the latest snapshot, while the robot is active
        self._robot = bundle.robot
        self._size = bundle.parts.size  # m
        self._sense = sense
        self._settling = False
        self._odometry: OdometryCheck | None = None

    @property
    def scene(self) -> Scene:
        """The robot as it is now."""
        scene = self._sense()
        home = scene.place.then(self._odometry.from_start.to(_ORIGIN)) if scene.place and self._odometry else None
        is_low = bool(scene.state and scene.state.base_pos[0, 2] < _CROUCHED * self._size)
        return replace(scene, home=home or scene.place, settling=self._settling, getting_up=self._settling and is_low)

    @property
    def start(self) -> Start | None:
        """Where a rehearsal starts, if the robot is active and is being heard."""
        return Start(self.present.state, self.present.memory[0]) if self.present and self._sense().state else None

    @property
    def distance(self) -> float:
        """In m, from where the policy started."""
        return math.hypot(*self._odometry.from_start[:2]) if self._odometry else 0.0

    def on_report(self, report: Report) -> None:
        """Once the robot is not active, all that was known of it is out of date."""
        self._settling = report.settling
        if not report.active:
            self.present = None
            self._odometry = None

    def on_snapshot(self, state: States, memory: Array, tick: int) -> str:
        """Returns what has just been found wrong with the odometry, or "".

        Args:
            state: one state, with the base's position and velocity as the legs give them.
            memory: the policy's (1, memory_size), as it was when it was given that state.
            tick: the policy's count of its ticks.
        """
        legs = place_of(self._robot, state)
        odometry = self._sense().place
        self._odometry = self._odometry or OdometryCheck(legs, odometry)
        fault = self._odometry.update(legs, odometry)
        here = odometry or legs
        home = here.then(self._odometry.from_start.to(_ORIGIN))
        self.present = Present(placed(self._robot, state, here), memory, odometry is not None, np.array(home[:2]), tick)
        return fault
