"""Frames as the CUDA kernels see them. The layout is an argument, so one compiled kernel serves every format.

An image is a pair: a flat array of samples, and for each of three components its start, row step and column step.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from numpy import float32, int32, uint64

from .. import arithmetic
from ..arithmetic import HALF, ZERO
from .compiler import helper, shared

clamp = shared(arithmetic.clamp)
_QUARTER = float32(0.25)


class Traits(NamedTuple):
    """What a frame's source, target and history have in common."""

    width: int
    height: int
    wide: int
    tall: int
    """1 where chroma has half the columns, or half the rows."""
    is_rgb: bool
    is_grey: bool
    top: Any
    """The largest code, as float32."""
    unit: Any
    """One code, in a sample that has unused low bits. As float32."""
    colour: Any


@helper
def _place(image: Any, component: int, x: int, y: int) -> Any:
    start, row, column = image[1][component]
    return uint64(start + y * row + x * column)


@helper
def read_pixel(image: Any, traits: Any, x: int, y: int, unit: Any) -> Any:
    """Three codes. Past the right or bottom edge, those of the last pixel."""
    x, y, samples = min(x, traits.width - 1), min(y, traits.height - 1), image[0]
    first = float32(samples[_place(image, 0, x, y)]) / unit
    if traits.is_grey:
        return first, ZERO, ZERO
    x, y = x >> traits.wide, y >> traits.tall
    return first, float32(samples[_place(image, 1, x, y)]) / unit, float32(samples[_place(image, 2, x, y)]) / unit


@helper
def _write(image: Any, traits: Any, component: int, x: int, y: int, code: Any, depth: Any) -> None:
    if x < traits.width and y < traits.height:
        if component:
            x, y = x >> traits.wide, y >> traits.tall
        image[0][_place(image, component, x, y)] = int32(clamp(code * depth[0], ZERO, depth[1]) + HALF) * int32(
            depth[2]
        )


@helper
def _write_component(image: Any, traits: Any, component: int, x: int, y: int, quad: Any, depth: Any) -> None:
    a, b, c, d = quad[0][component], quad[1][component], quad[2][component], quad[3][component]
    if component and traits.tall:
        _write(image, traits, component, x, y, (a + b + c + d) * _QUARTER, depth)
    elif component and traits.wide:
        _write(image, traits, component, x, y, (a + b) * HALF, depth)
        _write(image, traits, component, x, y + 1, (c + d) * HALF, depth)
    else:
        _write(image, traits, component, x, y, a, depth)
        _write(image, traits, component, x + 1, y, b, depth)
        _write(image, traits, component, x, y + 1, c, depth)
        _write(image, traits, component, x + 1, y + 1, d, depth)


@helper
def write_quad(image: Any, traits: Any, x: int, y: int, quad: Any, depth: Any) -> None:
    """Round the 2x2 pixels from an even `x` and `y`. `depth` is a scale for their codes, the largest, and the unit."""
    _write_component(image, traits, 0, x, y, quad, depth)
    if not traits.is_grey:
        _write_component(image, traits, 1, x, y, quad, depth)
        _write_component(image, traits, 2, x, y, quad, depth)
