"""One ONNX graph, on the execution provider that the user chose."""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bfm_ros.arrays import Array
from bfm_ros.model.providers import CPU, Device, open_session


class Graph:
    """With IO binding, which a GPU always uses, each input has a buffer on the device that later calls reuse."""

    def __init__(self, source: Path | bytes, device: Device, io_binding: bool = False) -> None:
        self._session = open_session(source, device)
        self.provider: str = self._session.get_providers()[0]
        self.inputs: list[str] = [port.name for port in self._session.get_inputs()]
        self.outputs: list[str] = [port.name for port in self._session.get_outputs()]
        self._binding = self._session.io_binding() if io_binding or self.provider != CPU else None
        self._buffers: dict[str, Any] = {}
        self._lock = threading.Lock()  # a session may be shared between threads, but a binding may not

    def __call__(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        """The outputs by name. With IO binding, an input that is left out keeps its last value, on the device."""
        if self._binding is None:
            values = self._session.run(None, {name: feeds[name] for name in self.inputs})
        else:
            with self._lock:
                values = self._run_bound(self._binding, feeds)
        return dict(zip(self.outputs, values, strict=True))

    def _run_bound(self, binding: Any, feeds: Mapping[str, Array]) -> list[Array]:
        from onnxruntime import OrtValue

        for name in feeds.keys() & self.inputs:
            values, buffer = feeds[name], self._buffers.get(name)
            if buffer is None or tuple(buffer.shape()) != values.shape:
                place = "cpu" if self.provider == CPU else "cuda"
                buffer = self._buffers[name] = OrtValue.ortvalue_from_shape_and_type(
                    values.shape, values.dtype.type, place, 0
                )
                binding.bind_ortvalue_input(name, buffer)
            buffer.update_inplace(values.copy() if not values.flags.c_contiguous else values)
        for name in self.outputs:  # afresh, because their shapes follow the inputs'
            binding.bind_output(name, "cpu")
        self._session.run_with_iobinding(binding)
        return binding.copy_outputs_to_cpu()
