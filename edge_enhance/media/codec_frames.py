"""FFmpeg's frames as `Frame`s and back, without copies. Colour is converted only for formats that no kernel reads."""

from __future__ import annotations

import ctypes
import mmap
import re
from typing import Any

import av
import numpy as np

from ..errors import InputError
from ..formats import FORMATS, find_format
from ..frame import Frame, check_size, plane_in

# The numbers are those of ITU-T H.273, which FFmpeg uses.
UNSPECIFIED = 2
MATRIX_TAGS = {"bt709": 1, "bt601": 6, "bt2020": 9}
_MATRICES = {
    0: None,
    UNSPECIFIED: None,
    3: None,
    1: "bt709",
    7: "bt709",
    4: "bt601",
    5: "bt601",
    6: "bt601",
    9: "bt2020",
}
LIMITED_RANGE, FULL_RANGE = 1, 2
_HDR_TRANSFERS = {16: "PQ", 18: "HLG"}
_SCALER_MATRICES = {"bt601": "ITU601", "bt709": "ITU709", "bt2020": "ITU709"}
_LEAST_HUGE_BYTES = 4 * 2**20
_LIBC = ctypes.CDLL(None)


class CodecFrame(Frame):
    """A frame in FFmpeg's memory. So are those made like it, which an encoder then takes as they are."""

    __slots__ = ("native",)

    def __init__(self, native: Any, format: str, **tags: Any) -> None:
        pixel_format = find_format(format)
        planes = [
            plane_in(plane, 0, plane.line_size, kind.shape(native.width, native.height), pixel_format.dtype)
            for plane, kind in zip(native.planes, pixel_format.planes)
        ]
        super().__init__(planes, format, **tags)
        self.native = native

    def empty_like(self, width: int | None = None) -> CodecFrame:
        return _new_frame(self, width or self.width)


def _new_frame(like: Frame, width: int) -> CodecFrame:
    check_size(width, like.height)
    native = av.VideoFrame(width, like.height, like.format)
    for plane in native.planes:
        _prefer_huge_pages(plane.buffer_ptr, plane.buffer_size)
    return CodecFrame(native, like.format, **like.tags)


def _prefer_huge_pages(address: int, size: int) -> None:
    """As NumPy does. Faulting a fresh frame in page by page takes as long as enhancing it."""
    if size >= _LEAST_HUGE_BYTES and hasattr(mmap, "MADV_HUGEPAGE"):
        skipped = -address % mmap.PAGESIZE
        _LIBC.madvise(ctypes.c_void_p(address + skipped), ctypes.c_size_t(size - skipped), mmap.MADV_HUGEPAGE)


def check_transfer(code: int, name: object) -> None:
    if code in _HDR_TRANSFERS:
        raise InputError(f"{name}: HDR video ({_HDR_TRANSFERS[code]}) is not supported; tone-map it to SDR first")


def from_native(native: Any, name: object, *, matrix: str | None = None, full_range: bool | None = None) -> Frame:
    """Wrap a decoded frame. Its memory must not be written: the decoder still predicts from it."""
    check_size(native.width, native.height, name)
    found = native.format.name
    if matrix is None and not native.format.is_rgb:
        if native.colorspace not in _MATRICES:
            raise InputError(
                f"{name}: its colour matrix (code {native.colorspace}) is not supported; convert it to BT.709"
            )
        matrix = _MATRICES[native.colorspace]
    if full_range is None:
        full_range = found.startswith("yuvj") or {LIMITED_RANGE: False, FULL_RANGE: True}.get(native.color_range)
    # A raw file may hold its rows bottom up, or half a pair of pixels.
    irregular = native.planes[0].line_size < 0 or (native.width % 2 and len(native.planes) == 1 and "422" in found)
    if found.replace("yuvj", "yuv") not in FORMATS or irregular:
        if any(component.is_alpha for component in native.format.components) and not native.format.is_rgb:
            raise InputError(f"{name}: video with transparency ({found}) is not supported; export it without alpha")
        native = native.reformat(format=_nearest_format(native.format))
    timestamp = None if native.pts is None or not native.time_base else float(native.pts * native.time_base)
    name = native.format.name.replace("yuvj", "yuv")
    return CodecFrame(native, name, matrix=matrix, full_range=full_range, timestamp=timestamp)


def _nearest_format(found: Any) -> str:
    """A format that the kernels read, with at least the same depth and chroma, and the same range."""
    deep = max(component.bits for component in found.components) > 8
    if found.is_rgb or found.has_palette:
        return "rgb48le" if deep else "rgba" if found.name in ("rgb24", "bgr24") else "rgb24"
    if len(found.components) < 3:
        return "gray16le" if deep else "gray"
    chroma = re.search("420|422", found.name)
    return ("yuvj" if "yuvj" in found.name else "yuv") + (chroma[0] if chroma else "444") + ("p16le" if deep else "p")


def converted_range(frame: Frame, format: str) -> int:
    """The range that `to_native` gives a frame in `format`, as FFmpeg's tag."""
    always_full = av.VideoFormat(format).is_rgb or "yuvj" in format
    return FULL_RANGE if always_full or (frame.full_range and not frame.pixel_format.is_rgb) else LIMITED_RANGE


def to_native(frame: Frame, format: str, width: int | None = None, height: int | None = None) -> Any:
    """An FFmpeg frame in any format and size. YUV keeps its matrix and range, and RGB becomes limited-range YUV."""
    native = (frame if isinstance(frame, CodecFrame) else frame.copy_to(_new_frame(frame, frame.width))).native  # type: ignore[attr-defined]
    width, height = width or frame.width, height or frame.height
    if (format, width, height) == (native.format.name, frame.width, frame.height):
        return native
    target = av.VideoFormat(format)
    matrix = _SCALER_MATRICES[frame.matrix]
    return native.reformat(
        width,
        height,
        format,
        src_colorspace=matrix,
        # PyAV 12 applies the source's matrix only if the two differ.
        dst_colorspace="SMPTE240M" if target.is_rgb else matrix,
        interpolation="AREA",
        src_color_range=FULL_RANGE if frame.full_range else LIMITED_RANGE,
        dst_color_range=converted_range(frame, format),
    )


def converted(frame: Frame, format: str, width: int | None = None, height: int | None = None) -> Frame:
    """`to_native` as a frame. Where nothing changes it is `frame` itself."""
    if (format, width or frame.width, height or frame.height) == (frame.format, frame.width, frame.height):
        return frame
    tags = {**frame.tags, "full_range": converted_range(frame, format) == FULL_RANGE}
    return CodecFrame(to_native(frame, format, width, height), format, **tags)


def to_rgb_bytes(frame: Frame) -> np.ndarray:
    """H x W x 3 of 8 bits, as the metrics take."""
    rgb = to_rgb(frame).planes[0]
    return rgb if rgb.itemsize == 1 else (rgb >> 8).astype(np.uint8)


def to_rgb(frame: Frame, width: int | None = None, height: int | None = None) -> Frame:
    return CodecFrame(to_native(frame, "rgb24", width, height), "rgb24", timestamp=frame.timestamp)
