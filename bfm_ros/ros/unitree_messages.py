"""Unitree's message types, which are not part of ROS."""

from bfm_ros.errors import ConfigError

try:
    from unitree_api.msg import Request, Response
    from unitree_hg.msg import LowCmd, LowState
except ImportError as error:
    raise ConfigError(
        f"{error}. Build and source unitree_hg and unitree_api, from Unitree's unitree_ros2 or with unitree/build.py"
    ) from error

__all__ = ["LowCmd", "LowState", "Request", "Response"]
