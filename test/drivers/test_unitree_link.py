"""The bridge's decisions, from the bytes of a LowState to those of a LowCmd."""

import json

import numpy as np
import pytest

from bfm_ros.control.faults import Severity, gravest
from bfm_ros.drivers.unitree import go2
from bfm_ros.drivers.unitree.codec import BUTTONS
from bfm_ros.drivers.unitree.g1 import G1, LOW_STATE
from bfm_ros.drivers.unitree.link import Link
from bfm_ros.drivers.watchdog import CommandWatchdog
from bfm_ros.g1.motors import JOINTS
from bfm_ros.model.bundle import Bundle
from bfm_ros.sim.plant import Plant

PERIOD = 0.002  # s


class Bridge:
    """A link whose model lists its joints backwards, and supports two hardware types."""

    def __init__(self, bundle, max_temperature=120, require_remote=True, machine=None):
        self.machine = machine = machine or G1()
        info = {key: value[::-1] if isinstance(value, list) else value for key, value in bundle.info().items()}
        self.watchdog = CommandWatchdog(machine.joints, 0.08)
        self.watchdog.on_model(json.dumps(info | {"hardware_types": [5, 11]}))
        self.link = Link(machine, self.watchdog, 0.07, max_temperature, require_remote)
        self.link.released = True
        self.now = 0.0
        self.requests = []
        self.pose = bundle.robot.column("default")
        self.state = machine.low_state.new()
        if isinstance(machine, G1):
            self.state["mode_machine"] = 11
        self.state["motor_state"]["q"][: len(self.pose)] = self.pose
        self.press()

    @property
    def fault(self):
        return gravest(self.watchdog.faults)

    def press(self, *buttons):
        self.state["wireless_remote"][:4] = 1, 1, *np.packbits([name in buttons for name in BUTTONS], bitorder="little")

    def cycle(self, seconds=PERIOD, damage=0, tick=1, armed=True):
        self.now += seconds
        self.state["tick"] += tick
        raw = self.machine.low_state.encode(self.state)
        self.requests += self.link.on_state(raw[:-1] + bytes([raw[-1] ^ damage]), self.now) or []
        self.link.check_silence(self.now)
        self.watchdog.on_command(self.machine.joints, self.pose if armed else [], self.link.motors["q"], self.now)
        return self.machine.low_cmd.decode(self.link.command(self.watchdog.targets(self.now)))


@pytest.fixture
def bridge(bundle):
    return Bridge(bundle)


def damped(command):
    motors = command["motor_cmd"][:29]
    return (motors["kp"].max(), motors["kd"].min(), motors["mode"].min()) == (0, 8, 1)


def test_a_command_is_in_motor_order_for_the_robots_own_type(bundle, bridge):
    command = bridge.cycle()
    assert bundle.robot.joint_names == JOINTS
    assert (command["mode_machine"], command["mode_pr"]) == (11, 0)
    for field, column in (("q", "default"), ("kp", "kp"), ("kd", "kd")):
        np.testing.assert_allclose(command["motor_cmd"][field], [*bundle.robot.column(column), *[0] * 6], rtol=1e-6)


def test_nothing_is_sent_before_a_state_or_while_unitree_drives(bridge):
    assert bridge.link.command(None) is None
    bridge.cycle()
    bridge.link.released = False
    assert bridge.link.command(None) is None


def hardware(state):
    return state["mode_machine"]


def motor_bits(state):
    return state["motor_state"]["motorstate"]


def heat(state):
    return state["motor_state"]["temperature"]


@pytest.mark.parametrize(
    ("field", "index", "value", "reason"),
    [
        (hardware, (), 4, "hardware type is 4, which has 23 joints"),
        (hardware, (), 14, "hardware type is 14, which has a locked waist"),
        (hardware, (), 2, "hardware type is 2, which has other motors"),
        (hardware, (), 99, "hardware type is 99, which is unknown"),
        (motor_bits, 3, 0x40, "left_knee_joint reports the motor fault 0x40"),
        (motor_bits, 3, 0x20040, "left_knee_joint reports the motor fault 0x20040"),
        (heat, (9, 0), 88, "the casing of right_knee_joint is at 88 C, over the limit of 85"),
        (heat, (9, 1), 121, "the winding of right_knee_joint is at 121 C, over the limit of 120"),
    ],
)
def test_trouble_damps_at_once_and_stays_damped(bridge, field, index, value, reason):
    assert not damped(bridge.cycle())
    healthy = field(bridge.state)[index]
    field(bridge.state)[index] = value
    assert damped(bridge.cycle())
    field(bridge.state)[index] = healthy
    assert damped(bridge.cycle())
    assert reason in bridge.fault.reason


@pytest.mark.parametrize(
    ("field", "index", "value", "warning"),
    [
        (motor_bits, 3, 0x20000, "left_knee_joint reports the motor warning 0x20000"),
        (heat, (9, 0), 68, "the casing of right_knee_joint is at 68 C, near the limit of 85"),
        (heat, (9, 1), 103, "the winding of right_knee_joint is at 103 C, near the limit of 120"),
        (heat, (9, 1), 95, None),
    ],
)
def test_lesser_trouble_only_warns(bridge, field, index, value, warning):
    bridge.cycle()
    field(bridge.state)[index] = value
    assert not damped(bridge.cycle())
    assert [(fault.severity, fault.reason) for fault in bridge.watchdog.faults] == [(Severity.WARN, warning)] * bool(
        warning
    )


@pytest.mark.parametrize(("sensor", "reading"), [(0, 80), (1, 115)])
def test_a_hot_motor_ends_the_task_and_keeps_the_robot_up(bridge, sensor, reading):
    bridge.cycle()
    heat(bridge.state)[9, sensor] = reading
    assert not damped(bridge.cycle())
    assert bridge.fault.severity is Severity.CANCEL


def test_temperatures_and_peak_torques_are_unknown_until_the_robot_gives_them(bridge):
    assert (bridge.link.thermostat.temperatures, bridge.link.peak_torques) == (None, None)
    heat(bridge.state)[3] = 41, 52
    bridge.cycle()
    assert bridge.link.thermostat.temperatures[3].tolist() == [41, 52]
    assert bridge.link.peak_torques[0] == 139  # this type's hip is the stronger one


def test_dexterous_hands_block_arming(bridge):
    bridge.link.check_hands({"/inspire/state"}.__contains__)
    assert damped(bridge.cycle())
    assert "shows Inspire hands" in bridge.fault.reason


def test_a_state_without_a_crc_is_told_from_a_damaged_one(bridge):
    bridge.link.on_state(LOW_STATE.encode(bridge.state)[:-4] + bytes(4), 0)
    bridge.link.check_silence(0)
    assert "has no CRC, as from unitree_mujoco's Python simulator" in bridge.fault.reason


@pytest.mark.parametrize(("limit", "reading"), [(60, 61), (200, 86)])
def test_the_users_temperature_limit_can_only_lower_unitrees(bundle, limit, reading):
    bridge = Bridge(bundle, max_temperature=limit)
    heat(bridge.state)[0, 0] = reading
    assert damped(bridge.cycle())


def test_one_bad_crc_is_dropped_and_a_run_of_them_damps(bridge):
    bridge.cycle()
    assert not damped(bridge.cycle(damage=1))
    assert damped(bridge.cycle(0.073, damage=1))
    assert bridge.fault.reason == "/lowstate has a bad CRC"


def test_a_repeated_tick_damps_within_300_ms_but_a_few_copies_do_not(bridge):
    for tick in [1, 0, 0] * 100:
        assert not damped(bridge.cycle(tick=tick))
    assert [damped(bridge.cycle(tick=0)) for _ in range(150)][-1]
    assert "repeats one tick" in bridge.fault.reason


@pytest.mark.parametrize("buttons", [["Select"], ["L2", "B"], ["L2", "B", "R1"]])
def test_both_of_unitrees_emergency_stops_damp(bridge, buttons):
    bridge.cycle()
    bridge.press(*buttons)
    assert damped(bridge.cycle())
    assert "remote's emergency stop" in bridge.fault.reason


@pytest.mark.parametrize(
    ("presses", "requests"),
    [
        (["", "Start", "Start", "", "A", "", "X", "X"], ["arm", "start", "stop"]),
        (["", "L2", "L2 A", "A", ""], []),
        (["", "L2 A", "", "L1 Start", "Start", ""], []),
        (["A", "A"], []),  # it was down before the bridge started
        (["", "L2", "L2 X"], ["stop"]),
    ],
)
def test_the_remote_asks_once_for_each_press_and_a_chord_never_arms_or_starts(bridge, presses, requests):
    for buttons in presses:
        bridge.press(*buttons.split())
        bridge.cycle()
    assert bridge.requests == requests


def test_a_lost_remote_ends_the_task_keeps_an_armed_robot_up_and_blocks_arming(bundle, bridge):
    bridge.cycle()
    bridge.state["wireless_remote"] = 0
    assert not any(damped(bridge.cycle(0.05)) for _ in range(70))
    assert "remote is off" in bridge.fault.reason
    assert bridge.fault.severity is Severity.CANCEL
    bridge.cycle(armed=False)
    assert damped(bridge.cycle())

    unneeded = Bridge(bundle, require_remote=False)
    unneeded.state["wireless_remote"] = 0
    assert not damped(unneeded.cycle())


def test_another_sender_of_lowcmd_blocks_arming_and_a_late_echo_does_not(bridge):
    for sent, heard in [(100, 97), (100, 103), (100, 60), (100, 100)]:
        bridge.link.check_senders(sent, heard, bridge.now)
        assert "lowcmd" not in str(bridge.fault)
    bridge.link.check_senders(100, 350, bridge.now)
    assert damped(bridge.cycle())
    assert bridge.fault.reason == "another program publishes /lowcmd"


def test_the_simulated_wrists_take_the_bridges_damping_without_chatter(bundle, bridge):
    motors = bridge.cycle(armed=False)["motor_cmd"][:29]
    wrist = JOINTS.index("left_wrist_yaw_joint")
    plant = Plant(bundle, timestep=PERIOD)
    spinning = plant.states
    spinning.joint_vel[0, wrist] = 10
    plant.reset(spinning)
    plant.set_gantry(held=True)
    plant.command(motors["q"], motors["kp"], motors["kd"])
    limit = bundle.robot.column("effort_limit")[wrist]
    speeds = []
    for _ in range(100):
        speeds.append(plant.states.joint_vel[0, wrist])
        plant.advance(1)
        assert plant.torque[0, wrist] == pytest.approx(np.clip(-8 * speeds[-1], -limit, limit), rel=0.01)
    assert np.abs(speeds[50:]).max() < 0.1


@pytest.fixture
def dog():
    return Bridge(Bundle("go2"), machine=go2.Go2())


def test_a_go2_is_sent_its_own_header_and_the_models_gains(dog):
    command = dog.cycle()
    assert (command["head"].tolist(), command["level_flag"]) == ([0xFE, 0xEF], 0xFF)
    motors = command["motor_cmd"]
    np.testing.assert_allclose(motors["q"][:12], dog.pose, rtol=1e-6)
    assert motors["kp"][2] > motors["kp"][1] > 0  # the knee's motor is the stronger
    assert (motors["mode"].tolist(), motors["kp"][12:].any()) == ([1] * 12 + [0] * 8, False)


@pytest.mark.parametrize(
    ("field", "value", "reason"),
    [("reserve", (4, 500), "FL_hip_joint reports the motor fault 0x4"), ("temperature", 91, "FL_hip_joint is at 91 C")],
)
def test_a_go2_is_damped_for_a_motors_trouble_but_not_for_its_bus_rate_or_lost_packets(dog, field, value, reason):
    dog.state["motor_state"]["reserve"][:, 1] = 525
    dog.state["motor_state"]["lost"] = 7
    assert dog.cycle()["motor_cmd"]["kp"].any()
    dog.state["motor_state"][field][3] = value
    motors = dog.cycle()["motor_cmd"][:12]
    assert (motors["kp"].any(), set(motors["kd"].tolist()), reason in dog.fault.reason) == (False, {3}, True)
