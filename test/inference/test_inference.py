import numpy as np
import pytest

from bfm_ros import ConfigError
from bfm_ros.arrays import unit
from bfm_ros.inference import anchors, bls
from bfm_ros.inference.features import Features
from bfm_ros.inference.methods import Methods, infer_goal, infer_reward


def problem(seed, count=1500, size=12):
    """Correlated features of a 2-D state, and a bump of reward."""
    rng = np.random.default_rng(seed)
    states = rng.uniform(-1, 1, (count, 2))
    phi = np.cos(states @ rng.normal(0, 3, (2, size)) + rng.uniform(0, 6, size))
    return Features(phi), np.exp(-8 * np.square(states - rng.uniform(-0.7, 0.7, 2)).sum(1))


def objective_of(features, reward):
    return bls.Objective(features, anchors.high_reward_states(reward), anchors.wr(features, reward))


def test_anchors_follow_their_definitions():
    features, reward = problem(0)
    phi, weights = features.phi, np.exp(10 * reward) / np.exp(10 * reward).sum()
    np.testing.assert_allclose(
        anchors.ols(features, reward), np.linalg.lstsq(phi, reward, rcond=None)[0], atol=1e-3, rtol=0.01
    )
    np.testing.assert_allclose(anchors.wr(features, reward), (weights * reward) @ phi)
    np.testing.assert_allclose(anchors.psi_g(features, reward), phi[np.argsort(reward)[-75:]].mean(0))


def test_ols_takes_rank_deficient_features():
    phi = problem(1)[0].phi
    doubled = Features(np.hstack([phi, phi]))
    np.testing.assert_allclose(doubled.phi @ anchors.ols(doubled, phi[:, 0]), phi[:, 0], atol=1e-3)


@pytest.mark.parametrize(
    ("reward", "good"),
    [
        ([0.0] * 98 + [0.5, 1.0], 2),  # the threshold ties with the minimum
        ([0.0, 0.5] + [1.0] * 98, 98),  # and with the maximum
        ([0.2] * 50 + [0.7] * 50, 50),
        ([0.0] * 99 + [1.0], 1),
    ],
)
def test_ties_empty_neither_set(reward, good):
    assert anchors.high_reward_states(np.array(reward)).tolist() == [False] * (100 - good) + [True] * good


@pytest.mark.parametrize("seed", range(5))
def test_objective_and_gradient_agree_with_torch_autograd(seed, monkeypatch):
    monkeypatch.setattr(bls, "_BLOCK_BYTES", 96 * 10**seed)  # from one row in a block to all of them
    torch = pytest.importorskip("torch")
    features, reward = problem(seed)
    objective, rng = objective_of(features, reward), np.random.default_rng(seed)
    point, weight = unit(rng.normal(size=12)), rng.uniform(0, 20)
    phi, z = torch.tensor(features.phi), torch.tensor(point, requires_grad=True)
    good, anchored = torch.tensor(anchors.high_reward_states(reward)), phi @ torch.tensor(objective.anchor)
    s, s0 = phi @ z / anchored.std(correction=0), anchored / anchored.std(correction=0)
    loss = (-s[good]).logsumexp(0) + s[~good].logsumexp(0) + weight * (s - s0).square().mean()
    loss.backward()
    value, gradient = objective(point, weight)
    assert value == pytest.approx(loss.item())
    np.testing.assert_allclose(gradient, z.grad.numpy(), atol=1e-9)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("weight", [0, 0.3, 3, 20])
def test_the_fast_solver_is_no_worse_than_the_papers(seed, weight):
    objective = objective_of(*problem(seed))
    fast, reference = (solver(objective, weight, objective.anchor) for solver in (bls.solve_fast, bls.solve_reference))
    assert np.linalg.norm(fast) == pytest.approx(1)
    assert objective(fast, weight)[0] <= objective(reference, weight)[0] + 1e-3
    assert objective(fast, weight)[0] < objective(objective.anchor, weight)[0]


def test_the_fast_solver_is_no_worse_on_the_shipped_model(engine):
    objective = objective_of(engine.buffer_features, engine.check_reward("walk * raise_arm").values)
    z, weight = bls.solve_for_cosine(objective, bls.solve_fast)
    assert objective(z, weight)[0] <= objective(bls.solve_reference(objective, weight, z), weight)[0] + 1e-3


@pytest.mark.parametrize("seed", range(20))
def test_the_weight_is_found_for_a_cosine_of_095(seed):
    objective = objective_of(*problem(seed))
    z, weight = bls.solve_for_cosine(objective, bls.solve_fast)
    assert z @ objective.anchor == pytest.approx(0.95, abs=0.002) or (weight == 0 and z @ objective.anchor > 0.95)


def test_the_weight_is_zero_where_the_cosine_is_never_reached():
    phi = np.random.default_rng(0).normal(size=(4000, 2))
    z, weight = bls.solve_for_cosine(objective_of(Features(phi), (phi[:, 0] + 5) / 10), bls.solve_fast)
    assert weight == 0
    assert z[0] > 0.99


def test_a_sparse_reward_takes_the_bundles_weight():
    features, dense = problem(2)
    sparse = (dense > 0.5).astype(float)
    objective = bls.Objective(features, sparse == 1, anchors.ols(features, sparse))
    z = infer_reward(features, sparse, Methods("bls@ols", sparse_weight=0.7))
    np.testing.assert_allclose(z, bls.solve_fast(objective, 0.7, objective.anchor))


def test_a_goal_takes_its_hundred_nearest_states():
    features, reward = problem(3)
    goal, nearest = features.phi[reward.argmax()], reward >= np.sort(reward)[-100]
    objective = bls.Objective(features, nearest, goal)
    np.testing.assert_allclose(infer_goal(features, goal[None], -reward, Methods().choose("b_g")), unit(goal))
    np.testing.assert_allclose(
        infer_goal(features, goal[None], -reward, Methods()), bls.solve_fast(objective, 20, unit(goal))
    )


def test_a_method_applies_to_its_own_kind_of_prompt():
    assert Methods().choose(" OLS ") == Methods(reward="ols", goal="bls@b_g")
    assert Methods().choose("b_g") == Methods(reward="bls@wr", goal="b_g")
    with pytest.raises(ConfigError, match="bls@wr"):
        Methods().choose("bls")


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("weight", [0, 0.3, 20])
def test_sampled_stand_ins_lead_to_the_true_optimum(seed, weight, monkeypatch):
    objective = objective_of(*problem(seed, count=30_000))
    assert objective.near(objective.anchor) is not objective
    sampled = bls.solve_fast(objective, weight, objective.anchor)
    monkeypatch.setattr(bls, "_SAMPLED_FROM", np.inf)
    exact = bls.solve_fast(objective, weight, objective.anchor)
    assert objective(sampled, weight)[0] <= objective(exact, weight)[0] + 1e-3


@pytest.mark.parametrize("anchor", [anchors.wr, anchors.psi_g, anchors.b_r])
def test_proposals_count_as_so_many_more_states(anchor):
    features, reward = problem(4)
    proposals = problem(5, count=3)[0].phi
    reward = np.append(reward, np.repeat([0.9, 1.0, 0.2], 20))
    stacked = Features(np.vstack([features.phi, np.repeat(proposals, 20, axis=0)]))
    np.testing.assert_allclose(anchor(features.with_proposals(proposals, 20), reward), anchor(stacked, reward))
