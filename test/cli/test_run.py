"""`bfm run --offline`."""

import ctypes.util
import json
import subprocess
import sys

import numpy as np
import pytest

from bfm_ros.files import share_dir
from bfm_ros.prompts.routine import read_routine
from bfm_ros.recording.flight import read_flight
from bfm_ros.robot.quantities import Quantities
from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.tasking.performer import SimulatedPerformer
from bfm_ros.tasking.player import play
from bfm_ros.tasking.session import Session


@pytest.fixture
def routine(tmp_path):
    def write(*steps):
        (tmp_path / "routine.yaml").write_text("".join(f"- {step}\n" for step in steps))
        return tmp_path / "routine.yaml"

    return write


@pytest.fixture
def session(engine):
    return Session(engine, ClosedLoop(engine.bundle, [0]))


def test_the_shipped_errand_is_done(bfm, bundle, tmp_path):
    output = bfm("run", share_dir() / "config/routines/errand.yaml", "--record", tmp_path / "errand.mcap", "--json")
    steps = [json.loads(line) for line in output.splitlines()]
    assert [step["succeeded"] for step in steps] == [True] * 8

    ends = np.cumsum([step["seconds"] for step in steps])
    states = read_flight(tmp_path / "errand.mcap", bundle).states(ends)
    quantities = Quantities(bundle.kinematics, states)
    there, squatting, _, back, kneeling, _, _, waved = range(8)
    assert states.base_pos[there, :2] == pytest.approx((1.5, 0), abs=0.15)
    assert quantities["base.z"][squatting] < 0.5
    assert states.base_pos[back, :2] == pytest.approx((0, 0), abs=0.3)
    assert min(quantities["left_hand.x"][back], quantities["right_hand.x"][back]) > 0.2
    assert max(quantities["left_knee_link.z"][kneeling], quantities["right_knee_link.z"][kneeling]) < 0.15
    assert quantities["base.z"][waved] > 0.7


def test_no_step_runs_unless_all_would_be_accepted(bfm, routine, tmp_path):
    path = routine("walk", "wlak", "place: 500 0 0", "bow")
    refusals = bfm("run", path, "--record", tmp_path / "run.mcap", status=1).splitlines()
    assert [line.removeprefix("refused: ").split(",")[0] for line in refusals] == ["step 2", "step 3"]
    assert not (tmp_path / "run.mcap").exists()
    assert "step 1, bow: it is accepted" in bfm("run", routine("bow"), "--offline", "--check")
    assert "need --offline" in bfm("run", path, "--seed", 1, status=2)


def test_a_failed_step_ends_the_routine_with_status_1_and_still_leaves_its_video(routine, tmp_path):
    image = pytest.importorskip("PIL.Image", reason="videos need the pictures extra")
    if not ctypes.util.find_library("OSMesa"):
        pytest.skip("videos need OSMesa")
    path = routine("{place: 5 0 0, timeout: 0.3}", "bow")
    command = [sys.executable, "-m", "bfm_ros.cli.main", "run", path, "--video", tmp_path / "run.gif"]
    process = subprocess.run(command, capture_output=True, text=True)
    (line,) = process.stdout.splitlines()
    assert (process.returncode, "FAILED after 0.3 s (it had not ended" in line) == (1, True)
    assert image.open(tmp_path / "run.gif").n_frames > 10


def test_steps_last_their_time_or_until_they_score_and_the_robot_then_stands_with_its_hold(routine, session):
    steps = read_routine(routine("{reward: walk(vx=0.5), seconds: 2}", "hold: carry", "crouch(height=0.6)"))
    ends = []
    for result in play(steps, SimulatedPerformer(session)):
        assert result.succeeded, result
        ends.append((session.time, session.director.summary()["prompt"], session.loop.states.base_pos[0, 2]))
    assert ends[0][:2] == (2.0, "walk(vx=0.5)")
    assert ends[1][1] == ""  # a hold replaces nothing, so it is the routine that ends the walk
    assert ends[2][2] == pytest.approx(0.6, abs=0.05)
    assert (session.director.summary()["prompt"], session.director.summary()["held"]) == ("", "carry")


def test_a_hold_is_taken_up_in_the_posture_of_the_step_before(routine, session):
    playing = play(read_routine(routine("crouch(height=0.6)", "hold: carry")), SimulatedPerformer(session))
    assert [next(playing).succeeded, next(playing).succeeded] == [True, True]
    quantities = session.rollout().quantities
    assert quantities["base.z"][-1] == pytest.approx(0.6, abs=0.05)
    assert quantities["left_hand.x"][-1] > 0.2


@pytest.mark.parametrize("ending", ["timeout: 2.1", "seconds: 2.1"])
def test_a_step_that_falls_short_of_its_score_fails(routine, session, ending):
    steps = read_routine(routine(f"{{reward: walk(vx=0.8), score: 1, {ending}}}", "bow"))
    (result,) = play(steps, SimulatedPerformer(session))
    assert not result.succeeded
    assert result.message.startswith(f"it scored {result.score:.2f} after 2.1 s, and needs 1")
    assert not session.director.ledger.jobs


def test_a_fall_ends_the_routine(routine, session):
    playing = play(
        read_routine(routine("{reward: stand, seconds: 0.2}", "hold: carry", "bow")), SimulatedPerformer(session)
    )
    assert next(playing).succeeded
    session.loop.limp(1.5)
    (result,) = playing
    assert (result.step.number, result.succeeded, result.message) == (2, False, session.loop.faults[0].reason)
