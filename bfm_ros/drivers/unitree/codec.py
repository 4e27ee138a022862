"""Unitree's low-level messages as NumPy records, with their CRC and their DDS encoding.

rclpy would build a Python object for each motor, 500 times a second. The nodes take and send raw bytes instead.
"""

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import ControlError

BUTTONS = ("R1", "L1", "Start", "Select", "R2", "L2", "F1", "F2", "A", "B", "X", "Y", "Up", "Right", "Down", "Left")

STATE_TOPIC = "/lowstate"
COMMAND_TOPIC = "/lowcmd"
REQUEST_TOPIC = "/api/motion_switcher/request"
RESPONSE_TOPIC = "/api/motion_switcher/response"

# The motion switcher's calls, and the codes of its failures.
CHECK_MODE = 1001
RELEASE_MODE = 1003
SWITCHER_ERRORS = {7002: "it is busy", 7008: "the release failed"}

F32 = "<f4"
U32 = "<u4"

_CDR_HEADER = b"\x00\x01\x00\x00"  # plain CDR, little-endian
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def crc(image: bytes) -> int:
    """CRC-32/MPEG-2 over little-endian words, by way of zlib's reflected CRC."""
    reflected = zlib.crc32(np.frombuffer(image, "<u4").byteswap().tobytes().translate(_REVERSED_BITS))
    return int(f"{reflected ^ 0xFFFFFFFF:032b}"[::-1], 2)


def struct(**fields: Any) -> np.dtype:
    """A C struct, with the compiler's padding."""
    return np.dtype(list(fields.items()), align=True)


def _leaves(dtype: np.dtype, offset: int = 0) -> Iterator[tuple[int, int]]:
    """The offset and size of each number in a struct."""
    if dtype.shape:
        for index in range(dtype.shape[0]):
            yield from _leaves(dtype.base, offset + index * dtype.base.itemsize)
    elif dtype.fields:
        for field, start, *_ in dtype.fields.values():
            yield from _leaves(field, offset + start)
    else:
        yield offset, dtype.itemsize


class Codec:
    """Between a message on the wire and its C struct, which the CRC covers. They differ in padding alone."""

    def __init__(self, package: str, dtype: np.dtype) -> None:
        self.package = package  # of ROS, that has the message
        self.dtype = dtype
        self._size = 0  # bytes on the wire, without the header
        in_struct: list[int] = []  # where each byte of each number is
        on_wire: list[int] = []
        for offset, size in _leaves(dtype):
            self._size += -self._size % size + size
            in_struct += range(offset, offset + size)
            on_wire += range(self._size - size, self._size)
        self._in_struct = np.array(in_struct)
        self._on_wire = np.array(on_wire)

    def new(self) -> Array:
        """A message of zeros."""
        return np.zeros((), self.dtype)

    def encode(self, message: Array) -> bytes:
        """The bytes that DDS carries. It also sets the message's CRC."""
        image = message.reshape(1).view(np.uint8)
        wire = np.zeros(self._size, np.uint8)
        message["crc"] = crc(image[:-4].tobytes())
        wire[self._on_wire] = image[self._in_struct]
        return _CDR_HEADER + wire.tobytes()

    def decode(self, raw: bytes) -> Array:
        """The message in the bytes that DDS carried. Raises `ControlError` if they are damaged."""
        if raw[:2] != _CDR_HEADER[:2] or not 0 <= len(raw) - 4 - self._size < 8:
            raise ControlError(f"has {len(raw)} bytes, and is not the {self.package} message that it should be")
        image = np.zeros(self.dtype.itemsize, np.uint8)
        image[self._in_struct] = np.frombuffer(raw, np.uint8, offset=4)[self._on_wire]
        message = image.view(self.dtype).reshape(())
        if message["crc"] != crc(image[:-4].tobytes()):
            missing = "has no CRC, as from unitree_mujoco's Python simulator; use its C++ one"
            raise ControlError("has a bad CRC" if message["crc"] else missing)
        return message


def remote_buttons(state: Array) -> set[str]:
    """Those of `BUTTONS` that a LowState has down."""
    bits = int.from_bytes(state["wireless_remote"].tobytes()[2:4], "little")
    return {name for bit, name in enumerate(BUTTONS) if bits >> bit & 1}
