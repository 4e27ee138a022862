"""The G1 as BFM-Zero knows it: its gains, action scales and link frames, none of which a checkpoint records."""

from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from bfm_ros.g1.motors import JOINTS
from bfm_ros.model.bundle import Bundle
from bfm_ros.robot.spec import Guards, Joint, RobotSpec

HARDWARE_TYPES = (11, 15)  # those with both the 22.5:1 hip-pitch gear and 29 free joints


class _Servo(NamedTuple):
    kp: float  # N m/rad
    kd: float  # N m s/rad
    effort: float  # N m
    scale: float  # rad for each unit of last_action
    armature: float  # kg m^2
    speed: float  # rad/s


_HIP = _Servo(kp=99.0984, kd=6.3088, effort=88, scale=0.22200157, armature=0.025101925, speed=32)
_YAW = _Servo(kp=40.1792, kd=2.5579, effort=88, scale=0.54754699, armature=0.01017752, speed=32)
_ANKLE = _Servo(kp=28.5012, kd=1.8145, effort=50, scale=0.43857802, armature=0.00721945, speed=37)
_ARM = _Servo(kp=14.2506, kd=0.9072, effort=25, scale=0.43857802, armature=0.003609725, speed=37)
_WRIST = _Servo(kp=16.77833, kd=1.0681, effort=5, scale=0.07450086, armature=0.00425, speed=22)
_STRONG_HIP = _HIP._replace(effort=139, scale=0.35066156)

# By a joint's name, with or without its side.
_DEPLOY = {
    **dict.fromkeys(["hip_pitch", "hip_roll"], _HIP),
    **dict.fromkeys(["hip_yaw", "waist_yaw"], _YAW),
    "knee": _STRONG_HIP._replace(speed=20),
    **dict.fromkeys(["ankle_pitch", "ankle_roll", "waist_roll", "waist_pitch"], _ANKLE),
    **dict.fromkeys(["shoulder_pitch", "shoulder_roll", "shoulder_yaw", "elbow", "wrist_roll"], _ARM),
    **dict.fromkeys(["wrist_pitch", "wrist_yaw"], _WRIST),
    "left_wrist_yaw": _WRIST._replace(scale=0.07466888),
}
_TRAINING = _DEPLOY | {
    **dict.fromkeys(["hip_pitch", "hip_roll"], _STRONG_HIP),
    "waist_yaw": _YAW._replace(kp=300, kd=5, scale=0.07333333),
    **dict.fromkeys(["waist_roll", "waist_pitch"], _ANKLE._replace(kp=300, kd=5, scale=0.04166667)),
    "left_wrist_yaw": _WRIST,
}
_DEFAULT_POSE = {"hip_pitch": -0.1, "knee": 0.3, "ankle_pitch": -0.2}  # rad; any other joint is at 0
_HEIGHTS = {  # m, of these links' frames in their parents', which differ between G1 revisions
    "waist_roll_link": 0.035,
    "torso_link": 0.019,
    "left_shoulder_pitch_link": 0.23778,
    "right_shoulder_pitch_link": 0.23778,
}


def action_scales(training: bool) -> list[float]:
    """For each joint, the rad by which its target moves for a unit of `last_action`."""
    return [_servo(name, training).scale for name in JOINTS]


def describe_robot(training: bool) -> RobotSpec:
    """The model sits, lies down and gets up, so tilt and height are not guarded. Nor are its steps limited."""
    g1 = Bundle().robot
    return RobotSpec(
        **g1.model_dump(exclude={"joints", "hardware_types", "guards", "extended_quantities"}),
        joints=tuple(_joint(joint, _servo(joint.name, training)) for joint in g1.joints),
        hardware_types=HARDWARE_TYPES,
        guards=Guards(max_tilt=None, fall_height=None),
        extended_quantities=True,
    )


def write_mjcf(path: Path) -> Path:
    """Our G1 with upstream's link frames, leaving the torque limits and armature to the manifest."""
    tree = ElementTree.parse(Bundle().mjcf)
    for body in tree.iter("body"):
        if height := _HEIGHTS.get(body.attrib["name"]):
            body.set("pos", " ".join([*body.get("pos", "0 0 0").split()[:2], str(height)]))
    for joint in tree.iter("joint"):
        joint.attrib.pop("actuatorfrcrange", None)
        joint.attrib.pop("armature", None)
    tree.write(path)
    return path


def _kind(name: str) -> str:
    return name.removesuffix("_joint").removeprefix("left_").removeprefix("right_")


def _servo(name: str, training: bool) -> _Servo:
    table = _TRAINING if training else _DEPLOY
    return table.get(name.removesuffix("_joint"), table[_kind(name)])


def _joint(ours: Joint, servo: _Servo) -> Joint:
    lower = round(ours.lower, 4)  # as upstream has them
    upper = round(ours.upper, 4)
    return Joint(
        name=ours.name,
        lower=lower,
        upper=upper,
        default=_DEFAULT_POSE.get(_kind(ours.name), 0.0),
        kp=servo.kp,
        kd=servo.kd,
        effort_limit=servo.effort,
        armature=servo.armature,
        max_speed=2 * servo.speed,  # meeting the floor drives a joint past its motor's own speed
        max_step=upper - lower,
    )
