"""Blocks as RGB, whatever their format, and the curve on one block."""

from __future__ import annotations

from typing import Any

from .arithmetic import curve, shift_yuv, yuv_to_rgb
from .blocks import read_block, write_block
from .compiler import inline


@inline
def to_rgb(surface: Any, first: Any, second: Any, third: Any) -> Any:
    """A surface's three components, as codes, to R, G and B in 0..1."""
    if surface.is_rgb:
        scale = surface.colour.luma_scale
        return first * scale, second * scale, third * scale
    return yuv_to_rgb(surface.colour, first, second, third)


@inline
def curve_block(source: Any, target: Any, x: int, y: int, amounts: Any) -> None:
    first, second, third, alpha = read_block(source, x, y)
    red, green, blue = to_rgb(source, first, second, third)
    new_red, new_green, new_blue = curve(red, green, blue, amounts)
    if source.is_rgb:
        span = source.colour.luma_span
        first, second, third = new_red * span, new_green * span, new_blue * span
    else:
        changes = (new_red - red, new_green - green, new_blue - blue)
        first, second, third = shift_yuv(source.colour, first, second, third, changes[0], changes[1], changes[2])
    write_block(target, x, y, (first, second, third, alpha))
