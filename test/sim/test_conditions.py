import json

import numpy as np
import pytest

from bfm_ros import Bundle, Conditions, ConfigError, rollout
from bfm_ros.files import share_dir
from bfm_ros.sim.plant import Plant
from bfm_ros.viewer.figure import obstacles


def limp_for_a_while(bundle, **conditions):
    plant = Plant(bundle, conditions=Conditions(**conditions))
    plant.command(None)
    plant.advance(600)
    return plant.states


def test_a_payload_is_shared_between_the_hands(bundle):
    plain, laden = (Plant(bundle, conditions=Conditions(payload=mass)).model for mass in (0, 3))
    for hand in ("left_wrist_yaw_link", "right_wrist_yaw_link"):
        assert laden.body(hand).subtreemass - plain.body(hand).subtreemass == pytest.approx(1.5)


def test_a_robot_slides_down_a_slope_only_without_friction(bundle):
    assert abs(limp_for_a_while(bundle, slope=10).base_pos[0, 0]) < 1
    assert limp_for_a_while(bundle, slope=10, friction=0.02).base_pos[0, 0] < -5


def test_the_imu_reads_gravity_on_a_slope_and_has_its_bias(bundle):
    state = Plant(bundle).states
    uphill = Conditions(slope=5).sensed(state, [0]).to_world((1, 0, 0))[0]
    biased = Conditions(imu_bias=3).sensed(state[np.zeros(2, int)], [0, 1])
    assert np.degrees(np.arcsin(uphill[2])) == pytest.approx(5)
    assert np.degrees(biased.tilt((0, 0, 1))) == pytest.approx([3, 3])
    assert biased.base_quat[0] != pytest.approx(biased.base_quat[1], abs=0.01)


def test_a_hardware_type_has_its_motors(bundle):
    limits = [
        Plant(bundle, conditions=Conditions(hardware_type=code)).model.actuator_forcerange[0, 1] for code in (5, 11)
    ]
    assert limits == [88, 139]


def test_a_hard_push_fells_the_robot_its_seeds_way(engine):
    ahead, behind = rollout(engine.bundle, [engine.stand] * 2, seconds=4, seeds=[0, 4], conditions=Conditions(push=5))
    assert 2 < ahead.fall_time < 3.5
    assert ahead.states.base_pos[-1, 0] > 0.5 > -0.5 > behind.states.base_pos[-1, 0]
    assert ahead.distance == pytest.approx(np.hypot(*ahead.states.base_pos[-1, :2]), abs=0.01)


@pytest.mark.parametrize(
    "wrong",
    [{"push": -1}, {"payload": np.nan}, {"slope": 90}, {"friction": 0}, {"hardware_type": 1}, {"imu_bias": np.inf}],
)
def test_a_bad_condition_is_refused_by_name(bundle, wrong):
    with pytest.raises(ConfigError, match=next(iter(wrong)).replace("_", ".")):
        Plant(bundle, conditions=Conditions(**wrong))


def test_the_command_prints_the_distance_and_the_time_of_a_fall(bfm):
    flags = ("--payload", 1, "--slope", 1, "--friction", 0.8, "--hardware-type", 11)
    result = json.loads(bfm("rollout", "walk", "--seconds", 3, *flags, "--json"))
    assert result["distance_m"] > 0.8
    assert result["fall_time_s"] is None


@pytest.mark.parametrize("model", ["g1", "go2"])
def test_a_scene_with_no_robot_is_put_around_any_model(model):
    bundle = Bundle(model)
    plant = Plant(bundle, mjcf=share_dir() / "config" / "scenes" / "table.xml")
    start = plant.states
    start.base_pos[:] = 2.7, 0, bundle.parts.size + 0.76
    plant.reset(start)
    plant.advance(60)
    assert plant.states.base_pos[0, 2] == pytest.approx(bundle.parts.size + 0.74, abs=0.05)
    assert len(obstacles(plant.model, plant.base)) == 6
