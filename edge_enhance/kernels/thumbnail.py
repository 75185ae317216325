"""The thumbnail: the mean of each square cell of a frame, as RGB in 0..1."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import float32

from .arithmetic import ONE, ZERO
from .blocks import read_block, sum_blocks
from .compiler import inline, kernel
from .pixels import to_rgb
from .runs import BLOCK_WIDTH
from .surface import Surface
from .threads import claim, run_shared, thread_count
from .vector import LANES, halves, lane_sum, load, spread, store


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
    return thread_count(threads, width * height // 4), 3 * pitch + 2 * LANES, pitch


@kernel
def shrink(counter: Any, sums: Any, source: Any, cell: int, pitch: int, thumbnail: Any) -> None:
    # Loading from `ones_end - n` gives n ones and then zeros, which picks n lanes.
    ones_end = 3 * pitch + LANES
    store(sums, (ones_end - LANES, ones_end), 0, spread((ONE, ZERO)), 0)
    while True:
        row = claim(counter)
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

        for column in range(thumbnail.shape[2]):
            left, right = column * cell, min((column + 1) * cell, source.width)
            first_sum = second_sum = third_sum = spread((ZERO,))
            for x in range(left, right, LANES):
                inside = load(sums, (ones_end,), -min(right - x, LANES))
                first_sum = first_sum + load(sums, (0,), x) * inside
                second_sum = second_sum + load(sums, (pitch,), x) * inside
                third_sum = third_sum + load(sums, (2 * pitch,), x) * inside
            share = ONE / float32((right - left) * (bottom - top))
            rgb = to_rgb(source, lane_sum(first_sum) * share, lane_sum(second_sum) * share, lane_sum(third_sum) * share)
            for channel in range(3):
                thumbnail[channel, row, column] = rgb[channel]
