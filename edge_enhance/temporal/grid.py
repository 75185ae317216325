"""A stream's affine grid: estimated on key frames or beside the stream, and blended in."""

from __future__ import annotations

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Callable

import numpy as np

from ..kernels import following
from ..kernels.following import Remembered

IDENTITY = np.eye(3, 4, dtype=np.float32).reshape(12, 1, 1)
Estimate = Callable[[np.ndarray], np.ndarray]


def _remembered(thumbnail: tuple[int, ...]) -> Remembered:
    """The grids get their size with the first estimate."""
    cells = thumbnail[1] * thumbnail[2]
    shapes = (thumbnail, thumbnail, thumbnail, cells, cells, (12, 0, 0), (12, 0, 0))
    return Remembered(*(np.zeros(shape, np.float32) for shape in shapes))


class SteadyGrid:
    def __init__(self, *, live: bool, slow: bool) -> None:
        """A `live` stream never waits for an estimate. Otherwise a `slow` estimator gets only regular key frames."""
        self.estimates = 0
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="estimator") if live else None
        self._job: Future[np.ndarray] | None = None
        self._state = np.zeros(1, following.FOLLOWING)
        self._state["is_live"], self._state["is_paced"] = live, live or slow
        self._kept = _remembered((3, 0, 0))

    @property
    def strength(self) -> float:
        return float(self._state["strength"][0])

    def follow(
        self, thumbnail: np.ndarray, wanted: float, exposure: np.ndarray, estimate: Estimate
    ) -> np.ndarray | None:
        """The grid for this frame, at about the `wanted` strength, or None to leave the frame as it is."""
        if self._kept.seen.shape != thumbnail.shape:
            self._kept, self._state["has_seen"] = _remembered(thumbnail.shape), 0
        need = following.look(self._state, self._kept, exposure, thumbnail, wanted)
        if need != following.LEAVE and self._worker is not None:
            self._estimate_beside(self._worker, thumbnail, estimate)
        elif need == following.ESTIMATE:
            self._accept(estimate(thumbnail))
        if not self._state["has_latest"][0]:
            return None
        result = np.empty_like(self._kept.grid)
        following.blend_in(self._state, self._kept, result)
        return result

    def _estimate_beside(self, worker: ThreadPoolExecutor, thumbnail: np.ndarray, estimate: Estimate) -> None:
        if self._job is not None and self._job.done():
            job, self._job = self._job, None
            grid = job.result()
            if self._state["is_job_current"][0]:
                self._accept(grid)
        if self._job is None:
            self._state["is_job_current"] = self._state["job_gains"] = 1
            self._job = worker.submit(estimate, thumbnail)

    def _accept(self, grid: np.ndarray) -> None:
        kept = self._kept._replace(latest=np.ascontiguousarray(grid))
        if grid.shape != kept.grid.shape:
            work = np.empty(max(len(kept.work), grid[0].size), np.float32)
            kept, self._state["has_grid"] = kept._replace(grid=np.zeros(grid.shape, np.float32), work=work), 0
        self._kept, self.estimates = kept, self.estimates + 1
        following.accept(self._state, kept.latest)
