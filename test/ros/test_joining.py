import os

import pytest

from bfm_ros.client.graph import open_node
from bfm_ros.ros.joining import joining, thread_ids


def scheduling(thread):
    return os.sched_getscheduler(thread), os.sched_getaffinity(thread)


def test_neither_the_caller_nor_the_middleware_keeps_the_priority_and_the_core():
    usual = scheduling(0)
    before = thread_ids()
    with open_node("joining"):
        started = thread_ids() - before
        assert started
        assert all(scheduling(thread) == usual for thread in (0, *started))


def test_a_failure_to_join_gives_them_back_too():
    usual = scheduling(0)
    with pytest.raises(ZeroDivisionError), joining():
        raise ZeroDivisionError
    assert scheduling(0) == usual
