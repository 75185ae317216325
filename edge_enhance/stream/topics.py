"""ROS 2 image messages, whether rclpy or rosbags made them."""

from __future__ import annotations

import io
import threading
from typing import Any

import numpy as np
from PIL import Image

from ..enhancer import Enhancer
from ..errors import InputError, reason
from ..formats import find_format
from ..frame import Frame, check_size
from ..media.stills.simple import as_image
from .settings import Settings
from .treatment import LATE_SECONDS, Treatment

_ENCODINGS = {
    **{"rgb8": "rgb24", "bgr8": "bgr24", "rgba8": "rgba", "bgra8": "bgra", "8UC3": "bgr24", "8UC4": "bgra"},
    **{"rgb16": "rgb48le", "bgr16": "bgr48le", "rgba16": "rgba64le", "bgra16": "bgra64le"},
    **{"mono8": "gray", "8UC1": "gray", "mono16": "gray16le", "nv12": "nv12", "nv21": "nv21"},
    **{"yuv422": "uyvy422", "uyvy": "uyvy422", "yuv422_yuy2": "yuyv422", "yuyv": "yuyv422"},
}
MEASUREMENTS = ("mono16", "8UC1")
"""Encodings that more often hold depth, heat or labels than a picture."""
_PNG_DEPTH = 24


class UnsupportedImageError(InputError):
    """The message is sound, but is no picture that can be enhanced."""


class TopicEnhancer:
    """Enhances the `sensor_msgs` `Image` or `CompressedImage` messages of one topic, in place.

    Everything but the pixels stays as it is. `controls.strength` and `controls.bypass` may be set at any time. If
    the enhancer of a `live` topic fails or is compiling, the raw picture goes through, marked as such.
    """

    def __init__(self, enhancer: Enhancer, *, denoise: bool = True, live: bool = False) -> None:
        self.controls = Treatment(enhancer, Settings(denoise=denoise), live)
        self._live = live
        self._preparing: dict[str, threading.Thread] = {}

    def __call__(self, message: Any) -> Any:
        stamp = message.header.stamp
        seconds = stamp.sec + stamp.nanosec / 1e9 or None  # Some drivers leave it zero.
        if hasattr(message, "encoding"):
            self._enhance_raw(message, seconds)
        else:
            self._enhance_compressed(message, seconds)
        return message

    def _treat(self, frame: Frame, out: Frame | None) -> Frame:
        if self._live:
            thread = self._preparing.get(frame.format)
            if thread is None:
                thread = threading.Thread(target=self.controls.prepare, args=(frame.format,), daemon=True)
                self._preparing[frame.format] = thread
                thread.start()
                thread.join(LATE_SECONDS)
            if thread.is_alive():
                return self.controls.raw(frame, "ENHANCER STARTING", out)
        return self.controls(frame, out)

    def _enhance_raw(self, message: Any, seconds: float | None) -> None:
        if message.encoding not in _ENCODINGS:
            remedy = (
                "put image_proc's debayer node before it" if "bayer" in message.encoding else "give RGB, YUV or mono"
            )
            raise UnsupportedImageError(f"the encoding {message.encoding!r} is not supported; {remedy}")
        if memoryview(message.data).readonly:
            message.data = message.data.copy()
        layout = find_format(_ENCODINGS[message.encoding])
        shape, strides = (message.width, message.height, layout.name), [message.step] * len(layout.planes)
        frame = Frame.from_buffer(message.data, *shape, strides=strides, timestamp=seconds)
        swapped = frame.planes if message.is_bigendian and layout.bits > 8 else ()
        for plane in swapped:
            plane.byteswap(inplace=True)
        self._treat(frame, frame)
        for plane in swapped:
            plane.byteswap(inplace=True)

    def _enhance_compressed(self, message: Any, seconds: float | None) -> None:
        data = bytes(message.data)
        is_deep_png = data.startswith(b"\x89PNG") and data[_PNG_DEPTH : _PNG_DEPTH + 1] == b"\x10"
        if is_deep_png or "bayer" in message.format or not data.startswith((b"\xff\xd8", b"\x89PNG")):
            raise UnsupportedImageError(f"the format {message.format!r} is not supported; give 8-bit JPEG or PNG")
        try:
            with Image.open(io.BytesIO(data), formats=("JPEG", "PNG")) as image:
                check_size(*image.size, "the image")
                kind, before = image.format, np.asarray(image if image.mode in ("L", "RGBA") else image.convert("RGB"))
        except (OSError, Image.DecompressionBombError) as error:
            raise InputError(f"the image cannot be decoded ({reason(error)}); check the camera's driver") from error
        frame = Frame.from_array(before).view(timestamp=seconds)
        after, file = self._treat(frame, None).planes[0], io.BytesIO()
        if not np.array_equal(after, frame.planes[0]):
            as_image(after).save(file, kind, quality=95, compress_level=1)
            message.data = (
                np.frombuffer(file.getbuffer(), np.uint8) if hasattr(message.data, "dtype") else file.getvalue()
            )
