"""A torch module to an ONNX graph."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import nn

from bfm_ros.arrays import Array

_OPSET = 17  # ONNX Runtime has read it since 1.13


@torch.no_grad()
def export_graph(
    module: nn.Module, inputs: Mapping[str, Array], outputs: Sequence[str], path: Path
) -> dict[str, Array]:
    """Writes a graph whose first dimensions are the batch, without the inputs that it never reads.

    Returns its probes: `inputs` and torch's outputs for them, so that loading a bundle checks the export too.
    """
    tensors, names = tuple(torch.tensor(values, dtype=torch.float32) for values in inputs.values()), [*inputs, *outputs]
    axes = {0: "batch", 1: "candidates"} if "outcomes" in inputs else {0: "batch"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracing exporter is deprecated, but its successor needs a newer opset
        torch.onnx.export(
            module,
            tensors,
            path,
            input_names=[*inputs],
            output_names=outputs,
            dynamic_axes={name: axes if name in ("outcomes", *outputs) else {0: "batch"} for name in names},
            opset_version=_OPSET,
            dynamo=False,
        )
    results = module(*tensors)
    values = (*tensors, *(results if isinstance(results, tuple) else [results]))
    return {name: value.numpy() for name, value in zip(names, values, strict=True)}
