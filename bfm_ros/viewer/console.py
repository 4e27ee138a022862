"""The console behind every open page: it follows the nodes' statuses, answers with views, and carries out commands."""

import itertools
import math
import uuid
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from dataclasses import asdict
from typing import Any, NamedTuple

from bfm_ros.control.modes import Mode
from bfm_ros.errors import ConfigError, ControlError, PromptError
from bfm_ros.model.bundle import Bundle
from bfm_ros.prompts.kinds import VectorPrompt
from bfm_ros.prompts.scene import Frame
from bfm_ros.tasking.status import Level
from bfm_ros.viewer import requests
from bfm_ros.viewer.advice import BUTTONS, UNKNOWN, Situation, advise, warnings
from bfm_ros.viewer.clips import ClipReader
from bfm_ros.viewer.figure import Shape
from bfm_ros.viewer.history import History, quote
from bfm_ros.viewer.picture import Picture, describe_shape
from bfm_ros.viewer.requests import Action
from bfm_ros.viewer.reset import SimulationReset
from bfm_ros.viewer.robot import Answer, MeasuredPose, Robot
from bfm_ros.viewer.status import Note, Status
from bfm_ros.viewer.targets import Targets, read_rest_pose, read_targets
from bfm_ros.viewer.wording import in_page_terms

_BUTTON_SERVICES = {
    Action.GET_UP: "bfm/get_up",
    Action.CLEAR_FAULT: "bfm/reset",
    Action.ARM: "bfm/arm",
    Action.START: "bfm/start",
    Action.DAMP: "bfm/damp",
    Action.PUSH: "sim/push",
}
SERVICES = ("bfm/stop", "sim/reset", *_BUTTON_SERVICES.values())  # all that the console calls

MAX_COMMAND_AGE = 2.0  # s since the view that a command answers. A later one is refused, unless it stops the robot
CALL_TIMEOUT = 2.0  # s
DIAGNOSTICS_SILENCE = 1.5  # s without a node's diagnostics, which come at 1 Hz
LOADING_TIME = 30.0  # s after this node's start in which one that was never heard may still be loading
_DRIVE_TIMEOUT = 0.4  # s for which one velocity lasts
_HANDOVER_TIME = 0.5  # s from sending a prompt until task_node's summary would show it
_SAME_EVENT = 1.0  # s within which a note and a change of mode belong together
_LIMITS = {  # values of bfm/task_summary
    "max_speed": "speed {:g} m/s",
    "max_turn": "turn {:g} rad/s",
    "max_radius": "radius {:g} m",
    "max_joint_speed": "joints {:g} rad/s",
}
_CORE_NODES = ("policy_node", "task_node", "viewer_node")  # these are watched by quicker means


class _Call(NamedTuple):
    label: str
    future: Future[Answer]
    deadline: float  # s


class Console:
    """Use it from one thread. Times are passed in, in s on a steady clock."""

    def __init__(self, robot: Robot, bundle: Bundle, picture: Picture, now: float) -> None:
        self._robot = robot
        self._bundle = bundle
        self._picture = picture
        self._started = now
        self._tag = f"page-{uuid.uuid4().hex[:8]}"
        self._numbers = itertools.count(1)
        self._history = History()
        self._clips = ClipReader(bundle)
        self._obstacles: list[dict[str, Any]] = []
        self._policy: Status | None = None
        self._has_seen_robot = False
        self._last_diagnostics: dict[str, float] = {}  # s, by node
        self._load = ""  # of the motor that works hardest
        self._load_time = -math.inf  # s
        self._calls: list[_Call] = []
        self._reset: SimulationReset | None = None
        self._release_deadline = math.inf  # s, by which a release of the emergency stop should show
        self._sent: Note | None = None  # the prompt that task_node has not yet spoken of

    def on_policy_status(self, status: Status) -> None:
        """Takes bfm/status. A note from before a fault would pass for its reason, so it goes."""
        note = self._history.note
        faults = status["mode"] == Mode.FAULT and not (self._policy and self._policy["mode"] == Mode.FAULT)
        if faults and note and status.time - note.time > _SAME_EVENT:
            self._history.note = None
        self._policy = status

    def on_task_status(self, status: Status) -> None:
        """Takes bfm/task_status."""
        if self._sent and self._sent.text.endswith(status["prompt"]):
            self._sent = None
        self._history.on_status(status)

    def on_task_summary(self, summary: Status) -> None:
        """Takes bfm/task_summary."""
        self._history.on_summary(summary)

    def on_diagnostics(self, nodes: Iterable[str], now: float) -> None:
        """Takes the names of this robot's nodes in a message on /diagnostics."""
        self._last_diagnostics |= {name: now for name in nodes if name not in _CORE_NODES}

    def on_motors(self, motors: Mapping[str, Status], now: float) -> None:
        """Takes driver/motors, by joint."""
        loads = {joint: status.number("load") or 0.0 for joint, status in motors.items() if status["load"]}
        if loads:
            joint = max(loads, key=loads.__getitem__)
            self._load = f"{loads[joint]:.0%} load on {joint}"
            self._load_time = now

    def on_obstacles(self, shapes: Iterable[Shape]) -> None:
        """Takes sim/obstacles."""
        self._obstacles = [describe_shape(shape) for shape in shapes]

    def advance(self, now: float) -> None:
        """Follows up the calls, the clip and the reset that are under way. Call it about ten times a second."""
        self._calls = [call for call in self._calls if not self._settle(call, now)]
        self._play_clip(now)
        if now > self._release_deadline:
            self._release_deadline = math.inf
            if self._policy and self._policy["estop"] and not self._robot.holds_estop:
                self._tell(Level.ERROR, f"Not released: {self._policy['estop']}", now)
        if not self._reset:
            return
        try:
            if self._reset.advance(self._policy["mode"] if self._policy else UNKNOWN, now):
                self._reset = None
                self._tell(Level.OK, "The simulation was reset. The robot stands, and any task was cancelled", now)
        except ControlError as error:
            self._reset = None
            self._tell(Level.ERROR, f"Reset simulation failed: {error}", now)

    def answer(self, request: requests.Request, now: float) -> dict[str, Any] | None:
        """The view that was asked for. A command gets no answer: what comes of it shows in later views."""
        match request:
            case requests.ViewRequest():
                return self._view(request, now)
            case requests.StopRequest():
                self._stop(request.emergency, now)
            case requests.DriveRequest(velocity=None):
                self._robot.send_prompt(f"[{self._tag}-drive] cancel:")
            case _ if now - request.seen > MAX_COMMAND_AGE:
                self._tell(Level.ERROR, f"A command was dropped, because it came {now - request.seen:.0f} s late", now)
            case requests.PressRequest():
                self._press(request.button, now)
            case _:
                self._prompt(request, now)
        return None

    def _stop(self, emergency: bool, now: float) -> None:
        self._history.note = None
        self._clips.forget()
        if not emergency:
            self._call("Stop", "bfm/stop", now)
            return
        self._robot.set_estop(True)
        if self._reset:
            self._reset = None
            self._tell(Level.OK, "The emergency stop ended the reset", now)

    def _press(self, button: Action, now: float) -> None:
        """A button that is not on offer was pressed twice, or on two pages, and the first press stands."""
        label, _ = BUTTONS[button]
        offered = advise(self._situation(self._robot.measured_pose(), now)).actions
        if button not in offered or any(call.label == label for call in self._calls):
            return
        self._history.note = None
        if button is Action.RELEASE_ESTOP:
            self._robot.set_estop(False)
            self._release_deadline = now + CALL_TIMEOUT
        elif button is Action.RESET_SIMULATION:
            self._reset = SimulationReset(self._robot, now)
        else:
            self._call(label, _BUTTON_SERVICES[button], now)

    def _prompt(self, request: requests.Command, now: float) -> None:
        measured = self._robot.measured_pose()
        if not (measured and self._situation(measured, now).can_prompt):
            what = quote(request.text) if isinstance(request, requests.PromptRequest) else "That"
            self._tell(Level.WARN, f"{what} was not sent. Send it again once the robot is ready for a prompt", now)
            return
        self._clips.forget()
        match request:
            case requests.ClipRequest():
                self._history.note = None
                self._clips.start(request)
            case requests.PromptRequest(text=text) if "\0" in text:
                self._tell(Level.ERROR, "Not sent: the prompt has a NUL character, at which ROS would cut it", now)
            case requests.PromptRequest(text=text):
                self._send(text, now)
            case requests.PlaceRequest() if not measured.has_odometry:
                self._tell(Level.WARN, "Not sent: walking to a place needs odometry, and none is arriving", now)
            case requests.PlaceRequest(place=place):
                self._send(f"place: {_numbers(place)} in {Frame.ODOM.value}", now)
            case requests.DriveRequest(velocity=velocity) if velocity:
                self._robot.send_prompt(f"[{self._tag}-drive] velocity: {_numbers(velocity)} for {_DRIVE_TIMEOUT} s")
            case requests.HandRequest(side=side, point=point):
                self._robot.send_prompt(
                    f"[{self._tag}-{side}] {side}_hand: {_numbers(point)} in {Frame.FOOTPRINT.value}"
                )
            case requests.BlendRequest():
                self._blend(request, now)

    def _play_clip(self, now: float) -> None:
        name = self._clips.name
        try:
            text = self._clips.take()
        except ConfigError as error:
            self._tell(Level.ERROR, f"Not played: {error}", now)
            return
        if text and not self._situation(self._robot.measured_pose(), now).can_prompt:
            self._tell(Level.WARN, f"{quote(name)} was not played, since the robot is no longer ready for it", now)
        elif text:
            tag = f"{self._tag}-clip-{next(self._numbers)}"
            self._history.expect(tag, f"clip: {name}")
            self._robot.send_prompt(f"[{tag}] {text}")

    def _blend(self, request: requests.BlendRequest, now: float) -> None:
        try:
            z, label = self._history.blend(request.tasks, request.share)
        except PromptError as error:
            self._tell(Level.WARN, f"Not sent: {error}", now)
            return
        tag = f"{self._tag}-blend-{next(self._numbers)}"
        self._history.expect(tag, label)
        self._history.note = None
        self._robot.send_prompt(f"[{tag}] {VectorPrompt(self._bundle.model_id, tuple(z.tolist())).text}")

    def _send(self, text: str, now: float) -> None:
        self._history.note = None
        self._sent = Note(Level.OK, text.strip(), now)
        self._robot.send_prompt(text)

    def _call(self, label: str, service: str, now: float) -> None:
        self._calls.append(_Call(label, self._robot.call(service), now + CALL_TIMEOUT))

    def _settle(self, call: _Call, now: float) -> bool:
        """Returns whether the call is over, and tells the user if it failed, or if nothing else would show it."""
        if not call.future.done():
            if now < call.deadline:
                return False
            self._tell(Level.ERROR, f"{call.label} got no answer", now)
        elif not (answer := call.future.result()).success:
            self._tell(Level.ERROR, f"{call.label} was refused: {in_page_terms(answer.message)}", now)
        elif call.label == BUTTONS[Action.PUSH][0]:
            self._tell(Level.OK, f"The robot was {answer.message}", now)
        return True

    def _tell(self, level: Level, text: str, now: float) -> None:
        self._history.note = Note(level, text, now)

    def _situation(self, measured: MeasuredPose | None, now: float) -> Situation:
        self._has_seen_robot |= measured is not None
        heard_all = self._has_seen_robot and self._policy and self._history.summary
        silent = (name for name, heard in self._last_diagnostics.items() if now - heard > DIAGNOSTICS_SILENCE)
        return Situation(
            policy=self._policy if self._policy and self._policy.is_fresh(now) else None,
            has_task_node=self._history.is_heard(now),
            has_state=measured is not None,
            simulated=self._robot.offers("sim/reset"),
            starting=not heard_all and now - self._started < LOADING_TIME,
            holds_estop=self._robot.holds_estop,
            resetting=self._reset is not None,
            silent_nodes=tuple(sorted(silent)),
        )

    def _view(self, request: requests.ViewRequest, now: float) -> dict[str, Any]:
        measured = self._robot.measured_pose()
        situation = self._situation(measured, now)
        summary = self._history.summary if situation.has_task_node else None
        confirmed = situation.has_task_node and situation.mode != UNKNOWN
        rest = read_rest_pose(summary, self._bundle.robot)
        picture = None
        if measured:
            targets = Targets()
            if summary and situation.mode == Mode.ACTIVE:
                targets = read_targets(summary, self._bundle.robot, measured.state)
            picture = self._picture.frame(measured, targets, None if request.pose is None else rest | request.pose)
        return {
            "time": now,
            "advice": self._advice(situation, summary),
            "limits": self._limits(situation, summary),
            "load": self._load if now - self._load_time < DIAGNOSTICS_SILENCE else UNKNOWN,
            "rest": rest,
            "can_prompt": situation.can_prompt,
            "task": self._task(situation),
            "working": self._working(summary, now),
            "note": asdict(self._history.note) if self._history.note else None,
            "history": self._history.listing(confirmed),
            "plot": self._history.plot(now, confirmed),
            "picture": picture,
            "obstacles": self._obstacles if situation.simulated else [],
            "clip": [*map(float, summary["clip"].split())] or None if summary and confirmed else None,
        }

    def _advice(self, situation: Situation, summary: Status | None) -> dict[str, Any]:
        advice = advise(situation)
        buttons: list[dict[str, Any]] = []
        for action in advice.actions:
            label, hint = BUTTONS[action]
            buttons.append({"name": action, "label": label, "hint": hint, "suggested": advice.suggests and not buttons})
        return {
            "mode": situation.mode,
            "robot": self._bundle.robot.name + (", simulated" if situation.simulated else ""),
            "level": advice.level,
            "headline": advice.headline,
            "reason": advice.reason,
            "next": advice.next,
            "warnings": [*warnings(situation), *filter(None, [summary and summary["look_ahead"]])],
            "buttons": buttons,
        }

    def _limits(self, situation: Situation, summary: Status | None) -> str:
        if not (summary and situation.policy):
            return UNKNOWN
        limits = [text.format(limit) for name, text in _LIMITS.items() if (limit := summary.number(name)) is not None]
        if situation.policy["allow_floor"] == "False":
            limits.append("on its feet")
        return ", ".join(limits) or "none"

    def _task(self, situation: Situation) -> dict[str, Any]:
        task: dict[str, Any] = {"prompts": [UNKNOWN], "holdable": "", "inference": "", "warning": ""}
        task |= dict.fromkeys(("held", "predicted", "achieved"))
        if situation.mode == Mode.ACTIVE and situation.has_task_node:
            return task | self._history.task()
        if situation.mode in (Mode.ACTIVE, UNKNOWN):
            return task
        return task | {"prompts": ["none"], "held": ""}

    def _working(self, summary: Status | None, now: float) -> str:
        if not summary:
            return ""
        just_sent = self._sent.text if self._sent and now - self._sent.time < _HANDOVER_TIME else ""
        prompt = self._clips.name or just_sent or summary["inferring"]
        return prompt and f"Working on {quote(prompt)}"


def _numbers(values: Iterable[float]) -> str:
    return " ".join(f"{round(value, 3):g}" for value in values)
