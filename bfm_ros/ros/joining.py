"""Joining a graph so that those who are already in it are found at once.

A Fast DDS participant answers a newcomer's first announcement, once. The newcomer drops an answer that comes before it
has finished starting, and then waits for the next periodic announcement, up to 3 s later. Until then it can neither
hear a latched emergency stop nor send one. On one core and at one real-time priority, its receiving thread cannot run
before the start has finished, so the answer waits in the socket.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import rclpy

_PRIORITY = os.sched_param(1)  # the lowest, so that it delays no control loop


def thread_ids() -> set[int]:
    """Those of this process."""
    return set(map(int, os.listdir("/proc/self/task")))


@contextmanager
def joining() -> Iterator[None]:
    """Make a context's first node inside it. It does nothing where real-time priority is not permitted."""
    policy = os.sched_getscheduler(0)
    priority = os.sched_getparam(0)
    cores = os.sched_getaffinity(0)
    before = thread_ids()
    if "fastrtps" in rclpy.get_rmw_implementation_identifier():
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_FIFO, _PRIORITY)
            os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        for thread in (*(thread_ids() - before), 0):  # the middleware's have inherited both; 0 is this one
            with suppress(OSError):
                os.sched_setscheduler(thread, policy, priority)
                os.sched_setaffinity(thread, cores)
