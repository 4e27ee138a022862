"""What the nodes set before ROS starts."""

from pathlib import Path

import pytest

from bfm_ros import ConfigError
from bfm_ros.ros.isolation import isolate
from bfm_ros.ros.transport import avoid_shared_memory


def test_the_standin_is_kept_on_loopback_and_off_domain_0():
    environment = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "CYCLONEDDS_URI": "robot.xml", "ROS_STATIC_PEERS": "x"}
    isolate(environment)
    assert environment == {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_DOMAIN_ID": "42"}
    for domain in ("0", "00", "zero"):
        with pytest.raises(ConfigError, match="a real G1 listens on 0"):
            isolate({"ROS_DOMAIN_ID": domain})


def test_without_shared_memory_discovery_still_stays_on_this_host():
    environment = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
    avoid_shared_memory(environment, "rmw_fastrtps_cpp")
    assert "<address>127.0.0.1</address>" in Path(environment["FASTDDS_DEFAULT_PROFILES_FILE"]).read_text()


@pytest.mark.parametrize(
    ("environment", "middleware"),
    [({"FASTDDS_DEFAULT_PROFILES_FILE": "mine.xml"}, "rmw_fastrtps_cpp"), ({}, "rmw_cyclonedds_cpp")],
)
def test_the_users_own_transport_is_left_alone(environment, middleware):
    changed = dict(environment)
    avoid_shared_memory(changed, middleware)
    assert changed == environment
