"""The automatic strength inside a graph. Only the means are written here: the formulas are the kernels'."""

from __future__ import annotations

import numpy as np

from ..kernels import night
from ..kernels.water import colourfulness, water_formula
from .builder import Tensor, on_tensors, per_channel


def automatic_strength(scene: str, thumbnail: Tensor) -> Tensor:
    with thumbnail.graph.precise():
        luma = (thumbnail * per_channel(night.LUMA_SHARES)).channel_sum().op("Reshape", [1, 1, 1, -1])
        return _night(luma) if scene == "night" else _water(thumbnail, luma)


def _night(luma: Tensor) -> Tensor:
    below = luma.op("Min", per_channel(night.LEVELS)).mean()
    parts = on_tensors(night.band_parts)(per_channel(np.diff(night.LEVELS)), below.cut(1) - below.cut(0, -1))
    mean = luma.op("Min", luma.mean() + night.STRUCTURE_REACH).mean()
    centred = (luma - mean).op("Min", night.STRUCTURE_REACH)
    structure = (centred * _previous(centred, "constant")).mean().op("Max", 0).op("Sqrt")
    return on_tensors(night.night_formula)(*(part.channel_sum() for part in parts), structure)


def _water(thumbnail: Tensor, luma: Tensor) -> Tensor:
    centred, steps = luma - luma.mean(), (luma - _previous(luma, "edge")).op("Abs")
    means = (one.mean() for one in (on_tensors(colourfulness)(*thumbnail.split(3)), centred * centred, steps))
    return on_tensors(water_formula)(*thumbnail.mean().split(3), *means)


def _previous(row: Tensor, padding: str) -> Tensor:
    return row.op("Pad", [0, 0, 0, 1, 0, 0, 0, 0], mode=padding).cut(0, -1, axis=3)
