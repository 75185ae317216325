"""One stream's memory."""

from __future__ import annotations

import math

import numpy as np

from ..errors import InputError
from ..frame import Frame
from ..kernels.pixels import Memory
from ..kernels.surface import Surface
from .exposure import Exposure
from .history import History

_USUAL_SECONDS = 1 / 30
_FULL_STEADYING_STRENGTH = 0.1
_LARGEST_CHANGE = np.float32(0.33)


class StreamState:
    def __init__(self, denoise: bool) -> None:
        self._denoise = denoise
        self._kind: tuple[object, ...] = ()
        self._time = 0.0
        self._seconds = 0.0
        self.exposure = Exposure()
        self._history: History | None = None
        self._frames_since_history = 0

    def advance(self, frame: Frame, timestamp: float | None) -> None:
        if timestamp is not None and not math.isfinite(timestamp):
            raise InputError(f"the timestamp cannot be {timestamp}; give seconds, or None")
        time = self._time + _USUAL_SECONDS if timestamp is None else float(timestamp)
        self._seconds, self._time = time - self._time, time
        kind = (frame.width, frame.height, frame.format, frame.matrix, frame.full_range)
        if kind != self._kind:
            self._kind, self.exposure, self._history = kind, Exposure(), History(frame) if self._denoise else None
        self._frames_since_history += 1

    def observe(self, thumbnail: np.ndarray) -> np.ndarray:
        """The thumbnail as it would be at the steady exposure."""
        self.exposure.observe(thumbnail, self._seconds)
        thumbnail *= np.exp(self.exposure.lag, dtype=np.float32)[:, None, None]
        return np.minimum(thumbnail, 1, out=thumbnail)

    def memory(self, source: Surface, strength: float) -> Memory:
        """For the kernel that enhances this frame, which also brings the history up to date."""
        # Steadying fades with the strength, so that dusk passes into untouched daylight.
        changes = np.expm1(self.exposure.lag * min(1.0, strength / _FULL_STEADYING_STRENGTH), dtype=np.float32)
        step = self.exposure.step if self._frames_since_history == 1 else None
        self._frames_since_history = 0
        past = None if self._history is None else (self._history.surface, self._history.blend(source, step))
        return Memory(tuple(changes.clip(-_LARGEST_CHANGE, _LARGEST_CHANGE)), past)
