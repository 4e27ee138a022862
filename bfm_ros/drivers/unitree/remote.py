"""Unitree's remote control, whose state is part of each LowState."""

import math

from bfm_ros.arrays import Array
from bfm_ros.control.faults import Fault, Severity, Source
from bfm_ros.drivers.unitree.codec import remote_buttons

REMOTE_TIMEOUT = 3.0  # s of all-zero bytes, which Unitree's SDK takes as a lost remote
EMERGENCY_STOPS = ({"Select"}, {"L2", "B"})  # that of Unitree's examples, and that of its manual
STOP = "X"
REQUESTS = {"Start": "arm", "A": "start"}  # each only when pressed alone, because Unitree's modes are chords

_PRESSED = Fault(Source.EMERGENCY_STOP, Severity.DAMP, "the remote's emergency stop is pressed", "let go of it")
_LOST = Fault(
    Source.REMOTE,
    Severity.CANCEL,
    "the remote is off or out of range, so its emergency stop does not work",
    "switch it on, or set require_remote to false",
)


class Remote:
    """Times are in seconds. If it is not `required`, its absence is no fault."""

    def __init__(self, required: bool) -> None:
        self._required = required
        self._held: set[str] | None = None  # unknown until the remote is heard, and again while it is not
        self._heard = -math.inf

    def update(self, state: Array, now: float) -> list[str]:
        """The services that new presses ask for. A button that is down when the remote is first heard has none."""
        before = self._held
        if not any(state["wireless_remote"].tobytes()):
            self._held = None
            return []
        self._heard = now
        self._held = held = remote_buttons(state)
        if before is None or held == before:
            return []
        if STOP in held - before:
            return ["stop"]
        return [request for button, request in REQUESTS.items() if held == {button} and not before]

    def fault(self, now: float) -> Fault | None:
        """Its emergency stop, or its loss, after which the robot only stands."""
        if self._held and any(chord <= self._held for chord in EMERGENCY_STOPS):
            return _PRESSED
        return _LOST if self._required and now - self._heard > REMOTE_TIMEOUT else None
