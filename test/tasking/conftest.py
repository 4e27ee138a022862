import pytest

from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.tasking.session import Session


@pytest.fixture
def session(engine):
    return Session(engine, ClosedLoop(engine.bundle, [0], "cpu"))
