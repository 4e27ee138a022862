from pathlib import Path

import pytest

torch = pytest.importorskip("torch", reason="training needs the train extra")

from bfm_ros.train.actor import Actor  # noqa: E402
from bfm_ros.train.recipe import read_recipe  # noqa: E402
from bfm_ros.train.robot import Robot  # noqa: E402

QUADRUPED = Path(__file__).with_name("quadruped.yaml")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def quadruped_file():
    return QUADRUPED


@pytest.fixture(scope="session")
def quadruped():
    return read_recipe(QUADRUPED)


@pytest.fixture(scope="session")
def g1():
    recipe = read_recipe("g1_learned")
    return Actor(recipe, Robot(recipe))


@pytest.fixture(scope="session", params=["g1", "quadruped"])
def actor(request, quadruped):
    return request.getfixturevalue("g1") if request.param == "g1" else Actor(quadruped, Robot(quadruped))


@pytest.fixture
def random_states():
    """`qpos` and `qvel` of robots that are upright, and otherwise in any state."""

    def draw(actor, count):
        quat = torch.nn.functional.normalize(torch.randn(count, 4) * torch.tensor([1, 0.05, 0.05, 1]) + torch.eye(4)[0])
        angles = actor.lower.lerp(actor.upper, torch.rand(count, len(actor.joints)))
        qpos = torch.cat([torch.rand(count, 3) * actor.robot.height, quat, angles], 1)
        return qpos, 0.3 * torch.randn(count, qpos.shape[1] - 1)

    return draw
