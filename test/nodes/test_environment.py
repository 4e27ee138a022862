"""What the nodes set before ROS starts."""

from pathlib import Path

import pytest

from bfm_ros import ConfigError
from bfm_ros.ros.isolation import apply_discovery, default_to_this_host, isolate
from bfm_ros.ros.transport import RANGE, avoid_shared_memory

JAZZY = {"ROS_DISTRO": "jazzy", RANGE: "SUBNET"}  # as each one's setup.bash leaves them
HUMBLE = {"ROS_DISTRO": "humble", "ROS_LOCALHOST_ONLY": "0"}


@pytest.mark.parametrize(
    ("environment", "reach"),
    [
        ({}, "LOCALHOST"),
        (JAZZY, "LOCALHOST"),
        (JAZZY | {"ROS_STATIC_PEERS": "robot", "CYCLONEDDS_URI": "lab.xml"}, "LOCALHOST"),
        (HUMBLE, "LOCALHOST"),
        (HUMBLE | {RANGE: "LOCALHOST"}, "LOCALHOST"),
        ({RANGE: "SUBNET"}, "SUBNET"),
        (HUMBLE | {RANGE: "SUBNET"}, "SUBNET"),
        (JAZZY | {"BFM_DISCOVERY": "subnet"}, "SUBNET"),
        (JAZZY | {"G1_INTERFACE": "eth0"}, "SUBNET"),
    ],
)
def test_a_command_leaves_this_host_only_if_the_user_chose_that(environment, reach):
    environment = dict(environment)
    default_to_this_host(environment)
    assert environment[RANGE] == reach
    assert not environment.keys() & {"ROS_STATIC_PEERS", "CYCLONEDDS_URI"}
    if environment.get("ROS_DISTRO") == "humble":
        assert environment["ROS_LOCALHOST_ONLY"] == str(int(reach == "LOCALHOST"))


def test_a_misspelt_reach_is_refused():
    with pytest.raises(ConfigError, match="LOCALHOST or SUBNET, not 'local'"):
        apply_discovery({"BFM_DISCOVERY": "local"})


def test_the_standin_is_kept_on_loopback_and_off_domain_0():
    environment = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "CYCLONEDDS_URI": "robot.xml", "ROS_STATIC_PEERS": "x"}
    isolate(environment)
    assert environment == {RANGE: "LOCALHOST", "BFM_DISCOVERY": "LOCALHOST", "ROS_DOMAIN_ID": "42"}
    for domain in ("0", "00", "zero"):
        with pytest.raises(ConfigError, match="a real G1 listens on 0"):
            isolate({"ROS_DOMAIN_ID": domain})


@pytest.mark.parametrize("sourced", [{}, JAZZY, HUMBLE])
def test_without_shared_memory_discovery_still_stays_on_this_host(sourced):
    environment = sourced | {"BFM_DISCOVERY": "LOCALHOST"}
    apply_discovery(environment)
    avoid_shared_memory(environment, "rmw_fastrtps_cpp")
    assert "ROS_LOCALHOST_ONLY" not in environment  # it would bring shared memory back
    assert "<address>127.0.0.1</address>" in Path(environment["FASTDDS_DEFAULT_PROFILES_FILE"]).read_text()


@pytest.mark.parametrize(
    ("environment", "middleware"),
    [({"FASTDDS_DEFAULT_PROFILES_FILE": "mine.xml"}, "rmw_fastrtps_cpp"), ({}, "rmw_cyclonedds_cpp")],
)
def test_the_users_own_transport_is_left_alone(environment, middleware):
    changed = dict(environment)
    avoid_shared_memory(changed, middleware)
    assert changed == environment
