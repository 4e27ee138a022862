"""A linear balance reflex under the agile network.

The servos alone are too soft to hold the robot over one foot, so without it nearly every early episode ends within a
second and teaches little. Its gains came from a short CMA-ES search for the longest time on one leg.
"""

import torch
from torch import Tensor

from bfm_ros.train.tensors import as_tensor
from recipes.g1.controller.legs import SIDE, Stance, gravity_in

# In rad of a joint's target. The columns are the inputs of `balance`: the centre of mass's error (m), that error less
# its running mean (m), the gyro (rad/s), the error of the tilt (rad), and the shift of weight.
_PITCH_GAINS = [
    [11.5, 19.5, 0.27, 2.8, 0.13],  # the standing ankle
    [-8.0, -9.0, 0.0, 2.2, 0.21],  # the standing hip
    [0.0, 8.5, 0.0, 1.3, -0.1],  # the raised hip
]
_ROLL_GAINS = [
    [4.5, 29.0, 0.26, 0.6, -0.12],
    [-13.0, -4.0, 0.12, 3.0, -0.39],
    [-3.5, -1.5, 0.22, 0.6, 0.21],
]
_GAINS = torch.block_diag(as_tensor(_PITCH_GAINS), as_tensor(_ROLL_GAINS)).T
_TO_TURNS = torch.tensor([1.0, -1.0])  # forward and leftward, as turns about the pitch and the roll axis
_TO_JOINTS = torch.eye(6)[[4, 0, 0, 5, 1, 1]]  # from the gains' rows to a leg's joints


def balance(stance: Stance, com_error: Tensor, mean_error: Tensor, gravity: Tensor, gyro: Tensor) -> Tensor:
    """What to add to the legs' targets (batch, 12), in rad.

    `com_error` and its running mean are (batch, 2), forward and leftward. `gravity` and `gyro` are (batch, 3).
    """
    tilt_error = (gravity - gravity_in(stance))[:, :2]
    shift = torch.cat([stance.shifted.abs(), stance.shifted], 1)
    inputs = [
        com_error * _TO_TURNS,
        (com_error - mean_error) * _TO_TURNS,
        gyro[:, [1, 0]],
        tilt_error * _TO_TURNS,
        shift,
    ]
    outputs = torch.stack(inputs, 2).flatten(1) @ _GAINS
    share = 0.5 - 0.5 * SIDE * stance.shifted
    use = torch.stack([(2 * share).clamp(max=1), share, stance.raised] * 2, 2)
    return ((use * outputs[:, None]) @ _TO_JOINTS).flatten(1)
