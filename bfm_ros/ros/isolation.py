"""Keeps a stand-in robot, and the nodes that drive it, out of earshot of a real G1."""

from collections.abc import MutableMapping

from bfm_ros.errors import ConfigError
from bfm_ros.ros.transport import PROFILE_VARIABLES

DEFAULT_DOMAIN = "42"
_WIDENING = (
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "CYCLONEDDS_URI",
    *PROFILE_VARIABLES,
)


def isolate(environment: MutableMapping[str, str]) -> None:
    """Forces loopback and a domain other than 0. Call it before ROS starts."""
    domain = environment["ROS_DOMAIN_ID"] = environment.get("ROS_DOMAIN_ID") or DEFAULT_DOMAIN
    if not (domain.isascii() and domain.isdigit() and int(domain) > 0):
        raise ConfigError(f"the stand-in cannot use the ROS domain '{domain}': a real G1 listens on 0; choose 1 to 101")
    for name in _WIDENING:
        environment.pop(name, None)
    environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if environment.get("ROS_DISTRO") == "humble":
        environment["ROS_LOCALHOST_ONLY"] = "1"
