import numpy as np
import pytest

from bfm_ros import Bundle, PromptError, TaskEngine, rollout
from bfm_ros.evaluation.utilities import calibration, real_outcomes
from bfm_ros.inference.gdsf import Selector
from bfm_ros.inference.pursuit import Pursuit
from bfm_ros.model.networks import OutcomeNetworks
from bfm_ros.sim.loop import ClosedLoop

MEAN, STD = np.array([0.3, 0.1, 0.9, 0.7, 150]), np.array([0.2, 0.1, 0.3, 0.05, 40])


def exact(outcomes):
    return outcomes, np.zeros_like(outcomes)


def selector(engine, text, seed=0):
    return Selector(engine.utility(text), engine.bundle.gdsf, seed)


def settled_outcomes(engine, *texts):
    runs = rollout(engine.bundle, [engine.utility(text) for text in texts], seconds=8)
    assert not any(run.fallen[-1] for run in runs)
    return [real_outcomes(engine.bundle, run)[15:25] for run in runs]


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("vx", [1, 0, 0, 0, 0]),
        ("3 - (power / 100 - 2 * wz)", [0, 0, 2, 0, -0.01]),
        ("linear(0, w_vy=-1)", [0, -1, 0, 0, 0]),
    ],
)
def test_a_linear_expression_is_recognised(engine, text, weights):
    np.testing.assert_allclose(engine.utility(text).weights, weights, atol=1e-9)


@pytest.mark.parametrize("text", ["vx * vy", "abs(vx)", "vx * (power < 600)", "gaussian", "threshold(max_power=130)"])
def test_any_other_is_sampled(engine, text):
    assert engine.utility(text).method == "gdsf_sampled"


def test_a_linear_utility_takes_the_corner_and_rests_in_what_it_ignores(engine):
    chosen = selector(engine, "vx - height")(MEAN, STD, exact)
    np.testing.assert_allclose(chosen[:4], [0.7, 0, 0.3, 0.6])
    assert chosen[4] > MEAN[4]


@pytest.mark.parametrize("seed", range(5))
def test_sampling_stays_in_the_envelope_and_finds_the_best_there(engine, seed):
    select = selector(engine, "gaussian(0.9, 0.15, 0.5, beta=0.5)", seed)
    choices = np.array([select(MEAN, STD, exact) for _ in range(10)])
    assert np.all(np.abs(choices - MEAN) <= 2 * STD + 1e-9)
    np.testing.assert_allclose(choices[-1, :3], [0.7, 0.15, 0.5], atol=0.08)


def test_when_all_samples_break_a_constraint_the_choice_is_not_random(engine):
    choices = [selector(engine, "vx * (power < 60)", seed)(MEAN, STD, exact) for seed in range(3)]
    np.testing.assert_array_equal(choices, [choices[0]] * 3)
    assert choices[0][4] == MEAN[4] - 2 * STD[4]


def test_the_policys_error_keeps_the_choice_away_from_a_constraint(engine):
    def choice(error):
        select = selector(engine, "power * (power < 160)")
        return [select(MEAN, STD, lambda outcomes: (outcomes, error * STD + 0 * outcomes)) for _ in range(10)][-1][4]

    assert choice(0.25) < 150 < choice(0) < 160


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "empty"),
        ("base.vx", "unknown name 'base.vx'.*vx"),
        ("walk", "unknown name 'walk'"),
        ("7", "utility is a constant"),
        ("sqrt(vx)", "NaN"),
        ("gaussian(5)", "utility is out of reach.*covers vx"),
        ("vx * (power < 0)", "out of reach.*power"),
        ("max(" + "vx, " * 200 + ")", "limit of 150 terms"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_utility_is_refused(engine, text, reason):
    with pytest.raises(PromptError, match=reason):
        engine.utility(text)


def test_an_outcome_is_no_name_in_a_reward(engine):
    with pytest.raises(PromptError, match="unknown name 'power'"):
        engine.reward("-power")


def test_a_bundle_without_gdsf_says_so(edit_manifest):
    with pytest.raises(PromptError, match="has no GDSF outcome model"):
        TaskEngine(Bundle(edit_manifest(lambda manifest: manifest.pop("gdsf")))).utility("vx")


def test_a_user_can_name_a_utility(bundle, tmp_path):
    (tmp_path / "tasks.yaml").write_text("thrifty: vx * (power < 130)\n")
    assert TaskEngine(bundle, tasks_file=tmp_path / "tasks.yaml").utility("thrifty").matters == (1, 0, 0, 0, 1)


def test_real_outcomes_lie_in_the_envelope(engine):
    assert all(0.85 < part < 0.99 for part in calibration(engine, robots=8, seed=1, device="cpu").values())


def test_the_three_families_in_closed_loop(engine):
    fast, near, low = settled_outcomes(engine, "linear", "gaussian(0.3, -0.2, 0.4)", "-height")
    assert fast[:, 0].mean() >= 0.75
    assert abs(fast[:, 2].mean()) <= 0.15
    assert engine.utility("gaussian(0.3, -0.2, 0.4)")(near).mean() >= 0.85
    assert low[:, 3].mean() < 0.6


def test_speed_rises_with_a_power_limit_that_holds(engine):
    limits = (70, 120, 180)
    runs = settled_outcomes(engine, *(f"threshold(max_power={limit})" for limit in limits))
    assert all((run[:, 4] >= limit).mean() <= 0.1 for run, limit in zip(runs, limits, strict=True))
    assert np.all(np.diff([0.05, *(run[:, 0].mean() for run in runs)]) > 0.05)


def test_switching_between_a_reward_and_a_utility_does_not_jolt(engine):
    def peak_joint_acceleration(tasks):
        loop, speeds = ClosedLoop(engine.bundle, [0]), []
        for task in tasks:
            for _ in range(110):
                loop.step(task)
                speeds.append(loop.states.qvel[0])
        assert np.array(speeds)[110:, 0].min() > 0.35
        return np.abs(np.diff(speeds[100:], axis=0))[:, 6:].max()

    walk = engine.reward("walk(0.6)").context[None]
    pursuit = Pursuit(OutcomeNetworks(engine.bundle, "cpu"), engine.utility("gaussian(0.6)"))
    steady = max(peak_joint_acceleration([task] * 2) for task in (walk, pursuit))
    assert peak_joint_acceleration([walk, pursuit, walk]) < 1.3 * steady


def test_a_narrow_bell_far_outside_the_envelope_is_still_headed_for(engine):
    standing = np.array([0, 0, 0, 0.76, 5]), np.array([0.05, 0.03, 0.05, 0.02, 20])
    assert selector(engine, "gaussian(0, 0, 1.2)")(*standing, exact)[2] == pytest.approx(0.1)
