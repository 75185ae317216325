"""The statistics under NIQE and BRISQUE. These kernels are in float64: the scores hang on the sign of tiny values."""

from __future__ import annotations

from typing import Any

import numpy as np

from .compiler import inline, kernel

_REACH = 3
_BELL = np.exp(-0.5 * (np.arange(-_REACH, _REACH + 1) / (7 / 6)) ** 2)
_WINDOW = tuple(_BELL / _BELL.sum())
_HALVING = tuple(np.array([-3, -9, 29, 111, 111, 29, -9, -3]) / 256)
"""Antialiased bicubic, as MATLAB's `imresize`."""
_FLAT = 1e-9
"""In a flat area, a pixel minus its local mean is rounding noise, whose sign would depend on the order of a sum."""
_NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1))
_GREY_SHARES = (0.298936021293775, 0.587043074451121, 0.114020904255103)
"""MATLAB's, in full. Cut to four places, they move NIQE by up to 0.17."""


def grey_of(rgb: np.ndarray) -> np.ndarray:
    grey = np.empty(rgb.shape[:2], np.uint8)
    _weigh(rgb, grey)
    return grey


def normalised(grey: np.ndarray, repeat_edges: bool) -> np.ndarray:
    """Each pixel minus its local mean, over its local deviation plus one. Past the edge lies zero, or the edge."""
    result = np.empty(grey.shape)
    _normalise(grey, repeat_edges, np.zeros((2, grey.shape[1] + 2 * _REACH)), result)
    return result


def halved(grey: np.ndarray) -> np.ndarray:
    result = np.empty([-(-size // 2) for size in grey.shape])
    _halve(grey, np.empty(grey.shape[1]), result)
    return result


def side_sums(values: np.ndarray, tall: int, wide: int) -> np.ndarray:
    """Blocks x 5 x 5: for the values and their products with four neighbours, which wrap around each block, the
    count and the sum of squares below zero, the same above zero, and the sum of magnitudes."""
    sums = np.zeros((len(values) // tall, values.shape[1] // wide, 5, 5))
    _sum_sides(values, tall, wide, np.empty(wide), sums)
    return sums.reshape(-1, 5, 5)


@kernel
def _weigh(rgb: Any, grey: Any) -> None:
    red, green, blue = _GREY_SHARES
    for y in range(len(grey)):
        for x in range(grey.shape[1]):
            grey[y, x] = int(rgb[y, x, 0] * red + rgb[y, x, 1] * green + rgb[y, x, 2] * blue + 0.5)


@kernel
def _normalise(grey: Any, repeat_edges: bool, lines: Any, result: Any) -> None:
    height, width = grey.shape
    means, squares = lines[0, _REACH:], lines[1, _REACH:]
    for y in range(height):
        lines[:] = 0
        for tap in range(len(_WINDOW)):
            source = y + tap - _REACH
            if repeat_edges or 0 <= source < height:
                row, weight = grey[min(max(source, 0), height - 1)], _WINDOW[tap]
                for x in range(width):
                    means[x] += weight * row[x]
                    squares[x] += weight * row[x] * row[x]
        for tap in range(_REACH if repeat_edges else 0):
            lines[0, tap], lines[1, tap] = means[0], squares[0]
            means[width + tap], squares[width + tap] = means[width - 1], squares[width - 1]
        for x in range(width):
            mean = square = 0.0
            for tap in range(len(_WINDOW)):
                mean += _WINDOW[tap] * lines[0, np.uint64(x + tap)]
                square += _WINDOW[tap] * lines[1, np.uint64(x + tap)]
            difference = grey[y, x] - mean
            result[y, x] = difference / (np.sqrt(abs(square - mean * mean)) + 1) if abs(difference) >= _FLAT else 0.0


@inline
def _mirrored(index: int, size: int) -> Any:
    return min(max(index, -1 - index, 0), max(2 * size - 1 - index, 0), size - 1)


@kernel
def _halve(grey: Any, line: Any, result: Any) -> None:
    height, width = grey.shape
    for y in range(len(result)):
        line[:] = 0
        for tap in range(len(_HALVING)):
            row, weight = grey[_mirrored(2 * y + tap - 3, height)], _HALVING[tap]
            for x in range(width):
                line[x] += weight * row[x]
        for x in range(result.shape[1]):
            total = 0.0
            for tap in range(len(_HALVING)):
                total += _HALVING[tap] * line[np.uint64(_mirrored(2 * x + tap - 3, width))]
            result[y, x] = total


@inline
def _add_sides(values: Any, sums: Any) -> None:
    below = above = squares_below = squares_above = magnitudes = 0.0
    for x in range(len(values)):
        value = values[x]
        below += 1.0 if value < 0 else 0.0
        above += 1.0 if value > 0 else 0.0
        squares_below += value * value if value < 0 else 0.0
        squares_above += value * value if value > 0 else 0.0
        magnitudes += abs(value)
    for index, part in enumerate((below, squares_below, above, squares_above, magnitudes)):
        sums[index] += part


@kernel
def _sum_sides(values: Any, tall: int, wide: int, products: Any, sums: Any) -> None:
    for y in range(len(sums) * tall):
        for block in range(sums.shape[1]):
            left, totals = block * wide, sums[y // tall, block]
            row = values[y, left : left + wide]
            _add_sides(row, totals[0])
            for index in range(len(_NEIGHBOURS)):
                down, right = _NEIGHBOURS[index]
                other = values[y - y % tall + (y + down) % tall, left : left + wide]
                for x in range(1, wide - 1):
                    products[np.uint64(x)] = row[np.uint64(x)] * other[np.uint64(x + right)]
                for x in (0, wide - 1):
                    products[x] = row[x] * other[(x + right) % wide]
                _add_sides(products, totals[index + 1])
