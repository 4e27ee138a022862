"""What is kept, when it is written, and how much disk it takes."""

import os
import shutil
from datetime import datetime
from types import SimpleNamespace

import numpy as np
import pytest
from mcap.reader import make_reader

from bfm_ros import ConfigError
from bfm_ros.recording import history, topics
from bfm_ros.recording.history import History, arrival_times
from bfm_ros.recording.recorder import AFTERMATH, FlightRecorder
from bfm_ros.recording.topics import Message


def message(topic, seconds, data=b"data"):
    return Message(topic, round(seconds * 1e9), data)


@pytest.fixture
def recorder(tmp_path):
    recorder = FlightRecorder(tmp_path / "runs", seconds=30, max_bytes=45_000, namespace="/lab/left")
    recorder.add(message(topics.JOINT_STATES, 0, np.random.default_rng(0).bytes(8000)), now=0)
    return recorder


@pytest.mark.parametrize("seed", range(10))
def test_the_history_is_the_last_seconds_and_what_a_late_subscriber_would_be_told(seed):
    rng = np.random.default_rng(seed)
    kinds = [topics.JOINT_STATES, topics.IMU, topics.MODE, topics.TASK_STATUS]
    times = np.sort(rng.uniform(0, 100, 400))
    sent = [message(kinds[rng.integers(4)], time, rng.bytes(4)) for time in times]
    kept = History(seconds=30)
    for each, time in zip(sent, times, strict=True):
        kept.add(each, time)

    first_recent = np.searchsorted(times, times[-1] - 30)
    for topic in kinds:
        old = [each.data for each in sent[:first_recent] if each.topic == topic]
        recent = [each.data for each in sent[first_recent:] if each.topic == topic]
        expected = old[len(old) - topic.latched :] + recent
        assert [each.data for each in kept.messages() if each.topic == topic] == expected
    stamps = [each.time for each in kept.messages()]
    assert stamps == sorted(stamps)
    assert stamps[0] == sent[first_recent].time


def test_a_flood_takes_bounded_memory_and_keeps_the_newest(monkeypatch):
    monkeypatch.setattr(history, "MAX_BYTES", 100_000)
    kept = History(seconds=30)
    for index in range(1000):
        kept.add(message(topics.IMU, index, bytes(1000)), now=0)
    assert 50_000 < sum(len(each.data) for each in kept.messages()) <= 100_000
    assert kept.messages()[-1].time == 999 * 10**9


def test_a_fault_is_due_once_after_its_aftermath_however_many_report_it(recorder):
    recorder.on_mode("active", now=0)
    recorder.on_driver(failed=True, now=10)
    recorder.on_mode("fault", now=10.5)
    assert not recorder.take_fault(10 + AFTERMATH - 0.1)
    assert recorder.take_fault(10 + AFTERMATH)
    recorder.on_driver(failed=True, now=13)
    recorder.on_mode("fault", now=13)
    assert not recorder.take_fault(100)

    recorder.on_mode("damping", now=101)
    recorder.on_mode("fault", now=102)
    assert recorder.take_fault(200)


@pytest.mark.parametrize(("mode", "due"), [("active", True), ("rising", True), ("damping", False), ("fault", False)])
def test_a_drivers_error_is_a_fault_only_on_an_armed_robot(recorder, mode, due):
    recorder.on_mode(mode, now=0)
    recorder.on_driver(failed=True, now=1)
    assert recorder.take_fault(100) == due


def test_the_oldest_files_go_and_those_of_others_stay(recorder):
    first = recorder.save("fault")
    renames = [("-fault", "-KEEP-fault"), ("-lab", "-KEEP-lab"), ("-left", "-right"), ("-lab-left", ""), (".mcap", "")]
    others = {shutil.copy(first, first.with_name(first.name.replace(*change))) for change in renames}
    saved = [recorder.save("fault") for _ in range(6)]
    assert saved[0].name.endswith("-lab-left-fault.mcap")
    fitting = 45_000 // saved[-1].stat().st_size
    assert 1 < fitting < 6
    assert set(recorder.folder.iterdir()) == {*saved[-fitting:], *others}
    with saved[-1].open("rb") as file:
        names = [channel.topic for _, channel, _ in make_reader(file).iter_messages()]
    assert names == ["/bfm_recording/lab/left/joint_states"]


def test_a_clock_that_is_behind_and_stands_still_loses_only_the_oldest(recorder, monkeypatch):
    future = recorder.save("fault").rename(recorder.folder / "20990101-000000.000-lab-left-fault.mcap")
    os.utime(future, (4e9, 4e9))
    monkeypatch.setattr("bfm_ros.recording.recorder.datetime", SimpleNamespace(now=lambda: datetime(1970, 1, 2)))
    fitting = 45_000 // future.stat().st_size
    saved = {recorder.save("fault") for _ in range(fitting)}
    assert (set(recorder.folder.iterdir()), len(saved)) == (saved, fitting)


def test_requests_never_push_out_the_latest_fault(recorder):
    older, latest = recorder.save("fault"), recorder.save("fault")
    for _ in range(6):
        recorder.save("request")
    assert (older.exists(), latest.exists()) == (False, True)


def test_a_full_disk_is_known_beforehand_and_costs_no_older_file(recorder, monkeypatch, full_disk):
    older = recorder.save("fault")
    with full_disk(), pytest.raises(ConfigError, match=r"cannot write a recording in \S+: File too large; free"):
        recorder.save("fault")
    assert [*recorder.folder.iterdir()] == [older]

    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2e6))
    assert recorder.folder_problem() == ""
    recorder.add(message(topics.IMU, 0, bytes(3_000_000)), now=0)
    assert "has 2.0 MB free, and a recording may need 3.0" in recorder.folder_problem()


def test_playing_a_file_publishes_on_no_topic_that_a_robot_uses(tmp_path):
    recorder = FlightRecorder(tmp_path, seconds=30, max_bytes=1e6)
    for topic in topics.RECORDED:
        recorder.add(message(topic, 0), now=0)
    with recorder.save("request").open("rb") as file:
        played = {channel.topic for channel in make_reader(file).get_summary().channels.values()}
    assert played == {f"/bfm_recording/{topic.name.lstrip('/')}" for topic in topics.RECORDED}


@pytest.mark.parametrize(
    ("received", "senders_clock", "expected"),
    [
        ([1021, 1043, 1085], 500, [1021, 1043, 1085]),  # Fast DDS
        ([0, 0, 0], 0, [1020, 1040, 1080]),  # Cyclone on Humble
        ([1101, 1102, 1103], 0, [1020, 1040, 1080]),  # Cyclone from Jazzy on
        ([1101, 1102, 1103], 500, [1040, 1060, 1100]),
        ([1101, 1102, 1103], -500, [1000, 1020, 1060]),
    ],
)
def test_messages_keep_their_spacing_on_any_middleware(received, senders_clock, expected):
    infos = [
        {"source_timestamp": sent + senders_clock, "received_timestamp": stamp}
        for sent, stamp in zip([1020, 1040, 1080], received, strict=True)
    ]
    assert arrival_times(infos, previous_take=1000, take=1100) == expected


def test_the_newest_file_stays_even_if_it_is_too_large(tmp_path):
    recorder = FlightRecorder(tmp_path, seconds=30, max_bytes=1)
    recorder.add(message(topics.IMU, 0), now=0)
    assert [recorder.save("request")] == [*tmp_path.iterdir()]


def test_a_folder_that_cannot_be_written_is_known_beforehand_and_loses_no_history(recorder):
    recorder.folder.touch()
    assert "record_folder" in recorder.folder_problem()
    with pytest.raises(ConfigError, match="cannot write a recording in"):
        recorder.save("fault")
    recorder.folder.unlink()
    assert recorder.folder_problem() == ""
    assert recorder.save("request").stat().st_size > 8000
