"""16-bit colour PNG and TIFF. Pillow decodes them whole but keeps only each sample's high byte, without a word.

So the file is decoded twice, the second time with its byte order declared the other way round.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any, Callable

import numpy as np
from PIL import Image

_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def decode_deep_colour(path: Path, raw_mode: str) -> np.ndarray:
    if raw_mode == "LA;16B":  # Its four bytes fit one 8-bit pixel.
        return _decode(path, lambda _: "RGBA").view(">u2").astype(np.uint16)
    pixels = _decode(path, lambda mode: mode).astype(np.uint16)
    pixels <<= 8
    pixels |= _decode(path, lambda mode: mode[:-1] + _OTHER_ORDER[mode[-1]])
    return pixels


def raw_mode_of(tile: Any) -> str:
    return tile[3] if isinstance(tile[3], str) else tile[3][0]


def _decode(path: Path, change: Callable[[str], str]) -> np.ndarray:
    with path.open("rb") as file:
        image: Any = Image.open(file)
        for index, tile in enumerate(image.tile):
            mode = change(raw_mode_of(tile))
            fields = (*tile[:3], mode if isinstance(tile[3], str) else (mode, *tile[3][1:]))
            image.tile[index] = getattr(tile, "_make", tuple)(fields)  # Pillow 10 has plain tuples.
        return np.asarray(image)
