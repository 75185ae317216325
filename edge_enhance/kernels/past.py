"""A stream's denoised picture in the CPU's memory.

It lies block by block, so it is one run of aligned memory without edges. Each 32-bit word holds two 16-bit codes.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..formats import PixelFormat, Plane
from .blocks import BLOCK, as_block, component_codes, join
from .compiler import inline
from .runs import BLOCK_WIDTH, LONG, prefetch, runs_of
from .surface import SurfaceType
from .vector import INT, LANES, filled, shuffle

_WORDS = ir.VectorType(INT, LANES)
_HISTORY = types.Array(types.uint32, 1, "C")


def history_format(layout: PixelFormat) -> PixelFormat:
    """Planar, with the frame's own chroma layout, and in 16 bits so that dark gradients do not band."""
    letters, (wide, tall) = layout.letters, layout.subsampling
    kinds = tuple(Plane(letter, wide, tall) if letter in "UV" else Plane(letter) for letter in letters)
    return PixelFormat(f"past_{letters}{wide}{tall}", kinds, 16)


def block_words(history: PixelFormat) -> int:
    return sum(runs_of(history).values()) // 2


@inline
def history_words(width: int, height: int, per_block: int) -> int:
    return -(-width // BLOCK_WIDTH) * -(-height // 2) * per_block


def _places(context: Any, builder: Any, source: SurfaceType, arguments: Any) -> tuple[list[Any], Any]:
    """Where each register of a block's words lies, and how many columns the frame has from the block on."""
    surface, history, x, y = arguments[:4]
    width, count = builder.extract_value(surface, 0), block_words(history_format(source.pixel_format))
    across = builder.udiv(builder.add(width, LONG(BLOCK_WIDTH - 1)), LONG(BLOCK_WIDTH))
    block = builder.add(builder.mul(builder.lshr(y, LONG(1)), across), builder.udiv(x, LONG(BLOCK_WIDTH)))
    start = builder.gep(context.make_array(_HISTORY)(context, builder, history).data, [builder.mul(block, LONG(count))])
    first = builder.bitcast(start, _WORDS.as_pointer())
    return [builder.gep(first, [LONG(at)]) for at in range(count // LANES)], builder.sub(width, x)


@intrinsic
def read_past(_typing: Any, source: Any, history: Any, x: Any, y: Any) -> Any:
    """What `history` holds for the block of `source` at `x`, `y`."""
    layout = history_format(source.pixel_format)

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        places, halves = _places(context, builder, source, arguments)[0], []
        prefetch(builder, builder.ptrtoint(places[0], LONG), 4 * block_words(layout))
        for words in (builder.load(place, align=4) for place in places):
            halves += [builder.and_(words, filled(_WORDS, 0xFFFF)), builder.lshr(words, filled(_WORDS, 16))]
        runs = {run: [halves.pop(0) for _ in range(count // LANES)] for run, count in runs_of(layout).items()}
        return as_block(builder, layout, {run: join(builder, pieces) for run, pieces in runs.items()})

    return BLOCK(source, _HISTORY, types.int64, types.int64), generate


@intrinsic
def write_past(_typing: Any, source: Any, history: Any, x: Any, y: Any, block: Any) -> Any:
    layout = history_format(source.pixel_format)

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        (places, columns), halves = _places(context, builder, source, arguments), []
        for run, count in runs_of(layout).items():
            (codes,) = component_codes(builder, layout, run, arguments[4], columns).values()
            halves += [shuffle(builder, codes, codes, list(range(at, at + LANES))) for at in range(0, count, LANES)]
        for place, low, high in zip(places, halves[::2], halves[1::2]):
            builder.store(builder.or_(low, builder.shl(high, filled(_WORDS, 16))), place, align=4)

    return types.none(source, _HISTORY, types.int64, types.int64, BLOCK), generate
