"""Words on the picture itself, since a pilot sees nothing else."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from ..frame import Frame

# Each component's 8-bit code behind the letters and in them. They read the same in every matrix and range.
_BLACK = {"Y": 16, "U": 128, "V": 128, "R": 0, "G": 0, "B": 0, "A": 255}
_RED = {**_BLACK, "Y": 62, "U": 105, "V": 208, "R": 190}
_WHITE = {**_BLACK, "Y": 235, "R": 255, "G": 255, "B": 255}


@lru_cache(maxsize=16)
def _lettering(text: str, height: int) -> np.ndarray:
    """From 0 to 1, with even sides."""
    from PIL import Image, ImageDraw, ImageFont  # Most runs never need them.

    font = ImageFont.load_default(height * 0.7)
    image = Image.new("L", (round(font.getlength(text) + height) // 2 * 2, height))
    ImageDraw.Draw(image).text((image.width / 2, height / 2), text, 255, font, "mm")
    return np.asarray(image, np.float32) / 255


def _paint(frame: Frame, top: int, left: int, ink: np.ndarray, ground: dict[str, int]) -> None:
    layout = frame.pixel_format
    for plane, kind in zip(frame.planes, layout.planes):
        for sample, letter in enumerate(kind.pattern):
            shares = ink[:: kind.tall, kind.pattern[:sample].count(letter) :: kind.wide]
            area = plane[top // kind.tall :, left // kind.wide :, sample][: shares.shape[0], : shares.shape[1]]
            codes = ground[letter] + (_WHITE[letter] - ground[letter]) * shares[: area.shape[0], : area.shape[1]]
            area[:] = codes * 2 ** (layout.bits - 8 + layout.shift)


def _label(frame: Frame, text: str, lines: int, centred: bool) -> Frame:
    """As tall as one of so many `lines` down the picture."""
    ink = _lettering(text, max(12, min(frame.height, frame.width * 3 // 4) // lines // 2 * 2))
    top, left = (max(0, room - size) // 4 * 2 for room, size in zip((frame.height, frame.width), ink.shape))
    _paint(frame, top * centred, left, ink, _RED)
    return frame


def marked(frame: Frame, text: str) -> Frame:
    """A copy, with `text` at its top edge."""
    return _label(frame.copy_to(frame.empty_like()), text, 20, centred=False)


def card(like: Frame, text: str) -> Frame:
    """A black frame that says only `text`."""
    frame, layout = like.empty_like(), like.pixel_format
    for plane, kind in zip(frame.planes, layout.planes):
        plane[:] = [_BLACK[letter] << layout.bits - 8 + layout.shift for letter in kind.pattern]
    return _label(frame, text, 6, centred=True)
