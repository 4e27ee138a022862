"""Turns a robot's MJCF into a world that can be simulated: servos, a floor and the bundle's time step."""

import math
from pathlib import Path

import mujoco

from bfm_ros.errors import ConfigError
from bfm_ros.robot.spec import Joint, RobotSpec

_SKY = (0.72, 0.8, 0.9)


def build_scene(robot: RobotSpec, mjcf: Path, other: Path | None = None) -> mujoco.MjSpec:
    """The model in `mjcf`, with one position servo for each of the robot's joints, in the robot's order.

    The file `other` takes its place if it has the robot's joints. If it has only free joints, or none, it is put
    around the robot.
    Raises `ConfigError` for a file that does not load, or is of another robot.
    """
    scene = _load(other or mjcf)
    present = {joint.name for joint in scene.joints}
    if other and all(joint.type == mujoco.mjtJoint.mjJNT_FREE for joint in scene.joints):
        surroundings = scene
        scene = _load(mjcf)
        scene.attach(surroundings, prefix="scene/", frame=scene.worldbody.add_frame())
    elif missing := [name for name in robot.joint_names if name not in present]:
        raise ConfigError(f"{other or mjcf} lacks these joints: {', '.join(missing)}")

    scene.option.timestep = robot.timestep
    scene.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    for element in [*scene.keys, *scene.actuators]:
        scene.delete(element)
    for joint in robot.joints:
        _add_servo(scene, joint)
    if not any(geom.type == mujoco.mjtGeom.mjGEOM_PLANE for geom in scene.geoms):
        _add_floor(scene)
    return scene


def _load(mjcf: Path) -> mujoco.MjSpec:
    try:
        scene = mujoco.MjSpec.from_file(str(mjcf))
        scene.compile()
    except ValueError as error:
        raise ConfigError(f"cannot load the MuJoCo model {mjcf}: {error}") from error
    return scene


def _add_servo(scene: mujoco.MjSpec, joint: Joint) -> None:
    hinge = scene.joint(joint.name)
    hinge.armature = hinge.armature or joint.armature
    servo = scene.add_actuator(name=joint.name, target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    servo.set_to_position(kp=joint.kp, kv=joint.kd)
    servo.ctrllimited = mujoco.mjtLimited.mjLIMITED_FALSE
    servo.forcelimited = mujoco.mjtLimited.mjLIMITED_TRUE
    servo.forcerange = (-joint.effort_limit, joint.effort_limit)


def _add_floor(scene: mujoco.MjSpec) -> None:
    scene.add_texture(
        name="bfm_floor",
        type=mujoco.mjtTexture.mjTEXTURE_2D,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_CHECKER,
        rgb1=(0.58, 0.66, 0.76),
        rgb2=(0.66, 0.73, 0.82),
        width=64,
        height=64,
    )
    scene.add_texture(
        type=mujoco.mjtTexture.mjTEXTURE_SKYBOX,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_FLAT,
        rgb1=_SKY,
        rgb2=_SKY,
        width=4,
        height=24,
    )
    material = scene.add_material(name="bfm_floor", texrepeat=(2, 2), texuniform=True)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "bfm_floor"
    floor = scene.worldbody.add_geom(name="floor", type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))
    floor.material = "bfm_floor"
    # It inherits the model's defaults, which may be a limb's shape, or turn collisions off.
    floor.fromto[0] = math.nan  # MuJoCo's mark for none
    floor.contype |= 1
    floor.conaffinity |= 1
