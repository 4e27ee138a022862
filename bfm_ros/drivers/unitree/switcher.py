"""The conversation with a robot's motion switcher, which runs Unitree's own controller."""

import json
import math
import secrets
from collections.abc import Callable

from bfm_ros.control.faults import Fault, Severity, Source
from bfm_ros.drivers.unitree.codec import CHECK_MODE, RELEASE_MODE, SWITCHER_ERRORS
from bfm_ros.drivers.unitree.machine import Machine

RELEASE_ATTEMPTS = 5
RELEASE_PERIOD = 2.0  # s between them; Unitree's examples wait 1 to 5

_REMEMBERED_CALLS = 20  # whose answers are still taken


class MotionSwitcher:
    """`send` publishes a request with its id and its call. Unless an answer is `required`, silence means released."""

    def __init__(self, machine: Machine, send: Callable[[int, int], None], required: bool) -> None:
        self._machine = machine
        self._send = send
        self._calls: dict[int, int] = {}  # by id
        self._controller: str | None = None if required else ""  # its name; empty if none runs, and None if unknown
        self._attempts_left = 0
        self._next_attempt = math.inf  # s
        self._release_code: int | None = None  # the answer to the latest attempt
        self._gave_up = False

    @property
    def released(self) -> bool:
        """Whether the motors are free to be driven."""
        return self._controller == ""

    @property
    def fault(self) -> Fault | None:
        """Why they are not."""
        if self.released:
            return None
        machine = self._machine
        remedy = f"{machine.before_release}, then call {machine.name}/release"
        if self._gave_up:
            reason = f"the release of Unitree's own controller failed {RELEASE_ATTEMPTS} times: {self._last_answer()}"
            remedy = f"call {machine.name}/release again, or {machine.other_release}"
        elif self._controller is None:
            reason = "the motion switcher has not said whether Unitree's own controller is running"
            remedy = "check the link to the robot, or see require_motion_switcher"
        else:
            reason = f"Unitree's own controller ('{self._controller}') is running; {remedy}"
        return Fault(Source.DRIVER, Severity.DAMP, reason, remedy)

    def release(self, now: float) -> None:
        """Asks Unitree's controller to stop, and goes on asking until it has or the attempts are spent."""
        self._attempts_left = RELEASE_ATTEMPTS
        self._gave_up = False
        self._attempt(now)

    def poll(self, now: float) -> None:
        """Call it about twice a second."""
        if now >= self._next_attempt:
            self._next_attempt = math.inf
            if self._attempts_left and not self.released:
                self._attempt(now)
            else:
                self._gave_up = not self.released
        self._call(CHECK_MODE)

    def on_response(self, request_id: int, code: int, data: str) -> None:
        """Takes any response on the topic. Raises ValueError if one of ours cannot be read."""
        call = self._calls.pop(request_id, None)
        if call == RELEASE_MODE:
            self._release_code = code
        elif call == CHECK_MODE and code == 0:
            answer = json.loads(data)
            if not (isinstance(answer, dict) and isinstance(answer.get("name"), str)):
                raise ValueError("it has no name")
            self._controller = answer["name"]
            if self.released:  # never take the robot from a controller that someone starts later
                self._next_attempt = math.inf
                self._gave_up = False

    def _attempt(self, now: float) -> None:
        self._attempts_left -= 1
        self._next_attempt = now + RELEASE_PERIOD
        self._release_code = None
        self._call(RELEASE_MODE)

    def _call(self, call: int) -> None:
        request_id = secrets.randbits(62)
        self._calls = dict([*self._calls.items(), (request_id, call)][-_REMEMBERED_CALLS:])
        self._send(request_id, call)

    def _last_answer(self) -> str:
        if self._release_code is None:
            return "the motion switcher did not answer"
        if self._release_code == 0:
            return "the motion switcher agreed, but the controller still runs"
        meaning = SWITCHER_ERRORS.get(self._release_code, "unknown")
        return f"the motion switcher gave the code {self._release_code} ({meaning})"
