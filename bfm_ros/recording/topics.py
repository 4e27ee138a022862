"""The topics that a recording holds, and one message of them as it came off the wire."""

from typing import NamedTuple


class Topic(NamedTuple):
    """A topic, by its name in the robot's namespace."""

    name: str
    type: str
    latched: int = 0  # how many past messages its publisher gives a subscriber that joins late


class Message(NamedTuple):
    """One message, still serialised."""

    topic: Topic
    time: int  # ns since the epoch, when it arrived
    data: bytes  # CDR


JOINT_STATES = Topic("joint_states", "sensor_msgs/msg/JointState")
IMU = Topic("imu/data", "sensor_msgs/msg/Imu")
ODOMETRY = Topic("odom", "nav_msgs/msg/Odometry")
COMMANDS = Topic("joint_commands", "sensor_msgs/msg/JointState")
DRY_RUN_COMMANDS = Topic("bfm/dry_run_commands", "sensor_msgs/msg/JointState")
DRIVER_STATUS = Topic("driver/status", "diagnostic_msgs/msg/DiagnosticStatus")
MOTORS = Topic("driver/motors", "diagnostic_msgs/msg/DiagnosticArray")
DIAGNOSTICS = Topic("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray")
MODE = Topic("bfm/mode", "std_msgs/msg/String", latched=1)
STATUS = Topic("bfm/status", "diagnostic_msgs/msg/DiagnosticStatus", latched=1)
TASK_STATUS = Topic("bfm/task_status", "diagnostic_msgs/msg/DiagnosticStatus", latched=10)
MODEL_INFO = Topic("bfm/model_info", "std_msgs/msg/String", latched=1)

# No topic that people publish on is here, and least of all bfm/estop: `ros2 topic pub --once` sends as soon as it has
# found one subscriber, which must not be the recorder. The statuses say what was asked.
RECORDED = (
    JOINT_STATES,
    IMU,
    ODOMETRY,
    COMMANDS,
    DRY_RUN_COMMANDS,
    DRIVER_STATUS,
    MOTORS,
    DIAGNOSTICS,
    MODE,
    STATUS,
    TASK_STATUS,
    MODEL_INFO,
)


def full_name(name: str, namespace: str) -> str:
    """A topic's or a node's absolute name, for a namespace that is written with or without slashes."""
    if name.startswith("/"):
        return name
    return "/" + f"{namespace.strip('/')}/{name}".lstrip("/")
