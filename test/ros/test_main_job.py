"""Prompts in, behaviour out, through `bfm launch sim`."""

import json

import numpy as np
import pytest
import released
from std_msgs.msg import Bool, String

from bfm_ros.client.health import watch_diagnostics
from bfm_ros.ros.base import LATCHED


def test_it_walks_with_an_arm_up_through_a_bad_prompt_until_it_is_stopped(sim, bundle):
    status, output = sim.bfm("send", 'walk(vx=0.6) * raise_arm(side="left")')
    assert (status, "running (bls@wr" in output) == (0, True)
    sim.wait_velocity(vx=0.6, tolerance=0.15)
    hands = bundle.kinematics.fields(bundle.kinematics.standing(np.array(sim.joints[-1].position)), ["link_pos"])
    left, right = (bundle.kinematics.link_names.index(f"{side}_wrist_yaw_link") for side in ("left", "right"))
    assert hands["link_pos"][0, left, 2] > 1.15 > 0.9 > hands["link_pos"][0, right, 2]

    status, output = sim.bfm("send", "wlak")
    assert (status, "refused: unknown name 'wlak'" in output) == (1, True)
    assert [status["level"] for status in sim.client.statuses if status["prompt"] == "wlak"] == ["ERROR"]
    sim.wait_velocity(vx=0.6, tolerance=0.15)

    assert sim.bfm("call", "bfm/stop")[0] == 0
    sim.wait_standing()
    assert (sim.client.statuses[-1]["state"], sim.client.statuses[-1]["message"]) == ("done", "stopped by bfm/stop")


def test_it_holds_a_goal_pose(sim):
    goal = {"right_shoulder_roll_joint": -1.3, "right_elbow_joint": 0.1, "waist_yaw_joint": 0.5}
    legs = {
        f"{side}_{part}_joint": x
        for side in ("left", "right")
        for part, x in [("hip_pitch", -0.7), ("knee", 1.4), ("ankle_pitch", -0.7)]
    }
    assert sim.bfm("send", "--goal", " ".join(f"{name}={angle}" for name, angle in (goal | legs).items()))[0] == 0
    sim.wait(lambda: all(abs(sim.joint(name) - angle) < 0.15 for name, angle in goal.items()), "the pose")
    sim.wait_standing()
    assert sim.height == pytest.approx(0.642, abs=0.03)


def test_it_follows_labels_and_refuses_too_few(sim, engine):
    assert sim.client.labels(np.ones(7))["state"] == "refused"
    assert sim.client.labels(-np.abs(engine.quantities["base.wz"] + 0.7))["state"] == "running"
    sim.wait_velocity(wz=-0.7, tolerance=0.25)


def test_the_last_good_prompt_of_a_flood_runs(sim):
    publisher = sim.client.publisher("bfm/reward", String)
    for index in range(98):
        publisher.publish(String(data=f"walk(vx={index / 100})"))
    publisher.publish(String(data="crouch(0.6)"))
    publisher.publish(String(data="x" * 1_000_000))
    sim.wait(lambda: abs(sim.height - 0.6) < 0.03, "the crouch")
    sim.wait_standing()
    assert [status["prompt"] for status in sim.client.statuses if status["state"] == "running"][-1] == "crouch(0.6)"


def test_a_partly_reachable_prompt_runs_with_a_warning(sim):
    status = sim.client.reward("above(base.z, 0.87, 0.1)")
    assert (status["state"], status["level"]) == ("running", "WARN")


def test_it_takes_a_push(sim):
    sim.call("sim/push")
    sim.wait(
        lambda: np.hypot(sim.odometry[-1].twist.twist.linear.x, sim.odometry[-1].twist.twist.linear.y) > 0.1, "it move"
    )
    sim.wait_standing()


def test_diagnostics_come_from_every_node(sim):
    nodes = watch_diagnostics(sim.client)
    sim.client.reward("bow")
    sim.wait(lambda: len(nodes) == 3 and nodes["policy_node"]["task"] == "bow", "diagnostics")
    assert {"rate_hz", "tick_p99_ms", "state_age_ms", "provider", "memory_mb"} < set(nodes["policy_node"])


def test_the_released_topics_services_and_status_values_are_there(sim):
    released.check_nodes(sim, "task_node", "policy_node", "sim_node")
    status, output = sim.bfm("send", "stand", "--json")
    assert status == 0, output
    assert json.loads(output).keys() >= released.STATUS_VALUES


def test_model_info_is_latched(sim, bundle):
    received = sim.record(String, "bfm/model_info", LATCHED)
    assert json.loads(sim.wait(lambda: received, "model info")[0].data) == bundle.info()


def test_the_emergency_stop_and_the_way_back(sim):
    walk, estop = sim.client.reward("walk"), sim.publisher(Bool, "bfm/estop", listeners=4)
    estop.publish(Bool(data=True))
    sim.wait_mode("fault")
    sim.wait(lambda: sim.height < 0.4, "the collapse")
    assert not sim.commands[-1].position
    sim.call("sim/reset")
    assert "emergency stop" in sim.client.call("bfm/reset")[1]

    estop.publish(Bool(data=False))
    sim.wait(lambda: sim.client.call("bfm/reset")[0], "the reset succeed")
    assert sim.states(walk)[-1] == "done"
    crouch = sim.client.reward("crouch(0.65)")
    sim.call("bfm/arm")
    sim.wait_mode("holding")
    assert sim.states(crouch) == ["queued"]
    sim.call("bfm/start")
    sim.wait(lambda: abs(sim.height - 0.65) < 0.03, "the crouch")
    assert sim.states(crouch) == ["queued", "running"]
