"""RECAD-lite on a thumbnail, each of its members as one kernel.

Features lie pixel by pixel with their channels together, inside a border that repeats the edge. So the three taps
of a filter row are one run of memory, and the lanes of a register are output channels.
"""

from __future__ import annotations

from itertools import accumulate, product
from typing import Any, Mapping

import numpy as np
from numpy import float32

from . import constants
from .arithmetic import ONE, ZERO
from .compiler import inline, kernel, routine
from .constants import LITE_CELLS, LITE_STEM, LITE_SUMMARY, LITE_WIDTH
from .threads import claim, run_shared
from .vector import LANES, load, outer, store, twice

_CHUNK = 2 * LANES
"""Output channels computed at once, for four pixels."""
_HEAD = 32
"""Weights are packed in groups of this many outputs, on every processor. The twelve last are padded to one."""
_BUFFERS = 8
_POOLED = 6 + 2 * (LITE_STEM + LITE_WIDTH)
_LAYERS = {
    "stem": (LITE_STEM, 6, 3),
    "down": (LITE_WIDTH, LITE_STEM, 3),
    "local": (LITE_WIDTH, LITE_WIDTH, 3),
    "summary": (LITE_SUMMARY, _POOLED, 1),
    "deeper": (LITE_SUMMARY, LITE_SUMMARY, 1),
    "steer": (LITE_WIDTH, LITE_SUMMARY, 1),
    "everywhere": (12, LITE_SUMMARY, 1),
    "mix": (LITE_WIDTH, LITE_WIDTH, 3),
    "here": (12, LITE_WIDTH, 1),
}
_SHAPES = tuple((max(outputs, _HEAD), inputs, side) for outputs, inputs, side in _LAYERS.values())
_STARTS = (0, *accumulate(outputs * (1 + inputs * side**2) for outputs, inputs, side in _SHAPES))
MEMBER_FLOATS = _STARTS[-1]
_STEM, _DOWN, _LOCAL, _SUMMARY, _DEEPER, _STEER, _EVERYWHERE, _MIX, _HERE = range(len(_LAYERS))
_SLACK = 12 * LITE_SUMMARY
"""Room for a single pixel with its border, and for the three past a row's end that are computed with its last."""
_NO_FLOOR = float32(-3e38)
_MEAN, _SPREAD = float32(constants.STANDARD_MEAN), float32(constants.STANDARD_SPREAD)
_LEAST_VARIANCE, _LARGEST_GAIN = float32(constants.LEAST_SPREAD**2), float32(constants.LARGEST_GAIN)
_INPUT_SCALE = float32(constants.LITE_INPUT_SCALE)
_MATRIX_SCALE, _OFFSET_SCALE = float32(constants.LITE_MATRIX_SCALE), float32(constants.LITE_OFFSET_SCALE)


def tensor_shapes(members: int) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}
    for member, (name, (outputs, inputs, side)) in product(range(members), _LAYERS.items()):
        shapes[f"{member}.{name}.weight"], shapes[f"{member}.{name}.bias"] = (outputs, inputs, side, side), (outputs,)
    return shapes


def member_count(tensors: Mapping[str, np.ndarray]) -> int:
    return max(1, len(tensors) // (2 * len(_LAYERS)))


def pack_weights(tensors: Mapping[str, np.ndarray]) -> np.ndarray:
    """A row for each member. For each layer and group of outputs: the biases, then the weights as inputs lie."""
    packed, members = [], member_count(tensors)
    for member, (name, (outputs, _, _)) in product(range(members), zip(_LAYERS, _SHAPES)):
        weight, bias = tensors[f"{member}.{name}.weight"], tensors[f"{member}.{name}.bias"]
        table = np.vstack([bias, weight.transpose(2, 3, 1, 0).reshape(-1, len(bias))])
        chunks = np.hsplit(np.pad(table, ((0, 0), (0, outputs - len(bias)))), outputs // _HEAD)
        packed += [chunk.ravel() for chunk in chunks]
    return np.concatenate(packed).astype(np.float32).reshape(members, -1)


def estimate_grid(thumbnail: np.ndarray, weights: np.ndarray, threads: int) -> np.ndarray:
    _, rows, columns = thumbnail.shape
    grids = np.empty((len(weights), 12, -(-rows // LITE_CELLS), -(-columns // LITE_CELLS)), np.float32)
    run_shared(estimate_members, min(threads, len(weights)), scratch_floats(rows, columns), thumbnail, weights, grids)
    average(grids, grids[0])
    return grids[0]


@kernel
def average(grids: Any, result: Any) -> None:
    for at in range(result.size):
        total = ZERO
        for member in range(len(grids)):
            total += grids[member].flat[at]
        result.flat[at] = total / float32(len(grids))


@inline
def scratch_floats(rows: int, columns: int) -> int:
    """Each of the kernel's buffers is as large as the largest needs."""
    return _BUFFERS * ((rows // 2 + 3) * (columns // 2 + 3) * LITE_WIDTH + _SLACK)


@inline
def _pixel(buffer: int, y: int, x: int, columns: int, channels: int) -> Any:
    return buffer + ((y + 1) * (columns + 2) + x + 1) * channels


@routine
def _repeat_edges(scratch: Any, buffer: int, rows: int, columns: int, channels: int) -> None:
    for y in range(-1, rows + 1):
        for x in range(-1, columns + 1, 1 if y < 0 or y == rows else columns + 1):
            edge = _pixel(buffer, min(max(y, 0), rows - 1), min(max(x, 0), columns - 1), columns, channels)
            border = _pixel(buffer, y, x, columns, channels)
            for channel in range(channels):
                scratch[np.uint64(border + channel)] = scratch[np.uint64(edge + channel)]


@routine
def _layer(
    scratch: Any, weights: Any, layer: int, source: int, target: int, size: Any, stride: int, floor: Any
) -> None:
    """A convolution of the `size` rows and columns at `source`. A `floor` of zero is its ReLU."""
    outputs, inputs, side = _SHAPES[layer]
    rows, columns = (size[0] + stride - 1) // stride, (size[1] + stride - 1) // stride
    step, run = stride * inputs, side * inputs
    for chunk in range(0, outputs, _CHUNK):
        biases = _STARTS[layer] + chunk // _HEAD * _HEAD * (1 + side * run) + chunk % _HEAD
        for y in range(rows):
            for x in range(0, columns, 4):
                sums, at = twice(twice(load(weights, (0, LANES), biases))), biases
                for line in range(side):
                    first = _pixel(source, y * stride + line - side // 2, x * stride - side // 2, size[1], inputs)
                    for tap in range(first, first + run):
                        at += _HEAD
                        sums = sums + outer(scratch, (0, step, 2 * step, 3 * step), tap, load(weights, (0, LANES), at))
                place = _pixel(target, y, x, columns, outputs) + chunk
                # What lands past the row's end is overwritten by the next row or by the border.
                store(scratch, (0, LANES), place, max(sums, floor), outputs)
    _repeat_edges(scratch, target, rows, columns, outputs)


@routine
def _pool(scratch: Any, source: int, size: Any, channels: int, target: int) -> None:
    """Each channel's mean, and then each one's maximum, which is never below zero."""
    for chunk in range(0, channels, _CHUNK):
        total = largest = load(scratch, (0, LANES), _pixel(source, 0, 0, size[1], channels) + chunk) * ZERO
        for y in range(size[0]):
            for x in range(size[1]):
                values = load(scratch, (0, LANES), _pixel(source, y, x, size[1], channels) + chunk)
                total, largest = total + values, max(largest, values)
        store(scratch, (0, LANES), target + chunk, total / float32(size[0] * size[1]), 0)
        store(scratch, (0, LANES), target + channels + chunk, largest, 0)


@inline
def _standardise(scratch: Any, plane: Any, colour: int, target: int) -> Any:
    """Write one colour's two inputs, and return its mean and spread."""
    rows, columns = plane.shape
    total = squares = ZERO
    for value in plane.flat:
        total += value
    mean = total / float32(plane.size)
    for value in plane.flat:
        squares += (value - mean) * (value - mean)
    spread = np.sqrt(squares / float32(plane.size) + _LEAST_VARIANCE)
    gain = _SPREAD * _INPUT_SCALE / spread
    for y in range(rows):
        for x in range(columns):
            at = _pixel(target, y, x, columns, 6) + colour
            scratch[at], scratch[at + 3] = (plane[y, x] - _MEAN) * _INPUT_SCALE, (plane[y, x] - mean) * gain
    return mean, spread


@inline
def _write_row(grid: Any, y: int, x: int, colour: int, changes: Any, colours: Any) -> None:
    """One output colour's gains and offset, from the network's four values for it."""
    squares = ZERO
    for source in range(3):
        gain = (float32(source == colour) + changes[source] * _MATRIX_SCALE) * _SPREAD / colours[source][1]
        grid[4 * colour + source, y, x] = gain
        squares += gain * gain
    limit, offset = min(ONE, _LARGEST_GAIN / np.sqrt(squares)), _MEAN + changes[3] * _OFFSET_SCALE
    for source in range(3):
        grid[4 * colour + source, y, x] *= limit
        offset -= grid[4 * colour + source, y, x] * colours[source][0]
    grid[4 * colour + 3, y, x] = offset


@kernel
def estimate_members(counter: Any, scratch: Any, thumbnail: Any, weights: Any, grids: Any) -> None:
    while True:
        member = claim(counter)
        if member >= len(weights):
            return
        _estimate(scratch, thumbnail, weights[member], grids[member])


@routine
def _estimate(scratch: Any, thumbnail: Any, weights: Any, grid: Any) -> None:
    size = scratch_floats(thumbnail.shape[1], thumbnail.shape[2]) // _BUFFERS
    inputs, stem, down, local, pooled, summary, steer, everywhere = (
        0, size, 2 * size, 3 * size, 4 * size, 5 * size, 6 * size, 7 * size
    )  # fmt: skip
    full, cells, one = thumbnail.shape[1:], grid.shape[1:], (1, 1)
    half = (full[0] + 1) // 2, (full[1] + 1) // 2
    red, green = _standardise(scratch, thumbnail[0], 0, inputs), _standardise(scratch, thumbnail[1], 1, inputs)
    colours = red, green, _standardise(scratch, thumbnail[2], 2, inputs)
    _repeat_edges(scratch, inputs, full[0], full[1], 6)
    _layer(scratch, weights, _STEM, inputs, stem, full, 2, ZERO)
    _layer(scratch, weights, _DOWN, stem, down, half, 2, ZERO)
    _layer(scratch, weights, _LOCAL, down, local, cells, 1, ZERO)

    at = _pixel(pooled, 0, 0, 1, _POOLED)
    for colour in range(3):
        scratch[at + colour] = (colours[colour][0] - _MEAN) * _INPUT_SCALE
        scratch[at + 3 + colour] = colours[colour][1] * _INPUT_SCALE
    _pool(scratch, stem, half, LITE_STEM, at + 6)
    _pool(scratch, local, cells, LITE_WIDTH, at + 6 + 2 * LITE_STEM)
    _layer(scratch, weights, _SUMMARY, pooled, summary, one, 1, ZERO)
    _layer(scratch, weights, _DEEPER, summary, steer, one, 1, ZERO)
    for channel in range(_pixel(0, 0, 0, 1, LITE_SUMMARY), _pixel(0, 0, 1, 1, LITE_SUMMARY)):
        scratch[summary + channel] += scratch[steer + channel]
    _layer(scratch, weights, _STEER, summary, steer, one, 1, _NO_FLOOR)
    _layer(scratch, weights, _EVERYWHERE, summary, everywhere, one, 1, _NO_FLOOR)

    for pixel in range(0, (cells[0] + 2) * (cells[1] + 2) * LITE_WIDTH, LITE_WIDTH):
        for chunk in range(0, LITE_WIDTH, _CHUNK):
            total = load(scratch, (down, down + LANES), pixel + chunk) + load(
                scratch, (local, local + LANES), pixel + chunk
            )
            total = total + load(scratch, (0, LANES), _pixel(steer, 0, 0, 1, LITE_WIDTH) + chunk)
            store(scratch, (down, down + LANES), pixel + chunk, max(total, ZERO), 0)
    _layer(scratch, weights, _MIX, down, local, cells, 1, ZERO)
    _layer(scratch, weights, _HERE, local, down, cells, 1, _NO_FLOOR)

    for y in range(cells[0]):
        for x in range(cells[1]):
            at = _pixel(down, y, x, cells[1], _HEAD)
            for channel in range(12):
                scratch[at + channel] += scratch[_pixel(everywhere, 0, 0, 1, _HEAD) + channel]
            for colour in range(3):
                _write_row(grid, y, x, colour, scratch[at + 4 * colour :], colours)
