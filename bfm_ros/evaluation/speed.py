"""The speed of inference, of rewards and of the control tick, each beside its baseline."""

import contextlib
import time
import timeit
import tracemalloc
from collections.abc import Callable

import numpy as np

from bfm_ros.arrays import Array, unit
from bfm_ros.control.tick import Tick
from bfm_ros.errors import PromptError
from bfm_ros.evaluation import baselines
from bfm_ros.evaluation.generators import random_reward
from bfm_ros.inference import anchors, bls
from bfm_ros.inference.features import Features
from bfm_ros.inference.methods import Methods, infer_reward
from bfm_ros.model.bundle import Bundle
from bfm_ros.model.networks import Policy
from bfm_ros.model.providers import Device
from bfm_ros.robot.quantities import Quantities
from bfm_ros.sim.engine import TaskEngine

STATES = 50_000
WIDTH = 256
PROMPTS = 30
REWARD = 'walk(vx=0.6) * raise_arm(side="left")'


def measure_speed(
    device: Device, states: int = STATES, adam_steps: int = baselines.ADAM_STEPS, prompts: int = PROMPTS
) -> dict[str, float | str]:
    """On the default model. Only the tick runs on `device`; all else is on the CPU, as its baseline is."""
    engine = TaskEngine(Bundle().resampled(states, seed=0), device="cpu")
    figures = _inference(engine, adam_steps) | _reward(engine) | _prompts(engine, prompts)
    return {"states": len(engine.bundle.buffer), **figures, **_tick(engine, device)}


def _times(work: Callable[[], object], repeat: int) -> Array:
    return 1000 * np.array(timeit.repeat(work, number=1, repeat=repeat))


def _milliseconds(work: Callable[[], object], repeat: int) -> float:
    return float(np.median(_times(work, repeat)))


def _widen(phi: Array, copies: int) -> Array:
    """The model's features as `WIDTH` others, through a fixed random layer. Each copy of a state is a little off."""
    rng = np.random.default_rng(0)
    wide = np.empty((copies, len(phi), WIDTH), np.float32)
    layer = rng.standard_normal((phi.shape[1], WIDTH), np.float32)
    for copy in wide:
        copy[:] = np.tanh((unit(phi) + 0.01 * rng.standard_normal(phi.shape, np.float32)) @ layer)
        copy[:] = np.sqrt(WIDTH) * unit(copy)
    return wide.reshape(-1, WIDTH)


def _inference(engine: TaskEngine, adam_steps: int) -> dict[str, float]:
    reward = engine.check_reward(REWARD).values
    features = Features(_widen(engine.buffer_features.phi, 1))
    good = anchors.high_reward_states(reward)
    anchor = unit(anchors.wr(features, reward))
    z = anchor.astype(np.float32)
    ours = _milliseconds(lambda: infer_reward(features, reward, Methods()), 15)
    product = _milliseconds(lambda: features.phi @ z, 50)

    start = time.perf_counter()
    paper_z, weight = baselines.paper_bls(features.phi, good, anchor, adam_steps)
    paper = 1000 * (time.perf_counter() - start)
    objective = bls.Objective(features, good, anchor)

    phi = _widen(engine.buffer_features.phi, 10)
    rewards = np.tile(reward, 10)
    tracemalloc.start()
    many = Features(phi)
    infer_reward(many, rewards, Methods())
    extra = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    tenfold = _milliseconds(lambda: infer_reward(many, rewards, Methods()), 5)
    return {
        "bls_ms": ours,
        "paper_bls_ms": paper,
        "bls_speedup": paper / ours,
        "bls_objective": objective(bls.solve_fast(objective, weight, anchor), weight)[0],
        "paper_bls_objective": objective(paper_z, weight)[0],
        "matrix_vector_ms": product,
        "bls_over_matrix_vector": ours / product,
        "tenfold_bls_ms": tenfold,
        "tenfold_over_bls": tenfold / ours,
        "tenfold_memory_over_features": 1 + extra / phi.nbytes,
    }


def _reward(engine: TaskEngine) -> dict[str, float]:
    """The kinematics are done once, when the model loads, and are reported apart."""
    kinematics = engine.bundle.kinematics
    buffer = engine.bundle.buffer
    ours = _milliseconds(lambda: engine.language.compile(REWARD)(engine.quantities), 50)
    forward = _milliseconds(lambda: baselines.forward_passes(kinematics.model, buffer), 1)
    once = _milliseconds(lambda: Quantities(kinematics, buffer).prepare(), 1)
    return {"reward_ms": ours, "forward_passes_ms": forward, "reward_speedup": forward / ours, "load_once_ms": once}


def _prompts(engine: TaskEngine, count: int) -> dict[str, float]:
    """The mean time of random rewards: unchecked, with the check that all get, and with a full rehearsal."""
    rng = np.random.default_rng(0)
    ways = (lambda reward: next(engine.candidates(reward)), engine.solve, engine.rehearse)
    engine.rehearse(engine.check_reward(REWARD))  # builds its robots
    times: list[list[float]] = []
    while len(times) < count:
        with contextlib.suppress(PromptError):
            text = random_reward(engine, rng)
            row = []
            for depth, solve in enumerate(ways):  # another text each time, so that none finds the last one's search
                began = time.perf_counter()
                solve(engine.check_reward("(" * depth + text + ")" * depth))
                row.append(1000 * (time.perf_counter() - began))
            times.append(row)
    unchecked, checked, rehearsed = np.mean(times, 0).tolist()
    return {
        "unchecked_prompt_ms": unchecked,
        "checked_prompt_ms": checked,
        "rehearsed_prompt_ms": rehearsed,
        "rehearsed_over_checked": rehearsed / checked,
    }


def _tick(engine: TaskEngine, device: Device) -> dict[str, float | str]:
    state = engine.bundle.kinematics.standing(engine.bundle.robot.column("default"))
    context = engine.velocity(0.5).context[None]
    policy = Policy(engine.bundle, device)
    tick = Tick(policy, state.joint_pos)
    median, p99 = np.quantile(_times(lambda: tick(state, context), 2000), [0.5, 0.99]).tolist()
    return {"tick_provider": policy.provider, "tick_ms": median, "tick_p99_ms": p99}
