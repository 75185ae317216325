"""The C library from Python, to check and to time it."""

from __future__ import annotations

import ctypes
import math
import os
import weakref
from ctypes import byref, c_char_p, c_double, c_int, c_ssize_t, c_void_p
from pathlib import Path

from ...errors import EnhanceError
from ...formats import MATRICES
from ...frame import Frame
from .job import FORMATS


class _Frame(ctypes.Structure):
    _fields_ = (
        *((name, c_int) for name in ("format", "width", "height")),
        ("planes", c_void_p * 3),
        ("strides", c_ssize_t * 3),
        *((name, c_int) for name in ("matrix", "full_range")),
    )


def _described(frame: Frame) -> _Frame:
    planes = tuple(plane.ctypes.data for plane in frame.planes)
    colour = list(MATRICES).index(frame.matrix) + 1, frame.full_range
    return _Frame(FORMATS.index(frame.format) + 1, frame.width, frame.height, planes, frame.strides, *colour)


class LibraryStream:
    """Like `Enhancer.stream()`, for a `Frame` with dense rows."""

    def __init__(self, library: Path, model: Path | None = None, strength: float = -1, denoise: bool = True) -> None:
        self._library, opened, self._stream = ctypes.CDLL(str(library.absolute())), c_void_p(), c_void_p()
        self._library.ee_status_text.restype = c_char_p
        self._check(self._library.ee_model_open(model and os.fsencode(model), byref(opened)))
        status = self._library.ee_stream_create(opened, 0, denoise, byref(self._stream))
        self._library.ee_model_close(opened)
        self._check(status)
        weakref.finalize(self, self._library.ee_stream_destroy, self._stream)
        self._check(self._library.ee_stream_set_strength(self._stream, c_double(strength)))

    def __call__(self, frame: Frame, out: Frame | None = None) -> Frame:
        out, seconds = out or frame.empty_like(), c_double(math.nan if frame.timestamp is None else frame.timestamp)
        self._check(self._library.ee_enhance(self._stream, byref(_described(frame)), byref(_described(out)), seconds))
        return out

    def _check(self, status: int) -> None:
        if status:
            raise EnhanceError(f"the C library: {self._library.ee_status_text(status).decode()}")
