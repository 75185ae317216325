"""Writing an FP32 graph as ordinary arithmetic, with only what TensorRT 8.5 reads."""

from __future__ import annotations

import json
from contextlib import contextmanager
from functools import partialmethod, reduce
from typing import Any, Iterator, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..kernels.translation import translator
from ..weights import METADATA_KEY, Contract

OPSET, IR_VERSION, GRAPH_VERSION = 17, 8, 1
PRECISE = "fp32/"
"""Starts the name of a node that must not run in FP16."""
_END = 2**31 - 1


class Graph:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._prefix = ""

    def input(self, name: str, shape: Sequence[int | str], dtype: Any = np.float32) -> Tensor:
        self._inputs.append(_port(name, shape, dtype))
        return Tensor(self, name)

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> Tensor:
        """An input is a tensor, None for one left out, a list of whole numbers, or any other constant as float32."""
        name = f"{kind}_{len(self._nodes)}"
        names = [self._name(value) for value in inputs]
        self._nodes.append(helper.make_node(kind, names, [name], self._prefix + name, **attributes))
        return Tensor(self, name)

    @contextmanager
    def precise(self) -> Iterator[None]:
        before, self._prefix = self._prefix, PRECISE
        yield
        self._prefix = before

    def finish(
        self, result: Tensor, name: str, shape: Sequence[int | str], contract: Contract, dtype: Any = np.float32
    ) -> onnx.ModelProto:
        # No Identity renames it: TensorRT allows uint8 only at the very end.
        next(node for node in self._nodes if node.output[0] == result.name).output[0] = name
        graph = helper.make_graph(self._nodes, name, self._inputs, [_port(name, shape, dtype)], self._constants)
        opsets = [helper.make_opsetid("", OPSET)]
        model = helper.make_model(graph, producer_name="edge-enhance", ir_version=IR_VERSION, opset_imports=opsets)
        helper.set_model_props(model, {METADATA_KEY: json.dumps({"version": GRAPH_VERSION, **contract.to_json()})})
        return model

    def _name(self, value: Any) -> str:
        if value is None or isinstance(value, Tensor):
            return value.name if value else ""
        array = np.array(value, np.int64 if isinstance(value, list) else np.float32)
        self._constants.append(numpy_helper.from_array(array, f"constant_{len(self._constants)}"))
        return self._constants[-1].name


def _port(name: str, shape: Sequence[int | str], dtype: Any) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


class Tensor:
    """1 x channels x rows x columns."""

    __array_ufunc__ = None  # So that NumPy's scalars leave arithmetic to this class.

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name = graph, name

    def op(self, kind: str, *others: Any, **attributes: Any) -> Tensor:
        return self.graph.op(kind, self, *others, **attributes)

    def _reflected(self, kind: str, other: Any) -> Tensor:
        return self.graph.op(kind, other, self)

    __add__ = __radd__ = partialmethod(op, "Add")
    __mul__ = __rmul__ = partialmethod(op, "Mul")
    __sub__, __rsub__ = partialmethod(op, "Sub"), partialmethod(_reflected, "Sub")
    __truediv__, __rtruediv__ = partialmethod(op, "Div"), partialmethod(_reflected, "Div")

    def cut(self, start: int, end: int = _END, axis: int = 1) -> Tensor:
        return self.op("Slice", [start], [end], [axis])

    def split(self, count: int, size: int = 1) -> list[Tensor]:
        return [self.cut(at * size, (at + 1) * size) for at in range(count)]

    def mean(self) -> Tensor:
        """Of each channel, over the whole picture."""
        return self.op("ReduceMean", axes=[2, 3])

    def channel_sum(self) -> Tensor:
        return self.op("ReduceSum", [1])

    def conv(
        self, weight: np.ndarray, bias: Any = None, stride: int = 1, groups: int = 1, edge: bool = False
    ) -> Tensor:
        """Padded to keep its size: with zeros or, with `edge`, by repeating the border."""
        reach = weight.shape[2] // 2
        padded = self.op("Pad", [0, 0, reach, reach] * 2, mode="edge") if edge and reach else self
        geometry = {"kernel_shape": weight.shape[2:], "pads": [0 if edge else reach] * 4, "strides": [stride] * 2}
        return padded.op("Conv", weight, *([] if bias is None else [bias]), group=groups, **geometry)

    def window_means(self, side: int, stride: int, before: int, after: int) -> Tensor:
        """Windows may reach `before` and `after` cells past the edges, and then count only what is inside."""

        def means(values: Tensor) -> Tensor:
            padded = values.op("Pad", [0, 0, before, before, 0, 0, after, after])
            return padded.op("AveragePool", kernel_shape=[side] * 2, strides=[stride] * 2)

        return means(self) / means(self.cut(0, 1) * 0 + 1)

    def shrink(self, cell: int) -> Tensor:
        """The mean of each cell; those at the right and bottom edges may be partial."""
        return self if cell == 1 else self.window_means(cell, cell, 0, cell - 1)

    def enlarge(self, cell: int) -> Tensor:
        """Bilinear between the cells' centres."""
        return self.op("Resize", None, (1, 1, cell, cell), mode="linear", coordinate_transformation_mode="half_pixel")


def join(parts: Sequence[Tensor]) -> Tensor:
    return parts[0].op("Concat", *parts[1:], axis=1)


def total(parts: Sequence[Tensor]) -> Tensor:
    return reduce(lambda left, right: left + right, parts)


def per_channel(values: Any) -> np.ndarray:
    return np.reshape(values, (1, -1, 1, 1))


def _choice(kind: str) -> Any:
    return lambda left, right: (left if isinstance(left, Tensor) else right).graph.op(kind, left, right)


on_tensors = translator(
    lambda helper: helper, min=_choice("Min"), max=_choice("Max"), sqrt=lambda value: value.op("Sqrt")
)
"""Makes a helper of the kernels write itself into a graph."""
