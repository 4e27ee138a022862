"""What a robot touches."""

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
    on_itself: str  # two links that touch each other, as "a and b", or ""


class Contacts:
    """Finds contacts with MuJoCo's own collision detection, in a plant's model. Use it from one thread."""

    def __init__(self, plant: Plant, kinematics: Kinematics) -> None:
        self._plant = plant
        self._kinematics = kinematics
        self._data = mujoco.MjData(plant.model)
        self._links = [plant.model.body(body).name for body in plant.model.geom_bodyid]  # of each geom
        self._of_robot = [name in kinematics.link_names for name in self._links]
        self._feet = {
            name for link, name in enumerate(kinematics.link_names) if {*kinematics.chain(link)} & {*kinematics.feet}
        }

    def __call__(self, state: States) -> Touch:
        """For one state."""
        mujoco.mj_collision(self._plant.model, self._plant.pose(self._data, state))
        supported = False
        on_floor = ""
        on_itself = ""
        for pair in self._data.contact.geom.tolist():
            links = [self._links[geom] for geom in pair if self._of_robot[geom]]
            if len(links) == 2:
                on_itself = " and ".join(sorted(links))
            elif links:
                supported = True
                on_floor = on_floor if links[0] in self._feet else links[0]
        return Touch(not supported and self._height(state) > _FLIGHT_HEIGHT, on_floor, on_itself)

    def _height(self, state: States) -> float:
        return float(self._kinematics.spheres.heights(self._kinematics.frames(state)).min())
