# SPDX-License-Identifier: Apache-2.0
"""Freeing a graph whose export wrote the padded length into its reshapes as a constant.

torch's MultiheadAttention does so, with the total length of the lists, and with one more where a
class token has joined them. A Particle Transformer does so with the number of pairs.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from k4dnnreco.edm.ragged import Array

LENGTH = "k4dnnreco_length"
#: What a length n becomes, as a, b and c in (a + b n + c n^2) / 2: n, n + 1 and counts of pairs.
FORMS = ((0, 2, 0), (2, 2, 0), (0, 0, 2), (0, 1, 1), (0, -1, 1))


def freed(content: bytes, lists: Sequence[str], total: int) -> Iterator[bytes]:
    """Variants of the graph that take any length, the likeliest first. Their user must test them.

    `lists` names one input for each list of particles, and `total` is their padded length. That
    may also be the network's width, which comes last in a shape. The second variant spares these.
    """
    for spare_widths in (False, True):
        model = onnx.load_model_from_string(content)
        graph = model.graph
        constants, makers = _constants(graph), {o: node for node in graph.node for o in node.output}
        nodes = _length(lists)
        for node in graph.node:
            if node.op_type in ("Reshape", "Expand"):
                maker = makers.get(node.input[1])
                pieces = (
                    list(maker.input) if maker and maker.op_type == "Concat" else [node.input[1]]
                )
                nodes += _replace_shape(node, pieces, constants, total, spare_widths)
            nodes.append(node)
        nodes = [onnx.NodeProto.FromString(node.SerializeToString()) for node in nodes]
        del graph.node[:], graph.value_info[:]
        graph.node.extend(nodes)
        for each in graph.input:
            for axis, dimension in enumerate(each.type.tensor_type.shape.dim):
                if axis == 2 and each.name not in constants:
                    dimension.dim_param = f"{each.name}_length"
        yield model.SerializeToString()


def _constants(graph: onnx.GraphProto) -> dict[str, Array]:
    """The short lists of integers."""
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    tensors |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    return {
        name: numpy_helper.to_array(tensor)
        for name, tensor in tensors.items()
        if tensor.data_type == onnx.TensorProto.INT64 and len(tensor.dims) == 1
    }


def _constant(name: str, values: Sequence[int] | Array) -> onnx.NodeProto:
    tensor = numpy_helper.from_array(np.array(values, np.int64))
    return helper.make_node("Constant", [], [name], value=tensor)


def _length(lists: Sequence[str]) -> list[onnx.NodeProto]:
    """Nodes that give the total length at run time."""
    nodes, so_far = [_constant(f"{LENGTH}_axis", [2]), _constant(f"{LENGTH}_0", [0])], f"{LENGTH}_0"
    for i, name in enumerate(lists, 1):
        own, summed = f"{LENGTH}_of_{name}", LENGTH if i == len(lists) else f"{LENGTH}_{i}"
        nodes.append(helper.make_node("Shape", [name], [f"{own}_shape"]))
        nodes.append(helper.make_node("Gather", [f"{own}_shape", f"{LENGTH}_axis"], [own]))
        nodes.append(helper.make_node("Add", [so_far, own], [summed]))
        so_far = summed
    return nodes


def _replace_shape(
    node: onnx.NodeProto, pieces: list[str], constants: dict[str, Array], total: int, spare: bool
) -> list[onnx.NodeProto]:
    """Point `node` at a shape that follows the length, and return the nodes that make it."""
    values = np.concatenate([constants.get(piece, [0]) for piece in pieces]).astype(np.int64)
    linear, square = np.zeros((2, len(values)), np.int64)
    for one, own, pairs in reversed(FORMS):
        baked = 2 * values == one + own * total + pairs * total**2
        linear[baked], square[baked] = own, pairs
    if spare and len(values) > 1 and values[-2] != 1 and not square[-1]:
        linear[-1] = 0  # but a mask's shape ends in 1 and the length
    if not (linear.any() or square.any()):
        return []
    old, name = node.input[1], f"{node.output[0]}_freed"
    node.input[1] = name

    return [
        _constant(f"{name}_linear", linear),
        _constant(f"{name}_square", square),
        _constant(f"{name}_padded", linear * total + square * total**2),
        _constant(f"{name}_two", [2]),
        helper.make_node("Mul", [f"{name}_square", LENGTH], [f"{name}_a"]),
        helper.make_node("Add", [f"{name}_a", f"{name}_linear"], [f"{name}_b"]),
        helper.make_node("Mul", [f"{name}_b", LENGTH], [f"{name}_now"]),
        helper.make_node("Sub", [f"{name}_now", f"{name}_padded"], [f"{name}_twice"]),
        helper.make_node("Div", [f"{name}_twice", f"{name}_two"], [f"{name}_change"]),
        helper.make_node("Add", [old, f"{name}_change"], [name]),
    ]
