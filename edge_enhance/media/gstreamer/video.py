"""GStreamer's raw video buffers as `Frame`s, and back."""

from __future__ import annotations

import re
from fractions import Fraction
from typing import Any

import numpy as np

from ...formats import find_format
from ...frame import Frame, check_size, plane_in
from ..codec_frames import check_transfer, converted
from .process import Buffer

_FORMATS = {
    "NV12": "nv12",
    "I420": "yuv420p",
    "YUY2": "yuyv422",
    "UYVY": "uyvy422",
    "Y42B": "yuv422p",
    "Y444": "yuv444p",
    "RGB": "rgb24",
    "BGR": "bgr24",
    "RGBA": "rgba",
    "BGRA": "bgra",
    "RGBx": "rgba",
    "BGRx": "bgra",
    "GRAY8": "gray",
    "GRAY16_LE": "gray16le",
    "I420_10LE": "yuv420p10le",
    "P010_10LE": "p010le",
}
NAMES = {ours: theirs for theirs, ours in reversed(_FORMATS.items())}
ANY_READABLE = f"video/x-raw,format={{{','.join(_FORMATS)}}}"
# GStreamer's own numbers for the range, the matrix, the transfer and the primaries.
_COLOURS = {"bt601": "2:4:5:4", "bt709": "2:3:5:1", "bt2020": "2:6:11:7"}
_NAMED = {**_COLOURS, "bt2020-10": "2:6:13:7", "bt2100-pq": "2:6:14:7", "bt2100-hlg": "2:6:15:7"}
_MATRICES = {numbers.split(":")[1]: name for name, numbers in _COLOURS.items()}
_TRANSFER_TAGS = {"14": 16, "15": 18}


def fields(caps: str) -> dict[str, str]:
    return dict(re.findall(r'([\w-]+)=\(\w+\)"?([^,";]+)', caps))


def _planes(width: int, height: int, format: str, data: Any = None) -> tuple[list[np.ndarray], Any]:
    """Views of `data`, or of new memory. Rows start on four bytes, and 4:2:0 has an even number of them."""
    layout = find_format(format)
    size, tall, places, end = layout.dtype.itemsize, layout.subsampling[1], [], 0
    for kind in layout.planes:
        shape = kind.shape(width, height)
        stride = -(-shape[1] * shape[2] * size // 4) * 4
        places.append((end, stride, shape))
        end += stride * (-(-height // tall) * tall // kind.tall)
    data = np.empty(end, np.uint8) if data is None else data
    return [plane_in(data, *place, layout.dtype) for place in places], data


def to_frame(buffer: Buffer, name: str) -> Frame:
    found = fields(buffer.caps)
    width, height, format = int(found["width"]), int(found["height"]), _FORMATS[found["format"]]
    check_size(width, height, name)
    colour = _NAMED.get(found.get("colorimetry", ""), found.get("colorimetry", ""))
    levels, matrix, transfer = [*colour.split(":"), "", ""][:3]
    check_transfer(_TRANSFER_TAGS.get(transfer, 0), name)
    tags: dict[str, Any] = {"matrix": _MATRICES.get(matrix), "full_range": {"1": True, "2": False}.get(levels)}
    return Frame(_planes(width, height, format, buffer.data)[0], format, timestamp=buffer.timestamp, **tags)


def to_buffer(frame: Frame, rate: Fraction) -> Buffer:
    if frame.format not in NAMES:
        frame = converted(frame, "yuv420p" if frame.pixel_format.bits == 8 else "yuv420p10le")
    planes, data = _planes(frame.width, frame.height, frame.format)
    frame.copy_to(Frame(planes, frame.format))
    caps = f"video/x-raw,format={NAMES[frame.format]},width={frame.width},height={frame.height}"
    caps += f",framerate={rate.numerator}/{rate.denominator},pixel-aspect-ratio=1/1,interlace-mode=progressive"
    if frame.pixel_format.is_yuv:
        caps += f",colorimetry=(string){f'1{_COLOURS[frame.matrix][1:]}' if frame.full_range else frame.matrix}"
    return Buffer(caps, data, frame.timestamp, duration=float(1 / rate))
