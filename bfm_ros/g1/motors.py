"""The G1's motors on each hardware type with 29 free joints, as the URDFs in Unitree's `unitree_ros` give them."""

from collections.abc import Sequence

from bfm_ros.robot.spec import Motor

_LEG_JOINTS = ("hip_pitch", "hip_roll", "hip_yaw", "knee", "ankle_pitch", "ankle_roll")
_ARM_JOINTS = ("shoulder_pitch", "shoulder_roll", "shoulder_yaw", "elbow", "wrist_roll", "wrist_pitch", "wrist_yaw")
_LIMBS = (
    ("left", _LEG_JOINTS),
    ("right", _LEG_JOINTS),
    ("waist", ("yaw", "roll", "pitch")),
    ("left", _ARM_JOINTS),
    ("right", _ARM_JOINTS),
)
JOINTS = [f"{limb}_{part}_joint" for limb, parts in _LIMBS for part in parts]  # in motor order

_HIP = Motor(effort_limit=88.0, max_speed=32.0, armature=0.01017752)
_KNEE = Motor(effort_limit=139.0, max_speed=20.0, armature=0.025101925)
_LINKAGE = Motor(effort_limit=35.0, max_speed=30.0, armature=0.00721945)  # two motors share each ankle, and the waist
_ARM = Motor(effort_limit=25.0, max_speed=37.0, armature=0.003609725)
_WRIST = Motor(effort_limit=5.0, max_speed=22.0, armature=0.00425)
_STRONG_WRIST = Motor(effort_limit=13.4, max_speed=27.0, armature=0.00425)

_TYPE_5 = {
    "hip_pitch": _HIP,
    "hip_roll": _KNEE,
    "hip_yaw": _HIP,
    "knee": _KNEE,
    "ankle_pitch": _LINKAGE,
    "ankle_roll": _LINKAGE,
    "waist_yaw": _HIP,
    "waist_roll": _LINKAGE,
    "waist_pitch": _LINKAGE,
    "shoulder_pitch": _ARM,
    "shoulder_roll": _ARM,
    "shoulder_yaw": _ARM,
    "elbow": _ARM,
    "wrist_roll": _ARM,
    "wrist_pitch": _WRIST,
    "wrist_yaw": _WRIST,
}
_STRONG_HIPS = {"hip_pitch": _KNEE}
_STRONG_WRISTS = {"wrist_pitch": _STRONG_WRIST, "wrist_yaw": _STRONG_WRIST}
_MOTORS = {
    2: _TYPE_5 | {"hip_roll": _HIP},
    5: _TYPE_5,
    11: _TYPE_5 | _STRONG_HIPS,
    13: _TYPE_5 | _STRONG_WRISTS,
    15: _TYPE_5 | _STRONG_HIPS | _STRONG_WRISTS,
}
HARDWARE_TYPES = tuple(_MOTORS)  # the values of `mode_machine`


def joint_kind(name: str) -> str:
    """A joint's name without its side, such as "knee" for "left_knee_joint"."""
    return name.removeprefix("left_").removeprefix("right_").removesuffix("_joint")


def motor(hardware_type: int, joint: str) -> Motor:
    """The motor of the named joint on one of `HARDWARE_TYPES`."""
    return _MOTORS[hardware_type][joint_kind(joint)]


def motors_by_type(joints: Sequence[str]) -> dict[int, dict[str, Motor]]:
    """`RobotSpec.motors` for these joints; empty unless they are all a G1's."""
    if not all(joint_kind(joint) in _TYPE_5 for joint in joints):
        return {}
    return {code: {joint: motor(code, joint) for joint in joints} for code in HARDWARE_TYPES}
