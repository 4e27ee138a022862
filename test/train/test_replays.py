"""Trying again the changes of task that ended in a fall."""

import torch

from bfm_ros.train.data.frames import Frames
from bfm_ros.train.replays import Replays


def test_only_a_fall_after_an_undisturbed_change_of_task_is_replayed():
    torch.manual_seed(0)
    states = Frames(torch.arange(4.0)[:, None].repeat(1, 20), 1)
    replays = Replays(Frames(0 * states.data, 1))
    rows = torch.arange(4000)
    assert not replays.draw(rows)[0].any()

    replays.begin(torch.tensor([1, 2, 3]), torch.tensor([11, 12, 13]), states[1:])
    replays.excuse(torch.tensor([2]))
    replays.keep(torch.tensor([True, False, True, True]))
    chosen, tasks, starts = replays.draw(rows)
    assert 0 < chosen.sum() == len(tasks) < 100  # a single fall must not take over
    assert (set(tasks.tolist()), set(starts.data.flatten().tolist())) == ({13}, {1, 3})
