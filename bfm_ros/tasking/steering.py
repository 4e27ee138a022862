"""From what the running references ask for to one task vector.

Each vector is the encoder's features of a goal state (`b_g`), so the policy is reached through z alone.
"""

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.inference.engine import Inference, Palm, Task
from bfm_ros.prompts.reference import Setpoint
from bfm_ros.robot.state import States

_UNCHANGED = 5e-4  # m, rad or m/s within which a setpoint is not worth a new vector


class Steering:
    """Remembers its last task, because most steps ask for the same again."""

    def __init__(self, engine: Inference) -> None:
        self.task: Task | None = None
        self._engine = engine
        self._numbers = np.empty(0)
        self._form: object = None

    def __call__(self, setpoint: Setpoint) -> Task:
        """The task for this step."""
        form = (
            setpoint.poses.shape,
            setpoint.velocity is None,
            {name: palm[2:] for name, palm in setpoint.palms.items()},
        )
        numbers = _numbers(setpoint)
        if self.task is None or form != self._form or np.abs(numbers - self._numbers).max() > _UNCHANGED:
            self.task = self._infer(setpoint)
            self._form = form
            self._numbers = numbers
        return self.task

    def reset(self) -> None:
        """No reference is running, so the next starts afresh."""
        self.task = None

    def _infer(self, setpoint: Setpoint) -> Task:
        if len(setpoint.poses) > 1 and setpoint.velocity is None:
            return self._engine.reach(self._moving(setpoint.poses))
        palms = {
            name: Palm(palm.position, palm.rotation.as_matrix() if palm.oriented else None, palm.on_base)
            for name, palm in setpoint.palms.items()
        }
        return self._engine.steer(setpoint.poses[-1], setpoint.velocity, palms or None, previous=self.task)

    def _moving(self, poses: Array) -> States:
        """The states after each of the control steps between `poses` (steps + 1, joints)."""
        bundle = self._engine.bundle
        qpos = np.vstack([bundle.kinematics.standing(pose).qpos for pose in poses])
        change = np.diff(qpos, axis=0) * bundle.manifest.control_rate
        return States(qpos[1:], np.delete(change, 3, axis=1))  # the base stays upright, so its quaternion's rates are 0


def _numbers(setpoint: Setpoint) -> Array:
    palms = [part for palm in setpoint.palms.values() for part in (palm.position, palm.rotation.as_quat())]
    return np.concatenate([setpoint.poses.ravel(), setpoint.velocity or (), *palms])
