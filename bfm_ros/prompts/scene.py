"""What a prompt may know of the robot: its state, its place, and the frames that a target can be given in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from bfm_ros.arrays import Array
from bfm_ros.errors import PromptError
from bfm_ros.robot.place import Place, yaw_of
from bfm_ros.robot.state import States


class Frame(str, Enum):
    """The frames that need no TF."""

    ODOM = "odom"  # fixed in the room
    BASE = "base_link"  # the pelvis
    FOOTPRINT = "base_footprint"  # on the floor under the pelvis, level, and turned with its heading


class Transform(NamedTuple):
    """A frame's origin (3,) in m and its orientation, in some other frame."""

    position: Array
    rotation: Rotation

    @classmethod
    def of_place(cls, place: Place) -> "Transform":
        """The level frame on the floor there."""
        return cls(np.array([place.x, place.y, 0.0]), Rotation.from_euler("z", place.yaw))

    def then(self, inner: "Transform") -> "Transform":
        """`inner`, which is given in this frame, in the frame that this one is given in."""
        return Transform(self.position + self.rotation.apply(inner.position), self.rotation * inner.rotation)

    def inverse(self) -> "Transform":
        """The outer frame in this one."""
        rotation = self.rotation.inv()
        return Transform(-rotation.apply(self.position), rotation)

    @property
    def place(self) -> Place:
        """Its shadow on the floor."""
        axes = self.rotation.as_matrix().T
        return Place(float(self.position[0]), float(self.position[1]), float(yaw_of(axes[:1], axes[1:2])[0]))


IDENTITY = Transform(np.zeros(3), Rotation.identity())

Lookup = Callable[[str], tuple[Frame, Transform] | None]


@dataclass(frozen=True)
class Scene:
    """The robot at one moment. Whatever its sensors do not give just now is None."""

    state: States | None = None  # one row; in odom if there is a `place`, and else over the origin
    place: Place | None = None  # in odom
    aliases: Mapping[str, Frame] = field(default_factory=dict)  # the odometry's own names for its two frames
    lookup: Lookup | None = None  # finds any other frame, from TF
    home: Place | None = None  # in odom: where the policy started
    settling: bool = False  # whether the policy says that it is still on its way to another behaviour
    getting_up: bool = False  # whether that way is still below a crouch, so that the robot cannot step yet

    def locate(self, name: str) -> tuple[Frame, Transform]:
        """The `Frame` that the frame of this name is fixed to, and where in it."""
        name = name.strip("/")
        known = {**self.aliases, **{frame.value: frame for frame in Frame}}
        if name in known:
            return known[name], IDENTITY
        if self.lookup and name and (found := self.lookup(name)):
            return found
        others = "or in a frame that TF joins to them" if self.lookup else "since tf2_ros is not there to find others"
        raise PromptError(f"unknown frame '{name:.80}': give the goal in one of {', '.join(known)}, {others}")

    def require_place(self, purpose: str) -> Place:
        """The robot's place, for a prompt that cannot do without."""
        if self.place is None:
            raise PromptError(f"{purpose} needs odometry, and nothing is arriving on odom")
        return self.place
