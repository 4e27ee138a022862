import numpy as np
import torch

from recipes.g1.config import Ppo
from recipes.g1.controller.mirror import signs
from recipes.g1.rl import ppo
from recipes.g1.rl.environment import Mirrors, Transition, View

FLIP = signs(-1)
MIRRORS = Mirrors(observation=FLIP, critic_view=FLIP, action=FLIP, estimate=FLIP)
CONFIG = Ppo(steps=20_000, robots=64, hidden=(8,), critic_hidden=(8,), horizon=8, gamma=0.1)


class Pointing:
    """No robot: the best action is the observation, and the hidden truth is its opposite."""

    def __init__(self, rng):
        self.rng = rng
        self.draw()

    def draw(self):
        target = torch.from_numpy(self.rng.uniform(-1, 1, (CONFIG.robots, 1)).astype(np.float32))
        self.view = View(target, target, -target)

    def step(self, action, estimate):
        reward = -(action - self.view.observation).square()[:, 0]
        self.draw()
        return Transition(reward, 0 * reward, 0 * reward, {})


def trained(path, seed):
    list(ppo.train(Pointing, MIRRORS, CONFIG, path, seed))
    return ppo.load_actor(MIRRORS, CONFIG, path)[0](torch.tensor([[-0.6], [0.6]]))


def test_the_learner_solves_a_problem_that_is_no_robots_and_a_seed_repeats(tmp_path):
    outputs = trained(tmp_path / "a", seed=0)
    torch.testing.assert_close(outputs, torch.tensor([[-0.6, 0.6], [0.6, -0.6]]), atol=0.15, rtol=0)
    assert torch.equal(outputs, trained(tmp_path / "b", seed=0))
    assert not torch.equal(outputs, trained(tmp_path / "c", seed=1))
