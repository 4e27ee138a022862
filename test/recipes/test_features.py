import numpy as np
import torch

from bfm_ros.robot.quantities import Quantities
from recipes.g1.controller.commands import NUMBERS
from recipes.g1.features import actor, encoder


def test_the_encoder_reads_the_task_languages_quantities(bundle):
    states = bundle.buffer[:2000]
    fields = bundle.kinematics.fields(states, encoder.FIELDS)
    ours = encoder.QUANTITIES.split(encoder.read_quantities(*map(torch.from_numpy, fields.values())))
    theirs = Quantities(bundle.kinematics, states)
    still = ours["moving"][:, 0].numpy() < 0.01
    assert (theirs["base.z"][still] < 0.2).any()
    for name, values in {
        "base.z": ours["pelvis"][:, 0],
        "base.pitch": ours["pelvis"][:, 1],
        "right_hand.z": ours["hands"][:, 5],
        "left_foot.z": ours["feet"][:, 2],
        "right_knee.z": ours["knees"][:, 1],
    }.items():
        np.testing.assert_allclose(
            values[still], theirs[name][still], atol=0.06 if name == "base.pitch" else 0.03, err_msg=name
        )
    np.testing.assert_allclose(0.4 * ours["velocity"][:, 0].sinh(), theirs["base.vx"], atol=0.03)


def test_the_basis_has_the_expectation_that_sampling_gives():
    torch.manual_seed(0)
    size = encoder.QUANTITIES.size
    model = encoder.Encoder(torch.randn(100, size), z_dim=4)
    mean = 4 + 7 * torch.rand(1, size)
    variance = 2 * torch.rand(1, size)
    sampled = model.basis(mean + variance.sqrt() * torch.randn(20_000, size)).mean(0, keepdim=True)
    torch.testing.assert_close(model.basis(mean, variance), sampled, atol=0.015, rtol=0)


def test_conjugate_gradients_solve_a_badly_scaled_system():
    torch.manual_seed(0)
    jacobian = torch.randn(5, NUMBERS, 256) * torch.logspace(-1, 1, NUMBERS)[:, None]
    matrix = jacobian @ jacobian.transpose(1, 2)
    solution = torch.randn(5, NUMBERS)
    found = actor.solve(matrix, (matrix @ solution[..., None])[..., 0])
    torch.testing.assert_close(found, solution, atol=0.05, rtol=0)
