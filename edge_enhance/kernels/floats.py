"""Between a frame and RGB floats of the same size, for models that make a whole picture themselves."""

from __future__ import annotations

from typing import Any

import numpy as np

from .arithmetic import ONE, ZERO, clamp
from .blocks import read_block, write_block
from .compiler import inline, kernel
from .pixels import to_rgb, write_rgb
from .runs import BLOCK_WIDTH
from .surface import Surface


def read_floats(source: Surface) -> np.ndarray:
    """3 x height x width, in 0..1."""
    floats = np.empty((3, source.height, source.width), np.float32)
    _read(source, Surface.of_floats(floats))
    return floats


def write_floats(source: Surface, floats: np.ndarray, target: Surface, strength: float) -> None:
    """Write `source` to `target`, with its colours moved `strength` of the way to `floats`."""
    _write(source, Surface.of_floats(floats), target, np.float32(strength))


@kernel
def _read(source: Any, floats: Any) -> None:
    for y in range(0, source.height, 2):
        for x in range(0, source.width, BLOCK_WIDTH):
            first, second, third, alpha = read_block(source, x, y)
            red, green, blue = to_rgb(source, first, second, third)
            write_block(floats, x, y, (red, green, blue, alpha))


@inline
def _toward(old: Any, new: Any, strength: Any) -> Any:
    return clamp(old + (new - old) * strength, ZERO, ONE)


@kernel
def _write(source: Any, floats: Any, target: Any, strength: Any) -> None:
    for y in range(0, source.height, 2):
        for x in range(0, source.width, BLOCK_WIDTH):
            block, new = read_block(source, x, y), read_block(floats, x, y)
            red, green, blue = before = to_rgb(source, block[0], block[1], block[2])
            after = _toward(red, new[0], strength), _toward(green, new[1], strength), _toward(blue, new[2], strength)
            write_rgb(source, target, x, y, block, before, after)
