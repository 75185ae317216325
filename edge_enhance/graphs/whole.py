"""A frame of one size in, and the enhanced frame out: all that `Enhancer` does in one call, as one graph."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import onnx

from ..kernels.arithmetic import affine, curve
from ..weights import Weights
from .builder import Graph, Tensor, join, on_tensors, per_channel
from .estimators import estimate
from .fit import fit_grid, transform_cells
from .strength import automatic_strength


def whole_graph(
    weights: Weights, width: int, height: int, *, strength: float | str = "auto", as_bytes: bool = False
) -> onnx.ModelProto:
    """The frame is 1 x 3 x height x width of float32 RGB in 0..1 or, `as_bytes`, 1 x height x width x 3 of uint8."""
    graph, contract = Graph(), weights.contract
    shape, dtype = ((1, height, width, 3), np.uint8) if as_bytes else ((1, 3, height, width), np.float32)
    frame = graph.input("frame", shape, dtype)
    cell = contract.thumbnail.cell(width, height)
    with graph.precise():
        if as_bytes:
            frame = frame.op("Cast", to=onnx.TensorProto.FLOAT).op("Transpose", perm=[0, 3, 1, 2]) / 255
        thumbnail = frame.shrink(cell)

    rows, columns = -(-height // cell), -(-width // cell)
    padding = [0, 0, 0, 0, 0, 0, -rows % contract.multiple, -columns % contract.multiple]
    transform = estimate(weights, thumbnail.op("Pad", padding, mode="edge") if any(padding) else thumbnail)
    if contract.output == "picture":
        transform = fit_grid(thumbnail, _cropped(transform, rows, columns), contract.thumbnail)
    cell *= transform_cells(contract)
    neutral = 0 if contract.output == "curve" else per_channel(np.eye(3, 4))
    share = automatic_strength(contract.scene, thumbnail) if strength == "auto" else strength
    with graph.precise():
        transform = (transform - neutral) * share + neutral

    transform, colours = _cropped(transform.enlarge(cell), height, width), frame.split(3)
    if contract.output == "curve":
        result = join(on_tensors(curve)(*colours, transform.split(3)))
    else:
        result = join([on_tensors(affine)(*colours, row.split(4)) for row in transform.split(3, 4)])
    with graph.precise():
        result = result.op("Clip", 0, 1)
        if as_bytes:  # The cast truncates.
            result = (result * 255 + 0.5).op("Transpose", perm=[0, 2, 3, 1]).op("Cast", to=onnx.TensorProto.UINT8)
    whole = replace(contract, output="frame", multiple=1, value_range=(0, 255 if as_bytes else 1))
    return graph.finish(result, "enhanced", shape, whole, dtype)


def _cropped(values: Tensor, rows: int, columns: int) -> Tensor:
    return values.op("Slice", [0, 0], [rows, columns], [2, 3])
