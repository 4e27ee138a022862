"""From a prompt to a task, for one bundle: check it, infer its vector, and rehearse that in MuJoCo."""

import contextlib
import math
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from bfm_ros.arrays import Array, unit
from bfm_ros.errors import ConfigError, PromptError
from bfm_ros.inference.anchors import b_g, high_reward_states
from bfm_ros.inference.bls_graph import DeviceObjectives
from bfm_ros.inference.candidates import Candidates
from bfm_ros.inference.features import Features
from bfm_ros.inference.methods import Methods
from bfm_ros.inference.palms import PalmSolver
from bfm_ros.inference.postures import set_velocity
from bfm_ros.inference.proposals import NEEDS_FLOOR, Proposer
from bfm_ros.inference.task import Start, Task
from bfm_ros.inference.verdict import Verdict, judge
from bfm_ros.model.bundle import Bundle
from bfm_ros.model.manifest import OUTCOMES
from bfm_ros.model.networks import Encoder, TaskGraph
from bfm_ros.model.providers import CPU, Device
from bfm_ros.prompts.callables import RewardFunction, trace
from bfm_ros.prompts.goal import Goal, goal_from_joints
from bfm_ros.prompts.kinds import MotionPrompt
from bfm_ros.prompts.kinds.base import Context
from bfm_ros.prompts.library import load_languages
from bfm_ros.prompts.permits import IN_PLACE, Permissions, Permits, of_velocity
from bfm_ros.prompts.reference import PalmTarget, Setpoint
from bfm_ros.prompts.reward import Reward, reward_from_expression, reward_from_labels
from bfm_ros.prompts.scene import Scene
from bfm_ros.prompts.utility import Utility, check_utility
from bfm_ros.prompts.velocity import AXES, Velocity, is_covered, velocity_range, velocity_within
from bfm_ros.robot.quantities import Quantities
from bfm_ros.robot.state import States
from bfm_ros.sim.adaptation import adapt
from bfm_ros.sim.rehearsal import Rehearser, Tried
from bfm_ros.sim.rollout import MotionTask
from bfm_ros.sim.trials import FINALISTS

ADAPT_SECONDS = 3.0


class TaskEngine:
    """Turns prompts into tasks. Making one encodes the whole buffer, so keep it.

    A prompt takes two steps. `check_*` validates it, and `solve` infers its task and rehearses that in MuJoCo, which
    gives its `predicted_score` and its `warning`. A task that falls, travels or jumps unasked there is replaced, or
    else refused. `reward`, `labels` and `goal` take both steps. Every refusal is a `PromptError` with the reason.

    Args:
        bundle: the model.
        method: such as `ols` or `bls@b_g`, for its own kind of prompt. By default the bundle's.
        solver: BLS's: `fast`, or the paper's `reference`.
        device: `auto`, `cpu`, `cuda` or `tensorrt`.
        tasks_file: the user's named tasks.
        allow_floor: false keeps the robot on its feet, and from running and jumping.
        check: false skips the rehearsal, and gives the zero-shot vector.
        rehearse: tries every candidate vector and takes the best. Otherwise the first is enough if it does well.
        keep_pose: passes over candidates that move an upper body which the prompt leaves free.
        adapt: improves the rehearsed vector by LoLA.
        adapt_seconds: the most that this may take.
        proposals: false runs the method as its paper has it, on the buffer alone, and no other vector takes its place
            without `rehearse`. By default the bundle says.
        weight: BLS's lambda, for every prompt. By default it depends on the prompt.
        top: the share of the states that BLS ranks first, up to 0.5. By default 0.05, or 100 states for a goal.
        anchor: runs BLS from `ols`, `wr`, `psi_g`, `b_r` or `b_g`, or from this vector (z_dim,) for every prompt.

    Raises:
        ConfigError: for a bad argument or tasks file.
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
        check: bool = True,
        rehearse: bool = False,
        keep_pose: bool = False,
        adapt: bool = False,
        adapt_seconds: float = ADAPT_SECONDS,
        proposals: bool | None = None,
        weight: float | None = None,
        top: float | None = None,
        anchor: str | ArrayLike | None = None,
    ) -> None:
        if not 0 < adapt_seconds < math.inf:
            raise ConfigError(f"adapt_seconds must be more than 0 and finite, not {adapt_seconds:g}")
        self.bundle = bundle
        self.device = device
        self.allow_floor = allow_floor
        self.methods = Methods.of(bundle.manifest).choose(method, solver).tuned(weight=weight, top=top, anchor=anchor)
        self.methods.require_size(bundle.manifest.z_dim)
        if anchor is not None and method and method.strip().lower() not in (self.methods.reward, self.methods.goal):
            raise ConfigError(f"the method '{method}' has an anchor of its own; give either a method or an anchor")
        if proposals is not None:
            self.methods = replace(self.methods, proposals=proposals)
        self.language, self.utility_language = load_languages(bundle, tasks_file)
        self._rehearses = check or rehearse or adapt
        self._thorough = rehearse
        self._tries_rivals = proposals is not False
        self._keep_pose = keep_pose
        self._adapt_seconds = adapt_seconds if adapt else 0.0

        self._encoder = Encoder(bundle, device)
        self._task_graph = TaskGraph(bundle, device, allow_floor)
        self.provider = self._encoder.provider
        self.buffer_features = Features(self._encoder(bundle.buffer), bundle.manifest.inference.ridge)
        if self.provider != CPU:  # two large products, which TensorRT would not speed up
            self.methods = replace(self.methods, objective=DeviceObjectives(self.buffer_features, "cuda"))
        self.quantities = Quantities(bundle.kinematics, bundle.buffer)
        self.quantities.prepare()
        self.proposer = Proposer(bundle.kinematics, self.quantities, bundle.floor, allow_floor)
        self.permissions = Permissions(bundle.kinematics, self.quantities, self.proposer.leaping, allow_floor)
        self._candidates = Candidates(self._encoder, self.buffer_features, self.quantities, self.proposer)
        self._palm_solver = PalmSolver(bundle.kinematics, self.quantities, self.proposer.postures, self.proposer.walks)
        velocities = {axis: self.quantities[axis][self.proposer.allowed] for axis in AXES}
        self.velocity_range = velocity_range(velocities)
        self._velocities = np.unique(np.column_stack([*velocities.values()]).round(2), axis=0)

        self.stand = self._task(unit(np.array(bundle.manifest.stand)), "stand", IN_PLACE, time.perf_counter())
        self.rehearser = Rehearser(bundle, device, self.stand)
        if self._rehearses:  # now, so that a bare `stand` has a prediction and still never waits
            with contextlib.suppress(PromptError):  # the bundle names no such task
                (tried,) = self.rehearser.attempt(self.check_reward("stand"), [self.stand])
                self.stand = replace(self.stand, predicted_score=tried.score)

    def reward(self, expression: str | RewardFunction) -> Task:
        """The task for an expression of the task language, or a function from `Quantities` to (states,) numbers.

        A function is called on many batches of states, and must read the same names each time.
        """
        return self.solve(self.check_reward(expression))

    def labels(self, labels: ArrayLike) -> Task:
        """The task for one reward for each state of `bundle.buffer`."""
        return self.solve(self.check_labels(labels))

    def goal(self, joints: Mapping[str, float]) -> Task:
        """The task for a pose, in rad by joint name. Joints that are left out take the default pose."""
        return self.solve(self.check_goal(list(joints), list(joints.values())))

    def velocity(self, vx: float, vy: float = 0.0, wz: float = 0.0) -> Task:
        """The task for moving forward and left (m/s) and turning left (rad/s). It is not rehearsed."""
        return self.steer(velocity=(vx, vy, wz))

    def utility(self, expression: str) -> Utility:
        """A utility over outcomes, for GDSF to pursue."""
        rest = np.array(self.bundle.gdsf.rest)
        samples = np.load(self.bundle.path / OUTCOMES).astype(float)
        return check_utility(expression, self.utility_language, samples, rest)

    def motion(self, path: str | Path, fps: float | None = None) -> MotionTask:
        """The motion or the whole-body clip in a file, for `rollout`. It is not rehearsed.

        `fps` is the rate of a clip whose file does not say. Raises `ConfigError` for a file that cannot be read.
        """
        prompt = MotionPrompt.load(Path(path).expanduser(), fps, self.bundle)
        return MotionTask(prompt.resolve(Context(self, Scene(), self.bundle.robot.column("default"))), self.follow)

    def features(self, states: States) -> Array:
        """phi (states, z_dim) of any states, such as `bundle.buffer` or a rollout's."""
        model = self.bundle.kinematics.model
        if states.qpos.shape[1:] != (model.nq,) or states.qvel.shape != (len(states), model.nv):
            found = f"{states.qpos.shape} and {states.qvel.shape}"
            raise PromptError(f"qpos must be (states, {model.nq}) and qvel (states, {model.nv}), and they are {found}")
        return self._encoder(states)

    def vector(self, z: ArrayLike) -> Task:
        """The task of any vector (z_dim,), whose length does not matter. It is not rehearsed."""
        began = time.perf_counter()
        z = np.asarray(z, float)
        if z.shape != (self.bundle.manifest.z_dim,) or not np.isfinite(z).all() or not z.any():
            size = self.bundle.manifest.z_dim
            raise PromptError(f"a task vector is {size} finite numbers, not all 0; this one has the shape {z.shape}")
        z = unit(z / np.abs(z).max())  # so that its length cannot overflow
        return self._task(z, "vector", self._permits_of(z), began)

    def reach(self, states: States) -> Task:
        """`b_g` of a state, or of a few in a row: quick enough to follow a moving goal. It is not rehearsed."""
        began = time.perf_counter()
        permits = self.permissions.of_goal_states(Quantities(self.bundle.kinematics, states))
        return self._task(self._b_g(states), "b_g", permits, began, goal=states[:1])

    def steer(
        self,
        pose: Array | None = None,
        velocity: Sequence[float] | None = None,
        palms: Mapping[str, PalmTarget] | None = None,
        previous: Task | None = None,
        present: States | None = None,
        periods: float = 1.0,
    ) -> Task:
        """`reach` for one step of a stream. The arms are kept clear of the body.

        Args:
            pose: (joints,) in rad. By default the default one.
            velocity: along `AXES`, in m/s and rad/s.
            palms: targets by the palm's name, which override the pose. The robot squats and leans for them as it must.
            previous: the stream's last step, whose pose the palms' keeps to.
            present: the robot's state. With it or `previous`, the arms go to far targets in steps, around the body:
                for as long as the task has a `route`, ask again in every `PERIOD`.
            periods: how many of those have passed since `previous`.

        Raises:
            PromptError: for a velocity far out of range, or a palm that the robot lacks.
        """
        began = time.perf_counter()
        kinematics = self.bundle.kinematics
        router = self.proposer.router
        pose = self.bundle.robot.column("default") if pose is None else pose
        moving = self.check_velocity((0, 0, 0) if velocity is None else velocity)
        shortfall = 0.0
        route = None
        if palms:
            state, shortfall = self._palm_solver.solve(palms, pose, bool(moving.values.any()), previous)
            if here := (previous and previous.goal) or (present and kinematics.standing(present.joint_pos[0])):
                state, route = router.step(here, state, previous.route if previous else None, periods)
        else:
            state = router.cleared(kinematics.standing(pose))
        set_velocity(state, moving.values)
        z = self._b_g(self.proposer.with_gait(state))
        task = self._task(z, "b_g", of_velocity(moving.values), began, moving.warning, state)
        return replace(task, shortfall=shortfall, route=route)

    def follow(
        self, setpoint: Setpoint, previous: Task | None = None, present: States | None = None, periods: float = 1.0
    ) -> Task:
        """The task for one step of some references: `reach` if that has states or a path of poses, or else `steer`."""
        if setpoint.states:
            return self.reach(self.proposer.router.cleared_together(setpoint.states))
        if len(setpoint.poses) > 1 and setpoint.velocity is None:
            qpos = np.vstack([self.bundle.kinematics.standing(pose).qpos for pose in setpoint.poses])
            change = np.diff(qpos, axis=0) * self.bundle.manifest.control_rate
            return self.reach(States(qpos[1:], np.delete(change, 3, axis=1)))  # an upright base does not turn
        return self.steer(setpoint.poses[-1], setpoint.velocity, setpoint.palms, previous, present, periods)

    def check_reward(self, expression: str | RewardFunction) -> Reward:
        """The reward in each buffer state. Raises `PromptError` if it does not compile, or is out of reach."""
        return self.proposer.within_reach(self.read_reward(expression))

    def read_reward(self, expression: str | RewardFunction) -> Reward:
        """The quick part of `check_reward`, which leaves open whether the reward is within reach."""
        if not (isinstance(expression, str) or callable(expression)):
            raise PromptError("a reward is an expression or a function; for a number for each state, use `labels`")
        compiled = (
            self.language.compile(expression) if isinstance(expression, str) else trace(expression, self.quantities)
        )
        reward = reward_from_expression(compiled, self.quantities)
        if compiled.reads_states:  # as with labels, only its values tell what it asks for
            return replace(reward, permits=self.permissions.of_labels(reward.values, high_reward_states(reward.values)))
        if not self.allow_floor and self.permissions.asks_to_jump(reward.factors):
            raise PromptError(f"the reward is out of reach: {NEEDS_FLOOR}")
        return replace(reward, permits=self.permissions.of_reward(reward.factors))

    def check_reach(self, prompt: Reward | Goal) -> Reward | Goal:
        """The rest of `check_reward`, which can be as slow as inference. Labels and goals pass as they are."""
        return self.proposer.within_reach(prompt) if isinstance(prompt, Reward) and prompt.expression else prompt

    def check_labels(self, labels: ArrayLike) -> Reward:
        """As `check_reward`, for one number for each buffer state."""
        reward = reward_from_labels(np.asarray(labels), len(self.bundle.buffer))
        permits = self.permissions.of_labels(reward.values, high_reward_states(reward.values))
        return self.proposer.within_reach(replace(reward, permits=permits))

    def check_goal(self, names: Sequence[str], angles: Sequence[float]) -> Goal:
        """The pose with these angles, in rad. Raises `PromptError`, naming the joint, if there is none."""
        return goal_from_joints(names, angles, self.bundle)

    def check_velocity(self, velocity: Sequence[float]) -> Velocity:
        """The velocity along `AXES` within the model's range. Raises `PromptError` if it is far outside."""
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
        """The task for what a `check_*` gave.

        Args:
            prompt: the reward or the goal.
            start: the robot to rehearse from. By default it stands.
            held: the pose (joints,) in which whatever the prompt leaves free rests. By default the default one.
            cancelled: once another thread sets it, this raises `concurrent.futures.CancelledError`.

        Raises:
            PromptError: if no candidate is safe, or the robot would do none of it.
        """
        if isinstance(prompt, Reward) and prompt.is_stand:
            return self.stand if held is None else replace(self.steer(held), predicted_score=self.stand.predicted_score)
        if not self._rehearses:
            return next(self.candidates(prompt, held))
        began = time.perf_counter()
        best = self._choose(prompt, start, held, cancelled, self._thorough, self._keep_pose)
        if self._adapt_seconds and (isinstance(prompt, Goal) or prompt.expression):
            best = adapt(self.rehearser, self._task_graph, prompt, best, self._adapt_seconds, start, cancelled)
        return self._conclude(prompt, best, began)

    def rehearse(
        self, prompt: Reward | Goal, *, keep_pose: bool = False, cancelled: threading.Event | None = None
    ) -> Task:
        """`solve` from standing with every candidate tried, whatever this engine was made with."""
        if isinstance(prompt, Reward) and prompt.is_stand:
            return self.stand
        began = time.perf_counter()
        return self._conclude(prompt, self._choose(prompt, None, None, cancelled, True, keep_pose), began)

    def hold(
        self, prompt: Reward | Goal, *, start: Start | None = None, cancelled: threading.Event | None = None
    ) -> Task:
        """The task of standing with the upper body as the prompt asks. Its `pose` is what `solve` takes as `held`.

        It is rehearsed standing still, whatever the robot is doing, so `start` is not used.
        """
        began = time.perf_counter()
        task = replace(self.steer(self.proposer.for_upper_body(prompt)), warning=prompt.warning)
        if not self._rehearses:
            return replace(task, seconds=time.perf_counter() - began)
        try:
            return self._conclude(prompt, self.rehearser.attempt(prompt, [task], None, cancelled)[0], began)
        except PromptError as error:
            raise PromptError(f"a hold moves only the upper body, and {error}") from error

    def achieved(self, prompt: Reward | Goal, states: States, grounded: bool = False) -> Verdict:
        """How well about a second of one robot's states does the prompt.

        Unless they are `grounded`, the base's height and velocity are worked out from the joints and the IMU.
        """
        kinematics = self.bundle.kinematics
        return judge(prompt, Quantities(kinematics, states if grounded else kinematics.grounded(states)))

    def candidates(self, prompt: Reward | Goal, held: Array | None = None) -> Iterator[Task]:
        """The chosen method's zero-shot task, and then its rivals. Each is inferred when it is asked for."""
        return self._tasks(prompt, held, self.methods)

    def plain(self, prompt: Reward | Goal) -> Task:
        """The chosen method as its paper has it: on the buffer alone, with no rest prior, proposals or rehearsal."""
        return next(self._tasks(prompt, None, replace(self.methods, proposals=False)))

    def _tasks(self, prompt: Reward | Goal, held: Array | None, methods: Methods) -> Iterator[Task]:
        began = time.perf_counter()
        if isinstance(prompt, Goal):
            candidates = self._candidates.for_goal(prompt, methods)
        else:
            candidates = self._candidates.for_reward(prompt, held, methods)
        for method, z, goal in candidates:
            floor = Quantities(self.bundle.kinematics, goal).body_contact[0] if goal else self._permits_of(z).floor
            permits = prompt.permits._replace(floor=self.allow_floor and bool(floor))
            yield self._task(z, method, permits, began, prompt.warning, goal)

    def _choose(
        self,
        prompt: Reward | Goal,
        start: Start | None,
        held: Array | None,
        cancelled: threading.Event | None,
        thorough: bool,
        keep_pose: bool,
    ) -> Tried:
        """The best candidate, which is safe if any is. Unless it is `thorough`, the first is enough if it does well."""
        rehearser = self.rehearser
        candidates = self.candidates(prompt, held)
        tried = rehearser.attempt(prompt, islice(candidates, None if thorough else 1), start, cancelled, keep_pose)
        first = tried[0]
        needs_rivals = self._tries_rivals and not thorough and rehearser.fails(prompt, first)
        rivals = [*islice(candidates, FINALISTS)] if needs_rivals else []
        if aim := self._second_aim(prompt, first):
            corrected = first.task.with_vector(self._b_g(aim), self._task_graph, f"{first.task.method}(corrected)")
            rivals = [corrected, *rivals[: FINALISTS - 1]]
        if rivals:
            tried += rehearser.attempt(prompt, rivals, start, cancelled, keep_pose)
        if start and all(one.trial.fault for one in tried) and rehearser.start_is_unrecoverable(start, cancelled):
            return self._choose(prompt, None, held, cancelled, thorough, keep_pose)
        if best := rehearser.best(tried, keep_pose or not thorough):
            return best
        raise self._refusal(prompt, tried)

    def _second_aim(self, prompt: Reward | Goal, tried: Tried) -> States | None:
        """A goal state that allows for how the robot missed the task's own, if that may help."""
        goal, trial = tried.task.goal, tried.trial
        if not (goal and trial.states):
            return None
        if trial.fault and trial.leaning:
            return self.proposer.apart(goal, trial.states, trial.leaning)
        return self.proposer.beyond(goal, trial.states) if self.rehearser.just_misses(prompt, tried) else None

    def _conclude(self, prompt: Reward | Goal, best: Tried, began: float) -> Task:
        """The task with its prediction and its warning. Raises `PromptError` if it would do none of the prompt."""
        if best.verdict is None:
            raise self._refusal(prompt, [best])
        score, unmet, _ = best.verdict
        if score is None:
            notes = [prompt.warning, unmet]
        else:
            floor = NEEDS_FLOOR if self.proposer.needs_floor(prompt, 0.0 if unmet else score) else ""
            notes = [f"predicted score {score:.2f}", floor, unmet, prompt.warning] if unmet or floor else []
        warning = "; ".join(filter(None, notes))
        if unmet and self.rehearser.did_nothing(prompt, best):
            raise PromptError(f"the robot did none of it in rehearsal: {warning}")
        seconds = time.perf_counter() - began
        task = replace(best.task, warning=warning, seconds=seconds, predicted_score=score)
        return replace(task, settle_seconds=best.trial.seconds, rehearsal=best.trial.steps)

    def _refusal(self, prompt: Reward | Goal, tried: Sequence[Tried]) -> PromptError:
        unasked = [one.verdict.unasked for one in tried if one.verdict]
        what = "failed or moved off unasked" if unasked else "failed"
        reason = next(filter(None, [*unasked, *(one.trial.fault for one in tried)]))
        floor = f"; {NEEDS_FLOOR}" if self.proposer.needs_floor(prompt) else ""
        return PromptError(
            f"the robot {what} in rehearsal, with each of {len(tried)} candidate task vectors: {reason}{floor}"
        )

    def _b_g(self, states: States) -> Array:
        return unit(b_g(self._encoder(states)))

    def _permits_of(self, z: Array) -> Permits:
        scores = np.where(self.proposer.allowed, self.buffer_features.phi @ z.astype(np.float32), -np.inf)
        return self.permissions.of_vector(scores, lambda states: self._encoder(states) @ z)

    def _task(
        self, z: Array, method: str, permits: Permits, began: float, warning: str = "", goal: States | None = None
    ) -> Task:
        context = self._task_graph(z)
        seconds = time.perf_counter() - began
        return Task(self.bundle.manifest.z_norm * z, context, method, warning, seconds, goal=goal, permits=permits)


@dataclass(frozen=True)
class Rehearsal:
    """`TaskEngine.rehearse` as an object.

    The best candidate may use limbs that the prompt leaves free, as counterweights. `keep_pose` forbids that.
    """

    engine: TaskEngine
    keep_pose: bool = field(default=False, kw_only=True)

    def solve(self, prompt: Reward | Goal, cancelled: threading.Event | None = None) -> Task:
        """The best of all the engine's candidates for what its `check_*` gave. It raises as `TaskEngine.solve` does."""
        return self.engine.rehearse(prompt, keep_pose=self.keep_pose, cancelled=cancelled)
