"""ONNX Runtime sessions on a device. Only `auto` ever falls back to another."""

import hashlib
import importlib.metadata
import os
from functools import cache
from pathlib import Path
from typing import Any, Literal

from bfm_ros.errors import BundleError, ConfigError, suggest

Device = Literal["auto", "cpu", "cuda", "tensorrt"]

CPU, CUDA, TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"
_PROVIDERS = {"auto": [CUDA, CPU], "cpu": [CPU], "cuda": [CUDA, CPU], "tensorrt": [TENSORRT, CUDA, CPU]}


@cache
def runtime() -> Any:
    """The onnxruntime module, if exactly one of its wheels is installed."""
    wheels = [
        wheel for name in ("onnxruntime", "onnxruntime-gpu") for wheel in importlib.metadata.distributions(name=name)
    ]
    if len({(wheel.name.replace("_", "-"), wheel.locate_file("")) for wheel in wheels}) > len(
        {w.locate_file("") for w in wheels}
    ):
        raise ConfigError(
            "onnxruntime and onnxruntime-gpu are both installed, and overwrite each other. "
            "Run `pip uninstall onnxruntime onnxruntime-gpu`, then install one of them"
        )
    try:
        import onnxruntime
    except ImportError as error:
        raise ConfigError("ONNX Runtime is not installed; install this package's `cpu` or `gpu` extra") from error
    return onnxruntime


def open_session(source: Path | bytes, device: Device) -> Any:
    if device not in _PROVIDERS:
        raise ConfigError(f"unknown device '{device}'. {suggest(device, _PROVIDERS)}")
    onnxruntime = runtime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # the other cores are the other nodes'
    available = [name for name in _PROVIDERS[device] if name in onnxruntime.get_available_providers()]
    model = source if isinstance(source, bytes) else str(source)
    try:
        session = onnxruntime.InferenceSession(model, options, [(name, _options(name, source)) for name in available])
    except Exception as error:  # ONNX Runtime's errors share no other base
        raise BundleError(f"cannot load {source if isinstance(source, Path) else 'a graph'}: {error}") from error

    # A provider can be listed and still fail to load, and the session then falls back in silence.
    if device != "auto" and (provider := session.get_providers()[0]) != _PROVIDERS[device][0]:
        remedy = (
            "Install NVIDIA's driver, and the CUDA, cuDNN and TensorRT versions that ONNX Runtime's own message names"
            if _PROVIDERS[device][0] in available
            else "Install the `gpu` extra in place of `cpu`"
        )
        raise ConfigError(f"device '{device}' is not usable: ONNX Runtime took {provider}. {remedy}, or choose 'cpu'")
    session.disable_fallback()  # otherwise a failure in the middle of a run would move the session to the CPU
    return session


def _options(provider: str, source: Path | bytes) -> dict[str, str]:
    if provider == CUDA:
        return {"use_tf32": "0"}  # it is on by default, and too coarse for the probe check
    if provider == TENSORRT:
        # The cache does not notice new weights or a new runtime, so each pair gets a folder.
        digest = hashlib.sha256(source if isinstance(source, bytes) else source.read_bytes()).hexdigest()[:16]
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        folder = home / "bfm_ros" / "tensorrt" / runtime().__version__ / digest
        folder.mkdir(parents=True, exist_ok=True)
        return {"trt_engine_cache_enable": "True", "trt_engine_cache_path": str(folder)}
    return {}
