"""`bfm train --init`, on files as makers publish them."""

import mujoco
import numpy as np
import pytest

from bfm_ros import Bundle, TaskEngine, rollout
from bfm_ros.files import share_dir
from bfm_ros.robot.quantities import Quantities
from bfm_ros.robot.state import States
from bfm_ros.train.actor import Actor
from bfm_ros.train.columns import image_of
from bfm_ros.train.data.patterns import pose_pattern
from bfm_ros.train.recipe import changed, read_recipe
from bfm_ros.train.robot import Robot

GO2 = share_dir() / "recipes" / "go2"

# A biped in degrees, with meshes, defaults, an include, geared motors, a floor, a ball to kick, and straight legs.
LEG = """
<body name="{side}Thigh" pos="0 {y} -0.05" childclass="limb">
  <joint name="{side}HipRoll" axis="1 0 0"/><joint name="{side}HipPitch"/>
  <geom mesh="bone" pos="0 0 -0.15"/>
  <body pos="0 0 -0.3">
    <joint name="{side}Knee" range="0 140"/><geom mesh="bone" pos="0 0 -0.15"/>
    <body name="{side}Sole" pos="0 0 -0.3">
      <joint name="{side}AnklePitch"/><joint name="{side}AnkleRoll" axis="1 0 0"/>
      <geom mesh="sole" pos="0.03 0 -0.03"/>
    </body>
  </body>
</body>"""
JOINTS = [
    f"{side}{part}" for side in ("Left", "Right") for part in ("HipRoll", "HipPitch", "Knee", "AnklePitch", "AnkleRoll")
]
ROBOT = f"""
<mujoco model="Walker 2">
  <compiler meshdir="assets"/>
  <default><default class="limb"><joint axis="0 1 0" range="-80 80"/><geom type="mesh"/></default></default>
  <asset>
    <mesh name="bone" file="cube.obj" scale="0.03 0.03 0.13"/><mesh name="sole" file="cube.obj" scale="0.1 0.04 0.01"/>
  </asset>
  <worldbody>
    <body name="trunk" pos="0 0 0.7"><freejoint/><geom type="box" size="0.08 0.12 0.1" pos="0 0 0.1"/>
      {LEG.format(side="Left", y=0.09)}{LEG.format(side="Right", y=-0.09)}
    </body>
  </worldbody>
  <actuator>{"".join(f'<motor joint="{name}" gear="40" ctrlrange="-1.5 1.5"/>' for name in JOINTS)}</actuator>
</mujoco>"""
SCENE = """
<mujoco model="Walker 2">
  <include file="robot.xml"/>
  <worldbody><geom type="plane" size="0 0 1"/><body pos="1 0 0.1"><freejoint/><geom size="0.1"/></body></worldbody>
</mujoco>"""


@pytest.fixture
def maker(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "assets").mkdir()
    corners = [f"v {x} {y} {z}" for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)]
    quads = ["1 2 4 3", "5 7 8 6", "1 5 6 2", "3 4 8 7", "1 3 7 5", "2 6 8 4"]
    (tmp_path / "assets" / "cube.obj").write_text("\n".join([*corners, *(f"f {quad}" for quad in quads), ""]))
    (tmp_path / "robot.xml").write_text(ROBOT)
    (tmp_path / "scene.xml").write_text(SCENE)
    return tmp_path


def test_the_go2s_recipe_is_what_init_prints(bfm, monkeypatch):
    monkeypatch.chdir(GO2)
    assert bfm("train", "--init", "go2.xml") == (GO2 / "recipe.yaml").read_text()


def test_a_makers_scene_gives_a_recipe_and_a_bundle_that_needs_none_of_its_files(bfm, maker):
    text = bfm("train", "--init", "scene.xml")
    (maker / "walker.yaml").write_text(text + "forward_backward: {size: 8}\n")
    assert "NOT FOUND: a keyframe" in text
    assert "GUESS: the default pose has the legs bent" in text
    recipe = read_recipe(maker / "walker.yaml")
    robot = recipe.robot
    assert (robot.joint_names, recipe.mirror["Left"]) == (JOINTS, "Right")
    assert {name: foot.link for name, foot in robot.parts.feet.items()} == {
        "left_foot": "LeftSole",
        "right_foot": "RightSole",
    }
    assert robot.column("effort_limit").tolist() == [60] * 10
    assert robot.joints[2].upper == pytest.approx(np.radians(140))
    hip, knee, ankle = robot.column("default")[1:4]
    assert (knee > 0.4, hip + knee + ankle) == (True, pytest.approx(0, abs=0.01))

    bfm("train", "walker.yaml", "--tiny", "--out", "model")
    theirs = mujoco.MjModel.from_xml_path("robot.xml")
    (maker / "assets" / "cube.obj").unlink()
    model = Bundle("model")
    ours = model.kinematics.model
    np.testing.assert_allclose(ours.body_mass, theirs.body_mass, rtol=1e-5)
    np.testing.assert_allclose(ours.body_inertia, theirs.body_inertia, rtol=1e-5)
    assert (ours.nmesh, model.manifest.z_dim, "suite.json" in model.manifest.files) == (0, 8, True)
    (run,) = rollout(model, [TaskEngine(model, device="cpu", check=False).stand], seconds=0.2)
    assert run.quantities["left_foot.contact"][-1] == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('name="LeftKnee"', 'name="LeftKnee" type="slide"', "needs a free base and hinges"),
        (
            "<actuator>",
            '<equality><joint joint1="LeftKnee" joint2="LeftHipPitch"/></equality><actuator>',
            "closed linkage",
        ),
        ('<motor joint="LeftKnee" gear="40" ctrlrange="-1.5 1.5"/>', "", "no actuator drives LeftKnee"),
        ('pos="0 0.09 -0.05"', 'pos="0.2 0.09 -0.05"', "no joint is the mirror image of LeftHipRoll"),
        ("RightKnee", "Shin", "one word that tells left from right"),
        ("cube.obj", "gone.obj", "gone.obj"),
    ],
)
def test_a_robot_that_cannot_be_trained_is_refused_with_the_cause(bfm, maker, old, new, message):
    assert old in ROBOT
    (maker / "robot.xml").write_text(ROBOT.replace(old, new))
    assert message in bfm("train", "--init", "scene.xml", status=2)


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("l_ank_roll", "r_ank_roll"),
        ("RR_calf.pos", "RL_calf.pos"),
        ("LeftKnee", "RightKnee"),
        ("tail_roll", "tail_roll"),
    ],
)
def test_a_mirror_swaps_whole_words_only(name, image):
    assert image_of(name, {"l": "r", "RL": "RR", "Left": "Right"}) == image


def test_a_posed_straight_walk_keeps_its_feet_still_on_the_floor():
    recipe = read_recipe("go2")
    actor = Actor(recipe, Robot(recipe))
    frames = pose_pattern("walk", changed(recipe.patterns["walk"], count=40, wz=(0, 0)), actor).flat()
    quantities = Quantities(actor.robot.kinematics, States(frames.qpos.double().numpy(), frames.qvel.double().numpy()))
    assert np.abs(quantities["base.vx"]).max() > 0.8
    for foot in actor.robot.foot_names:
        height = quantities[f"{foot}.z"]
        slip = np.hypot(quantities[f"{foot}.vx"], quantities[f"{foot}.vy"])[height < height.min() + 0.001]
        assert np.quantile(slip, 0.8) < 0.01
        assert np.ptp(height) == pytest.approx(recipe.gait.lift, abs=0.005)
