"""The memory under a block of pixels: the one place that knows strides and frame edges.

A block is two rows of `BLOCK_WIDTH` pixels, from an even row and column. On an odd last row, that row serves as both.
A run is the block's share of one row of one plane. A whole, densely packed run moves with vector loads and stores.
Any other goes sample by sample through a small buffer, so nothing outside the frame is ever touched.
"""

from __future__ import annotations

from typing import Any, Iterator, Tuple

from llvmlite import ir
from numba.core import cgutils

from .surface import SurfaceType
from .vector import INT, LANES

BLOCK_WIDTH = 2 * LANES
LONG = ir.IntType(64)
_PREFETCH_BYTES = 384
_CACHE_LINE = 64

Run = Tuple[int, int]
"""A plane's index, and the row within the block."""


class Runs:
    """Emits the loads and stores for one block of one surface."""

    def __init__(self, context: Any, builder: Any, kind: SurfaceType, surface: Any, x: Any, y: Any) -> None:
        self._builder, self._format, self._x = builder, kind.pixel_format, x
        self._surface = cgutils.create_struct_proxy(kind)(context, builder, value=surface)
        self._size = self._format.dtype.itemsize
        self._sample = ir.FloatType() if self._format.is_floats else ir.IntType(8 * self._size)
        below = builder.add(y, LONG(1))
        self._rows = (y, builder.select(builder.icmp_signed("<", below, self._surface.height), below, y))
        remaining = builder.sub(self._surface.width, x)
        whole = builder.icmp_signed(">=", remaining, LONG(BLOCK_WIDTH))
        self.columns = builder.select(whole, LONG(BLOCK_WIDTH), remaining)
        """How many of the block's columns lie inside the frame."""
        self._direct = builder.and_(whole, cgutils.is_true(builder, self._surface.dense))
        self.types = {
            (index, row): ir.VectorType(self._sample, BLOCK_WIDTH // plane.wide * len(plane.pattern))
            for index, plane in enumerate(self._format.planes)
            for row in range(2 // plane.tall)
        }
        self._buffers = {run: cgutils.alloca_once(builder, samples) for run, samples in self.types.items()}

    def load(self) -> dict[Run, Any]:
        """Each run's samples. Those past the right edge are zero."""
        builder = self._builder
        with builder.if_then(builder.not_(self._direct), likely=False):
            for run, buffer in self._buffers.items():
                cgutils.memset(builder, buffer, LONG(self.types[run].count * self._size), 0)
                for in_frame, in_buffer in self._each_sample(run):
                    builder.store(builder.load(in_frame, align=1), in_buffer)
        return {run: builder.load(self._pointer(run), align=1) for run in self.types}

    def store(self, runs: dict[Run, Any]) -> None:
        builder = self._builder
        for run, samples in runs.items():
            builder.store(samples, self._pointer(run), align=1)
        with builder.if_then(builder.not_(self._direct), likely=False):
            for run in runs:
                for in_frame, in_buffer in self._each_sample(run):
                    builder.store(builder.load(in_buffer), in_frame, align=1)

    def _start(self, run: Run, group_stride: Any) -> Any:
        builder, (index, row) = self._builder, run
        plane = self._format.planes[index]
        base, row_stride = (builder.extract_value(self._surface.planes, [index, field]) for field in (0, 1))
        row_start = builder.add(base, builder.mul(builder.udiv(self._rows[row], LONG(plane.tall)), row_stride))
        return builder.add(row_start, builder.mul(builder.udiv(self._x, LONG(plane.wide)), group_stride))

    def _pointer(self, run: Run) -> Any:
        """The run in the frame, or its buffer. Choosing between loaded values would split them into single bytes."""
        builder, buffer = self._builder, self._buffers[run]
        start = self._start(run, LONG(len(self._format.planes[run[0]].pattern) * self._size))
        # The thumbnail reads many rows at once, more than the processor's own prefetcher follows.
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INT, INT, INT])
        prefetch = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        for offset in range(0, self.types[run].count * self._size, _CACHE_LINE):
            ahead = builder.inttoptr(builder.add(start, LONG(_PREFETCH_BYTES + offset)), cgutils.voidptr_t)
            builder.call(prefetch, [ahead, INT(0), INT(3), INT(1)])
        return builder.select(self._direct, builder.inttoptr(start, buffer.type), buffer)

    def _each_sample(self, run: Run) -> Iterator[tuple[Any, Any]]:
        """Emits a loop over the samples inside the frame, with pointers to each one there and in the buffer."""
        builder, plane = self._builder, self._format.planes[run[0]]
        group_stride, sample_stride = (builder.extract_value(self._surface.planes, [run[0], field]) for field in (2, 3))
        start = self._start(run, group_stride)
        groups = builder.udiv(builder.add(self.columns, LONG(plane.wide - 1)), LONG(plane.wide))
        samples = builder.bitcast(self._buffers[run], self._sample.as_pointer())
        with cgutils.for_range(builder, groups) as loop:
            # Without the empty assembly statement, LLVM spends seconds vectorising loops that run a few times a row.
            builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], True)
            group = builder.add(start, builder.mul(loop.index, group_stride))
            for sample in range(len(plane.pattern)):
                address = builder.add(group, builder.mul(LONG(sample), sample_stride))
                slot = builder.add(builder.mul(loop.index, LONG(len(plane.pattern))), LONG(sample))
                yield builder.inttoptr(address, self._sample.as_pointer()), builder.gep(samples, [slot])
