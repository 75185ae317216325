"""MobileNetV2's graph in eager PyTorch, layer by layer, as the paper times it."""

from __future__ import annotations

from typing import Any

import onnx
import torch
from torch import Tensor
from torch.nn import functional

_OPERATORS: dict[str, Any] = {
    "Conv": lambda given, values, weight, bias=None: functional.conv2d(
        values, weight, bias, stride=given["strides"], padding=given["pads"][:2], groups=given["group"]
    ),
    "BatchNormalization": lambda _, values, scale, shift, mean, variance: functional.batch_norm(
        values, mean, variance, scale, shift
    ),
    "Clip": lambda _, values, *bounds: functional.relu6(values, inplace=True),
    "Add": lambda _, left, right: left + right,
    "GlobalAveragePool": lambda _, values: functional.adaptive_avg_pool2d(values, 1),
}


class EagerGraph:
    def __init__(self, model: onnx.ModelProto, device: torch.device) -> None:
        graph = model.graph
        self._constants = {
            constant.name: torch.tensor(onnx.numpy_helper.to_array(constant), device=device)
            for constant in graph.initializer
        }
        self._input = graph.input[0].name
        self._steps = [
            (node, {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute})
            for node in graph.node
        ]
        self._last_reader = {name: index for index, node in enumerate(graph.node) for name in node.input}

    def __call__(self, picture: Tensor) -> Tensor:
        values = {**self._constants, self._input: picture}
        for index, (node, attributes) in enumerate(self._steps):
            # A tensor is let go after its last reader, as it would be in a module.
            inputs = [values.pop(name) if self._last_reader[name] == index else values[name] for name in node.input]
            values[node.output[0]] = _OPERATORS[node.op_type](attributes, *inputs)
        return values[node.output[0]]
