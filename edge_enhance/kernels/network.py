"""U3LIE over a whole picture, in tiles: the map of a thumbnail, or network and curve fused on every pixel."""

from __future__ import annotations

from typing import Any

import numpy as np

from .arithmetic import tanh
from .blocks import read_block, write_block
from .compiler import inline, kernel
from .denoise import curve_need
from .layers import HALO, LAYER_COUNT, PITCH, ROWS, SCRATCH_FLOATS, STRIP, advance, pad_right, ring_row
from .pixels import NO_MEMORY, Memory, curve_block, read_denoised, steadied, to_rgb
from .runs import BLOCK_WIDTH
from .surface import Surface
from .threads import claim, run_shared, thread_count
from .vector import LANES, load, store

_COST_IN_PASSES = 20
_TALLEST_TILE = 540


def estimate_map(thumbnail: np.ndarray, weights: np.ndarray, threads: int) -> np.ndarray:
    """The curve map of a 3 x rows x columns thumbnail."""
    curve_map = np.empty_like(thumbnail)
    run_network(Surface.of_floats(thumbnail), Surface.of_floats(curve_map), weights, 1, threads, NO_MEMORY)
    return curve_map


def run_network(
    source: Surface, target: Surface, weights: np.ndarray, strength: float, threads: int, memory: Memory
) -> None:
    """Enhance `source` into `target`, which must not overlap it. A target of floats gets the map itself."""
    threads, tall = plan_tiles(source.width, source.height, threads)
    run_shared(
        run_tiles, threads, SCRATCH_FLOATS, source, target, weights, np.float32(strength), tall, *memory.arguments
    )


@inline
def plan_tiles(width: int, height: int, threads: int) -> Any:
    """The threads worth waking, and a tile's height."""
    threads = thread_count(threads, width * height * _COST_IN_PASSES)
    # Each tile repeats 14 rows, so make them tall, in a number that the threads can share evenly.
    bands = threads * -(-height // (_TALLEST_TILE * threads))
    return threads, 2 * -(-height // (2 * bands))


@inline
def _row_pair(stage: int, y: int, below: int) -> Any:
    upper, lower = ring_row(stage, y), ring_row(stage, below)
    return upper, upper + LANES, lower, lower + LANES


@inline
def _read_rows(scratch: Any, source: Any, y: int, left: int, columns: int, exposure: Any) -> None:
    rows = _row_pair(0, y, y + 1)
    for x in range(0, columns, BLOCK_WIDTH):
        first, second, third, _ = read_block(source, left + x, y)
        red, green, blue = to_rgb(source, first, second, third)
        red, green, blue = steadied(red, green, blue, exposure)
        store(scratch, rows, x, red, 0)
        store(scratch, rows, x + PITCH, green, 0)
        store(scratch, rows, x + 2 * PITCH, blue, 0)
    pad_right(scratch, rows[0], 3, columns)
    pad_right(scratch, rows[2], 3, columns)


@inline
def _write_rows(
    scratch: Any,
    source: Any,
    target: Any,
    y: int,
    start: int,
    end: int,
    left: int,
    strength: Any,
    exposure: Any,
    history: Any,
    blend: Any,
) -> None:
    rows = _row_pair(LAYER_COUNT, y, min(y + 1, source.height - 1))
    for x in range(start, end, BLOCK_WIDTH):
        red = tanh(load(scratch, rows, x - left)) * strength
        green = tanh(load(scratch, rows, x - left + PITCH)) * strength
        blue = tanh(load(scratch, rows, x - left + 2 * PITCH)) * strength
        if target.is_floats:
            write_block(target, x, y, (red, green, blue, blue))
        else:
            block = read_denoised(source, x, y, history, blend, curve_need(green))
            curve_block(source, target, x, y, block, (red, green, blue), exposure)


@kernel
def run_tiles(
    counter: Any,
    scratch: Any,
    source: Any,
    target: Any,
    weights: Any,
    strength: Any,
    tall: int,
    exposure: Any,
    history: Any,
    blend: Any,
) -> None:
    width, height = source.width, source.height
    strips = (width + STRIP - 1) // STRIP
    while True:
        tile = claim(counter)
        top = tile // strips * tall
        if top >= height:
            return
        bottom = min(top + tall, height)
        start = tile % strips * STRIP
        end = min(start + STRIP, width)
        left = max(start - HALO, 0)
        columns = min(end + HALO, width) - left
        next_read, next_written = max(top - HALO, 0), top
        for y in range(top - 2 * LAYER_COUNT, bottom, ROWS):
            while next_read < min(y + ROWS + LAYER_COUNT, height):
                _read_rows(scratch, source, next_read, left, columns, exposure)
                next_read += 2
            advance(scratch, weights, y, top, bottom, height, columns)
            while next_written < bottom and min(next_written + 2, bottom) <= y + ROWS:
                _write_rows(scratch, source, target, next_written, start, end, left, strength, exposure, history, blend)
                next_written += 2
