"""The default path's one full-size pass: enlarge a small curve map or affine grid, and apply it."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import float32

from .arithmetic import HALF, ONE, ZERO, affine, clamp
from .compiler import inline, kernel, routine
from .denoise import curve_need, grid_need
from .pixels import Memory, curve_block, read_denoised, to_rgb, write_rgb
from .runs import BLOCK_WIDTH
from .surface import Surface
from .threads import next_band, run_shared, thread_count
from .vector import LANES, halves, in_order, lane_numbers, load, outer, spread, store, twice

GRID_CHANNELS = 12
_GRID_ROWS = 8
"""A grid's widened rows outgrow the first-level cache, so each stretch of them serves this many rows at once."""


def apply_transform(
    source: Surface, target: Surface, transform: np.ndarray, cell: int, threads: int, memory: Memory
) -> None:
    """`transform` is channels x rows x columns, one value for each cell, interpolated between the cells' centres.

    `cell` is a multiple of 4, so that no block lies across a row of centres. `target` may be `source`.
    """
    threads, floats, pitch = plan_applying(source.width, source.height, len(transform), threads)
    call = (threads, floats, source, target, transform, cell, pitch)
    if len(transform) == GRID_CHANNELS:
        run_shared(apply_grid, *call, *memory.arguments[1:])
    else:
        run_shared(apply_curve, *call, *memory.arguments)


@inline
def plan_applying(width: int, height: int, channels: int, threads: int) -> Any:
    """The threads worth waking, each one's scratch, and the pitch of the rows in it."""
    pitch = ((width // BLOCK_WIDTH + 1) * BLOCK_WIDTH // 16 + 1 | 1) * 16
    return thread_count(threads, width * height), 2 * channels * pitch, pitch


@routine
def _widen(rows: Any, pitch: int, transform: Any, channel: int, gap: int, cell: int, width: int) -> None:
    """For three channels, write the transform's row above `gap` at full width, and the step to the row below."""
    _, count, columns = transform.shape
    above, below, plane = max(gap - 1, 0) * columns, min(gap, count - 1) * columns, count * columns
    offsets = (above, above + plane, above + 2 * plane, below, below + plane, below + 2 * plane)
    values, start, per_pixel, first = transform[channel, 0], 2 * channel * pitch, ONE / float32(cell), 0
    for x in range(0, width + BLOCK_WIDTH - 1 - (width - 1) % BLOCK_WIDTH, LANES):
        while first < columns - 1 and first * cell + cell + cell // 2 <= x:
            first += 1
        # In cells from the centre of the first one that reaches these pixels. Past the outer centres it stands still.
        left = x - first * cell - cell // 2
        place = clamp((lane_numbers() + (float32(left) + HALF)) * per_pixel, ZERO, float32(columns - 1 - first))
        sums, column = outer(values, offsets, first, max(ONE - place, ZERO)), first + 1
        while column < columns and (column - first - 1) * cell < left + LANES:
            sums = sums + outer(values, offsets, column, max(min(place, float32(2) - place), ZERO))
            place, column = place - ONE, column + 1
        upper, lower = halves(sums)
        store(rows, (start,), x, upper, 2 * pitch)
        store(rows, (start + pitch,), x, lower - upper, 2 * pitch)


@inline
def _value(rows: Any, at: int, pitch: int, channel: int, depth: Any) -> Any:
    start = at + 2 * channel * pitch
    return twice(load(rows, (0, LANES), start)) + twice(load(rows, (0, LANES), start + pitch)) * depth


@inline
def _three(rows: Any, at: int, pitch: int, depth: Any) -> Any:
    return _value(rows, at, pitch, 0, depth), _value(rows, at, pitch, 1, depth), _value(rows, at, pitch, 2, depth)


@inline
def _grid_colour(rgb: Any, rows: Any, at: int, pitch: int, depth: Any) -> Any:
    red, green, blue = _three(rows, at, pitch, depth)
    return in_order(affine(rgb[0], rgb[1], rgb[2], (red, green, blue, _value(rows, at, pitch, 3, depth))))


@inline
def _grid_block(
    source: Any, target: Any, x: int, y: int, rows: Any, pitch: int, depth: Any, history: Any, blend: Any
) -> None:
    """A grid carries its stream's exposure in its own gains."""
    need = grid_need(_value(rows, x, pitch, 0, depth), _value(rows, x, pitch, 5, depth))
    block = read_denoised(source, x, y, history, blend, need)
    before = to_rgb(source, block[0], block[1], block[2])
    red, green = _grid_colour(before, rows, x, pitch, depth), _grid_colour(before, rows, x + 8 * pitch, pitch, depth)
    write_rgb(
        source, target, x, y, block, before, (red, green, _grid_colour(before, rows, x + 16 * pitch, pitch, depth))
    )


@inline
def _depth(y: int, top: int, cell: int, height: int) -> Any:
    """How far a block's two rows lie from the row of centres above them to the one below."""
    per_row = ONE / float32(cell)
    first, second = (float32(y - top) + HALF) * per_row, (float32(min(y + 1, height - 1) - top) + HALF) * per_row
    return spread((first, first, second, second))


@inline
def _widen_band(rows: Any, pitch: int, transform: Any, gap: int, cell: int, width: int) -> int:
    """Give `rows` two for each channel, for the band between two rows of centres. Returns that band's top."""
    for channel in range(0, len(transform) if gap <= transform.shape[1] else 0, 3):
        _widen(rows, pitch, transform, channel, gap, cell, width)
    return gap * cell - cell // 2


@kernel
def apply_curve(
    counter: Any,
    rows: Any,
    source: Any,
    target: Any,
    curve_map: Any,
    cell: int,
    pitch: int,
    exposure: Any,
    history: Any,
    blend: Any,
) -> None:
    gap = -1
    while True:
        gap = next_band(counter, gap, curve_map.shape[1] + 1, cell)
        top = _widen_band(rows, pitch, curve_map, gap, cell, source.width)
        if top >= source.height:
            return
        for y in range(max(top, 0), min(top + cell, source.height), 2):
            depth = _depth(y, top, cell, source.height)
            for x in range(0, source.width, BLOCK_WIDTH):
                block = read_denoised(source, x, y, history, blend, curve_need(_value(rows, x, pitch, 1, depth)))
                curve_block(source, target, x, y, block, _three(rows, x, pitch, depth), exposure)


@kernel
def apply_grid(
    counter: Any, rows: Any, source: Any, target: Any, grid: Any, cell: int, pitch: int, history: Any, blend: Any
) -> None:
    gap = -1
    while True:
        gap = next_band(counter, gap, grid.shape[1] + 1, cell)
        top = _widen_band(rows, pitch, grid, gap, cell, source.width)
        if top >= source.height:
            return
        bottom = min(top + cell, source.height)
        for first in range(max(top, 0), bottom, _GRID_ROWS):
            for x in range(0, source.width, BLOCK_WIDTH):
                for y in range(first, min(first + _GRID_ROWS, bottom), 2):
                    depth = _depth(y, top, cell, source.height)
                    _grid_block(source, target, x, y, rows, pitch, depth, history, blend)
