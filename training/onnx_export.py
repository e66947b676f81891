# SPDX-License-Identifier: Apache-2.0
"""From a torch module to ONNX."""

import logging
import warnings
from typing import Any

import onnx
import torch


def traced(
    module: torch.nn.Module, example: tuple[torch.Tensor, ...], **names: Any
) -> onnx.ModelProto:
    """`names` are the input_names, output_names and dynamic_shapes of torch's exporter."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists optional packages
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # from torch's own internals
        program = torch.onnx.export(module, example, opset_version=18, verbose=False, **names)
    assert program is not None
    proto: onnx.ModelProto = program.model_proto
    graph = proto.graph
    parts = (graph.node, graph.input, graph.output, graph.value_info, graph.initializer)
    for item in (graph, *(item for part in parts for item in part)):
        del item.metadata_props[:]  # stack traces, with the trainer's paths
    return proto
