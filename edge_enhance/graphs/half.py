"""Retyping an FP32 graph to FP16, which is the only way to ask TensorRT 11 for it.

Only operators that are known to be safe change. Sums over a whole picture, divisions, roots and anything unknown stay
in FP32, and so do the graph's inputs and outputs.
"""

from __future__ import annotations

from typing import Collection

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from .builder import PRECISE

_ONE_OPERAND = {"Resize", "Slice", "Pad", "Reshape", "Split"}
"""Their other inputs are geometry, and keep their types."""
_SAFE = _ONE_OPERAND | {
    *("Conv", "ConvTranspose", "Add", "Sub", "Mul", "Min", "Max", "Clip", "Concat", "Transpose", "MaxPool"),
    *("Relu", "LeakyRelu", "PRelu", "Sigmoid", "Tanh", "DepthToSpace", "SpaceToDepth"),
}
LARGEST_HALF = float(np.finfo(np.float16).max)


def tensor_types(model: onnx.ModelProto) -> dict[str, int]:
    graph = onnx.shape_inference.infer_shapes(model).graph
    found = {port.name: port.type.tensor_type.elem_type for port in (*graph.input, *graph.value_info, *graph.output)}
    return {**found, **{constant.name: constant.data_type for constant in graph.initializer}}


def half_nodes(model: onnx.ModelProto, also: Collection[str] = ()) -> list[onnx.NodeProto]:
    """The nodes that `to_half` retypes, or that are in FP16 already."""
    types, halves = tensor_types(model), []
    for node in model.graph.node:
        kind = types.get(node.output[0])
        has_fill = node.op_type == "Pad" and any(node.input[2:])
        fits = kind == TensorProto.FLOAT and node.op_type in {*_SAFE, *also} and not node.name.startswith(PRECISE)
        if kind == TensorProto.FLOAT16 or (fits and not has_fill):
            halves.append(node)
    return halves


def to_half(model: onnx.ModelProto, also: Collection[str] = ()) -> onnx.ModelProto:
    """Nodes that stay in FP32 get names that start with `PRECISE`. A graph that has FP16 already is left as it is."""
    types = tensor_types(model)
    if TensorProto.FLOAT16 in types.values():
        return model
    result = onnx.ModelProto.FromString(model.SerializeToString())
    graph, retyped = result.graph, {node.output[0] for node in half_nodes(model, also)}
    constants = _constants(model.graph)
    nodes: list[onnx.NodeProto] = []
    halved: set[str] = set()

    def half(name: str) -> str:
        if name in constants and name not in halved:
            array = numpy_helper.to_array(constants[name]).clip(-LARGEST_HALF, LARGEST_HALF).astype(np.float16)
            graph.initializer.append(numpy_helper.from_array(np.asarray(array), f"{name}/half"))
        elif name not in halved:
            nodes.append(helper.make_node("Cast", [name], [f"{name}/half"], f"{name}/narrow", to=TensorProto.FLOAT16))
        halved.add(name)
        return f"{name}/half"

    for index, node in enumerate(graph.node):
        if node.output[0] not in retyped:
            node.name = PRECISE + (node.name or str(index)).replace(PRECISE, "")
            nodes.append(node)
            continue
        operands = 1 if node.op_type in _ONE_OPERAND else len(node.input)
        node.input[:operands] = [name and half(name) for name in node.input[:operands]]
        outputs = list(node.output)
        node.output[:] = [f"{name}/half" if types.get(name) == TensorProto.FLOAT else name for name in outputs]
        nodes.append(node)
        for name in (name for name in outputs if types.get(name) == TensorProto.FLOAT):
            halved.add(name)
            nodes.append(helper.make_node("Cast", [f"{name}/half"], [name], f"{name}/widen", to=TensorProto.FLOAT))
    _keep_needed(graph, nodes)
    return result


def _constants(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto]:
    """Exporters also hide weights behind nodes, and TensorRT 8 takes no weight that comes through a cast."""
    found = {constant.name: constant for constant in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            found[node.output[0]] = node.attribute[0].t
        elif (
            node.op_type in ("Identity", "Cast")
            and node.input[0] in found
            and all(attribute.i == TensorProto.FLOAT for attribute in node.attribute if attribute.name == "to")
        ):
            found[node.output[0]] = found[node.input[0]]
    return found


def _keep_needed(graph: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> None:
    """Most casts back to FP32, and most FP32 weights, have no reader."""
    needed, kept = {port.name for port in graph.output}, []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            needed.update(_names_read(node))
            kept.append(onnx.NodeProto.FromString(node.SerializeToString()))
    constants = {constant.name for constant in graph.initializer}
    for field in (graph.initializer, graph.input):
        for index in reversed(range(len(field))):
            if field[index].name in constants - needed:
                del field[index]
    graph.ClearField("node")
    graph.node.extend(reversed(kept))


def _names_read(node: onnx.NodeProto) -> set[str]:
    """A branch or a loop may read any tensor outside it."""
    return set(node.input).union(*(_names_read(inner) for attribute in node.attribute for inner in attribute.g.node))
