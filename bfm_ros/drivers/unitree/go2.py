"""The Go2's `unitree_go` messages, and what Unitree's sources say of its motors."""

from collections.abc import Sequence
from types import MappingProxyType

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.drivers.unitree.codec import F32, U32, Codec, struct
from bfm_ros.drivers.unitree.machine import Machine

_HEAD = (0xFE, 0xEF)
_LOW_LEVEL = 0xFF
_LEGS = ("FR", "FL", "RR", "RL")
_PEAK_TORQUES = {"hip": 23.7, "thigh": 23.7, "calf": 45.43}  # N m

_HEADER = {
    "head": ("u1", 2),
    "level_flag": "u1",
    "frame_reserve": "u1",
    "sn": (U32, 2),
    "version": (U32, 2),
    "bandwidth": "<u2",
}
_MOTOR_CMD = struct(mode="u1", q=F32, dq=F32, tau=F32, kp=F32, kd=F32, reserve=(U32, 3))
_IMU = struct(quaternion=(F32, 4), gyroscope=(F32, 3), accelerometer=(F32, 3), rpy=(F32, 3), temperature="i1")
_MOTOR_STATE = struct(
    mode="u1",
    **dict.fromkeys(("q", "dq", "ddq", "tau_est", "q_raw", "dq_raw", "ddq_raw"), F32),
    temperature="i1",
    lost=U32,
    reserve=(U32, 2),
)
_BATTERY = struct(
    **dict.fromkeys(("version_high", "version_low", "status", "soc"), "u1"),
    current="<i4",
    cycle="<u2",
    bq_ntc=("i1", 2),
    mcu_ntc=("i1", 2),
    cell_vol=("<u2", 15),
)
LOW_CMD = Codec(
    "unitree_go",
    struct(
        **_HEADER,
        motor_cmd=(_MOTOR_CMD, 20),
        bms_cmd=struct(off="u1", reserve=("u1", 3)),
        wireless_remote=("u1", 40),
        led=("u1", 12),
        fan=("u1", 2),
        gpio="u1",
        reserve=U32,
        crc=U32,
    ),
)
LOW_STATE = Codec(
    "unitree_go",
    struct(
        **_HEADER,
        imu_state=_IMU,
        motor_state=(_MOTOR_STATE, 20),
        bms_state=_BATTERY,
        foot_force=("<i2", 4),
        foot_force_est=("<i2", 4),
        tick=U32,
        wireless_remote=("u1", 40),
        bit_flag="u1",
        adc_reel=F32,
        temperature_ntc1="i1",
        temperature_ntc2="i1",
        power_v=F32,
        power_a=F32,
        fan_frequency=("<u2", 4),
        reserve=U32,
        crc=U32,
    ),
)


class Go2(Machine):
    """It reports no hardware type."""

    name = "go2"
    joints = tuple(f"{leg}_{part}_joint" for leg in _LEGS for part in _PEAK_TORQUES)
    low_cmd = LOW_CMD
    low_state = LOW_STATE
    damping_kd = 3.0  # as in unitree_rl_lab
    temperature_limits = MappingProxyType({"motor": 90.0})  # our estimate
    motor_warning_bits = 0
    hand_topics = MappingProxyType({})
    before_release = "lay the robot down on the floor"
    other_release = "switch its motion service off in Unitree's app"

    def new_command(self, state: Array) -> Array:
        """With the head and the flag of low-level control."""
        command = LOW_CMD.new()
        command["head"] = _HEAD
        command["level_flag"] = _LOW_LEVEL
        return command

    def accepts(self, command: Array, state: Array) -> bool:
        """It must have that head and that flag."""
        return bool(tuple(command["head"].tolist()) == _HEAD and command["level_flag"] == _LOW_LEVEL)

    def motor_codes(self, motors: Array) -> Array:
        """The first of their `reserve`. The second is the bus's rate."""
        return motors["reserve"][:, 0]

    def peak_torques(self, state: Array) -> Array:
        """As Unitree's description of the robot has them."""
        return np.tile([*_PEAK_TORQUES.values()], len(_LEGS))

    def why_unfit(self, state: Array, hardware_types: Sequence[int]) -> str:
        """Any model with its joints fits."""
        return ""
