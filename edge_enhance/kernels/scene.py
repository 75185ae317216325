"""The automatic strength of the night model, from a thumbnail.

It is built from means and clamps alone, so it moves smoothly with the scene and never switches.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import float32

from .arithmetic import ONE, ZERO, clamp
from .compiler import inline, kernel

# All levels are 8-bit luma codes.
NIGHT_LEVEL, DAY_LEVEL = float32(40), float32(96)
"""Full strength up to the first light level, and none from the second."""
_LAMP_SHARE, _LIT_SHARE = float32(0.1), float32(0.5)
_LEVEL_STEP = float32(8)

BLANK_STRUCTURE, CLEAR_STRUCTURE = float32(0.5), float32(1.5)
"""Below the first there is only noise, and from the second there is a scene."""
BLANK_STRENGTH = float32(0.3)
_STRUCTURE_REACH = float32(16)


def automatic_strength(thumbnail: np.ndarray) -> float:
    return _strength(thumbnail.reshape(3, -1), np.empty(thumbnail[0].size, np.float32))


@inline
def _ramp(value: Any, low: Any, high: Any) -> Any:
    return clamp((value - low) / (high - low), ZERO, ONE)


@inline
def _mean_below(luma: Any, ceiling: Any) -> Any:
    total = ZERO
    for index in range(len(luma)):
        total += luma[index] if luma[index] < ceiling else ceiling
    return total / float32(len(luma))


@inline
def _light_level(luma: Any) -> Any:
    """The mean of the brighter half without its brightest tenth: lamps do not make day, nor shadows night.

    It integrates the share of cells above each level instead of sorting them, and stops counting at `DAY_LEVEL`.
    """
    level = below = ceiling = ZERO
    while ceiling < DAY_LEVEL:
        ceiling += _LEVEL_STEP
        mean = _mean_below(luma, ceiling)
        level += _LEVEL_STEP * _ramp((mean - below) / _LEVEL_STEP, _LAMP_SHARE, _LIT_SHARE)
        below = mean
    return level


@inline
def _structure(luma: Any) -> Any:
    """How much neighbouring cells vary together, which noise does not. A hot pixel or a caption counts for little."""
    mean = _mean_below(luma, float32(255))
    total = ZERO
    for index in range(len(luma) - 1):
        here, beside = luma[index] - mean, luma[index + 1] - mean
        total += (here if here < _STRUCTURE_REACH else _STRUCTURE_REACH) * (
            beside if beside < _STRUCTURE_REACH else _STRUCTURE_REACH
        )
    return np.sqrt(max(total / float32(len(luma)), ZERO))


@kernel
def _strength(rgb: Any, luma: Any) -> Any:
    for index in range(len(luma)):
        luma[index] = (
            rgb[0, index] * float32(0.299 * 255)
            + rgb[1, index] * float32(0.587 * 255)
            + rgb[2, index] * float32(0.114 * 255)
        )
    darkness = ONE - _ramp(_light_level(luma), NIGHT_LEVEL, DAY_LEVEL)
    signal = _ramp(_structure(luma), BLANK_STRUCTURE, CLEAR_STRUCTURE)
    return darkness * (BLANK_STRENGTH + (ONE - BLANK_STRENGTH) * signal)
