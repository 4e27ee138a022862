"""A long run of good and bad prompts, stops, emergency stops and restarts."""

import signal
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from std_msgs.msg import Bool, String

from bfm_ros.bench.latency import Prompt
from bfm_ros.bench.observer import Figures, Observer, fault_figures, observe
from bfm_ros.bench.promises import Promises
from bfm_ros.control.modes import Mode
from bfm_ros.model.bundle import Bundle
from bfm_ros.ros.base import LATCHED
from bfm_ros.ros.codecs import PROMPT

_BAD_PROMPTS = (
    "",
    "wlak",
    "walk(vx=5)",
    "near(base.vx, 0,6, 0.45)",
    "9**9**9",
    "sqrt(base.vx)",
    "1+" * 50_000,
    "goal: elbow=90",
    "velocity: nan 0 0",
)
_BAD_SHARE = 0.25  # of the prompts
_PAUSE = (0.5, 3.0)  # s after a prompt
_QUIET = 1.5  # s after a stop, in which anything that it missed would start
_BURST_GAP = 0.02  # s between a burst of prompts and the stop that follows it

# Restarts are in the first half, so that memory can grow in the second.
_STOP_EVERY = 8  # prompts
_ESTOP_EVERY = 30  # prompts
_RESTARTS = [
    (node, number) for number in (signal.SIGTERM, signal.SIGKILL) for node in ("task_node", "policy_node", "sim_node")
]
_MEMORY_BASELINE = 0.6  # of the run


def measure_soak(arguments: Sequence[str], bundle: Bundle, prompts: Sequence[Prompt], minutes: float) -> Figures:
    """Runs the simulation for so long, with these among its prompts, and counts the promises that it breaks."""
    with observe("sim", arguments) as observer:
        return _Soak(observer, bundle, prompts).run(minutes)


class _Soak:
    def __init__(self, observer: Observer, bundle: Bundle, prompts: Sequence[Prompt]) -> None:
        self._observer = observer
        self._client = observer.client
        self._bundle = bundle
        self._prompts = prompts
        self._rng = np.random.default_rng(0)
        self._promises = Promises(observer.client, bundle)
        self._pendant = self._client.node.create_publisher(Bool, "bfm/estop", LATCHED)
        self._other_pendant = self._client.node.create_publisher(Bool, "bfm/estop", LATCHED)
        self._counts: Counter[str] = Counter(released_too_soon=0)
        self._wrong_outcomes: list[str] = []
        self._estop_delays: list[float] = []  # ms to the last target
        self._sent = 0

    def run(self, minutes: float) -> Figures:
        observer = self._observer
        observer.wait_mode(Mode.ACTIVE)
        start = time.monotonic()
        baseline: dict[str, float] = {}
        while (done := (time.monotonic() - start) / 60 / minutes) < 1:
            self._prompt()
            observer.stand_up()
            restarts = self._counts["restarts"]
            if restarts < len(_RESTARTS) and done > (restarts + 1) / (2 * len(_RESTARTS) + 2):
                with self._faults_expected():
                    self._restart(*_RESTARTS[restarts])
            elif self._counts["prompts"] % _ESTOP_EVERY == 0:
                with self._faults_expected():
                    self._emergency_stop()
            elif self._counts["prompts"] % _STOP_EVERY == 0:
                self._stop()
            if done > _MEMORY_BASELINE and not baseline:
                baseline = observer.memory("memory_mb")
        self._stop()

        memory = observer.memory("memory_mb")
        growth = {
            f"{key.removesuffix('_mb')}_growth_percent": 100 * (memory[key] / mb - 1) for key, mb in baseline.items()
        }
        return {
            "minutes": minutes,
            **self._counts,
            "wrong_outcomes": len(self._wrong_outcomes),
            "wrong_outcome_reasons": "; ".join(self._wrong_outcomes),
            **self._promises.figures(),
            "estop_to_last_target_max_ms": max(self._estop_delays, default=0.0),
            **fault_figures(observer.faults),
            **observer.memory(),
            **growth,
        }

    @contextmanager
    def _faults_expected(self) -> Iterator[None]:
        before = len(self._observer.faults)
        yield
        del self._observer.faults[before:]

    def _prompt(self) -> None:
        bad = self._rng.random() < _BAD_SHARE
        seen = len(self._client.statuses)
        tag = self._send(_BAD_PROMPTS[self._rng.integers(len(_BAD_PROMPTS))] if bad else self._good_prompt())
        status = self._client.wait(
            lambda: next((status for status in self._client.statuses[seen:] if status["tag"] == tag), None),
            "task_node did not answer",
        )
        self._counts["prompts"] += 1
        self._counts["bad_prompts"] += bad
        if status["state"] == "refused":
            self._counts["good_prompts_refused"] += not bad  # its check in MuJoCo may find that the robot cannot do it
            wrong = "internal error" in status["message"]
        else:
            wrong = bad or (status["state"] != "running" and self._observer.mode == Mode.ACTIVE)
        if wrong:
            self._wrong_outcomes.append(f"{status['prompt']!r:.80} is {status['state']}: {status['message']}")
        self._client.spin(self._rng.uniform(*_PAUSE))

    def _good_prompt(self) -> str:
        uniform = self._rng.uniform
        joint = self._bundle.robot.joint_names[self._bundle.kinematics.upper_body[0]]
        others = [
            f"velocity: {uniform(0.1, 0.4):.2f} {uniform(-0.2, 0.2):.2f} {uniform(-0.4, 0.4):.2f} for 1 s",
            f"place: {uniform(-2, 2):.2f} {uniform(-2, 2):.2f} {uniform(-2, 2):.2f}",
            f"motion: {joint}; 1 s: {uniform(-0.2, 0.2):.2f}; 2 s: {uniform(-0.2, 0.2):.2f}",
            *([f"utility: vx * (power < {uniform(60, 250):.0f})"] if self._bundle.manifest.gdsf else []),
        ]
        if (choice := self._rng.integers(3 * len(others))) < len(others):
            return others[choice]
        prompt = self._prompts[int(self._rng.integers(len(self._prompts)))]
        if isinstance(prompt, str):
            return prompt
        return "goal: " + " ".join(f"{name}={angle:.3f}" for name, angle in prompt.items())

    def _send(self, text: str) -> str:
        self._sent += 1
        tag = f"soak-{self._sent}"
        self._promises.tags.add(tag)
        self._client.publisher(PROMPT, String).publish(String(data=f"[{tag}] {text}"))
        return tag

    def _burst(self) -> None:
        """Prompts that are still on their way, or being inferred, when the next thing happens."""
        for _ in range(self._rng.integers(1, 5)):
            self._send(self._good_prompt())
        self._client.spin(self._rng.uniform(0, _BURST_GAP))

    def _stop(self) -> None:
        self._counts["stops"] += 1
        self._burst()
        self._client.call("bfm/stop")
        self._client.spin(_QUIET)
        self._promises.check_stopped()

    def _emergency_stop(self) -> None:
        observer = self._observer
        self._counts["emergency_stops"] += 1
        self._burst()
        pressed = time.monotonic()
        self._pendant.publish(Bool(data=True))
        observer.wait_mode(Mode.FAULT)
        self._client.spin(_QUIET / 3)  # commands and the status come on different topics
        self._estop_delays.append(1000 * (self._promises.last_target - pressed))

        self._promises.estop_held = True
        self._other_pendant.publish(Bool(data=False))
        self._client.spin(_QUIET)
        self._counts["released_too_soon"] += sum(
            self._client.call(f"bfm/{name}")[0] for name in ("reset", "get_up", "arm")
        )
        self._client.spin(_QUIET / 3)
        self._promises.estop_held = False

        self._pendant.publish(Bool(data=False))
        if self._bundle.manifest.abilities.get_up:
            observer.insist("bfm/reset")
            observer.insist("bfm/get_up")
            observer.wait_mode(Mode.RISING)
            observer.wait_mode(Mode.ACTIVE, Mode.FAULT)
            self._counts["got_up"] += observer.mode == Mode.ACTIVE
        observer.stand_up()
        self._promises.check_stopped()

    def _restart(self, node: str, number: signal.Signals) -> None:
        observer = self._observer
        self._counts["restarts"] += 1
        if node == "sim_node":  # its successor puts the robot on the gantry, as no real robot's driver could
            self._client.call("bfm/damp")
        observer.launch.stop(node, number)
        self._client.spin(_QUIET)
        if (node, number) == ("task_node", signal.SIGKILL):  # it cannot say how its task ended
            self._promises.tags -= self._promises.open_tags()
        self._promises.forget_offers()
        observer.nodes.pop(node, None)
        observer.launch.start(node)
        self._client.wait(lambda: node in observer.nodes, f"{node} did not restart")
        self._client.spin(_QUIET)
        observer.stand_up()
        self._client.spin(_QUIET)
        self._promises.check_stopped()
