"""A stream's affine grid: estimated on key frames or beside the stream, and blended in.

Between estimates the grid is carried along with the camera's exposure. Where the scene holds still it follows new
estimates slowly, which stops flicker. Where the scene moves it follows them at once, so that it stays on the scene.
"""

from __future__ import annotations

import math
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Callable

import numpy as np

from .exposure import middle

IDENTITY = np.eye(3, 4, dtype=np.float32).reshape(12, 1, 1)
FOLLOW_SECONDS = 0.8
KEY_FRAME_SECONDS = 0.2
_LEAST_CONTRAST = 0.02
# Changes in the thumbnail, over the scene's contrast.
_TYPICAL, _HERE = (0.006, 0.03), (0.05, 0.5)
"""Where the grid starts to hurry, and where it follows at once: by the median change, and by a cell's own."""
_LARGE, _LARGE_SHARES = 0.2, (0.04, 0.08)
"""The same by the share of cells that change much. Fewer are a small light, which must not move the rest."""
_KEY_FRAME_CHANGE = 0.012
_NEW_SCENE = 0.7
_NEW_COLOUR = 0.2
"""In natural logarithms of a colour's mean."""
_DARK = 0.03
_LEAST_STRENGTH = 0.004


def at_strength(grid: np.ndarray, strength: float) -> np.ndarray:
    return IDENTITY + (grid - IDENTITY) * np.float32(strength)


class SteadyGrid:
    def __init__(self, *, live: bool, slow: bool) -> None:
        """A `live` stream never waits for an estimate. Otherwise a `slow` estimator gets only regular key frames."""
        self.estimates = 0
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="estimator") if live else None
        self._paced = live or slow
        self._job: Future[np.ndarray] | None = None
        self._seen = self._key = np.empty(0)
        self.strength = self._waited = self._interval = 0.0
        self._reset()

    def _reset(self) -> None:
        self._grid: np.ndarray | None = None
        self._latest: np.ndarray | None = None
        self._job_gain: np.ndarray | None = None
        """Each colour's exposure since the running estimate's thumbnail. None if that is of another scene."""

    def follow(
        self,
        thumbnail: np.ndarray,
        wanted: float,
        step: np.ndarray | None,
        seconds: float,
        estimate: Callable[[np.ndarray], np.ndarray],
    ) -> np.ndarray | None:
        """The grid for this frame, at about the `wanted` strength, or None to leave the frame as it is.

        `step` is each colour's exposure since the last frame, or None at a cut.
        """
        seconds = max(seconds, 0.0)
        motion = self._carry(thumbnail, step)
        slowly = -math.expm1(-seconds / FOLLOW_SECONDS)
        share = 1 if motion is None else max(slowly, _overall(motion))
        self.strength += (wanted - self.strength) * share
        self._waited += seconds
        if not wanted and self.strength < _LEAST_STRENGTH:
            self.strength = 0
            self._reset()
            return None
        if self._worker is not None:
            self._estimate_beside(self._worker, thumbnail, estimate)
        elif self._is_key_frame(thumbnail):
            self._key = thumbnail
            self._accept(estimate(thumbnail))
        if self._latest is None:
            return None
        if self._grid is None or motion is None:
            self._grid = self._latest.copy()
        else:
            # Estimates that come seldom are spread over the time between them.
            fastest = max(slowly, seconds / self._interval) if self._paced and self._interval > seconds else 1
            overall = np.float32(min(share, fastest))
            gap = self._latest - self._grid
            # A light changes the network's view of the whole picture. Cells near it hurry only with what is their own.
            common = middle(gap.reshape(12, -1))[:, None, None]
            self._grid += common * overall + (gap - common) * _on_grid(motion, gap.shape).clip(overall, fastest)
        return at_strength(self._grid, self.strength)

    def _carry(self, thumbnail: np.ndarray, step: np.ndarray | None) -> np.ndarray | None:
        """Bring what is remembered to this frame's exposure. Returns each cell's motion in 0..1, or None at a cut."""
        if step is None or self._seen.shape != thumbnail.shape or _colour_change(self._seen, thumbnail) > _NEW_COLOUR:
            self._seen = thumbnail
            self._reset()
            return None
        gain = step.astype(np.float32)[:, None, None]
        if self._latest is not None and not self._paced:
            self._key = self._key * gain
        self._job_gain = None if self._job_gain is None else self._job_gain * gain
        for grid in (self._grid, self._latest):
            if grid is not None:
                _undo_exposure(grid, gain)
        change = _change(self._seen * gain, thumbnail)
        self._seen = thumbnail
        if change.mean() > _NEW_SCENE:
            if self._worker is None:
                self._reset()
                return None
            # The colours are as they were, so the raw picture would only be a flash. The layout is what is stale.
            for grid in (self._grid, self._latest):
                if grid is not None:
                    grid[:] = grid.mean((1, 2), keepdims=True)
        return np.minimum(change, 1)

    def _is_key_frame(self, thumbnail: np.ndarray) -> bool:
        if self._latest is None or self._waited >= KEY_FRAME_SECONDS - 1e-6:
            return True
        return not self._paced and _change(self._key, thumbnail).mean() > _KEY_FRAME_CHANGE

    def _estimate_beside(
        self, worker: ThreadPoolExecutor, thumbnail: np.ndarray, estimate: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        if self._job is not None and self._job.done():
            job, self._job = self._job, None
            grid = job.result()
            if self._job_gain is not None:
                self._accept(_undo_exposure(grid, self._job_gain))
        if self._job is None:
            self._job_gain = np.ones((3, 1, 1), np.float32)
            self._job = worker.submit(estimate, thumbnail)

    def _accept(self, grid: np.ndarray) -> None:
        self._latest, self._interval, self._waited = grid, self._waited, 0
        self.estimates += 1


def _undo_exposure(grid: np.ndarray, gain: np.ndarray) -> np.ndarray:
    grid.reshape(3, 4, *grid.shape[1:])[:, :3] /= gain
    return grid


def _colour_change(before: np.ndarray, after: np.ndarray) -> float:
    ratios = np.log((after.mean((1, 2)) + _DARK) / (before.mean((1, 2)) + _DARK))
    return float(abs(ratios - ratios.mean()).max())


def _change(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    brightness = after.mean(0)
    return abs(brightness - before.mean(0)) / (brightness.std() + _LEAST_CONTRAST)


def _overall(motion: np.ndarray) -> float:
    return float(
        max(
            np.interp(middle(motion.ravel()), _TYPICAL, (0, 1)),
            np.interp(np.mean(motion > _LARGE), _LARGE_SHARES, (0, 1)),
        )
    )


def _on_grid(motion: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """How fast each grid cell would follow by its own change."""
    for axis, count in enumerate(shape[1:]):
        starts = np.arange(count) * motion.shape[axis] // count
        motion = np.add.reduceat(motion, starts, axis) * np.float32(count / motion.shape[axis])
    return np.interp(motion, _HERE, (0, 1)).astype(np.float32)
