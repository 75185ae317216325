"""Two classic enhancers, in plain NumPy, to show what a model adds. They are not tuned for speed."""

from __future__ import annotations

from typing import Callable

import numpy as np

from ..metrics.night import luma

_GAMMA = 2.2
_TILES, _CLIP_LIMIT = 8, 2.0
_GAMMA_TABLE = np.rint(255 * (np.arange(256) / 255) ** (1 / _GAMMA)).astype(np.uint8)


def gamma(rgb: np.ndarray) -> np.ndarray:
    return _GAMMA_TABLE[rgb]


def clahe(rgb: np.ndarray) -> np.ndarray:
    """Contrast-limited histogram equalisation of luma, in 8x8 tiles. Chroma stays as it is."""
    grey = luma(rgb).astype(np.uint8)
    counts = [min(_TILES, size) for size in grey.shape]
    bands = np.array_split(grey, counts[0])
    tables = np.array([[_equalising(tile) for tile in np.array_split(band, counts[1], 1)] for band in bands])
    (upper, lower, down), (left, right, across) = map(_between, grey.shape, counts)
    result = np.empty_like(rgb)
    for y, row in enumerate(grey):
        here = tables[upper[y]] + (tables[lower[y]] - tables[upper[y]]) * down[y]
        change = here[left, row] * (1 - across) + here[right, row] * across - row
        result[y] = (rgb[y] + change[:, None]).round().clip(0, 255)
    return result


def _equalising(tile: np.ndarray) -> np.ndarray:
    counts = np.minimum(np.bincount(tile.ravel(), minlength=256), _CLIP_LIMIT * tile.size / 256)
    return ((counts + (tile.size - counts.sum()) / 256).cumsum() * 255 / tile.size).astype(np.float32)


def _between(size: int, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    place = ((np.arange(size, dtype=np.float32) + 0.5) * count / size - 0.5).clip(0, count - 1)
    return place.astype(int), np.ceil(place).astype(int), place % 1


BASELINES: dict[str, Callable[[np.ndarray], np.ndarray]] = {"gamma": gamma, "clahe": clahe}


def baseline_named(name: str) -> Callable[[np.ndarray], np.ndarray]:
    return BASELINES[name]
