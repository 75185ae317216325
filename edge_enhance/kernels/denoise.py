"""Temporal denoising of one block: a running mean of each pixel that lets go wherever the picture changes.

Change is judged in boxes of 4x2 pixels, by two measures. The box's summed difference finds a faint object, which is
coherent where noise is not. Its energy finds fine texture and colour, whose differences cancel in the sum.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from .arithmetic import ONE, ZERO, clamp
from .blocks import read_block
from .compiler import inline, kernel
from .past import read_past, write_past
from .runs import BLOCK_WIDTH
from .surface import Surface
from .vector import LANES, group_sums, halves, store, twice

BOX_WIDTH = 4
_NEED_PER_AMOUNT = float32(-1 / 0.06)  # A map value of -0.06 raises the noise by 60%.
_NEED_PER_GAIN = float32(1 / 0.8)  # A grid mixes colours, so their noise adds up even where no gain is above one.
# Each measure over its usual level: where the past starts to lose its share, and where it has none.
_COHERENT = (float32(2.0), float32(7.0))
_ENERGY = (float32(1.3), float32(2.2))
_SAMPLED_ROWS, _SAMPLED_COLUMNS = 24, 384
_STRETCH = 32
"""Columns sampled side by side. It is the same on every processor, and so is the result."""
SAMPLING_FLOATS = 3 * BLOCK_WIDTH


class Blend(NamedTuple):
    """How this frame meets the history. All are float32."""

    to_history: Any
    """From the frame's codes to the history's 16-bit ones."""
    gains: Any
    offsets: Any
    """With `gains`, these bring each component of the history to this frame's codes and exposure."""
    kept: Any
    per_coherent: Any
    per_energy: Any
    """One over the usual level of each measure."""


@inline
def differences(blend: Any, old: Any, codes: Any) -> Any:
    return (
        old[0] * blend.gains[0] + blend.offsets[0] - codes[0],
        old[1] * blend.gains[1] + blend.offsets[1] - codes[1],
        old[2] * blend.gains[2] + blend.offsets[2] - codes[2],
    )


@inline
def brightness(source: Any, codes: Any) -> Any:
    return codes[0] + codes[1] + codes[2] if source.is_rgb else codes[0]


@inline
def mixed(source: Any, codes: Any, changes: Any, kept: Any) -> Any:
    first, second, third = codes[0] + kept * changes[0], codes[1] + kept * changes[1], codes[2] + kept * changes[2]
    if source.is_rgb:  # A rise in exposure can carry the history past white.
        top = source.colour.luma_span
        return min(first, top), min(second, top), min(third, top)
    return first, second, third


@inline
def _box_sums(rows: Any) -> Any:
    upper, lower = halves(rows)
    return group_sums(upper + lower)


@inline
def _measures(source: Any, changes: Any) -> Any:
    first, second, third = changes
    coherent = _box_sums(brightness(source, changes))
    return coherent * coherent, _box_sums(first * first + second * second + third * third)


@inline
def _calm(level: Any, bounds: Any) -> Any:
    return (bounds[1] - level) * (ONE / (bounds[1] - bounds[0]))


@inline
def curve_need(green_amount: Any) -> Any:
    return green_amount * _NEED_PER_AMOUNT


@inline
def grid_need(red_gain: Any, green_gain: Any) -> Any:
    return max(red_gain, green_gain) * _NEED_PER_GAIN


@inline
def kept_share(blend: Any, coherent: Any, energy: Any, need: Any) -> Any:
    """The past's share in a box with these measures."""
    calm = min(_calm(coherent * blend.per_coherent, _COHERENT), _calm(energy * blend.per_energy, _ENERGY))
    return clamp(min(calm, need), ZERO, ONE) * blend.kept


@inline
def denoise_block(source: Any, history: Any, blend: Any, x: int, y: int, block: Any, need: Any) -> Any:
    """The block's first three components, denoised as far as the transform will amplify them."""
    changes = differences(blend, read_past(source, history, x, y), block)
    coherent, energy = _measures(source, changes)
    first, second, third = mixed(source, block, changes, twice(kept_share(blend, coherent, energy, halves(need)[0])))
    scale = blend.to_history
    write_past(source, history, x, y, (first * scale, second * scale, third * scale, first))
    return first, second, third


@inline
def sample_steps(width: int, height: int) -> Any:
    """The rows and columns from one sampled stretch to the next, and how many boxes that makes."""
    row_step, column_step = 2 * max(1, height // (2 * _SAMPLED_ROWS)), _STRETCH * max(1, width // _SAMPLED_COLUMNS)
    whole, rest = width // column_step, min(width % column_step, _STRETCH)
    return row_step, column_step, -(-height // row_step) * -(-(whole * _STRETCH + rest) // BOX_WIDTH)


def sampled_boxes(width: int, height: int) -> tuple[int, np.ndarray]:
    """The rows from one row of sampled boxes to the next, and the left edge of each box in it."""
    row_step, column_step, _ = sample_steps(width, height)
    lefts = np.add.outer(np.arange(0, width, column_step), np.arange(0, _STRETCH, BOX_WIDTH))
    return row_step, lefts[lefts < width]


def sample_measures(source: Surface, history: np.ndarray, blend: Blend) -> np.ndarray:
    """For boxes all over the frame: both measures against the history, and the energy between a box's two rows."""
    samples = np.empty((3, sample_steps(source.width, source.height)[2]), np.float32)
    take_samples(source, history, blend, np.empty(SAMPLING_FLOATS, np.float32), samples)
    return samples


@kernel
def take_samples(source: Any, history: Any, blend: Any, lanes: Any, samples: Any) -> None:
    (row_step, column_step, _), at = sample_steps(source.width, source.height), 0
    for y in range(0, source.height, row_step):
        for left in range(0, source.width, column_step):
            for x in range(left, min(left + _STRETCH, source.width), BLOCK_WIDTH):
                block = read_block(source, x, y)
                coherent, energy = _measures(source, differences(blend, read_past(source, history, x, y), block))
                upper, lower = halves(brightness(source, block))
                store(lanes, (0, LANES), 0, coherent, 0)
                store(lanes, (0, LANES), BLOCK_WIDTH, energy, 0)
                store(lanes, (0, LANES), 2 * BLOCK_WIDTH, group_sums((upper - lower) * (upper - lower)), 0)
                for lane in range(0, min(BLOCK_WIDTH, source.width - x), BOX_WIDTH):
                    for measure in range(3):
                        samples[measure, at] = lanes[measure * BLOCK_WIDTH + lane]
                    at += 1
