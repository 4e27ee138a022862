"""GDSF in closed loop: its calibration, its three families of utility, and the paper's two ablations."""

import time
from typing import Any

import numpy as np
from scipy.signal import lfilter

from bfm_ros.arrays import Array
from bfm_ros.inference.pursuit import Pursuit, Select
from bfm_ros.model.bundle import Bundle
from bfm_ros.model.manifest import OUTCOMES
from bfm_ros.model.networks import OutcomeNetworks
from bfm_ros.prompts.language import Language
from bfm_ros.sim.engine import TaskEngine
from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.sim.rollout import Rollout, pursue, record

SECONDS = 14.0
SETTLE = 3.0  # s, after which outcomes count
TAIL = 5.0  # s of an outcome's future that must be known
LIMIT_QUANTILES = (0.3, 0.5, 0.7)  # of a cost such as power in walking forward, which give three limits that bind
_HIGH = 0.85  # the quantile of a steered outcome that is asked for


def step_features(bundle: Bundle, run: Rollout) -> Array:
    """The mean of each outcome's quantity over each replanning step."""
    ticks = bundle.gdsf.replan_ticks
    language = Language(run.quantities, bundle.manifest.tasks)
    texts = {"vx": "base.vx", "vy": "base.vy", "wz": "base.wz", "height": "base.z", **bundle.gdsf.expressions}
    columns = [run.power if n == "power" else language.compile(texts[n])(run.quantities) for n in bundle.gdsf.outcomes]
    return np.stack(columns, 1)[: len(run.time) // ticks * ticks].reshape(-1, ticks, len(columns)).mean(1)


def real_outcomes(bundle: Bundle, run: Rollout) -> Array:
    """The discounted average of what followed each step. The run's last step stands in for all that comes after it."""
    gamma = bundle.gdsf.gamma
    backwards = step_features(bundle, run)[::-1]
    return lfilter([1 - gamma], [1, -gamma], backwards, axis=0, zi=gamma * backwards[:1])[0][::-1]


def _steps(bundle: Bundle, seconds: float) -> int:
    return round(seconds * bundle.manifest.control_rate / bundle.gdsf.replan_ticks)


def calibration(engine: TaskEngine, robots: int, seed: int, **options: Any) -> dict[str, float]:
    """The part of real outcomes within two standard deviations, under a new random task every 1 to 4 s."""
    bundle = engine.bundle
    rng = np.random.default_rng(seed)
    networks = OutcomeNetworks(bundle, options["device"])
    rows = rng.choice(np.flatnonzero(~bundle.floor), 10 * robots)
    pool = np.stack([engine.reach(bundle.buffer[row : row + 1]).context for row in rows])
    loop = ClosedLoop(bundle, range(robots), **options)
    chosen = np.zeros(robots, int)
    switch = np.zeros(robots)  # s
    envelopes = []

    def task_at(now: float) -> Array:
        if round(now * bundle.manifest.control_rate) % bundle.gdsf.replan_ticks == 0:
            envelopes.append(networks.envelope(loop.states, loop.tick.memory))
            due = switch <= now
            chosen[due] = rng.integers(len(pool), size=due.sum())
            switch[due] = now + rng.uniform(1, 4, due.sum())
        return pool[chosen]

    outcomes = np.stack([real_outcomes(bundle, run) for run in record(bundle, loop, 40.0, task_at)], 1)
    mean, std = np.moveaxis(np.array(envelopes), 1, 0)
    inside = (np.abs(outcomes - mean) <= 2 * std)[: -_steps(bundle, TAIL)].mean((0, 1))
    return {f"inside_2_sigma_{name}": float(part) for name, part in zip(bundle.gdsf.outcomes, inside, strict=True)}


def score_utilities(engine: TaskEngine, seed: int, **options: Any) -> dict[str, Any]:
    """`options` are `ClosedLoop`'s."""
    bundle = engine.bundle
    rng = np.random.default_rng(seed)
    networks = OutcomeNetworks(bundle, options["device"])
    samples = np.load(bundle.path / OUTCOMES)
    result: dict[str, Any] = {**calibration(engine, 32, seed, **options), "falls": 0}

    def run(text: str, select: Select | None = None) -> tuple[Array, Array]:
        """The real outcomes once the robot has settled, and their utility."""
        utility = engine.utility(text)
        loop = ClosedLoop(bundle, [seed], **options)
        outcomes = real_outcomes(bundle, pursue(bundle, loop, SECONDS, Pursuit(networks, utility, select)))
        outcomes = outcomes[_steps(bundle, SETTLE) : -_steps(bundle, TAIL)]
        result["falls"] += int(loop.fallen[0] and not select)
        return outcomes, utility(outcomes)

    moving = samples[np.abs(samples[:, :3]).max(1) > 0.2]
    targets = [f"gaussian({vx:.2f}, {vy:.2f}, {wz:.2f})" for vx, vy, wz in rng.choice(moving[:, :3], 10)]
    k = bundle.gdsf.envelope
    variants: dict[str, Select | None] = {
        "": None,
        "_mean_only": lambda mean, std, reach: mean,
        "_no_selection": lambda mean, std, reach: rng.uniform(mean - k * std, mean + k * std),
    }
    for suffix, select in variants.items():
        result[f"gaussian_utility{suffix}"] = float(np.mean([run(text, select)[1].mean() for text in targets]))
        fastest = run("vx", select)[0].mean(0)
        result[f"max_vx_speed{suffix}"] = float(fastest[0])
        result[f"max_vx_turning{suffix}"] = abs(float(fastest[2]))
    forward = samples[(samples[:, 0] > 0.2) & (np.abs(samples[:, 1:3]).max(1) < 0.1)]
    for column, name in enumerate(bundle.gdsf.outcomes):
        if name in bundle.gdsf.costs:
            for limit in np.quantile(forward[:, column], LIMIT_QUANTILES):
                limit = round(float(limit)) if name == "power" else float(f"{limit:.2g}")
                outcomes = run(f"vx * ({name} < {limit})")[0]
                result[f"{name}_{limit:g}_speed"] = float(outcomes[:, 0].mean())
                result[f"{name}_{limit:g}_part_over"] = float((outcomes[:, column] >= limit).mean())
        elif name in bundle.gdsf.expressions:
            wanted = round(float(np.quantile(samples[:, column], _HIGH)), 2)
            reached = run(f"-(({name} - {wanted}) / {samples[:, column].std():.3f}) ** 2")[0][:, column]
            result[f"{name}_{wanted:g}_error"] = float(np.abs(reached - wanted).mean())

    loop = ClosedLoop(bundle, [seed], **options)
    pursuit = Pursuit(networks, engine.utility(targets[0]))
    times = []
    for _ in range(500):
        loop.step(pursuit)
        start = time.perf_counter()
        pursuit.choose(loop.states, loop.tick.memory)
        times.append(1000 * (time.perf_counter() - start))
    return result | {"replan_median_ms": float(np.median(times)), "replan_p99_ms": float(np.percentile(times, 99))}
