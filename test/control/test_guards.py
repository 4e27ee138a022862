"""The guards follow what the policy says that it intends."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bfm_ros import Bundle
from bfm_ros.control.faults import Severity, Source
from bfm_ros.control.guards import Guards
from bfm_ros.sim.loop import ClosedLoop

PRONE = np.pi / 2


@pytest.mark.parametrize(
    ("pitch", "roll", "height", "intent", "falls"),
    [
        (0, 0, 0.78, {}, False),
        (PRONE, 0, 0.1, {}, True),
        (0, 0, 0.1, {}, True),
        (PRONE, 0, 0.1, {"pitch": PRONE, "drop": 0.68}, False),
        (-PRONE, 0, 0.1, {"pitch": -PRONE, "drop": 0.68}, False),
        (-PRONE, 0, 0.1, {"pitch": PRONE, "drop": 0.68}, True),
        (0, PRONE, 0.2, {"pitch": PRONE, "drop": 0.68}, True),
        (PRONE, 0, 0.1, {"drop": 0.4}, True),  # it fell out of a squat
        (0, PRONE, 0.2, {"rising": 1}, False),
    ],
)
def test_only_an_attitude_that_was_not_intended_is_a_fall(edit_manifest, pitch, roll, height, intent, falls):
    indices = {"pitch": 3, "drop": 0, "settling": 2, "rising": 1}
    bundle = Bundle(edit_manifest(lambda manifest: manifest.update(intent=indices)))
    state = bundle.kinematics.standing(bundle.robot.column("default"))
    state.base_quat[0] = Rotation.from_euler("ZYX", [2.0, pitch, roll]).as_quat()[[3, 0, 1, 2]]
    state.base_pos[0, 2] = height
    memory = np.zeros((1, bundle.manifest.memory_size))
    for name, value in intent.items():
        memory[0, indices[name]] = value

    guards = Guards(bundle)
    severities = [guards.update(state, memory)[0] for _ in range(2)]
    assert severities == ([Severity.WARN, Severity.DAMP] if falls else [Severity.NONE] * 2)


def test_a_rollout_records_the_fall_of_one_robot_and_its_reason(bundle):
    loop = ClosedLoop(bundle, [0, 1], "cpu")
    loop.plant.push(np.array([[0, 0, 0], [0, 4, 0]]))
    for _ in range(75):
        loop.step(loop.stand_context)
    assert loop.fallen.tolist() == loop.cancelled.tolist() == [False, True]
    assert loop.faults[1].source in (Source.FALL, Source.JOINT_SPEED)
    loop.stand()
    assert (loop.fallen.any(), loop.faults) == (False, {})
