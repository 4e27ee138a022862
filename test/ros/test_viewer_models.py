"""The console in a real browser, on the learned G1 beside a table and on the Go2."""

from contextlib import contextmanager

import pytest
from browser import DESKTOP, PHONE, free_port, open_page, webdriver
from harness import open_graph

from bfm_ros.files import share_dir

GREETING = share_dir() / "config" / "motions" / "greeting.csv"
TABLE = share_dir() / "config" / "scenes" / "table.xml"


@contextmanager
def console(folder, *arguments):
    port = free_port()
    with open_graph(folder) as graph:
        graph.params.write_bytes(graph.params.read_bytes() + f"    viewer_port: {port}\r\n".encode())
        graph.launch("sim", "viewer:=true", *arguments)
        with open_page(graph, port) as page:
            page.wait_ready()
            yield page
            assert page.errors() == []


def test_a_scene_is_drawn_and_a_dropped_clip_plays_with_its_ghost_until_it_is_stopped(tmp_path):
    with console(tmp_path, "model:=g1_learned", f"mjcf:={TABLE}") as page:
        for _ in range(4):  # the table starts behind the camera
            page.find("#zoom-out").click()
        page.until(lambda: page.pixels()["wood"] > 1000, "the table")
        page.drop(GREETING)
        page.wait("note", "a CSV does not give its rate")
        page.find("#clip-fps").send_keys("5", webdriver.Keys.ENTER)
        page.until(lambda: page.find("#clip-progress").get_property("value") > 1, "the clip's progress")
        assert page.pixels()["ghost"] > 200
        for size in (PHONE, DESKTOP):
            page.resize(size)
            assert all(map(page.is_on_top, ("#stop", "#emergency-stop", "#stop-clip", "#stage")))
        page.press("Stop the clip")
        page.wait("task", "stand")
        page.until(lambda: not page.find("#clip-bar").is_displayed(), "the bar go")


def test_a_quadruped_is_drawn_and_driven_and_has_nothing_for_hands(tmp_path):
    with console(tmp_path, "model:=go2") as page:
        page.until(lambda: page.pixels()["robot"] > 1000, "the robot")
        assert page.texts("#handles *") == []
        assert not any(page.find(f"[data-needs={need}]").is_displayed() for need in ("hands", "clips"))
        page.press("crouch")
        page.graph.wait(lambda: page.graph.height < 0.25, "the crouch")
        page.send("left_hand: 0.3 0.2 0.3")
        page.wait("note", "refused")
        assert "has no left hand" in page.fact("note")
        page.press("Move")
        page.actions().click_and_hold(page.button("Forward")).perform()
        page.graph.wait(lambda: page.graph.velocity()[0] == pytest.approx(0.5, abs=0.1), "the drive")
        page.actions().release().perform()
        page.send("place: 0 1 1.57")
        page.wait("note", "arrived")
