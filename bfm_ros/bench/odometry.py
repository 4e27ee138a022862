"""How true the legs' odometry is, through the whole graph, on a stand-in G1 that gives none of its own."""

import cmath
import math
from collections.abc import Sequence

import numpy as np
from nav_msgs.msg import Odometry
from std_msgs.msg import String

from bfm_ros.bench.bridge import release
from bfm_ros.bench.observer import Figures, Observer, fault_figures, observe
from bfm_ros.control.modes import Mode
from bfm_ros.ros.base import SENSOR
from bfm_ros.ros.codecs import PROMPT

PATH = (  # vx and vy in m/s, the yaw rate in rad/s, and s: about 10 m
    (0.5, 0.0, 0.0, 5.0),
    (0.4, 0.0, 0.5, 3.0),
    (0.6, 0.0, 0.0, 5.0),
    (0.4, 0.0, -0.6, 3.0),
    (0.0, 0.25, 0.0, 3.0),
    (0.5, 0.0, 0.0, 4.0),
)
PLACE_DISTANCE = 2.0  # m

_BEARING_STEP = math.radians(135)  # between one place and the next
_SETTLE = 3.0  # s in which the robot comes to rest, and the stand-in then reports where


class _Positions:
    """Where the robot is, and where its odometry says, as complex numbers in m. Both have the IMU's axes."""

    def __init__(self, observer: Observer) -> None:
        self.track: list[complex] = []  # the true position, as the stand-in reports it once a second
        self._observer = observer
        self._estimate: complex | None = None
        observer.client.node.create_subscription(Odometry, "odom", self._on_odometry, SENSOR)
        observer.client.wait(lambda: self._estimate is not None, "no odometry arrived")

    def at_rest(self) -> tuple[complex, complex]:
        """The true position and the estimate."""
        self._observer.client.spin(_SETTLE)
        assert self._estimate is not None
        return self.track[-1], self._estimate

    def _on_odometry(self, message: Odometry) -> None:
        self._estimate = complex(message.pose.pose.position.x, message.pose.pose.position.y)
        truth = self._observer.nodes["g1_standin"]
        self.track.append(complex(float(truth["x"]), float(truth["y"])))


def measure_odometry(arguments: Sequence[str], places: int) -> Figures:
    """The error at the end of `PATH`, and then how far the robot truly ends from each of so many places."""
    with observe("g1_standin", [*arguments, "autostart:=true", "recorder:=false", "max_radius:=20.0"]) as observer:
        client = observer.client
        release(observer)
        observer.wait_mode(Mode.ACTIVE, Mode.FAULT)
        client.reward("stand")
        positions = _Positions(observer)

        true_start, estimated_start = positions.at_rest()
        del positions.track[:-1]
        for vx, vy, yaw_rate, seconds in PATH:
            client.outcome(client.send(PROMPT, String(data=f"velocity: {vx} {vy} {yaw_rate} for {seconds} s")))
        true, estimated = positions.at_rest()
        length = float(np.abs(np.diff(positions.track)).sum())
        error = abs((estimated - estimated_start) - (true - true_start))

        misses = []  # m
        for index in range(places):
            step = cmath.rect(PLACE_DISTANCE, index * _BEARING_STEP)
            goal = estimated + step
            true_goal = true + step
            client.outcome(client.goal_pose(goal.real, goal.imag, cmath.phase(step), frame="odom"))
            true, estimated = positions.at_rest()
            misses.append(abs(true - true_goal))
    return {
        "path_m": length,
        "path_error_m": error,
        "path_error_percent": 100 * error / length,
        "places": places,
        "mean_place_error_m": float(np.mean(misses)),
        "worst_place_error_m": max(misses),
        **fault_figures(observer.faults),
    }
