"""Video4Linux's calls, on 64-bit Linux.

FFmpeg's reader lists modes only into its log, drops the driver's colour tags, and waits for ever on a stalled camera.
"""

from __future__ import annotations

import errno
import fcntl
import mmap
import os
import select
import struct
import time
from contextlib import ExitStack, suppress
from fractions import Fraction
from itertools import count
from pathlib import Path
from typing import Any, Iterator, NamedTuple

# Each call's number, and the fields of its structure that are used.
_ENUM_FMT = 2, struct.Struct("II36x4s16x")
_S_FMT = 5, struct.Struct("I4xII4sIIIII4xII156x")
_REQBUFS = 8, struct.Struct("III8x")
_BUFFER = struct.Struct("IIII8xqq20xIQI12x")
_QUERYBUF, _QBUF, _DQBUF = (9, _BUFFER), (15, _BUFFER), (17, _BUFFER)
_S_PARM = 22, struct.Struct("I8xII184x")
_ENUM_FRAMESIZES = 74, struct.Struct("I4sI6I8x")
_ENUM_FRAMEINTERVALS = 75, struct.Struct("I4sIII6I8x")
_STREAMON = 0x40045612
_CAPTURE = _MAPPED = _DISCRETE = _PROGRESSIVE = 1
_TORN = 0x40
_BUFFER_COUNT = 4
_JPEG_SPACE, _SPACE_MATRICES = 7, {3: "bt709", 10: "bt2020"}
_ENCODING_MATRICES = {1: "bt601", 2: "bt709", 3: "bt601", 4: "bt709", 6: "bt2020"}
_EXTENDED = 0xFEEDCAFE


class Mode(NamedTuple):
    code: str
    """The pixel format's four letters."""
    width: int
    height: int
    rate: Fraction


class Granted(NamedTuple):
    mode: Mode
    stride: int
    matrix: str | None
    full_range: bool


class Device:
    def __init__(self, path: Path) -> None:
        self._opened = ExitStack()
        self._file = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        self._opened.callback(os.close, self._file)
        self._buffers: list[mmap.mmap] = []

    def _call(self, call: tuple[int, struct.Struct], *first: Any) -> tuple[Any, ...]:
        """Fields after the `first` start as zero."""
        number, layout = call
        data = bytearray(layout.pack(*first, *layout.unpack(bytes(layout.size))[len(first) :]))
        fcntl.ioctl(self._file, 0xC0005600 | layout.size << 16 | number, data)
        return layout.unpack(data)

    def _list(self, call: tuple[int, struct.Struct], *first: Any) -> Iterator[tuple[Any, ...]]:
        for index in count():
            try:
                yield self._call(call, index, *first)[1 + len(first) :]
            except OSError as error:
                if error.errno in (errno.EINVAL, errno.ENOTTY):
                    return
                raise

    def modes(self, size: tuple[int, int], rate: Fraction) -> Iterator[Mode]:
        """Where a driver offers a range, or lists nothing, `size` and `rate` stand for it."""
        for (code,) in self._list(_ENUM_FMT, _CAPTURE):
            sizes = [
                found[:2] if kind == _DISCRETE else (min(size[0], found[1]), min(size[1], found[4]))
                for kind, *found in self._list(_ENUM_FRAMESIZES, code)
            ]
            for width, height in sizes or [size]:
                rates = [
                    Fraction(frames, seconds) if kind == _DISCRETE else min(rate, Fraction(frames, seconds))
                    for kind, seconds, frames, *_ in self._list(_ENUM_FRAMEINTERVALS, code, width, height)
                    if seconds and frames
                ]
                yield from (Mode(code.decode("latin-1"), width, height, one) for one in rates or [rate])

    def start(self, mode: Mode) -> Granted:
        asked = (_CAPTURE, mode.width, mode.height, mode.code.encode("latin-1"), _PROGRESSIVE, 0, 0, 0, _EXTENDED)
        _, width, height, code, _, stride, _, space, _, encoding, levels = self._call(_S_FMT, *asked)
        rate = mode.rate
        with suppress(OSError, ZeroDivisionError):  # Not every driver lets its rate be set.
            _, seconds, frames = self._call(_S_PARM, _CAPTURE, rate.denominator, rate.numerator)
            rate = Fraction(frames, seconds) or rate
        for index in range(self._call(_REQBUFS, _BUFFER_COUNT, _CAPTURE, _MAPPED)[0]):
            *_, offset, length = self._buffer_call(_QUERYBUF, index)
            self._buffers.append(self._opened.enter_context(mmap.mmap(self._file, length, offset=offset % 2**32)))
            self._buffer_call(_QBUF, index)
        fcntl.ioctl(self._file, _STREAMON, struct.pack("I", _CAPTURE))
        matrix = _ENCODING_MATRICES.get(encoding) or (_SPACE_MATRICES.get(space, "bt601") if space else None)
        full_range = levels == 1 if levels else space == _JPEG_SPACE
        return Granted(Mode(code.decode("latin-1"), width, height, rate), stride, matrix, full_range)

    def _buffer_call(self, call: tuple[int, struct.Struct], index: int) -> tuple[Any, ...]:
        return self._call(call, index, _CAPTURE, 0, 0, 0, 0, _MAPPED)

    def read(self, timeout: float) -> tuple[bytes, float] | None:
        """A frame's bytes, which are none if it is torn, and when it was taken. None if none comes in time."""
        if not select.select([self._file], [], [], timeout)[0]:
            return None
        index, _, size, flags, seconds, microseconds, *_ = self._buffer_call(_DQBUF, 0)
        data = self._buffers[index][: 0 if flags & _TORN else size]
        self._buffer_call(_QBUF, index)
        now, taken = time.monotonic(), seconds + microseconds / 1e6
        return data, taken if 0 <= now - taken < 60 else now  # A few drivers use another clock.

    def close(self) -> None:
        self._opened.close()
