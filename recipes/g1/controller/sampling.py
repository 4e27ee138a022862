"""Random commands that cover each kind's range, and that often leave a part at rest, as real tasks do."""

from collections.abc import Mapping

import mujoco
import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.g1.spec import G1, MJCF
from bfm_ros.train.tensors import as_tensor
from recipes.g1.controller import commands
from recipes.g1.controller.commands import ARM_MIRROR, HIGH, LOW, REST, Kind

# The chance that each number stays at rest, and that a whole part does.
_NUMBER_AT_REST = np.array(
    [0.2, 0.5, 0.45, 0.45, 0.7] + [0.4] * 3 + [0.15] * 14 + [0.5, 0.35, 0.6] + [0.25, 0.4, 0.0, 0.6, 0.6]
)
_PART_AT_REST = ((commands.WAIST, 0.4), (commands.LEFT_ARM, 0.25), (commands.RIGHT_ARM, 0.25), (commands.STANCE, 0.4))
_UPPER_BODY_AT_REST = 0.12
_SLOW_WALKS = 0.2  # the share of walks whose velocity is scaled down
_LEFT_ARM_QPOS = slice(22, 29)


class CommandSampler:
    """Draws each kind of command with its share in `kinds`."""

    def __init__(self, rng: np.random.Generator, kinds: Mapping[Kind, float], arm_poses: int = 20_000) -> None:
        self._rng = rng
        self._shares = np.array([kinds.get(kind, 0.0) for kind in Kind])
        self._arms = _clear_of_the_body(self.unfiltered(np.full(arm_poses, Kind.STAND))[:, commands.LEFT_ARM])

    def sample(self, count: int) -> Array:
        """(count, commands.SIZE) feasible commands."""
        return self.of_kinds(self.kinds(count))

    def kinds(self, count: int) -> Array:
        """`count` kinds."""
        return self._rng.choice(len(Kind), count, p=self._shares / self._shares.sum())

    def of_kinds(self, kinds: Array) -> Array:
        """One feasible command of each of `kinds`."""
        rng = self._rng
        count = len(kinds)
        numbers = self.unfiltered(kinds)
        numbers[:, commands.LEFT_ARM] = rng.choice(self._arms, count)
        numbers[:, commands.RIGHT_ARM] = rng.choice(self._arms, count) * ARM_MIRROR
        for part, chance in (*_PART_AT_REST, (commands.POSE, _UPPER_BODY_AT_REST)):
            numbers[rng.random(count) < chance, part] = REST[part]
        slow = (kinds == Kind.WALK) & (rng.random(count) < _SLOW_WALKS)
        numbers[slow, commands.VELOCITY] *= rng.uniform(0.05, 0.3, (slow.sum(), 1))
        running = kinds == Kind.RUN
        numbers[running, 0] = rng.uniform(LOW[Kind.RUN, 0], HIGH[Kind.RUN, 0], running.sum())
        return commands.feasible(as_tensor(np.hstack([numbers, np.eye(len(Kind))[kinds]]))).numpy()

    def unfiltered(self, kinds: Array) -> Array:
        """(count, commands.NUMBERS) from the range of each of `kinds`, feasible or not."""
        values = self._rng.uniform(LOW[kinds], HIGH[kinds])
        return np.where(self._rng.random(values.shape) < _NUMBER_AT_REST, REST, values)


def _clear_of_the_body(left_arms: Array) -> Array:
    """The left arm poses that touch nothing while the robot stands."""
    model = mujoco.MjModel.from_xml_path(str(MJCF))
    data = mujoco.MjData(model)
    data.qpos[7:] = G1.column("default")

    def touches(pose: Array) -> bool:
        data.qpos[_LEFT_ARM_QPOS] = pose
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        return data.ncon > 0

    return left_arms[[not touches(pose) for pose in left_arms]]
