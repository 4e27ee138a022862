"""Recordings and bags, back to what the robot did."""

import ctypes.util
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from rosbags.rosbag2 import CompressionFormat, CompressionMode, Reader, StoragePlugin, Writer

from bfm_ros import rollout
from bfm_ros.recording import topics
from bfm_ros.recording.bag import PREFIX, message_types
from bfm_ros.recording.flight import read_flight
from bfm_ros.recording.simulated import save_rollout
from bfm_ros.recording.summary import summarise

PROMPT = r"walk(vx=0.5)  # costs $\5 [or $6]"  # which neither Rich nor Matplotlib may take for markup
EPOCH = 1_800_000_000 * 10**9  # ns


@pytest.fixture(scope="module")
def run(bundle, engine):
    return rollout(bundle, [engine.reward(PROMPT)], seconds=2)[0]


@pytest.fixture(scope="module")
def recording(bundle, run, tmp_path_factory):
    path = tmp_path_factory.mktemp("recording") / "walk.mcap"
    save_rollout(path, bundle, run, [(0.0, PROMPT)])
    return path


def rewrite(recording, bag, change, storage=StoragePlugin.SQLITE3, compression=CompressionMode.NONE):
    """A bag's folder, with the (topic, message) pairs that `change` makes of each topic, time in s and message."""
    types = message_types()
    connections = {}
    writer = Writer(bag, version=8, storage_plugin=storage)
    writer.set_compression(compression, CompressionFormat.ZSTD)
    with Reader(recording) as reader, writer:
        for connection, time, data in reader.messages():
            decoded = types.deserialize_cdr(data, connection.msgtype)
            for topic, message in change(connection.topic.removeprefix(PREFIX), time / 1e9, decoded):
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=types)
                writer.write(connections[topic], EPOCH + time, types.serialize_cdr(message, message.__msgtype__))
    return bag


def status(level, text, name="", **values):
    types = message_types().types
    pairs = [types["diagnostic_msgs/msg/KeyValue"](key, value) for key, value in values.items()]
    return types[topics.STATUS.type](level=level, name=name, message=text, hardware_id="", values=pairs)


def test_a_saved_rollout_reads_back_exactly(bundle, run, recording):
    flight = read_flight(recording, bundle)
    states = flight.states(run.time + 1e-6)
    np.testing.assert_allclose(states.qpos, run.states.qpos, atol=1e-6)
    np.testing.assert_allclose(states.qvel, run.states.qvel, atol=1e-6)
    np.testing.assert_array_equal(flight.commands.values, run.states.ctrl)
    assert flight.model_id == bundle.model_id


def test_the_mcap_projects_own_reader_decodes_it_from_the_schemas_inside(bundle, run, recording):
    with recording.open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        assert reader.get_header().profile == "ros2"
        decoded = reader.iter_decoded_messages()
        last = {channel.topic.removeprefix(PREFIX): content for _, channel, _, content in decoded}
    assert last["/joint_states"].name == bundle.robot.joint_names
    np.testing.assert_array_equal(last["/joint_states"].position, run.states.joint_pos[-1])
    assert last["/odom"].pose.pose.position.x == run.states.base_pos[-1, 0]
    assert last["/imu/data"].orientation.w == run.states.base_quat[-1, 0]
    assert last["/bfm/mode"].data == "active"


def test_the_summary_has_the_runs_own_figures(bundle, run, recording, bfm):
    summary = json.loads(bfm("replay", recording, "--json"))
    speeds = np.abs(run.states.joint_vel)
    row, joint = np.unravel_index(speeds.argmax(), speeds.shape)
    fastest = {"value": speeds.max(), "time": pytest.approx(run.time[row]), "of": bundle.robot.joint_names[joint]}
    assert summary["peaks"]["joint_speed"] == fastest
    assert summary["peaks"]["tilt"]["value"] == pytest.approx(run.states.tilt(bundle.robot.up_axis).max())
    travel = run.states.base_pos[-1, :2] - run.states.base_pos[0, :2]
    assert summary["distance"] == pytest.approx(np.linalg.norm(travel))
    assert summary["topics"]["joint_states"]["rate"] == pytest.approx(50)
    assert summary["at_end"] == f"active: {' '.join(PROMPT.split())}"

    part = json.loads(bfm("replay", recording, "--start", 1.01, "--end", 1.51, "--json"))
    assert (part["topics"]["joint_states"]["messages"], part["events"]) == (25, [])
    assert part["at_end"] == summary["at_end"]
    assert "[or $6]" in bfm("replay", recording)


@pytest.mark.parametrize("storage", StoragePlugin)
def test_a_bag_of_a_real_g1_has_no_odometry_and_other_joints_too(bundle, run, recording, tmp_path, storage):
    def as_on_a_g1(topic, time, message):
        if topic == "/joint_states":
            yield topic, replace(message, name=["thumb"], position=np.ones(1), velocity=np.zeros(0))
            order = np.arange(29)[::-1]
            message = replace(
                message, name=message.name[::-1], position=message.position[order], velocity=message.velocity[order]
            )
        if topic != "/odom":
            yield topic, message

    flight = read_flight(rewrite(recording, tmp_path / "bag", as_on_a_g1, storage), bundle)
    states = flight.states(run.time + 1e-6)
    np.testing.assert_allclose(states.qpos[:, 3:], run.states.qpos[:, 3:], atol=1e-6)
    np.testing.assert_allclose(states.base_pos[:, 2], run.states.base_pos[:, 2], atol=0.02)  # soft contacts sink
    assert summarise(flight)["distance"] is None
    assert summarise(flight)["topics"]["joint_states"]["messages"] == len(run.time)


def test_a_stored_recording_whose_topics_have_no_prefix_opens(bfm):
    summary = json.loads(bfm("replay", Path(__file__).with_name("bare_topics.mcap"), "--json"))
    assert (summary["model_id"], summary["at_end"]) == ("8d8f9eb3a819084e", "active: walk(vx=0.5)")
    assert [timing["messages"] for timing in summary["topics"].values()] == [20] * 4
    assert summary["distance"] == pytest.approx(0.0731037)
    assert summary["peaks"]["tracking_error"]["value"] == pytest.approx(0.360231)


def test_joints_in_separate_messages_are_joined_and_a_part_that_stops_is_a_gap(bundle, run, recording, tmp_path, bfm):
    def split(arms_stop):
        def change(topic, time, message):
            if topic != "/joint_states":
                return [(topic, message)]
            parts = [slice(0, 15), slice(15, 29)] if time < arms_stop else [slice(0, 15)]
            fields = ("name", "position", "velocity")
            return [(topic, replace(message, **{key: getattr(message, key)[part] for key in fields})) for part in parts]

        return rewrite(recording, tmp_path / str(arms_stop), change)

    flight = read_flight(split(arms_stop=1.51), bundle)
    joint_pos = flight.states(run.time + 1e-6).joint_pos
    np.testing.assert_allclose(joint_pos[:75], run.states.joint_pos[:75], atol=1e-6)
    np.testing.assert_allclose(joint_pos[:, :15], run.states.joint_pos[:, :15], atol=1e-6)
    timing = summarise(flight)["topics"]["joint_states"]
    assert (timing["rate"], timing["gap_start"], timing["longest_gap"]) == pytest.approx((50, 1.5, 0.5))
    assert "lack left_shoulder_pitch_joint, " in bfm("replay", split(arms_stop=0), status=2)


@pytest.mark.parametrize(
    ("storage", "compression"),
    [(StoragePlugin.MCAP, CompressionMode.FILE), (StoragePlugin.SQLITE3, CompressionMode.MESSAGE)],
)
def test_a_bag_whose_metadata_has_other_qos_is_read_whole(bundle, recording, tmp_path, storage, compression):
    bag = rewrite(recording, tmp_path / "bag", lambda topic, _, message: [(topic, message)], storage, compression)
    forever = {"sec": 0, "nsec": 0}
    qos = {"history": 1, "depth": 7, "reliability": 2, "durability": 2, "liveliness": 1}
    qos |= dict.fromkeys(["deadline", "lifespan", "liveliness_lease_duration"], forever)
    metadata = yaml.safe_load((bag / "metadata.yaml").read_text())
    for topic in metadata["rosbag2_bagfile_information"]["topics_with_message_count"]:
        topic["topic_metadata"]["offered_qos_profiles"] = json.dumps([qos | {"avoid_ros_namespace_conventions": False}])
    (bag / "metadata.yaml").write_text(yaml.safe_dump(metadata))
    assert summarise(read_flight(bag, bundle)) == summarise(read_flight(recording, bundle))


def test_a_long_bag_is_read_a_part_at_a_time(recording, bfm, monkeypatch):
    monkeypatch.setattr("bfm_ros.recording.flight.MAX_MESSAGES", 250)
    assert "the limit is 250; choose up to 1 s of it" in bfm("replay", recording, status=2)
    assert json.loads(bfm("replay", recording, "--start", 1.01, "--json"))["topics"]["odom"]["messages"] == 50


def test_the_cause_of_a_fault_shows_in_the_summary_and_does_not_break_the_plot(recording, tmp_path, bfm):
    pytest.importorskip("matplotlib", reason="plots need the pictures extra")
    types = message_types().types

    def failing(topic, time, message):
        if topic == "/joint_states" and 0.99 < time < 1.05:
            message = replace(message, position=np.full(29, np.nan))
        if topic == "/imu/data" and time > 0.49:
            message = replace(message, orientation=types["geometry_msgs/msg/Quaternion"](0.0, 0.0, 0.0, 0.0))
        if topic == "/joint_commands" and time > 1.59:  # the same statuses again and again
            message = replace(message, position=np.zeros(0))
            nodes = [status(2, "the IMU is stale", "/policy_node"), status(2, "not ours", "/other/policy_node")]
            yield "/diagnostics", types[topics.DIAGNOSTICS.type](message.header, nodes)
            yield "/bfm/mode", types[topics.MODE.type]("fault")
            yield "/bfm/task_status", status(2, "a fault", id="1", prompt="walk", state="done", outcome="failed")
        if not (topic == "/imu/data" and time > 0.51):
            yield topic, message

    bag = rewrite(recording, tmp_path / "bag", failing)
    summary = json.loads(bfm("replay", bag, "--json", "--plot", tmp_path / "plot.png"), parse_constant=pytest.fail)
    assert summary["at_end"] == "fault: the IMU is stale"
    assert [(event["source"], event["state"], event["text"]) for event in summary["events"][2:]] == [
        ("policy_node", "ERROR", "the IMU is stale"),
        ("mode", "fault", ""),
        ("task 1", "done", "walk (failed: a fault)"),
    ]
    assert [summary["topics"][name]["bad_messages"] for name in ("joint_states", "imu/data", "commands")] == [3, 1, 0]
    imu = summary["topics"]["imu/data"]
    assert (imu["gap_start"], imu["longest_gap"]) == pytest.approx((0.5, 1.5))
    assert (tmp_path / "plot.png").stat().st_size > 20_000


def test_a_bag_of_two_robots_needs_a_choice(recording, tmp_path, bfm):
    def twice(topic, time, message):
        yield f"/left{topic}", message
        if time < 1.01:
            yield f"/lab/right{topic}", message

    bag = rewrite(recording, tmp_path / "bag", twice)
    assert "/lab/right, /left. Choose one with --namespace" in bfm("replay", bag, status=2)
    assert "--namespace" in bfm("replay", bag, "--namespace", "middle", status=2)
    assert json.loads(bfm("replay", bag, "--namespace", "lab/right/", "--json"))["end"] == pytest.approx(1)


def test_what_cannot_be_replayed_is_refused_with_the_cause(recording, tmp_path, bfm):
    def other_robot(topic, time, message):
        info = json.dumps({"name": "motivo", "joints": ["L_Hip_x"]})
        yield topic, replace(message, data=info) if topic == "/bfm/model_info" else message

    def no_joints(topic, time, message):
        return [(topic, message)] if topic == "/odom" else []

    (tmp_path / "cut.mcap").write_bytes(recording.read_bytes()[:-1000])
    (tmp_path / "notes.txt").write_text("hello")
    for arguments, reason in [
        ([tmp_path / "absent.mcap"], "does not exist"),
        ([tmp_path / "cut.mcap"], "mcap recover"),
        ([tmp_path / "notes.txt"], "as an .mcap file or a ROS 2 bag"),
        ([tmp_path], "as an .mcap file or a ROS 2 bag"),
        ([rewrite(recording, tmp_path / "other", other_robot)], "the model 'motivo'; give that with --model"),
        ([rewrite(recording, tmp_path / "odom", no_joints)], "has no joint_states; it has /odom"),
        ([recording, "--start", 5], "runs from 0 to 2.00 s"),
    ]:
        assert reason in bfm("replay", *arguments, status=2)


def test_a_rollouts_fall_is_a_fault_at_its_time(bundle, run, tmp_path):
    save_rollout(tmp_path / "fall.mcap", bundle, replace(run, fallen=run.time > 1.49), [(0.0, "walk"), (1.0, "turn")])
    events = read_flight(tmp_path / "fall.mcap", bundle).events
    assert [(event.time, event.source, event.state) for event in events] == [
        (0.0, "mode", "active"),
        (0.0, "task 1", "running"),
        (1.0, "task 1", "superseded"),
        (1.0, "task 2", "running"),
        (1.5, "policy_node", "ERROR"),
        (1.5, "mode", "fault"),
    ]


def test_a_rollout_from_the_command_line_replays_as_a_video_of_any_model(bundle, tmp_path, bfm):
    image = pytest.importorskip("PIL.Image", reason="videos need the pictures extra")
    if not ctypes.util.find_library("OSMesa"):
        pytest.skip("videos need OSMesa")
    assert "ends in .mcap" in bfm("rollout", "walk", "--record", tmp_path / "walk.bag", status=2)
    bfm("rollout", "walk", "--seconds", 2, "--record", tmp_path / "walk.mcap")
    # In a process of its own, because MuJoCo chooses its renderer when it is imported.
    command = [sys.executable, "-m", "bfm_ros.cli.main", "replay", "walk.mcap", "--start=1.6", "--video=walk.gif"]
    ball = '<worldbody><geom size="0.2" pos="0.6 0 0.6" rgba="0 1 0 1"/>'
    (tmp_path / "ball.xml").write_text(bundle.mjcf.read_text().replace("<worldbody>", ball))
    assert "active: walk" in subprocess.check_output([*command, "--mjcf=ball.xml"], cwd=tmp_path, text=True)
    video = image.open(tmp_path / "walk.gif")
    assert video.n_frames >= 4
    red, green, _ = np.array(video.convert("RGB"), float).T
    assert (green > red + 100).mean() > 0.01
