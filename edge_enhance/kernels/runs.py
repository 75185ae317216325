"""The memory under a block of pixels: the one place that knows strides and frame edges.

A block is two rows of `BLOCK_WIDTH` pixels, from an even row and column. On an odd last row, that row serves as both.
A run is the block's share of one row of one plane. A whole, densely packed run moves with vector loads and stores.
Any other goes through a small buffer, so nothing outside the frame is ever touched.
"""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Iterator, Tuple

from llvmlite import ir
from numba.core import cgutils

from ..formats import PixelFormat
from .surface import SurfaceType
from .vector import INT, LANES

BLOCK_WIDTH = 2 * LANES
LONG = ir.IntType(64)
_LONGS = LONG.as_pointer()
_PREFETCH_BLOCKS, _LEAST_PREFETCH_BYTES = 4, 128
_PREFETCH_ROWS = 8
_CACHE_LINE = 64
_FIRST_LEVEL, _SECOND_LEVEL = 3, 2

Run = Tuple[int, int]
"""A plane's index, and the row within the block."""


def runs_of(pixel_format: PixelFormat) -> dict[Run, int]:
    """The samples in each run of a block."""
    return {
        (index, row): BLOCK_WIDTH // plane.wide * len(plane.pattern)
        for index, plane in enumerate(pixel_format.planes)
        for row in range(2 // plane.tall)
    }


def _fetch(builder: Any, address: Any, offsets: range, locality: int) -> None:
    signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INT, INT, INT])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    for offset in offsets:
        ahead = builder.inttoptr(builder.add(address, LONG(offset)), cgutils.voidptr_t)
        builder.call(function, [ahead, INT(0), INT(locality), INT(1)])


def prefetch(builder: Any, address: Any, size: int) -> None:
    """Fetch a few blocks ahead. Kernels walk many rows at once, more than the processor's own prefetcher follows."""
    first = max(_PREFETCH_BLOCKS * size, _LEAST_PREFETCH_BYTES)
    _fetch(builder, address, range(first, first + size, _CACHE_LINE), _FIRST_LEVEL)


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
        self.types = {run: ir.VectorType(self._sample, count) for run, count in runs_of(self._format).items()}
        self._buffers = {run: cgutils.alloca_once(builder, samples) for run, samples in self.types.items()}

    def load(self) -> dict[Run, Any]:
        """Each run's samples. Those past the right edge are zero."""
        builder = self._builder
        self._prefetch_below()
        with self._unless_direct():
            for run, buffer in self._buffers.items():
                cgutils.memset(builder, buffer, LONG(self.types[run].count * self._size), 0)
                for in_frame, in_buffer in self._each_piece(run):
                    builder.store(builder.load(in_frame, align=1), in_buffer, align=1)
        return {run: builder.load(self._pointer(run), align=1) for run in self.types}

    def store(self, runs: dict[Run, Any]) -> None:
        builder = self._builder
        for run, samples in runs.items():
            builder.store(samples, self._pointer(run), align=1)
        with self._unless_direct():
            for run in runs:
                for in_frame, in_buffer in self._each_piece(run):
                    builder.store(builder.load(in_buffer, align=1), in_frame, align=1)

    def _prefetch_below(self) -> None:
        """Short rows end before fetching along them gets up to speed."""
        builder = self._builder
        for (index, row), samples in self.types.items():
            plane, row_stride = self._format.planes[index], builder.extract_value(self._surface.planes, [index, 1])
            start = self._start((index, row), LONG(len(plane.pattern) * self._size))
            below = builder.add(start, builder.mul(row_stride, LONG(_PREFETCH_ROWS // plane.tall)))
            _fetch(builder, below, range(0, samples.count * self._size, _CACHE_LINE), _SECOND_LEVEL)

    @contextmanager
    def _unless_direct(self) -> Iterator[None]:
        """At Numba's odds of 1 to 99, LLVM takes the loops inside for the hot ones, and gives them the registers."""
        before = self._builder.block
        with self._builder.if_then(self._builder.not_(self._direct)):
            before.terminator.set_weights([1, 10**6])
            yield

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
        prefetch(builder, start, self.types[run].count * self._size)
        return builder.select(self._direct, builder.inttoptr(start, buffer.type), buffer)

    def _each_piece(self, run: Run) -> Iterator[tuple[Any, Any]]:
        """Emits loops over what lies inside the frame, with pointers there and to the buffer. Dense rows go faster."""
        builder, plane = self._builder, self._format.planes[run[0]]
        group_stride, sample_stride = (builder.extract_value(self._surface.planes, [run[0], field]) for field in (2, 3))
        start = self._start(run, group_stride)
        groups = builder.udiv(builder.add(self.columns, LONG(plane.wide - 1)), LONG(plane.wide))
        samples = builder.bitcast(self._buffers[run], self._sample.as_pointer())
        group_bytes = LONG(len(plane.pattern) * self._size)
        words = builder.mul(builder.udiv(builder.mul(groups, group_bytes), LONG(8)), self._surface.dense)
        for index in self._plain_loop(LONG(0), words):
            in_frame, in_buffer = builder.inttoptr(start, _LONGS), builder.bitcast(samples, _LONGS)
            yield builder.gep(in_frame, [index]), builder.gep(in_buffer, [index])
        for index in self._plain_loop(builder.udiv(builder.mul(words, LONG(8)), group_bytes), groups):
            group = builder.add(start, builder.mul(index, group_stride))
            for sample in range(len(plane.pattern)):
                address = builder.add(group, builder.mul(LONG(sample), sample_stride))
                slot = builder.add(builder.mul(index, LONG(len(plane.pattern))), LONG(sample))
                yield builder.inttoptr(address, self._sample.as_pointer()), builder.gep(samples, [slot])

    def _plain_loop(self, start: Any, end: Any) -> Iterator[Any]:
        with cgutils.for_range(self._builder, end, start) as loop:
            # Without the empty assembly statement, LLVM spends seconds vectorising loops that run a few times a row.
            self._builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], True)
            yield loop.index
