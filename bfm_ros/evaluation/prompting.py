"""Whether prompts that users write are done, or say that they are not. `options` are `rollout`'s throughout."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bfm_ros.errors import PromptError
from bfm_ros.evaluation.generators import HANDS, hands_reward, hard_goal, hard_reward, read, real_hands
from bfm_ros.evaluation.scoring import falls, score
from bfm_ros.inference.task import Task
from bfm_ros.prompts.goal import Goal
from bfm_ros.prompts.reward import Reward
from bfm_ros.sim.engine import TaskEngine
from bfm_ros.sim.rollout import Rollout, rollout

SECONDS = 6.0  # of a run, and more for a task that is slow to settle
SCORED = 2.0  # s at its end
HAND_SECONDS = 4.0
NOT_DONE = 0.4  # a real score under which there must be a warning
WELL_DONE = 0.85  # and one over which there should be none
STEP = 0.01  # m
STEPS = 10  # along each line

_GOAL_SHARE = 0.25
_LINGER = 4.0  # s for which a task runs after its rehearsal settled


def score_prompts(
    engine: TaskEngine, count: int, seed: int, progress: Callable[[float], None] = lambda _: None, **options: Any
) -> dict[str, Any]:
    """Random rewards and goals over all quantities, each run for longer than its rehearsal, with another seed."""
    rng = np.random.default_rng(seed)
    accepted: list[tuple[str, Reward | Goal, Task]] = []
    for done in range(count):
        wanted = hard_goal(engine, rng) if rng.random() < _GOAL_SHARE else hard_reward(engine, rng)
        try:
            prompt = (
                engine.check_reward(wanted)
                if isinstance(wanted, str)
                else engine.check_goal([*wanted], [*wanted.values()])
            )
            accepted.append((str(wanted), prompt, engine.solve(prompt)))
        except PromptError:
            continue
        finally:
            progress((done + 1) / count)

    runs = _run_until_settled(engine, [task for *_, task in accepted], options)
    real = np.zeros(len(runs))
    troubles: dict[str, list[str]] = {"falls": [], "travelled_unasked": [], "not_done_without_warning": []}
    for index, ((text, prompt, task), run) in enumerate(zip(accepted, runs, strict=True)):
        real[index] = score(run, prompt, after=run.time[-1] - SCORED)
        if run.fallen[-1]:
            troubles["falls"].append(text)
        elif engine.achieved(prompt, run.states[run.time > run.time[-1] - SCORED], grounded=True).unasked:
            troubles["travelled_unasked"].append(text)
        if real[index] < NOT_DONE and not task.warning:
            troubles["not_done_without_warning"].append(text)
    warned = np.array([bool(task.warning) for *_, task in accepted], bool)
    predicted = np.array([task.predicted_score for *_, task in accepted], float)
    errors = np.abs(predicted - real) if accepted else np.zeros(1)
    return {
        "prompts": count,
        "refused": count - len(accepted),
        "warned": int(warned.sum()),
        **{name: len(texts) for name, texts in troubles.items()},
        "well_done": int((real > WELL_DONE).sum()),
        "well_done_but_warned": int(warned[real > WELL_DONE].sum()),
        "mean_prediction_error": float(errors.mean()),
        "worst_prediction_error": float(errors.max()),
        "troubles": [f"{name}: {text}" for name, texts in troubles.items() for text in texts],
    }


def score_two_hands(engine: TaskEngine, count: int, seed: int, **options: Any) -> dict[str, Any]:
    """Each hand's distance from its target, for rewards on both. A refused one counts as standing."""
    rng = np.random.default_rng(seed)
    targets = [real_hands(engine, rng) for _ in range(count)]
    tasks = [_or_stand(engine, hands_reward(HANDS, target)) for target in targets]
    runs = rollout(engine.bundle, tasks, seconds=HAND_SECONDS, seeds=range(1, count + 1), **options)
    reached = np.array([read(run.quantities, HANDS)[run.time > HAND_SECONDS - 1].mean(0) for run in runs])
    errors = np.linalg.norm((reached - targets).reshape(-1, 3), axis=1)
    return {
        "targets": count,
        "refused": sum(task is engine.stand for task in tasks),
        "warned": sum(bool(task.warning) for task in tasks),
        "falls": falls(runs),
        "worst_travel_m": max(run.distance for run in runs),
        "median_error_m": float(np.median(errors)),
        "p90_error_m": float(np.quantile(errors, 0.9)),
        "worst_error_m": float(errors.max()),
    }


def score_hand_steps(engine: TaskEngine, count: int, seed: int, **options: Any) -> dict[str, Any]:
    """How far any joint moves when a hand's target moves by 1 cm, along `count` lines toward other real targets."""
    rng = np.random.default_rng(seed)
    tasks = []
    for line in range(count):
        hand = slice(0, 3) if line % 2 else slice(3, 6)
        start = real_hands(engine, rng)[hand]
        way = np.zeros(3)
        while np.linalg.norm(way) < STEP * STEPS:
            way = real_hands(engine, rng)[hand] - start
        for step in range(STEPS + 1):
            tasks.append(_or_stand(engine, hands_reward(HANDS[hand], start + step * STEP * way / np.linalg.norm(way))))
    runs = rollout(engine.bundle, tasks, seconds=HAND_SECONDS, **options)
    poses = np.reshape(
        [run.states.joint_pos[run.time > HAND_SECONDS - 1].mean(0) for run in runs], (count, STEPS + 1, -1)
    )
    jumps = np.abs(np.diff(poses, axis=1)).max(2)
    return {
        "steps": jumps.size,
        "median_jump_rad": float(np.median(jumps)),
        "p95_jump_rad": float(np.quantile(jumps, 0.95)),
        "worst_jump_rad": float(jumps.max()),
    }


def _or_stand(engine: TaskEngine, expression: str) -> Task:
    try:
        return engine.reward(expression)
    except PromptError:
        return engine.stand


def _run_until_settled(engine: TaskEngine, tasks: Sequence[Task], options: dict[str, Any]) -> list[Rollout]:
    """In a few batches, so that quick tasks do not wait for those that go to the floor."""
    lengths = [SECONDS * np.ceil((task.settle_seconds + _LINGER) / SECONDS) for task in tasks]
    runs: dict[int, Rollout] = {}
    for length in set(lengths):
        rows = [row for row, other in enumerate(lengths) if other == length]
        batch = rollout(
            engine.bundle, [tasks[row] for row in rows], seconds=length, seeds=[row + 1 for row in rows], **options
        )
        runs |= dict(zip(rows, batch, strict=True))
    return [runs[row] for row in range(len(tasks))]
