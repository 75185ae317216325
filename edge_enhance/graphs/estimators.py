"""Each model's estimator: a thumbnail of any size in, and its curve map, grid or picture out."""

from __future__ import annotations

from typing import Mapping

import numpy as np
import onnx

from ..kernels import constants
from ..kernels.lite import member_count
from ..weights import Weights
from .builder import Graph, Tensor, join, per_channel, total
from .colour import limited_grid, standardise
from .recad import recad, recad_on_tile

INPUT_NAME = "thumbnail"
_PICTURE = (1, 3, "rows", "columns")
_OUTPUTS: dict[str, tuple[str, tuple[int | str, ...]]] = {
    "curve": ("curve_map", _PICTURE),
    "grid": ("grid", (1, 12, "grid_rows", "grid_columns")),
    "picture": ("picture", _PICTURE),
}


def _u3lie(tensors: Mapping[str, np.ndarray], thumbnail: Tensor) -> Tensor:
    stages = [thumbnail]
    for layer in range(7):
        values = join([stages[7 - layer], stages[-1]]) if layer > 3 else stages[-1]
        for part in ("depthwise", "pointwise"):
            weight, bias = (tensors[f"layers.{layer}.{part}.{kind}"] for kind in ("weight", "bias"))
            values = values.conv(weight, bias, groups=len(weight) if part == "depthwise" else 1)
        stages.append(values.op("Relu" if layer < 6 else "Tanh"))
    return stages[-1]


def _recad_lite(tensors: Mapping[str, np.ndarray], thumbnail: Tensor) -> Tensor:
    standardised = standardise(thumbnail)
    grids = [_lite_member(tensors, member, thumbnail, *standardised) for member in range(member_count(tensors))]
    with thumbnail.graph.precise():
        return total(grids) / len(grids)


def _lite_member(
    tensors: Mapping[str, np.ndarray], member: int, thumbnail: Tensor, standard: Tensor, mean: Tensor, spread: Tensor
) -> Tensor:
    def layer(values: Tensor, name: str, stride: int = 1) -> Tensor:
        return values.conv(tensors[f"{member}.{name}.weight"], tensors[f"{member}.{name}.bias"], stride, edge=True)

    with thumbnail.graph.precise():
        inputs = (join([thumbnail, standard]) - constants.STANDARD_MEAN) * constants.LITE_INPUT_SCALE
    stem = layer(inputs, "stem", 2).op("Relu")
    down = layer(stem, "down", 2).op("Relu")
    local = layer(down, "local").op("Relu")
    statistics = join([mean - constants.STANDARD_MEAN, spread]) * constants.LITE_INPUT_SCALE
    pooled = [part for values in (stem, local) for part in (values.mean(), values.op("ReduceMax", axes=[2, 3]))]
    summary = layer(join([statistics, *pooled]), "summary").op("Relu")
    summary = summary + layer(summary, "deeper").op("Relu")
    mixed = layer((down + local + layer(summary, "steer")).op("Relu"), "mix").op("Relu")
    with thumbnail.graph.precise():
        changes = (layer(mixed, "here") + layer(summary, "everywhere")).split(3, 4)
        scale = constants.STANDARD_SPREAD / spread
        matrix = [
            (row.cut(0, 3) * constants.LITE_MATRIX_SCALE + per_channel(unit)) * scale
            for row, unit in zip(changes, np.eye(3))
        ]
        results = [row.cut(3) * constants.LITE_OFFSET_SCALE + constants.STANDARD_MEAN for row in changes]
        return limited_grid(matrix, constants.LARGEST_GAIN, mean, results)


def estimate(weights: Weights, thumbnail: Tensor) -> Tensor:
    return {"u3lie": _u3lie, "recad": recad, "recad-lite": _recad_lite}[weights.architecture](
        weights.tensors, thumbnail
    )


def estimator_graph(weights: Weights) -> onnx.ModelProto:
    graph = Graph()
    result = estimate(weights, graph.input(INPUT_NAME, _PICTURE))
    return graph.finish(result, *_OUTPUTS[weights.contract.output], weights.contract)


def recad_tile_graph(weights: Weights) -> onnx.ModelProto:
    graph = Graph()
    tile, thumbnail = graph.input("tile", _PICTURE), graph.input(INPUT_NAME, (1, 3, "small_rows", "small_columns"))
    return graph.finish(recad_on_tile(weights.tensors, tile, thumbnail), *_OUTPUTS["picture"], weights.contract)
