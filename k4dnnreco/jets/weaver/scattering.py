# SPDX-License-Identifier: Apache-2.0
"""A quicker graph for ParT's `y[:, :, i, j] = pairs`.

torch exports that with four indices for every number, and making and following them takes a sixth
of a small network's time. One index for each pair does the same.
"""

import onnx
from onnx import NodeProto, helper


def quickened(content: bytes) -> bytes | None:
    """None if the graph has no such step. Its user must test the result."""
    model = onnx.load_model_from_string(content)
    graph = model.graph
    makers = {output: node for node in graph.node for output in node.output}
    nodes = [new for node in graph.node for new in _replaced(node, makers)]
    if len(nodes) == len(graph.node):
        return None
    needed, kept = {output.name for output in graph.output}, []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            needed.update(node.input)
            kept.append(NodeProto.FromString(node.SerializeToString()))
    del graph.node[:]
    graph.node.extend(reversed(kept))
    quicker: bytes = model.SerializeToString()
    return quicker


def _replaced(node: NodeProto, makers: dict[str, NodeProto]) -> list[NodeProto]:
    def source(name: str, *steps: str) -> list[str]:
        """The inputs from which these operators, the last first, made a value."""
        inputs = [name]
        for step in steps:
            maker = makers.get(inputs[0]) if inputs else None
            inputs = list(maker.input) if maker and maker.op_type == step else []
        return inputs

    axes = source(node.input[1], "Concat") if node.op_type == "ScatterND" else []
    indices = [name for axis in axes[2:] for name in source(axis, "Unsqueeze", "Expand")[:1]]
    if len(axes) != 4 or len(indices) != 2:
        return [node]
    data, _, updates = node.input
    nodes: list[NodeProto] = []

    def add(operator: str, *inputs: str, **attributes: object) -> str:
        nodes.append(helper.make_node(operator, inputs, [name := f"{node.output[0]}_{len(nodes)}"]))
        nodes[-1].attribute.extend(helper.make_attribute(*each) for each in attributes.items())
        return name

    def constant(*values: int) -> str:
        tensor = helper.make_tensor("", onnx.TensorProto.INT64, [len(values)], values)
        return add("Constant", value=tensor)

    shape = add("Shape", data)
    by_pair = add("Concat", add("Gather", shape, constant(0, 1)), constant(-1), axis=0)
    updates = add("Reshape", (source(updates, "Reshape") or [updates])[0], by_pair)
    flat = add("Add", add("Mul", indices[0], add("Gather", shape, constant(3))), indices[1])
    places = add("Expand", flat, add("Shape", updates))
    filled = add("ScatterElements", add("Reshape", data, by_pair), places, updates, axis=2)
    return [*nodes, helper.make_node("Reshape", [filled, shape], node.output)]
