"""Buffers that are allocated once, and other libraries' arrays, as the flat samples that the kernels take."""

from __future__ import annotations

import threading
from contextlib import contextmanager
from typing import Any, Iterator

import numpy as np
from numba import cuda

from ...errors import EnhanceError, InputError, reason
from ...formats import PixelFormat, find_format
from ...frame import array_format, check_size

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
        raise EnhanceError(f"the GPU failed ({reason(error)}); run edge-enhance doctor, or use --device cpu") from error


class Buffer:
    """Flat memory that both sides reach: one mapped array, or a pinned one and its twin on the device."""

    def __init__(self, count: int, dtype: Any, mapped: bool = False) -> None:
        self._mapped = mapped
        self.device = cuda.mapped_array(count, dtype) if mapped else cuda.device_array(count, dtype)
        self.host: np.ndarray = np.asarray(self.device if mapped else cuda.pinned_array(count, dtype))

    def upload(self, start: int, end: int, stream: Any) -> None:
        if not self._mapped:
            self.device[start:end].copy_to_device(self.host[start:end], stream)

    def download(self, start: int, end: int, stream: Any) -> None:
        if not self._mapped:
            self.device[start:end].copy_to_host(self.host[start:end], stream)

    def put(self, values: np.ndarray, stream: Any) -> Any:
        self.host[: values.size].reshape(values.shape)[...] = values
        self.upload(0, values.size, stream)
        return self.device

    def take(self, shape: tuple[int, ...], stream: Any) -> np.ndarray:
        """Waits for the stream, and returns a new array."""
        count = int(np.prod(shape))
        self.download(0, count, stream)
        stream.synchronize()
        return self.host[:count].reshape(shape).copy()


class Workspace:
    """One thread's streams and buffers. Buffers only grow, so a steady stream of frames allocates nothing."""

    def __init__(self) -> None:
        self.streams = [cuda.stream() for _ in range(STREAM_COUNT)]
        self._buffers: dict[tuple[Any, ...], Buffer] = {}
        self._scratch: Any = ()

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

    def put(self, purpose: str, values: np.ndarray) -> Any:
        return self.buffer(purpose, values.size, values.dtype).put(values, self.streams[0])

    def scratch(self, count: int) -> Any:
        """Floats that never leave the device."""
        if len(self._scratch) < count:
            self._scratch = cuda.device_array(count, np.float32)
        return self._scratch


def packed_planes(layout: PixelFormat, width: int, height: int) -> list[tuple[int, int]]:
    """The first sample of each plane, when they follow each other without padding, and the samples in its rows."""
    planes, start = [], 0
    for kind in layout.planes:
        rows, groups, samples = kind.shape(width, height)
        planes.append((start, groups * samples))
        start += rows * groups * samples
    return [*planes, (start, 0)]


def packed_placing(layout: PixelFormat, width: int, height: int) -> tuple[tuple[int, int, int], ...]:
    """Each component's start, row step and column step among those samples."""
    found = {
        letter: (start + kind.pattern.index(letter), row, len(kind.pattern) // kind.pattern.count(letter))
        for kind, (start, row) in zip(layout.planes, packed_planes(layout, width, height))
        for letter in kind.pattern
    }
    return tuple(found[letter] for letter in (layout.letters * 3)[:3])


class DeviceFrame:
    """An RGB, RGBA or grey array of PyCUDA, CuPy, torch or Numba, with the size, format and tags of a `Frame`."""

    matrix, full_range, timestamp = "bt601", True, None

    def __init__(self, array: Any) -> None:
        described = array.__cuda_array_interface__
        self.shape, self.dtype = tuple(described["shape"]), np.dtype(described["typestr"])
        self.format = array_format(self.dtype, self.shape)
        self.pixel_format, size = find_format(self.format), self.dtype.itemsize
        self.height, self.width, self.channels = shape = (*self.shape, 1)[:3]
        check_size(self.width, self.height)
        dense = (self.width * self.channels * size, self.channels * size, size)
        strides = (*(described.get("strides") or dense), size)[:3]
        address, self.read_only = described["data"]
        if described.get("mask") is not None or any(value % size for value in (address, *strides)):
            raise InputError("the device array is masked or misaligned; give a plain, contiguous one")
        steps = [stride // size for stride in strides]
        reaches = [(count - 1) * step for count, step in zip(shape, steps)]
        start, count = -sum(min(reach, 0) for reach in reaches), sum(map(abs, reaches)) + 1
        self.addresses = range(address - start * size, address + (count - start) * size)
        flat = {"shape": (count,), "strides": None, "data": (self.addresses.start, False), "version": 3}
        # This waits for the stream that the array names, if it names one.
        samples = cuda.from_cuda_array_interface({**described, **flat}, owner=array)
        self.pixels = (samples, start, *steps)
        self.image = (samples, tuple((start + at % self.channels * steps[2], *steps[:2]) for at in range(3)))


def device_frames(picture: Any, out: Any) -> tuple[DeviceFrame, DeviceFrame, Any]:
    """The source, the target, and the array that the target lies in."""
    source = DeviceFrame(picture)
    out = cuda.device_array(source.shape, source.dtype) if out is None else out
    if not hasattr(out, "__cuda_array_interface__"):
        raise InputError("the picture is on the GPU but out is not; give a device array, or leave it out")
    target = DeviceFrame(out)
    if (target.shape, target.dtype) != (source.shape, source.dtype) or target.read_only:
        raise InputError(f"out must be a writable {source.shape} array of {source.dtype}; give one, or leave it out")
    overlap = max(source.addresses.start, target.addresses.start) < min(source.addresses.stop, target.addresses.stop)
    if overlap and (source.addresses, source.pixels[1:]) != (target.addresses, target.pixels[1:]):
        raise InputError("out overlaps the picture; give the same array, or a separate one")
    return source, target, out
