"""Changes of task that ended in a fall, kept so that other robots can try them again.

Once most tasks are learned, few changes go wrong, and drawing at random would seldom come back to those.
"""

import torch
from torch import Tensor

from bfm_ros.train.data.frames import Frames
from bfm_ros.train.tensors import draw

_SIZE = 512  # of the latest falls
_SHARE = 0.7  # of new episodes, once there are
_ENOUGH = 48  # so many. A replay has one task, and any other episode about five
_VARIED = 0.4  # the share of replays that start as another robot's task did, so that the lesson is a general one


class Replays:
    """For robots that are in the states `now`, one row each."""

    def __init__(self, now: Frames) -> None:
        device = now.data.device
        self._began = Frames(now.data.clone(), now.joints)  # as each got its task
        self._task = torch.zeros(len(now), dtype=torch.long, device=device)
        self._is_telling = torch.zeros(len(now), dtype=torch.bool, device=device)  # whether a fall would be kept
        self._states = now[:0]
        self._tasks = self._task[:0]

    def __len__(self) -> int:
        return len(self._tasks)

    def begin(self, rows: Tensor, tasks: Tensor, states: Frames) -> None:
        """Notes that the robots `rows`, which are in `states`, have changed to `tasks`."""
        self._began.data[rows] = states.data
        self._task[rows] = tasks
        self._is_telling[rows] = True

    def excuse(self, rows: Tensor) -> None:
        """These robots were pushed or start anew, so a fall would not be the fault of a change of task."""
        self._is_telling[rows] = False

    def keep(self, failed: Tensor) -> None:
        """Takes whether each robot has fallen."""
        if (rows := failed & self._is_telling).any():
            self._states = Frames.join([self._states, self._began[rows]])[-_SIZE:]
            self._tasks = torch.cat([self._tasks, self._task[rows]])[-_SIZE:]

    def draw(self, rows: Tensor) -> tuple[Tensor, Tensor, Frames]:
        """Of the robots `rows`, which start anew: whether each is to replay, and the tasks and states of those."""
        replays = torch.rand(len(rows), device=rows.device) < _SHARE * min(1, len(self) / _ENOUGH)
        chosen = (len(self) * torch.rand(int(replays.sum()), device=rows.device)).long()
        others = self._began.data[draw(self._is_telling, len(chosen))]
        varied = torch.rand(len(chosen), 1, device=rows.device) < _VARIED
        return replays, self._tasks[chosen], Frames(others.where(varied, self._states.data[chosen]), self._began.joints)
