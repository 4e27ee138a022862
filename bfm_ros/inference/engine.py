"""From a prompt to a task vector, for one bundle."""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from bfm_ros.arrays import Array, unit
from bfm_ros.errors import PromptError
from bfm_ros.inference.anchors import b_g, high_reward_states, is_sparse
from bfm_ros.inference.bls_graph import DeviceObjectives
from bfm_ros.inference.features import Features
from bfm_ros.inference.methods import Methods, goal_rivals, infer_goal, infer_proposed, infer_reward, reward_rivals
from bfm_ros.inference.palms import Palm, PalmTargets
from bfm_ros.inference.postures import set_velocity
from bfm_ros.inference.proposals import Proposal, Proposer
from bfm_ros.inference.task import Start, Task
from bfm_ros.inference.verdict import Verdict, judge
from bfm_ros.model.bundle import Bundle
from bfm_ros.model.manifest import OUTCOMES
from bfm_ros.model.networks import Encoder, TaskGraph
from bfm_ros.model.providers import CPU, Device
from bfm_ros.prompts.goal import Goal, goal_from_joints
from bfm_ros.prompts.library import load_languages
from bfm_ros.prompts.permits import IN_PLACE, Permissions, Permits, of_velocity
from bfm_ros.prompts.reward import OUT_OF_REACH, Reward, reward_from_expression, reward_from_labels, within_reach
from bfm_ros.prompts.utility import Utility, check_utility
from bfm_ros.prompts.velocity import AXES, Velocity, is_covered, velocity_range, velocity_within
from bfm_ros.robot.quantities import Quantities
from bfm_ros.robot.state import States

__all__ = ["Inference", "Palm", "Start", "Task"]

NEEDS_FLOOR = "it needs the floor, a run or a jump, and allow_floor is false"

_FLOOR_GAIN = 0.2  # that the floor must add to what a prompt earns, for the prompt to need it
_MAX_CORRECTION = 0.2  # rad
_MAX_LIFT = 0.03  # m
_SAME_LEGS = 0.01  # rad


class Inference:
    """Infers tasks, and simulates nothing: `TaskEngine` adds the check. Making one encodes the whole buffer.

    Each prompt takes two steps. `check_*` is quick, and raises `PromptError` with the reason; `solve` does the work.
    `reward`, `labels` and `goal` do both.
    """

    def __init__(
        self,
        bundle: Bundle,
        *,
        method: str | None = None,
        solver: str = "fast",
        device: Device = "auto",
        tasks_file: str | Path | None = None,
        allow_floor: bool = True,
    ) -> None:
        self.bundle = bundle
        self.device = device
        self.allow_floor = allow_floor
        defaults = bundle.manifest.inference
        self.proposals = defaults.proposals
        methods = Methods(defaults.reward_method, defaults.goal_method, sparse_weight=bundle.manifest.sparse_lambda)
        self.methods = methods.choose(method, solver)
        self.language, self.utility_language = load_languages(bundle, tasks_file)
        self._encoder = Encoder(bundle, device)
        self._task_graph = TaskGraph(bundle, device, allow_floor)
        self.provider = self._encoder.provider
        self.features = Features(self._encoder(bundle.buffer), defaults.ridge)
        if self.provider != CPU:  # two large products, which TensorRT would not speed up
            self.methods = replace(self.methods, objective=DeviceObjectives(self.features, "cuda"))

        self.quantities = Quantities(bundle.kinematics, bundle.buffer)
        self.quantities.prepare()
        self.proposer = Proposer(bundle.kinematics, self.quantities, bundle.floor, allow_floor)
        self.permissions = Permissions(bundle.kinematics, self.quantities, self.proposer.leaping, allow_floor)
        self.velocity_range = velocity_range({axis: self.quantities[axis][self.proposer.allowed] for axis in AXES})
        velocities = np.column_stack([self.quantities[axis][self.proposer.allowed] for axis in AXES])
        self._velocities = np.unique(velocities.round(2), axis=0)
        self._poses = self.quantities.link_positions.reshape(len(bundle.buffer), -1)
        self._pose_norms = np.einsum("ij,ij->i", self._poses, self._poses)
        self._default = bundle.robot.column("default")
        self.stand = replace(self.vector(np.array(bundle.manifest.stand)), method="stand", permits=IN_PLACE)

    def reward(self, expression: str) -> Task:
        """The task for an expression of the task language."""
        return self.solve(self.check_reward(expression))

    def labels(self, labels: ArrayLike) -> Task:
        """The task for one reward for each state of `bundle.buffer`."""
        return self.solve(self.check_labels(labels))

    def goal(self, joints: Mapping[str, float]) -> Task:
        """The task for a pose, in rad. Joints that are left out take the default pose."""
        return self.solve(self.check_goal(list(joints), list(joints.values())))

    def velocity(self, vx: float, vy: float = 0.0, wz: float = 0.0) -> Task:
        """The task for moving forward and left (m/s) and turning left (rad/s). It is not rehearsed."""
        return self.steer(velocity=(vx, vy, wz))

    def utility(self, expression: str) -> Utility:
        """A utility over outcomes, for GDSF to pursue."""
        rest = np.array(self.bundle.gdsf.rest)
        samples = np.load(self.bundle.path / OUTCOMES).astype(float)
        return check_utility(expression, self.utility_language, samples, rest)

    def vector(self, z: Array) -> Task:
        """The task of a vector (z_dim,) that is already known."""
        return self._task(unit(z), "vector", "", time.perf_counter(), self._permits_of(z))

    def reach(self, states: States, warning: str = "") -> Task:
        """`b_g` of a state, or of a few in a row: quick enough to follow a moving goal."""
        began = time.perf_counter()
        permits = self.permissions.of_goal_states(Quantities(self.bundle.kinematics, states))
        return self._task(unit(b_g(self._encoder(states))), "b_g", warning, began, permits, states[:1])

    def steer(
        self,
        pose: Array | None = None,
        velocity: Sequence[float] | None = None,
        palms: Mapping[str, Palm] | None = None,
        previous: Task | None = None,
    ) -> Task:
        """`reach` for a pose (joints,), a velocity along `AXES`, and targets for the palms, which override the pose.

        The robot squats and leans for a palm as it must. With the `previous` step of a stream, it keeps to that pose.
        """
        began = time.perf_counter()
        kinematics = self.bundle.kinematics
        pose = self._default if pose is None else pose
        moving = self.check_velocity((0, 0, 0) if velocity is None else velocity)
        shortfall = 0.0
        if palms:
            targets = PalmTargets(kinematics, palms)
            state = self.proposer.for_palms(targets, pose, previous.goal if previous else None)
            shortfall = targets.distance(Quantities(kinematics, state))
        else:
            state = kinematics.standing(pose)
        set_velocity(state, moving.values)
        z = unit(b_g(self._encoder(self.proposer.with_gait(state))))
        return replace(
            self._task(z, "b_g", moving.warning, began, of_velocity(moving.values), state), shortfall=shortfall
        )

    def check_reward(self, expression: str) -> Reward:
        """The reward in each buffer state. Raises `PromptError` if it does not compile, or is out of reach."""
        return self._within_reach(self.read_reward(expression))

    def read_reward(self, expression: str) -> Reward:
        """The quick part of `check_reward`, which leaves open whether the reward is within reach."""
        reward = reward_from_expression(self.language.compile(expression), self.quantities)
        return replace(reward, permits=self.permissions.of_reward(reward.factors))

    def check_reach(self, prompt: Reward | Goal) -> Reward | Goal:
        """The rest of `check_reward`, which can be as slow as inference. Labels and goals pass as they are."""
        return self._within_reach(prompt) if isinstance(prompt, Reward) and prompt.expression else prompt

    def _within_reach(self, reward: Reward) -> Reward:
        def most(reward: Reward) -> float:
            return float(self.proposer.for_reward(reward, self._default, floor=True).earns.max())

        reward = within_reach(reward, self.quantities, most)
        if not self.allow_floor and reward.values[self.proposer.allowed].max() < OUT_OF_REACH:
            earns = self.proposer.for_reward(reward, self._default).earns.max()
            if earns < OUT_OF_REACH:
                raise PromptError(f"the reward is out of reach: {NEEDS_FLOOR}")
        return reward

    def check_labels(self, labels: ArrayLike) -> Reward:
        """The same for one number for each buffer state."""
        reward = reward_from_labels(np.asarray(labels), len(self.bundle.buffer))
        reward = replace(reward, permits=self.permissions.of_labels(reward.values, high_reward_states(reward.values)))
        if reward.values[self.proposer.allowed].max() < OUT_OF_REACH:
            raise PromptError(f"the reward is out of reach: {NEEDS_FLOOR}")
        return replace(reward, warning=NEEDS_FLOOR) if self.needs_floor(reward) else reward

    def check_goal(self, names: Sequence[str], angles: Sequence[float]) -> Goal:
        """The pose with these angles, in rad. Raises `PromptError`, naming the joint, if there is none."""
        return goal_from_joints(names, angles, self.bundle)

    def check_velocity(self, velocity: Sequence[float]) -> Velocity:
        """The velocity within the model's range. Raises `PromptError` if it is far outside."""
        checked = velocity_within(velocity, self.velocity_range)
        if checked.warning and not self.proposer.allowed.all():
            return replace(checked, warning=f"{checked.warning}; running needs allow_floor")
        if not checked.warning and checked.values.any() and not is_covered(checked.values, self._velocities):
            return replace(checked, warning="only partly reachable: it is too fast on several axes at once")
        return checked

    def solve(
        self,
        prompt: Reward | Goal,
        *,
        start: Start | None = None,
        held: Array | None = None,
        cancelled: threading.Event | None = None,
    ) -> Task:
        """The task for a checked prompt. What it leaves free rests in the pose `held` (joints,), or the default one.

        `start` and `cancelled` are for `TaskEngine`'s rehearsal.
        """
        return next(self.candidates(prompt, held))

    def hold(
        self, prompt: Reward | Goal, *, start: Start | None = None, cancelled: threading.Event | None = None
    ) -> Task:
        """The task of standing with the upper body as the prompt asks. Its `pose` is what `solve` takes as `held`."""
        began = time.perf_counter()
        legs = self.bundle.kinematics.legs
        if not self.bundle.kinematics.upper_body:
            raise PromptError(f"a hold is for the upper body, and the robot '{self.bundle.robot.name}' has only legs")
        if isinstance(prompt, Goal):
            pose = prompt.state.joint_pos[0].copy()
            if moved := [joint for joint in legs if abs(pose[joint] - self._default[joint]) > _SAME_LEGS]:
                names = ", ".join(prompt.joint_names[joint] for joint in moved)
                raise PromptError(f"a hold is for the upper body, and cannot move {names}")
        elif prompt.factors:
            pose = self.proposer.for_upper_body(prompt)
        else:
            raise PromptError("a hold is an expression or a goal; labels cannot say which pose to keep")
        return replace(self.steer(pose), warning=prompt.warning, seconds=time.perf_counter() - began)

    def achieved(self, prompt: Reward | Goal, states: States, grounded: bool = False) -> Verdict:
        """How well about a second of one robot's states does the prompt.

        Unless they are `grounded`, the base's height and velocity are worked out from the joints and the IMU.
        """
        kinematics = self.bundle.kinematics
        quantities = Quantities(kinematics, states if grounded else kinematics.grounded(states))
        return judge(prompt, quantities)

    def needs_floor(self, prompt: Reward | Goal, score: float = 0.0) -> bool:
        """Whether `allow_floor` is false, and would let the model do much better than it can now, and than `score`."""
        proposer = self.proposer
        if proposer.allowed.all() or score > 1 - _FLOOR_GAIN:
            return False
        if isinstance(prompt, Goal):
            without, with_floor = (np.exp(-proposer.balance(prompt, floor).cost) for floor in (False, True))
        elif prompt.factors:
            without, with_floor = (
                proposer.for_reward(prompt, self._default, floor).earns.max() for floor in (False, True)
            )
        else:
            without = prompt.values[proposer.allowed].max()
            with_floor = prompt.values.max()
        return bool(with_floor > without + _FLOOR_GAIN)

    def candidates(self, prompt: Reward | Goal, held: Array | None = None) -> Iterator[Task]:
        """The chosen method's task, and then its rivals for a rehearsal. Each is inferred when it is asked for."""
        began = time.perf_counter()
        vectors = self._for_reward(prompt, held) if isinstance(prompt, Reward) else self._for_goal(prompt)
        for method, z, goal in vectors:
            if goal:
                aim = self.permissions.aiming_at(Quantities(self.bundle.kinematics, goal))
            else:
                aim = Permits(floor=self._permits_of(z).floor)
            yield self._task(z, method, prompt.warning, began, prompt.permits | aim, goal)

    def corrected(self, task: Task, reached: States) -> Task:
        """A task that aims as far beyond `task`'s goal as the robot's upper body and height fell short in `reached`."""
        assert task.goal is not None
        robot = self.bundle.robot
        upper = self.bundle.kinematics.upper_body
        aim = States(task.goal.qpos.copy(), task.goal.qvel)
        error = (task.pose - reached.joint_pos.mean(0)).clip(-_MAX_CORRECTION, _MAX_CORRECTION)
        aim.joint_pos[:, upper] = (task.pose + error).clip(robot.column("lower"), robot.column("upper"))[upper]
        aim.base_pos[:, 2] += (aim.base_pos[:, 2] - reached.base_pos[:, 2].mean()).clip(-_MAX_LIFT, _MAX_LIFT)
        corrected = self.reach(self.proposer.with_gait(aim), task.warning)
        return replace(corrected, method=f"{task.method}(corrected)", goal=task.goal, permits=task.permits)

    def plain(self, prompt: Reward | Goal) -> Task:
        """The chosen method as its paper has it: on the buffer alone, with no rest prior, proposals or check."""
        began = time.perf_counter()
        if isinstance(prompt, Goal):
            z = infer_goal(self.features, self._encoder(prompt.state), self._distances(prompt.state), self.methods)
            return self._task(z, self.methods.goal, prompt.warning, began, prompt.permits)
        return self._task(
            infer_reward(self.features, prompt.values, self.methods),
            self.methods.reward,
            prompt.warning,
            began,
            prompt.permits,
        )

    def _for_reward(self, reward: Reward, held: Array | None) -> Iterator[tuple[str, Array, States | None]]:
        methods = self.methods
        rest = self._default if held is None else held
        as_published = not self.proposals and held is None and reward.values.any()
        if as_published:
            yield methods.reward, infer_reward(self.features, reward.values, methods), None
        values = self.proposer.discounted(reward, rest)
        proposal: Proposal | None = None
        if reward.factors:
            proposal = self.proposer.for_reward(reward, rest)
        elif held is not None:
            proposal = self.proposer.for_labels(reward, held)
        if proposal and proposal.earns.any():
            worth = proposal.earns * np.exp(-proposal.fee)
            z = infer_proposed(self.features, values, self._encoder(proposal.states), worth, methods)
            yield methods.reward + ("(proposals)" if as_published else ""), z, proposal.states[:1]
        else:
            proposal = None
        if not values.any():
            if not proposal:
                raise PromptError("the reward is out of reach: no state that the model may use earns anything")
            return
        values = (reward.values * (values > values.max() / 2)) if is_sparse(reward.values) else values / values.max()
        suffix = "(buffer)" if proposal or as_published else ""
        yield methods.reward + suffix, infer_reward(self.features, values, methods), None
        for name, z in reward_rivals(self.features, values, methods):
            yield name, z, None

    def _for_goal(self, goal: Goal) -> Iterator[tuple[str, Array, States | None]]:
        bent = np.abs(goal.state.joint_pos[0] - self._default)[self.bundle.kinematics.legs] > _SAME_LEGS
        state = self.proposer.balance(goal).state if bent.any() and not goal.upright else goal.state
        problem = (self.features, self._encoder(state), self._distances(state), self.methods)
        yield self.methods.goal, infer_goal(*problem), state
        for name, z in goal_rivals(*problem):
            yield name, z, state

    def _distances(self, state: States) -> Array:
        """From each buffer state's link positions to those of `state`: squared, less a constant."""
        pose = Quantities(self.bundle.kinematics, state).link_positions.ravel().astype(self._poses.dtype)
        return self._pose_norms - 2 * (self._poses @ pose)

    def _permits_of(self, z: Array) -> Permits:
        scores = np.where(self.proposer.allowed, self.features.phi @ z.astype(np.float32), -np.inf)
        return self.permissions.of_vector(scores, lambda states: self._encoder(states) @ z)

    def _task(
        self, z: Array, method: str, warning: str, began: float, permits: Permits, goal: States | None = None
    ) -> Task:
        context = self._task_graph(z)
        return Task(
            self.bundle.manifest.z_norm * z,
            context,
            method,
            warning,
            time.perf_counter() - began,
            goal=goal,
            permits=permits,
        )
