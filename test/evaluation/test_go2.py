"""The shipped Go2, by the measures of its card."""

import numpy as np
import pytest

from bfm_ros import Bundle, TaskEngine, rollout
from bfm_ros.evaluation.floor import score_get_ups
from bfm_ros.evaluation.robustness import score_shoves
from bfm_ros.evaluation.scoring import read_suite, score_suite
from bfm_ros.sim.conditions import Conditions
from bfm_ros.sim.loop import ClosedLoop


@pytest.fixture(scope="module")
def go2():
    return TaskEngine(Bundle("go2"), device="cpu", check=False)


def test_it_earns_its_suite_without_a_fall(go2):
    result = score_suite(go2, read_suite(go2.bundle), device="cpu")
    assert result["mean"] >= 0.85
    assert result["falls"] == 0


def test_it_holds_every_speed_and_not_only_round_ones(go2):
    wanted = np.arange(0.1, 1.26, 0.03)
    runs = rollout(go2.bundle, [go2.velocity(speed) for speed in wanted], seconds=6)
    speeds = [run.quantities["base.vx"][run.time > 3].mean() for run in runs]
    np.testing.assert_allclose(speeds, wanted, atol=0.1)


def test_it_gets_up_and_stays_up_when_shoved(go2):
    assert score_get_ups(go2, 20, seed=3, device="cpu")["part_standing"] >= 0.9
    assert score_shoves(go2, 20, seed=3, device="cpu", conditions=Conditions(push=1))["part_standing"] >= 0.95


def test_it_stays_up_when_stopped_or_reversed_in_its_fastest_sidestep(go2):
    low, high = go2.velocity_range
    velocities = np.random.default_rng(0).uniform(low, high, (200, 3))
    velocities[:, 1] = low[1]
    changed = velocities * (0, -1, 0)
    changed[::2] = 0
    loop = ClosedLoop(go2.bundle, range(len(velocities)), "cpu")
    for wanted in (velocities, changed):
        contexts = np.array([go2.velocity(*velocity).context for velocity in wanted])
        for _ in range(110):
            loop.step(contexts)
    assert loop.fallen.sum() <= 2
