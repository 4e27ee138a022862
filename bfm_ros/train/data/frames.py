"""States with their quantities, as one tensor that can be indexed, joined, mirrored and saved."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bfm_ros.robot.state import States, multiply, rotate
from bfm_ros.train.columns import AXIAL, POLAR
from bfm_ros.train.quantities import QuantityReader, heading
from bfm_ros.train.tensors import as_tensor

CYCLE = 16  # frames, spread over one period, that stand for a held behaviour


@dataclass(frozen=True)
class Frames:
    """Any array of states. Each is at the origin and faces +x, so that they can be averaged and recombined."""

    data: Tensor  # (..., qpos + qvel + phase + quantities)
    joints: int

    @classmethod
    def measure(cls, reader: QuantityReader, qpos: Tensor, qvel: Tensor, phase: Tensor | None = None) -> "Frames":
        """From MuJoCo's `qpos` and `qvel` (..., size). The gait's `phase` (..., 1) is random if it is not known."""
        shape = qpos.shape[:-1]
        states = _facing_forward(qpos.flatten(0, -2), qvel.flatten(0, -2))
        phase = torch.rand(len(states), 1) if phase is None else phase.flatten(0, -2)
        data = torch.cat([as_tensor(states.qpos), as_tensor(states.qvel), phase, reader.of_states(states)], 1)
        return cls(data.reshape(*shape, data.shape[1]), qpos.shape[-1] - 7)

    @staticmethod
    def join(parts: Sequence["Frames"]) -> "Frames":
        """One after another, along the first dimension."""
        return Frames(torch.cat([part.data for part in parts]), parts[0].joints)

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, rows: Any) -> "Frames":
        return Frames(self.data[rows], self.joints)

    @property
    def qpos(self) -> Tensor:
        """As MuJoCo has it."""
        return self.data[..., : 7 + self.joints]

    @property
    def qvel(self) -> Tensor:
        """As MuJoCo has it."""
        return self.data[..., 7 + self.joints : 13 + 2 * self.joints]

    @property
    def phase(self) -> Tensor:
        """(..., 1): of the gait's clock."""
        return self.data[..., 13 + 2 * self.joints, None]

    @property
    def quantities(self) -> Tensor:
        """As the `QuantityReader` gives them."""
        return self.data[..., 14 + 2 * self.joints :]

    def flat(self) -> "Frames":
        """With one dimension."""
        return Frames(self.data.flatten(0, -2), self.joints)

    def to(self, device: torch.device | str) -> "Frames":
        """On that device."""
        return Frames(self.data.to(device), self.joints)

    def with_mirrored(self, reader: QuantityReader) -> "Frames":
        """These, and then their mirror images."""
        flat = self.flat()
        joints = reader.robot.joints
        images = [
            flat.qpos[:, :7] * torch.tensor([*POLAR, 1, *AXIAL]),
            joints.mirror(flat.qpos[:, 7:]),
            flat.qvel[:, :6] * torch.tensor([*POLAR, *AXIAL]),
            joints.mirror(flat.qvel[:, 6:]),
            (flat.phase + 0.5) % 1,
            reader.columns.mirror(flat.quantities),
        ]
        return Frames(torch.cat([self.data, torch.cat(images, 1).reshape(self.data.shape)]), self.joints)


def _facing_forward(qpos: Tensor, qvel: Tensor) -> States:
    cos, sin = heading(qpos[:, 3:7])
    half = -torch.atan2(sin, cos).numpy() / 2
    turn = np.stack([np.cos(half), 0 * half, 0 * half, np.sin(half)], 1)
    states = States(qpos.numpy().copy(), qvel.numpy().copy())
    quat = multiply(turn, states.base_quat)
    states.base_pos[:, :2] = 0
    states.base_quat[:] = np.where(quat[:, :1] < 0, -quat, quat)
    states.base_lin_vel[:] = rotate(turn, states.base_lin_vel)
    return states
