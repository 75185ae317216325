"""The affine grid that turns a model's input thumbnail into its output: a local, regularised least-squares fit.

Where a window has little contrast, its matrix leans on the whole picture's, and that one on a plain gain. So fine
detail, which no thumbnail shows, is kept, and a colour that holds no signal is not stretched.
"""

from __future__ import annotations

from typing import Sequence

import numpy as np
import onnx

from ..kernels.constants import LARGEST_GAIN, LITE_CELLS
from ..weights import Contract, ThumbnailRule
from .builder import Graph, Tensor, join, per_channel, total
from .colour import dot, limited_grid

_GRID_SIDE = 32
_REACH = 2
_WHOLE_RIDGE, _LOCAL_RIDGE = 1e-4, 1e-3
"""Variances, after the input is brought to the output's brightness. A colour that varies less follows the prior."""
_DARK = 2 / 255
_UNIT_ROWS = [per_channel(row) for row in np.eye(3)]


def fit_cells(rule: ThumbnailRule) -> int:
    """Thumbnail cells across one cell of the grid."""
    return -(-rule.longest_side // _GRID_SIDE)


def transform_cells(contract: Contract) -> int:
    """The same for any model's transform."""
    return {"grid": LITE_CELLS, "picture": fit_cells(contract.thumbnail)}.get(contract.output, 1)


def fit_grid(before: Tensor, after: Tensor, rule: ThumbnailRule) -> Tensor:
    with before.graph.precise():
        after = after.op("Clip", 0, 1)
        brightest = [picture.mean().op("ReduceMax", axes=[1]) + _DARK for picture in (before, after)]
        gain = (brightest[1] / brightest[0]).op("Max", 1)
        products = [colour * before for colour in (*before.split(3), *after.split(3))]
        moments = join([before, after, *products])
        squared = gain * gain
        whole = _solve(moments.mean(), [gain * row for row in _UNIT_ROWS], _WHOLE_RIDGE / squared)
        moments = moments.shrink(fit_cells(rule)).window_means(2 * _REACH + 1, 1, _REACH, _REACH)
        local = _solve(moments, whole, _LOCAL_RIDGE / squared)
        # A model that lifts a dark picture needs gains that large in every colour.
        grid = limited_grid(local, (gain * 2).op("Max", LARGEST_GAIN), moments.cut(0, 3), moments.cut(3, 6).split(3))
        return grid.window_means(3, 1, 1, 1)


def _solve(moments: Tensor, prior: Sequence[Tensor], ridge: Tensor) -> list[Tensor]:
    before, after, *products = moments.split(8, 3)
    means = [*before.split(3), *after.split(3)]
    covariances = [
        product - mean * before + ridge * row for product, mean, row in zip(products, means, [*_UNIT_ROWS, *prior])
    ]
    # The inverse of a symmetric 3x3 matrix has the cross products of its rows as rows.
    adjugate = [_cross(covariances[(at + 1) % 3], covariances[(at + 2) % 3]) for at in range(3)]
    determinant = dot(covariances[0], adjugate[0])
    return [total([a * b for a, b in zip(row.split(3), adjugate)]) / determinant for row in covariances[3:]]


def _cross(left: Tensor, right: Tensor) -> Tensor:
    def turned(vector: Tensor) -> Tensor:
        return join([vector.cut(1), vector.cut(0, 1)])

    return turned(left * turned(right) - turned(left) * right)


def fit_graph(rule: ThumbnailRule) -> onnx.ModelProto:
    graph = Graph()
    before, after = (graph.input(name, (1, 3, "rows", "columns")) for name in ("before", "after"))
    return graph.finish(fit_grid(before, after, rule), "grid", (1, 12, "grid_rows", "grid_columns"), Contract())
