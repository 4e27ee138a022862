"""The console's logic, on a scripted robot and a clock that the test moves."""

import json
from concurrent.futures import Future

import numpy as np
import pytest

from bfm_ros.prompts.kinds import parse_prompt, split_tag
from bfm_ros.prompts.library import load_languages
from bfm_ros.tasking.status import Level
from bfm_ros.viewer.catalog import catalog
from bfm_ros.viewer.console import LOADING_TIME, Console
from bfm_ros.viewer.figure import Figure
from bfm_ros.viewer.history import REMEMBERED
from bfm_ros.viewer.picture import Picture
from bfm_ros.viewer.requests import parse_request
from bfm_ros.viewer.robot import Answer, MeasuredPose
from bfm_ros.viewer.status import Status

FACING_Y = (1, 0, 0, 1)
ESTOP = "the emergency stop is pressed by /viewer_node"
FALL = "the robot is tilted by 1.3 rad"
MODE_AFTER = {"bfm/reset": "damping", "bfm/arm": "holding", "bfm/start": "active"}


class Rig:
    """A console, and the robot and the nodes that it hears."""

    def __init__(self, bundle):
        self.bundle = bundle
        self.now = 100.0
        self.holds_estop = False
        self.simulated = True
        self.policy = {"mode": "active"}
        self.summary = {"instance": "a"}
        self.answers = {}  # by service, where it is not a success. None is no answer
        self.prompts = []
        self.calls = []
        self.stand_at((0, 0, 0.78))
        self.console = Console(self, bundle, Picture(bundle, Figure(bundle)), self.now)
        self.run(0.2)

    def stand_at(self, position, quat=(1, 0, 0, 0)):
        self.seen = MeasuredPose.of(self.bundle.kinematics, self.bundle.robot.column("default"), quat, position)

    def set_estop(self, held):
        self.holds_estop = held
        if held:
            self.policy = {"mode": "fault", "message": ESTOP, "estop": ESTOP, "blocked": ESTOP}
        elif self.policy.get("estop") == ESTOP:
            self.policy = {"mode": "fault", "message": ESTOP}

    def send_prompt(self, text):
        self.prompts.append(text)

    def offers(self, service):
        return self.simulated

    def call(self, service):
        self.calls.append(service)
        future = Future()
        if answer := self.answers.get(service, Answer(True, "")):
            future.set_result(answer)
            if answer.success and service in MODE_AFTER:
                self.policy = {"mode": MODE_AFTER[service]}
        return future

    def measured_pose(self):
        return self.seen

    def run(self, seconds):
        for _ in range(round(seconds * 10)):
            self.now += 0.1
            if self.policy:
                self.console.on_policy_status(Status(Level.OK, self.policy.get("message", ""), self.policy, self.now))
            if self.summary:
                self.console.on_task_summary(Status(Level.OK, "", self.summary, self.now))
            self.console.advance(self.now)

    def status(self, number, prompt, state, message="", level=Level.OK, **values):
        values |= {"id": str(number), "prompt": prompt, "state": state}
        if self.summary and state == "running":
            self.summary = self.summary | {"ids": str(number)}
        self.console.on_task_status(Status(level, message, values, self.now))

    def ask(self, kind, age=0, **fields):
        self.console.answer(parse_request(json.dumps({"type": kind, "seen": self.now - age, **fields})), self.now)

    def view(self, **fields):
        view = self.console.answer(parse_request(json.dumps({"type": "view", **fields})), self.now)
        return json.loads(json.dumps(view, allow_nan=False))

    @property
    def advice(self):
        return self.view()["advice"]

    @property
    def buttons(self):
        return [button["name"] for button in self.advice["buttons"]]

    @property
    def note(self):
        return (self.view()["note"] or {}).get("text")


@pytest.fixture
def rig(bundle):
    return Rig(bundle)


@pytest.mark.parametrize(
    ("policy", "offered"),
    [
        ({"mode": "active"}, []),
        ({"mode": "damping"}, ["arm"]),
        ({"mode": "damping", "blocked": FALL}, []),
        ({"mode": "damping", "blocked": FALL, "can_get_up": "True"}, ["get_up"]),
        ({"mode": "ramping"}, ["damp"]),
        ({"mode": "holding"}, ["start", "damp"]),
        ({"mode": "rising"}, []),
        ({"mode": "fault", "message": FALL}, ["clear_fault"]),
        ({"mode": "fault", "message": FALL, "can_get_up": "True"}, ["get_up", "clear_fault"]),
        ({"mode": "fault", "message": ESTOP, "estop": ESTOP, "blocked": ESTOP}, ["release_estop"]),
    ],
)
def test_a_real_robot_is_offered_only_what_its_mode_allows(rig, policy, offered):
    rig.simulated = False
    rig.policy = policy
    rig.run(0.1)
    assert rig.buttons == offered
    for button in {"arm", "start", "get_up", "clear_fault", "push", "reset_simulation"} - {*offered}:
        rig.ask("press", button=button)
    rig.run(1)
    assert rig.calls == []


def test_an_emergency_stop_gives_its_reason_and_the_next_step_and_no_old_note(rig):
    rig.status(1, "wlak", "refused", "unknown name", Level.ERROR)
    assert rig.note == "“wlak” refused: unknown name"
    rig.ask("stop", emergency=True)
    rig.run(0.1)
    assert rig.advice["reason"] == "The emergency stop is pressed by /viewer_node."
    assert rig.advice["next"].startswith("Press Release emergency stop")
    assert rig.note is None


def test_a_fall_clears_an_old_note_and_without_a_button_gives_the_remedy(rig):
    rig.simulated = False
    rig.status(1, "wlak", "refused", "unknown name", Level.ERROR)
    rig.run(5)
    rig.policy = {"mode": "fault", "message": FALL, "blocked": FALL, "remedy": "hoist it"}
    rig.run(0.1)
    assert (rig.advice["reason"], rig.advice["next"]) == ("The robot is tilted by 1.3 rad.", "Hoist it.")
    assert rig.note is None


def test_a_stop_that_another_holds_is_not_said_to_be_released(rig):
    rig.policy = {"mode": "fault", "estop": "the emergency stop is pressed by /box"}
    rig.run(0.1)
    rig.ask("press", button="release_estop")
    rig.run(3)
    assert rig.note == "Not released: the emergency stop is pressed by /box"


@pytest.mark.parametrize(
    ("lost", "name"), [("policy", "policy_node"), ("summary", "task_node"), ("seen", "The driver")]
)
def test_a_silent_node_is_named_within_a_second_and_no_task_is_claimed(rig, lost, name):
    rig.status(1, "walk", "running")
    assert rig.view()["task"]["prompt"] == "walk"
    setattr(rig, lost, None)
    rig.run(1.1)
    view = rig.view()
    assert (view["advice"]["headline"], view["advice"]["level"]) == (f"{name} does not answer", "ERROR")
    assert (view["task"]["prompt"], view["can_prompt"]) == ("unknown", False)


def test_a_node_that_never_came_is_an_error_only_after_the_time_to_load(rig, bundle):
    rig.console = Console(rig, bundle, Picture(bundle, Figure(bundle)), rig.now)
    rig.summary = None
    rig.run(1)
    assert rig.advice["headline"] == "task_node is not up yet…"
    rig.run(LOADING_TIME)
    assert rig.advice["headline"] == "task_node does not answer"


def test_any_other_node_that_falls_silent_is_a_warning(rig):
    rig.console.on_diagnostics(["marker_node"], rig.now)
    rig.run(1.2)
    assert rig.advice["warnings"] == []
    rig.run(0.5)
    assert rig.advice["warnings"] == ["marker_node does not answer"]


def test_a_prompt_to_a_limp_robot_is_not_left_waiting(rig):
    rig.ask("stop", emergency=True)
    rig.ask("prompt", text="t_pose")
    assert (rig.prompts, rig.note[:22]) == ([], "“t_pose” was not sent.")


def test_a_late_command_is_dropped_but_a_late_stop_stops(rig):
    rig.ask("prompt", age=5, text="walk")
    assert (rig.prompts, rig.note) == ([], "A command was dropped, because it came 5 s late")
    rig.ask("drive", age=5, velocity=None)
    rig.ask("stop", age=5, emergency=False)
    rig.ask("stop", age=5, emergency=True)
    assert (split_tag(rig.prompts[0])[1], rig.calls, rig.holds_estop) == ("cancel:", ["bfm/stop"], True)


@pytest.mark.parametrize(
    ("answer", "note"), [(None, "Stop got no answer"), (Answer(False, "x"), "Stop was refused: x")]
)
def test_a_stop_that_did_not_work_says_so(rig, answer, note):
    rig.answers["bfm/stop"] = answer
    rig.ask("stop", emergency=False)
    rig.run(2.2)
    assert rig.note == note


def test_two_presses_of_reset_make_one_reset(rig):
    rig.ask("stop", emergency=True)
    rig.run(0.1)
    for _ in range(2):
        rig.ask("press", button="reset_simulation")
        rig.run(0.1)
    rig.run(15)
    assert rig.calls == ["sim/reset", "bfm/reset", "bfm/arm", "bfm/start"]
    assert (rig.advice["mode"], rig.view()["note"]["level"]) == ("active", "OK")


@pytest.mark.parametrize("delay", [0, 0.1, 0.2, 0.3, 0.4])
def test_an_emergency_stop_at_any_step_of_a_reset_holds_and_is_no_error(rig, delay):
    rig.ask("stop", emergency=True)
    rig.run(0.1)
    rig.ask("press", button="reset_simulation")
    rig.run(delay)
    rig.ask("stop", emergency=True)
    rig.run(15)
    assert (rig.advice["mode"], rig.holds_estop, rig.note) == ("fault", True, "The emergency stop ended the reset")


def test_a_reset_arms_nothing_unless_a_simulator_answers(rig):
    rig.policy = {"mode": "damping"}
    rig.answers["sim/reset"] = None
    rig.run(0.1)
    rig.ask("press", button="reset_simulation")
    rig.run(11)
    assert (rig.calls, rig.note) == (["sim/reset"], "Reset simulation failed: sim/reset does not answer")


def test_the_controls_send_prompts_that_parse(rig):
    rig.stand_at((2, 1, 0.78), FACING_Y)
    rig.ask("place", place=[1, -2, 0.5])
    rig.ask("drive", velocity=[0.5, 0, -0.25])
    rig.ask("hand", side="left", point=[1.8, 1.3, 1.0])
    place, drive, hand = (split_tag(text)[1] for text in rig.prompts)
    assert (place, drive) == ("place: 1 -2 0.5 in odom", "velocity: 0.5 0 -0.25 for 0.4 s")
    assert hand == "left_hand: 0.3 0.2 1 in base_footprint"
    assert [parse_prompt(text).keyword for text in (place, drive, hand)] == ["place", "velocity", "left_hand"]


def test_the_targets_of_any_sender_are_drawn(rig):
    rig.stand_at((2, 1, 0.78), FACING_Y)
    rig.summary |= {"place": "1 2 3", "left_hand": "0.3 0.2 1 base_footprint", "right_hand": "0.3 -0.2 0.1 base_link"}
    picture = rig.view()["picture"]
    assert (picture["position"], picture["place"], picture["ghost"]) == ([2, 1, 1.571], [1, 2, 3], None)
    assert picture["hand_goals"] == {"left": [1.8, 1.3, 1], "right": [2.2, 1.3, 0.88]}


def test_the_ghost_is_the_sliders_pose_or_else_the_running_goal(rig):
    rig.summary["goal"] = "goal: left_shoulder_pitch_joint=-2.8"
    running, draft = (np.array(rig.view(pose=pose)["picture"]["ghost"])[:, 14].max() for pose in (None, {}))
    assert running > draft + 0.15
    assert rig.prompts == []


def test_without_odometry_a_fallen_robot_lies_on_the_floor_and_no_place_is_sent(rig):
    rig.stand_at(None, (1, 0, 1, 0))
    picture = rig.view()["picture"]
    heights = np.array(picture["links"])[:, 14]
    assert (picture["position"], heights.min() > 0, heights.max() < 0.5) == (None, True, True)
    rig.ask("place", place=[1, 0, 0])
    assert (rig.prompts, "needs odometry" in rig.note) == ([], True)


def test_each_task_has_its_own_run_in_the_plot(rig):
    rig.status(1, "walk", "running", predicted_score="0.9", achieved_score="0.8")
    rig.run(2)
    rig.status(1, "walk", "superseded")
    rig.status(2, "bow", "running", "too slow", Level.WARN, predicted_score="nan", achieved_score="0.25")
    view = rig.view()
    walk, bow = view["plot"]["runs"]
    assert (walk["end"], walk["scores"][0][1]) == (bow["start"], 0.8)
    assert [view["task"][key] for key in ("predicted", "achieved", "warning")] == [None, 0.25, "too slow"]


def test_a_task_ends_with_its_task_node_and_a_new_one_may_use_its_id(rig):
    rig.status(1, "walk", "running")
    rig.summary = None
    rig.run(2)
    rig.status(1, "bow", "running")
    rig.summary = {"instance": "b", "ids": "1"}
    rig.run(2)
    results = [(entry["prompt"], entry["result"]) for entry in rig.view()["history"]]
    assert results == [("bow", "running"), ("walk", "done: task_node restarted")]


def test_the_history_offers_only_text_that_means_the_same_again(rig):
    rig.status(1, "vx", "superseded", kind="utility")
    rig.status(2, "cmd_vel", "superseded", kind="velocity")
    rig.status(3, "goal_pose: 1, 2 in 'odom'", "superseded", kind="place")
    rig.status(4, "gaol: x=1", "refused")
    assert [entry["prompt"] for entry in rig.view()["history"] if entry["whole"]] == ["gaol: x=1", "utility: vx"]


def test_the_history_is_bounded_and_keeps_what_still_runs(rig):
    rig.status(1, "walk", "running")
    for number in range(2, 200):
        rig.status(number, "wlak", "refused")
    view = rig.view()
    assert (len(view["history"]), view["task"]["prompt"]) == (REMEMBERED + 1, "walk")


def test_a_prompt_is_worked_on_until_its_status_comes(rig):
    rig.ask("prompt", text="bow")
    assert rig.view()["working"] == "Working on “bow”"
    rig.summary["inferring"] = "bow"
    rig.run(3)
    assert rig.view()["working"] == "Working on “bow”"
    rig.summary["inferring"] = ""
    rig.status(1, "bow", "running")
    assert rig.view()["working"] == ""


def test_every_task_and_example_in_the_catalog_is_a_prompt(bundle):
    languages = load_languages(bundle)
    contents = catalog(bundle, languages)
    rewards = contents["tasks"][0]["tasks"]
    assert {task["name"] for task in rewards} >= bundle.manifest.tasks.keys()
    assert all(task["doc"] and languages.rewards.compile(task["name"]) for task in rewards)
    kinds = {parse_prompt(split_tag(example)[1]).keyword for example, _ in contents["reference"][0]["rows"]}
    assert kinds >= {"reward", "goal", "utility", "place", "hold"}
    assert all(meaning for section in contents["reference"] for _, meaning in section["rows"])
