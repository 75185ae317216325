"""MobileNetV2 with random weights: the baseline of EEI. Only its cost matters."""

from __future__ import annotations

import numpy as np
import onnx

from ..weights import Contract
from .builder import Graph, Tensor

# Each stage's expansion, channels, blocks and first stride (Sandler et al., table 2).
_STAGES = ((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1))
_FEATURES, _CLASSES = 1280, 1000


def mobilenet_graph(width: int, height: int) -> onnx.ModelProto:
    graph, random = Graph(), np.random.default_rng(0)

    def weight(outputs: int, inputs: int, side: int) -> np.ndarray:
        return random.standard_normal((outputs, inputs, side, side), np.float32) / np.sqrt(inputs * side**2)

    def unit(values: Tensor, inputs: int, outputs: int, side: int, stride: int = 1, clipped: bool = True) -> Tensor:
        """`inputs` is 1 for a depthwise convolution."""
        values = values.conv(weight(outputs, inputs, side), None, stride, groups=outputs if inputs == 1 else 1)
        values = values.op("BatchNormalization", *(np.full(outputs, value) for value in (1, 0.1, 0, 1)))
        return values.op("Clip", 0, 6) if clipped else values

    values, channels = unit(graph.input("picture", (1, 3, height, width)), 3, 32, 3, 2), 32
    for expansion, outputs, blocks, first_stride in _STAGES:
        for stride in (first_stride, *[1] * (blocks - 1)):
            inner = channels * expansion
            change = unit(values, channels, inner, 1) if expansion > 1 else values
            change = unit(unit(change, 1, inner, 3, stride), inner, outputs, 1, clipped=False)
            values, channels = values + change if channels == outputs else change, outputs
    pooled = unit(values, channels, _FEATURES, 1).op("GlobalAveragePool")
    scores = pooled.conv(weight(_CLASSES, _FEATURES, 1), np.zeros(_CLASSES))
    return graph.finish(scores, "scores", (1, _CLASSES, 1, 1), Contract())
