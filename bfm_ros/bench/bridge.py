"""How much of a G1's stream the Unitree bridge handles."""

import time
from collections.abc import Sequence

import numpy as np

from bfm_ros.bench.observer import Figures, Observer, observe
from bfm_ros.control.modes import Mode

_ASLEEP = 0.95  # of each second, while nothing needs this process; spinning would take a share of the cores


def measure_bridge(arguments: Sequence[str], seconds: int = 30) -> Figures:
    """The rates with only the stand-in G1 beside the bridge, and then while the whole graph walks it."""
    with observe("g1_standin", [*arguments, "task_node:=false", "policy_node:=false", "recorder:=false"]) as observer:
        release(observer)
        alone = {f"alone_{name}": rate for name, rate in _rates(observer, seconds, _ASLEEP).items()}

    with observe("g1_standin", [*arguments, "autostart:=true"]) as observer:
        release(observer)
        observer.wait_mode(Mode.ACTIVE, Mode.FAULT)
        observer.client.reward("walk")
        observer.commands.clear()
        rates = _rates(observer, seconds, asleep=0.0)
        walked = float(observer.nodes["g1_standin"]["x"])
        return {**alone, **rates, **observer.control_figures(), "walked_m": walked, **observer.memory()}


def release(observer: Observer) -> None:
    """Waits for the stand-in, and takes it over from Unitree's controller."""
    client = observer.client
    client.wait(lambda: {"unitree_bridge", "g1_standin"} <= observer.nodes.keys(), "no stand-in started")
    observer.insist("g1/release")
    client.wait(lambda: float(observer.nodes["unitree_bridge"]["lowcmd_hz"]), "the bridge sent no command")
    client.spin(1.0)  # so that the next rates are of a whole second


def _rates(observer: Observer, seconds: int, asleep: float) -> Figures:
    readings = []  # Hz
    for _ in range(seconds):
        time.sleep(asleep)
        observer.client.spin(1 - asleep)
        bridge = observer.nodes["unitree_bridge"]
        readings.append([observer.nodes["g1_standin"]["lowstate_hz"], bridge["lowstate_hz"], bridge["lowcmd_hz"]])
    sent, handled, commands = np.array(readings, float).mean(0).tolist()
    return {
        "lowstate_sent_hz": sent,
        "lowstate_handled_hz": handled,
        "lowstate_handled_percent": 100 * handled / sent,
        "lowcmd_hz": commands,
    }
