"""Motors' loads and temperatures."""

import numpy as np
import pytest

from bfm_ros.control.faults import Severity
from bfm_ros.drivers.motors import LOAD_TIME, MotorLoads, Thermostat
from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.tasking.session import Session

JOINTS = ["hip", "knee"]


@pytest.fixture
def motors():
    motors = MotorLoads(JOINTS)
    motors.peak_torques = np.array([90.0, 30.0])
    return motors


def hold(motors, torques, start, seconds, period=0.02):
    for step, now in enumerate(np.arange(start, start + seconds, period)):
        motors.update(np.array(torques) * (-1) ** step, now)
    return motors.check()


@pytest.mark.parametrize("period", [0.008, 0.1])
def test_a_load_is_the_rms_torque_over_a_third_of_the_peak_at_any_rate(motors, period):
    hold(motors, [15, 20], 0, LOAD_TIME, period)
    assert motors.loads == pytest.approx(np.array([0.5, 2]) * np.sqrt(1 - np.exp(-1)), rel=0.01)


def test_a_burst_passes_and_a_held_overload_is_warned_about_until_it_has_eased(motors):
    assert hold(motors, [90, 30], 0, 0.5) is None
    assert hold(motors, [0, 15], 0.5, 20).reason.startswith("knee is held above")
    assert hold(motors, [np.nan, 9.5], 20.5, 1)
    assert hold(motors, [0, 9.5], 21.5, 60)
    assert hold(motors, [0, 5], 81.5, 10) is None


def test_a_reset_forgets_the_load_and_without_peak_torques_none_is_claimed(motors):
    assert hold(motors, [90, 30], 0, 10)
    assert hold(motors, [0, 0], 0, 0.1) is None
    assert MotorLoads(JOINTS).loads is None


@pytest.mark.parametrize(("prompt", "warns"), [("walk", False), ("left_hand: 0.55 0.2 0.7", True)])
def test_a_walk_is_within_the_continuous_torques_and_a_long_low_reach_is_not(engine, prompt, warns):
    robot = engine.bundle.robot
    motors = MotorLoads(robot.joint_names)
    motors.peak_torques = robot.column("effort_limit")
    session = Session(engine, ClosedLoop(engine.bundle, [0], "cpu"))
    session.send(prompt)
    while session.time < 15:
        session.run(0.02)
        motors.update(session.loop.plant.torque[0], session.time)
    assert bool(motors.check()) == warns


def test_a_motor_that_heats_warns_then_rests_the_robot_until_it_has_cooled_and_damps_only_past_its_limit():
    thermostat = Thermostat(JOINTS, {"casing": 85, "winding": 120})
    for casing, severity in [
        (65, None),
        (66, Severity.WARN),
        (70, Severity.WARN),
        (71, Severity.CANCEL),
        (85, Severity.CANCEL),
        (86, Severity.DAMP),
        (66, Severity.CANCEL),
        (65, None),
        (66, Severity.WARN),
    ]:
        fault = thermostat.check(np.array([[40, 90], [casing, 90]]))
        assert (fault and fault.severity) == severity
        assert not fault or f"the casing of knee is at {casing} C" in fault.reason


def test_each_hot_motor_has_its_own_fault_and_one_that_still_rests_outranks_a_hotter_one_that_only_warns():
    thermostat = Thermostat(JOINTS, {"casing": 85})
    thermostat.check(np.array([[40], [72]]))
    assert "knee is at 66" in thermostat.check(np.array([[70], [66]])).reason
    assert [thermostat.fault(joint).severity for joint in (0, 1)] == [Severity.WARN, Severity.CANCEL]
