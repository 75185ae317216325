"""U3LIE's seven layers on a strip of a picture, a few rows at a time, in rings of rows that stay in cache.

Stage 0 is the input and stage 7 is the map before its tanh. Each stage runs one row behind the one before it, and its
ring keeps rows until the last layer that reads them has passed. A ring row holds its channels `PITCH` floats apart.
"""

from __future__ import annotations

from itertools import accumulate
from typing import Any, Mapping

import numpy as np
from numba.cpython.unsafe.tuple import tuple_setitem

from .arithmetic import ONE, ZERO
from .compiler import inline, routine
from .runs import BLOCK_WIDTH
from .vector import LANES, REGISTER_COUNT, load, outer, spread, store

WIDTH = 8
LAYER_COUNT = 7
HALO = 8
"""How far a pixel's map value depends on its neighbours (7), rounded up to keep blocks on even rows and columns."""
STRIP = 320
"""Columns that one strip yields. Wider ones waste less on the halo, until the rings outgrow the second-level cache."""
ROWS = 3 if REGISTER_COUNT == 32 else 1
"""Rows computed at once. Their sums for all eight outputs have to fit in registers."""

# A row starts with one register of zeros: the left padding. An odd count of cache lines spreads rows over the cache.
PITCH = ((LANES + STRIP + 2 * HALO + BLOCK_WIDTH + 15) // 16 | 1) * 16
_CHANNELS = (3, *[WIDTH] * 6, 3)
_INPUTS = (3, WIDTH, WIDTH, WIDTH, 2 * WIDTH, 2 * WIDTH, 2 * WIDTH)
# Stages 1, 2 and 3 are read again by layers 7, 6 and 5. The first and last rings are filled or emptied in pairs.
_DEPTHS = tuple(ROWS + lag for lag in (3, 7, 5, 3, 2, 2, 2, 1))
# The scratch begins with a row of zeros, which stands for every row above and below the picture.
*_RING_STARTS, SCRATCH_FLOATS = accumulate((WIDTH * PITCH, *(c * d * PITCH for c, d in zip(_CHANNELS, _DEPTHS))))
_RINGS = tuple(_RING_STARTS)
TAPS = 8
WEIGHT_STARTS = (0, *accumulate(out + count * (TAPS + out) for count, out in zip(_INPUTS, _CHANNELS[1:])))

_WINDOW = (0,) * (ROWS + 2)
_ONES = (ONE,) * ROWS
_HIDDEN_OUTPUTS, _MAP_OUTPUTS = tuple(range(WIDTH)), (0, 1, 2)
_ROWS_1, _ROWS_2 = ROWS + 1, ROWS + 2


def tensor_shapes() -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}
    for layer, (inputs, outputs) in enumerate(zip(_INPUTS, _CHANNELS[1:])):
        for part, shape in (("depthwise", (inputs, 1, 3, 3)), ("pointwise", (outputs, inputs, 1, 1))):
            shapes[f"layers.{layer}.{part}.weight"], shapes[f"layers.{layer}.{part}.bias"] = shape, shape[:1]
    return shapes


def pack_weights(tensors: Mapping[str, np.ndarray]) -> np.ndarray:
    """Weights in the order they are read: a layer's biases, then each input's eight taps and its pointwise column.

    The depthwise bias is folded into the pointwise one. Each filter is divided by its first tap, and the pointwise
    column multiplied by it, which saves one multiplication in seventeen.
    """
    packed = []
    for layer in range(LAYER_COUNT):
        taps, tap_bias, mix, bias = (
            tensors[f"layers.{layer}.{part}.{kind}"].astype(np.float64)
            for part in ("depthwise", "pointwise")
            for kind in ("weight", "bias")
        )
        taps, mix = taps[:, 0].transpose(0, 2, 1).reshape(-1, 9), mix[:, :, 0, 0]
        first = np.where(abs(taps[:, :1]) < 1e-12, 1e-12, taps[:, :1])
        packed += [bias + mix @ tap_bias, np.hstack([taps[:, 1:] / first, mix.T * first]).ravel()]
    return np.concatenate(packed).astype(np.float32)


@inline
def ring_row(stage: int, y: int) -> Any:
    """Where column 0 of row `y` of a stage lies in the scratch."""
    return (
        _RINGS[stage] + np.int64(np.uint32(y + 2 * HALO) % np.uint32(_DEPTHS[stage])) * _CHANNELS[stage] * PITCH + LANES
    )


@inline
def pad_right(scratch: Any, row: int, channels: int, columns: int) -> None:
    for channel in range(channels):
        scratch[np.uint64(row + channel * PITCH + columns)] = 0


@inline
def _window(stage: int, y: int, height: int) -> Any:
    """The rows of a stage that `ROWS` output rows from `y` on read."""
    rows = _WINDOW
    for index in range(ROWS + 2):
        source = y - 1 + index
        rows = tuple_setitem(rows, index, ring_row(stage, source) if 0 <= source < height else LANES)
    return rows


@inline
def _add_channels(sums: Any, scratch: Any, rows: Any, x: int, count: int, weights: Any, at: int, outputs: Any) -> Any:
    above, level, below = rows[:ROWS], rows[1:_ROWS_1], rows[2:_ROWS_2]
    for _ in range(count):
        filtered = load(scratch, above, x - 1)
        filtered = filtered + outer(weights, (0,), at, load(scratch, level, x - 1))
        filtered = filtered + outer(weights, (1,), at, load(scratch, below, x - 1))
        for column in range(2):
            filtered = filtered + outer(weights, (2,), at + 3 * column, load(scratch, above, x + column))
            filtered = filtered + outer(weights, (3,), at + 3 * column, load(scratch, level, x + column))
            filtered = filtered + outer(weights, (4,), at + 3 * column, load(scratch, below, x + column))
        sums = sums + outer(weights, outputs, at + TAPS, filtered)
        at += TAPS + len(outputs)
        x += PITCH
    return sums


@routine
def _layer(scratch: Any, weights: Any, stage: int, y: int, height: int, columns: int, outputs: Any) -> None:
    # Layers 5, 6 and 7 read an early stage first, and then the one before them.
    skip_count = WIDTH if stage > 4 else 0
    skipped, previous = _window(8 - stage if stage > 4 else 0, y, height), _window(stage - 1, y, height)
    targets = _WINDOW[:ROWS]
    for index in range(ROWS):
        targets = tuple_setitem(targets, index, ring_row(stage, y + index))
    biases = WEIGHT_STARTS[stage - 1]
    skip_weights = biases + len(outputs)
    previous_weights = skip_weights + skip_count * (TAPS + len(outputs))
    count = _CHANNELS[stage - 1]
    for x in range(0, columns, LANES):
        sums = outer(weights, outputs, biases, spread(_ONES))
        sums = _add_channels(sums, scratch, skipped, x, skip_count, weights, skip_weights, outputs)
        sums = _add_channels(sums, scratch, previous, x, count, weights, previous_weights, outputs)
        store(scratch, targets, x, max(sums, ZERO) if len(outputs) == WIDTH else sums, PITCH)
    for row in targets:
        pad_right(scratch, row, len(outputs), columns)


@routine
def advance(scratch: Any, weights: Any, y: int, top: int, bottom: int, height: int, columns: int) -> None:
    """Compute `ROWS` rows of the map from `y` on, and the matching rows of every earlier stage.

    The input must be filled up to row `y + ROWS + 6`. Rows that cannot reach map rows `top` to `bottom` are skipped.
    """
    for stage in range(1, LAYER_COUNT + 1):
        lead = LAYER_COUNT - stage
        if y + lead + ROWS > max(top - lead, 0) and y + lead < min(bottom + lead, height):
            if stage < LAYER_COUNT:
                _layer(scratch, weights, stage, y + lead, height, columns, _HIDDEN_OUTPUTS)
            else:
                _layer(scratch, weights, stage, y, height, columns, _MAP_OUTPUTS)
