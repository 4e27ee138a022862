"""What a page can ask of viewer_node. Each request is one JSON object, told apart by its `type`."""

from enum import Enum
from typing import Annotated, Literal

from pydantic import Base64Bytes, Field, TypeAdapter

from bfm_ros.robot.spec import Record, Vector3

MAX_CLIP_BYTES = 8_000_000  # of a file; a Stop from the same page waits behind its upload


class Action(str, Enum):
    """The buttons that come and go with the robot's mode."""

    RELEASE_ESTOP = "release_estop"
    GET_UP = "get_up"
    CLEAR_FAULT = "clear_fault"
    ARM = "arm"
    START = "start"
    DAMP = "damp"
    PUSH = "push"
    RESET_SIMULATION = "reset_simulation"


class ViewRequest(Record):
    """Asks for what to show now. With a `pose`, in rad by joint name, the picture has it as a ghost."""

    type: Literal["view"] = "view"
    pose: dict[str, float] | None = None


class Command(Record):
    """A request that acts on the robot."""

    seen: float  # s, the `time` of the view that the user was looking at


class StopRequest(Command):
    """Stop, or Emergency stop."""

    type: Literal["stop"] = "stop"
    emergency: bool


class PressRequest(Command):
    """Any other button of the robot's."""

    type: Literal["press"] = "press"
    button: Action


class PromptRequest(Command):
    """Any prompt, in its text form."""

    type: Literal["prompt"] = "prompt"
    text: str


class DriveRequest(Command):
    """One velocity of a drive, or its end."""

    type: Literal["drive"] = "drive"
    velocity: Vector3 | None  # vx and vy in m/s, and wz in rad/s


class PlaceRequest(Command):
    """A click on the floor."""

    type: Literal["place"] = "place"
    place: Vector3  # x and y in m, and a heading in rad, in the picture's frame


class HandRequest(Command):
    """One position of a dragged hand."""

    type: Literal["hand"] = "hand"
    side: Annotated[str, Field(pattern=r"^\w+$")]  # one of the catalog's hands
    point: Vector3  # m, in the robot's footprint, so that the goal moves with the robot


class BlendRequest(Command):
    """A task between two of the history's."""

    type: Literal["blend"] = "blend"
    tasks: tuple[str, str]  # their keys
    share: Annotated[float, Field(ge=0, le=1)]  # of the second


class ClipRequest(Command):
    """A file to play."""

    type: Literal["clip"] = "clip"
    name: str
    data: Base64Bytes
    fps: float | None = None


Request = (
    ViewRequest
    | StopRequest
    | PressRequest
    | PromptRequest
    | DriveRequest
    | PlaceRequest
    | HandRequest
    | BlendRequest
    | ClipRequest
)

parse_request = TypeAdapter[Request](Annotated[Request, Field(discriminator="type")]).validate_json
