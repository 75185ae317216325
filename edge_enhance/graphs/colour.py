"""Colour statistics and matrices. A matrix is three rows, each a tensor with a channel for each input colour."""

from __future__ import annotations

from typing import Any, Callable, Sequence

from ..kernels.constants import LEAST_SPREAD, STANDARD_MEAN, STANDARD_SPREAD
from .builder import Tensor, join


def standardise(picture: Tensor, mean_of: Callable[[Tensor], Tensor] = Tensor.mean) -> tuple[Tensor, Tensor, Tensor]:
    """The picture with each colour at a common mean and spread, and each colour's own mean and spread."""
    with picture.graph.precise():
        mean = mean_of(picture)
        centred = picture - mean
        spread = (mean_of(centred * centred) + LEAST_SPREAD**2).op("Sqrt")
        return centred * (STANDARD_SPREAD / spread) + STANDARD_MEAN, mean, spread


def dot(left: Tensor, right: Tensor) -> Tensor:
    return (left * right).channel_sum()


def limited_grid(matrix: Sequence[Tensor], largest_gain: Any, colour: Tensor, results: Sequence[Tensor]) -> Tensor:
    """The grid that takes `colour` to `results`, with each row of `matrix` shortened to at most `largest_gain`."""
    parts = []
    for row, result in zip(matrix, results):
        row = row * (largest_gain / dot(row, row).op("Max", largest_gain * largest_gain).op("Sqrt"))
        parts += [row, result - dot(row, colour)]
    return join(parts)
