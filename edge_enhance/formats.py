"""Pixel formats, as data. The kernels generate their loads and stores from this table, so a new one is one line."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .errors import InputError


class Plane(NamedTuple):
    """A plane is rows of groups. A group is the run of samples in `pattern`, and covers `wide` x `tall` pixels."""

    pattern: str
    wide: int = 1
    tall: int = 1

    def shape(self, width: int, height: int) -> tuple[int, int, int]:
        return -(-height // self.tall), -(-width // self.wide), len(self.pattern)


class PixelFormat(NamedTuple):
    name: str
    planes: tuple[Plane, ...]
    bits: int = 8
    """Significant bits in a sample; 32 means floats in 0..1."""
    shift: int = 0
    """Unused low bits in a sample."""

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.uint8 if self.bits == 8 else np.uint16 if self.bits <= 16 else np.float32)

    @property
    def components(self) -> str:
        return "".join(plane.pattern for plane in self.planes)

    @property
    def subsampling(self) -> tuple[int, int]:
        """The columns and rows that share one chroma sample."""
        return max(plane.wide for plane in self.planes), max(plane.tall for plane in self.planes)

    @property
    def letters(self) -> str:
        """The components that carry the picture, in the kernels' order."""
        return "RGB" if self.is_rgb else "YUV" if self.is_yuv else "Y"

    @property
    def is_rgb(self) -> bool:
        return "R" in self.components

    @property
    def is_floats(self) -> bool:
        return self.bits == 32

    @property
    def is_yuv(self) -> bool:
        return "U" in self.components


def _table() -> dict[str, PixelFormat]:
    luma = Plane("Y")
    semi_planar = (luma, Plane("UV", 2, 2))
    formats = [
        PixelFormat("nv12", semi_planar),
        PixelFormat("nv21", (luma, Plane("VU", 2, 2))),
        PixelFormat("p010le", semi_planar, 10, shift=6),
        PixelFormat("p016le", semi_planar, 16),
        PixelFormat("yuyv422", (Plane("YUYV", 2),)),
        PixelFormat("uyvy422", (Plane("UYVY", 2),)),
        PixelFormat("y210le", (Plane("YUYV", 2),), 10, shift=6),
        PixelFormat("y216le", (Plane("YUYV", 2),), 16),
    ]
    for narrow, deep, pattern in (
        ("rgb24", "rgb48le", "RGB"),
        ("bgr24", "bgr48le", "BGR"),
        ("rgba", "rgba64le", "RGBA"),
        ("bgra", "bgra64le", "BGRA"),
        ("ya8", "ya16le", "YA"),
    ):
        formats += [PixelFormat(narrow, (Plane(pattern),)), PixelFormat(deep, (Plane(pattern),), 16)]
    planar: dict[str, tuple[Plane, ...]] = {"gray": (luma,)}
    for name, wide, tall in (("yuv420p", 2, 2), ("yuv422p", 2, 1), ("yuv444p", 1, 1)):
        planar[name] = (luma, Plane("U", wide, tall), Plane("V", wide, tall))
    for name, planes in planar.items():
        formats += [PixelFormat(name, planes), *(PixelFormat(f"{name}{bits}le", planes, bits) for bits in (10, 12, 16))]
    return {pixel_format.name: pixel_format for pixel_format in formats}


FORMATS = _table()
"""By FFmpeg's names."""
ALIASES = {"rgb": "rgb24", "bgr": "bgr24", "grey": "gray", "i420": "yuv420p", "yuyv": "yuyv422", "p010": "p010le"}

MATRICES = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020": (0.2627, 0.0593)}
"""The shares of red and blue in luma."""


def find_format(name: str) -> PixelFormat:
    key = str(name).lower()
    found = FORMATS.get(ALIASES.get(key, key))
    if found is None:
        raise InputError(f"unknown pixel format {name!r}; use one of {', '.join([*ALIASES, *FORMATS])}")
    return found
