"""The task vectors that a reward or a goal gives, zero-shot: the chosen method's, and then its rivals."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import PromptError
from bfm_ros.inference.anchors import is_sparse
from bfm_ros.inference.features import Features
from bfm_ros.inference.methods import Methods, goal_rivals, infer_goal, infer_proposed, infer_reward, reward_rivals
from bfm_ros.inference.proposals import Proposer
from bfm_ros.model.networks import Encoder
from bfm_ros.prompts.goal import Goal
from bfm_ros.prompts.reward import Reward
from bfm_ros.robot.quantities import Quantities
from bfm_ros.robot.state import States


class Candidate(NamedTuple):
    """One answer to a prompt."""

    method: str
    z: Array  # (z_dim,), of length 1
    goal: States | None = None  # the one state that it aims at, if there is one


class Candidates:
    """For one model, whose buffer has `features` and `quantities`. Each candidate is inferred when it is asked for."""

    def __init__(self, encoder: Encoder, features: Features, quantities: Quantities, proposer: Proposer) -> None:
        self._encoder = encoder
        self._features = features
        self._proposer = proposer
        self._poses = quantities.link_positions.reshape(len(features.phi), -1)
        self._pose_norms = np.einsum("ij,ij->i", self._poses, self._poses)

    def for_reward(self, reward: Reward, held: Array | None, methods: Methods) -> Iterator[Candidate]:
        """What the reward leaves free rests in the pose `held` (joints,), or else in the default one."""
        features = self._features
        from_buffer = not methods.proposals and held is None and reward.values.any()
        if from_buffer:
            yield Candidate(methods.reward, infer_reward(features, reward.values, methods))
        values = self._proposer.discounted(reward, held)
        proposal = (
            self._proposer.for_reward(reward, held) if reward.factors else self._proposer.for_labels(reward, held)
        )
        if proposed := proposal.rewards.any():
            scores = proposal.rewards * np.exp(-proposal.penalty)
            z = infer_proposed(features, values, self._encoder(proposal.states), scores, methods)
            yield Candidate(methods.reward + ("(proposals)" if from_buffer else ""), z, proposal.states[:1])
        if not values.any():
            if not proposed:
                raise PromptError("the reward is out of reach: no state that the model may use earns anything")
            return
        values = (reward.values * (values > values.max() / 2)) if is_sparse(reward.values) else values / values.max()
        suffix = "(buffer)" if proposed or from_buffer else ""
        yield Candidate(methods.reward + suffix, infer_reward(features, values, methods))
        for name, z in reward_rivals(features, values, methods):
            yield Candidate(name, z)

    def for_goal(self, goal: Goal, methods: Methods) -> Iterator[Candidate]:
        """With proposals, they aim at the nearest state that the model can hold."""
        state = self._proposer.for_goal(goal) if methods.proposals else goal.state
        pose = Quantities(self._encoder.bundle.kinematics, state).link_positions.ravel().astype(self._poses.dtype)
        distances = self._pose_norms - 2 * (self._poses @ pose)  # squared, less a constant
        problem = (self._features, self._encoder(state), distances, methods)
        yield Candidate(methods.goal, infer_goal(*problem), state)
        for name, z in goal_rivals(*problem):
            yield Candidate(name, z, state)
