"""Blocks as RGB, whatever their format, and the curve on one block."""

from __future__ import annotations

from typing import Any, NamedTuple

from .arithmetic import curve, expose, shift_yuv, yuv_to_rgb
from .blocks import read_block, write_block
from .compiler import inline
from .denoise import Blend, denoise_block
from .surface import Surface


class Memory(NamedTuple):
    """What a stream brings to a frame from the ones before."""

    exposure: tuple[Any, ...] | None = None
    """Each colour's change for `expose`, as float32."""
    past: tuple[Surface, Blend] | None = None


NO_MEMORY = Memory()


@inline
def to_rgb(surface: Any, first: Any, second: Any, third: Any) -> Any:
    """A surface's three components, as codes, to R, G and B in 0..1."""
    if surface.is_rgb:
        scale = surface.colour.luma_scale
        return first * scale, second * scale, third * scale
    return yuv_to_rgb(surface.colour, first, second, third)


@inline
def steadied(red: Any, green: Any, blue: Any, exposure: Any) -> Any:
    if exposure is None:
        return red, green, blue
    return expose(red, exposure[0]), expose(green, exposure[1]), expose(blue, exposure[2])


@inline
def curve_block(source: Any, target: Any, x: int, y: int, amounts: Any, exposure: Any, past: Any) -> None:
    """`exposure` and `past` are a `Memory`'s. Where one is None, its code is compiled out."""
    block = read_block(source, x, y)
    first, second, third, alpha = block
    if past is not None:
        first, second, third = denoise_block(source, past[0], past[1], x, y, block, amounts[1])
    red, green, blue = to_rgb(source, first, second, third)
    new_red, new_green, new_blue = steadied(red, green, blue, exposure)
    new_red, new_green, new_blue = curve(new_red, new_green, new_blue, amounts)
    if source.is_rgb:
        span = source.colour.luma_span
        first, second, third = new_red * span, new_green * span, new_blue * span
    else:
        changes = (new_red - red, new_green - green, new_blue - blue)
        first, second, third = shift_yuv(source.colour, first, second, third, changes[0], changes[1], changes[2])
    write_block(target, x, y, (first, second, third, alpha))
