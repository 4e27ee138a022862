import gc
import importlib.util

import pytest

if importlib.util.find_spec("rclpy") is None:
    pytest.skip("ROS 2 is not installed", allow_module_level=True)

from harness import open_graph


@pytest.fixture(autouse=True)
def _collect_between_tests():
    """A test plays a driver or a joystick, and a full collection here can pause it for longer than a watchdog waits."""
    gc.disable()
    yield
    gc.enable()


@pytest.fixture
def graph(tmp_path):
    """An empty namespace, in which a test starts the processes that it needs."""
    with open_graph(tmp_path) as graph:
        yield graph


@pytest.fixture(scope="module")
def launched(tmp_path_factory):
    with open_graph(tmp_path_factory.mktemp("sim")) as graph:
        graph.launch("sim")
        graph.wait_mode("active")
        yield graph


@pytest.fixture
def sim(launched):
    """`bfm launch sim`, with the robot standing at the origin."""
    launched.call("bfm/stop")
    launched.call("sim/reset")
    launched.wait(lambda: launched.joints and launched.odometry and launched.time < 1, "the reset")
    return launched
