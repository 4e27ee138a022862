"""The console in Chromium, worked with a real pointer and real keys."""

import shutil
import socket
from contextlib import contextmanager

import pytest

pytest.importorskip("websockets")
webdriver = pytest.importorskip("selenium.webdriver")
if not shutil.which("chromedriver"):
    pytest.skip("the console's tests need Chromium and chromedriver", allow_module_level=True)

DESKTOP = (1280, 800)
PHONE = (390, 700)
FLAGS = ("headless", "no-sandbox", "no-proxy-server", "disable-background-networking", "enable-unsafe-swiftshader")

# Drawing in software would starve the nodes, so frames are rare, and the robot is left out until a test asks for it.
SPARING = """
const draw = WebGL2RenderingContext.prototype.drawElements;
WebGL2RenderingContext.prototype.drawElements = function (...values) { if (window.drawing) draw.apply(this, values); };
window.requestAnimationFrame = (callback) => setTimeout(() => { callback(); window.afterFrame?.(); }, 300);
"""

COUNT_PIXELS = """
const done = arguments[0];
window.drawing = true;
window.afterFrame = () => {
  const gl = document.getElementById("figure").getContext("webgl2");
  const bytes = new Uint8Array(4 * gl.canvas.width * gl.canvas.height);
  gl.readPixels(0, 0, gl.canvas.width, gl.canvas.height, gl.RGBA, gl.UNSIGNED_BYTE, bytes);
  const counts = { robot: 0, ghost: 0, wood: 0 };
  for (let at = 0; at < bytes.length; at += 4) {
    if (bytes[at + 1] > 2 * bytes[at] + 20) counts.ghost++;
    else if (bytes[at] > 1.5 * bytes[at + 2] + 10) counts.wood++;
    else if (bytes[at + 3] === 255) counts.robot++;
  }
  window.drawing = window.afterFrame = null;
  done(counts);
};
document.getElementById("figure").dispatchEvent(new Event("pointerleave"));
"""

IS_ON_TOP = """
const wanted = document.querySelector(arguments[0]);
if (!wanted) return false;
const { x, y, width, height } = wanted.getBoundingClientRect();
const spots = [[0.1, 0.1], [0.9, 0.1], [0.5, 0.5], [0.1, 0.9], [0.9, 0.9]];
const found = spots.map(([right, down]) => document.elementFromPoint(x + right * width, y + down * height));
return found.every((element) => wanted.contains(element));
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Page:
    def __init__(self, graph, browser, url):
        self.graph = graph
        self.browser = browser
        self.url = url

    def open(self):
        self.browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": SPARING})
        self.resize(DESKTOP)
        self.browser.get(self.url)

    def resize(self, size):
        metrics = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((found) => found.textContent)"
        return self.browser.execute_script(script, selector)

    def fact(self, name):
        return self.texts(f"#bfm-{name}")[0]

    def pixels(self):
        """How many the robot, the ghost and a wooden obstacle cover in the next frame."""
        return self.browser.execute_async_script(COUNT_PIXELS)

    def until(self, condition, what):
        try:
            return self.graph.wait(lambda: self.graph.client.spin(0.1) or condition(), what)
        except Exception:
            print("The page says:", self.texts("[id^=bfm-], #actions button"))
            raise

    def wait(self, name, text):
        self.until(lambda: text in self.fact(name), f"'{text}' as the page's {name}")

    def wait_ready(self):
        self.wait("headline", "ready for a prompt")

    def actions(self):
        return webdriver.ActionChains(self.browser, duration=0)

    def touch(self, *frames):
        """Puts fingers down at the first frame's (x, y) pixels, moves them through the rest, and lifts them."""
        for kind, pixels in zip(
            ["touchStart", *["touchMove"] * len(frames[1:]), "touchEnd"], [*frames, []], strict=True
        ):
            points = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(pixels)]
            self.browser.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    def mouse(self, event, x, y):
        """One step of a drag that outlasts a chain of actions, whose end takes the pointer's capture away."""
        fields = {"type": f"mouse{event}", "x": x, "y": y, "button": "left", "buttons": int(event != "Released")}
        self.browser.execute_cdp_cmd("Input.dispatchMouseEvent", fields | {"clickCount": 1})

    def drop(self, path):
        """Lets go of a file over the robot."""
        data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
        for kind in ("dragEnter", "dragOver", "drop"):
            self.browser.execute_cdp_cmd("Input.dispatchDragEvent", {"type": kind, "x": 200, "y": 200, "data": data})

    def is_on_top(self, selector):
        """Whether it is in the window, and nothing covers its corners or its middle."""
        return self.browser.execute_script(IS_ON_TOP, selector)

    @property
    def box(self):
        return self.find("#prompt").get_property("value")

    def type(self, *keys):
        self.find("#prompt").send_keys(webdriver.Keys.CONTROL, "a", webdriver.Keys.NULL, *keys)

    def send(self, prompt):
        self.type(prompt, webdriver.Keys.ENTER)

    def button(self, label):
        """Once it can be pressed."""
        path = f"//button[normalize-space(text())='{label}' and not(@disabled) and not(ancestor-or-self::*[@hidden])]"
        return self.until(lambda: self.browser.find_elements("xpath", path), f"the button {label}")[0]

    def press(self, label):
        self.button(label).click()

    def errors(self):
        """The scripts' errors since the last call. A refused connection is none."""
        entries = self.browser.get_log("browser")
        return [entry for entry in entries if entry["level"] == "SEVERE" and entry["source"] != "network"]


@contextmanager
def open_page(graph, port):
    """The page of a viewer_node that the graph has started, or soon will."""
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    for flag in FLAGS:
        options.add_argument(f"--{flag}")
    url = f"http://127.0.0.1:{port}"
    graph.wait(lambda: url in graph.log, "the viewer's address")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        page = Page(graph, browser, url)
        page.open()
        yield page
