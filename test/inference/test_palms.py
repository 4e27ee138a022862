"""Hand goals, on the shipped model. These run without the look-ahead, so inference alone must keep the robot safe."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bfm_ros import States
from bfm_ros.evaluation.goals import collides
from bfm_ros.prompts.reference import PalmTarget
from bfm_ros.robot.quantities import Quantities
from bfm_ros.sim.loop import ClosedLoop

TICKS = 3  # in a step of the stream


def palms(**positions):
    return {
        f"{side}_palm": PalmTarget(np.array(position, float), Rotation.identity(), oriented=False, on_base=False)
        for side, position in positions.items()
    }


def follow(engine, *stages):
    """Each stage is targets and their seconds. Returns the states at each step, and the last task."""
    loop = ClosedLoop(engine.bundle, [0], "cpu")
    states = []
    task = None
    for targets, seconds in stages:
        for step in range(round(50 * seconds / TICKS)):
            if not step or task.route:
                task = engine.steer(palms=targets, previous=task, present=loop.states)
            for _ in range(TICKS):
                loop.step(task.context[None])
            states.append(loop.states)
    assert not loop.cancelled[0]
    return States.concatenate(states), task


def presses(engine, states):
    """Whether links touch at two steps in a row. A graze is shorter than what the look-ahead takes back."""
    touching = np.array([collides(engine.bundle, pose) for pose in states.joint_pos])
    return (touching[1:] & touching[:-1]).any()


@pytest.mark.parametrize(
    "targets",
    [palms(left=(0.1, -0.4, 0.2)), palms(left=(0, 0, 0.9)), palms(left=(0.3, -0.2, 1), right=(0.3, 0.2, 1))],
)
def test_an_awkward_goal_is_reached_without_a_fall_or_a_press(engine, targets):
    states, _ = follow(engine, (targets, 4))
    assert not presses(engine, states)
    assert np.abs(states.joint_vel[:, engine.bundle.kinematics.upper_body]).max() < 6


def test_a_hand_goes_around_the_body_from_behind_it(engine):
    states, task = follow(engine, (palms(right=(-0.22, 0, 0.85)), 2), (palms(right=(0.25, 0.1, 0.95)), 3))
    assert not presses(engine, states)
    reached = Quantities(engine.bundle.kinematics, states[-1:])
    assert [reached[f"right_palm.{axis}"][0] for axis in "xyz"] == pytest.approx([0.25, 0.1, 0.95], abs=0.04)
    assert task.route is None


def test_a_stream_that_leaps_away_and_back_settles_where_it_was(engine):
    home = palms(right=(0.3, -0.2, 0.95))
    states, task = follow(engine, (home, 1), (palms(right=(0.3, -0.4, 1.3)), 1), (home, 2.5))
    np.testing.assert_allclose(task.pose, engine.steer(palms=home).pose, atol=0.02)
    assert np.ptp(states.base_pos[-15:, 2]) < 0.01


def test_a_centimetre_of_a_stream_moves_no_joint_far(engine):
    rng = np.random.default_rng(0)
    for start, end in rng.uniform((0, -0.1, 0.5), (0.45, 0.5, 1.4), (4, 2, 3)):
        task = engine.steer(palms=palms(left=start))
        for length in np.arange(0.01, 0.11, 0.01):
            last = task
            task = engine.steer(
                palms=palms(left=start + length * (end - start) / np.linalg.norm(end - start)), previous=last
            )
            assert np.abs(task.pose - last.pose).max() <= 0.15


def test_a_walking_robot_squats_only_as_low_as_it_can_walk(engine):
    low = palms(left=(0.4, 0.2, 0.2))
    assert (
        engine.steer(palms=low).goal.base_pos[0, 2]
        < 0.45
        < 0.52
        < engine.steer(None, (0.3, 0, 0), low).goal.base_pos[0, 2]
    )


def test_a_pose_that_folds_an_arm_into_the_chest_is_kept_clear_of_it(engine):
    joints = {
        "left_shoulder_pitch_joint": -0.4,
        "left_shoulder_roll_joint": 0,
        "left_shoulder_yaw_joint": -1.4,
        "left_elbow_joint": -0.3,
    }
    goal = engine.check_goal([*joints], [*joints.values()])
    assert collides(engine.bundle, goal.state.joint_pos[0])
    for task in (engine.steer(goal.state.joint_pos[0]), next(engine.candidates(goal))):
        assert not collides(engine.bundle, task.pose)
        assert np.abs(task.pose - goal.state.joint_pos[0]).max() < 0.6
