"""The default path's one full-size pass: enlarge a small curve map and apply the curve."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import float32

from .arithmetic import HALF
from .compiler import inline, kernel, routine
from .pixels import Memory, curve_block
from .runs import BLOCK_WIDTH
from .surface import Surface
from .threads import claim, run_shared, thread_count
from .vector import LANES, load, spread, store


def apply_curve_map(
    source: Surface, target: Surface, curve_map: np.ndarray, cell: int, threads: int, memory: Memory
) -> None:
    """`curve_map` is 3 x rows x columns, one value for each cell, and is interpolated between the cells' centres.

    `cell` is a multiple of 4, so that no block lies across a row of centres. `target` may be `source`.
    """
    pitch = ((source.width + 3 * cell) // BLOCK_WIDTH + 3) * BLOCK_WIDTH
    threads = thread_count(threads, source.width * source.height)
    run_shared(_apply, threads, 7 * pitch, source, target, curve_map, cell, pitch, *memory)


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
def _amounts(rows: Any, start: int, pitch: int, x: int, depth: Any) -> Any:
    registers = (start, start + LANES, start, start + LANES)
    return load(rows, registers, x) + load(rows, registers, x + pitch) * depth


@kernel
def _apply(
    counter: Any, rows: Any, source: Any, target: Any, curve_map: Any, cell: int, pitch: int, exposure: Any, past: Any
) -> None:
    # `rows` holds a ramp across one cell, then two rows for each colour, each with room for half a cell on its left.
    for x in range(cell):
        rows[x] = (float32(x) + HALF) / float32(cell)
    red = pitch + (cell // 2 + LANES - 1) // LANES * LANES
    green, blue = red + 2 * pitch, red + 4 * pitch
    last = curve_map.shape[1] - 1
    while True:
        gap = claim(counter)
        if gap > last + 1:
            return
        for channel in range(3):
            upper, lower = curve_map[channel, max(gap - 1, 0)], curve_map[channel, min(gap, last)]
            _widen(rows, red + 2 * pitch * channel, 0, upper, lower, cell, pitch)
        top = gap * cell - cell // 2
        for y in range(max(top, 0), min(top + cell, source.height), 2):
            first, second = rows[y - top], rows[min(y + 1, source.height - 1) - top]
            depth = spread((first, first, second, second))
            for x in range(0, source.width, BLOCK_WIDTH):
                red_amount = _amounts(rows, red, pitch, x, depth)
                green_amount = _amounts(rows, green, pitch, x, depth)
                blue_amount = _amounts(rows, blue, pitch, x, depth)
                curve_block(source, target, x, y, (red_amount, green_amount, blue_amount), exposure, past)
