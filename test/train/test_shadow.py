import pytest
import torch

from bfm_ros import Bundle, ConfigError
from bfm_ros.train.data.falls import fall
from bfm_ros.train.recipe import Randomisation, Vectors, changed, read_recipe
from bfm_ros.train.shadow import Shadow, record_rises
from bfm_ros.train.tensors import approach
from bfm_ros.train.worlds import CpuWorlds


@pytest.fixture
def falls(g1):
    return fall(g1.features.quantities, changed(read_recipe("g1_learned"), vectors=Vectors(falls=16)))


def test_advice_from_the_state_alone_gets_robots_up_from_other_falls_than_the_teachers(g1, bundle, falls):
    shadow = Shadow(bundle, record_rises(bundle, falls[:8]), g1.robot)
    worlds = CpuWorlds(g1.robot, 8, Randomisation())
    worlds.place(slice(None), falls.qpos[8:], falls.qvel[8:])
    assert worlds.qpos[:, 2].max() < 0.3
    stood = torch.zeros(8, dtype=torch.bool)
    for _ in range(400):
        targets = shadow(worlds.qpos.float(), worlds.qvel.float())
        worlds.advance(approach(worlds.ctrl, targets, torch.tensor(0.3)), torch.ones(8, 1))
        stood |= worlds.qpos[:, 2] > 0.7
    assert stood.sum() >= 6


def test_a_teacher_that_cannot_get_up_is_refused(falls):
    teacher = Bundle("g1")
    abilities = changed(teacher.manifest.abilities, get_up=False)
    teacher.manifest = changed(teacher.manifest, abilities=abilities)
    with pytest.raises(ConfigError, match="needs a teacher that gets up"):
        record_rises(teacher, falls)
