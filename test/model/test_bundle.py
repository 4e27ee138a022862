import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bfm_ros import Bundle, BundleError, ConfigError, TaskEngine, rollout
from bfm_ros.g1.spec import G1
from bfm_ros.model.bundle import file_hash
from bfm_ros.model.manifest import Abilities, Manifest
from bfm_ros.model.migration import migrate, model_id
from bfm_ros.model.networks import Policy
from bfm_ros.model.writer import staged


def test_the_shipped_model_is_small_and_reads_only_joints_and_the_imu(bundle):
    assert sum(path.stat().st_size for path in bundle.path.iterdir()) < 30e6
    assert bundle.buffer_size >= 50_000
    assert not Policy(bundle, "cpu").needs_odometry


def test_a_stored_bundle_of_format_2_keeps_its_id_and_the_shipped_model_has_its_features(bundle, copied):
    """Only its manifest is stored. It opens with the shipped files, which differ in one pose of getting up."""
    stored = json.loads((Path(__file__).with_name("format_2") / "manifest.json").read_text())
    assert model_id(Manifest.model_validate(migrate(stored, copied))) == "8d8f9eb3a819084e"
    assert bundle.manifest.earlier_ids == ("8d8f9eb3a819084e",)
    changed = {name for name, digest in stored["files"].items() if digest != bundle.manifest.files[name]}
    assert changed == {"policy.onnx", "outcome_policy.onnx", "probes.npz"}

    (copied / "manifest.json").write_text(json.dumps(stored | {"files": bundle.manifest.files}))
    old = Bundle(copied)
    assert old.manifest.model_dump() == bundle.manifest.model_dump() | {"earlier_ids": ()}
    assert old.robot.model_dump() == G1.model_dump()


def test_an_older_import_infers_as_published_and_does_not_keep_to_its_feet(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "import")
    content = json.loads((folder / "manifest.json").read_text())
    content["robot"]["guards"] = {"max_tilt": None, "fall_height": None}
    (folder / "manifest.json").write_text(json.dumps(content))
    manifest = Bundle(folder).manifest
    assert not manifest.inference.proposals
    assert not manifest.abilities.keep_to_feet


def test_a_name_finds_a_shipped_model_unless_a_bundles_folder_has_it(bundle, copied, monkeypatch):
    monkeypatch.chdir(copied.parent)
    Path("g1").mkdir()
    assert Bundle("g1").path == Bundle(Path("g1")).path == bundle.path
    with pytest.raises(BundleError, match=r"no folder g2, and the shipped models are g1"):
        Bundle("g2")
    copied.rename("g1")
    assert Bundle("g1").path == Path("g1")
    assert Bundle().path == bundle.path


def test_a_stored_bundle_of_format_1_keeps_its_id_and_runs():
    """It is the first G1 model, with 600 of its states."""
    old = Bundle(Path(__file__).with_name("format_1"))
    assert old.model_id == "4380a8054b54734e"
    assert old.parts == G1.parts
    assert old.manifest.abilities == Abilities(keep_to_feet=True)
    assert not old.floor.any()
    engine = TaskEngine(old, device="cpu")
    for run in rollout(old, [engine.velocity(0.5), engine.utility("gaussian(0.5)")], seconds=3):
        assert not run.fallen.any()
        assert run.quantities["base.vx"][-50:].mean() == pytest.approx(0.5, abs=0.15)


def test_resampling_keeps_each_state_with_its_floor_flag(bundle):
    marked = Bundle(bundle.path)
    marked.floor = marked.buffer.base_pos[:, 2] < 0.7
    fewer = marked.resampled(100, seed=0)
    np.testing.assert_array_equal(fewer.floor, fewer.buffer.base_pos[:, 2] < 0.7)


def test_a_truncated_graph_is_named(copied):
    (copied / "policy.onnx").write_bytes((copied / "policy.onnx").read_bytes()[:1000])
    with pytest.raises(BundleError, match=r"policy\.onnx does not match its hash"):
        Bundle(copied)


def test_a_missing_file_is_named(copied):
    (copied / "buffer.npz").unlink()
    with pytest.raises(BundleError, match=r"buffer\.npz is missing"):
        Bundle(copied)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda m: m.pop("control_rate"), "control_rate: Field required"),
        (lambda m: m["robot"]["joints"][3].pop("kp"), r"robot\.joints\.3\.kp"),
        (lambda m: m.update(format_version=4, unheard_of=1), "format_version 4.*upgrade"),
        (lambda m: m.update(format_version=2, whole_body=None), "format_version 2 needs whole_body"),
        (
            lambda m: m.update(intent={"pitch": 0, "drop": 1, "settling": 2, "rising": 10**6}),
            "index past the memory_size",
        ),
        (lambda m: m["robot"].pop("parts"), r"robot\.parts is missing"),
        (lambda m: m["robot"]["parts"]["waist"].append("waist_joint"), "unknown joint 'waist_joint'"),
        (lambda m: m["robot"]["parts"]["waist"].append("left_knee_joint"), "left_knee_joint twice"),
        (lambda m: m["robot"]["parts"]["head"].update(link="skull"), "lacks: skull"),
        (lambda m: m["robot"]["motors"]["5"].popitem(), "one for each joint"),
        (lambda m: m["inference"].update(reward_method="best"), r"inference\.reward_method"),
        (lambda m: m["stand"].pop(), "stand has"),
        (lambda m: m["files"].pop("policy.onnx"), r"no hash for policy\.onnx"),
        (lambda m: m["graphs"].update(policy="../policy.onnx"), r"graphs\.policy"),
        (lambda m: m["robot"]["joints"].reverse(), "in that order"),
    ],
)
def test_a_bad_manifest_is_refused_by_key(edit_manifest, change, reason):
    with pytest.raises(BundleError, match=reason):
        Bundle(edit_manifest(change))


def test_swapped_graphs_fail_at_load(edit_manifest):
    path = edit_manifest(lambda m: m["graphs"].update(policy="encoder.onnx", encoder="policy.onnx"))
    with pytest.raises(BundleError, match=r"encoder\.onnx"):
        Policy(Bundle(path), "cpu")


def test_a_graph_that_computes_something_else_fails_its_probe(copied, edit_manifest):
    probes = dict(np.load(copied / "probes.npz"))
    probes["policy.targets"][0, 0] += 0.02
    np.savez(copied / "probes.npz", **probes)
    edit_manifest(lambda m: m["files"].update({"probes.npz": file_hash(copied / "probes.npz")}))
    with pytest.raises(BundleError, match=r"policy\.onnx fails its probe check.*targets"):
        Policy(Bundle(copied), "cpu")


def test_the_model_id_follows_the_content_and_not_the_formatting(bundle, edit_manifest):
    assert Bundle(edit_manifest(lambda _: None)).model_id == bundle.model_id
    assert Bundle(edit_manifest(lambda m: m["robot"]["joints"][0].update(kp=1))).model_id != bundle.model_id


def test_an_interrupted_write_leaves_the_old_bundle_alone(bundle, copied):
    def write():
        with staged(copied) as folder:
            (folder / "policy.onnx").write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write()
    assert Bundle(copied).model_id == bundle.model_id
    assert list(copied.parent.iterdir()) == [copied]


def test_a_new_bundle_keeps_the_files_that_it_does_not_replace(copied):
    (copied / "backup").mkdir()
    (copied / "gone").symlink_to("nowhere")
    for name in ("notes.txt", "backup/policy.onnx"):
        (copied / name).write_text("mine")
    with staged(copied) as folder:
        (folder / "policy.onnx").write_text("new")
    kept = [(copied / name).read_text() for name in ("notes.txt", "backup/policy.onnx", "policy.onnx")]
    assert kept == ["mine", "mine", "new"]
    assert (copied / "gone").is_symlink()


def test_a_new_bundle_replaces_no_file_of_the_users(copied):
    (copied / "suite.json").write_text("mine")
    with pytest.raises(ConfigError, match=r"would replace .*suite\.json"), staged(copied) as folder:
        (folder / "suite.json").write_text("new")
    assert (copied / "suite.json").read_text() == "mine"


@pytest.mark.parametrize("name", ["thesis.txt", "manifest.json"])
def test_a_folder_of_other_things_is_not_replaced(tmp_path, name):
    (tmp_path / name).write_text('{"years": "of work"}')
    with pytest.raises(ConfigError, match="not a model bundle"), staged(tmp_path):
        pass


def test_a_graph_is_loaded_once_for_each_device(bundle):
    assert bundle.graph("policy", "cpu") is bundle.graph("policy", "cpu")
    assert bundle.graph("policy", "cpu") is not bundle.graph("policy", "auto")


def test_the_library_needs_neither_ros_nor_torch_nor_the_viewer():
    code = "from bfm_ros import *; import sys; print(sorted({'rclpy', 'torch', 'websockets'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
