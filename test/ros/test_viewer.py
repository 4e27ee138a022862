"""The viewer, in a real browser."""

import os
import re
import shutil
import signal
import socket

import pytest
from harness import open_graph

pytest.importorskip("mjviser")
webdriver = pytest.importorskip("selenium.webdriver")
if not shutil.which("chromedriver"):
    pytest.skip("the viewer's tests need Chromium and chromedriver", allow_module_level=True)

# Drawing the robot in software would starve the nodes.
NO_DRAWING = """
for (const name of ['drawArrays', 'drawElements', 'drawArraysInstanced', 'drawElementsInstanced', 'blitFramebuffer'])
    WebGL2RenderingContext.prototype[name] = () => {};
window.requestAnimationFrame = (callback) => setTimeout(() => callback(performance.now()), 100);
window.cancelAnimationFrame = clearTimeout;
"""


class Page:
    def __init__(self, graph, browser):
        self.graph, self.browser = graph, browser

    def fact(self, name):
        return self.browser.execute_script(f"return document.getElementById('bfm-{name}')?.textContent ?? ''")

    def wait(self, name, text):
        self.until(lambda: text in self.fact(name), f"'{text}' as the page's {name}")

    def until(self, condition, what):
        self.graph.wait(lambda: self.graph.client.spin(0.2) or condition(), what)

    def send(self, prompt):
        box = self.browser.find_element("css selector", "form input")
        box.send_keys(webdriver.Keys.CONTROL, "a")
        box.send_keys(prompt, webdriver.Keys.ENTER)

    def press(self, label):
        button = self.browser.find_element("xpath", f"//button[normalize-space()='{label}']")
        self.until(button.is_enabled, f"the button {label}")
        self.browser.execute_script("arguments[0].click()", button)


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    for flag in (
        "headless",
        "no-sandbox",
        "no-proxy-server",
        "disable-background-networking",
        "enable-unsafe-swiftshader",
    ):
        options.add_argument(f"--{flag}")
    with open_graph(tmp_path_factory.mktemp("viewer")) as graph:
        graph.params.write_bytes(graph.params.read_bytes() + f"    viewer_port: {port}\r\n".encode())
        graph.launch("sim", "viewer:=true")
        graph.wait_mode("active")
        url = graph.wait(lambda: re.search(r"http://127\.0\.0\.1:\d+", graph.log), "the viewer's address")[0]
        with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
            browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": NO_DRAWING})
            browser.get(url)
            page = Page(graph, browser)
            page.wait("mode", "active")
            yield page


def test_a_typed_prompt_moves_the_robot_and_stop_stops_it(page):
    page.send("walk(vx=0.5)")
    page.wait("task", "walk(vx=0.5)")
    assert re.fullmatch(r"bls@wr, \d+ ms", page.fact("inference"))
    page.graph.wait_velocity(vx=0.5)
    page.until(lambda: page.browser.find_elements("css selector", ".uplot canvas"), "the reward's plot")
    assert not [entry for entry in page.browser.get_log("browser") if entry["level"] == "SEVERE"]
    page.press("Stop")
    page.wait("task", "stand")
    page.graph.wait_standing()


def test_a_button_runs_its_task_and_a_refusal_leaves_it_running(page):
    page.press("crouch")
    page.graph.wait(lambda: page.graph.height < 0.62, "a crouch")
    page.send("wlak")
    page.wait("note", "refused: unknown name 'wlak'")
    assert page.fact("task") == "crouch"


def test_a_prompt_is_shown_as_text(page):
    prompt = "bow # <b id='made'>**bold**</b> &amp; {x}"
    page.send(prompt)
    page.wait("task", prompt)
    assert not page.browser.find_elements("id", "made")


def test_reset_recovers_from_an_emergency_stop(page):
    page.press("Emergency stop")
    page.wait("mode", "fault")
    page.graph.wait(lambda: page.graph.height < 0.4, "the collapse")
    page.press("Reset")
    page.wait("mode", "active")
    page.graph.wait_standing()


def test_push_moves_the_robot(page):
    page.press("Stop")
    page.graph.wait_standing()
    page.press("Push")
    speeds = lambda: (message.twist.twist.linear for message in page.graph.odometry)  # noqa: E731
    page.graph.wait(lambda: any(abs(speed.x) + abs(speed.y) > 0.15 for speed in speeds()), "the push")


def test_a_frozen_viewer_does_not_hold_the_robot_up(page):
    viewer = page.graph.child("viewer_node")
    os.kill(viewer, signal.SIGSTOP)
    try:
        assert page.graph.client.reward("walk(vx=0.4)")["state"] == "running"
        page.graph.wait_velocity(vx=0.4)
    finally:
        os.kill(viewer, signal.SIGCONT)
