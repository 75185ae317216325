"""Blocks as RGB, whatever their format, and each transform on one block."""

from __future__ import annotations

from typing import Any, NamedTuple

from .arithmetic import curve, expose, shift_yuv, yuv_to_rgb
from .blocks import read_block, write_block
from .compiler import inline
from .denoise import Blend, denoise_block


class Memory(NamedTuple):
    """What a stream brings to a frame from the ones before."""

    exposure: tuple[Any, ...] | None = None
    """Each colour's change for `expose`, as float32."""
    past: tuple[Any, Blend] | None = None
    """The denoising history, in the memory of the device at work, and how this frame meets it."""

    @property
    def arguments(self) -> tuple[Any, ...]:
        """The exposure, the history and the blend. Numba is slow to type a tuple that holds a surface."""
        return (self.exposure, *(self.past or (None, None)))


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
def to_codes(surface: Any, codes: Any, before: Any, after: Any) -> Any:
    """What `codes` become when their R, G and B go from `before` to `after`."""
    if surface.is_rgb:
        span = surface.colour.luma_span
        return after[0] * span, after[1] * span, after[2] * span
    red, green, blue = after[0] - before[0], after[1] - before[1], after[2] - before[2]
    return shift_yuv(surface.colour, codes[0], codes[1], codes[2], red, green, blue)


@inline
def write_rgb(source: Any, target: Any, x: int, y: int, block: Any, before: Any, after: Any) -> None:
    first, second, third = to_codes(source, block, before, after)
    write_block(target, x, y, (first, second, third, block[3]))


@inline
def read_denoised(source: Any, x: int, y: int, history: Any, blend: Any, need: Any) -> Any:
    """Where `history` is None, its code is compiled out.

    A transform's values are loaded only after this, since they would not stay in registers beside the history.
    """
    block = read_block(source, x, y)
    if history is None:
        return block
    first, second, third = denoise_block(source, history, blend, x, y, block, need)
    return first, second, third, block[3]


@inline
def curve_block(source: Any, target: Any, x: int, y: int, block: Any, amounts: Any, exposure: Any) -> None:
    before = to_rgb(source, block[0], block[1], block[2])
    red, green, blue = steadied(before[0], before[1], before[2], exposure)
    write_rgb(source, target, x, y, block, before, curve(red, green, blue, amounts))
