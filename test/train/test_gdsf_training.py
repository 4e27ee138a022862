import pytest
import torch
from torch.distributions import Normal, kl_divergence

from bfm_ros.train.gdsf import fit as gdsf


def test_hindsight_outcomes_are_discounted_averages_that_stop_at_a_fall():
    features = torch.zeros(200, 1, 1)
    features[2] = 1
    fell = torch.zeros(200, 1)
    fell[100] = 1
    outcomes, known = gdsf.hindsight(features, fell)
    assert outcomes[:4].flatten().tolist() == pytest.approx([0.15 * 0.85**2, 0.15 * 0.85, 0.15, 0])
    assert known[[75, 76, 100, 101, 176], 0].tolist() == [True, False, False, True, False]


def test_the_variance_loss_is_the_kl_from_the_target_to_the_model():
    mean, variance, model_mean, model_variance = torch.rand(4, 10, generator=torch.manual_seed(0)) + 0.1
    expected = kl_divergence(Normal(mean, variance.sqrt()), Normal(model_mean, model_variance.sqrt()))
    torch.testing.assert_close(gdsf.gaussian_kl(mean, variance, model_mean, model_variance), expected)
