"""U3LIE's seven layers, fused over a tile in shared memory.

A thread owns 2x2 pixels, so each weight and most loads serve four. Only the latest layer lies in shared memory. The
skip connections are linear, so an early layer's share of a late one is added up at once, and waits in registers.
"""

from __future__ import annotations

from typing import Any

from numba import cuda, types
from numpy import uint64

from .. import arithmetic, pixels
from ..arithmetic import ZERO
from ..layers import LAYER_COUNT, TAPS, WEIGHT_STARTS, WIDTH
from .compiler import helper, kernel, shared
from .images import read_pixel

THREADS = (20, 16)
"""Their tile takes 45 KB of the 48 that every GPU offers."""
_COLUMNS, _ROWS = 2 * THREADS[0], 2 * THREADS[1]
_TILE = (WIDTH, _ROWS + 2, _COLUMNS + 2)
_HALF_ROW = THREADS[0] + 1
_YIELD = (_COLUMNS - 2 * LAYER_COUNT, _ROWS - 2 * LAYER_COUNT)
_SUMS, _MAP_SUMS = (WIDTH, 4), (3, 4)
_1, _2, _3, _4, _5, _6, _7 = WEIGHT_STARTS[:LAYER_COUNT]
expose, tanh, to_rgb = map(shared, (arithmetic.expose, arithmetic.tanh, pixels.to_rgb))


def launch_shape(width: int, height: int) -> tuple[tuple[int, int], tuple[int, int]]:
    return (-(-width // _YIELD[0]), -(-height // _YIELD[1])), THREADS


@helper
def _column(thread: int, right: int) -> Any:
    """A tile's even columns come before its odd ones, so that neighbouring threads meet different memory banks."""
    return uint64(thread + (right % 2 * _HALF_ROW + right // 2))


@helper
def _filtered(plane: Any, y: int, thread: int, right: int, weights: Any, at: int) -> Any:
    """The first tap is 1: see `pack_weights`."""
    total = plane[uint64(y), _column(thread, right)]
    for tap in range(1, TAPS + 1):
        total += plane[uint64(y + tap % 3), _column(thread, right + tap // 3)] * weights[uint64(at + tap - 1)]
    return total


@helper
def _add(sums: Any, outputs: int, tile: Any, count: int, weights: Any, at: int, place: Any) -> None:
    if place[4]:
        x, y = place[0], place[1]
        for channel in range(count):
            plane = tile[channel]
            a, b = _filtered(plane, y, x, 0, weights, at), _filtered(plane, y, x, 1, weights, at)
            c, d = _filtered(plane, y + 1, x, 0, weights, at), _filtered(plane, y + 1, x, 1, weights, at)
            for output in range(outputs):
                weight = weights[uint64(at + TAPS + output)]
                sums[output, 0] += a * weight
                sums[output, 1] += b * weight
                sums[output, 2] += c * weight
                sums[output, 3] += d * weight
            at += TAPS + outputs


@helper
def _begin(sums: Any, outputs: int, tile: Any, count: int, weights: Any, at: int, place: Any) -> None:
    """A layer's biases, and what the tile adds to it."""
    for output in range(outputs):
        for pixel in range(4):
            sums[output, pixel] = weights[uint64(at + output)]
    _add(sums, outputs, tile, count, weights, at + outputs, place)


@helper
def _end(sums: Any, outputs: int, tile: Any, weights: Any, at: int, place: Any) -> None:
    """What the tile adds to a layer that a skip connection began."""
    _add(sums, outputs, tile, WIDTH, weights, at + outputs + WIDTH * (TAPS + outputs), place)


@helper
def _inside(traits: Any, x: int, y: int) -> Any:
    return x >= 0 and y >= 0 and x < traits.width and y < traits.height


@helper
def _publish(tile: Any, sums: Any, traits: Any, place: Any) -> None:
    """Outside the picture every layer is zero, which is its padding."""
    for pixel in range(4):
        right, down = pixel % 2, pixel // 2
        inside = _inside(traits, place[2] + right, place[3] + down)
        for channel in range(WIDTH):
            value = max(sums[channel, pixel], ZERO) if inside else ZERO
            tile[channel, uint64(place[1] + 1 + down), _column(place[0], 1 + right)] = value


@kernel
def estimate(source: Any, traits: Any, exposure: Any, weights: Any, strength: Any, curve_map: Any) -> None:
    """`curve_map` is rows x columns x 3, flat. Each layer spoils one more ring of the tile, which is never used."""
    tile = cuda.shared.array(_TILE, types.float32)
    sums, fifth = cuda.local.array(_SUMS, types.float32), cuda.local.array(_SUMS, types.float32)
    sixth, seventh = cuda.local.array(_SUMS, types.float32), cuda.local.array(_MAP_SUMS, types.float32)
    column, row = 2 * cuda.threadIdx.x, 2 * cuda.threadIdx.y
    x, y = cuda.blockIdx.x * _YIELD[0] + column - LAYER_COUNT, cuda.blockIdx.y * _YIELD[1] + row - LAYER_COUNT
    place = (cuda.threadIdx.x, row, x, y, x >= -1 and y >= -1 and x < traits.width and y < traits.height)
    for pixel in range(4):
        right, down = pixel % 2, pixel // 2
        rgb = (ZERO, ZERO, ZERO)
        if _inside(traits, x + right, y + down):
            codes = read_pixel(source, traits, x + right, y + down, traits.unit)
            rgb = to_rgb(traits, codes[0], codes[1], codes[2])
        for channel in range(3):
            tile[channel, row + 1 + down, _column(place[0], 1 + right)] = expose(rgb[channel], exposure[channel])

    for stage in range(LAYER_COUNT - 1):
        cuda.syncthreads()
        if stage < 4:
            start = (_1, _2, _3, _4)[stage]
            _begin(sums, WIDTH, tile, WIDTH if stage else 3, weights, start, place)
        if stage == 1:
            _begin(seventh, 3, tile, WIDTH, weights, _7, place)
        elif stage == 2:
            _begin(sixth, WIDTH, tile, WIDTH, weights, _6, place)
        elif stage == 3:
            _begin(fifth, WIDTH, tile, WIDTH, weights, _5, place)
        elif stage >= 4:
            for channel in range(WIDTH):
                for pixel in range(4):
                    sums[channel, pixel] = fifth[channel, pixel] if stage == 4 else sixth[channel, pixel]
            _end(sums, WIDTH, tile, weights, _5 if stage == 4 else _6, place)
        cuda.syncthreads()
        _publish(tile, sums, traits, place)
    cuda.syncthreads()
    _end(seventh, 3, tile, weights, _7, place)

    for pixel in range(4):
        right, down = pixel % 2, pixel // 2
        across, along = column + right - LAYER_COUNT, row + down - LAYER_COUNT
        if 0 <= across < _YIELD[0] and 0 <= along < _YIELD[1] and _inside(traits, x + right, y + down):
            at = ((y + down) * traits.width + x + right) * 3
            for channel in range(3):
                curve_map[uint64(at + channel)] = tanh(seventh[channel, pixel]) * strength
