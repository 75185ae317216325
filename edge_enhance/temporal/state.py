"""One stream's memory. What is done with it is in the kernels, which the C library runs too."""

from __future__ import annotations

import math

import numpy as np

from ..backends.passes import Passes
from ..errors import InputError
from ..kernels.denoise import Blend
from ..kernels.exposure import EXPOSURE, advance_clock, exposure_changes, observe, steady_strength
from ..kernels.pixels import Memory
from .grid import Estimate, SteadyGrid
from .history import History


class StreamState:
    def __init__(self, denoise: bool, grid: SteadyGrid) -> None:
        self._denoise, self._grid = denoise, grid
        self._kind: tuple[object, ...] = ()
        self._exposure = np.zeros(1, EXPOSURE)
        self._history: History | None = None

    def advance(self, passes: Passes, timestamp: float | None) -> None:
        if timestamp is not None and not math.isfinite(timestamp):
            raise InputError(f"the timestamp cannot be {timestamp}; give seconds, or None")
        frame = passes.source
        kind = (frame.width, frame.height, frame.format, frame.matrix, frame.full_range)
        advance_clock(self._exposure, math.nan if timestamp is None else float(timestamp), kind != self._kind)
        if kind != self._kind:
            self._kind, self._history = kind, History(passes) if self._denoise else None

    def steady_thumbnail(self, thumbnail: np.ndarray) -> np.ndarray:
        """For a curve model: the thumbnail as it would be at the steady exposure."""
        observe(self._exposure, thumbnail, True)
        return thumbnail

    def steady_strength(self, wanted: float) -> float:
        return steady_strength(self._exposure, wanted)

    def steady_grid(self, thumbnail: np.ndarray, strength: float, estimate: Estimate) -> np.ndarray | None:
        observe(self._exposure, thumbnail, False)
        return self._grid.follow(thumbnail, strength, self._exposure, estimate)

    def curve_memory(self, passes: Passes, strength: float) -> Memory:
        return Memory(tuple(map(np.float32, exposure_changes(self._exposure, strength))), self._past(passes, 1.0))

    def grid_memory(self, passes: Passes) -> Memory:
        return Memory(past=self._past(passes, self._grid.strength))

    def _past(self, passes: Passes, strength: float) -> tuple[object, Blend] | None:
        history = self._history
        return None if history is None else (history.store, history.blend(passes, self._exposure, strength))
