"""What the console needs from the robot's public topics and services. viewer_node supplies it."""

from concurrent.futures import Future
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from bfm_ros.arrays import Array, unit
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.state import States


class Answer(NamedTuple):
    """A Trigger service's response."""

    success: bool
    message: str


class MeasuredPose(NamedTuple):
    """The robot's present pose."""

    state: States  # one row, at rest
    has_odometry: bool

    @classmethod
    def of(cls, kinematics: Kinematics, angles: Array, quat: ArrayLike, position: ArrayLike | None) -> "MeasuredPose":
        """From the joints' angles in rad, and the base's orientation (w, x, y, z) and position in m.

        Without a position, the robot is over the origin and its lowest point is on the floor.
        """
        base = np.zeros(3) if position is None else position
        qpos = np.concatenate([base, unit(np.asarray(quat, float)), angles])
        state = States(qpos[None], np.zeros((1, kinematics.model.nv)))
        return cls(kinematics.grounded(state), False) if position is None else cls(state, True)


class Robot(Protocol):
    """No method blocks."""

    @property
    def holds_estop(self) -> bool:
        """Whether `set_estop` was last given true."""

    def set_estop(self, held: bool) -> None:
        """Holds or releases bfm/estop."""

    def send_prompt(self, text: str) -> None:
        """Publishes on bfm/prompt."""

    def offers(self, service: str) -> bool:
        """Whether some node serves it."""

    def call(self, service: str) -> Future[Answer]:
        """Calls a Trigger service, which may never answer."""

    def measured_pose(self) -> MeasuredPose | None:
        """None unless joint states and the IMU are arriving."""
