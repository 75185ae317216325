"""A graph on every pixel: in overlapping tiles, blended by Hann windows, one band of the frame at a time."""

from __future__ import annotations

from typing import Callable

import numpy as np

from ..frame import Frame
from ..kernels.floats import read_floats, write_floats
from ..kernels.surface import Surface

TILE_SIDE = 640
"""RECAD needs about 900 MB for a tile of this size."""
_OVERLAP_SHARE = 8


def _spans(size: int, tile: int) -> list[tuple[int, np.ndarray]]:
    """Where each tile starts, which is at an even place, and its weights. Those of all tiles add up to one."""
    if size <= tile:
        return [(0, np.ones(size, np.float32))]
    overlap = tile // (2 * _OVERLAP_SHARE) * 2
    count = -(-(size - overlap) // max(2, (tile - overlap) // 2 * 2))
    stride = 2 * -(-(size - overlap) // (2 * count))
    rise = np.sin((np.arange(overlap) + 0.5) / max(overlap, 1) * np.pi / 2) ** 2
    spans = []
    for start in range(0, size - overlap, stride):
        weights = np.ones(min(stride + overlap, size - start), np.float32)
        if start:
            weights[:overlap] = rise
        if start + stride + overlap < size:
            weights[stride:] = 1 - rise
        spans.append((start, weights))
    return spans


def enhance_in_tiles(
    source: Frame, target: Frame, predict: Callable[[np.ndarray], np.ndarray], tile: tuple[int, int], strength: float
) -> None:
    """`predict` takes and gives 3 x rows x columns in 0..1, of at most `tile` rows and columns."""
    bands, columns = _spans(source.height, tile[0]), _spans(source.width, tile[1])
    carried = np.zeros((3, 0, source.width), np.float32)
    for (top, down), end in zip(bands, [*(start for start, _ in bands[1:]), source.height]):
        band = read_floats(Surface.of_frame(source.rows(top, top + len(down))))
        result = np.zeros_like(band)
        result[:, : carried.shape[1]] = carried
        for left, across in columns:
            part = np.s_[..., left : left + len(across)]
            result[part] += predict(band[part]) * np.outer(down, across)
        before, after = (Surface.of_frame(frame.rows(top, end)) for frame in (source, target))
        write_floats(before, result[:, : end - top], after, strength)
        carried = result[:, end - top :]
