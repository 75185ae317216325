"""One stream's memory."""

from __future__ import annotations

import math
from typing import Callable

import numpy as np

from ..backends.passes import Passes
from ..errors import InputError
from ..kernels.denoise import Blend
from ..kernels.pixels import Memory
from .exposure import Exposure
from .grid import SteadyGrid
from .history import History

_USUAL_SECONDS = 1 / 30
_FULL_STEADYING_STRENGTH = 0.1
_LARGEST_CHANGE = np.float32(0.33)


class StreamState:
    def __init__(self, denoise: bool, grid: SteadyGrid) -> None:
        self._denoise, self._grid = denoise, grid
        self._kind: tuple[object, ...] = ()
        self._time = 0.0
        self._seconds = 0.0
        self.exposure = Exposure()
        self._history: History | None = None
        self._frames_since_history = 0

    def advance(self, passes: Passes, timestamp: float | None) -> None:
        if timestamp is not None and not math.isfinite(timestamp):
            raise InputError(f"the timestamp cannot be {timestamp}; give seconds, or None")
        time = self._time + _USUAL_SECONDS if timestamp is None else float(timestamp)
        self._seconds, self._time = time - self._time, time
        frame = passes.source
        kind = (frame.width, frame.height, frame.format, frame.matrix, frame.full_range)
        if kind != self._kind:
            self._kind, self.exposure, self._history = kind, Exposure(), History(passes) if self._denoise else None
        self._frames_since_history += 1

    def steady_thumbnail(self, thumbnail: np.ndarray) -> np.ndarray:
        """For a curve model: the thumbnail as it would be at the steady exposure."""
        self.exposure.observe(thumbnail, self._seconds)
        thumbnail *= np.exp(self.exposure.lag, dtype=np.float32)[:, None, None]
        return np.minimum(thumbnail, 1, out=thumbnail)

    def steady_grid(
        self, thumbnail: np.ndarray, strength: float, estimate: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray | None:
        self.exposure.observe(thumbnail, self._seconds)
        return self._grid.follow(thumbnail, strength, self.exposure.step, self._seconds, estimate)

    def curve_memory(self, passes: Passes, strength: float) -> Memory:
        # Steadying fades with the strength, so that dusk passes into untouched daylight.
        changes = np.expm1(self.exposure.lag * min(1.0, strength / _FULL_STEADYING_STRENGTH), dtype=np.float32)
        return Memory(tuple(changes.clip(-_LARGEST_CHANGE, _LARGEST_CHANGE)), self._past(passes))

    def grid_memory(self, passes: Passes) -> Memory:
        # Denoising fades with the strength, so that water passes into untouched air.
        past = self._past(passes)
        return Memory(
            past=past and (past[0], past[1]._replace(kept=past[1].kept * np.float32(self._grid.strength**0.25)))
        )

    def _past(self, passes: Passes) -> tuple[object, Blend] | None:
        """For the kernel that enhances this frame, which also brings the history up to date."""
        step = self.exposure.step if self._frames_since_history == 1 else None
        self._frames_since_history = 0
        return None if self._history is None else (self._history.store, self._history.blend(passes, step))
