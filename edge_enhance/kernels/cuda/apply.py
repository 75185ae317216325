"""The full-size pass on a GPU. Each thread takes one of the denoiser's boxes of 4x2 pixels."""

from __future__ import annotations

from typing import Any, NamedTuple

from numba import cuda
from numpy import float32, int32

from .. import arithmetic, denoise, pixels
from ..arithmetic import HALF, ONE, ZERO
from ..denoise import BOX_WIDTH
from .compiler import helper, kernel, shared
from .images import clamp, read_pixel, read_run, write_box

THREADS = (32, 4)
_NOTHING = (ZERO,) * 4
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
def _place(position: int, size: int, cell: Any, count: int) -> Any:
    """Where a pixel lies among the transform's cells."""
    return clamp((float32(int32(min(position, size - 1))) + HALF) / cell - HALF, ZERO, float32(count - 1))


@helper
def _between(values: Any, upper: int, lower: int, down: Any) -> Any:
    return values[upper] + (values[lower] - values[upper]) * down


@helper
def _nearer(sums: Any, found: Any, distance: Any) -> Any:
    share = max(ONE - abs(distance), ZERO)
    a, b, c, d = sums
    return a + found[0] * share, b + found[1] * share, c + found[2] * share, d + found[3] * share


@helper
def _enlarged(transform: Any, y: int, channels: Any) -> Any:
    """Four of the transform's channels at each pixel of a run. The pixels share the loads of the columns near them."""
    values, shape, places, height = transform
    row = _place(y, height, shape.cell, shape.rows)
    above, step = int32(row), shape.columns * shape.channels
    below, down = min(above + 1, shape.rows - 1), row - float32(above)
    a = b = c = d = _NOTHING
    column = int32(places[0])
    upper, lower = above * step + column * shape.channels, below * step + column * shape.channels
    at = float32(column)
    while at - ONE < places[3]:
        found = (
            _between(values, upper + channels[0], lower + channels[0], down),
            _between(values, upper + channels[1], lower + channels[1], down),
            _between(values, upper + channels[2], lower + channels[2], down),
            _between(values, upper + channels[3], lower + channels[3], down),
        )
        a, b = _nearer(a, found, places[0] - at), _nearer(b, found, places[1] - at)
        c, d = _nearer(c, found, places[2] - at), _nearer(d, found, places[3] - at)
        upper, lower, at = upper + shape.channels, lower + shape.channels, at + ONE
    return a, b, c, d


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
def _kept(blend: Any, measures: Any, found: Any, is_curve: bool) -> Any:
    need = curve_need(found[0]) if is_curve else grid_need(found[0], found[1])
    return kept_share(blend, measures[0], measures[1], need)


@helper
def _denoised(history: Any, traits: Any, blend: Any, x: int, y: int, codes: Any, kept: Any) -> Any:
    return mixed(traits, codes, differences(blend, read_pixel(history, traits, x, y, ONE), codes), kept)


@helper
def _denoised_run(history: Any, traits: Any, blend: Any, x: int, y: int, run: Any, kept: Any) -> Any:
    return (
        _denoised(history, traits, blend, x, y, run[0], kept[0]),
        _denoised(history, traits, blend, x + 1, y, run[1], kept[1]),
        _denoised(history, traits, blend, x + 2, y, run[2], kept[2]),
        _denoised(history, traits, blend, x + 3, y, run[3], kept[3]),
    )


@helper
def _curved(traits: Any, codes: Any, amounts: Any, exposure: Any) -> Any:
    rgb = to_rgb(traits, codes[0], codes[1], codes[2])
    red, green, blue = expose(rgb[0], exposure[0]), expose(rgb[1], exposure[1]), expose(rgb[2], exposure[2])
    return to_codes(traits, codes, rgb, curve(red, green, blue, amounts))


@helper
def _mapped(traits: Any, codes: Any, red: Any, green: Any, blue: Any) -> Any:
    a, b, c = rgb = to_rgb(traits, codes[0], codes[1], codes[2])
    return to_codes(traits, codes, rgb, (affine(a, b, c, red), affine(a, b, c, green), affine(a, b, c, blue)))


@helper
def _enhanced(traits: Any, transform: Any, exposure: Any, y: int, run: Any) -> Any:
    if transform[1].channels == 3:
        amounts = _enlarged(transform, y, (0, 1, 2, 2))
        return (
            _curved(traits, run[0], amounts[0], exposure),
            _curved(traits, run[1], amounts[1], exposure),
            _curved(traits, run[2], amounts[2], exposure),
            _curved(traits, run[3], amounts[3], exposure),
        )
    red, green = _enlarged(transform, y, (0, 1, 2, 3)), _enlarged(transform, y, (4, 5, 6, 7))
    blue = _enlarged(transform, y, (8, 9, 10, 11))
    return (
        _mapped(traits, run[0], red[0], green[0], blue[0]),
        _mapped(traits, run[1], red[1], green[1], blue[1]),
        _mapped(traits, run[2], red[2], green[2], blue[2]),
        _mapped(traits, run[3], red[3], green[3], blue[3]),
    )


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
    """Rows `top` to `bottom`. `target` may be `source`: a box is read whole before it is written."""
    x, y = cuda.grid(2)
    x, y, width, is_curve = x * BOX_WIDTH, top + 2 * y, traits.width, shape.channels == 3
    if x >= width or y >= bottom:
        return
    upper, lower = read_run(source, traits, x, y), read_run(source, traits, x, y + 1)
    places = (
        _place(x, width, shape.cell, shape.columns),
        _place(x + 1, width, shape.cell, shape.columns),
        _place(x + 2, width, shape.cell, shape.columns),
        _place(x + 3, width, shape.cell, shape.columns),
    )
    transform = (values, shape, places, traits.height)
    if denoising:
        measures = _measures(source, history, traits, blend, x, y)
        found = _enlarged(transform, y, (1, 1, 1, 1) if is_curve else (0, 5, 5, 5))
        kept = (
            _kept(blend, measures, found[0], is_curve),
            _kept(blend, measures, found[1], is_curve),
            _kept(blend, measures, found[2], is_curve),
            _kept(blend, measures, found[3], is_curve),
        )
        upper = _denoised_run(history, traits, blend, x, y, upper, kept)
        lower = _denoised_run(history, traits, blend, x, y + 1, lower, kept)
        write_box(history, traits, x, y, upper, lower, (blend.to_history, _HISTORY_TOP, ONE))
    upper, lower = (
        _enhanced(traits, transform, exposure, y, upper),
        _enhanced(traits, transform, exposure, y + 1, lower),
    )
    write_box(target, traits, x, y, upper, lower, (ONE, traits.top, traits.unit))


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
