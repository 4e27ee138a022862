"""What the learned G1 does, and what it refuses."""

import numpy as np
import pytest

from bfm_ros import Bundle, PromptError, TaskEngine, rollout
from bfm_ros.evaluation.floor import POSTURES, score_get_ups
from bfm_ros.evaluation.robustness import score_shoves
from bfm_ros.evaluation.scoring import Suite, score, score_suite
from bfm_ros.inference.proposals import Proposer
from bfm_ros.robot.quantities import Quantities
from bfm_ros.sim.contacts import Contacts
from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.tasking.session import Session


@pytest.fixture(scope="module")
def learned():
    return TaskEngine(Bundle("g1_learned"), device="cpu", check=False)


def test_it_widens_its_stance_by_stepping(learned):
    (run,) = rollout(learned.bundle, [learned.reward("wide_stance")], seconds=4)
    width = run.quantities["left_foot.y"] - run.quantities["right_foot.y"]
    assert min(run.quantities[f"{side}_foot.z"].max() for side in ("left", "right")) > 0.05
    assert width[run.time > 2].min() > width[0] + 0.1


def test_a_swing_is_fast_enough_for_most_of_its_period_and_stays_on_the_spot(learned):
    text = "above(abs(left_hand.vy), 0.3, 0.25) * between(left_hand.z, 0.8, 1.05, 0.2)"
    (run,) = rollout(learned.bundle, [learned.reward(text)], seconds=6)
    assert score(run, learned.language.compile(text), after=3) > 0.6
    assert np.linalg.norm(run.states.base_pos[-1, :2]) < 0.2


def test_a_swing_moves_only_the_joints_that_earn_the_reward(learned):
    text = "above(right_hand.x, 0.25, 0.2) * above(abs(right_hand.vz), 0.4, 0.3)"
    (run,) = rollout(learned.bundle, [learned.reward(text)], seconds=5)
    speeds = {name: run.quantities[name][run.time > 3].std() for name in ("left_hand.vz", "right_hand.vz")}
    assert speeds["right_hand.vz"] > 0.4
    assert speeds["left_hand.vz"] < 0.1


def test_both_arms_swing_for_a_reward_on_both_hands_and_the_waist_does_not(learned):
    text = "above(abs(left_hand.vx), 0.4, 0.3) * above(abs(right_hand.vx), 0.4, 0.3)"
    (run,) = rollout(learned.bundle, [learned.reward(text)], seconds=5)
    assert score(run, learned.language.compile(text), after=3) > 0.6
    assert run.quantities["waist_yaw_joint.pos"][run.time > 3].std() < 0.06


@pytest.mark.parametrize("height", [0.35, 0.33])
def test_its_thighs_stay_apart_in_the_deepest_squat(learned, height):
    engine = TaskEngine(learned.bundle, device="cpu")
    session = Session(engine, ClosedLoop(engine.bundle, [0], "cpu"))
    job = session.send(f"near(base.z, {height}, 0.1) * above(min(left_knee.z, right_knee.z), 0.15, 0.1)")
    session.run(6)
    assert job.state == "running"
    assert session.loop.states.base_pos[0, 2] < 0.38
    assert not Contacts(session.loop.plant, engine.bundle.kinematics, gap=0.003)(session.loop.states).nearest


def test_it_stays_up_when_it_is_shoved(learned):
    assert score_shoves(learned, 8, seed=0)["falls"] == 0


def test_what_it_cannot_do_is_refused_and_scores_nothing_in_a_suite(learned):
    handstand = "above(min(left_foot.z, right_foot.z), 1.1, 0.2)"
    with pytest.raises(PromptError, match="out of reach"):
        learned.reward(handstand)
    result = score_suite(learned, Suite(tasks={"up": handstand, "stand": "stand"}, seconds=2), seeds=1)
    assert (result["refused"], result["tasks"]["up"], result["falls"]) == ("up", 0, 0)
    assert result["mean"] == pytest.approx(0.5, abs=0.03)
    with pytest.raises(PromptError, match="task 'slip': unknown name"):
        score_suite(learned, Suite(tasks={"slip": "wlak", "stand": "stand"}))


def test_it_keeps_a_foot_in_the_air(learned):
    (run,) = rollout(learned.bundle, [learned.reward('stand_on_leg("right", 0.22)')], seconds=8)
    assert run.quantities["left_foot.z"][run.time > 3].min() > 0.15
    assert not run.fallen.any()


def test_it_goes_to_each_posture_on_the_floor(learned):
    names = POSTURES[1:]
    runs = rollout(learned.bundle, [learned.reward(name) for name in names], seconds=10)
    scores = [score(run, learned.language.compile(name), after=9) for name, run in zip(names, runs, strict=True)]
    assert min(scores) > 0.8, scores


def test_on_the_floor_it_says_that_it_has_settled(learned):
    loop = ClosedLoop(learned.bundle, [0], "cpu")
    context = learned.reward("sit").context[None]
    settling = []
    for _ in range(400):
        loop.step(context)
        settling.append(loop.tick.settling[0])
    assert all(settling[:150])
    assert not settling[-1]


def test_it_stands_again_whenever_a_way_down_is_called_off(learned):
    called_off = np.array([2.6, 3.2, 3.9])  # s: as it tips forward, lands on its hands, or sits back
    contexts = np.stack([learned.reward(name).context for name in ("kneel", "lie_on_front", "lie_on_back")])
    loop = ClosedLoop(learned.bundle, [0, 1, 2], "cpu")
    for tick in range(800):
        loop.step(np.where(tick / 50 < called_off[:, None], contexts, loop.stand_context))
    assert not loop.cancelled.any()
    assert loop.states.base_pos[:, 2].min() > 0.7


def test_it_stays_up_when_it_is_told_to_sidestep_into_a_turn_at_a_fast_walk(learned):
    runs = rollout(learned.bundle, [learned.velocity(0.9, 0.45, 1.1)] * 6, seconds=8, seeds=range(6))
    assert not any(run.fallen.any() for run in runs)


def test_it_gets_up_after_most_falls(learned):
    assert score_get_ups(learned, 10, seed=0, device="cpu")["stood"] >= 8


def test_without_states_on_one_leg_such_a_goal_is_refused_and_a_stance_is_not(learned):
    bundle = learned.bundle
    quantities = Quantities(bundle.kinematics, bundle.buffer)
    low = np.maximum(quantities["left_foot.z"], quantities["right_foot.z"]) < 0.05
    proposer = Proposer(bundle.kinematics, Quantities(bundle.kinematics, bundle.buffer[low]), bundle.floor[low], True)
    with pytest.raises(PromptError, match="does not stand on one leg"):
        proposer.for_goal(learned.check_goal(["left_hip_pitch_joint", "left_knee_joint"], [-0.8, 1.3]))
    split = proposer.for_goal(learned.check_goal(["left_hip_pitch_joint", "right_hip_pitch_joint"], [-0.45, 0.05]))
    assert split.joint_pos[0, 0] < split.joint_pos[0, 6] - 0.3
