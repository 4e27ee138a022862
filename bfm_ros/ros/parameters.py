"""Every node's parameters. They are read once, at start."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat

from bfm_ros.model.providers import Device
from bfm_ros.robot.limits import Limits
from bfm_ros.robot.spec import Record

Button = Annotated[int, Field(ge=-1)]  # an index into sensor_msgs/Joy's buttons, or -1 for none
Priority = Annotated[int, Field(ge=0, le=99)]  # of SCHED_FIFO, or 0 for none


class Parameters(Record):
    """Of every node. docs/ros.md describes them all."""

    model: str = ""
    params_file: str = ""  # only checked to exist; ROS reads it


class NetworkParameters(Parameters):
    """Of the nodes that run the model's graphs."""

    allow_floor: bool = False
    max_joint_speed: PositiveFloat = 6.0  # rad/s
    device: Annotated[Device, BeforeValidator(lambda value: str(value).strip().lower())] = "auto"


class TaskParameters(NetworkParameters):
    """Of task_node."""

    method: str = ""
    solver: str = "fast"
    proposals: bool | None = None  # unset, these four and the method are the bundle's
    weight: float | None = None
    top: float | None = None
    anchor: str | None = None
    task: str = ""
    tasks_file: str = ""
    rehearse: bool = False
    keep_pose: bool = False
    adapt: bool = False
    adapt_seconds: PositiveFloat = 3.0
    queue_timeout: PositiveFloat = 10.0  # s
    stamped_cmd_vel: bool = False
    goal_pose_topic: str = "goal_pose"
    path_tolerance: NonNegativeFloat = 0.0  # rad, or 0 for none; these three are for a trajectory that gives none
    goal_tolerance: PositiveFloat = 0.15  # rad
    goal_time_tolerance: PositiveFloat = 2.0  # s
    max_speed: PositiveFloat = 1.0  # m/s
    max_turn: PositiveFloat = 1.2  # rad/s
    max_radius: PositiveFloat = 10.0  # m

    @property
    def limits(self) -> Limits:
        """The operator's."""
        return Limits(self.max_speed, self.max_turn, self.max_radius, self.max_joint_speed)


class PolicyParameters(NetworkParameters):
    """Of policy_node. A `joy_` button that is given wins over the `joystick`'s."""

    autostart: bool = False
    dry_run: bool = False
    listen_time: NonNegativeFloat = 4.0  # s; Fast DDS may take 3 s to discover a peer
    ramp_time: PositiveFloat = 2.0  # s
    state_timeout: PositiveFloat = 0.07  # s; with one tick to notice, damping follows within 100 ms
    realtime_priority: Priority = 10
    imu_frame: str = "imu_link"
    leg_odometry: bool = True
    joystick: Literal["auto", "joy_node", "game_controller_node"] = "auto"
    joy_arm: Button = 7
    joy_start: Button = 0
    joy_stop: Button = 2
    joy_estop: Button = 1


class SceneParameters(Parameters):
    """Of the nodes that simulate a robot."""

    mjcf: str = ""


class ViewerParameters(Parameters):
    """Of viewer_node."""

    tasks_file: str = ""
    viewer_host: str = "127.0.0.1"
    viewer_port: Annotated[int, Field(ge=1, le=65535)] = 8080


class RecorderParameters(Parameters):
    """Of recorder_node."""

    record_folder: str = ""  # by default, beside ROS's logs
    record_seconds: PositiveFloat = 30.0  # before a fault
    record_megabytes: PositiveFloat = 200.0  # for all the files together


class DriverParameters(Parameters):
    """Of every driver."""

    command_timeout: PositiveFloat = 0.08  # s
    realtime_priority: Priority = 10


class SimParameters(SceneParameters, DriverParameters):
    """Of sim_node."""

    publish_clock: bool = True
    push_speed: Annotated[float, Field(ge=0, le=10)] = 0.8  # m/s


class BridgeParameters(DriverParameters):
    """Of unitree_bridge."""

    robot: Annotated[Literal["g1", "go2"], BeforeValidator(lambda value: str(value).strip().lower())] = "g1"
    dry_run: bool = False
    state_timeout: PositiveFloat = 0.07  # s
    max_temperature: PositiveFloat = 120.0  # C; it can only lower Unitree's limits
    allow_hands: bool = False
    require_remote: bool = True
    require_motion_switcher: bool = True


# A parameter file may give all nodes one section, so each node lets the others' names pass.
_NODES = (TaskParameters, PolicyParameters, SimParameters, BridgeParameters, ViewerParameters, RecorderParameters)
KNOWN = {name for node in _NODES for name in node.model_fields}
