"""The passes over a frame on the GPU, and U3LIE's estimator there.

A host frame crosses in bands, each on its own stream, so that the CPU's copy of one overlaps the transfer and the
kernel of another. With mapped memory there are no transfers. A frame that is on the device stays there.
"""

from __future__ import annotations

from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numba import cuda

from ...formats import PixelFormat
from ...frame import Frame
from ...kernels.cuda import apply, network, thumbnail
from ...kernels.cuda.apply import Transform
from ...kernels.cuda.images import Traits
from ...kernels.denoise import Blend, sampled_boxes
from ...kernels.pixels import Memory
from ...kernels.surface import PLANAR_FLOATS, colour_constants
from ...kernels.threads import run_shared, thread_count
from ..estimators import NativeCurve
from .device_frames import DeviceFrame
from .driver import Pointer, launch, pointer_to, synchronize
from .memory import STREAM_COUNT, Buffer, Workspace, image_in, packed_placing, packed_planes

LEAST_BAND_PIXELS = 500_000
_MOST_COPIERS = 4
_ZERO = np.float32(0)
_UNCHANGED = (_ZERO,) * 3
_NO_BLEND = Blend(_ZERO, _UNCHANGED, _UNCHANGED, _ZERO, _ZERO, _ZERO)


@lru_cache(maxsize=64)
def _traits(layout: PixelFormat, width: int, height: int, matrix: str = "bt601", full_range: bool = True) -> Traits:
    (wide, tall), top, unit = layout.subsampling, np.float32(2**layout.bits - 1), np.float32(2**layout.shift)
    colour = colour_constants(layout, matrix, full_range)
    return Traits(width, height, wide - 1, tall - 1, layout.is_rgb, layout.letters == "Y", top, unit, colour)


def _estimate(
    space: Workspace, small: Pointer, shape: Any, weights: np.ndarray, strength: float, result: Pointer
) -> None:
    """The curve map of a thumbnail that is on the device."""
    size = (PLANAR_FLOATS, shape[2], shape[1])
    inputs = (image_in(small, packed_placing(*size), shape[2]), _traits(*size), _UNCHANGED, space.weights(weights))
    launch(network.estimate, network.launch_shape(*size[1:]), space.streams[0], *inputs, np.float32(strength), result)


def _copy_shares(_counter: Any, _scratch: Any, shares: Any) -> None:
    for share in shares:
        np.copyto(*share)


def _copy(source: Frame, target: Frame, threads: int) -> None:
    """On several cores, because one copies much slower than the bus."""
    count = thread_count(min(threads, _MOST_COPIERS), source.width * source.height)
    shares = []
    for plane, copy in zip(source.planes, target.planes):
        rows = -(-len(plane) // count)
        shares += [(copy[top : top + rows], plane[top : top + rows]) for top in range(0, len(plane), rows)]
    run_shared(_copy_shares, count, 0, iter(shares))


class GpuCurve(NativeCurve):
    runtime, on_gpu = "own CUDA kernels", True

    def estimate(self, thumbnail: np.ndarray, threads: int) -> np.ndarray:
        space = Workspace.current()
        result = space.buffer("map", thumbnail.size)
        _estimate(space, space.put("estimator", thumbnail), thumbnail.shape, self.packed, 1, result.device)
        return result.take((*thumbnail.shape[1:], 3), space.streams[0]).transpose(2, 0, 1)


class GpuPasses:
    def __init__(self, source: Any, target: Any, mapped: bool, threads: int = 1) -> None:
        """Both are `Frame`s, or both are `DeviceFrame`s."""
        self.source, self._target, self._mapped, self._threads = source, target, mapped, threads
        self._space = Workspace.current()
        self._stream = self._space.streams[0]
        self._on_device = isinstance(source, DeviceFrame)
        self._traits = _traits(source.pixel_format, source.width, source.height, source.matrix, source.full_range)
        count = 1 if self._on_device else min(STREAM_COUNT, source.width * source.height // LEAST_BAND_PIXELS) or 1
        tall = 2 * -(-source.height // (2 * count))
        self._bands = [(top, min(top + tall, source.height)) for top in range(0, source.height, tall)]

    def thumbnail(self, cell: int) -> np.ndarray:
        rows, columns = -(-self.source.height // cell), -(-self.source.width // cell)
        result = self._space.buffer("thumbnail", 3 * rows * columns)
        inputs = (self._image, self._traits, cell, rows, columns)
        launch(thumbnail.shrink, thumbnail.launch_shape(rows, columns, cell), self._stream, *inputs, result.device)
        return result.take((3, rows, columns), self._stream)

    def apply(self, transform: np.ndarray, cell: int, memory: Memory) -> None:
        channels, rows, columns = transform.shape
        values = self._space.put("transform", transform.transpose(1, 2, 0))
        self._apply(values, Transform(rows, columns, channels, np.float32(cell)), memory)

    def run_estimator(self, weights: np.ndarray, small: np.ndarray, strength: float, cell: int, memory: Memory) -> None:
        """U3LIE on this frame's thumbnail, and its curve on the frame. The map never leaves the device."""
        held, curve_map = self._space.buffer("thumbnail", small.size), self._space.scratch(small.size)
        if memory.exposure is not None:  # A stream has changed the thumbnail since it was made.
            held.put(small, self._stream)
        _estimate(self._space, held.device, small.shape, weights, strength, curve_map)
        self._apply(curve_map, Transform(small.shape[1], small.shape[2], 3, np.float32(cell)), memory)

    def run_network(self, weights: np.ndarray, strength: float, memory: Memory) -> None:
        width, height = self.source.width, self.source.height
        curve_map, shape = self._space.scratch(3 * width * height), network.launch_shape(width, height)
        inputs = (self._image, self._traits, memory.exposure or _UNCHANGED, self._space.weights(weights))
        launch(network.estimate, shape, self._stream, *inputs, np.float32(strength), curve_map)
        self._apply(curve_map, Transform(height, width, 3, np.float32(1)), memory)

    def copy(self) -> None:
        source, target = self.source, self._target
        if not self._on_device:
            source.copy_to(target)
        elif source.addresses != target.addresses:
            shape, size = apply.launch_shape(source.width, source.height), (source.width, source.height)
            launch(apply.copy, shape, self._stream, source.pixels, target.pixels, *size, source.channels)
            synchronize(self._stream)

    def new_history(self, layout: PixelFormat) -> Any:
        size = (layout, self.source.width, self.source.height)
        samples = pointer_to(cuda.to_device(np.zeros(packed_planes(*size)[-1][0], layout.dtype)))
        return image_in(samples, packed_placing(*size), self.source.width)

    def sample(self, history: Any, blend: Blend) -> np.ndarray:
        row_step, lefts = sampled_boxes(self.source.width, self.source.height)
        rows = -(-self.source.height // row_step)
        result = self._space.buffer("samples", 3 * rows * len(lefts))
        inputs = (self._image, history, self._traits, blend, row_step, self._space.put("lefts", lefts))
        launch(apply.sample, ((rows, 1), (len(lefts), 1)), self._stream, *inputs, result.device)
        return result.take((3, rows * len(lefts)), self._stream)

    def _apply(self, values: Pointer, shape: Transform, memory: Memory) -> None:
        source = self._image
        # A host frame is enhanced in place in its buffer, which carries its alpha.
        target = self._target.image if self._on_device else source
        if self._on_device and self.source.channels == 4:
            self.copy()
        history, blend = memory.past or (
            (self._space.buffer("no history", 1, np.uint16).device, *source[1:]),
            _NO_BLEND,
        )
        frame = (source, target, history, self._traits, blend, bool(memory.past), values, shape)
        if len(self._bands) > 1:
            synchronize(self._stream)
        for (top, bottom), stream in zip(self._bands, self._space.streams):
            threads = apply.launch_shape(self.source.width, bottom - top)
            launch(apply.apply, threads, stream, *frame, memory.exposure or _UNCHANGED, top, bottom)
            for start, end in () if self._on_device else self._spans(top, bottom):
                self._buffer.download(start, end, stream)
        for band, stream in zip(self._bands, self._space.streams):
            synchronize(stream)
            if not self._on_device:
                _copy(self._staged.rows(*band), self._target.rows(*band), self._threads)

    @cached_property
    def _planes(self) -> list[tuple[int, int]]:
        return packed_planes(self.source.pixel_format, self.source.width, self.source.height)

    @cached_property
    def _buffer(self) -> Buffer:
        return self._space.buffer("frame", self._planes[-1][0], self.source.pixel_format.dtype, self._mapped)

    @cached_property
    def _staged(self) -> Frame:
        return Frame.from_buffer(self._buffer.host, self.source.width, self.source.height, self.source.format)

    @cached_property
    def _image(self) -> Any:
        """The source on the device, sent there at its first use."""
        if self._on_device:
            return self.source.image
        for band, stream in zip(self._bands, self._space.streams):
            _copy(self.source.rows(*band), self._staged.rows(*band), self._threads)
            for start, end in self._spans(*band):
                self._buffer.upload(start, end, stream)
        for stream in self._space.streams[1 : len(self._bands)]:
            synchronize(stream)
        placing = packed_placing(self.source.pixel_format, self.source.width, self.source.height)
        return image_in(self._buffer.device, placing, self.source.width)

    def _spans(self, top: int, bottom: int) -> list[tuple[int, int]]:
        """A band's samples in each plane of the buffer."""
        return [
            (start + top // kind.tall * row, start + -(-bottom // kind.tall) * row)
            for kind, (start, row) in zip(self.source.pixel_format.planes, self._planes)
        ]
