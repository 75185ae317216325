"""The full-size pass on a GPU. Each thread takes one of the denoiser's boxes of 4x2 pixels."""

from __future__ import annotations

from typing import Any, NamedTuple

from numba import cuda
from numpy import float32, int32, uint64

from .. import arithmetic, denoise, pixels
from ..arithmetic import HALF, ONE, ZERO
from ..denoise import BOX_WIDTH
from .compiler import helper, kernel, shared
from .images import clamp, read_pixel, write_quad

THREADS = (32, 4)
_HISTORY_TOP = float32(2**16 - 1)
affine, curve, expose = map(shared, (arithmetic.affine, arithmetic.curve, arithmetic.expose))
to_rgb, to_codes = shared(pixels.to_rgb), shared(pixels.to_codes)
curve_need, grid_need, kept_share = map(shared, (denoise.curve_need, denoise.grid_need, denoise.kept_share))
differences, mixed, brightness = map(shared, (denoise.differences, denoise.mixed, denoise.brightness))


class Transform(NamedTuple):
    """Describes a flat array of rows x columns x channels."""

    rows: int
    columns: int
    channels: int
    cell: Any
    """In pixels, as float32."""


def launch_shape(width: int, height: int) -> tuple[tuple[int, int], tuple[int, int]]:
    boxes = (-(-width // BOX_WIDTH), -(-height // 2))
    across, down = (min(count, most) for count, most in zip(boxes, THREADS))
    return (-(-boxes[0] // across), -(-boxes[1] // down)), (across, down)


@helper
def _between(position: int, cell: Any, count: int) -> Any:
    place = clamp((float32(position) + HALF) / cell - HALF, ZERO, float32(count - 1))
    before = int32(place)
    return before, min(before + 1, count - 1), place - float32(before)


@helper
def _corners(shape: Any, traits: Any, x: int, y: int) -> Any:
    left, right, across = _between(min(x, traits.width - 1), shape.cell, shape.columns)
    upper, lower, down = _between(min(y, traits.height - 1), shape.cell, shape.rows)
    upper, lower, size = upper * shape.columns, lower * shape.columns, shape.channels
    return (upper + left) * size, (upper + right) * size, (lower + left) * size, (lower + right) * size, across, down


@helper
def _value(values: Any, corners: Any, channel: int) -> Any:
    a, b = values[uint64(corners[0] + channel)], values[uint64(corners[1] + channel)]
    c, d = values[uint64(corners[2] + channel)], values[uint64(corners[3] + channel)]
    upper = a + (b - a) * corners[4]
    return upper + (c + (d - c) * corners[4] - upper) * corners[5]


@helper
def _three(values: Any, corners: Any, first: int) -> Any:
    return _value(values, corners, first), _value(values, corners, first + 1), _value(values, corners, first + 2)


@helper
def _grid_colour(values: Any, corners: Any, first: int, rgb: Any) -> Any:
    red, green, blue = _three(values, corners, first)
    return affine(rgb[0], rgb[1], rgb[2], (red, green, blue, _value(values, corners, first + 3)))


@helper
def _changes(source: Any, history: Any, traits: Any, blend: Any, x: int, y: int) -> Any:
    codes = read_pixel(source, traits, x, y, traits.unit)
    return codes, differences(blend, read_pixel(history, traits, x, y, ONE), codes)


@helper
def _measures(source: Any, history: Any, traits: Any, blend: Any, left: int, top: int) -> Any:
    """A box's two measures against the history, and the energy between its rows."""
    coherent = energy = spatial = ZERO
    for x in range(left, min(left + BOX_WIDTH, traits.width)):
        step = ZERO
        for y in range(top, top + 2):
            codes, changes = _changes(source, history, traits, blend, x, y)
            coherent += brightness(traits, changes)
            energy += changes[0] * changes[0] + changes[1] * changes[1] + changes[2] * changes[2]
            step = brightness(traits, codes) - step
        spatial += step * step
    return coherent * coherent, energy, spatial


@helper
def _pixel(frame: Any, x: int, y: int, measures: Any) -> Any:
    """A pixel's codes for the target, and for the history."""
    source, history, traits, blend, denoising, values, shape, exposure = frame
    corners, is_curve = _corners(shape, traits, x, y), shape.channels == 3
    if denoising:
        upper = _corners(shape, traits, x, y - y % 2)
        if is_curve:
            need = curve_need(_value(values, upper, 1))
        else:
            need = grid_need(_value(values, upper, 0), _value(values, upper, 5))
        codes, changes = _changes(source, history, traits, blend, x, y)
        codes = mixed(traits, codes, changes, kept_share(blend, measures[0], measures[1], need))
    else:
        codes = read_pixel(source, traits, x, y, traits.unit)
    rgb = to_rgb(traits, codes[0], codes[1], codes[2])
    if is_curve:
        red, green, blue = expose(rgb[0], exposure[0]), expose(rgb[1], exposure[1]), expose(rgb[2], exposure[2])
        after = curve(red, green, blue, _three(values, corners, 0))
    else:
        red, green = _grid_colour(values, corners, 0, rgb), _grid_colour(values, corners, 4, rgb)
        after = red, green, _grid_colour(values, corners, 8, rgb)
    return to_codes(traits, codes, rgb, after), codes


@kernel
def apply(
    source: Any,
    target: Any,
    history: Any,
    traits: Any,
    blend: Any,
    denoising: bool,
    values: Any,
    shape: Any,
    exposure: Any,
    top: int,
    bottom: int,
) -> None:
    """Rows `top` to `bottom`. `target` may be `source`: a quad is read whole before it is written."""
    left, y = cuda.grid(2)
    left, y = left * BOX_WIDTH, top + 2 * y
    if left >= traits.width or y >= bottom:
        return
    frame = (source, history, traits, blend, denoising, values, shape, exposure)
    measures = _measures(source, history, traits, blend, left, y) if denoising else (ZERO, ZERO, ZERO)
    for x in range(left, min(left + BOX_WIDTH, traits.width), 2):
        a, b = _pixel(frame, x, y, measures), _pixel(frame, x + 1, y, measures)
        c, d = _pixel(frame, x, y + 1, measures), _pixel(frame, x + 1, y + 1, measures)
        write_quad(target, traits, x, y, (a[0], b[0], c[0], d[0]), (ONE, traits.top, traits.unit))
        if denoising:
            write_quad(history, traits, x, y, (a[1], b[1], c[1], d[1]), (blend.to_history, _HISTORY_TOP, ONE))


@kernel
def sample(source: Any, history: Any, traits: Any, blend: Any, row_step: int, lefts: Any, samples: Any) -> None:
    """Each block takes a row, and each thread a box in it. `samples` is 3 x rows x boxes, flat."""
    row, boxes = cuda.blockIdx.x, cuda.blockDim.x
    measures = _measures(source, history, traits, blend, int32(lefts[cuda.threadIdx.x]), row * row_step)
    at, plane = row * boxes + cuda.threadIdx.x, cuda.gridDim.x * boxes
    samples[at], samples[at + plane], samples[at + 2 * plane] = measures[0], measures[1], measures[2]


@kernel
def copy(source: Any, target: Any, width: int, height: int, channels: int) -> None:
    """Between two arrays of pixels, with their alpha. Each is its samples, its start and its three steps."""
    left, top = cuda.grid(2)
    for y in range(2 * top, min(2 * top + 2, height)):
        for x in range(left * BOX_WIDTH, min((left + 1) * BOX_WIDTH, width)):
            for channel in range(channels):
                value = source[0][source[1] + y * source[2] + x * source[3] + channel * source[4]]
                target[0][target[1] + y * target[2] + x * target[3] + channel * target[4]] = value
