"""A graph's multiply-adds and parameters, counted as the profiler behind the published figures counts them.

That is convolutions and matrix products, and four operations for each value through a batch norm. Elementwise work,
such as applying a curve, is left out.
"""

from __future__ import annotations

import math
from typing import NamedTuple, Sequence

import onnx

_WEIGHTED = ("Conv", "ConvTranspose", "MatMul", "Gemm", "BatchNormalization", "InstanceNormalization", "PRelu")


class Complexity(NamedTuple):
    operations: float
    parameters: int


def count(model: onnx.ModelProto, input_shape: Sequence[int] = ()) -> Complexity | None:
    """None if the shapes inside cannot be worked out."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    model.graph.ClearField("value_info")
    for size, value in zip(model.graph.input[0].type.tensor_type.shape.dim, input_shape):
        size.dim_value = value
    for port in model.graph.output:
        port.type.tensor_type.ClearField("shape")
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    constants = {constant.name: list(constant.dims) for constant in graph.initializer}
    ports = (*graph.input, *graph.value_info, *graph.output)
    shapes = {
        **{port.name: [size.dim_value for size in port.type.tensor_type.shape.dim] for port in ports},
        **constants,
    }
    operations, learned = 0, set()
    for node in (node for node in graph.node if node.op_type in _WEIGHTED):
        given, weight, result = (shapes.get(name) or [0] for name in (*node.input[:2], node.output[0]))
        if 0 in (*given, *weight, *result):
            return None
        learned.update(constants.keys() & set(node.input[1:3]))
        operations += {
            "Conv": math.prod(result) * math.prod(weight[1:]),
            "ConvTranspose": math.prod(given) * math.prod(weight[1:]),
            "MatMul": math.prod(result) * given[-1],
            "Gemm": math.prod(given) * result[-1],
            "BatchNormalization": 4 * math.prod(result),
        }.get(node.op_type, 0)
    return Complexity(operations, sum(math.prod(constants[name]) for name in learned))
