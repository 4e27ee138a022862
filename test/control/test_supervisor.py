"""Modes, and the response to each fault."""

from pathlib import Path

import numpy as np
import pytest
from rig import Rig, Simulated, networks
from scipy.spatial.transform import Rotation

from bfm_ros import Bundle
from bfm_ros.control.autostart import Autostart
from bfm_ros.control.faults import Fault, Severity, Source
from bfm_ros.control.tick import Tick
from bfm_ros.errors import ControlError
from bfm_ros.model.networks import TaskGraph


def alarm(severity, source=Source.MOTOR):
    return Fault(source, severity, "motor 3 is hot", "let it cool")


def test_the_modes_go_in_order(rig):
    assert rig.run(2) == [None, None]
    with pytest.raises(ControlError, match="must be holding, and is damping"):
        rig.supervisor.start()
    rig.supervisor.arm(rig.now)
    assert rig.supervisor.mode == "ramping"
    np.testing.assert_allclose(rig.run(12)[-1], rig.robot.column("default"))
    assert rig.supervisor.mode == "holding"
    rig.supervisor.start()
    rig.supervisor.stop()
    assert rig.run(1)[0] is not None
    assert rig.supervisor.mode == "active"
    rig.supervisor.damp()
    assert rig.run(1) == [None]


def test_joint_order_extra_joints_yaw_and_quaternion_sign_do_not_matter(bundle):
    plain, other, order = Rig(bundle), Rig(bundle), np.random.default_rng(0).permutation(29)
    tilt = Rotation.from_rotvec([0.05, 0.1, 0])
    plain.imu["quat"] = tuple(tilt.as_quat()[[3, 0, 1, 2]])
    other.imu["quat"] = tuple(-(Rotation.from_rotvec([0, 0, np.pi / 2]) * tilt).as_quat()[[3, 0, 1, 2]])
    other.joints = {key: [*np.array(values)[order], np.nan] for key, values in plain.joints.items()}
    other.joints["names"][-1] = "left_thumb_joint"
    np.testing.assert_allclose(other.activate() + other.run(10), plain.activate() + plain.run(10), atol=1e-4)


DEFECTS = [
    ("joints", {"velocity": []}, "0 velocities"),
    ("joints", {"position": [np.nan] + [0] * 28}, "not finite for left_hip_pitch_joint"),
    ("joints", {"velocity": [0] * 28 + [np.inf]}, "not finite for right_wrist_yaw_joint"),
    ("joints", {"velocity": [0, 0, 0, -25] + [0] * 25}, "speed limit: left_knee_joint"),
    ("imu", {"quat": (0, 0, 0, 0)}, "quaternion of length 0"),
    ("imu", {"quat": None}, "absent"),
    ("imu", {"gyro": (0, np.nan, 0)}, "not finite"),
    ("imu", {"frame": "torso_link"}, "frame 'torso_link'"),
    ("imu", {"quat": (0.8, 0.6, 0, 0)}, "tilt is 1.29"),
]


@pytest.mark.parametrize(("sensor", "change", "reason"), DEFECTS)
def test_a_bad_state_blocks_arming(rig, sensor, change, reason):
    getattr(rig, sensor).update(change)
    rig.run(1)
    with pytest.raises(ControlError, match=reason):
        rig.supervisor.arm(rig.now)


@pytest.mark.parametrize(("sensor", "change", "reason"), DEFECTS)
def test_a_bad_state_latches_a_fault_and_leaves_no_trace(bundle, sensor, change, reason):
    rig = Rig(bundle, allow_floor=False)
    good, expected = dict(getattr(rig, sensor)), rig.activate() + rig.run(5)
    getattr(rig, sensor).update(change)
    assert rig.run(3)[-1] is None
    with pytest.raises(ControlError, match=reason):
        rig.supervisor.reset(rig.now)
    getattr(rig, sensor).update(good)
    rig.supervisor.damp()
    assert rig.run(2) == [None, None]
    assert rig.supervisor.mode == "fault"
    rig.supervisor.reset(rig.now)
    np.testing.assert_array_equal(rig.activate() + rig.run(5), expected)


def test_a_nan_between_two_ticks_is_still_a_fault(rig):
    rig.activate()
    rig.readings.on_imu((1, 0, 0, 0), (np.nan, 0, 0), "imu_link", rig.now)
    assert rig.run(1) == [None]


def test_a_missing_joint_is_named(rig):
    rig.joints = {key: values[1:] for key, values in rig.joints.items()}
    rig.run(1)
    with pytest.raises(ControlError, match=r"lacks left_hip_pitch_joint$"):
        rig.supervisor.arm(rig.now)


@pytest.mark.parametrize(
    ("sensor", "replacement", "topic"),
    [
        ("imu", None, "imu/data"),
        ("joints", None, "joint_states"),
        ("joints", {"names": ["left_thumb_joint"], "position": [0], "velocity": []}, "joint_states"),
    ],
)
def test_silence_damps_within_100_ms(rig, sensor, replacement, topic):
    rig.activate()
    setattr(rig, sensor, replacement)
    assert [command is None for command in rig.run(4)] == [False, False, False, True]
    assert f"nothing has arrived on {topic}" in rig.supervisor.latched.reason


def test_a_stall_of_the_process_is_excused_for_one_tick_only(rig):
    rig.activate()
    assert rig.supervisor.step(rig.now + 0.5) is not None
    assert rig.supervisor.step(rig.now + 1.0) is None


def test_non_finite_output_is_a_fault(rig):
    rig.activate()
    rig.supervisor.tick.memory[:] = np.nan
    assert rig.run(1) == [None]
    assert rig.supervisor.latched.source is Source.POLICY


def test_the_tick_passes_on_no_output_that_is_not_finite():
    """The shipped model's graph raises for such a memory, so this takes one that does not."""
    bundle = Bundle(Path(__file__).parents[1] / "model" / "format_1")
    policy, stand = networks(bundle)
    state = bundle.kinematics.standing(bundle.robot.column("default"))
    tick = Tick(policy, state.joint_pos, memory=np.full((1, bundle.manifest.memory_size), np.nan))
    with pytest.raises(ControlError, match="output is not finite"):
        tick(state, stand[None])


def test_a_model_that_cannot_keep_to_its_feet_will_not_arm_without_allow_floor(edit_manifest):
    bundle = Bundle(edit_manifest(lambda manifest: manifest["abilities"].update(keep_to_feet=False)))
    Rig(bundle, allow_floor=True).activate()
    with pytest.raises(ControlError, match="allow_floor is false"):
        Rig(bundle, allow_floor=False).activate()


def test_targets_stay_in_limits_and_move_by_bounded_steps(bundle, engine, rig):
    rig.joints["position"] = rig.robot.column("default") + 1
    commands, task = rig.activate(), engine.reward("walk(1) * raise_arms")
    for context in [task.context, TaskGraph(bundle, "cpu")(-task.z)] * 2:
        rig.prompt(context)
        commands += rig.run(25)
    lower, upper = rig.robot.column("lower"), rig.robot.column("upper")
    np.testing.assert_allclose(commands[0], rig.joints["position"].clip(lower, upper))
    assert np.all((commands >= lower) & (commands <= upper))
    assert np.all(np.abs(np.diff(commands, axis=0)) <= rig.robot.column("max_step") + 1e-9)


def test_the_ramp_starts_from_the_pose_at_its_first_tick_and_again_after_a_clock_jump(rig):
    rig.run(1)
    rig.supervisor.arm(rig.now)
    for elbow in (1.0, -0.5):
        rig.joints["position"][18] = elbow
        np.testing.assert_allclose(rig.run(3)[0], rig.joints["position"])
        rig.now = 0.0


def test_a_tick_that_is_skipped_just_after_arming_sends_no_pose_that_the_ramp_would_jump_from(rig):
    rig.run(1)
    rig.supervisor.arm(rig.now)
    rig.now += 0.06
    assert rig.supervisor.step(rig.now) is None
    rig.joints["position"][18] = -0.5
    np.testing.assert_allclose(rig.run(1)[0], rig.joints["position"])


def test_a_clock_that_jumps_back_resets_the_memory_without_a_fault(rig):
    rig.activate()
    fresh = rig.run(10)
    rig.now = 0.0
    np.testing.assert_allclose(rig.run(10), fresh, atol=1e-6)
    assert ["jumped back" in event for event in rig.events] == [True]


@pytest.mark.parametrize(
    ("severity", "has_task", "mode", "arms"),
    [
        (Severity.WARN, True, "active", True),
        (Severity.BLOCK, True, "active", False),
        (Severity.CANCEL, False, "active", False),
        (Severity.DAMP, False, "fault", False),
    ],
)
def test_each_severity_has_its_response(engine, rig, severity, has_task, mode, arms):
    rig.activate()
    rig.prompt(engine.reward("walk").context)
    rig.run(1)
    rig.supervisor.set_alarm("driver", alarm(severity))
    rig.run(2)
    assert (rig.has_task, rig.mode) == (has_task, mode)
    assert has_task or (rig.lease.report(True).failed and "motor 3 is hot" in rig.lease.report(True).cause)
    rig.supervisor.damp()
    assert rig.supervisor.why_not_arm(rig.now) == ("" if arms else "motor 3 is hot")


def test_an_alarm_blocks_the_reset_while_it_lasts(rig):
    rig.activate()
    rig.supervisor.set_alarm("driver", alarm(Severity.DAMP))
    with pytest.raises(ControlError, match="motor 3 is hot"):
        rig.supervisor.reset(rig.now)
    rig.supervisor.set_alarm("driver", None)
    rig.supervisor.reset(rig.now)
    assert rig.mode == "damping"


def test_an_emergency_stop_latches_in_damping_too_and_autostart_gives_up(rig):
    autostart = Autostart(rig.supervisor, rig.readings, enabled=True)
    rig.supervisor.set_alarm("estop", alarm(Severity.DAMP, Source.EMERGENCY_STOP))
    autostart.step(rig.now)
    rig.supervisor.set_alarm("estop", None)
    rig.run(1)
    assert rig.mode == "fault"
    rig.supervisor.reset(rig.now)
    for _ in range(200):
        autostart.step(rig.now)
        assert rig.run(1) == [None]


@pytest.mark.parametrize(
    ("joint", "ticks", "has_task", "mode"),
    [
        ("right_wrist_yaw_joint", 1, True, "active"),
        ("right_wrist_yaw_joint", 6, False, "active"),
        ("right_wrist_yaw_joint", 16, False, "fault"),
        ("left_knee_joint", 1, True, "active"),
        ("left_knee_joint", 3, False, "fault"),
    ],
)
def test_an_overspeed_is_graded_by_its_joint_and_its_length(engine, rig, joint, ticks, has_task, mode):
    rig.activate()
    rig.prompt(engine.reward("walk").context)
    index = rig.robot.joint_names.index(joint)
    for tick in range(ticks):
        rig.joints["velocity"][index] = 50 + tick
        rig.run(1)
    assert joint in rig.supervisor.faults(rig.now)[0].reason
    rig.joints["velocity"][index] = 0
    rig.run(5)
    assert (rig.has_task, rig.mode) == (has_task, mode)


def test_a_task_that_breaks_the_tick_ends_in_standing(rig):
    rig.activate()
    for broken in (np.full_like(rig.lease.stand, np.nan), np.zeros((1, 3), np.float32), None):
        rig.lease.task = broken
        assert np.isfinite(rig.run(1)[0]).all()
        assert (rig.mode, rig.has_task, rig.lease.report(True).failed) == ("active", False, True)
    assert len(rig.events) == 3


@pytest.mark.parametrize("task", ["stand", "walk"])
@pytest.mark.parametrize(("sensor", "topic"), [("imu", "imu/data"), ("joints", "joint_states")])
def test_a_frozen_sensor_is_a_fault_within_300_ms(engine, task, sensor, topic):
    robot = Simulated(engine.bundle)
    robot.activate()
    robot.prompt(engine.reward(task).context)
    robot.run(100)
    robot.stuck.add(sensor)
    robot.run_until("fault", seconds=0.3)
    assert f"{topic} is frozen" in robot.supervisor.latched.reason


def test_a_robot_that_is_really_still_is_no_fault(bundle, rig):
    rig.activate()
    assert rig.run(100)[-1] is not None  # ideal sensors

    hanging = Simulated(bundle)
    hanging.run(1)
    hanging.supervisor.arm(hanging.now)
    hanging.run(1000)
    assert hanging.mode == "holding"


def test_a_second_publisher_of_the_same_joints_is_named(rig):
    rig.activate()
    rig.publishers.append("/joint_state_publisher")
    rig.run(5)
    assert rig.mode == "active"  # it may give other joints
    for _ in range(3):
        rig.readings.on_joints(rig.robot.joint_names, [0.0] * 29, [0.0] * 29, rig.now)
        rig.run(1)
    assert rig.mode == "fault"
    with pytest.raises(ControlError, match="second publisher: /driver and /joint_state_publisher"):
        rig.supervisor.reset(rig.now)
