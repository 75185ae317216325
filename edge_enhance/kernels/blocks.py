"""Reading and writing a surface in blocks: the one place that knows pixel layouts, strides and frame edges.

A block is two rows of `BLOCK_WIDTH` pixels, from an even row and column. It is four vectors of codes, R G B A or
Y U V A, each with the upper row's two registers and then the lower row's. A component that the format lacks is zero.
Chroma is repeated on the way in and averaged on the way out. On an odd last row, that row serves as both.

A whole block of densely packed pixels moves with vector loads and stores. Any other goes sample by sample through a
small buffer, so nothing outside the frame is ever touched.
"""

from __future__ import annotations

from typing import Any, Callable

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..formats import Plane
from .surface import SurfaceType
from .vector import INT, LANES, Vector, shuffle, splat

BLOCK_WIDTH = 2 * LANES
_BLOCK = types.UniTuple(Vector(4), 4)
_COMPONENT = {"R": 0, "G": 1, "B": 2, "Y": 0, "U": 1, "V": 2, "A": 3}
_LONG = ir.IntType(64)
_FLOAT = ir.FloatType()


def _positions(plane: Plane, letter: str) -> list[int]:
    """Where a component's samples lie in one row of a block."""
    return [at for at, found in enumerate(plane.pattern * (BLOCK_WIDTH // plane.wide)) if found == letter]


def _filled(kind: Any, value: float) -> Any:
    return ir.Constant(kind, [value] * kind.count)


class _Access:
    """Emits the code for one block of one surface."""

    def __init__(self, context: Any, builder: Any, kind: SurfaceType, surface: Any, x: Any, y: Any) -> None:
        self.builder, self.format, self.x = builder, kind.pixel_format, x
        self.surface = cgutils.create_struct_proxy(kind)(context, builder, value=surface)
        self.sample = _FLOAT if self.format.is_floats else ir.IntType(8 * self.format.dtype.itemsize)
        below = builder.add(y, _LONG(1))
        self.rows = (y, builder.select(builder.icmp_signed("<", below, self.surface.height), below, y))
        remaining = builder.sub(self.surface.width, x)
        whole = builder.icmp_signed(">=", remaining, _LONG(BLOCK_WIDTH))
        self.count = builder.select(whole, _LONG(BLOCK_WIDTH), remaining)
        self.direct = builder.and_(whole, cgutils.is_true(builder, self.surface.dense))
        # A run is one row of one plane.
        self.runs = [(index, row) for index, plane in enumerate(self.format.planes) for row in range(2 // plane.tall)]

    def run_type(self, index: int) -> Any:
        plane = self.format.planes[index]
        return ir.VectorType(self.sample, BLOCK_WIDTH // plane.wide * len(plane.pattern))

    def _row_address(self, index: int, row: int) -> Any:
        builder = self.builder
        base, stride = (builder.extract_value(self.surface.planes, [index, field]) for field in (0, 1))
        return builder.add(
            base, builder.mul(builder.udiv(self.rows[row], _LONG(self.format.planes[index].tall)), stride)
        )

    def run_pointer(self, index: int, row: int) -> Any:
        builder, plane = self.builder, self.format.planes[index]
        group_bytes = _LONG(len(plane.pattern) * self.format.dtype.itemsize)
        offset = builder.mul(builder.udiv(self.x, _LONG(plane.wide)), group_bytes)
        return builder.inttoptr(builder.add(self._row_address(index, row), offset), self.run_type(index).as_pointer())

    def each_sample(self, index: int, row: int, buffer: Any, visit: Callable[[Any, Any], None]) -> None:
        """Call `visit(in_frame, in_buffer)` with pointers to each sample of a run that lies inside the frame."""
        builder, plane = self.builder, self.format.planes[index]
        group_stride, sample_stride = (builder.extract_value(self.surface.planes, [index, field]) for field in (2, 3))
        first = builder.udiv(self.x, _LONG(plane.wide))
        start = builder.add(self._row_address(index, row), builder.mul(first, group_stride))
        groups = builder.udiv(builder.add(self.count, _LONG(plane.wide - 1)), _LONG(plane.wide))
        samples = builder.bitcast(buffer, self.sample.as_pointer())
        with cgutils.for_range(builder, groups) as loop:
            group = builder.add(start, builder.mul(loop.index, group_stride))
            for sample in range(len(plane.pattern)):
                address = builder.add(group, builder.mul(_LONG(sample), sample_stride))
                slot = builder.add(builder.mul(loop.index, _LONG(len(plane.pattern))), _LONG(sample))
                visit(builder.inttoptr(address, self.sample.as_pointer()), builder.gep(samples, [slot]))

    def copy(self, source: Any, target: Any) -> None:
        # Volatile, or LLVM spends seconds vectorising loops that run a few times a row.
        self.builder.store_atomic(self.builder.load(source, align=1), target, "unordered", self.format.dtype.itemsize)

    def to_floats(self, samples: Any) -> Any:
        if self.sample == _FLOAT:
            return samples
        codes = self.builder.zext(samples, ir.VectorType(INT, samples.type.count))
        codes = self.builder.lshr(codes, _filled(codes.type, self.format.shift))
        return self.builder.sitofp(codes, ir.VectorType(_FLOAT, samples.type.count))

    def to_samples(self, floats: Any) -> Any:
        if self.sample == _FLOAT:
            return floats
        builder = self.builder
        rounded = builder.fadd(floats, _filled(floats.type, 0.5), flags=("contract",))
        codes = builder.fptosi(rounded, ir.VectorType(INT, floats.type.count))
        if not self.format.is_rgb:  # The curve itself keeps RGB in range.
            for comparison, limit in ((">", 0), ("<", 2**self.format.bits - 1)):
                bound = _filled(codes.type, limit)
                codes = builder.select(builder.icmp_signed(comparison, codes, bound), codes, bound)
        codes = builder.shl(codes, _filled(codes.type, self.format.shift))
        return builder.trunc(codes, ir.VectorType(self.sample, floats.type.count))

    def mean_of_pairs(self, row: Any) -> Any:
        """Halve a row. At an odd right edge the last pixel stands alone."""
        builder = self.builder
        even, odd = (shuffle(builder, row, row, list(range(first, BLOCK_WIDTH, 2))) for first in (0, 1))
        columns = ir.Constant(ir.VectorType(INT, LANES), list(range(1, BLOCK_WIDTH, 2)))
        inside = builder.icmp_signed("<", columns, splat(builder, builder.trunc(self.count, INT)))
        return builder.fadd(even, builder.select(inside, odd, even))


def _read(access: _Access) -> Any:
    builder = access.builder
    slots = {run: cgutils.alloca_once(builder, access.run_type(run[0])) for run in access.runs}
    with builder.if_else(access.direct, likely=True) as (direct, staged):
        with direct:
            for run, slot in slots.items():
                builder.store(builder.load(access.run_pointer(*run), align=1), slot)
        with staged:
            for run, slot in slots.items():
                buffer = cgutils.alloca_once(builder, access.run_type(run[0]))
                builder.store(ir.Constant(access.run_type(run[0]), None), buffer)
                access.each_sample(*run, buffer, access.copy)
                builder.store(builder.load(buffer), slot)

    components = [[_filled(ir.VectorType(_FLOAT, LANES), 0)] * 4 for _ in range(4)]
    for (index, row), slot in slots.items():
        plane, samples = access.format.planes[index], builder.load(slot)
        for letter in dict.fromkeys(plane.pattern):
            positions = _positions(plane, letter)
            floats = access.to_floats(shuffle(builder, samples, samples, positions))
            sources = [pixel * len(positions) // BLOCK_WIDTH for pixel in range(BLOCK_WIDTH)]
            registers = [shuffle(builder, floats, floats, sources[at : at + LANES]) for at in (0, LANES)]
            components[_COMPONENT[letter]][2 * row : 2 * (row + plane.tall)] = registers * plane.tall
    return cgutils.pack_array(builder, [cgutils.pack_array(builder, registers) for registers in components])


def _interleave(builder: Any, plane: Plane, parts: dict[str, Any]) -> Any:
    """Join each component's samples into one run. Concatenating first is the shape that LLVM knows as `st3`."""
    order, pieces = {}, []
    for letter, part in parts.items():
        order.update({at: len(pieces) * BLOCK_WIDTH + lane for lane, at in enumerate(_positions(plane, letter))})
        pieces.append(shuffle(builder, part, part, [lane % part.type.count for lane in range(BLOCK_WIDTH)]))
    pieces += [ir.Constant(pieces[0].type, ir.Undefined)] * (4 - len(pieces))
    halves = [shuffle(builder, *pieces[at : at + 2], list(range(2 * BLOCK_WIDTH))) for at in (0, 2)]
    return shuffle(builder, *halves, [order[at] for at in range(len(order))])


def _write(access: _Access, block: Any) -> None:
    builder = access.builder
    runs = {}
    for index, row in access.runs:
        plane, parts = access.format.planes[index], {}
        for letter in dict.fromkeys(plane.pattern):
            registers = cgutils.unpack_tuple(builder, builder.extract_value(block, _COMPONENT[letter]))
            rows = [shuffle(builder, *registers[at : at + 2], list(range(BLOCK_WIDTH))) for at in (0, 2)]
            total = builder.fadd(*rows) if plane.tall == 2 else rows[row]
            if len(_positions(plane, letter)) < BLOCK_WIDTH:
                total = access.mean_of_pairs(total)
                total = builder.fmul(total, _filled(total.type, 0.5 / plane.tall), flags=("contract",))
            parts[letter] = access.to_samples(total)
        runs[index, row] = _interleave(builder, plane, parts)

    with builder.if_else(access.direct, likely=True) as (direct, staged):
        with direct:
            for run, samples in runs.items():
                builder.store(samples, access.run_pointer(*run), align=1)
        with staged:
            for run, samples in runs.items():
                buffer = cgutils.alloca_once(builder, samples.type)
                builder.store(samples, buffer)
                access.each_sample(*run, buffer, lambda in_frame, in_buffer: access.copy(in_buffer, in_frame))


@intrinsic
def read_block(_typing: Any, surface: Any, x: Any, y: Any) -> Any:
    """The block at `x`, `y`. Lanes past the right edge hold code zero."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _read(_Access(context, builder, surface, *arguments))

    return _BLOCK(surface, types.int64, types.int64), generate


@intrinsic
def write_block(_typing: Any, surface: Any, x: Any, y: Any, block: Any) -> Any:
    """Round a block to codes and store the part that lies inside the frame."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        _write(_Access(context, builder, surface, *arguments[:3]), arguments[3])

    return types.none(surface, types.int64, types.int64, _BLOCK), generate
