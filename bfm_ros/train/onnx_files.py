"""A model's modules to the ONNX files of a bundle."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import onnxruntime
from torch import nn

from bfm_ros.arrays import Array
from bfm_ros.importers.graphs import export_graph

PROBES = 3  # for each graph
POLICY_OUTPUTS = ["targets", "next_memory"]
GAUSSIAN_OUTPUTS = ["mean", "std"]


class Graph(NamedTuple):
    """A module, the inputs of its probes in the order of its arguments, and the names of its outputs."""

    module: nn.Module
    inputs: Mapping[str, Array]
    outputs: list[str]


def write_graphs(graphs: Mapping[str, Graph], folder: Path) -> dict[str, dict[str, Array]]:
    """Writes each as ROLE.onnx, and returns its probes. They come from torch, so loading checks the export too.

    Constants are folded now, which halves the time to load a graph. At this level it stays standard ONNX.
    """
    probes = {}
    for role, graph in graphs.items():
        path = folder / f"{role}.onnx"
        probes[role] = export_graph(*graph, path)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(path)
        onnxruntime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])
    return probes
