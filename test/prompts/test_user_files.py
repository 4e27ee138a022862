"""Motion, task and label files, as people and their tools write them."""

import difflib
import json

import numpy as np
import pytest

from bfm_ros import BfmError, ConfigError, PromptError, TaskEngine, rollout
from bfm_ros.prompts import library, motion_file
from bfm_ros.prompts.kinds import LabelsPrompt, labels
from bfm_ros.prompts.motion_file import MAX_WAYPOINTS, read_motion

ECHOED = """\
header:
  stamp:
    sec: 0
    nanosec: 0
  frame_id: ''
joint_names:
- a
- b
points:
- positions:
  - 0.25
  - -1.0e-05
  velocities: []
  accelerations: []
  effort: []
  time_from_start:
    sec: 1
    nanosec: 50000000
---
"""


@pytest.fixture
def motion(tmp_path):
    def read(text, name="motion.yaml"):
        (tmp_path / name).write_text(text)
        return read_motion(tmp_path / name)

    return read


@pytest.mark.parametrize(
    "text",
    [
        ECHOED,
        ECHOED.replace(" sec:", " secs:").replace("nanosec: 5", "nsecs:  5"),
        ECHOED.replace("nanosec: 5", "nanosec: 05"),
        ECHOED.replace("velocities: []", "velocities: [0, '...']"),
        "{joint_names: [a, b], points: [{positions: [.25, -1e-5], time_from_start: 1.05}]}",
    ],
    ids=["ROS 2", "ROS 1", "a leading zero", "unused and cut", "by hand"],
)
def test_each_spelling_of_a_motion_gives_the_same_waypoints(motion, text):
    assert motion(text) == (["a", "b"], [1.05], [[0.25, -1e-5]])


@pytest.mark.parametrize(
    ("text", "name", "cause"),
    [
        (ECHOED.replace("---", "- '...'"), "a.yaml", "points: `ros2 topic echo` cut .* --full-length"),
        (ECHOED.replace("-1.0e-05", "'...'"), "a.yaml", "points.0.positions: `ros2 topic echo` cut"),
        (ECHOED.replace("- b", "- '...'"), "a.yaml", "joint_names: `ros2 topic echo` cut"),
        (ECHOED.replace("nanosec: 5", "millis: 5"), "a.yaml", "points.0.time_from_start.millis: unknown key$"),
        (ECHOED.replace("0.25", "0,25"), "a.yaml", "points.0.positions.0: .* not '0,25'"),
        ("{joint_names: [a], points: [[1, 0.5]]}", "a.yaml", "points.0: expected keys with values$"),
        ("cos\nsystem\n", "clip.pkl", "a .pkl file cannot be played; .*JointTrajectory in YAML"),
        ("0,0,0.8,0,0,0,1\n" * 3, "clip.txt", "JointTrajectory in YAML, with `joint_names` and `points`"),
        ("", "a.yaml", "JointTrajectory in YAML"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_motion_file_is_refused_in_its_writers_terms(motion, text, name, cause):
    with pytest.raises(ConfigError, match=cause):
        motion(text, name)


def test_too_many_waypoints_are_refused_before_the_file_is_parsed(motion):
    not_yaml = "]\n" + "- {positions: [0], time_from_start: 1}\n" * (MAX_WAYPOINTS + 1)
    with pytest.raises(PromptError, match="30,001 waypoints"):
        motion(not_yaml)


@pytest.mark.parametrize(
    ("read", "limit"),
    [
        (read_motion, motion_file.MAX_FILE_BYTES),
        (library.read_tasks, library.MAX_FILE_BYTES),
        (LabelsPrompt.load, labels.MAX_FILE_BYTES),
    ],
)
def test_each_kind_of_file_has_a_limit(tmp_path, read, limit):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(limit + 1)
    with pytest.raises(ConfigError, match=f"larger than {limit:,} bytes"):
        read(tmp_path / "large")


def test_labels_must_be_real_numbers_and_all_there(tmp_path):
    np.save(tmp_path / "flags.npy", np.array([[True], [False]]))
    assert LabelsPrompt.load(tmp_path / "flags.npy").labels.tolist() == [1, 0]
    np.save(tmp_path / "complex.npy", np.array([1j, 2]))
    with (tmp_path / "cut.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (10**15,)})
    for name in ("complex.npy", "cut.npy"):
        with pytest.raises(BfmError, match="npy array of numbers"):
            LabelsPrompt.load(tmp_path / name)


def test_too_many_tasks_are_refused(tmp_path):
    (tmp_path / "tasks.yaml").write_text("".join(f"t{n}: walk\n" for n in range(library.MAX_TASKS + 1)))
    with pytest.raises(ConfigError, match="2,001 tasks, and the limit is 2,000"):
        library.read_tasks(tmp_path / "tasks.yaml")


def test_the_most_tasks_load_with_no_search_among_their_names(bundle, tmp_path, monkeypatch):
    monkeypatch.delattr(difflib, "get_close_matches")  # once for each task, it made the time quadratic
    lines = (f"r{n}: walk(vx={n / 2000})\nu{n}: vx * (power < {n})\n" for n in range(library.MAX_TASKS // 2))
    (tmp_path / "tasks.yaml").write_text("".join(lines))
    rewards, utilities = library.load_languages(bundle, tmp_path / "tasks.yaml")
    assert ("r999" in rewards.tasks, "u999" in rewards.tasks, "u999" in utilities.tasks) == (True, False, True)


def test_a_users_own_stand_is_used(bundle, tmp_path):
    (tmp_path / "tasks.yaml").write_text("stand: crouch(height=0.62)")
    engine = TaskEngine(bundle, device="cpu", tasks_file=tmp_path / "tasks.yaml")
    (run,) = rollout(bundle, [engine.reward("stand")], seconds=2.5)
    assert run.states.base_pos[-1, 2] == pytest.approx(0.62, abs=0.03)


def test_inspect_has_the_users_tasks_and_the_servo_targets(bfm, bundle, tmp_path):
    (tmp_path / "tasks.yaml").write_text("sneak: walk * crouch\nthrifty: vx * (power < 100)")
    info = json.loads(
        bfm("inspect", "--tasks-file", tmp_path / "tasks.yaml", "--json", "--states", tmp_path / "states")
    )
    assert info["tasks"].keys() == {*bundle.manifest.tasks, "sneak"}
    assert info["gdsf"]["utilities"]["thrifty"]["reward"] == "vx * (power < 100)"
    assert np.load(tmp_path / "states")["ctrl"].shape == bundle.buffer.joint_pos.shape
    assert "absent.yaml" in bfm("inspect", "--tasks-file", tmp_path / "absent.yaml", "--json", status=2)


def test_a_saved_task_on_a_full_disk_leaves_the_older_one(bfm, tmp_path, full_disk):
    path = tmp_path / "task.json"
    bfm("infer", "stand", "--save", path)
    older = path.read_bytes()
    with full_disk():
        assert f"cannot write {path}" in bfm("infer", "stand()", "--save", path, status=2)
    assert (path.read_bytes(), [*tmp_path.iterdir()]) == (older, [path])
