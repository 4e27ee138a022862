"""Damaged checkpoints and wrong modules."""

import json
import os
import subprocess
import sys

import pytest
import torch
from checkpoints import write_bfm_zero, write_character, write_hdf5, write_metamotivo
from safetensors.numpy import load_file, save_file

from bfm_ros import BfmError, Bundle, BundleError
from bfm_ros.importers import export_bundle
from bfm_ros.importers.bfm_zero import import_bfm_zero
from bfm_ros.importers.metamotivo import BUFFER, import_metamotivo

pytestmark = pytest.mark.filterwarnings("ignore:.*not the robot of this buffer")


def tensors(change):
    def edit(folder):
        change(content := load_file(folder / "model.safetensors"))
        save_file(content, folder / "model.safetensors")

    return edit


def config(change):
    def edit(folder):
        change(content := json.loads((folder / "config.json").read_text()))
        (folder / "config.json").write_text(json.dumps(content))

    return edit


def truncate(name):
    return lambda folder: os.truncate(folder / name, (folder / name).stat().st_size - 20)


@pytest.fixture
def source(tmp_path):
    write_character(tmp_path / "robot.xml")
    return write_metamotivo(tmp_path / "source", rows=30, z_dim=5, hidden_dim=8)


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (tensors(lambda t: t.pop("_actor.policy.2.bias")), r"lacks the tensor _actor\.policy\.2\.bias"),
        (tensors(lambda t: t.pop("_obs_normalizer.running_var")), "running_var"),
        (tensors(lambda t: t["_actor.embed_s.0.weight"].fill(float("nan"))), r"embed_s\.0\.weight has values"),
        (config(lambda c: c["archi"].update(z_dim=6)), r"net\.3\.weight has the shape \(5, 256\)"),
        (config(lambda c: c["archi"]["actor"].update(model="transformer")), r"archi\.actor\.model.*transformer"),
        (config(lambda c: c["archi"]["actor"].update(hidden_layers=1)), r"_actor\.policy\.2\.weight has the shape"),
        (tensors(lambda t: t.update({"_actor.gate": t["_actor.policy.0.bias"].copy()})), r"_actor\.gate, for which"),
        (config(lambda c: c.update(obs_dim=24)), "obs_dim"),
        (truncate("model.safetensors"), r"model\.safetensors, which is missing, truncated"),
        (truncate("config.json"), r"config\.json"),
        (truncate(BUFFER), r"500000\.hdf5, which is missing, truncated"),
        (lambda folder: write_hdf5(folder / BUFFER, {"qpos": [0]}), "lacks the dataset next_qpos"),
        (lambda folder: (folder.parent / "robot.xml").write_bytes(Bundle().mjcf.read_bytes()), "differ at Pelvis"),
    ],
)
def test_a_damaged_checkpoint_is_refused_by_name_and_leaves_nothing(source, tmp_path, damage, reason):
    damage(source)
    with pytest.raises(BfmError, match=reason):
        import_metamotivo(str(source), tmp_path / "out", 100, tmp_path / "robot.xml")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["robot.xml", "source"]


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (config(lambda c: c["archi"]["actor"].update(name="ActorFilterArchi")), "ActorFilterArchi"),
        (config(lambda c: c.update(name="TDJEPAModel")), "TDJEPAModel"),
        (config(lambda c: c["archi"]["b"]["input_filter"].update(key="pixels")), "pixels"),
        (lambda folder: (folder / "model.safetensors").rename(folder / "model.pkl"), r"has no model\.safetensors"),
    ],
)
def test_an_unknown_bfm_zero_is_refused_by_name(tmp_path, damage, reason):
    damage(write_bfm_zero(tmp_path / "source", hidden_dim=8) / "model/checkpoint/model")
    with pytest.raises(BfmError, match=reason):
        import_bfm_zero(str(tmp_path / "source"), tmp_path / "out", 100)


def test_the_command_takes_a_hub_id_and_an_installed_robot_and_shows_the_licence(source, tmp_path):
    model, assets = tmp_path / "hub/models--someone--tiny", tmp_path / "site/humenv/assets"
    for folder in (model / "refs", model / "snapshots", assets):
        folder.mkdir(parents=True)
    (model / "refs/main").write_text("0" * 40)
    source.rename(model / "snapshots" / ("0" * 40))
    (tmp_path / "robot.xml").rename(assets / "robot.xml")
    (assets.parent / "__init__.py").write_text("raise ImportError('it must not be imported')")
    settings = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub"), "PYTHONPATH": str(tmp_path / "site")}
    command = [sys.executable, "-m", "bfm_ros.cli.main", "import", "metamotivo", "someone/tiny", tmp_path / "out"]
    assert "non-commercial" in subprocess.check_output(command, env=os.environ | settings, text=True)
    assert Bundle(tmp_path / "out").buffer_size == 30


class Features(torch.nn.Module):
    def forward(self, joint_pos):
        return joint_pos + 1


class Echo(torch.nn.Module):
    def forward(self, z):
        return z + 0


class Unnamed(torch.nn.Module):
    def forward(self, obs, z):
        return z


class Short(torch.nn.Module):
    def forward(self, z):
        return z[:, :3]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"actor": Unnamed()}, "takes 'obs'.*joint_pos"),
        ({"actor": Short()}, r"must return .*\(3, 29\).*but returns \[\(3, 3\)\]"),
        ({"actor": Features()}, "argument named z"),
        ({"control_rate": 0}, "control_rate"),
        ({"tasks": {"fly": "wings.z"}}, "fly.*wings"),
    ],
)
def test_a_wrong_module_is_refused_and_the_older_bundle_stays(bundle, copied, change, reason):
    robot = {"robot": bundle.robot, "mjcf": bundle.mjcf, "buffer": bundle.buffer[:9], "control_rate": 50}
    with pytest.raises(BundleError, match=reason):
        export_bundle(copied, **{"encoder": Features(), "actor": Echo(), "name": "x", "license": "x"} | robot | change)
    assert Bundle(copied).model_id == bundle.model_id
