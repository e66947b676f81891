# SPDX-License-Identifier: Apache-2.0
"""From the torch stages to one checked ONNX model with its card."""

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import RecoError
from k4dnnreco.pflow.event import Event
from k4dnnreco.pflow.flow import Flow, Settings
from k4dnnreco.pflow.model import FlowModel
from k4dnnreco.training.model_file import save
from k4dnnreco.training.onnx_export import traced
from k4dnnreco.training.pflow.recipes import Network

TOLERANCE = 2e-3


class _Recorder:
    """Runs the stages in torch, and keeps each call."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.calls: list[tuple[str, dict[str, Array], list[Array]]] = []

    def run(self, stage: str, **inputs: Array) -> list[Array]:
        outputs = list(map(self.network.array, self.network.run(stage, **inputs)))
        self.calls.append((stage, inputs, outputs))
        return outputs

    def array(self, output: Array) -> Array:
        return output


@torch.no_grad()
def export(network: Network, card: dict[str, Any], events: Sequence[Event], path: Path) -> None:
    """Write the model, and compare it with torch on `events` and on a few of their hits."""
    recorder = _Recorder(network.cpu().eval())
    flow = Flow(recorder, Settings(**card["settings"]))
    for event in sorted(events, key=lambda event: -len(event.hits)):
        for n_hits, n_tracks in ((None, None), (1, 0), (2, 1), (50, 0)):
            flow.clusters(Event(event.hits[:n_hits], event.tracks[:n_tracks]))
    examples = {stage: (inputs, outputs) for stage, inputs, outputs in reversed(recorder.calls)}
    models = {stage: _stage(stage, network[stage], *examples[stage]) for stage in network}
    whole = _switched(list(models.values()))
    stored = _stored(whole)
    for name, weights in network.state_dict().items():
        if name not in stored:  # folded into constants, but fine-tuning needs it
            whole.graph.initializer.append(numpy_helper.from_array(weights.numpy(), name))
    save(whole, card, path)

    model = FlowModel(str(path))
    for stage, inputs, outputs in recorder.calls:
        for found, expected in zip(model.run(stage, **inputs), outputs, strict=True):
            if not np.allclose(found, expected, TOLERANCE, TOLERANCE):
                difference = np.abs(found - expected).max()
                raise RecoError(f"ONNX and torch differ by {difference:g} in the stage {stage}")


def weights_of(model: FlowModel, network: torch.nn.Module, stage: str = "") -> dict[str, Any]:
    """Those of the model that fit `network`, which is one of its stages or all of GravNet's."""
    stored, prefix = _stored(onnx.load(model.path)), f"{stage}." * bool(stage)
    wanted = network.state_dict()
    for name, own in wanted.items():
        if prefix + name not in stored or tuple(stored[prefix + name].dims) != own.shape:
            raise RecoError(f"{model.name} is not of the network that is to be trained")
    return {name: torch.tensor(numpy_helper.to_array(stored[prefix + name])) for name in wanted}


def _stored(model: onnx.ModelProto) -> dict[str, onnx.TensorProto]:
    graphs = [model.graph, *(each.g for node in model.graph.node for each in node.attribute)]
    return {each.name: each for graph in graphs for each in graph.initializer}


def _stage(
    stage: str, module: torch.nn.Module, inputs: dict[str, Array], outputs: list[Array]
) -> onnx.ModelProto:
    """Any number of rows, and of neighbours, may come."""
    names, free = list(inspect.signature(module.forward).parameters), torch.export.Dim.DYNAMIC
    shapes = [{0: free} for _ in names]
    if stage.startswith("block"):
        shapes[names.index("neighbours")][1] = free
    model = traced(
        module,
        tuple(torch.as_tensor(inputs[name]) for name in names),
        input_names=names,
        output_names=[f"output{i}" for i in range(len(outputs))],
        dynamic_shapes=shapes,
    )
    return onnx.compose.add_prefix(model, f"{stage}.")


def _switched(models: list[onnx.ModelProto]) -> onnx.ModelProto:
    """One graph, which runs only the model whose number is the input `stage`.

    The others' inputs need not be given, and their outputs are empty.
    """
    whole = helper.make_graph([], "stages", [], [])
    whole.input.append(helper.make_tensor_value_info("stage", onnx.TensorProto.INT64, []))
    for number, model in enumerate(models):
        graph, name = model.graph, f"stage{number}"
        whole.input.extend(graph.input)
        whole.output.extend(graph.output)
        whole.initializer.extend(map(_empty, graph.input))
        whole.initializer.append(numpy_helper.from_array(np.array(number), name))
        idle = helper.make_graph([], f"not_{name}", [], [], [])
        names = [output.name for output in graph.output]
        for output in graph.output:
            empty = f"{output.name}.empty"
            idle.node.append(helper.make_node("Constant", [], [empty], value=_empty(output)))
            idle.output.append(helper.make_tensor_value_info(empty, onnx.TensorProto.FLOAT, None))
            output.name += ".inner"
        for node in graph.node:
            for ends in (node.input, node.output):
                ends[:] = [f"{end}.inner" if end in names else end for end in ends]
        del graph.input[:]
        whole.node.append(helper.make_node("Equal", ["stage", name], [f"is_{name}"]))
        whole.node.append(
            helper.make_node("If", [f"is_{name}"], names, then_branch=graph, else_branch=idle)
        )
    return helper.make_model(
        whole, opset_imports=models[0].opset_import, ir_version=models[0].ir_version
    )


def _empty(value: onnx.ValueInfoProto) -> onnx.TensorProto:
    kind = value.type.tensor_type
    shape = [dimension.dim_value for dimension in kind.shape.dim]
    return helper.make_tensor(value.name, kind.elem_type, [0, *shape[1:]], [])
