"""The task vectors that robots hold in training."""

import torch

from bfm_ros.train.data.frames import Frames
from bfm_ros.train.data.patterns import pose_pattern
from bfm_ros.train.data.tasks import make_tasks
from bfm_ros.train.quantities import HEIGHT, STEPPING, TRAVEL, VX
from bfm_ros.train.recipe import changed, read_recipe


def test_awkward_goals_walk_in_low_stances_and_with_turned_legs(g1):
    recipe = read_recipe("g1_learned")
    vectors = changed(recipe.vectors, held=1, goals=1, blends=0, inferred=0, refined=0, awkward=200)
    walks, crouches = (
        pose_pattern(name, changed(recipe.patterns[name], count=60), g1) for name in ("stand", "low_stance")
    )
    walks.quantities[..., STEPPING] = 1
    walks.quantities[..., TRAVEL] = torch.linspace(-0.5, 1, len(walks))[:, None, None]
    behaviours = Frames.join([walks, crouches])
    z, states = list(make_tasks(changed(recipe, vectors=vectors), g1, behaviours, behaviours.flat()))[-1]

    wanted = g1.features.read(z).value
    walking = wanted[:, VX] > 0.3
    turns = (g1.wanted_pose(wanted) - states.qpos[:, 7:])[:, g1.robot.legs].abs().amax(1)
    assert (walking & (wanted[:, HEIGHT] < 0.68)).sum() >= 10
    assert (walking & (turns > 0.3)).sum() >= 10
