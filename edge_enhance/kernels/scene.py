"""The automatic strength of the night model, from a thumbnail.

It is built from means and clamps alone, so it moves smoothly with the scene and never switches. Levels are luma in
8-bit codes. They are bands of percentiles, so a lamp that enters the picture hardly moves them.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import float32

from .arithmetic import ONE, ZERO, clamp
from .compiler import inline, kernel

# Each band is given by the shares of cells that lie above its top and above its bottom.
_LIGHT_BAND = (float32(0.1), float32(0.5))
"""The brighter half without its brightest tenth: lamps do not make day, nor shadows night."""
_HIGHLIGHT_BAND = (float32(0.01), float32(0.08))
_FIRST_LEVEL, _LEVEL_RATIO = float32(2), float32(1.15)

NIGHT_LEVEL, DAY_LEVEL = float32(32), float32(96)
"""Strength falls from the first light level to nothing at the second."""
HALVING_HIGHLIGHTS = float32(50)
"""The highlight level that halves the strength. Where some ground is lit, the rest must not be lifted past it."""
BLANK_STRUCTURE, CLEAR_STRUCTURE = float32(0.4), float32(1.2)
"""Below the first there is only noise, and from the second there is a scene."""
BLANK_STRENGTH = float32(0.35)
_STRUCTURE_REACH = float32(16)
_LUMA_SHARES = (float32(0.299 * 255), float32(0.587 * 255), float32(0.114 * 255))


def automatic_strength(thumbnail: np.ndarray) -> float:
    """From 0 for daylight to 1 for an unlit scene. `thumbnail` is 3 x rows x columns of float32 RGB in 0..1."""
    return float(_strength(*_measure(thumbnail.reshape(3, -1), np.empty(thumbnail[0].size, np.float32))))


@inline
def _ramp(value: Any, low: Any, high: Any) -> Any:
    return clamp((value - low) / (high - low), ZERO, ONE)


@inline
def _strength(light: Any, highlights: Any, structure: Any) -> Any:
    darkness = ONE - _ramp(light, NIGHT_LEVEL, DAY_LEVEL)
    headroom = ONE / (ONE + highlights / HALVING_HIGHLIGHTS)
    ceiling = BLANK_STRENGTH + (ONE - BLANK_STRENGTH) * _ramp(structure, BLANK_STRUCTURE, CLEAR_STRUCTURE)
    return min(min(darkness, headroom), ceiling)


@inline
def _mean_below(luma: Any, ceiling: Any) -> Any:
    total = ZERO
    for index in range(len(luma)):
        total += luma[index] if luma[index] < ceiling else ceiling
    return total / float32(len(luma))


@inline
def _band_levels(luma: Any) -> Any:
    """The mean of the light band and of the highlight band, by integrating the share of cells above each level."""
    light = highlights = floor = mean = ZERO
    ceiling = _FIRST_LEVEL
    while floor < float32(255):
        step, below = ceiling - floor, _mean_below(luma, ceiling)
        share_above = (below - mean) / step
        light += step * _ramp(share_above, _LIGHT_BAND[0], _LIGHT_BAND[1])
        highlights += step * _ramp(share_above, _HIGHLIGHT_BAND[0], _HIGHLIGHT_BAND[1])
        floor, mean, ceiling = ceiling, below, ceiling * _LEVEL_RATIO
    return light, highlights


@inline
def _structure(luma: Any) -> Any:
    """How much neighbouring cells vary together, which noise does not. A hot pixel or a caption counts for little."""
    mean = _mean_below(luma, _mean_below(luma, float32(255)) + _STRUCTURE_REACH)
    total = ZERO
    for index in range(len(luma) - 1):
        here, beside = luma[index] - mean, luma[index + 1] - mean
        total += (here if here < _STRUCTURE_REACH else _STRUCTURE_REACH) * (
            beside if beside < _STRUCTURE_REACH else _STRUCTURE_REACH
        )
    return np.sqrt(max(total / float32(len(luma)), ZERO))


@kernel
def _measure(rgb: Any, luma: Any) -> Any:
    for index in range(len(luma)):
        luma[index] = (
            rgb[0, index] * _LUMA_SHARES[0] + rgb[1, index] * _LUMA_SHARES[1] + rgb[2, index] * _LUMA_SHARES[2]
        )
    light, highlights = _band_levels(luma)
    return light, highlights, _structure(luma)
