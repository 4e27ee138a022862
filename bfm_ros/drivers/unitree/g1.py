"""The G1's `unitree_hg` messages, and what Unitree's sources say of its limits and variants."""

from collections.abc import Sequence

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.drivers.unitree.codec import F32, U32, Codec, struct
from bfm_ros.drivers.unitree.machine import Machine
from bfm_ros.g1.motors import HARDWARE_TYPES, JOINTS, motor

_MOTOR_CMD = struct(mode="u1", q=F32, dq=F32, tau=F32, kp=F32, kd=F32, reserve=U32)
_IMU = struct(quaternion=(F32, 4), gyroscope=(F32, 3), accelerometer=(F32, 3), rpy=(F32, 3), temperature="<i2")
_MOTOR_STATE = struct(
    mode="u1",
    q=F32,
    dq=F32,
    ddq=F32,
    tau_est=F32,
    temperature=("<i2", 2),
    vol=F32,
    sensor=(U32, 2),
    motorstate=U32,
    reserve=(U32, 4),
)
LOW_CMD = Codec(
    "unitree_hg", struct(mode_pr="u1", mode_machine="u1", motor_cmd=(_MOTOR_CMD, 35), reserve=(U32, 4), crc=U32)
)
LOW_STATE = Codec(
    "unitree_hg",
    struct(
        version=(U32, 2),
        mode_pr="u1",
        mode_machine="u1",
        tick=U32,
        imu_state=_IMU,
        motor_state=(_MOTOR_STATE, 35),
        wireless_remote=("u1", 40),
        reserve=(U32, 4),
        crc=U32,
    ),
)

# In the order of a motor's two sensors. Above these, unitree_sdk2's g1/common/terminations.hpp stops the robot.
_TEMPERATURE_LIMITS = {"casing": 85.0, "winding": 120.0}  # C

# Dexterous hands do not change the hardware type. They show only by the topics on which they report.
_HAND_TOPICS = {
    "Dex3": ("/dex3/left/state", "/dex3/right/state", "/lf/dex3/left/state", "/lf/dex3/right/state"),
    "Inspire": ("/inspire/state", "/inspire_hand/state/l", "/inspire_hand/state/r"),
}

_VARIANTS = {
    "has 23 joints": (1, 4, 10),
    "has a locked waist": (3, 6, 12, 14, 16),
    "has arms only": (9,),
    "has other motors than the model was trained with": HARDWARE_TYPES,
}


class G1(Machine):
    """Its hardware type is a LowState's `mode_machine`."""

    name = "g1"
    joints = JOINTS
    low_cmd = LOW_CMD
    low_state = LOW_STATE
    damping_kd = 8.0  # as in Unitree's examples
    temperature_limits = _TEMPERATURE_LIMITS
    motor_warning_bits = 0x20000  # by a third party's copy of Unitree's table
    hand_topics = _HAND_TOPICS
    before_release = "hang the robot on a gantry"
    other_release = "press L2 + R2 on the remote"

    def new_command(self, state: Array) -> Array:
        """It repeats the hardware type."""
        command = LOW_CMD.new()
        command["mode_machine"] = state["mode_machine"]
        return command

    def accepts(self, command: Array, state: Array) -> bool:
        """It must be for this hardware type, and give the ankles' pitch and roll."""
        return bool(command["mode_machine"] == state["mode_machine"] and not command["mode_pr"])

    def motor_codes(self, motors: Array) -> Array:
        """Their `motorstate`."""
        return motors["motorstate"]

    def peak_torques(self, state: Array) -> Array | None:
        """They depend on the hardware type."""
        if (hardware_type := int(state["mode_machine"])) not in HARDWARE_TYPES:
            return None
        return np.array([motor(hardware_type, joint).effort_limit for joint in JOINTS])

    def why_unfit(self, state: Array, hardware_types: Sequence[int]) -> str:
        """It says what sets the robot's type apart."""
        if (hardware_type := int(state["mode_machine"])) in hardware_types:
            return ""
        words = next((words for words, types in _VARIANTS.items() if hardware_type in types), "is unknown")
        return f"the robot's hardware type is {hardware_type}, which {words}; the model supports {hardware_types}"
