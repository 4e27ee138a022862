"""The rest prior, narrow rewards, holds and palms, on the shipped model."""

import contextlib

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bfm_ros import PromptError, States, rollout
from bfm_ros.evaluation.generators import read
from bfm_ros.evaluation.goals import collides
from bfm_ros.prompts.reference import PalmTarget
from bfm_ros.robot.quantities import Quantities

PALM = [f"left_palm.{axis}" for axis in "xyz"]


def at(position, rotation=None):
    return PalmTarget(
        position, Rotation.identity() if rotation is None else rotation, oriented=rotation is not None, on_base=False
    )


def proposed(engine, text):
    """The quantities of the state that the search finds."""
    proposal = engine.proposer.for_reward(engine.check_reward(text), engine.bundle.robot.column("default"))
    return Quantities(engine.bundle.kinematics, proposal.states[:1])


@pytest.mark.parametrize(("name", "target"), [("base.wz", -0.7), ("base.vx", 0.4), ("base.z", 0.6)])
def test_labels_travel_if_their_best_states_do(engine, name, target):
    labels = engine.check_labels(-np.abs(engine.quantities[name] - target))
    (run,) = rollout(engine.bundle, [engine.solve(labels)], seconds=3)
    assert labels.permits.travel == (name != "base.z")
    assert run.quantities[name][-50:].mean() == pytest.approx(target, rel=0.25)


@pytest.mark.parametrize(
    "text",
    [
        'reach(side="right", x=0.3, y=0.2, z=0.9) * reach(side="left", x=0.3, y=0.2, z=0.9)',
        "below(right_hand.z, 0.15, 0.3)",
        "near(base.roll, 0.15, 0.05)",
        "above(abs(right_elbow_joint.vel), 2, 1)",
        "above(left_foot.z, 0.2, 0.1)",
    ],
)
def test_a_prompt_is_done_on_the_spot_or_says_that_it_is_not(engine, text):
    with contextlib.suppress(PromptError):
        task = engine.reward(text)
        (run,) = rollout(engine.bundle, [task], seconds=task.settle_seconds + 3, seeds=[1])
        assert not run.fallen[-1]
        assert run.distance < 0.3
        assert task.warning or engine.check_reward(text)(run.quantities)[-50:].mean() > 0.5


def test_only_what_a_reward_needs_leaves_rest(engine):
    found = proposed(engine, "place_hand(x=0.3, y=0.2, z=1.0)")
    moved = np.abs(found.states.joint_pos[0] - engine.bundle.robot.column("default")) > 0.03
    assert read(found, PALM)[0] == pytest.approx([0.3, 0.2, 1.0], abs=0.003)
    assert set(np.flatnonzero(moved)) <= set(engine.bundle.kinematics.arms[0])


def test_a_reward_that_no_buffer_state_meets_is_not_out_of_reach(engine):
    text = "place_hand(left, 0.3, 0.2, 1.0, 0.03) * place_hand(right, 0.1, -0.35, 1.1, 0.03)"
    reward = engine.check_reward(text)
    assert reward.values.max() < 0.01
    assert reward(proposed(engine, text)) > 0.95


def test_the_search_moves_little_when_the_target_does(engine):
    targets = (f'reach(side="right", x={x:.2f}, y=0.2, z=0.9)' for x in np.arange(0.2, 0.4, 0.02))
    poses = np.vstack([proposed(engine, text).states.joint_pos for text in targets])
    assert np.abs(np.diff(poses, axis=0)).max() < 0.3


def test_a_symmetric_reward_gives_a_symmetric_pose(engine):
    (run,) = rollout(engine.bundle, [engine.reward("carry")], seconds=3)
    left, right = (read(run.quantities, [f"{side}_hand.{axis}" for axis in "xyz"])[-1] for side in ("left", "right"))
    assert left == pytest.approx(right * (1, -1, 1), abs=0.04)


def test_no_limb_is_sent_into_another(engine):
    text = "near(left_hand.y, right_hand.y, 0.05) * above(left_hand.x, 0.2, 0.1)"
    (run,) = rollout(engine.bundle, [engine.reward(text)], seconds=3)
    assert engine.check_reward(text)(proposed(engine, text)) > 0.9
    assert not any(collides(engine.bundle, pose) for pose in run.states.joint_pos[::5])


def test_a_hold_stays_under_a_reward_and_a_velocity(engine):
    hold = engine.hold(engine.check_reward("carry"))
    tasks = [hold, engine.solve(engine.check_reward("walk(0.4)"), held=hold.pose), engine.steer(hold.pose, (0.4, 0, 0))]
    standing, *walking = rollout(engine.bundle, tasks, seconds=4)
    for run in walking:
        assert run.distance > 1
        assert run.quantities["left_hand.x"][-50:].mean() == pytest.approx(
            standing.quantities["left_hand.x"][-1], abs=0.05
        )


def test_a_hold_cannot_use_the_legs(engine):
    with pytest.raises(PromptError, match=r"only the upper body.*base.z"):
        engine.hold(engine.check_reward("crouch"))
    with pytest.raises(PromptError, match="cannot move left_knee_joint"):
        engine.hold(engine.check_goal(["left_knee_joint"], [1.0]))


def test_a_palm_takes_its_position_and_orientation_and_the_legs_help_when_they_must(engine):
    palm_up = Rotation.from_euler("x", -90, degrees=True)
    near = engine.steer(palms={"left_palm": at(np.array([0.3, 0.2, 0.9]), palm_up)})
    low = engine.steer(palms={"left_palm": at(np.array([0.25, 0.25, 0.45]))})
    far = engine.steer(palms={"left_palm": at(np.array([2.0, 0.2, 0.9]))})
    found = Quantities(engine.bundle.kinematics, States.concatenate([near.goal, low.goal]))
    assert found["left_palm.nz"][0] > 0.98
    assert found["base.z"][1] < 0.72 < found["base.z"][0]
    assert max(near.shortfall, low.shortfall) < 0.005
    assert 1.2 < far.shortfall < 1.6


@pytest.mark.parametrize(
    ("name", "x", "reason"), [("nose", 0.3, "no palm 'nose'"), ("left_palm", np.nan, "not finite")]
)
def test_a_bad_palm_is_refused(engine, name, x, reason):
    with pytest.raises(PromptError, match=reason):
        engine.steer(palms={name: at(np.array([x, 0, 1]))})


def test_what_is_achieved_is_judged_from_the_joints_and_the_imu(engine):
    (run,) = rollout(engine.bundle, [engine.velocity(0.5)], seconds=3)
    sensed = run.states[np.arange(100, 150)]
    sensed.base_pos[:] = 0
    sensed.base_lin_vel[:] = 0
    walking = engine.achieved(engine.check_reward("walk(0.5)"), sensed)
    assert walking.score > 0.7
    assert not walking.warning
    warning = engine.achieved(engine.check_reward("raise_arm"), sensed).warning
    assert "travels unasked (base.vx" in warning
    assert "left_hand.z" in warning


@pytest.mark.parametrize("text", ["wide_stance > 0.8", "0.8 < walk(vx=0.4) * raise_arm"])
def test_a_threshold_on_a_reward_is_met_well_inside_its_edge(engine, text):
    reward = engine.check_reward(text)
    (run,) = rollout(engine.bundle, [next(engine.candidates(reward))], seconds=5)
    assert reward(run.quantities)[run.time > 3].mean() > 0.9


def test_a_slow_velocity_gives_way_to_a_foot_that_cannot_be_placed_while_walking(engine):
    reward = engine.check_reward("near(base.wz, -0.24, 0.57) * near(right_foot.y, -0.28, 0.14)")
    (run,) = rollout(engine.bundle, [next(engine.candidates(reward))], seconds=5)
    assert reward(run.quantities)[run.time > 3].mean() > 0.5


def test_a_threshold_that_is_flat_around_rest_is_still_met_on_both_feet(engine):
    (run,) = rollout(engine.bundle, [next(engine.candidates(engine.check_reward("crouch > 0.8")))], seconds=3)
    assert run.quantities["base.z"][-1] == pytest.approx(0.58, abs=0.02)
    assert max(run.quantities["left_foot.z"][-1], run.quantities["right_foot.z"][-1]) < 0.05
