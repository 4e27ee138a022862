"""The Unitree G1 as the default model sees it: gains, default pose, parts and guards."""

from pathlib import Path
from typing import NamedTuple

import mujoco

from bfm_ros.g1.motors import HARDWARE_TYPES, joint_kind, motor, motors_by_type
from bfm_ros.robot.spec import Guards, Joint, Palm, Parts, Point, RobotSpec

MJCF = Path(__file__).with_name("g1.xml")
CONTROL_RATE = 50.0  # Hz
DT = 1 / CONTROL_RATE  # s
SIMULATED_TYPE = 5  # the hardware type whose motors the MJCF has

# Unitree's motor order: both legs, the waist, both arms.
LEGS = slice(0, 12)
UPPER = slice(12, 29)
ARMS = slice(15, 29)


class _Servo(NamedTuple):
    default: float  # rad, on the left side
    kp: float  # N m/rad
    kd: float  # N m s/rad
    max_step: float  # rad that a target may move in one tick


_SERVOS = {
    "hip_pitch": _Servo(-0.2, 100, 5, 0.5),
    "hip_roll": _Servo(0, 100, 5, 0.5),
    "hip_yaw": _Servo(0, 60, 3, 0.5),
    "knee": _Servo(0.42, 150, 6, 0.5),
    "ankle_pitch": _Servo(-0.22, 40, 2, 0.5),
    "ankle_roll": _Servo(0, 40, 2, 0.5),
    "waist_yaw": _Servo(0, 200, 8, 0.1),
    "waist_roll": _Servo(0, 200, 8, 0.1),
    "waist_pitch": _Servo(0, 200, 8, 0.1),
    "shoulder_pitch": _Servo(0.1, 40, 2.5, 0.1),
    "shoulder_roll": _Servo(0.25, 40, 2.5, 0.1),
    "shoulder_yaw": _Servo(0, 40, 2, 0.1),
    "elbow": _Servo(1.0, 40, 2, 0.1),
    "wrist_roll": _Servo(0, 20, 1, 0.1),
    "wrist_pitch": _Servo(0, 20, 1, 0.1),
    "wrist_yaw": _Servo(0, 20, 1, 0.1),
}


def mirror_sign(name: str) -> float:
    """How an angle changes in a left-right mirror: pitch keeps its sign, roll and yaw flip."""
    return -1.0 if "roll" in name or "yaw" in name else 1.0


def _joint(model: mujoco.MjModel, index: int) -> Joint:
    hinge = model.joint(index)
    servo = _SERVOS[joint_kind(hinge.name)]
    simulated = motor(SIMULATED_TYPE, hinge.name)
    sign = mirror_sign(hinge.name) if hinge.name.startswith("right_") else 1.0
    return Joint(
        name=hinge.name,
        lower=hinge.range[0],
        upper=hinge.range[1],
        default=sign * servo.default + 0.0,  # the sum turns -0.0 into 0.0
        kp=servo.kp,
        kd=servo.kd,
        effort_limit=simulated.effort_limit,
        armature=simulated.armature,
        max_speed=min(motor(hardware_type, hinge.name).max_speed for hardware_type in HARDWARE_TYPES),
        max_step=servo.max_step,
    )


def _parts(model: mujoco.MjModel, names: list[str]) -> Parts:
    def limbs(joints: slice) -> tuple[tuple[str, ...], ...]:
        return tuple(tuple(name for name in names[joints] if name.startswith(side)) for side in ("left", "right"))

    def palm(link: str, inward: float) -> Palm:
        return Palm(link=link, offset=model.body(link).ipos, facing=(0, inward, 0), pointing=(1, 0, 0))

    return Parts(
        size=0.78,
        legs=limbs(LEGS),
        arms=limbs(ARMS),
        waist=tuple(names[LEGS.stop : ARMS.start]),
        feet={"left_foot": Point(link="left_ankle_roll_link"), "right_foot": Point(link="right_ankle_roll_link")},
        palms={"left_palm": palm("left_wrist_yaw_link", -1), "right_palm": palm("right_wrist_yaw_link", 1)},
        head=Point(link="torso_link", offset=(0.008, 0, 0.41)),
    )


def _robot() -> RobotSpec:
    model = mujoco.MjModel.from_xml_path(str(MJCF))
    names = [model.joint(index).name for index in range(1, model.njnt)]
    return RobotSpec(
        name="Unitree G1 (29 joints)",
        mjcf="robot.xml",
        timestep=0.005,
        joints=tuple(_joint(model, index) for index in range(1, model.njnt)),
        heading_axis=(1, 0, 0),
        up_axis=(0, 0, 1),
        feet=("left_ankle_roll_link", "right_ankle_roll_link"),
        link_aliases={
            "left_hand": "left_wrist_yaw_link",
            "right_hand": "right_wrist_yaw_link",
            "left_elbow": "left_elbow_link",
            "right_elbow": "right_elbow_link",
            "left_knee": "left_knee_link",
            "right_knee": "right_knee_link",
            "left_foot": "left_ankle_roll_link",
            "right_foot": "right_ankle_roll_link",
            "torso": "torso_link",
        },
        hardware_types=HARDWARE_TYPES,
        guards=Guards(max_tilt=1.0, fall_height=0.3),
        parts=_parts(model, names),
        motors=motors_by_type(names),
    )


G1 = _robot()
