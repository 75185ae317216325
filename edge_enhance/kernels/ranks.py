"""Medians and quantiles, without allocating."""

from __future__ import annotations

from typing import Any

import numpy as np

from .compiler import inline, routine


@inline
def _gather(values: Any, low: int, high: int, pivot: Any, with_equal: bool) -> Any:
    """Moves what is below `pivot` to the front, and returns where that ends. A branch here would be a coin toss."""
    end = np.uint64(low)
    for at in range(np.uint64(low), np.uint64(high)):
        value = values[at]
        values[at], values[end] = values[end], value
        end += np.uint64(value <= pivot if with_equal else value < pivot)
    return np.int64(end)


@routine
def ranked(values: Any, rank: int) -> Any:
    """The value that sorting would put at `rank`, by quickselect. It reorders `values`."""
    low, high = 0, len(values)
    while True:
        pivot = values[(low + high) // 2]
        below = _gather(values, low, high, pivot, False)
        if rank < below:
            high = below
            continue
        low = max(_gather(values, below, high, pivot, True), below + 1)
        if rank < low:
            return pivot


@inline
def middle(values: Any) -> Any:
    return ranked(values, len(values) // 2)
