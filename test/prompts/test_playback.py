"""When the poses of a stream are played."""

import numpy as np
import pytest

from bfm_ros.prompts.playback import Playback

LAG = 1.0
STEP = 0.05
NOW = np.zeros(1)


def play(bundle, joint, angle_at, seconds, rng):
    """For each step, its time and the joint's angle that is played. Messages come 15 to 100 times a second."""
    column = 7 + bundle.robot.joint_names.index(joint)

    def pose(time):
        qpos = bundle.kinematics.standing(bundle.robot.column("default")).qpos[0].astype(float)
        qpos[column] = angle_at(time)
        qpos[3:7] *= rng.choice([-1, 1])  # either sign is the same attitude
        return qpos

    playback = Playback(bundle.kinematics, pose(0), 0.0, LAG)
    sent = list((rng.uniform(0.8, 1.2, 2000) / rng.uniform(15, 100)).cumsum())
    times = np.arange(STEP, seconds, STEP)
    angles = []
    for time in times:
        while sent[0] <= time:
            playback.add(pose(sent[0]), sent.pop(0))
        playback.advance(STEP)
        angles.append(playback.ahead(NOW)[0, column])
    return times, np.array(angles)


@pytest.mark.parametrize("seed", range(5))
def test_an_arm_alone_is_played_at_once(bundle, seed):
    times, angles = play(bundle, "left_elbow_joint", lambda time: time, 3, np.random.default_rng(seed))
    np.testing.assert_allclose(angles, times - 0.04, atol=0.041)


@pytest.mark.parametrize("joint", ["left_knee_joint", "waist_yaw_joint"])
@pytest.mark.parametrize("seed", range(5))
def test_the_body_is_played_late_and_in_order(bundle, joint, seed):
    times, angles = play(bundle, joint, lambda time: time, 5, np.random.default_rng(seed))
    assert 0 <= np.diff(angles).min() <= np.diff(angles)[times[1:] > 0.3].max() < 1.2 * STEP
    np.testing.assert_allclose((times - angles)[times > 3], LAG, atol=0.08)


def test_it_catches_up_once_the_body_is_still_and_plays_out_what_is_left(bundle):
    pose = bundle.kinematics.standing(bundle.robot.column("default")).qpos[0]
    playback = Playback(bundle.kinematics, pose, 0.0, LAG)
    live = []
    for time in np.arange(STEP, 8, STEP):
        playback.add(pose + np.eye(len(pose))[0] * min(time, 3), time)
        live.append(playback.is_live)
        playback.advance(STEP)
    assert (any(live[10:80]), all(live[130:])) == (False, True)

    playback.add(pose + np.eye(len(pose))[0] * 3.5, 8)
    for _ in range(round(1.2 * LAG / STEP)):
        playback.advance(STEP)
    assert playback.is_live
    np.testing.assert_allclose(playback.ahead(np.array([0, 0.2]))[:, 0], pose[0] + 3.5)


def test_a_flood_in_any_order_takes_bounded_memory_and_gives_poses_that_came(bundle):
    rng = np.random.default_rng(0)
    pose = bundle.kinematics.standing(bundle.robot.column("default")).qpos[0]
    playback = Playback(bundle.kinematics, pose, 0.0, LAG)
    for time in np.arange(0, 3, 5e-4):
        playback.add(pose + np.eye(len(pose))[0] * rng.uniform(0, 0.5), time + rng.choice([0, 0, -0.1]))
        assert 0 <= playback.ahead(NOW)[0, 0] - pose[0] <= 0.5
    assert len(playback._times) < 300
