"""Unitree's own model of the G1, for drawing."""

import importlib.util
from pathlib import Path

from bfm_ros.errors import ConfigError
from bfm_ros.g1.motors import JOINTS
from bfm_ros.robot.spec import RobotSpec


def find_meshes(robot: RobotSpec) -> Path | None:
    """Its MJCF, if `robot` is a G1 and `mujoco-menagerie` is installed. Raises `ConfigError` if that cannot get it."""
    if robot.joint_names != JOINTS or not importlib.util.find_spec("mujoco_menagerie"):
        return None
    import mujoco_menagerie

    try:
        return mujoco_menagerie.get("unitree_g1").xml("g1")
    except mujoco_menagerie.MenagerieError as error:
        raise ConfigError(str(error)) from error
