"""Reusing the memory of a large result once its caller has let go of it.

The allocator maps a block of over 32 MB afresh each time, and clearing those pages takes as long as enhancing them.
"""

from __future__ import annotations

import ctypes
import weakref
from collections import deque
from contextlib import suppress
from typing import Any

import numpy as np

from ..frame import Frame, aligned

_LEAST_BYTES = 30 * 2**20


class SpareFrames:
    """It holds at most one frame's memory, until it is dropped itself. Any thread may use it."""

    def __init__(self) -> None:
        self._spare: deque[np.ndarray] = deque(maxlen=1)

    def __reduce__(self) -> tuple[Any, ...]:
        return SpareFrames, ()

    def empty_like(self, frame: Frame) -> Frame:
        size = frame.nbytes
        if size < _LEAST_BYTES or type(frame) is not Frame:
            return frame.empty_like()
        memory = None
        with suppress(IndexError):
            memory = self._spare.pop()
        if memory is None or len(memory) != size:
            memory = aligned(np.empty, size)
        # Every view of the result keeps this alive. NumPy would look through an array to the memory beneath it.
        lease = (ctypes.c_uint8 * size).from_buffer(memory.data)
        weakref.finalize(lease, _give_back, weakref.ref(self._spare), memory).atexit = False
        return frame.like_in(lease)


def _give_back(owner: Any, memory: np.ndarray) -> None:
    spare = owner()
    if spare is not None:
        spare.append(memory)
