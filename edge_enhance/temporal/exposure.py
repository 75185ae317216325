"""Holding exposure, colour and strength steady, without lagging behind a scene that really changes.

Only what is global is steadied. The curve map is always the current frame's: a lagging one no longer lies on the scene.
Two kinds of change are held back, and then let through slowly: one that scales the whole picture alike, and a small
light going on or off. What a moving camera brings into view is followed at once.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

EXPOSURE_SECONDS = 0.5
STRENGTH_SECONDS = 3.0
LONGEST_GAP = 1.0
"""After this many seconds without a frame, the last one says nothing about the next."""
_LARGEST_STEP = 0.3
"""In natural logarithms. More than this is a cut or the lamps coming on, and not a wobble."""
_LARGEST_STRENGTH_LAG = 0.4
_CELLS_A_SIDE = 64
_REGIONS_A_SIDE = 6
_DARK = 4 / 255
_CHANGED = 0.4
_STEP_OVER_MOTION = (1.0, 2.5)
_DOUBTS = (0.008, 0.013)
"""Past these the camera moves too fast to measure exposure, and a wrong correction would itself flicker."""
_DRIFT_OVER_MOTION = 5
_NEW_SCENE_SHARES = (0.04, 0.08)
"""The share of changed cells from which the scene starts to count as new, and at which it does so fully."""


class _Change(NamedTuple):
    step: np.ndarray
    """The logarithm of each colour's gain."""
    disagreement: np.ndarray
    """How far each region's own step is from that, weighted by its light."""
    sameness: float
    """From 0 for a new scene to 1 for the same one."""
    switching: float
    """From 0 to 1, how much the changed cells look like a light. Motion brightens some and darkens others."""


class Exposure:
    def __init__(self) -> None:
        self.lag = np.zeros(3)
        """The logarithm of the gain that brings each colour to the steady exposure."""
        self.step: np.ndarray | None = None
        """Each colour's gain since the last frame, or None at a cut."""
        self._cells: np.ndarray | None = None
        self._recent: list[_Change] = []
        self._wanted = self._strength_lag = self._switching = 0.0

    def observe(self, thumbnail: np.ndarray, seconds: float) -> None:
        stride = -(-max(thumbnail.shape) // _CELLS_A_SIDE)
        before, self._cells = self._cells, _box_sums(thumbnail, stride, stride) / stride**2
        change = _compare(before, self._cells) if before is not None and 0 <= seconds <= LONGEST_GAP else None
        if change is None or abs(self.lag - change.step).max() > _LARGEST_STEP:
            self.lag, self.step, self._strength_lag, self._switching = np.zeros(3), None, 0.0, 0.0
            return
        step = self._exposure_part(change)
        self.step = np.exp(step)
        self.lag = (self.lag - step) * change.sameness * math.exp(-seconds / EXPOSURE_SECONDS)
        self._strength_lag *= change.sameness * math.exp(-seconds / STRENGTH_SECONDS)
        self._switching = change.switching * change.sameness

    def _exposure_part(self, change: _Change) -> np.ndarray:
        """The part of a step that is the camera's exposure. That moves all regions alike, and motion does not."""
        self._recent = [change, *self._recent[:2]]
        doubt = np.sqrt(np.mean(change.disagreement**2))
        # Under motion the regions disagree as they did a frame ago. Under noise they do not.
        motion = np.sqrt(max(np.mean(change.disagreement * self._recent[:2][-1].disagreement), 1e-12))
        # Flying toward a light brightens most regions, frame after frame. So a step that repeats may be the scene's.
        steps = [one.step for one in self._recent]
        drift = np.clip(0, np.min(steps, 0), np.max(steps, 0)).clip(
            -_DRIFT_OVER_MOTION * motion, _DRIFT_OVER_MOTION * motion
        )
        step = change.step - drift
        return step * np.interp(abs(step).max() / motion, _STEP_OVER_MOTION, (0, 1)) * np.interp(doubt, _DOUBTS, (1, 0))

    def steady_strength(self, wanted: float) -> float:
        """It lags only by a share of what is wanted, so daylight gets none at once."""
        limit = wanted * _LARGEST_STRENGTH_LAG
        self._strength_lag = min(max(self._strength_lag + (self._wanted - wanted) * self._switching, -limit), limit)
        self._wanted = wanted
        return min(wanted + self._strength_lag, 1.0)


def middle(values: np.ndarray) -> np.ndarray:
    """The median of the last axis, without `np.median`'s overhead."""
    rank = values.shape[-1] // 2
    return np.partition(values, rank)[..., rank]


def _compare(before: np.ndarray, after: np.ndarray) -> _Change | None:
    ratios = np.log((after.sum(0) + 3 * _DARK) / (before.sum(0) + 3 * _DARK))
    typical = middle(ratios.ravel())
    if abs(typical) > _LARGEST_STEP:
        return None
    residuals = ratios - typical
    changed = abs(residuals) > _CHANGED
    # Lamps are clipped, and do not follow exposure.
    weights = ~changed * (1 - np.maximum(before, after).max(0)) ** 2
    old, new = (_region_sums(cells * weights) + 1e-3 for cells in (before, after))
    step = np.log(new.sum(1) / old.sum(1))
    disagreement = (np.log(new / old) - step[:, None]) * np.sqrt(old / old.mean(1, keepdims=True))
    sameness = np.interp(changed.mean(), _NEW_SCENE_SHARES, (1, 0))
    differences = (after - before * np.exp(typical)).sum(0).ravel()
    one_sided = changed.any() * abs(differences @ abs(differences)) / (differences @ differences + 1e-9)
    return _Change(step, disagreement, float(sameness), float(np.interp(one_sided, (0.9, 0.98), (0, 1))))


def _region_sums(cells: np.ndarray) -> np.ndarray:
    return _box_sums(cells, *(max(1, size // _REGIONS_A_SIDE) for size in cells.shape[1:])).reshape(3, -1)


def _box_sums(cells: np.ndarray, tall: int, wide: int) -> np.ndarray:
    """Rows and columns that fill no whole box are left out."""
    for axis, side in ((1, min(tall, cells.shape[1])), (2, min(wide, cells.shape[2]))):
        cells = cells.swapaxes(0, axis)
        end = len(cells) // side * side
        cells = sum((cells[start:end:side] for start in range(1, side)), cells[:end:side]).swapaxes(0, axis)
    return cells
