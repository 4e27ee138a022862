"""Running means of the readings that balance depends on.

The actor's few frames of history are too noisy to show a slow sway, or the steady torque that a load takes. Walking
does without both, but standing on one foot does not.
"""

import torch
from torch import Tensor, nn

from bfm_ros.train.columns import Columns
from bfm_ros.train.robot import Robot
from bfm_ros.train.tensors import constant

_MEMORY = 0.15  # s
_SWAY_GAIN = 6.0  # for how far an angle is from its mean
_MEAN_GAIN = 2.0
_MAX_TREND = 3.0


class Trend(nn.Module):
    """Of the IMU and the legs, among the columns of one `frame` of readings."""

    def __init__(self, frame: Columns, robot: Robot) -> None:
        super().__init__()
        legs = [robot.joints.names[joint] for joint in robot.legs]
        angles = [*(f"gravity.{axis}" for axis in "xy"), *(f"{leg}.pos" for leg in legs)]
        others = [*(f"gyro.{axis}" for axis in "xy"), *(f"{leg}.action" for leg in legs)]
        self.columns = frame.select(angles + others).renamed("trend {}")
        self._chosen = constant([frame.names.index(name) for name in angles + others], torch.long)
        self._of_mean = constant([-_SWAY_GAIN] * len(angles) + [_MEAN_GAIN] * len(others))
        self._of_reading = constant([_SWAY_GAIN] * len(angles) + [0] * len(others))
        self._rate = robot.dt / _MEMORY

    def forward(self, mean: Tensor, frame: Tensor, started: Tensor) -> tuple[Tensor, Tensor]:
        """The network's inputs and the next `mean`, both (batch, columns). `started` (batch, 1) is false at first."""
        reading = frame[:, self._chosen]
        mean = torch.where(started, mean + self._rate * (reading - mean), reading)
        return (self._of_reading * reading + self._of_mean * mean).clamp(-_MAX_TREND, _MAX_TREND), mean
