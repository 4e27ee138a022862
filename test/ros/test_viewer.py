"""The console in a real browser, on the simulated robot. The tests share one launch, and the last one restarts it."""

import math
import os
import re
import signal
from contextlib import contextmanager

import pytest
from browser import DESKTOP, PHONE, free_port, open_page, webdriver
from harness import open_graph


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    port = free_port()
    with open_graph(tmp_path_factory.mktemp("viewer")) as graph:
        added = f"    viewer_port: {port}\r\n    push_speed: 5\r\n"  # no robot withstands that push
        graph.params.write_bytes(graph.params.read_bytes() + added.encode())
        graph.launch("sim", "viewer:=true")
        with open_page(graph, port) as page:
            yield page


@pytest.fixture
def page(opened):
    opened.wait_ready()
    opened.press("Tasks")
    yield opened
    assert opened.errors() == []


@contextmanager
def frozen(graph, node):
    process = graph.child(node)
    os.kill(process, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(process, signal.SIGCONT)


def position(graph):
    point = graph.odometry[-1].pose.pose.position
    return point.x, point.y


def test_the_box_takes_every_kind_of_prompt_and_recalls_it(page):
    assert page.browser.title == "bfm_ros"
    page.wait("load", "_joint")
    page.wait("limits", "speed ")
    page.send("goal: left_shoulder_roll_joint=1.4 waist_yaw_joint=0.5")
    page.graph.wait(lambda: page.graph.joint("left_shoulder_roll_joint") > 1.2, "the goal")
    page.send("utility: vx * (power < 130)")
    page.graph.wait(lambda: page.graph.velocity()[0] > 0.2, "the utility")
    page.send("place: 0.3 0 0")
    page.wait("note", "arrived")
    page.type(webdriver.Keys.ARROW_UP)
    assert page.box == "utility: vx * (power < 130)"
    assert [text.split(":")[0] for text in page.texts("#prompts .snippet")] == ["place", "utility", "goal"]


def test_a_task_takes_its_controls_values_and_the_plot_marks_each_change(page):
    speed = page.find(".task input[name=vx]")
    speed.send_keys(webdriver.Keys.CONTROL, "a", webdriver.Keys.NULL, "-", webdriver.Keys.ENTER)
    page.wait("note", "Not sent: vx must be a number")
    speed.send_keys(webdriver.Keys.CONTROL, "a", webdriver.Keys.NULL, "0,4")
    page.type("a draft")
    page.press("walk")
    page.wait("task", "walk(vx=0.4,")
    assert page.box == "a draft"
    page.graph.wait_velocity(vx=0.4)
    page.until(lambda: re.fullmatch(r"1\.00|0\.[6-9]\d", page.fact("achieved")), "a good achieved score")
    assert float(page.fact("predicted")) > 0.6
    assert re.fullmatch(r"bls@wr, \d+ ms", page.fact("inference"))
    changes = len(page.texts("#plot .change"))
    page.press("bow")
    page.until(lambda: len(page.texts("#plot .change")) == changes + 1, "the change in the plot")
    assert page.texts("#plot .tick:not(.time)") == ["0", "0.5", "1"]


def test_the_slider_blends_the_last_two_tasks(page):
    for prompt in ("walk(vx=0.6)", "stand"):
        page.send(prompt)
        page.until(lambda prompt=prompt: page.texts("#blend-to option")[:1] == [prompt], "the task among the choices")
    page.press("History")
    page.graph.wait_standing()
    page.find("#blend-share").send_keys(*[webdriver.Keys.PAGE_DOWN] * 3)
    page.wait("task", "blend: 80% “walk(vx=0.6)”, 20% “stand”")
    page.graph.wait_velocity(vx=0.6)
    page.find("#blend-share").send_keys(webdriver.Keys.END)
    page.wait("task", "blend: 0%")
    page.graph.wait_standing()
    page.press("Stop")
    page.wait("note", "stopped")


def test_a_refusal_leaves_the_task_running_and_stop_where_it_was(page):
    page.press("walk")
    page.wait("task", "walk")
    page.actions().move_to_element(page.button("Stop")).perform()
    page.send("wlak")
    page.wait("note", "refused: unknown name 'wlak'")
    assert page.fact("task").startswith("walk")
    page.actions().click().perform()
    page.wait("task", "stand")
    assert page.fact("note").endswith("” stopped")
    page.actions().click().perform()
    page.graph.wait_standing()


@pytest.mark.parametrize("size", [PHONE, DESKTOP])
def test_messages_cover_nothing_offer_prompts_and_can_be_closed(page, size):
    page.resize(size)
    page.send("left_hand: 0.1 0.2 1.85")
    page.wait("warning", "out of reach by")
    page.send("raise your left hand")
    page.wait("note", "refused")
    assert all(map(page.is_on_top, ("#stop", "#emergency-stop", "#prompt", "#stage")))
    page.find("#suggestions button").click()
    assert page.box == 'raise_arm(side="left")'
    # In one step, because a warning comes back when it says something new.
    close = "for (const button of arguments) button.click(); return document.getElementById('messages').offsetHeight"
    assert page.browser.execute_script(close, page.find("#close-warning"), page.find("#close-note")) == 0
    page.press("Stop")
    page.until(lambda: not page.fact("warning"), "the warning go")


def test_a_prompt_is_shown_as_text(page):
    prompt = "bow # <b id='made'>**bold**</b> &amp; {x}"
    page.send(prompt)
    page.wait("task", prompt)
    assert page.texts("#made") == []


def test_a_click_on_the_floor_is_walked_to(page):
    page.graph.wait_standing()
    start = position(page.graph)
    page.actions().move_to_element_with_offset(page.find("#figure"), -300, -300).click().perform()
    page.wait("note", "Not sent: click on the grid")
    page.actions().move_to_element_with_offset(page.find("#figure"), -150, 250).click().perform()
    page.wait("task", "place:")
    target = [float(word) for word in page.fact("task").split()[1:3]]
    page.until(lambda: page.find("#place").get_attribute("d"), "the target's mark")
    page.wait("note", "arrived")
    assert math.dist(position(page.graph), target) < 0.15 < 0.4 < math.dist(start, target)
    shown = [float(number) for number in re.findall(r"-?\d+\.\d+", page.fact("position"))]
    assert shown[:2] == pytest.approx(target, abs=0.2)


def test_two_fingers_zoom_and_send_the_robot_nowhere(page):
    def span():
        return abs(page.find("#left-hand").rect["x"] - page.find("#right-hand").rect["x"])

    before = span()
    prompts = page.texts("#prompts code")
    page.touch([(200, 700), (300, 700)], [(200, 700), (350, 700)])
    page.until(lambda: span() > 1.3 * before, "the picture grow")
    page.touch([(200, 700), (350, 700)], [(200, 700), (300, 700)])
    page.until(lambda: span() < 1.2 * before, "the picture shrink")
    assert page.texts("#prompts code") == prompts


def test_the_robot_is_driven_only_while_the_button_is_held(page):
    page.press("Move")
    page.actions().click_and_hold(page.button("Forward")).perform()
    page.graph.wait_velocity(vx=0.5)
    page.actions().move_to_element(page.find("h1")).release().perform()
    page.graph.wait_standing()


def test_what_the_look_ahead_foresaw_is_shown(page):
    joints = ("shoulder_pitch", "shoulder_roll", "shoulder_yaw", "elbow")
    arms = " ".join(f"{side}_{joint}_joint" for side in ("left", "right") for joint in joints)
    folded = "-0.5 -0.2 -1.3 -0.3 -0.5 0.2 1.3 -0.3"
    page.send(f"motion: {arms}; 6 s: {folded}; 20 s: {folded}")
    page.wait("note", "taken back, because the look-ahead shows that")
    page.wait("task", "stand")
    page.graph.wait_standing()


def test_a_hand_follows_its_ring(page):
    ring = page.find("#left-hand")
    start = ring.rect["y"]
    page.actions().click_and_hold(ring).move_by_offset(-40, -50).move_by_offset(-30, -50).release().perform()
    page.wait("task", "left_hand")
    page.until(lambda: re.fullmatch(r"1\.00|0\.[6-9]\d", page.fact("achieved")), "the hand at its goal")
    assert ring.rect["y"] == pytest.approx(start - 100, abs=25)
    page.press("Stop")


def test_a_hand_that_is_dragged_on_a_drive_comes_along_and_all_three_tasks_show(page):
    def hand_goals():
        return [text for text in page.texts("#bfm-task code") if text.startswith("left_hand")]

    page.graph.wait_standing()
    typed = "left_hand: 0.3 0.25 0.9"
    for prompt in ("right_hand: 0.3 -0.25 0.9", typed):  # clear of the hips, and the rings stay put
        page.send(prompt)
        page.wait("task", prompt)
    page.until(lambda: len(page.texts("#handles .target")) == 2, "the rings at their goals")
    page.graph.wait_standing()
    start = position(page.graph)
    page.press("Move")
    ring = page.find("#left-hand").rect
    x, y = ring["x"] + ring["width"] / 2, ring["y"] + ring["height"] / 2
    page.mouse("Pressed", x, y)
    page.mouse("Moved", x, y - 30)
    page.until(lambda: set(hand_goals()) - {typed}, "the dragged goal in place of the typed one")
    page.actions().key_down("w").perform()
    page.graph.wait(lambda: math.dist(position(page.graph), start) > 1, "a metre's walk")
    [first] = page.until(hand_goals, "the hand's goal")
    page.mouse("Moved", x, y - 50)

    def three_tasks_with_a_new_goal():
        lines = sorted(page.texts("#bfm-task code"))
        return len(lines) == 3 and first not in lines and lines

    left, right, velocity = page.until(three_tasks_with_a_new_goal, "the hand's next goal")
    page.until(lambda: page.is_on_top("#bfm-task code:nth-child(3)"), "the third line in sight")
    page.mouse("Released", x, y - 50)
    page.actions().key_up("w").perform()
    assert (right.split(":")[0], velocity.split(":")[0]) == ("right_hand", "velocity")
    assert math.dist(*([float(word) for word in text.split()[1:4]] for text in (first, left))) < 0.1
    page.press("Stop")


def test_the_sliders_move_a_ghost_and_then_the_robot(page):
    page.wait("task", "stand")
    page.press("Pose")
    slider = page.find("input[name=right_shoulder_roll_joint]")
    slider.send_keys(*[webdriver.Keys.PAGE_DOWN] * 3)
    angle = float(slider.get_property("value"))
    page.until(lambda: min(map(page.pixels().get, ("robot", "ghost"))) > 1000, "the robot and the ghost")
    assert page.graph.joint("right_shoulder_roll_joint") > angle + 0.5
    page.press("Send the pose")
    page.graph.wait(lambda: abs(page.graph.joint("right_shoulder_roll_joint") - angle) < 0.15, "the pose")


def test_a_task_can_be_held_and_is_shown_on_the_sliders_until_it_is_released(page):
    slider = "input[name=left_elbow_joint]"
    default = float(page.find(slider).get_property("value"))
    page.press("carry")
    page.wait("task", "carry")
    page.press("Hold this task")
    page.wait("held", "carry")
    held = float(page.find(slider).get_property("value"))
    page.graph.wait(lambda: abs(page.graph.joint("left_elbow_joint") - held) < 0.2 < abs(held - default), "that pose")
    page.press("Release")
    page.wait("held", "nothing")


def test_each_tab_has_its_own_draft(page):
    first = page.browser.current_window_handle
    page.type("walk(")
    page.browser.switch_to.new_window("tab")
    page.open()
    page.wait_ready()
    assert page.box == ""
    page.send("bow")
    page.wait("task", "bow")
    page.browser.close()
    page.browser.switch_to.window(first)
    assert page.box == "walk("


def test_a_phone_shows_the_robot_above_the_panel(page):
    page.resize(PHONE)
    stage = page.find("#stage").rect
    assert stage["y"] + stage["height"] <= page.find("main").rect["y"] + 1
    assert page.pixels()["robot"] > 1000
    page.resize(DESKTOP)


def test_an_emergency_stop_is_explained_and_ends_a_reset(page):
    places = [page.button(label).rect for label in ("Stop", "Emergency stop")]
    page.send("wlak")
    page.wait("note", "wlak")
    page.press("Emergency stop")
    page.wait("reason", "The emergency stop is pressed")
    assert (page.fact("mode"), "wlak" in page.fact("note")) == ("fault", False)
    assert page.fact("next").startswith("Press Release emergency stop")
    assert [page.button(label).rect for label in ("Stop", "Emergency stop")] == places
    page.send("t_pose")
    page.wait("note", "“t_pose” was not sent")

    page.press("Release emergency stop")
    page.wait("reason", "The emergency stop is released")
    page.press("Emergency stop")
    page.wait("reason", "The emergency stop is pressed")

    buttons = [page.button(label) for label in ("Reset simulation", "Emergency stop")]
    page.browser.execute_script("for (const button of arguments) button.click()", *buttons)
    page.wait("note", "The emergency stop ended the reset")
    page.graph.modes.clear()
    page.actions().double_click(page.button("Reset simulation")).perform()
    page.wait("note", "The simulation was reset")
    page.graph.wait_standing()
    assert [mode.data for mode in page.graph.modes].count("ramping") == 1


def test_a_real_fall_is_explained_and_the_page_recovers_from_it(page):
    page.press("Push the robot")
    page.wait("headline", "Fault")
    assert re.search(r"tilt|rad/s", page.fact("reason"))
    assert page.fact("headline") == "Fault: the robot fell, and is limp"
    assert "Reset simulation" in page.fact("next")
    page.press("Get up")
    page.wait_ready()
    page.graph.wait_standing()


def test_a_frozen_viewer_is_noticed_and_does_not_hold_the_robot_up(page):
    with frozen(page.graph, "viewer_node"):
        assert page.graph.client.reward("walk(vx=0.4)")["state"] == "running"
        page.graph.wait_velocity(vx=0.4)
        page.wait("headline", "No connection")
        assert (page.fact("mode"), page.fact("task"), page.fact("limits")) == ("unknown",) * 3
    page.wait("task", "walk(vx=0.4)")


@pytest.mark.parametrize(("node", "name"), [("task_node", "task_node"), ("sim_node", "The driver")])
def test_a_frozen_node_is_named(page, node, name):
    page.send("bow")
    page.wait("task", "bow")
    with frozen(page.graph, node):
        page.wait("headline", f"{name} does not answer")
        assert (page.fact("task"), page.texts("#prompts small")[0]) == ("unknown", "unknown")


def test_the_page_outlives_a_killed_node_and_a_restart(page):
    page.press("walk")
    page.wait("task", "walk")
    page.type("a draft")
    launch = page.graph.processes[-1]
    os.kill(page.graph.child("policy_node"), signal.SIGKILL)
    page.wait("mode", "unknown")
    assert page.fact("task") == "unknown"
    os.killpg(launch.pid, signal.SIGINT)
    page.wait("headline", "No connection")
    page.graph.wait(lambda: launch.poll() is not None, "the launch end")
    page.graph.launch("sim", "viewer:=true")
    page.wait_ready()
    assert (page.fact("task"), page.box) == ("stand", "a draft")
