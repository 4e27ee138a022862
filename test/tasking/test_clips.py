"""Whole-body clips and streams of poses, from their files to the learned G1."""

import gzip
import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bfm_ros import Bundle, ConfigError, PromptError, States, TaskEngine, rollout
from bfm_ros.evaluation.clips import score_clips, stream_clips
from bfm_ros.files import share_dir
from bfm_ros.prompts.clip_file import read_clip
from bfm_ros.prompts.kinds import MotionPrompt, parse_prompt
from bfm_ros.prompts.kinds.motion import BASE
from bfm_ros.prompts.routine import read_routine
from bfm_ros.recording.simulated import save_rollout
from bfm_ros.robot.odometry import placed
from bfm_ros.robot.place import Place, place_of
from bfm_ros.robot.track import Track, blend, clearance
from bfm_ros.sim.contacts import Contacts
from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.tasking.session import Session

GREETING = share_dir() / "config" / "motions" / "greeting.csv"
FPS = 25
W_LAST = [0, 1, 2, 4, 5, 6, 3, *range(7, 36)]


@pytest.fixture(scope="module")
def learned():
    return TaskEngine(Bundle("g1_learned").resampled(2000, seed=0), device="cpu", check=False)


@pytest.fixture(scope="module")
def upright(learned):
    return TaskEngine(learned.bundle, device="cpu", check=False, allow_floor=False)


@pytest.fixture
def dancer(learned):
    return Session(learned, ClosedLoop(learned.bundle, [0], "cpu"))


@pytest.fixture(scope="module")
def qpos(bundle):
    return read_clip(GREETING, FPS, bundle).qpos


def table(rows):
    return "".join(",".join(f"{value:.5f}" for value in row) + "\n" for row in rows)


def moved(bundle, qpos, to):
    states = [States(row[None], row[None, 1:]) for row in qpos]
    return np.vstack([placed(bundle.robot, one, to.then(place_of(bundle.robot, one))).qpos for one in states])


@pytest.mark.parametrize("yaw", [0, 1.1, math.pi / 2, math.pi, -2.3])
@pytest.mark.parametrize("columns", [W_LAST, slice(None)], ids=["w last", "w first"])
def test_the_order_of_a_quaternion_is_told_whichever_way_the_clip_faces(bundle, qpos, tmp_path, yaw, columns):
    turned = moved(bundle, qpos, Place(3, -2, yaw))
    (tmp_path / "clip.csv").write_text(table(turned[:, columns]))
    np.testing.assert_allclose(read_clip(tmp_path / "clip.csv", FPS, bundle).qpos, turned, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("CLIP.CSV", lambda text: b"\xef\xbb\xbf" + text.replace("\n", ",\r\n").encode() + b"\r\n"),
        ("clip.csv", lambda text: f"# a remark\n{text.replace(',', ', ')}".encode()),
        ("clip.csv.gz", lambda text: gzip.compress(text.encode())),
    ],
)
def test_a_table_as_people_save_it(bundle, qpos, tmp_path, name, save):
    (tmp_path / name).write_bytes(save(table(qpos)))
    np.testing.assert_allclose(read_clip(tmp_path / name, FPS, bundle).qpos, qpos, atol=1e-4)


@pytest.mark.parametrize(
    ("change", "fps", "cause"),
    [
        (table, None, "does not give its rate"),
        (table, 0, "fps must be"),
        (lambda rows: table(rows[:1]), FPS, "at least 2 frames"),
        (lambda rows: table(rows[:, :30]), FPS, "30 numbers.*29 joints"),
        (lambda rows: table(np.tile(rows, (6, 1))), 1, "must be under 600"),
        (lambda rows: table(rows * 2), FPS, "no quaternion"),
        (lambda rows: table(rows * np.nan).replace("nan", "0", 1), FPS, "not finite"),
        (lambda rows: table(rows).replace(",", ";").replace(".", ","), FPS, "decimal points"),
    ],
)
def test_a_bad_table_is_refused_with_the_cause(bundle, qpos, tmp_path, change, fps, cause):
    (tmp_path / "clip.csv").write_text(change(qpos))
    with pytest.raises(ConfigError, match=cause):
        read_clip(tmp_path / "clip.csv", fps, bundle)


def test_an_npz_is_read_in_either_order_of_the_joints_and_never_unpickled(bundle, qpos, tmp_path):
    kinematics = bundle.kinematics
    fields = kinematics.fields(States(qpos, qpos[:, 1:]), ["link_pos", "link_quat"])
    depths = [len(kinematics.chain(link)) for link in range(30)]
    path = tmp_path / "clip.npz"
    for links in (np.arange(30), np.argsort(depths, kind="stable")):
        arrays = {"body_pos_w": fields["link_pos"][:, links], "body_quat_w": fields["link_quat"][:, links]}
        np.savez(path, fps=[FPS], joint_pos=qpos[:, 6 + links[1:]], **arrays)
        np.testing.assert_allclose(read_clip(path, bundle=bundle).qpos, qpos, atol=1e-5)
    for joints, cause in [(qpos[:, :6:-1], "in either order"), (np.array([{}], object), "allow_pickle")]:
        np.savez(path, fps=[FPS], joint_pos=joints, **arrays)
        with pytest.raises(ConfigError, match=cause):
            read_clip(path, bundle=bundle)


def test_the_published_samples_agree_in_both_formats(bundle, shared):
    samples = shared / "motions" / "samples"
    arrays = read_clip(samples / "hands_up.npz", bundle=bundle).qpos
    np.testing.assert_allclose(read_clip(samples / "hands_up.csv", 60, bundle).qpos[: len(arrays)], arrays, atol=1e-3)
    assert read_clip(samples / "wave.csv", 30, bundle).qpos[0, 3] > 0.99  # its w comes first


@pytest.mark.parametrize("offset", [-0.04, 0.05])
def test_soles_are_put_on_the_floor_and_a_jump_stays_a_jump(bundle, qpos, offset):
    times = np.arange(len(qpos)) / FPS
    jump = 0.1 * (np.abs(times - 3) < 0.15)
    lifted = qpos + np.outer(offset + jump, np.arange(36) == 2)
    heights = clearance(bundle.kinematics, Track(bundle.kinematics, times, lifted).at(times))
    np.testing.assert_allclose(heights, jump, atol=0.01)


def test_a_model_that_cannot_follow_a_clip_names_one_that_can(engine):
    with pytest.raises(PromptError, match=r"cannot follow.*g1_learned can"):
        engine.motion(GREETING, FPS)


def test_a_clip_is_played_from_where_the_robot_stands_and_ends_standing(bundle, qpos, dancer):
    far = moved(bundle, qpos, Place(5, 5, 2))
    prompt = MotionPrompt([*BASE, *bundle.robot.joint_names], (np.arange(len(far)) / FPS).tolist(), far.tolist())
    job = dancer.send(prompt.text)
    assert (job.state, 0 < job.values(0)["predicted_error"] < 0.1) == ("running", True)
    dancer.run(9, until=lambda: job.state.final)
    dancer.run(1)
    assert (job.outcome, job.reason) == ("succeeded", "the clip ended")
    assert math.dist(dancer.loop.states.base_pos[0, :2], qpos[-1, :2] - qpos[0, :2]) < 0.3
    assert np.abs(dancer.loop.states.joint_pos - bundle.robot.column("default")).max() < 0.25


def test_a_clip_loops_slowly_until_it_is_stopped(bundle, qpos, dancer):
    prompt = MotionPrompt([*BASE, *bundle.robot.joint_names], [0, 0.2], qpos[[-1, -1]].tolist(), loop=True, speed=0.5)
    assert parse_prompt(prompt.text) == prompt
    job = dancer.send(prompt)
    dancer.run(3)
    assert (job.state, job.reference.track.duration, job.reference.begins > 2) == ("running", 0.4, True)
    dancer.stop()
    assert job.outcome == "cancelled"


def test_a_clip_that_cannot_be_done_is_refused_with_its_second(bundle, qpos, dancer):
    toppled = qpos[[0, 0, 0]].copy()
    toppled[2, 2:7] = [0.1, *Rotation.from_euler("y", 1.57).as_quat()[[3, 0, 1, 2]]]
    job = dancer.send(MotionPrompt([*BASE, *bundle.robot.joint_names], [0, 0.3, 1], toppled))
    assert (job.state, "s of the clip" in job.reason) == ("refused", True), job.reason


def test_an_arm_that_a_clip_puts_through_the_body_keeps_clear_of_it(bundle, qpos, dancer):
    inside = qpos[0].copy()
    inside[7 + bundle.robot.joint_names.index("left_shoulder_roll_joint")] = -0.25
    assert Contacts(dancer.loop.plant, bundle.kinematics)(States(inside[None], inside[None, 1:])).on_itself
    job = dancer.send(MotionPrompt([*BASE, *bundle.robot.joint_names], [0, 2], [inside, inside]))
    dancer.run(5, until=lambda: job.state.final)
    assert job.reason == "the clip ended"


def test_a_stream_of_poses_is_followed_and_a_gap_ends_in_standing(bundle, qpos, dancer):
    jobs = []
    errors = []
    for pose in qpos[70:]:
        jobs.append(dancer.send(MotionPrompt([*BASE, *bundle.robot.joint_names], [0], [pose])))
        dancer.run(1 / FPS)
        errors.append(np.abs(dancer.loop.states.joint_pos[0] - pose[7:]).mean())
    (job,) = filter(None, jobs)
    assert (job.state, np.mean(errors[-20:]) < 0.1) == ("running", True), job.reason
    dancer.run(2.5)
    assert job.reason == "the poses stopped"
    assert np.abs(dancer.loop.states.joint_pos - bundle.robot.column("default")).max() < 0.25


@pytest.mark.parametrize("onset", [1.0, 1.2])
def test_without_the_floor_a_stream_is_taken_back_before_a_bad_move_and_resumes_later(upright, onset):
    bundle = upright.bundle
    session = Session(upright, ClosedLoop(bundle, [0], "cpu"))
    standing = bundle.kinematics.standing(bundle.robot.column("default")).qpos[0]
    toppled = standing.copy()
    toppled[3:7] = Rotation.from_euler("x", 0.9).as_quat()[[3, 0, 1, 2]]
    toppled[7 + bundle.robot.joint_names.index("left_hip_roll_joint")] += 1
    jobs = []
    for share in np.interp(np.arange(0, 5, 1 / FPS) - onset, [0, 0.3, 1.5, 1.8], [0, 1, 1, 0]):
        pose = blend(standing, toppled, np.array([share]))
        jobs.append(session.send(MotionPrompt([*BASE, *bundle.robot.joint_names], [0], pose)))
        session.run(1 / FPS)
    first, second = filter(None, jobs)
    assert (first.outcome, first.reason.startswith("taken back"), second.state) == ("failed", True, "running")
    assert session.rollout().states.tilt(bundle.robot.up_axis).max() < 0.25
    ended = max(time for time, job in session.statuses if job.id == first.id)
    assert jobs.index(second) / FPS - ended == pytest.approx(2, abs=0.1)


def test_a_clip_can_be_scored_as_a_stream(learned):
    result = stream_clips(learned, GREETING.parent, FPS, 0, lambda _: None, device="cpu")
    assert (result["prompts"], result["share_followed"], result["incidents"]) == (1, 1, [])


def test_a_rollout_of_a_clip_can_be_recorded_and_that_played_and_scored(learned, tmp_path):
    (run,) = rollout(learned.bundle, [learned.motion(GREETING, FPS)], device="cpu")
    assert run.time[-1] > 5.5
    save_rollout(tmp_path / "run.mcap", learned.bundle, run, [(0.0, "greeting")])
    result = score_clips(learned, tmp_path, None, 0, lambda _: None, device="cpu")
    assert (result["clips"], result["mean_joint_error_rad"] < 0.08) == ({"run.mcap": "whole"}, True)


def test_a_routine_gives_a_clip_its_rate_and_speed(tmp_path):
    (tmp_path / "routine.yaml").write_text(f"- motion: {GREETING}\n  fps: {FPS}\n  speed: 0.5\n")
    (step,) = read_routine(tmp_path / "routine.yaml")
    assert (step.prompt.speed, step.prompt.times[FPS]) == (0.5, 1.0)
    (tmp_path / "routine.yaml").write_text("- stand\n- reward: crouch\n  fps: 30\n")
    with pytest.raises(ConfigError, match="step 2: fps goes only with"):
        read_routine(tmp_path / "routine.yaml")
