"""Hand goals, on a simulated robot."""

import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bfm_ros.errors import PromptError
from bfm_ros.prompts.kinds import LeftHandPrompt, parse_prompt
from bfm_ros.prompts.kinds.base import Context
from bfm_ros.prompts.kinds.hand import palm_pose
from bfm_ros.prompts.scene import Frame, Scene, Transform
from bfm_ros.robot.place import Place, place_of
from bfm_ros.robot.quantities import Quantities


def palm(session, side):
    """In base_footprint, as the task language has it."""
    quantities = Quantities(session.loop.bundle.kinematics, session.loop.states)
    return np.array([quantities[f"{side}_palm.{axis}"][0] for axis in "xyz"])


def place(session):
    return place_of(session.loop.bundle.robot, session.loop.states)


def palm_in_odom(session, side):
    x, y, z = palm(session, side)
    return (*place(session).then(Place(x, y, 0))[:2], z)


def check(engine, prompt, scene):
    return prompt.resolve(Context(engine, scene, engine.bundle.robot.column("default")))


def test_both_palms_reach_their_goals_and_one_turns_as_asked(session):
    thumb_out = Rotation.from_euler("x", -0.9)
    left = session.send(f"left_hand: 0.3 0.2 1.0 {' '.join(map(str, thumb_out.as_quat()))}")
    right = session.send("right_hand: 0.25 -0.25 0.1 in base_link")
    session.run(5)
    kinematics = session.loop.bundle.kinematics
    assert math.dist(palm(session, "left"), (0.3, 0.2, 1.0)) < 0.02
    assert (palm_pose(kinematics, session.loop.states, "left").rotation * thumb_out.inv()).magnitude() < 0.15
    assert math.dist(palm_pose(kinematics, session.loop.states, "right", True).position, (0.25, -0.25, 0.1)) < 0.02
    assert [(task.state, task.level, task.achieved_score > 0.85) for task in (left, right)] == [
        ("running", "OK", True)
    ] * 2


def test_a_later_goal_continues_the_task_and_the_robot_squats_for_a_low_one(session):
    task = session.send("left_hand: 0.2 0.3 1.3")
    session.run(2)
    assert session.send("left_hand: 0.3 0.2 0.4") is None
    session.run(6)
    assert math.dist(palm(session, "left"), (0.3, 0.2, 0.4)) < 0.03
    assert session.loop.states.base_pos[0, 2] < 0.7
    assert (task.prompt, task.level) == ("left_hand: 0.3 0.2 0.4 in base_footprint", "OK")


def test_a_goal_out_of_reach_is_reported_with_its_distance_and_a_far_one_is_refused(session):
    task = session.send("right_hand: 0.1 -0.2 1.85")
    session.run(4)
    reported = float(task.message.partition("out of reach by ")[2].split()[0])
    assert task.level == "WARN"
    assert reported == pytest.approx(math.dist(palm(session, "right"), (0.1, -0.2, 1.85)), abs=0.06)
    far = session.send("left_hand: 2 0 1")
    assert (far.state, far.message[:18], task.state) == ("refused", "out of reach by 1.", "running")


def test_a_pushed_robot_comes_back_to_a_point_in_odom(session):
    session.send("left_hand: 0.4 0.2 0.95 in odom")
    session.run(2.5)
    session.loop.plant.push(np.array([-0.6, 0, 0]))
    session.run(9)
    assert session.rollout().states.base_pos[:, 0].min() < -0.1  # only that the push was enough to need steps back
    assert math.dist(palm_in_odom(session, "left"), (0.4, 0.2, 0.95)) < 0.03


def test_a_drive_away_from_a_point_in_odom_is_not_undone(session):
    task = session.send("left_hand: 0.4 0.2 0.95 in odom")
    session.run(2)
    session.send("velocity: -0.3 0 0 for 2 s")
    session.run(5)
    assert (place(session).x < -0.35, task.level) == (True, "WARN")


def test_a_frame_from_tf_is_fixed_where_it_is_now(engine):
    table = Transform(np.array([1.0, 2.0, 0.7]), Rotation.from_euler("z", math.pi / 2))
    scene = Scene(None, Place(1, 2, 0), lookup=lambda name: (Frame.ODOM, table) if name == "table" else None)
    goal = check(engine, parse_prompt("left_hand: 0.3 0 0.1 in table"), scene)
    assert goal.target() == {"left_hand": "1 2.3 0.8 odom"}
    with pytest.raises(PromptError, match="unknown frame 'shelf'"):
        check(engine, parse_prompt("left_hand: 0.3 0 0.1 in shelf"), scene)


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [
        (LeftHandPrompt((0.3, math.nan, 1)), "finite position"),
        (LeftHandPrompt((0.3, 0.2, 1), (0, 0, 0, 3)), "quaternion of length 1"),
        (LeftHandPrompt((0.3, 0.2, 1), (0, 0, math.nan, 1)), "quaternion of length 1"),
        (LeftHandPrompt((300, 200, 1000)), "1.06e\\+03 m away"),
        (LeftHandPrompt((1e308, 1e308, 1)), "out of reach"),
        (LeftHandPrompt((0.3, 0.2, 1), frame="odom"), "needs odometry"),
        (LeftHandPrompt((0.3, 0.2, 1), frame=""), "unknown frame ''"),
    ],
)
def test_a_bad_goal_is_refused_with_the_cause(engine, prompt, cause):
    with pytest.raises(PromptError, match=cause):
        check(engine, prompt, Scene())


@pytest.mark.parametrize("text", ["Left hand: 0.3, 0.2, 1", "left_hand_goal: (0.3 0.2 1.0) in 'base_footprint' # here"])
def test_a_goal_as_people_type_it(text):
    assert parse_prompt(text) == LeftHandPrompt((0.3, 0.2, 1.0))
