"""The console's logic, on a scripted robot and a clock that the test moves."""

import base64
import json
import re
import time
from concurrent.futures import Future

import numpy as np
import pytest

from bfm_ros import Bundle, PromptError
from bfm_ros.files import share_dir
from bfm_ros.prompts.kinds import MotionPrompt, parse_prompt, split_tag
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

GREETING = share_dir() / "config" / "motions" / "greeting.csv"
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
            self.policy = {"mode": "fault", "message": ESTOP, "source": "emergency_stop"}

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

    rig.ask("press", button="release_estop")
    rig.run(0.1)
    assert rig.advice["reason"] == "The emergency stop is released. The fault remains until it is cleared."
    assert rig.advice["next"].startswith("Press Clear fault")


def test_a_fall_clears_an_old_note_and_without_a_button_gives_the_remedy(rig):
    rig.simulated = False
    rig.status(1, "wlak", "refused", "unknown name", Level.ERROR)
    rig.run(5)
    rig.policy = {"mode": "fault", "message": FALL, "blocked": FALL, "source": "fall"}
    rig.policy["remedy"] = "call bfm/get_up where it is allowed, or hoist it"
    rig.run(0.1)
    assert [rig.advice[key] for key in ("headline", "reason", "next")] == [
        "Fault: the robot fell, and is limp",
        "The robot is tilted by 1.3 rad.",
        "Press Get up where it is allowed, or hoist it.",
    ]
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
    assert rig.view()["task"]["prompts"] == ["walk"]
    setattr(rig, lost, None)
    rig.run(1.1)
    view = rig.view()
    assert (view["advice"]["headline"], view["advice"]["level"]) == (f"{name} does not answer", "ERROR")
    assert (view["task"]["prompts"], view["can_prompt"]) == (["unknown"], False)
    assert view["history"][0]["result"] == "unknown"
    assert view["plot"]["runs"][0]["end"] < rig.now - 1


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
    rig.ask("hand", side="left", point=[0.3, 0.2, 1.0])
    place, drive, hand = (split_tag(text)[1] for text in rig.prompts)
    assert (place, drive) == ("place: 1 -2 0.5 in odom", "velocity: 0.5 0 -0.25 for 0.4 s")
    assert hand == "left_hand: 0.3 0.2 1 in base_footprint"
    assert [parse_prompt(text).keyword for text in (place, drive, hand)] == ["place", "velocity", "left_hand"]


def test_the_targets_of_any_sender_are_drawn(rig):
    rig.stand_at((2, 1, 0.78), FACING_Y)
    rig.summary |= {"place": "1 2 3", "left_hand": "0.3 0.2 1 base_footprint", "right_hand": "0.3 -0.2 0.1 base_link"}
    picture = rig.view()["picture"]
    assert (picture["footprint"], picture["place"], picture["ghost"]) == ([2, 1, 1.571], [1, 2, 3], None)
    assert picture["hand_goals"] == {"left": [1.8, 1.3, 1], "right": [2.2, 1.3, 0.88]}


def test_the_ghost_is_the_sliders_pose_or_else_the_running_goal(rig):
    rig.summary["goal"] = "goal: left_shoulder_pitch_joint=-2.8"
    running, draft = (np.array(rig.view(pose=pose)["picture"]["ghost"])[:, 14].max() for pose in (None, {}))
    assert running > draft + 0.15
    assert rig.prompts == []


def test_the_ghost_keeps_the_held_pose_where_no_slider_has_moved(rig, bundle):
    held = dict(zip(bundle.robot.joint_names, bundle.robot.column("default").tolist(), strict=True))
    held |= {"left_shoulder_pitch_joint": -2.8, "right_elbow_joint": 0.0}
    expected = rig.view(pose=held | {"right_elbow_joint": 1.0})["picture"]["ghost"]
    rig.summary["held_pose"] = " ".join(map(str, held.values()))
    view = rig.view(pose={"right_elbow_joint": 1.0})
    assert (view["picture"]["ghost"], view["rest"]) == (expected, held)


def test_without_odometry_a_fallen_robot_lies_on_the_floor_and_no_place_is_sent(rig):
    rig.stand_at(None, (1, 0, 1, 0))
    picture = rig.view()["picture"]
    heights = np.array(picture["links"])[:, 14]
    assert (picture["has_odometry"], heights.min() > 0, heights.max() < 0.5) == (False, True, True)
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
    assert (len(view["history"]), view["task"]["prompts"]) == (REMEMBERED + 1, ["walk"])


def test_a_prompt_is_worked_on_until_its_status_comes(rig):
    rig.ask("prompt", text="bow")
    assert rig.view()["working"] == "Working on “bow”"
    rig.summary["inferring"] = "bow"
    rig.run(3)
    assert rig.view()["working"] == "Working on “bow”"
    rig.summary["inferring"] = ""
    rig.status(1, "bow", "running")
    assert rig.view()["working"] == ""


@pytest.fixture(scope="module")
def refusal(bundle):
    language = load_languages(bundle).rewards

    def refusal(prompt):
        try:
            language.compile(prompt)
        except PromptError as error:
            return str(error)
        return None

    return refusal


@pytest.mark.parametrize(
    ("prompt", "control"),
    [
        ("stop", "press Stop."),
        ("estop", "press Emergency stop."),
        ("relax", "press Emergency stop."),
        ("get up", "press Get up."),
        ("reset", "buttons"),
        ("help", "Reference tabs"),
        ("zzz", "Reference tabs"),
    ],
)
def test_a_refusal_names_the_pages_own_controls(rig, refusal, prompt, control):
    rig.status(1, prompt, "refused", refusal(prompt), Level.ERROR)
    assert control in rig.note
    assert not re.search("bfm[ /]", rig.note)


@pytest.mark.parametrize(
    ("prompt", "offer"),
    [
        ("wlak", "walk"),
        ("raise your left hand", 'raise_arm(side="left")'),
        ("Wlak(vx=0.3) * crouch", "walk(vx=0.3) * crouch"),
        ("near(base.zz, 0.6, 0.1)", "near(base.z, 0.6, 0.1)"),
        ("walk(speed=0.5)", "walk(vx=0.5)"),
    ],
)
def test_a_refusals_suggestions_are_prompts_to_click(rig, refusal, prompt, offer):
    rig.status(1, prompt, "refused", refusal(prompt), Level.ERROR)
    assert rig.view()["note"]["suggestions"][0] == offer
    assert refusal(offer) is None


def test_a_nul_is_refused_and_a_push_and_the_end_of_a_drive_are_answered(rig):
    rig.ask("prompt", text="walk\0 * crouch")
    assert (rig.prompts, "NUL" in rig.note) == ([], True)
    rig.answers["sim/push"] = Answer(True, "pushed by (0.80, 0.00) m/s")
    rig.ask("press", button="push")
    rig.run(0.1)
    assert rig.note == "The robot was pushed by (0.80, 0.00) m/s"
    rig.status(1, "velocity: 0.5 0 0", "done", "cancelled by its sender", outcome="cancelled")
    assert rig.note == "“velocity: 0.5 0 0” stopped"


def test_why_a_task_was_taken_back_outlasts_the_return_of_the_one_before(rig):
    rig.status(2, "left_hand: 0.1 -0.4 0.2", "done", "it would fall in 2 s", Level.WARN, outcome="failed")
    rig.run(0.2)
    rig.status(3, "walk", "running")
    assert rig.note.endswith("failed: it would fall in 2 s")
    rig.run(5)
    rig.status(4, "bow", "running")
    assert rig.note is None


def test_the_limits_in_force_are_shown_while_they_are_known(rig):
    assert rig.view()["limits"] == "none"
    rig.summary |= {"max_speed": "0.50", "max_turn": "", "max_radius": "3", "look_ahead": "it is behind"}
    rig.policy["allow_floor"] = "False"
    assert rig.view()["limits"] == "speed 0.5 m/s, radius 3 m, on its feet"
    assert rig.advice["warnings"] == ["it is behind"]
    rig.summary = None
    rig.run(1.1)
    assert rig.view()["limits"] == "unknown"


def test_the_motor_that_works_hardest_is_shown_while_the_driver_reports_it(rig):
    loads = {"hip": "0.2", "knee": "0.85", "ankle": "nan", "wrist": ""}
    rig.console.on_motors(
        {name: Status(Level.OK, "", {"load": load}, rig.now) for name, load in loads.items()}, rig.now
    )
    assert rig.view()["load"] == "85% load on knee"
    rig.run(2)
    assert rig.view()["load"] == "unknown"


def test_two_tasks_blend_by_direction_and_only_the_last_blend_is_listed(rig, bundle):
    for number, (prompt, z) in enumerate({"walk": "8 0", "bow": "0 2"}.items(), 1):
        rig.status(number, prompt, "running", kind="reward")
        rig.summary |= {"id": str(number), "z": z}
        rig.run(0.1)
    keys = [entry["key"] for entry in rig.view()["history"] if entry["blendable"]]
    for number, share in enumerate([0.5, 0.6, 0.25], 3):
        rig.ask("blend", tasks=keys, share=share)
        tag, text = split_tag(rig.prompts[-1])
        rig.status(number, "vector: 2 numbers", "superseded", kind="vector", tag=tag)
    assert text == f"vector: {bundle.model_id} 0.25 0.75"
    assert [entry["prompt"] for entry in rig.view()["history"]] == ["blend: 75% “bow”, 25% “walk”", "bow", "walk"]
    rig.ask("blend", tasks=[keys[0], "a 99"], share=0.5)
    assert (len(rig.prompts), rig.note) == (3, "Not sent: one of those tasks is no longer in History")


def test_a_model_is_offered_only_what_it_can_serve(bundle, edit_manifest):
    assert catalog(bundle, load_languages(bundle))["controls"] == {"walk": True, "hold": True, "clips": False}

    def only_legs(manifest):
        manifest.clear()
        manifest |= bundle.manifest.model_dump(mode="json")
        manifest["robot"]["parts"] |= {"legs": [bundle.robot.joint_names], "arms": [], "waist": [], "palms": {}}
        manifest["tasks"] = {}

    plain = Bundle(edit_manifest(only_legs))
    plain.buffer.qvel[:] = 0
    languages = load_languages(plain)
    contents = catalog(plain, languages)
    assert contents["controls"] == {"walk": False, "hold": False, "clips": False}
    assert Picture(plain, Figure(plain)).figure()["hands"] == []
    kinds = {parse_prompt(split_tag(example)[1]).keyword for example, _ in contents["reference"][0]["rows"]}
    assert kinds.isdisjoint({"velocity", "place", "hold", "left_hand", "right_hand"})
    assert languages.rewards.compile(contents["example"])


def test_every_task_and_example_in_the_catalog_is_a_prompt(bundle):
    languages = load_languages(bundle)
    contents = catalog(bundle, languages)
    rewards = contents["tasks"][0]["tasks"]
    assert {task["name"] for task in rewards} >= bundle.manifest.tasks.keys()
    assert all(task["doc"] and languages.rewards.compile(task["name"]) for task in rewards)
    kinds = {parse_prompt(split_tag(example)[1]).keyword for example, _ in contents["reference"][0]["rows"]}
    assert kinds >= {"reward", "goal", "utility", "place", "hold"}
    assert all(meaning for section in contents["reference"] for _, meaning in section["rows"])


def drop(rig, name, data, **fields):
    rig.ask("clip", name=name, data=base64.b64encode(data).decode(), **fields)


def wait_for_clip(rig):
    deadline = time.monotonic() + 60
    while rig.console._clips.name and time.monotonic() < deadline:
        rig.run(0.1)


def test_a_dropped_clip_is_sent_as_a_motion_unless_a_stop_comes_first(rig):
    drop(rig, "Greeting.CSV", GREETING.read_bytes(), fps=25)
    assert rig.view()["working"] == "Working on “Greeting.CSV”"
    wait_for_clip(rig)
    (text,) = rig.prompts
    assert parse_prompt(split_tag(text)[1]) == MotionPrompt.load(GREETING, 25)
    drop(rig, "greeting.csv", GREETING.read_bytes(), fps=25)
    rig.ask("stop", emergency=False)
    wait_for_clip(rig)
    assert len(rig.prompts) == 1


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [("../a.csv", b"1,2\n3,4", "cannot read ../a.csv: its rows have 2"), ("a.pkl", b"", "a clip's name ends in .csv")],
)
def test_a_dropped_file_that_is_no_clip_is_refused_by_its_own_name(rig, name, data, message):
    drop(rig, name, data, fps=30)
    wait_for_clip(rig)
    assert (message in rig.note, rig.prompts) == (True, [])


def test_a_clips_ghost_has_its_own_height_and_the_bar_its_progress(rig):
    qpos = [1, 0, 0.5, 1, 0, 0, 0, *rig.bundle.robot.column("default")]
    rig.summary |= {"ghost": " ".join(map(str, qpos)), "clip": "1.50 6.00"}
    rig.run(0.1)
    view = rig.view()
    assert (view["picture"]["ghost"][0][12:15], view["clip"]) == ([1, 0, 0.5], [1.5, 6])
    rig.summary = None
    rig.run(2)
    assert rig.view()["clip"] is None
