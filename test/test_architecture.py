"""The code in docs/architecture.md works as it says, and its table has every folder."""

import re
from pathlib import Path

import numpy as np
import pytest

from bfm_ros.control import guards
from bfm_ros.prompts.kinds import place
from bfm_ros.robot.place import place_of
from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.tasking.session import Session

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "architecture.md").read_text()


def example(name, beside):
    """The class of that name, defined among the names of a module."""
    (code,) = [block for block in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL) if f"class {name}" in block]
    names = dict(vars(beside))
    exec(code, names)
    return names[name]


def test_the_table_has_every_folder():
    folders = {path.parent.name for path in ROOT.glob("bfm_ros/*/__init__.py")}
    assert set(re.findall(r"^\| `(\w+)/` \|", PAGE, re.MULTILINE)) == folders


def test_the_new_kind_of_prompt_turns_the_robot(engine):
    session = Session(engine, ClosedLoop(engine.bundle, [0], "cpu"))
    job = session.send(example("FacePrompt", place).parse("0.8"))
    session.run(10, until=lambda: job.state.final)
    assert job.outcome == "succeeded"
    assert place_of(engine.bundle.robot, session.loop.states).yaw == pytest.approx(0.8, abs=0.1)


def test_the_new_guard_sees_a_spin(bundle):
    guard = example("SpinGuard", guards)()
    states = bundle.kinematics.standing(bundle.robot.column("default"))[np.zeros(2, int)]
    states.base_ang_vel[1, 2] = 5
    assert guard.breached(states, None).tolist() == [False, True]
    assert guard.reason(states, None, 1) == "the base spins at 5.0 rad/s"
