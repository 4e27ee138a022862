"""Execution providers. What needs a GPU skips without one; the same code also runs here on the CPU provider."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnx.parser import parse_model

from bfm_ros import Bundle, ConfigError, TaskEngine, rollout
from bfm_ros.evaluation import devices
from bfm_ros.evaluation.scoring import Suite, score_suite
from bfm_ros.inference import anchors, bls
from bfm_ros.inference.bls_graph import DeviceObjectives
from bfm_ros.inference.methods import Methods, infer_reward
from bfm_ros.model.graph import PROFILE_BATCH, PROFILE_LENGTH, Graph
from bfm_ros.model.networks import Policy
from bfm_ros.model.probes import choose
from bfm_ros.model.providers import CUDA

ROLES = ["encoder", "task", "policy", "reach"]


@pytest.fixture(scope="module")
def has_gpu(bundle):
    return Graph(bundle.path / "policy.onnx", "auto").provider == CUDA


def run_python(*arguments, path):
    """Runs Python with `path` searched first."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(path), os.environ.get("PYTHONPATH", "")])}
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)


def bfm(*arguments, path):
    return run_python("-m", "bfm_ros.cli.main", *arguments, path=path)


def read_probes(bundle, role):
    with np.load(bundle.path / "probes.npz") as archive:
        return {key.split(".")[1]: archive[key] for key in archive if key.startswith(f"{role}.")}


def small_graph(body, **options):
    source = f'<ir_version: 8, opset_import: ["": 17]> small (float[n, 2] x) => (float[n, 2] y) {{ {body} }}'
    return Graph(parse_model(source).SerializeToString(), "cpu", **options)


@pytest.fixture
def shapes_run(monkeypatch):
    """The shapes of the inputs of every run of any session, in order."""
    shapes = []
    run = onnxruntime.InferenceSession.run

    def watched(session, outputs, feeds):
        shapes.append({name: values.shape for name, values in feeds.items()})
        return run(session, outputs, feeds)

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", watched)
    return shapes


@pytest.fixture
def gpu_wheel(tmp_path, monkeypatch):
    if not os.environ.get("BFM_TEST_GPU_WHEEL") or os.path.exists("/dev/nvidiactl"):
        pytest.skip("needs no GPU, and BFM_TEST_GPU_WHEEL set to a `pip install --target` of onnxruntime-gpu")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return os.environ["BFM_TEST_GPU_WHEEL"]


@pytest.mark.parametrize("role", ROLES)
def test_io_binding_gives_the_same_outputs_as_shapes_change(bundle, role):
    graph = Graph(bundle.path / f"{role}.onnx", "cpu", io_binding=True)
    probes = read_probes(bundle, role)
    slices = [slice(None), slice(0, 1), slice(1, 2), slice(None, None, -1)]
    results = [graph({name: probes[name][rows] for name in graph.inputs}) for rows in slices]
    for rows, outputs in zip(slices, results, strict=True):
        for name, values in outputs.items():
            np.testing.assert_allclose(values, probes[name][rows], atol=2e-3, rtol=2e-3)


def test_an_input_that_binding_copies_is_never_stale(monkeypatch):
    """Between devices, ONNX Runtime copies an input when it is bound. Here it is made to on the CPU too."""
    bind = onnxruntime.IOBinding.bind_cpu_input
    monkeypatch.setattr(onnxruntime.IOBinding, "bind_cpu_input", lambda self, name, x: bind(self, name, x.copy()))
    monkeypatch.setattr(
        onnxruntime.IOBinding, "bind_ortvalue_input", lambda self, name, x: bind(self, name, x.numpy().copy())
    )
    graph = small_graph("y = Atan(x)", io_binding=True)
    x = np.zeros((1, 2), np.float32)
    for value in (0.5, -1.0, 2.0):
        x[:] = value
        np.testing.assert_allclose(graph({"x": x})["y"], np.arctan(x), rtol=1e-6)


@pytest.mark.parametrize("role", ["encoder", "policy", "reach"])
def test_with_a_fixed_profile_no_batch_has_a_shape_beyond_the_first_two(bundle, shapes_run, role):
    graph = Graph(bundle.path / f"{role}.onnx", "cpu")
    probes = read_probes(bundle, role)
    graph.fix_profile(probes)
    largest, smallest = shapes_run
    for size in (1, 7, PROFILE_BATCH, 2 * PROFILE_BATCH + 1):
        rows = np.arange(size) % len(probes[graph.inputs[0]])
        for name, values in graph({name: probes[name][rows] for name in graph.inputs}).items():
            np.testing.assert_allclose(values, probes[name][rows], atol=2e-3, rtol=2e-3)
    for shapes in shapes_run:
        for name, shape in shapes.items():
            assert np.all(np.less_equal(smallest[name], shape) & np.less_equal(shape, largest[name])), name


def test_the_profile_covers_the_outcomes_that_a_utility_samples(bundle, engine, shapes_run):
    rollout(bundle, [engine.utility("vx * (power < 130)")], seconds=0.5, device="cpu")
    assert 1 < max(shapes["outcomes"][1] for shapes in shapes_run if "outcomes" in shapes) <= PROFILE_LENGTH


def test_auto_takes_the_fastest_graph_that_reproduces_the_probes():
    x = np.array([[0.1, 0.2]], np.float32)
    probes = {"x": x, "y": np.tan(x)}
    detour = " ".join(f"b{step} = Atan(a{step}) a{step + 1} = Tan(b{step})" for step in range(300))
    slow = small_graph(f"a0 = Tan(x) {detour} y = Identity(a300)")
    quick = small_graph("y = Tan(x)")
    wrong = small_graph("y = Neg(x)")
    assert choose([slow, quick], probes, batch=64) is quick
    assert choose([quick, slow], probes, batch=64) is quick
    assert choose([wrong, slow], probes, batch=64) is slow


def test_the_bls_graph_agrees_with_numpy(engine):
    features, on_device = engine.buffer_features, DeviceObjectives(engine.buffer_features, "cpu")
    for text in ("walk * raise_arm", "base.z < 0.6"):
        reward = engine.check_reward(text).values
        problem = features, anchors.high_reward_states(reward), anchors.wr(features, reward)
        plain, graph = bls.Objective(*problem), on_device(*problem)
        for weight in (0, 7):
            z = plain.anchor + np.random.default_rng(weight).normal(0, 0.03, len(plain.anchor))
            assert graph(z, weight)[0] == pytest.approx(plain(z, weight)[0], rel=1e-4)
            np.testing.assert_allclose(graph(z, weight)[1], plain(z, weight)[1], atol=2e-3)
        ours, theirs = (infer_reward(features, reward, m) for m in (Methods(), replace(Methods(), objective=on_device)))
        assert ours @ theirs > 0.999


@pytest.mark.skipif(CUDA in onnxruntime.get_available_providers(), reason="this is the GPU wheel")
def test_cuda_on_the_cpu_wheel_fails_with_the_remedy(bundle):
    with pytest.raises(ConfigError, match=r"'cuda' is not usable.*`gpu` extra"):
        Policy(bundle, "cuda")


def test_the_gpu_wheel_loads_cuda_from_nvidias_wheels_beside_it(gpu_wheel, bundle, tmp_path):
    """Any shared library will do in the place of cuDNN's: the point is whether that place is looked in."""
    (tmp_path / "onnxruntime").mkdir()
    for entry in Path(gpu_wheel, "onnxruntime").iterdir():
        (tmp_path / "onnxruntime" / entry.name).symlink_to(entry)
    cudnn = tmp_path / "nvidia/cudnn/lib/libcudnn.so.9"
    cudnn.parent.mkdir(parents=True)
    shutil.copy(tmp_path / "onnxruntime/capi/libonnxruntime_providers_shared.so", cudnn)
    program = "from bfm_ros import Bundle; Bundle().graph('policy', 'auto'); print(open('/proc/self/maps').read())"
    assert str(cudnn) in run_python("-c", program, path=tmp_path).stdout


@pytest.mark.parametrize("device", ["cuda", "tensorrt", "auto"])
def test_the_gpu_wheel_without_a_gpu_never_falls_back_in_silence(gpu_wheel, device):
    result = bfm("infer", "walk", "--device", device, "--json", path=gpu_wheel)
    if device == "auto":
        assert result.returncode == 0, result.stderr
        assert json.loads(result.stdout)["provider"] == "CPUExecutionProvider"  # and ONNX Runtime printed nothing there
    else:
        assert result.returncode == 2
        assert f"device '{device}' is not usable" in result.stderr
        assert "NVIDIA's driver" in result.stderr


def test_both_wheels_in_one_place_fail_with_the_remedy(tmp_path):
    for name in ("onnxruntime", "onnxruntime_gpu"):  # what pip leaves when the second overwrites the first
        (tmp_path / f"{name}-1.0.dist-info").mkdir()
        (tmp_path / f"{name}-1.0.dist-info" / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
    result = bfm("infer", "walk", path=tmp_path)
    assert (result.returncode, "pip uninstall" in result.stderr) == (2, True)


@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_a_gpu_infers_and_controls_as_the_cpu_does(bundle, engine, has_gpu, device):
    if not has_gpu:
        pytest.skip("ONNX Runtime finds no usable GPU")
    try:
        gpu = TaskEngine(bundle, device=device)
    except ConfigError as error:
        pytest.skip(str(error))
    assert gpu.reward("walk").z @ engine.reward("walk").z > 0.999 * bundle.manifest.z_norm**2
    assert score_suite(gpu, Suite(tasks={"walk": "walk"}), seeds=1, device=device)["mean"] > 0.8


def test_the_table_of_devices_finds_a_provider_that_disagrees(bfm, monkeypatch):
    model = Bundle("go2")
    rows = devices.compare_devices(model, "cpu")  # where BLS's graph is still held against NumPy
    assert [row.agrees for row in rows] == [True] * 3
    assert min(row.cpu_ms for row in rows) > 0
    monkeypatch.setattr(devices, "compare_devices", lambda *_: [*rows[:2], rows[2]._replace(difference=np.nan)])
    assert "disagree on one policy step" in bfm("bench", "--device", "cuda", status=2)


@pytest.mark.skipif(
    "CUDAExecutionProvider" in onnxruntime.get_available_providers(), reason="this computer may have a GPU"
)
def test_the_table_of_devices_fails_clearly_without_a_gpu(bfm):
    assert "device 'cuda' is not usable" in bfm("bench", "--device", "cuda", status=2)


def test_a_policy_step_is_timed_without_ros(bfm):
    assert json.loads(bfm("bench", "--policy", "--model", "go2", "--device", "cpu", "--json"))["policy_step_ms"] > 0
