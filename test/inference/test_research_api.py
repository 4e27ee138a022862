"""Rewards as functions, each method's settings, and BLS on plain arrays."""

import numpy as np
import pytest

from bfm_ros import ConfigError, PromptError, States, TaskEngine, anchor, bls, rollout
from bfm_ros.arrays import unit


@pytest.fixture(scope="module")
def small(bundle):
    return bundle.resampled(3000, seed=0)


@pytest.fixture
def arrays():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(500, 6))
    return features, np.exp(-np.square(features[:, :2] - 1).sum(1))


def test_a_function_is_done_and_scored_as_its_expression_is(engine):
    task = engine.reward(lambda q: 0.1 ** (((q["base.vx"] - 0.4) / 0.3) ** 2))
    same = engine.reward("near(base.vx, 0.4, 0.3)")
    assert task.permits == same.permits
    assert task.predicted_score == pytest.approx(same.predicted_score, abs=0.02)
    (run,) = rollout(engine.bundle, [task], seconds=3)
    assert run.quantities["base.vx"][-50:].mean() == pytest.approx(0.4, abs=0.07)


def test_functions_that_read_the_states_are_told_apart(engine):
    for angle in (0.5, -0.5):
        task = engine.reward(lambda q, angle=angle: -np.abs(q.states.joint_pos[:, 12] - angle))
        assert task.pose[12] == pytest.approx(angle, abs=0.05)
        assert not task.permits.travel


@pytest.mark.parametrize(
    ("reward", "reason"),
    [
        (lambda q: q["base.vz "], "unknown name"),
        (lambda q: q["base.z"].mean(), "one number for each"),
        (lambda q: np.log(q["base.z"] - 5), "NaN"),
        (lambda q: 0 * q["base.z"] + 1, "constant"),
        (np.zeros(3), "use `labels`"),
    ],
)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_bad_function_is_refused(engine, reward, reason):
    with pytest.raises(PromptError, match=reason):
        engine.reward(reward)


@pytest.mark.parametrize("settings", [{"anchor": "ols"}, {"anchor": np.arange(256.0), "weight": 3, "top": 0.01}])
def test_the_engine_without_proposals_is_the_plain_function(small, settings):
    engine = TaskEngine(small, device="cpu", check=False, proposals=False, **settings)
    reward = engine.check_reward("raise_arm")
    z = bls(engine.features(small.buffer), reward.values, **settings)
    np.testing.assert_allclose(engine.solve(reward).z, engine.vector(z).z, atol=1e-4)


@pytest.mark.parametrize(
    "wrong", [{"weight": -1}, {"top": 1}, {"anchor": "best"}, {"anchor": [1, 2]}, {"anchor": "ols", "method": "wr"}]
)
def test_a_bad_setting_is_refused_by_name(bundle, wrong):
    with pytest.raises(ConfigError, match=next(iter(wrong))):
        TaskEngine(bundle, **wrong)


def test_bad_vectors_and_states_are_refused(engine):
    for z in (np.ones(3), np.zeros(256), np.full(256, np.nan)):
        with pytest.raises(PromptError, match="256 finite numbers"):
            engine.vector(z)
    with pytest.raises(PromptError, match=r"qpos must be \(states, 36\)"):
        engine.features(States(np.zeros((2, 7)), np.zeros((2, 6))))


def test_the_anchors_follow_their_settings(arrays):
    features, reward = arrays
    ridged = np.linalg.solve(
        features.T @ features / 500 + 2 * np.square(features).mean() * np.eye(6), features.T @ reward
    )
    np.testing.assert_allclose(anchor(features, reward, "ols", ridge=2), unit(ridged))
    np.testing.assert_allclose(
        anchor(features, reward, "psi_g", top=0.1), unit(features[np.argsort(reward)[-50:]].mean(0))
    )


def test_the_weight_keeps_bls_near_its_anchor(arrays):
    start = unit(np.ones(6))
    cosines = [bls(*arrays, start, weight=weight) @ start for weight in (0, 1, 1000)]
    assert cosines[0] < cosines[1] < 0.99 < cosines[2]
    assert bls(*arrays, start) @ start == pytest.approx(0.95, abs=0.003)


def test_bad_arrays_are_refused(arrays):
    features, reward = arrays
    with pytest.raises(ConfigError, match="features must be"):
        bls(features[0], reward)
    with pytest.raises(PromptError, match="one for each"):
        anchor(features, reward[:10])
