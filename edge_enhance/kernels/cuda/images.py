"""Frames as the CUDA kernels see them. The layout is an argument, so one compiled kernel serves every format.

An image is its samples; for each of three components their start, row step and column step; the same memory as 32-bit
words; and whether four pixels are three of those words, as in plain 8-bit RGB.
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
def _first_word(image: Any, x: int, y: int) -> Any:
    return (image[1][0][0] + y * image[1][0][1] + 3 * x) >> 2


@helper
def _byte(word: Any) -> Any:
    return float32(int32(word & 255))


@helper
def _bytes(word: Any) -> Any:
    return _byte(word), _byte(word >> 8), _byte(word >> 16), _byte(word >> 24)


@helper
def read_run(image: Any, traits: Any, x: int, y: int) -> Any:
    """Four pixels side by side, from a multiple of four."""
    if image[3]:
        at, words = _first_word(image, x, min(y, traits.height - 1)), image[2]
        a, b, c = _bytes(words[at]), _bytes(words[at + 1]), _bytes(words[at + 2])
        return (a[0], a[1], a[2]), (a[3], b[0], b[1]), (b[2], b[3], c[0]), (c[1], c[2], c[3])
    return (
        read_pixel(image, traits, x, y, traits.unit),
        read_pixel(image, traits, x + 1, y, traits.unit),
        read_pixel(image, traits, x + 2, y, traits.unit),
        read_pixel(image, traits, x + 3, y, traits.unit),
    )


@helper
def _rounded(code: Any, top: Any) -> Any:
    return int32(clamp(code, ZERO, top) + HALF)


@helper
def _word(a: Any, b: Any, c: Any, d: Any) -> Any:
    top = float32(255)
    return int32(_rounded(a, top) | _rounded(b, top) << 8 | _rounded(c, top) << 16 | _rounded(d, top) << 24)


@helper
def _write_words(image: Any, x: int, y: int, run: Any) -> None:
    """Stores of single bytes would cost the cache four times as many writes."""
    (a, b, c, d), at, words = run, _first_word(image, x, y), image[2]
    words[at] = _word(a[0], a[1], a[2], b[0])
    words[at + 1] = _word(b[1], b[2], c[0], c[1])
    words[at + 2] = _word(c[2], d[0], d[1], d[2])


@helper
def _write(image: Any, traits: Any, component: int, x: int, y: int, code: Any, depth: Any) -> None:
    if x < traits.width and y < traits.height:
        if component:
            x, y = x >> traits.wide, y >> traits.tall
        image[0][_place(image, component, x, y)] = _rounded(code * depth[0], depth[1]) * int32(depth[2])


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
def _write_quad(image: Any, traits: Any, x: int, y: int, quad: Any, depth: Any) -> None:
    _write_component(image, traits, 0, x, y, quad, depth)
    if not traits.is_grey:
        _write_component(image, traits, 1, x, y, quad, depth)
        _write_component(image, traits, 2, x, y, quad, depth)


@helper
def write_box(image: Any, traits: Any, x: int, y: int, upper: Any, lower: Any, depth: Any) -> None:
    """Round two runs, from an even `y`. `depth` is a scale for their codes, the largest, and the unit."""
    if image[3]:
        _write_words(image, x, y, upper)
        if y + 1 < traits.height:
            _write_words(image, x, y + 1, lower)
    else:
        _write_quad(image, traits, x, y, (upper[0], upper[1], lower[0], lower[1]), depth)
        _write_quad(image, traits, x + 2, y, (upper[2], upper[3], lower[2], lower[3]), depth)
