"""What a robot touches."""

import copy
import math
from typing import NamedTuple

import mujoco

from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.state import States
from bfm_ros.sim.plant import Plant

_FLIGHT_HEIGHT = 0.01  # m of the lowest point above the floor, under which a lost contact is only a bounce


class Touch(NamedTuple):
    """Of one robot in one state. Links are given by name."""

    airborne: bool
    on_floor: str  # a link that is no foot and touches the floor, or ""
    nearest: tuple[str, ...]  # the two links that are nearest each other, if they are within the search's `gap`
    distance: float  # m between those, and 0 or less if they touch

    @property
    def on_itself(self) -> str:
        """Two links that touch each other, as "a and b", or ""."""
        return " and ".join(self.nearest) if self.distance <= 0 else ""


class Contacts:
    """Finds contacts with MuJoCo's own collision detection, in a plant's model. Use it from one thread.

    It also finds two of the robot's links that are less than `gap` m from touching.
    """

    def __init__(self, plant: Plant, kinematics: Kinematics, gap: float = 0.0) -> None:
        self._plant = plant
        self._kinematics = kinematics
        self._gap = gap
        self._model = copy.copy(plant.model)
        self._model.geom_margin += gap / 2  # a pair's margin is the sum of its shapes'
        self._model.pair_margin += gap
        self._data = mujoco.MjData(plant.model)
        self._links = [plant.model.body(body).name for body in plant.model.geom_bodyid]  # of each geom
        self._of_robot = [name in kinematics.link_names for name in self._links]
        self._feet = {
            name for link, name in enumerate(kinematics.link_names) if {*kinematics.chain(link)} & {*kinematics.feet}
        }

    def __call__(self, state: States) -> Touch:
        """For one state."""
        mujoco.mj_collision(self._model, self._plant.pose(self._data, state))
        supported = False
        on_floor = ""
        nearest: tuple[str, ...] = ()
        least = math.inf
        contacts = self._data.contact
        distances = contacts.dist - contacts.includemargin + self._gap
        for geoms, distance in zip(contacts.geom.tolist(), distances.tolist(), strict=True):
            links = [self._links[geom] for geom in geoms if self._of_robot[geom]]
            if len(links) == 2 and distance < least:
                nearest = tuple(sorted(links))
                least = distance
            elif len(links) == 1 and distance <= 0:
                supported = True
                on_floor = on_floor if links[0] in self._feet else links[0]
        return Touch(not supported and self._height(state) > _FLIGHT_HEIGHT, on_floor, nearest, least)

    def _height(self, state: States) -> float:
        return float(self._kinematics.spheres.heights(self._kinematics.frames(state)).min())
