"""Other libraries' arrays on the GPU, as the flat samples that the kernels take."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
from numba import cuda

from ...errors import InputError
from ...formats import find_format
from ...frame import array_format, check_size
from . import driver
from .memory import image_in

_MISALIGNED = "the device array is masked or misaligned; give a plain, contiguous one"


@lru_cache(maxsize=64)
def _layout(shape: tuple[int, ...], typestr: str, strides: tuple[int, ...]) -> tuple[Any, ...]:
    """The format, the three sizes and their steps, and the first pixel's place among the samples that they span."""
    dtype = np.dtype(typestr)
    pixel_format, size = find_format(array_format(dtype, shape)), dtype.itemsize
    height, width, channels = sizes = (*shape, 1)[:3]
    check_size(width, height)
    strides = (*(strides or (width * channels * size, channels * size)), size)[:3]
    if any(stride % size for stride in strides):
        raise InputError(_MISALIGNED)
    steps = tuple(stride // size for stride in strides)
    reaches = [(count - 1) * step for count, step in zip(sizes, steps)]
    start, count = -sum(min(reach, 0) for reach in reaches), sum(map(abs, reaches)) + 1
    placing = tuple((start + at % channels * steps[2], *steps[:2]) for at in range(3))
    return dtype, pixel_format, (height, width, channels), steps, start, count, placing


class DeviceFrame:
    """An RGB, RGBA or grey array of PyCUDA, CuPy, torch or Numba, with the size, format and tags of a `Frame`."""

    matrix, full_range, timestamp = "bt601", True, None

    def __init__(self, array: Any, described: dict[str, Any]) -> None:
        self.shape, (address, self.read_only) = tuple(described["shape"]), described["data"]
        found = _layout(self.shape, described["typestr"], tuple(described.get("strides") or ()))
        self.dtype, self.pixel_format, (self.height, self.width, self.channels), steps, start, count, placing = found
        self.format, size = self.pixel_format.name, self.dtype.itemsize
        if described.get("mask") is not None or address % size:
            raise InputError(_MISALIGNED)
        if described.get("stream"):
            cuda.current_context()  # This makes it current in a new thread.
            driver.synchronize(described["stream"])
        self.addresses = range(address - start * size, address + (count - start) * size)
        samples = driver.pointer(self.addresses.start, count, self.dtype, array)
        self.pixels, self.image = (samples, start, *steps), image_in(samples, placing, self.width)


def device_frames(picture: Any, out: Any) -> tuple[DeviceFrame, DeviceFrame, Any]:
    """The source, the target, and the array that the target lies in."""
    source = DeviceFrame(picture, picture.__cuda_array_interface__)
    out = cuda.device_array(source.shape, source.dtype) if out is None else out
    described = getattr(out, "__cuda_array_interface__", None)
    if described is None:
        raise InputError("the picture is on the GPU but out is not; give a device array, or leave it out")
    target = DeviceFrame(out, described)
    if (target.shape, target.dtype) != (source.shape, source.dtype) or target.read_only:
        raise InputError(f"out must be a writable {source.shape} array of {source.dtype}; give one, or leave it out")
    overlap = max(source.addresses.start, target.addresses.start) < min(source.addresses.stop, target.addresses.stop)
    if overlap and (source.addresses, source.pixels[1:]) != (target.addresses, target.pixels[1:]):
        raise InputError("out overlaps the picture; give the same array, or a separate one")
    return source, target, out
