"""The prompt topics, and the text by which a task's status names each kind of prompt."""

import zlib
from itertools import islice, zip_longest

from sensor_msgs.msg import JointState
from std_msgs.msg import Float32MultiArray, String

from bfm_ros.tasks.syntax import MAX_LENGTH

REWARD, LABELS, GOAL = "bfm/reward", "bfm/reward_labels", "bfm/goal_joints"
TOPICS = {String: REWARD, Float32MultiArray: LABELS, JointState: GOAL}


def describe(message: String | Float32MultiArray | JointState) -> str:
    if isinstance(message, String):
        text = message.data
    elif isinstance(message, Float32MultiArray):
        text = f"labels: {len(message.data)} with checksum {zlib.crc32(message.data):08x}"
    else:
        pairs = islice(zip_longest(message.name, message.position), MAX_LENGTH)
        text = "goal: " + ", ".join(f"{name}={'?' if angle is None else f'{angle:.3g}'}" for name, angle in pairs)
    return text[:MAX_LENGTH]
