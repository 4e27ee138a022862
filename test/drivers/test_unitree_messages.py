"""The G1's and the Go2's messages."""

import json

import numpy as np
import pytest

from bfm_ros.drivers.unitree import go2
from bfm_ros.drivers.unitree.codec import crc, remote_buttons
from bfm_ros.drivers.unitree.g1 import LOW_CMD, LOW_STATE
from bfm_ros.errors import ControlError

CODECS = [(LOW_CMD, "LowCmd"), (LOW_STATE, "LowState"), (go2.LOW_CMD, "LowCmd"), (go2.LOW_STATE, "LowState")]


def fill(record, fields):
    for name in record.dtype.names:
        if isinstance(fields[name], dict):
            fill(record[name], fields[name])
        else:
            record[name] = fields[name]
    return record


def randomised(codec, seed):
    def fields(record):
        return {
            n: fields(record[n]) if record[n].dtype.names else rng.integers(0, 250, record[n].shape)
            for n in record.dtype.names
        }

    rng = np.random.default_rng(seed)
    return fill(codec.new(), fields(codec.new()))


def test_layouts_and_crcs_match_unitrees_sdk(shared):
    golden = json.loads((shared / "formats" / "unitree_crc.json").read_text())
    for codec, case in [*((LOW_CMD, case) for case in golden["low_cmd"]), (LOW_STATE, golden["low_state"])]:
        message = fill(codec.new(), case | {"crc": 0})
        codec.encode(message)
        assert message.reshape(1).view(np.uint8)[:-4].tobytes().hex() == case["covered_bytes_hex"]
        assert message["crc"] == case["crc"]
    assert remote_buttons(message) == {"Start", "A"}


def test_the_go2s_structs_have_the_sizes_and_offsets_of_unitrees_sdk():
    command, state = go2.LOW_CMD.dtype, go2.LOW_STATE.dtype
    assert (command.itemsize, state.itemsize) == (812, 1180)
    assert [command.fields[name][1] for name in ("motor_cmd", "wireless_remote", "reserve")] == [24, 748, 804]
    assert [state.fields[name][1] for name in ("motor_state", "tick", "power_v")] == [80, 1100, 1156]


def test_the_crc_follows_its_definition():
    image, register = np.random.default_rng(0).bytes(64), 0xFFFFFFFF
    for word in np.frombuffer(image, "<u4").tolist():
        register ^= word
        for _ in range(32):
            register = (register << 1 ^ 0x04C11DB7 * (register >> 31)) & 0xFFFFFFFF
    assert crc(image) == register
    assert crc(bytes(1000)) == 0xFE172F9F


@pytest.mark.parametrize("codec", [codec for codec, _ in CODECS])
def test_a_message_survives_the_wire_and_damage_is_caught(codec):
    message = randomised(codec, 0)
    raw = codec.encode(message)
    assert codec.decode(raw) == message
    with pytest.raises(ControlError, match="bad CRC"):
        codec.decode(raw[:41] + bytes([raw[41] ^ 1]) + raw[42:])
    with pytest.raises(ControlError, match=f"not the {codec.package} message"):
        codec.decode(raw[:500])


@pytest.mark.parametrize(("codec", "name"), CODECS)
def test_the_encoding_is_rclpys(codec, name):
    kind = getattr(pytest.importorskip(f"{codec.package}.msg", reason="Unitree's messages are not built"), name)
    from rclpy.serialization import deserialize_message, serialize_message

    def check(theirs, ours):
        assert list(theirs.get_fields_and_field_types()) == list(ours.dtype.names)
        for field in ours.dtype.names:
            if not ours[field].dtype.names:
                np.testing.assert_array_equal(getattr(theirs, field), ours[field])
                continue
            for pair in zip(np.atleast_1d(getattr(theirs, field)), np.atleast_1d(ours[field]), strict=True):
                check(*pair)

    message = randomised(codec, 1)
    theirs = deserialize_message(codec.encode(message), kind)
    check(theirs, message)
    assert codec.decode(serialize_message(theirs)) == message
