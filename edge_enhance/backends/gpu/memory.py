"""Buffers that are allocated once, and where a frame's samples lie in them."""

from __future__ import annotations

import math
import threading
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Iterator

import numpy as np
from numba import cuda

from ...errors import reason
from ...formats import PixelFormat
from . import driver

STREAM_COUNT = 4
_local = threading.local()


@contextmanager
def gpu_errors() -> Iterator[None]:
    """The driver's errors, such as running out of memory, as one line."""
    try:
        yield
    except Exception as error:
        if not type(error).__name__.lower().startswith(("cuda", "nvvm", "nvjitlink", "link")):
            raise
        raise driver.gpu_failure(reason(error)) from error


class Buffer:
    """Flat memory that both sides reach: one mapped array, or a pinned one and its twin on the device."""

    def __init__(self, count: int, dtype: Any, mapped: bool = False) -> None:
        array = cuda.mapped_array(count, dtype) if mapped else cuda.device_array(count, dtype)
        self.device = driver.pointer_to(array)
        self.host: np.ndarray = np.asarray(array if mapped else cuda.pinned_array(count, dtype))
        self._mapped, self._host_address, self._size = mapped, self.host.ctypes.data, self.host.itemsize

    def upload(self, start: int, end: int, stream: Any) -> None:
        if not self._mapped:
            driver.upload(*self._span(start, end), stream)

    def download(self, start: int, end: int, stream: Any) -> None:
        if not self._mapped:
            driver.download(*self._span(start, end), stream)

    def _span(self, start: int, end: int) -> tuple[int, int, int]:
        return self.device + start * self._size, self._host_address + start * self._size, (end - start) * self._size

    def put(self, values: np.ndarray, stream: Any) -> driver.Pointer:
        self.host[: values.size].reshape(values.shape)[...] = values
        self.upload(0, values.size, stream)
        return self.device

    def take(self, shape: tuple[int, ...], stream: Any) -> np.ndarray:
        """Waits for the stream, and returns a new array."""
        count = math.prod(shape)
        self.download(0, count, stream)
        driver.synchronize(stream)
        return self.host[:count].reshape(shape).copy()


class Workspace:
    """One thread's streams and buffers. Buffers only grow, so a steady stream of frames allocates nothing."""

    def __init__(self) -> None:
        self.streams = [cuda.stream() for _ in range(STREAM_COUNT)]
        self._buffers: dict[tuple[Any, ...], Buffer] = {}
        self._scratch = driver.pointer(0, 0, np.float32, None)
        self._weights: tuple[Any, Any] = (None, None)

    @staticmethod
    def current() -> Workspace:
        cuda.current_context()  # This also makes it current in a new thread.
        if not hasattr(_local, "workspace"):
            _local.workspace = Workspace()
        return _local.workspace

    def buffer(self, purpose: str, count: int, dtype: Any = np.float32, mapped: bool = False) -> Buffer:
        key = (purpose, np.dtype(dtype), mapped)
        if key not in self._buffers or len(self._buffers[key].host) < count:
            self._buffers[key] = Buffer(count, dtype, mapped)
        return self._buffers[key]

    def put(self, purpose: str, values: np.ndarray) -> driver.Pointer:
        return self.buffer(purpose, values.size, values.dtype).put(values, self.streams[0])

    def weights(self, values: np.ndarray) -> driver.Pointer:
        """Sent only when they are not the last ones. They are never changed in place."""
        if self._weights[0] is not values:
            self._weights = values, self.put("weights", values)
        return self._weights[1]

    def scratch(self, count: int) -> driver.Pointer:
        """Floats that never leave the device."""
        if self._scratch.count < count:
            self._scratch = driver.pointer_to(cuda.device_array(count, np.float32))
        return self._scratch


def packed_planes(layout: PixelFormat, width: int, height: int) -> list[tuple[int, int]]:
    """The first sample of each plane, when they follow each other without padding, and the samples in its rows."""
    planes, start = [], 0
    for kind in layout.planes:
        rows, groups, samples = kind.shape(width, height)
        planes.append((start, groups * samples))
        start += rows * groups * samples
    return [*planes, (start, 0)]


@lru_cache(maxsize=64)
def packed_placing(layout: PixelFormat, width: int, height: int) -> tuple[tuple[int, int, int], ...]:
    """Each component's start, row step and column step among those samples."""
    found = {
        letter: (start + kind.pattern.index(letter), row, len(kind.pattern) // kind.pattern.count(letter))
        for kind, (start, row) in zip(layout.planes, packed_planes(layout, width, height))
        for letter in kind.pattern
    }
    return tuple(found[letter] for letter in (layout.letters * 3)[:3])


def image_in(samples: driver.Pointer, placing: tuple[tuple[int, int, int], ...], width: int) -> tuple[Any, ...]:
    """What the kernels call an image."""
    start, row, _ = placing[0]
    is_dense = samples.dtype == np.uint8 and placing == ((start, row, 3), (start + 1, row, 3), (start + 2, row, 3))
    words = driver.pointer(samples, samples.count // 4, np.int32, samples)
    return samples, placing, words, is_dense and not (samples | start | row | width) % 4
