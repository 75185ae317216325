"""The thumbnail on a GPU. Threads add up columns of pixels, and then one for each cell adds up those."""

from __future__ import annotations

from typing import Any

from numba import cuda, types
from numpy import float32

from .. import pixels
from ..arithmetic import ONE, ZERO
from .compiler import kernel, shared
from .images import read_pixel

THREADS = 128
to_rgb = shared(pixels.to_rgb)


def launch_shape(rows: int, columns: int, cell: int) -> tuple[tuple[int, int], tuple[int, int]]:
    cells = min(THREADS // min(cell, THREADS), columns)
    return (-(-columns // cells), rows), (cells * min(cell, THREADS), 1)


@kernel
def shrink(source: Any, traits: Any, cell: int, rows: int, columns: int, thumbnail: Any) -> None:
    """`thumbnail` is 3 x rows x columns, flat."""
    sums = cuda.shared.array((3, THREADS), types.float32)
    thread, row, lanes = cuda.threadIdx.x, cuda.blockIdx.y, min(cell, THREADS)
    column, lane = cuda.blockIdx.x * (cuda.blockDim.x // lanes) + thread // lanes, thread % lanes
    left, top = column * cell, row * cell
    right, bottom = min(left + cell, traits.width), min(top + cell, traits.height)
    first = second = third = ZERO
    for y in range(top, bottom):
        x = left + lane
        while x < right:
            codes = read_pixel(source, traits, x, y, traits.unit)
            first, second, third, x = first + codes[0], second + codes[1], third + codes[2], x + lanes
    sums[0, thread], sums[1, thread], sums[2, thread] = first, second, third
    cuda.syncthreads()
    if lane == 0 and column < columns:
        for other in range(thread + 1, thread + lanes):
            first, second, third = first + sums[0, other], second + sums[1, other], third + sums[2, other]
        share = ONE / float32((right - left) * (bottom - top))
        red, green, blue = to_rgb(traits, first * share, second * share, third * share)
        at, plane = row * columns + column, rows * columns
        thumbnail[at], thumbnail[at + plane], thumbnail[at + 2 * plane] = red, green, blue
