"""The automatic strength of the underwater models, from a thumbnail.

Water is as bright as day, so brightness says nothing. What gives it away is a colour cast, most often missing red,
and haze. Every measure is relative to the picture's own level, so exposure hardly moves it.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import float32, sqrt

from .arithmetic import HALF, ZERO, ramp
from .compiler import inline, kernel
from .night import LUMA_SHARES

# Each pair is where the strength starts, and where it is full.
_LACK_OF_RED = (float32(-0.025), float32(0.045))
_TINT = (float32(-0.1), float32(-0.02))
"""A cast of any hue, beyond the picture's own variety of colour."""
_RED_PER_DETAIL, _TINT_PER_DETAIL = float32(0.5), float32(2)
"""Foliage has a cast too, but is crisp, so detail counts against both."""
_CONTRAST = (float32(0.2), float32(0.13))
"""Turbid or lamp-lit water has no cast, only little contrast."""
_DARK_COLOUR, _DARK_LUMA = float32(0.05), float32(5)


def water_strength(thumbnail: np.ndarray) -> float:
    """From 0 in clear air to 1 under water. `thumbnail` is 3 x rows x columns of float32 RGB in 0..1."""
    return float(measure_water(thumbnail.reshape(3, -1)))


@inline
def colourfulness(red: Any, green: Any, blue: Any) -> Any:
    """The squared distance from grey."""
    grey = (red + green + blue) / float32(3)
    return (red - grey) * (red - grey) + (green - grey) * (green - grey) + (blue - grey) * (blue - grey)


@inline
def water_formula(red: Any, green: Any, blue: Any, colours: Any, variance: Any, step: Any) -> Any:
    """From means: of the colours, of `colourfulness`, and in codes, of luma's squared deviation and of its steps."""
    level = red * LUMA_SHARES[0] + green * LUMA_SHARES[1] + blue * LUMA_SHARES[2] + _DARK_LUMA
    grey, detail, cast = (red + green + blue) / float32(3) + _DARK_COLOUR, step / level, colourfulness(red, green, blue)
    lack_of_red = ((green + blue) * HALF - red) / grey - detail * _RED_PER_DETAIL
    tint = (sqrt(cast) - sqrt(max(colours - cast, ZERO))) / grey - detail * _TINT_PER_DETAIL
    by_cast = max(ramp(lack_of_red, _LACK_OF_RED[0], _LACK_OF_RED[1]), ramp(tint, _TINT[0], _TINT[1]))
    return max(by_cast, ramp(sqrt(variance) / level, _CONTRAST[0], _CONTRAST[1]))


@inline
def _luma(rgb: Any, index: int) -> Any:
    return rgb[0, index] * LUMA_SHARES[0] + rgb[1, index] * LUMA_SHARES[1] + rgb[2, index] * LUMA_SHARES[2]


@kernel
def measure_water(rgb: Any) -> Any:
    count = float32(rgb.shape[1])
    red = green = blue = mean = colours = squares = steps = ZERO
    for index in range(rgb.shape[1]):
        red, green, blue, mean = (
            red + rgb[0, index],
            green + rgb[1, index],
            blue + rgb[2, index],
            mean + _luma(rgb, index),
        )
    for index in range(rgb.shape[1]):
        luma = _luma(rgb, index)
        colours += colourfulness(rgb[0, index], rgb[1, index], rgb[2, index])
        squares += (luma - mean / count) * (luma - mean / count)
        steps += abs(luma - _luma(rgb, max(index - 1, 0)))
    return water_formula(red / count, green / count, blue / count, colours / count, squares / count, steps / count)
