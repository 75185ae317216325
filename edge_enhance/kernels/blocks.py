"""Reading and writing a surface in blocks: the one place that knows how samples make up pixels.

In a kernel a block is four vectors of codes, R G B A or Y U V A, each with the upper row's two registers and then the
lower row's. A component that the format lacks is zero. Chroma is repeated on the way in and averaged on the way out.
"""

from __future__ import annotations

from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..formats import PixelFormat, Plane
from .runs import BLOCK_WIDTH, LONG, Run, Runs
from .vector import INT, LANES, REGISTER, Vector, filled, shuffle, splat

BLOCK = types.UniTuple(Vector(4), 4)
_BYTE = ir.IntType(8)
_COMPONENT = {"R": 0, "G": 1, "B": 2, "Y": 0, "U": 1, "V": 2, "A": 3}


def _positions(plane: Plane, letter: str) -> list[int]:
    """Where a component's samples lie in a run."""
    return [at for at, found in enumerate(plane.pattern * (BLOCK_WIDTH // plane.wide)) if found == letter]


def join(builder: Any, pieces: list[Any]) -> Any:
    count = len(pieces) * pieces[0].type.count
    while len(pieces) > 1:
        pieces = pieces + [ir.Constant(pieces[0].type, ir.Undefined)] * (len(pieces) % 2)
        lanes = list(range(2 * pieces[0].type.count))
        pieces = [shuffle(builder, pieces[at], pieces[at + 1], lanes) for at in range(0, len(pieces), 2)]
    return shuffle(builder, pieces[0], pieces[0], list(range(count)))


def _to_codes(builder: Any, pixel_format: PixelFormat, samples: Any) -> Any:
    """Samples as 32-bit integers. Sums of codes are that already."""
    if samples.type.element == INT:
        return samples
    codes = builder.zext(samples, ir.VectorType(INT, samples.type.count))
    return builder.lshr(codes, filled(codes.type, pixel_format.shift))


def _word(pixel_format: PixelFormat, plane: Plane) -> Any:
    """The integers that each hold one group of a run, or None. Shifts and masks part those for less than shuffles."""
    size = len(plane.pattern)
    if pixel_format.bits == 8 and size == len(set(plane.pattern)) > 1:
        return ir.VectorType(ir.IntType(16 if size == 2 else 32), BLOCK_WIDTH // plane.wide)
    return None


def _component(builder: Any, pixel_format: PixelFormat, plane: Plane, samples: Any, letter: str) -> Any:
    """One component's samples in a run."""
    positions, size, word = _positions(plane, letter), len(plane.pattern), _word(pixel_format, plane)
    if word is None or samples.type.element != _BYTE:
        return shuffle(builder, samples, samples, positions)
    padded = [group * size + min(at, size - 1) for group in range(word.count) for at in range(word.element.width // 8)]
    lanes = ir.VectorType(INT, word.count)
    words = builder.zext(builder.bitcast(shuffle(builder, samples, samples, padded), word), lanes)
    return builder.and_(builder.lshr(words, filled(lanes, 8 * positions[0])), filled(lanes, 255))


def _separate(builder: Any, pixel_format: PixelFormat, runs: dict[Run, Any]) -> list[list[Any]]:
    """Each component's four registers. Those that `runs` do not hold are zero."""
    components = [[filled(REGISTER, 0)] * 4 for _ in range(4)]
    for (index, row), samples in runs.items():
        plane = pixel_format.planes[index]
        for letter in dict.fromkeys(plane.pattern):
            floats = _component(builder, pixel_format, plane, samples, letter)
            count = floats.type.count
            if not pixel_format.is_floats:
                codes = _to_codes(builder, pixel_format, floats)
                floats = builder.sitofp(codes, ir.VectorType(REGISTER.element, count))
            sources = [pixel * count // BLOCK_WIDTH for pixel in range(BLOCK_WIDTH)]
            registers = [shuffle(builder, floats, floats, sources[at : at + LANES]) for at in (0, LANES)]
            components[_COMPONENT[letter]][2 * row : 2 * (row + plane.tall)] = registers * plane.tall
    return components


def as_block(builder: Any, pixel_format: PixelFormat, runs: dict[Run, Any]) -> Any:
    components = _separate(builder, pixel_format, runs)
    return cgutils.pack_array(builder, [cgutils.pack_array(builder, registers) for registers in components])


def _rounded(builder: Any, pixel_format: PixelFormat, floats: Any) -> Any:
    if pixel_format.is_floats:
        return floats
    rounded = builder.fadd(floats, filled(floats.type, 0.5), flags=("contract",))
    codes = builder.fptosi(rounded, ir.VectorType(INT, floats.type.count))
    if not pixel_format.is_rgb:  # The curve itself keeps RGB in range.
        for comparison, limit in ((">", 0), ("<", 2**pixel_format.bits - 1)):
            bound = filled(codes.type, limit)
            codes = builder.select(builder.icmp_signed(comparison, codes, bound), codes, bound)
    return builder.shl(codes, filled(codes.type, pixel_format.shift))


def _sum_of_pairs(builder: Any, row: Any, columns: Any) -> Any:
    """Halve a row. At an odd right edge the last pixel counts twice."""
    even, odd = (shuffle(builder, row, row, list(range(first, BLOCK_WIDTH, 2))) for first in (0, 1))
    odd_columns = ir.Constant(ir.VectorType(INT, LANES), list(range(1, BLOCK_WIDTH, 2)))
    inside = builder.icmp_signed("<", odd_columns, splat(builder, builder.trunc(columns, INT)))
    return builder.fadd(even, builder.select(inside, odd, even))


def _interleave(builder: Any, plane: Plane, parts: dict[str, Any]) -> Any:
    """Join each component's samples into one run. Concatenating first is the shape that LLVM knows as `st3`."""
    order: dict[int, int] = {}
    pieces: list[Any] = []
    for letter, part in parts.items():
        order.update({at: len(pieces) * BLOCK_WIDTH + lane for lane, at in enumerate(_positions(plane, letter))})
        pieces.append(shuffle(builder, part, part, [lane % part.type.count for lane in range(BLOCK_WIDTH)]))
    joined = join(builder, pieces)
    return shuffle(builder, joined, joined, [order[at] for at in range(len(order))])


def component_codes(builder: Any, pixel_format: PixelFormat, run: Run, block: Any, columns: Any) -> dict[str, Any]:
    """The samples of each component in a run, each in 32 bits."""
    plane, parts = pixel_format.planes[run[0]], {}
    for letter in dict.fromkeys(plane.pattern):
        registers = cgutils.unpack_tuple(builder, builder.extract_value(block, _COMPONENT[letter]))
        rows = [join(builder, registers[at : at + 2]) for at in (0, 2)]
        total = builder.fadd(*rows) if plane.tall == 2 else rows[run[1]]
        if len(_positions(plane, letter)) < BLOCK_WIDTH:
            total = _sum_of_pairs(builder, total, columns)
            total = builder.fmul(total, filled(total.type, 0.5 / plane.tall), flags=("contract",))
        parts[letter] = _rounded(builder, pixel_format, total)
    return parts


def _make_run(builder: Any, pixel_format: PixelFormat, run: Run, block: Any, columns: Any) -> Any:
    plane, parts = pixel_format.planes[run[0]], component_codes(builder, pixel_format, run, block, columns)
    word = _word(pixel_format, plane)
    if word is not None:
        shifted = (builder.shl(part, filled(part.type, 8 * at)) for at, part in enumerate(parts.values()))
        size = word.element.width // 8
        words = builder.trunc(reduce(builder.or_, shifted), word)
        padded = builder.bitcast(words, ir.VectorType(_BYTE, size * word.count))
        return shuffle(builder, padded, padded, [at for at in range(size * word.count) if at % size < len(parts)])
    if not pixel_format.is_floats:
        sample = ir.IntType(8 * pixel_format.dtype.itemsize)
        parts = {letter: builder.trunc(part, ir.VectorType(sample, part.type.count)) for letter, part in parts.items()}
    return _interleave(builder, plane, parts)


@intrinsic
def read_block(_typing: Any, surface: Any, x: Any, y: Any) -> Any:
    """The block at `x`, `y`. Lanes past the right edge hold code zero."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return as_block(builder, surface.pixel_format, Runs(context, builder, surface, *arguments).load())

    return BLOCK(surface, types.int64, types.int64), generate


@intrinsic
def sum_blocks(_typing: Any, surface: Any, x: Any, top: Any, bottom: Any) -> Any:
    """The sum of each column of the blocks from `top` down to `bottom`, as three vectors of one row.

    Samples are added as they lie in memory, and separated into components only once.
    """
    pixel_format = surface.pixel_format

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        zeros = filled(ir.VectorType(INT, LANES), 0)
        totals = [
            [cgutils.alloca_once_value(builder, zeros) for _ in range(2 * len(plane.pattern) // plane.wide)]
            for plane in pixel_format.planes
        ]
        with cgutils.for_range_slice(builder, arguments[2], arguments[3], LONG(2)) as (y, _):
            for (index, _), samples in Runs(context, builder, surface, arguments[0], arguments[1], y).load().items():
                for at, total in enumerate(totals[index]):
                    piece = shuffle(builder, samples, samples, list(range(at * LANES, (at + 1) * LANES)))
                    builder.store(builder.add(builder.load(total), _to_codes(builder, pixel_format, piece)), total)
        runs = {}
        for index, plane in enumerate(pixel_format.planes):
            pieces = [builder.mul(builder.load(total), filled(zeros.type, plane.tall)) for total in totals[index]]
            runs[index, 0] = join(builder, pieces)
        components = _separate(builder, pixel_format, runs)[:3]
        return cgutils.pack_array(builder, [cgutils.pack_array(builder, registers[:2]) for registers in components])

    return types.UniTuple(Vector(2), 3)(surface, types.int64, types.int64, types.int64), generate


@intrinsic
def write_block(_typing: Any, surface: Any, x: Any, y: Any, block: Any) -> Any:
    """Round a block to codes and store the part that lies inside the frame."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        runs = Runs(context, builder, surface, *arguments[:3])
        runs.store(
            {run: _make_run(builder, surface.pixel_format, run, arguments[3], runs.columns) for run in runs.types}
        )

    return types.none(surface, types.int64, types.int64, BLOCK), generate
