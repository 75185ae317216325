"""Colour JPEG without copies, and writing a JPEG with another one's metadata segments, byte for byte."""

from __future__ import annotations

import io
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image, JpegImagePlugin

from .simple import as_image, jpeg_segment

LEAST_QUALITY = 95
# These describe the old encoding, or point to previews behind it. The encoder writes its own JFIF segment.
_STALE = (("APP0", b"JFIF"), ("APP2", b"MPF\0"), ("APP14", b"Adobe"))


def decode_colour(path: Path, size: tuple[int, int]) -> np.ndarray:
    """R, G, B and a byte of padding. That is Pillow's own layout, so it decodes straight into the array."""
    pixels = np.empty((size[1], size[0], 4), np.uint8)
    image = as_image(pixels, fourth="X")
    image.readonly = 0
    image.frombytes(path.read_bytes(), "jpeg", "RGB", "")
    return pixels


def write(path: Path, pixels: np.ndarray, template: IO[bytes]) -> None:
    original: Any = Image.open(template)
    segments = [
        jpeg_segment(name, data)
        for name, data in original.applist
        if not any(name == stale and data.startswith(start) for stale, start in _STALE)
    ]
    # Never coarser than the original, and never so coarse that a second generation shows.
    tables = [
        np.clip(original.quantization.get(index, original.quantization[min(original.quantization)]), 1, finest).tolist()
        for index, finest in enumerate(_finest_tables())
    ]
    options = {"dpi": original.info["dpi"]} if original.info.get("jfif_unit") and "dpi" in original.info else {}
    subsampling = max(JpegImagePlugin.get_sampling(original), 0)
    as_image(pixels, fourth="X").save(
        path, "JPEG", qtables=tables, subsampling=subsampling, extra=b"".join(segments), **options
    )


@lru_cache(maxsize=None)
def _finest_tables() -> list[list[int]]:
    file = io.BytesIO()
    Image.new("RGB", (1, 1)).save(file, "JPEG", quality=LEAST_QUALITY)
    sample: Any = Image.open(file)
    return list(sample.quantization.values())
