"""Keeps Fast DDS's shared memory out of the control loop.

Opening another process's shared-memory port can sleep for a third of a second, and a process that dies or freezes may
hold a port's lock. Either blocks every publisher of this process, so its robot would be damped, or left stiff.
"""

from collections.abc import MutableMapping
from pathlib import Path

from bfm_ros.errors import ConfigError
from bfm_ros.files import share_dir

RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
HUMBLE_LOCALHOST = "ROS_LOCALHOST_ONLY"  # all that Humble has in its place
PROFILE_VARIABLES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")  # the new name and the old
_USERS_OWN = (*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS", "ROS_DISCOVERY_SERVER")


def avoid_shared_memory(environment: MutableMapping[str, str], middleware: str) -> None:
    """Chooses UDP alone, unless the user has configured Fast DDS. Call it once rclpy has named the middleware."""
    if "fastrtps" not in middleware or any(environment.get(name) for name in _USERS_OWN):
        return
    environment["FASTDDS_BUILTIN_TRANSPORTS"] = "UDPv4"
    local = environment.get(RANGE) == "LOCALHOST" and not environment.get("ROS_STATIC_PEERS")
    if not (local or environment.get(HUMBLE_LOCALHOST) == "1"):
        return

    # For either, ROS adds shared memory whatever it is told. The profile is its other settings, without that.
    profile = share_dir() / "config" / "fastdds_localhost.xml"
    if not profile.is_file():  # without it, discovery would reach the whole network
        raise ConfigError(f"{profile} is missing; reinstall the package")
    environment[RANGE] = "SYSTEM_DEFAULT"
    environment.pop(HUMBLE_LOCALHOST, None)
    environment["SKIP_DEFAULT_XML_FILE"] = "1"
    is_version_3 = "/libfastdds" in Path("/proc/self/maps").read_text()  # which warns of the old name
    for name in PROFILE_VARIABLES[:1] if is_version_3 else PROFILE_VARIABLES:
        environment[name] = str(profile)
