"""A parameter file's section is applied or refused, and never ignored."""

import pytest

from bfm_ros import ConfigError
from bfm_ros.files import share_dir
from bfm_ros.ros.parameters import PolicyParameters
from bfm_ros.ros.sections import check_sections

RAMP = "{ros__parameters: {ramp_time: 5.0}}"


def check(folder, text, node):
    path = folder / "params.yaml"
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    check_sections(path, node, PolicyParameters.model_fields)


@pytest.mark.parametrize(
    ("text", "node"),
    [
        (f"policy_node: {RAMP}", "/policy_node"),
        (f"/**: {RAMP}", "/a/policy_node"),
        (f"/**/policy_node: {RAMP}", "/policy_node"),
        (f"/**/policy_node: {RAMP}", "/a/b/policy_node"),
        (f"/*/policy_node: {RAMP}", "/a/policy_node"),
        (f"a:\n  policy_node: {RAMP}", "/a/policy_node"),
        (f"/a/policy_node: {RAMP}\n/b/policy_node: {RAMP}", "/a/policy_node"),
        ("controller_server: {ros__parameters: {model: diff}}", "/a/policy_node"),
        ((share_dir() / "config" / "params.yaml").read_text(), "/a/policy_node"),
    ],
)
def test_sections_that_apply_or_are_others_pass(tmp_path, text, node):
    check(tmp_path, text, node)


@pytest.mark.parametrize(
    ("text", "node", "reason"),
    [
        (f"policy_node: {RAMP}", "/a/policy_node", "'policy_node' does not apply to /a/policy_node; name it '/"),
        (f"/**/policy_node: {RAMP}\npolicy_node: {RAMP}", "/a/policy_node", "'policy_node' does not apply"),
        (f"/a/policy_node: {RAMP}", "/policy_node", "'a/policy_node' does not apply"),
        (f"/*/policy_node: {RAMP}", "/a/b/policy_node", "does not apply"),
        (f"/**/polcy_node: {RAMP}", "/policy_node", "no node is called 'polcy_node'"),
        ("policy_node: {ros__parameters: {command_timeout: 0.05}}", "/policy_node", "'command_timeout' is not policy"),
    ],
)
def test_a_section_that_would_be_ignored_is_refused(tmp_path, text, node, reason):
    with pytest.raises(ConfigError, match=reason):
        check(tmp_path, text, node)
