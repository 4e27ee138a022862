"""Asked means asked, on the shipped model."""

import contextlib

import numpy as np
import pytest

from bfm_ros import PromptError, TaskEngine, rollout
from bfm_ros.prompts.permits import IN_PLACE, Permits

FORWARD = Permits((True, False, False))
TURN = Permits((False, False, True))
JUMP = Permits(jump=True)
WAVE = "above(abs(right_hand.vy), 0.6, 0.5) * above(right_hand.z, 1.2, 0.2)"
KICK = "above(right_foot.vx, 1.5, 1) * above(right_foot.z, 0.3, 0.2)"
BOB = "above(abs(base.vz), 0.3, 0.3) * left_foot.contact * right_foot.contact"


@pytest.mark.parametrize(
    ("text", "permits"),
    [
        ("walk(0.1)", FORWARD),
        ("pelvis.vx", FORWARD),
        ("run * raise_arm", FORWARD),
        ("turn(-0.2)", TURN),
        ("above(norm(base.vx, base.vy), 0.3, 0.1)", Permits((True, True, False))),
        ("jump * raise_arms", JUMP),
        ("above(base.vz, 1, 0.3)", JUMP),
        ("above(base.z, 0.87, 0.05)", JUMP),
        ("above(min(left_foot.z, right_foot.z), 0.1, 0.05)", JUMP),
        ("(1 - left_foot.contact) * (1 - right_foot.contact)", JUMP),
        *[
            (text, IN_PLACE)
            for text in (
                *(WAVE, KICK, BOB, "stand", "walk(0)", "stand_on_leg", "lie_on_back", "base.z"),
                "above(right_hand.vx - base.vx, 1, 1)",
                "above(abs(base.vz), 0.3, 0.3)",
                "above(left_hand.z, 1.6, 0.2)",
                "above(left_foot.z, 0.7, 0.2)",
            )
        ],
    ],
)
def test_a_reward_permits_only_what_it_asks_of_the_base(engine, text, permits):
    assert engine.read_reward(text).permits == permits


@pytest.mark.parametrize("text", [WAVE, KICK, BOB])
def test_a_limb_s_speed_or_a_bob_neither_travels_nor_jumps(engine, text):
    with contextlib.suppress(PromptError):
        task = engine.reward(text)
        (run,) = rollout(engine.bundle, [task], seconds=task.settle_seconds + 3, seeds=[1])
        assert task.warning or engine.check_reward(text)(run.quantities)[-100:].mean() > 0.5
        assert run.distance < 0.1
        assert not run.quantities.airborne.any()


@pytest.mark.parametrize("text", ["raise_arm", "reach", "crouch", "walk(0.1)", "turn", "kneel", "jump"])
def test_a_saved_vector_permits_what_its_prompt_did(engine, text):
    task = next(engine.candidates(engine.check_reward(text)))
    saved = engine.vector(task.z).permits
    assert (saved.travel, saved.jump, saved.floor) == (task.permits.travel, text == "jump", text == "kneel")
    assert (task.permits.jump, task.permits.floor) == (saved.jump, saved.floor)


def test_the_other_kinds_of_prompt_have_permits_too(engine):
    assert engine.velocity(0, wz=0.5).permits == TURN
    assert engine.velocity(0).permits == engine.stand.permits == IN_PLACE
    assert engine.goal({"waist_yaw_joint": 0.4}).permits == IN_PLACE
    assert engine.utility("vx * (power < 130)").permits == FORWARD
    assert engine.utility("power").permits == engine.utility("gaussian(0) - height").permits == IN_PLACE
    assert engine.check_labels(engine.quantities.airborne).permits.jump
    assert not engine.check_labels(engine.check_reward(BOB).values).permits.jump


def test_a_rehearsal_refuses_a_vector_that_jumps_unasked(engine, monkeypatch):
    jumping = engine.reward("jump")
    monkeypatch.setattr(engine, "candidates", lambda *_: iter([jumping]))
    with pytest.raises(PromptError, match="jumps unasked"):
        engine.reward(BOB)


def test_permits_add_up():
    assert Permits((True, False, True), jump=True) == FORWARD | TURN | JUMP
    assert not np.any([IN_PLACE.travel, IN_PLACE.jump, IN_PLACE.floor])


def test_a_utility_whose_limit_allows_no_walk_stands_and_says_so(engine):
    utility = engine.utility("vx * (power < 20)")
    (run,) = rollout(engine.bundle, [utility], seconds=4)
    assert "allow no walk" in utility.warning
    assert utility.permits == IN_PLACE
    assert run.states.base_pos[:, 2].min() > 0.75
    assert run.distance < 0.05


def test_a_goal_on_one_leg_needs_allow_floor(engine):
    upright = TaskEngine(engine.bundle.resampled(10_000, seed=0), device="cpu", allow_floor=False, check=False)
    raised = {"left_hip_pitch_joint": -1.2, "left_knee_joint": 1.6}
    with pytest.raises(PromptError, match="foot in the air, which needs allow_floor"):
        upright.goal(raised)
    assert upright.goal({"left_knee_joint": 1.0, "right_knee_joint": 1.0}).goal.base_pos[0, 2] < 0.76
    assert engine.goal(raised).predicted_score > 0.5
