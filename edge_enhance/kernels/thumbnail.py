"""The thumbnail: the mean of each square cell of a frame, as RGB in 0..1."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import float32

from .arithmetic import ONE, ZERO
from .blocks import read_block, sum_blocks
from .compiler import inline, kernel, routine
from .pixels import to_rgb
from .runs import BLOCK_WIDTH
from .surface import Surface
from .threads import next_band, run_shared, thread_count
from .vector import LANES, halves, load, pair_sums, store


def make_thumbnail(source: Surface, cell: int, threads: int) -> np.ndarray:
    """3 x rows x columns of float32. Codes are averaged first and converted after. `cell` is even."""
    thumbnail = np.empty((3, -(-source.height // cell), -(-source.width // cell)), np.float32)
    threads, floats, pitch = plan_shrinking(source.width, source.height, threads)
    run_shared(shrink, threads, floats, source, cell, pitch, thumbnail)
    return thumbnail


@inline
def plan_shrinking(width: int, height: int, threads: int) -> Any:
    """The threads worth waking, each one's scratch, and the pitch of the rows in it."""
    pitch = (width // BLOCK_WIDTH + 2) * BLOCK_WIDTH
    return thread_count(threads, width * height // 4), 3 * pitch, pitch


@kernel
def shrink(counter: Any, sums: Any, source: Any, cell: int, pitch: int, thumbnail: Any) -> None:
    row = -1
    while True:
        row = next_band(counter, row, thumbnail.shape[1], cell)
        if row >= thumbnail.shape[1]:
            return
        top, bottom = row * cell, min((row + 1) * cell, source.height)
        for x in range(0, source.width, BLOCK_WIDTH):
            first, second, third = sum_blocks(source, x, top, bottom)
            if bottom % 2:  # An odd last row fills both rows of its block, so it was counted twice.
                last = read_block(source, x, bottom - 1)
                first, second, third = (
                    first - halves(last[0])[0],
                    second - halves(last[1])[0],
                    third - halves(last[2])[0],
                )
            store(sums, (0, LANES), x, first, 0)
            store(sums, (0, LANES), x + pitch, second, 0)
            store(sums, (0, LANES), x + 2 * pitch, third, 0)

        for component in range(3):
            _sum_cells(sums[component * pitch :], source.width, cell)
        _write_means(source, sums, pitch, cell, bottom - top, thumbnail, row)


@routine
def _sum_cells(sums: Any, count: int, cell: int) -> None:
    """From `count` columns' sums to their cells', in place. Halving is done on vectors, as often as it goes."""
    while cell % 2 == 0:
        sums[np.uint64(count)] = 0
        for at in range(0, (count + 1) // 2, LANES):
            store(sums, (0,), at, pair_sums(load(sums, (0, LANES), 2 * at)), 0)
        count, cell = (count + 1) // 2, cell // 2
    for column in range(-(-count // cell) if cell > 1 else 0):
        total = ZERO
        for at in range(column * cell, min((column + 1) * cell, count)):
            total += sums[np.uint64(at)]
        sums[column] = total


@routine
def _write_means(source: Any, sums: Any, pitch: int, cell: int, rows: int, thumbnail: Any, row: int) -> None:
    count = thumbnail.shape[2]
    share, widening = ONE / float32(cell * rows), float32(cell) / float32(source.width - (count - 1) * cell)
    for component in range(3):
        sums[np.uint64(component * pitch + count - 1)] *= widening
    for at in range(0, count, LANES):
        first, second = load(sums, (0,), at) * share, load(sums, (pitch,), at) * share
        red, green, blue = to_rgb(source, first, second, load(sums, (2 * pitch,), at) * share)
        store(sums, (0,), at, red, 0)
        store(sums, (pitch,), at, green, 0)
        store(sums, (2 * pitch,), at, blue, 0)
    for channel in range(3):
        for column in range(count):
            thumbnail[channel, row, column] = sums[np.uint64(channel * pitch + column)]
