"""The default path's one full-size pass: enlarge a small curve map or affine grid, and apply it."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import float32

from .arithmetic import HALF, affine
from .compiler import inline, kernel, routine
from .denoise import curve_need, grid_need
from .pixels import Memory, curve_block, read_denoised, to_rgb, write_rgb
from .runs import BLOCK_WIDTH
from .surface import Surface
from .threads import claim, run_shared, thread_count
from .vector import LANES, in_order, load, spread, store, twice

GRID_CHANNELS = 12
_GRID_ROWS = 8
"""A grid's widened rows outgrow the first-level cache, so each stretch of them serves this many rows at once."""


def apply_transform(
    source: Surface, target: Surface, transform: np.ndarray, cell: int, threads: int, memory: Memory
) -> None:
    """`transform` is channels x rows x columns, one value for each cell, interpolated between the cells' centres.

    `cell` is a multiple of 4, so that no block lies across a row of centres. `target` may be `source`.
    """
    threads, floats, pitch = plan_applying(source.width, source.height, cell, len(transform), threads)
    call = (threads, floats, source, target, transform, cell, pitch)
    if len(transform) == GRID_CHANNELS:
        run_shared(apply_grid, *call, *memory.arguments[1:])
    else:
        run_shared(apply_curve, *call, *memory.arguments)


@inline
def plan_applying(width: int, height: int, cell: int, channels: int, threads: int) -> Any:
    """The threads worth waking, each one's scratch, and the pitch of the rows in it."""
    pitch = (((width + 3 * cell) // BLOCK_WIDTH + 3) * BLOCK_WIDTH // 16 | 1) * 16
    return thread_count(threads, width * height), (1 + 2 * channels) * pitch, pitch


@routine
def _widen(rows: Any, start: int, ramp: int, upper: Any, lower: Any, cell: int, pitch: int) -> None:
    """Write map row `upper` at full width to `start`, and the step from it to `lower` one pitch further on."""
    last = len(upper) - 1
    for gap in range(last + 2):
        left, right = max(gap - 1, 0), min(gap, last)
        step_left, step_right = lower[left] - upper[left], lower[right] - upper[right]
        origins = spread((upper[left], step_left))
        slopes = spread((upper[right] - upper[left], step_right - step_left))
        # A store may run past its gap. The next gap overwrites that.
        for x in range(0, cell, LANES):
            values = origins + slopes * load(rows, (ramp, ramp), x)
            store(rows, (start, start + pitch), gap * cell - cell // 2 + x, values, 0)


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
    source: Any, target: Any, x: int, y: int, rows: Any, at: int, pitch: int, depth: Any, history: Any, blend: Any
) -> None:
    """A grid carries its stream's exposure in its own gains."""
    need = grid_need(_value(rows, at, pitch, 0, depth), _value(rows, at, pitch, 5, depth))
    block = read_denoised(source, x, y, history, blend, need)
    before = to_rgb(source, block[0], block[1], block[2])
    red, green = _grid_colour(before, rows, at, pitch, depth), _grid_colour(before, rows, at + 8 * pitch, pitch, depth)
    write_rgb(
        source, target, x, y, block, before, (red, green, _grid_colour(before, rows, at + 16 * pitch, pitch, depth))
    )


@inline
def _depth(rows: Any, y: int, top: int, height: int) -> Any:
    """How far a block's two rows lie from the row of centres above them to the one below."""
    first, second = rows[np.uint64(y - top)], rows[np.uint64(min(y + 1, height - 1) - top)]
    return spread((first, first, second, second))


@inline
def _next_band(counter: Any, rows: Any, transform: Any, cell: int, pitch: int) -> Any:
    """Claim the band between two rows of centres, and widen those. Returns its top, and where column 0 lies in `rows`.

    `rows` holds a ramp across one cell, then two rows for each channel, each with room for half a cell on its left.
    """
    for x in range(cell):
        rows[x] = (float32(x) + HALF) / float32(cell)
    start = pitch + (cell // 2 + LANES - 1) // LANES * LANES
    gap, last = claim(counter), transform.shape[1] - 1
    for channel in range(len(transform) if gap <= last + 1 else 0):
        upper, lower = transform[channel, max(gap - 1, 0)], transform[channel, min(gap, last)]
        _widen(rows, start + 2 * pitch * channel, 0, upper, lower, cell, pitch)
    return gap * cell - cell // 2, start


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
    while True:
        top, start = _next_band(counter, rows, curve_map, cell, pitch)
        if top >= source.height:
            return
        for y in range(max(top, 0), min(top + cell, source.height), 2):
            depth = _depth(rows, y, top, source.height)
            for x in range(0, source.width, BLOCK_WIDTH):
                block = read_denoised(
                    source, x, y, history, blend, curve_need(_value(rows, start + x, pitch, 1, depth))
                )
                curve_block(source, target, x, y, block, _three(rows, start + x, pitch, depth), exposure)


@kernel
def apply_grid(
    counter: Any, rows: Any, source: Any, target: Any, grid: Any, cell: int, pitch: int, history: Any, blend: Any
) -> None:
    while True:
        top, start = _next_band(counter, rows, grid, cell, pitch)
        if top >= source.height:
            return
        bottom = min(top + cell, source.height)
        for first in range(max(top, 0), bottom, _GRID_ROWS):
            for x in range(0, source.width, BLOCK_WIDTH):
                for y in range(first, min(first + _GRID_ROWS, bottom), 2):
                    _grid_block(
                        source,
                        target,
                        x,
                        y,
                        rows,
                        start + x,
                        pitch,
                        _depth(rows, y, top, source.height),
                        history,
                        blend,
                    )
