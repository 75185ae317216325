"""How steady a video is."""

from __future__ import annotations

from typing import Iterable

import numpy as np

from ..errors import InputError
from .night import luma

_GRID = 8


def flicker(frames: Iterable[np.ndarray]) -> float:
    """The mean absolute second difference in time of luma, averaged over each cell of an 8x8 grid. In codes."""
    return flicker_of_means([cell_means(frame) for frame in frames])


def cell_means(frame: np.ndarray) -> np.ndarray:
    bands = np.array_split(luma(frame), _GRID)
    return np.array([cell.mean() for band in bands for cell in np.array_split(band, _GRID, 1) if cell.size])


def flicker_of_means(means: list[np.ndarray]) -> float:
    if len(means) < 3:
        raise InputError(f"flicker needs at least 3 frames, not {len(means)}")
    return float(abs(np.diff(means, 2, 0)).mean())
