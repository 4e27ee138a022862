"""Sharing a robot with Nav2, which listens on `goal_pose` too."""

from typing import Any

from bfm_ros.ros.base import BfmNode, endpoint_name

_NAVIGATOR = "bt_navigator"
_NAVIGATOR_STATUS = "navigate_to_pose/_action/status"  # by which it is known under any other name


def why_left_to_nav2(node: BfmNode[Any], topic: str) -> str:
    """A refusal if Nav2 listens on the topic, and else "". It plans around obstacles, where a place walks straight."""
    servers = set(map(endpoint_name, node.publishers_of(_NAVIGATOR_STATUS)))
    for listener in node.get_subscriptions_info_by_topic(node.resolve_topic_name(topic)):
        name = endpoint_name(listener)
        if listener.node_name == _NAVIGATOR or name in servers:
            return f"Nav2's {name} takes {topic}, and drives through cmd_vel; to walk straight, use bfm/prompt"
    return ""
