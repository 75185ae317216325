"""Medians and quantiles, without allocating."""

from __future__ import annotations

from typing import Any

from .compiler import inline, routine


@routine
def ranked(values: Any, rank: int) -> Any:
    """The value that sorting would put at `rank`, by quickselect. It reorders `values`."""
    low, high = 0, len(values) - 1
    while low < high:
        pivot, left, right = values[rank], low, high
        while left <= right:
            while left < high and values[left] < pivot:
                left += 1
            while right > low and values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        low, high = left if right < rank else low, right if rank < left else high
    return values[rank]


@inline
def middle(values: Any) -> Any:
    return ranked(values, len(values) // 2)
