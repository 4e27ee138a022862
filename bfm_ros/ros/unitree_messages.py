"""Unitree's message types, which are not part of ROS."""

from importlib import import_module
from typing import Any, NamedTuple

from bfm_ros.errors import ConfigError


class MessageTypes(NamedTuple):
    """One robot's."""

    low_cmd: Any
    low_state: Any
    request: Any
    response: Any


def message_types(package: str) -> MessageTypes:
    """With the low-level ones from `package`. Raises `ConfigError` if it or `unitree_api` has not been built."""
    try:
        low, api = (import_module(f"{name}.msg") for name in (package, "unitree_api"))
    except ImportError as error:
        raise ConfigError(
            f"{error}. Build and source {package} and unitree_api, from Unitree's unitree_ros2 or with unitree/build.py"
        ) from error
    return MessageTypes(low.LowCmd, low.LowState, api.Request, api.Response)
