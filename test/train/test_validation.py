"""The score that chooses a run's checkpoint."""

import json
import shutil

import numpy as np
import pytest

from bfm_ros import Bundle
from bfm_ros.train.data.frames import Frames
from bfm_ros.train.recipe import changed, read_recipe
from bfm_ros.train.robot import Robot
from bfm_ros.train.tensors import as_tensor
from bfm_ros.train.validation import Validator


def validator(push):
    recipe = read_recipe("go2")
    recipe = changed(
        recipe,
        validation=changed(recipe.validation, rewards={"rest": "stand"}, trials=32),
        randomisation=changed(recipe.randomisation, push=push),
    )
    robot = Robot(recipe)
    standing = Frames(as_tensor(np.hstack([robot.standing.qpos, robot.standing.qvel])), len(robot.spec.joints))
    return Validator(recipe, robot, Bundle("go2"), standing)


def test_of_two_models_with_the_same_rewards_the_one_that_falls_when_driven_loses(tmp_path):
    manifest = shutil.copytree(Bundle("go2").path, tmp_path / "frail") / "manifest.json"
    content = json.loads(manifest.read_text())
    content["robot"]["guards"]["max_tilt"] = 0.05  # which it passes only when it is driven
    manifest.write_text(json.dumps(content))
    validate = validator(push=0)
    good, bad = validate(Bundle("go2")), validate(Bundle(manifest.parent))

    assert (bad["rewards"], bad["get_up"]) == (good["rewards"], good["get_up"])
    assert bad["steady"] < 0.8 < 0.95 < good["steady"]
    assert bad["score"] / good["score"] == pytest.approx(bad["steady"] / good["steady"])


def test_falls_under_the_recipes_shoves_count():
    assert validator(push=5)(Bundle("go2"))["steady"] < 0.8
