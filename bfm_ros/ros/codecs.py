"""The prompt topics, and how each one's message becomes a prompt."""

import math
import struct
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from geometry_msgs.msg import Pose, PoseStamped, Twist, TwistStamped
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import JointState
from std_msgs.msg import Float32MultiArray, String
from trajectory_msgs.msg import JointTrajectory

from bfm_ros.errors import PromptError
from bfm_ros.prompts import kinds
from bfm_ros.prompts.kinds import Prompt, parse_prompt, split_tag
from bfm_ros.prompts.kinds.base import MAX_DATA_LENGTH
from bfm_ros.prompts.kinds.driving import STREAM_TIMEOUT
from bfm_ros.prompts.kinds.hand import HandPrompt
from bfm_ros.prompts.motion_file import check_waypoint_count
from bfm_ros.prompts.scene import Transform
from bfm_ros.prompts.syntax import MAX_LENGTH
from bfm_ros.robot.place import Place
from bfm_ros.ros.parameters import TaskParameters

PROMPT = "bfm/prompt"
REWARD = "bfm/reward"
GOAL = "bfm/goal_joints"
UTILITY = "bfm/utility"
LABELS = "bfm/reward_labels"
HOLD = "bfm/hold"
MOTION = "bfm/motion"
VELOCITY = "cmd_vel"
PLACE = "goal_pose"
LEFT_HAND = "bfm/left_hand_goal"
RIGHT_HAND = "bfm/right_hand_goal"

_SMALL = QoSProfile(depth=100)  # for messages of which a burst can be kept
_LARGE = QoSProfile(depth=10)
# Every message of a stream is read: if some were dropped while the node was busy, it would seem to have paused.
_STREAM = QoSProfile(depth=500, reliability=ReliabilityPolicy.BEST_EFFORT)
_QUATERNION_TOLERANCE = 0.1  # by which its length may differ from 1
_CDR_STAMP_END = 12  # bytes of a serialised message up to its header's frame_id


class Codec(NamedTuple):
    """One prompt topic. `decode` raises `PromptError` for a message that is no prompt."""

    topic: str
    message_type: type
    qos: QoSProfile
    kind: str  # the keyword of its prompts, or "" for any
    decode: Callable[[Any], Prompt]
    unpack: Callable[[bytes], Any] | None = None  # deserialises a message that may be too large for that

    def tag(self, message: Any) -> str:
        """The sender's tag, which only text of any kind can carry."""
        return "" if self.kind else split_tag(message.data)[0]

    def describe(self, message: Any) -> str:
        """What a status calls a message that is no prompt."""
        if not isinstance(message, String):
            return self.topic
        return (message.data if self.kind else split_tag(message.data)[1])[:MAX_LENGTH]


def codecs(settings: TaskParameters) -> list[Codec]:
    """The topics on which task_node takes prompts."""
    table = [
        Codec(PROMPT, String, _SMALL, "", lambda text: parse_prompt(split_tag(text.data)[1])),
        Codec(REWARD, String, _SMALL, "reward", lambda text: kinds.RewardPrompt(text.data)),
        Codec(UTILITY, String, _SMALL, "utility", lambda text: kinds.UtilityPrompt(text.data)),
        Codec(HOLD, String, _SMALL, "hold", lambda text: parse_prompt(f"hold: {text.data}")),
        Codec(GOAL, JointState, _SMALL, "goal", lambda goal: kinds.GoalPrompt(tuple(goal.name), tuple(goal.position))),
        Codec(LABELS, Float32MultiArray, _LARGE, "labels", lambda labels: kinds.LabelsPrompt(np.asarray(labels.data))),
        Codec(MOTION, JointTrajectory, _LARGE, "motion", _read_motion, _unpack_motion),
        Codec(VELOCITY, TwistStamped if settings.stamped_cmd_vel else Twist, _STREAM, "velocity", _read_velocity),
        Codec(settings.goal_pose_topic, PoseStamped, _LARGE, "place", _read_place),
        Codec(LEFT_HAND, PoseStamped, _STREAM, "left_hand", partial(_read_hand, kinds.LeftHandPrompt)),
        Codec(RIGHT_HAND, PoseStamped, _STREAM, "right_hand", partial(_read_hand, kinds.RightHandPrompt)),
    ]
    return [codec for codec in table if codec.topic]


def _read_motion(message: JointTrajectory) -> kinds.MotionPrompt:
    """Its stamp, and any velocities, are ignored."""
    check_waypoint_count(len(message.points))
    times = [point.time_from_start.sec + point.time_from_start.nanosec / 1e9 for point in message.points]
    return kinds.MotionPrompt(message.joint_names, times, [point.positions for point in message.points])


def _unpack_motion(data: bytes) -> JointTrajectory:
    """Its size is checked first, because deserialising a huge one would hold up the running task's lease."""
    if len(data) > MAX_DATA_LENGTH:
        raise PromptError(f"the motion has {len(data):,} bytes, and the limit is {MAX_DATA_LENGTH:,}")
    check_waypoint_count(_count_points(data))
    return deserialize_message(data, JointTrajectory)


def _count_points(trajectory: bytes) -> int:
    """In CDR, a string or a list begins with its length, which is aligned to 4 bytes. The points follow the names."""
    length = struct.Struct("<I" if trajectory[1] & 1 else ">I")

    def after_string(offset: int) -> int:
        return offset + length.size + -(-length.unpack_from(trajectory, offset)[0] // 4) * 4

    try:
        offset = after_string(_CDR_STAMP_END)
        (names,) = length.unpack_from(trajectory, offset)
        offset += length.size
        for _ in range(names):
            offset = after_string(offset)
        return length.unpack_from(trajectory, offset)[0]
    except struct.error:
        raise PromptError("the message is no JointTrajectory") from None


def place_of_pose(pose: Pose) -> Place:
    """Its shadow on the floor."""
    at = pose.position
    q = pose.orientation
    if not (math.isfinite(at.x + at.y) and abs(math.hypot(q.x, q.y, q.z, q.w) - 1) < _QUATERNION_TOLERANCE):
        raise PromptError("the pose needs a finite position and a quaternion of length 1")
    return Transform(np.array([at.x, at.y, 0.0]), Rotation.from_quat([q.x, q.y, q.z, q.w])).place


def _read_velocity(message: Twist | TwistStamped) -> kinds.VelocityPrompt:
    twist = message.twist if isinstance(message, TwistStamped) else message
    return kinds.VelocityPrompt((twist.linear.x, twist.linear.y, twist.angular.z), STREAM_TIMEOUT)


def _read_hand(kind: type[HandPrompt], message: PoseStamped) -> HandPrompt:
    at = message.pose.position
    q = message.pose.orientation
    return kind((at.x, at.y, at.z), (q.x, q.y, q.z, q.w), message.header.frame_id)


def _read_place(message: PoseStamped) -> kinds.PlacePrompt:
    return kinds.PlacePrompt(place_of_pose(message.pose), message.header.frame_id)
