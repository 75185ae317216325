"""The per-pixel arithmetic, written once. Each function takes float32 scalars or vectors alike.

The CUDA kernels and the ONNX graphs use these same functions, through `translation.py`.
"""

from __future__ import annotations

from typing import Any

from numpy import float32

from .compiler import inline
from .vector import in_order

ZERO, HALF, ONE = float32(0), float32(0.5), float32(1)


@inline
def clamp(value: Any, low: Any, high: Any) -> Any:
    return min(max(value, low), high)


@inline
def ramp(value: Any, low: Any, high: Any) -> Any:
    """From 0 at `low` to 1 at `high`."""
    return clamp((value - low) / (high - low), ZERO, ONE)


@inline
def _curve_step(value: Any, amount: Any) -> Any:
    return in_order(value + amount * (value * value - value))


@inline
def curve(red: Any, green: Any, blue: Any, amounts: Any) -> Any:
    """U3LIE's curve, with an amount for each colour. It keeps 0..1, and a negative amount brightens."""
    for _ in range(8):
        red, green, blue = _curve_step(red, amounts[0]), _curve_step(green, amounts[1]), _curve_step(blue, amounts[2])
    return red, green, blue


@inline
def affine(red: Any, green: Any, blue: Any, row: Any) -> Any:
    """One output colour of the affine grid. `row` is its three gains and its offset."""
    return clamp(red * row[0] + (green * row[1] + (blue * row[2] + row[3])), ZERO, ONE)


@inline
def expose(value: Any, change: Any) -> Any:
    """Multiply by 1 + `change`, easing off from 0.75 so that white stays white. `change` is within a third."""
    return value + change * min(value, float32(3) - float32(3) * value)


@inline
def tanh(value: Any) -> Any:
    """Lambert's continued fraction, cut after nine terms: within 1e-5, and free of calls."""
    x = clamp(value, float32(-6.2), float32(6.2))
    s = x * x
    above = (((s + float32(990)) * s + float32(135135)) * s + float32(4729725)) * s + float32(34459425)
    below = (((s * float32(45) + float32(13860)) * s + float32(945945)) * s + float32(16216200)) * s + float32(34459425)
    return x * above / below


@inline
def yuv_to_rgb(colour: Any, y: Any, u: Any, v: Any) -> Any:
    """Codes to R, G and B, held to 0..1. The chroma terms come first so that rows with the same chroma share them."""
    red = y * colour.luma_scale + (v * colour.red_per_v + colour.red_offset)
    green = y * colour.luma_scale + (u * colour.green_per_u + (v * colour.green_per_v + colour.green_offset))
    blue = y * colour.luma_scale + (u * colour.blue_per_u + colour.blue_offset)
    return clamp(red, ZERO, ONE), clamp(green, ZERO, ONE), clamp(blue, ZERO, ONE)


@inline
def shift_yuv(colour: Any, y: Any, u: Any, v: Any, red: Any, green: Any, blue: Any) -> Any:
    """Move codes by a change in R, G and B.

    Converting the result back would move samples outside the RGB gamut, by up to 81 codes, even where the curve
    does nothing. Converting only the change leaves them exactly as they were.
    """
    luma = red * colour.red_share + green * colour.green_share + blue * colour.blue_share
    return y + luma * colour.luma_span, u + (blue - luma) * colour.u_span, v + (red - luma) * colour.v_span
