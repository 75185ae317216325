"""What brightening costs: highlights that burn out, and detail lost where there was light already."""

from __future__ import annotations

import numpy as np

CLIPPED_LEVEL = 250
LIT_LEVEL = 96
LEAST_LIT_SHARE = 0.001


def luma(rgb: np.ndarray) -> np.ndarray:
    """In whole codes, as float32. A grey picture is its own luma."""
    if getattr(rgb, "ndim", 0) == 2:
        return rgb.astype(np.float32)
    return np.rint(rgb @ np.array([0.2989, 0.5870, 0.1140], np.float32))


def clipped_share(before: np.ndarray, after: np.ndarray) -> float:
    """The share of pixels that are near white after, and were not before."""
    return float(np.mean((luma(after) >= CLIPPED_LEVEL) & (luma(before) < CLIPPED_LEVEL)))


def lit_detail(before: np.ndarray, after: np.ndarray) -> float | None:
    """Fine contrast in lit areas, after over before. None if there is hardly any such area, or no detail in it."""
    planes = luma(before), luma(after)
    lit = _box_mean(planes[0], 31) >= LIT_LEVEL
    if lit.mean() < LEAST_LIT_SHARE:
        return None
    old, new = (abs(_box_mean(plane, 3) - _box_mean(plane, 15))[lit].sum() for plane in planes)
    return float(new / old) if old else None


def _box_mean(plane: np.ndarray, side: int) -> np.ndarray:
    """With mirrored edges. The sums are whole numbers, so a flat area comes out exactly flat."""
    sums = np.pad(plane.astype(np.int32), (side // 2 + 1, side // 2), mode="reflect").cumsum(1, dtype=np.int32)
    sums = (sums[:, side:] - sums[:, :-side]).cumsum(0, dtype=np.int32)
    return (sums[side:] - sums[:-side]) / side**2
