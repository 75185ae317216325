"""Frames with no header and no padding, on standard input and output."""

from __future__ import annotations

import logging
import os
import time
from itertools import count
from typing import Iterator

import numpy as np

from ..errors import EnhanceError, InputError, reason
from ..formats import find_format
from ..frame import Frame, packed_size
from .codec_frames import converted
from .live.feed import Wanted
from .pipes import read_exactly, widen, write_all
from .source import USUAL_RATE, Source

log = logging.getLogger(__name__)
_CONTAINER_STARTS = (b"YUV4MPEG2 ", b"\x1a\x45\xdf\xa3", b"nut/multimedia")


class StandardInput(Source):
    name, may_block = "standard input", True

    def __init__(self, wanted: Wanted, live: bool) -> None:
        super().__init__()
        if wanted.size is None or wanted.pixel_format is None:
            raise InputError(f"{self.name}: raw video does not describe itself; give --size and --pixel-format")
        if os.isatty(0):
            raise InputError(f"{self.name}: is a terminal; pipe raw video into it")
        self._shape = (*wanted.size, wanted.pixel_format)
        self._bytes = packed_size(*self._shape)
        self._wanted, self.live, self.rate = wanted, live, wanted.rate or USUAL_RATE

    def frames(self) -> Iterator[Frame]:
        pipe, start = os.fdopen(0, "rb", buffering=0, closefd=False), time.monotonic()
        widen(pipe)
        for index in count():
            data = np.empty(self._bytes, np.uint8)
            filled = read_exactly(pipe, data)
            head = data[: min(filled, 16)].tobytes()
            if index == 0 and (head.startswith(_CONTAINER_STARTS) or head[4:8] == b"ftyp"):
                raise InputError(f"{self.name}: holds a video file; send raw video, as `ffmpeg -f rawvideo` does")
            if filled < len(data):
                break
            seconds = time.monotonic() - start if self.live else float(index / self.rate)
            yield self._wanted.retag(Frame.from_buffer(data, *self._shape, timestamp=seconds))
        problem = f"{self.name}: ends {filled} bytes into a frame of {len(data)}; check --size and --pixel-format"
        if not index:
            raise InputError(problem if filled else f"{self.name}: is empty; check the program that writes to it")
        self.notes += [problem] if filled else []


class StandardOutput:
    """Every frame gets the first one's size, since a reader could not tell where that changed."""

    def __init__(self, pixel_format: str | None) -> None:
        if os.isatty(1):
            raise InputError("standard output: is a terminal; pipe it into a program, or give -o a file")
        self._pipe = os.fdopen(1, "wb", buffering=0, closefd=False)
        widen(self._pipe)
        self._format = pixel_format and find_format(pixel_format).name
        self._shape: tuple[str, int, int] | None = None

    def write(self, frame: Frame) -> None:
        if self._shape is None:
            self._shape = self._format or frame.format, frame.width, frame.height
            log.warning("Standard output is raw %s at %dx%d.", *self._shape)
        try:
            for plane in converted(frame, *self._shape).planes:
                write_all(self._pipe, np.ascontiguousarray(plane))
        except BrokenPipeError:
            raise
        except OSError as error:
            raise EnhanceError(f"standard output: cannot be written ({reason(error)}); check where it goes") from error

    def finish(self, whole: bool) -> None:
        """Nothing is held back."""

    def close(self) -> None:
        """The pipe is not ours."""
