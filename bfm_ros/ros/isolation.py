"""Keeps simulators, and the commands that are meant for them, out of earshot of real robots. Use it before ROS starts.

ROS's own setting cannot say what the user wants: from Jazzy on, `setup.bash` sets the discovery range to SUBNET if it
is unset, and Humble does not read it. So `BFM_DISCOVERY` says it, and these functions translate that for each release.
"""

from collections.abc import Mapping, MutableMapping

from bfm_ros.errors import ConfigError
from bfm_ros.ros.transport import HUMBLE_LOCALHOST, PROFILE_VARIABLES, RANGE

DISCOVERY = "BFM_DISCOVERY"
DEFAULT_DOMAIN = "42"  # of the stand-in robot

_RANGES = ("LOCALHOST", "SUBNET", "SYSTEM_DEFAULT", "OFF")
_WIDENING = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "CYCLONEDDS_URI", *PROFILE_VARIABLES)


def apply_discovery(environment: MutableMapping[str, str]) -> None:
    """Sets ROS's variables as `BFM_DISCOVERY` says, if it is set. Raises `ConfigError` for an unknown value."""
    wanted = environment.get(DISCOVERY, "").strip().upper()
    if not wanted:
        return
    if wanted not in _RANGES:
        raise ConfigError(f"discovery must be LOCALHOST or SUBNET, not '{environment[DISCOVERY]}'")
    if wanted == "LOCALHOST":
        for name in _WIDENING:
            environment.pop(name, None)
    environment[RANGE] = wanted
    if _is_humble(environment):
        environment[HUMBLE_LOCALHOST] = "1" if wanted in ("LOCALHOST", "OFF") else "0"


def default_to_this_host(environment: MutableMapping[str, str]) -> None:
    """Keeps this process on this host, unless the user has chosen how far it reaches."""
    if not environment.get(DISCOVERY) and not _chose_range(environment):
        environment[DISCOVERY] = "LOCALHOST"
    apply_discovery(environment)


def confine(environment: MutableMapping[str, str]) -> None:
    """Keeps this process on this host, whatever the user has chosen."""
    environment[DISCOVERY] = "LOCALHOST"
    apply_discovery(environment)


def isolate(environment: MutableMapping[str, str]) -> None:
    """As `confine`, in a domain other than 0, where a real G1 listens. Raises `ConfigError` for that one."""
    domain = environment["ROS_DOMAIN_ID"] = environment.get("ROS_DOMAIN_ID") or DEFAULT_DOMAIN
    if not (domain.isascii() and domain.isdigit() and int(domain) > 0):
        raise ConfigError(f"the stand-in cannot use the ROS domain '{domain}': a real G1 listens on 0; choose 1 to 101")
    confine(environment)


def describe_reach(environment: Mapping[str, str]) -> str:
    """How far this process looks for nodes, and how to change that, for a message about nodes that were not found."""
    if environment.get(DISCOVERY, "").strip().upper() == "LOCALHOST":
        return f"only this host was searched; for others, export {DISCOVERY}=SUBNET"
    return f"{RANGE} is {environment.get(RANGE, 'SUBNET')}"


def _chose_range(environment: Mapping[str, str]) -> bool:
    """Whether ROS's discovery range is the user's own choice."""
    chosen = environment.get(RANGE)
    if _is_humble(environment):
        return bool(chosen) and chosen != "LOCALHOST"  # which Humble would ignore
    if chosen == "SUBNET" and environment.get("ROS_DISTRO"):  # as setup.bash leaves it
        return bool(environment.get("G1_INTERFACE"))  # which a terminal that is set up for a real robot has
    return bool(chosen)


def _is_humble(environment: Mapping[str, str]) -> bool:
    return environment.get("ROS_DISTRO") == "humble"
