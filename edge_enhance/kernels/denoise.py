"""Temporal denoising of one block: a running mean of each pixel that lets go wherever the picture changes.

Change is judged in boxes of 4x2 pixels, by two measures. The box's summed difference finds a faint object, which is
coherent where noise is not. Its energy finds fine texture and colour, whose differences cancel in the sum.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from .arithmetic import ONE, ZERO, clamp
from .blocks import read_block, write_block
from .compiler import inline, kernel
from .runs import BLOCK_WIDTH
from .surface import Surface
from .vector import LANES, group_sums, halves, store, twice

BOX_WIDTH = 4
_FULL_AT_AMOUNT = float32(-1 / 0.06)  # A map value of -0.06 raises the noise by 60%.
# Each measure over its usual level: where the past starts to lose its share, and where it has none.
_COHERENT = (float32(2.0), float32(7.0))
_ENERGY = (float32(1.3), float32(2.2))
_SAMPLED_ROWS, _SAMPLED_COLUMNS = 24, 384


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
def _differences(history: Any, blend: Any, x: int, y: int, first: Any, second: Any, third: Any) -> Any:
    old = read_block(history, x, y)
    return (
        old[0] * blend.gains[0] + blend.offsets[0] - first,
        old[1] * blend.gains[1] + blend.offsets[1] - second,
        old[2] * blend.gains[2] + blend.offsets[2] - third,
    )


@inline
def _box_sums(rows: Any) -> Any:
    upper, lower = halves(rows)
    return group_sums(upper + lower)


@inline
def _measures(source: Any, first: Any, second: Any, third: Any) -> Any:
    coherent = _box_sums(first + second + third if source.is_rgb else first)
    return coherent * coherent, _box_sums(first * first + second * second + third * third)


@inline
def _calm(level: Any, bounds: Any) -> Any:
    return (bounds[1] - level) * (ONE / (bounds[1] - bounds[0]))


@inline
def denoise_block(source: Any, history: Any, blend: Any, x: int, y: int, block: Any, amount: Any) -> Any:
    """The block's first three components, denoised as far as the curve's `amount` will amplify them."""
    first, second, third, _ = block
    changes = _differences(history, blend, x, y, first, second, third)
    coherent, energy = _measures(source, changes[0], changes[1], changes[2])
    calm = min(_calm(coherent * blend.per_coherent, _COHERENT), _calm(energy * blend.per_energy, _ENERGY))
    kept = twice(clamp(min(calm, halves(amount)[0] * _FULL_AT_AMOUNT), ZERO, ONE) * blend.kept)
    first, second, third = first + kept * changes[0], second + kept * changes[1], third + kept * changes[2]
    if source.is_rgb:  # A rise in exposure can carry the history past white.
        top = source.colour.luma_span
        first, second, third = min(first, top), min(second, top), min(third, top)
    scale = blend.to_history
    write_block(history, x, y, (first * scale, second * scale, third * scale, first))
    return first, second, third


def sample_measures(source: Surface, history: Surface, blend: Blend) -> np.ndarray:
    """For boxes all over the frame: both measures against the history, and the energy between a box's two rows."""
    row_step = 2 * max(1, source.height // (2 * _SAMPLED_ROWS))
    column_step = BLOCK_WIDTH * max(1, source.width // _SAMPLED_COLUMNS)
    rows, columns = -(-source.height // row_step), -(-source.width // column_step)
    samples = np.empty((rows, columns, 3, BLOCK_WIDTH), np.float32)
    _sample(source, history, blend, row_step, column_step, samples.reshape(-1))
    inside = np.add.outer(np.arange(columns) * column_step, np.arange(0, BLOCK_WIDTH, BOX_WIDTH)) < source.width
    return samples[..., ::BOX_WIDTH].transpose(2, 0, 1, 3)[:, :, inside].reshape(3, -1)


@kernel
def _sample(source: Any, history: Any, blend: Any, row_step: int, column_step: int, samples: Any) -> None:
    at = 0
    for y in range(0, source.height, row_step):
        for x in range(0, source.width, column_step):
            first, second, third, _ = read_block(source, x, y)
            changes = _differences(history, blend, x, y, first, second, third)
            coherent, energy = _measures(source, changes[0], changes[1], changes[2])
            upper, lower = halves(first + second + third if source.is_rgb else first)
            store(samples, (0, LANES), at, coherent, 0)
            store(samples, (0, LANES), at + BLOCK_WIDTH, energy, 0)
            store(samples, (0, LANES), at + 2 * BLOCK_WIDTH, group_sums((upper - lower) * (upper - lower)), 0)
            at += 3 * BLOCK_WIDTH
