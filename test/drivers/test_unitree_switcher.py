"""Releasing Unitree's own controller."""

import json

import pytest

from bfm_ros.drivers.unitree.codec import RELEASE_MODE
from bfm_ros.drivers.unitree.g1 import G1
from bfm_ros.drivers.unitree.switcher import RELEASE_ATTEMPTS, MotionSwitcher


class Robot:
    """It answers the releases with `codes`, in turn."""

    def __init__(self, codes):
        self.codes = list(codes)
        self.controller = "ai"
        self.releases = 0
        self.now = 0.0
        self.switcher = MotionSwitcher(G1(), self.answer, required=True)

    def answer(self, request_id, call):
        code = 0
        if call == RELEASE_MODE:
            code = self.codes[self.releases]
            self.releases += 1
            self.controller = self.controller if code else ""
        self.switcher.on_response(request_id, code, json.dumps({"name": self.controller}))

    def wait(self, seconds):
        for _ in range(2 * seconds):
            self.now += 0.5
            self.switcher.poll(self.now)


def test_a_busy_switcher_is_asked_again_but_a_later_controller_is_left_alone():
    robot = Robot([7002, 7002, 0])
    robot.wait(5)
    assert (robot.releases, "'ai'" in robot.switcher.fault.reason) == (0, True)
    robot.switcher.release(robot.now)
    robot.wait(5)
    assert robot.switcher.fault is None
    robot.controller = "normal"
    robot.wait(20)
    assert (robot.releases, robot.switcher.released) == (3, False)


def test_a_release_that_keeps_failing_is_reported_with_its_code():
    robot = Robot([7008] * 10)
    robot.switcher.release(robot.now)
    robot.wait(30)
    assert robot.releases == RELEASE_ATTEMPTS
    assert "the code 7008 (the release failed)" in robot.switcher.fault.reason


@pytest.mark.parametrize("required", [True, False])
def test_silence_means_released_only_if_the_user_vouches_for_it(required):
    switcher = MotionSwitcher(G1(), lambda request_id, call: None, required)
    switcher.poll(0.0)
    switcher.on_response(1, 0, '{"name": ""}')  # to another program's request
    assert switcher.released != required
