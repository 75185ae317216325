"""The automatic strength of the night model, from a thumbnail.

It is built from means and clamps alone, so it moves smoothly with the scene and never switches. Levels are luma in
8-bit codes. They are bands of percentiles, so a lamp that enters the picture hardly moves them.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import float32

from .arithmetic import ONE, ZERO, ramp
from .compiler import inline, kernel

# Each band is given by the shares of cells that lie above its top and above its bottom.
_LIGHT_BAND = (float32(0.1), float32(0.5))
"""The brighter half without its brightest tenth: lamps do not make day, nor shadows night."""
_HIGHLIGHT_BAND = (float32(0.01), float32(0.08))
LEVELS = np.array([0, *2 * 1.15 ** np.arange(36)], np.float32)
"""The edges of the steps in which the bands are measured. Steps come in fours, and the last ends past white."""

NIGHT_LEVEL, DAY_LEVEL = float32(32), float32(96)
"""Strength falls from the first light level to nothing at the second."""
HALVING_HIGHLIGHTS = float32(50)
"""The highlight level that halves the strength. Where some ground is lit, the rest must not be lifted past it."""
BLANK_STRUCTURE, CLEAR_STRUCTURE = float32(0.4), float32(1.2)
"""Below the first there is only noise, and from the second there is a scene."""
BLANK_STRENGTH = float32(0.35)
STRUCTURE_REACH = float32(16)
LUMA_SHARES = (float32(0.299 * 255), float32(0.587 * 255), float32(0.114 * 255))


def night_strength(thumbnail: np.ndarray) -> float:
    """From 0 for daylight to 1 for an unlit scene. `thumbnail` is 3 x rows x columns of float32 RGB in 0..1."""
    return float(measure_night(thumbnail.reshape(3, -1), np.empty(thumbnail[0].size, np.float32)))


@inline
def night_formula(light: Any, highlights: Any, structure: Any) -> Any:
    darkness = ONE - ramp(light, NIGHT_LEVEL, DAY_LEVEL)
    headroom = ONE / (ONE + highlights / HALVING_HIGHLIGHTS)
    ceiling = BLANK_STRENGTH + (ONE - BLANK_STRENGTH) * ramp(structure, BLANK_STRUCTURE, CLEAR_STRUCTURE)
    return min(min(darkness, headroom), ceiling)


@inline
def _mean_below(luma: Any, ceiling: Any) -> Any:
    total = ZERO
    for index in range(len(luma)):
        total += luma[index] if luma[index] < ceiling else ceiling
    return total / float32(len(luma))


@inline
def band_parts(step: Any, rise: Any) -> Any:
    """What a step between two levels adds to each band, if it raises `_mean_below` by `rise`."""
    share_above = rise / step
    light = step * ramp(share_above, _LIGHT_BAND[0], _LIGHT_BAND[1])
    return light, step * ramp(share_above, _HIGHLIGHT_BAND[0], _HIGHLIGHT_BAND[1])


@inline
def _four_means_below(luma: Any, first: int) -> Any:
    """`_mean_below` four levels, in one reading of the cells."""
    a, b, c, d = LEVELS[first], LEVELS[first + 1], LEVELS[first + 2], LEVELS[first + 3]
    below_a = below_b = below_c = below_d = ZERO
    for index in range(len(luma)):
        value = luma[index]
        below_a, below_b = below_a + (value if value < a else a), below_b + (value if value < b else b)
        below_c, below_d = below_c + (value if value < c else c), below_d + (value if value < d else d)
    count = float32(len(luma))
    return below_a / count, below_b / count, below_c / count, below_d / count


@inline
def _band_levels(luma: Any) -> Any:
    """The mean of the light band and of the highlight band, by integrating the share of cells above each level."""
    light = highlights = mean = ZERO
    for first in range(1, len(LEVELS), 4):
        index = first
        for below in _four_means_below(luma, first):
            parts = band_parts(LEVELS[index] - LEVELS[index - 1], below - mean)
            light, highlights, mean, index = light + parts[0], highlights + parts[1], below, index + 1
        if not parts[1]:  # Too few cells lie above this level to count, and fewer lie above the next.
            break
    return light, highlights


@inline
def _structure(luma: Any) -> Any:
    """How much neighbouring cells vary together, which noise does not. A hot pixel or a caption counts for little."""
    mean = _mean_below(luma, _mean_below(luma, float32(255)) + STRUCTURE_REACH)
    total = ZERO
    for index in range(len(luma) - 1):
        here, beside = luma[index] - mean, luma[index + 1] - mean
        total += (here if here < STRUCTURE_REACH else STRUCTURE_REACH) * (
            beside if beside < STRUCTURE_REACH else STRUCTURE_REACH
        )
    return np.sqrt(max(total / float32(len(luma)), ZERO))


@kernel
def measure_night(rgb: Any, luma: Any) -> Any:
    for index in range(len(luma)):
        luma[index] = rgb[0, index] * LUMA_SHARES[0] + rgb[1, index] * LUMA_SHARES[1] + rgb[2, index] * LUMA_SHARES[2]
    light, highlights = _band_levels(luma)
    return night_formula(light, highlights, _structure(luma))
