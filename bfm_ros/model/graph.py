"""One ONNX graph, on the execution provider that the user chose."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, get_args

from bfm_ros.arrays import Array
from bfm_ros.errors import BundleError, ConfigError, suggest

Device = Literal["auto", "cpu", "cuda", "tensorrt"]

_CPU, _CUDA, _TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"
_PROVIDERS = {"auto": [_CUDA, _CPU], "cpu": [_CPU], "cuda": [_CUDA, _CPU], "tensorrt": [_TENSORRT, _CUDA, _CPU]}
_OPTIONS = {_CUDA: {"use_tf32": "0"}}  # TF32 is on by default, and too coarse for the probe check


class Graph:
    def __init__(self, path: Path, device: Device) -> None:
        try:
            import onnxruntime
        except ImportError as error:
            raise ConfigError("ONNX Runtime is not installed; install this package's `cpu` or `gpu` extra") from error
        if device not in _PROVIDERS:
            raise ConfigError(f"unknown device '{device}'. {suggest(device, get_args(Device))}")

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1  # the other cores are the other nodes'
        available = onnxruntime.get_available_providers()
        providers = [(name, _OPTIONS.get(name, {})) for name in _PROVIDERS[device] if name in available]
        try:
            self._session = onnxruntime.InferenceSession(str(path), options, providers)
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise BundleError(f"cannot load {path}: {error}") from error

        # A provider can be listed and still fail to load, and the session then falls back in silence.
        self.provider: str = self._session.get_providers()[0]
        if device != "auto" and self.provider != _PROVIDERS[device][0]:
            raise ConfigError(
                f"device '{device}' is not usable: ONNX Runtime offers only {self.provider}. Install the `gpu` extra "
                "in place of `cpu`, with NVIDIA's driver and libraries, or choose the device 'cpu'"
            )
        self.inputs: list[str] = [port.name for port in self._session.get_inputs()]
        self.outputs: list[str] = [port.name for port in self._session.get_outputs()]

    def __call__(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        """The outputs by name. Feeds that the graph does not take are ignored."""
        values = self._session.run(None, {name: feeds[name] for name in self.inputs})
        return dict(zip(self.outputs, values, strict=True))
