"""Whether a robot's states do what a prompt asks. A rehearsal and a running task are judged alike."""

from typing import NamedTuple

import numpy as np

from bfm_ros.prompts.goal import Goal
from bfm_ros.prompts.permits import Permits
from bfm_ros.prompts.reward import Reward
from bfm_ros.prompts.velocity import AXES
from bfm_ros.robot.quantities import Quantities

LOW_SCORE = 0.6  # under which a prompt is not being done
JOINT_TOLERANCE = 0.3  # rad by which a joint that a goal names may be off

_MAX_DRIFT = np.array([0.1, 0.1, 0.2])  # m/s and rad/s, along an axis that the prompt leaves free
_DRIFT_PER_SPEED = 0.2  # more, for each m/s or rad/s along the others
_MAX_AIRBORNE = 0.06  # the part of the time for which all of a robot that does not jump may be off the floor
_MET = 0.8  # what a factor earns if it is not to blame
_NAMED = 3  # factors or joints in a warning


class Verdict(NamedTuple):
    """How well a prompt is done."""

    score: float | None  # the mean, 0 to 1; labels cannot score a state that is not the buffer's
    warning: str = ""  # what is not met, if that matters
    unasked: str = ""  # how the robot travels or jumps unasked, if it does; the warning says so too


def judge(prompt: Reward | Goal, quantities: Quantities) -> Verdict:
    """`quantities` are of about a second of one robot's states."""
    unasked = _unasked(quantities, prompt.permits)
    if isinstance(prompt, Reward) and not prompt.expression:
        return Verdict(None, unasked, unasked)
    score = float(prompt(quantities).mean())
    if isinstance(prompt, Goal):
        unmet = _unmet_joints(prompt, quantities, score)
    else:
        unmet = _unmet_factors(prompt, quantities) if score < LOW_SCORE else ""
    return Verdict(score, "; ".join(filter(None, (unasked, unmet))), unasked)


def _unasked(quantities: Quantities, permits: Permits) -> str:
    if not (permits.jump or permits.travel) and quantities.airborne.mean() > _MAX_AIRBORNE:
        return "the robot jumps unasked"
    travel = np.array(permits.axes)
    means = np.array([quantities[axis].mean() for axis in AXES])
    allowed = _MAX_DRIFT + _DRIFT_PER_SPEED * np.linalg.norm(means[travel])
    speeds = [f"{AXES[axis]} is {means[axis]:.2f}" for axis in np.flatnonzero(~travel & (np.abs(means) > allowed))]
    return f"the robot travels unasked ({', '.join(speeds)})" if speeds else ""


def _unmet_factors(reward: Reward, quantities: Quantities) -> str:
    with np.errstate(all="ignore"):
        rewards = [float(np.nan_to_num(factor(quantities)).clip(0, 1).mean()) for factor in reward.factors]
    worst = np.argsort(rewards)[:_NAMED]
    parts = []
    for index in (index for index in worst if rewards[index] < _MET or index == worst[0]):
        factor = reward.factors[index]
        values = ", ".join(f"{name} is {quantities[name].mean():.2f}" for name in factor.quantities[:_NAMED])
        parts.append(f"{factor.term!s:.160} earns {rewards[index]:.2f} ({values})")
    return f"not met: {', '.join(parts) or 'the reward as a whole'}"


def _unmet_joints(goal: Goal, quantities: Quantities, score: float) -> str:
    wanted = goal.state.joint_pos[0]
    reached = quantities.states.joint_pos.mean(0)
    errors = np.abs(reached - wanted)
    missed = goal.named & (errors > JOINT_TOLERANCE)
    if not missed.any() and score >= LOW_SCORE:
        return ""
    order = np.argsort(-errors)
    joints = order[missed[order]] if missed.any() else order[:_NAMED]
    parts = [f"{goal.joint_names[i]} is {reached[i]:.2f}, not {wanted[i]:.2f}" for i in joints[: 2 * _NAMED]]
    return f"not met: {'; '.join(parts)}"
