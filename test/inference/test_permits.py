"""Asked means asked, on the shipped model."""

import contextlib

import numpy as np
import pytest

from bfm_ros import PromptError, rollout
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
