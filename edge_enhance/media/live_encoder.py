"""H.264 or H.265 as a ground station wants it: 8-bit 4:2:0, no frame held back, a capped rate, frequent key frames."""

from __future__ import annotations

import math
from fractions import Fraction
from functools import partial
from typing import Any, Callable, NamedTuple

import av

from ..errors import InputError
from ..frame import Frame
from . import hardware
from .codec_frames import MATRIX_TAGS, converted, converted_range, to_native
from .encoding import Encoding
from .gstreamer.codec import CODED_CAPS, PipelineCodec
from .gstreamer.video import to_buffer
from .packets import CLOCK, Packet
from .source import Source

KEY_SECONDS = 0.8
_BURST_SECONDS = 0.2
"""The most that a key frame may take of the link."""
_RATE_CHANGE = 0.2
_SOFTWARE = {"h264": "libx264", "hevc": "libx265"}
_CODECS = {"libx264": "h264", "h264_nvenc": "h264", "libx265": "hevc", "hevc_nvenc": "hevc"}


def usual_bitrate(width: int, height: int, rate: Fraction) -> int:
    """8 Mbit/s for 1080p at 30 frames a second. Larger and faster pictures need less for each pixel."""
    return round(8e6 * max(width * height * float(rate) / (1920 * 1080 * 30), 0.01) ** 0.75)


def live_codec(encoding: Encoding) -> str | None:
    """ "h264" or "hevc", or None if the encoder that was asked for is neither."""
    return _CODECS.get(encoding.encoder("mpegts", None))


class _Setup(NamedTuple):
    codec: str
    width: int
    height: int
    matrix: str
    levels: int
    rate: Fraction
    bitrate: int


class _FfmpegEncoder:
    def __init__(self, name: str, setup: _Setup, encoding: Encoding, deliver: Callable[[Packet], None]) -> None:
        self._setup, self._deliver, self.next_key, self._pts = setup, deliver, -math.inf, -1
        context: Any = av.CodecContext.create(name, "w")
        context.width, context.height, context.pix_fmt = setup.width, setup.height, "yuv420p"
        context.colorspace, context.color_range = MATRIX_TAGS[setup.matrix], setup.levels
        context.time_base, context.framerate, context.thread_type = CLOCK, setup.rate, "SLICE"
        context.max_b_frames, context.gop_size = 0, 2 * math.ceil(setup.rate)
        if name in _SOFTWARE.values():
            options = encoding.options(name, recording=True)
        else:
            options = {"preset": "p2", "tune": "ull", "zerolatency": "1", "delay": "0", "b": str(setup.bitrate)}
        burst = round(setup.bitrate * max(_BURST_SECONDS, float(1 / setup.rate)))
        context.options = {**options, "forced-idr": "1", "maxrate": str(setup.bitrate), "bufsize": str(burst)}
        context.open()
        self._context = context

    def feed(self, frame: Frame) -> None:
        native, time = to_native(frame, "yuv420p", self._setup.width, self._setup.height), frame.timestamp or 0.0
        self._pts = native.pts = max(round(time / CLOCK), self._pts + 1)
        # By time, so that a late viewer waits no longer when frames are few.
        is_key = not time < self.next_key <= time + KEY_SECONDS
        self.next_key = time + KEY_SECONDS if is_key else self.next_key
        native.time_base, native.pict_type = CLOCK, av.video.frame.PictureType["I" if is_key else "NONE"]
        for packet in self._context.encode(native):
            self._deliver(Packet(self._setup.codec, bytes(packet), float(packet.pts * CLOCK), packet.is_keyframe))

    def close(self) -> None:
        """It holds no frame."""


def _jetson_encoder(setup: _Setup, deliver: Callable[[Packet], None]) -> hardware.Codec:
    keys = max(1, round(setup.rate * KEY_SECONDS))
    pipeline = hardware.JETSON_ENCODERS[setup.codec].format(bitrate=setup.bitrate, keys=keys)
    return PipelineCodec(
        f"{pipeline} ! {CODED_CAPS[setup.codec]}",
        lambda frame: to_buffer(converted(frame, _plain_420(frame), setup.width, setup.height), setup.rate),
        lambda buffer: deliver(Packet(setup.codec, buffer.data.tobytes(), buffer.timestamp or 0.0, buffer.is_key)),
    )


def _plain_420(frame: Frame) -> str:
    return "nv12" if frame.format == "nv12" else "yuv420p"


def has_hardware(encoding: Encoding) -> bool:
    """Whether it is there, and nothing was asked for that only software does."""
    codec = live_codec(encoding)
    is_free = encoding.hardware and encoding.codec not in _CODECS and encoding.crf is None and encoding.preset is None
    return bool(codec) and is_free and (hardware.is_jetson() or hardware.has_desktop_codec(f"{codec}_nvenc"))


class LiveEncoder:
    """Follows changes of size, colour and rate, unless it is `fixed`. Packets may be delivered from another thread."""

    def __init__(
        self, name: str, source: Source, encoding: Encoding, deliver: Callable[[Packet], None], fixed: bool = False
    ) -> None:
        codec = live_codec(encoding)
        if codec is None:
            raise InputError(f"{name}: carries only H.264 and H.265; use --codec h264 or hevc")
        self._codec, self._source, self._encoding, self._deliver, self._fixed = codec, source, encoding, deliver, fixed
        self._setup: _Setup | None = None
        self._encoder: hardware.FirstThatWorks | None = None

    def feed(self, frame: Frame) -> None:
        # 4:2:0 needs even sides.
        size, rate = [max(side // 2 * 2, 16) for side in (frame.width, frame.height)], self._source.rate
        if self._setup and abs(rate / self._setup.rate - 1) < _RATE_CHANGE:
            rate = self._setup.rate
        bitrate = self._encoding.bitrate or usual_bitrate(size[0], size[1], rate) * (3 if self._fixed else 1)
        setup = _Setup(self._codec, size[0], size[1], frame.matrix, converted_range(frame, "yuv420p"), rate, bitrate)
        if self._encoder is None or (setup != self._setup and not self._fixed):
            self.close()
            self._setup, self._encoder = setup, hardware.FirstThatWorks(self._choices(setup), self._deliver)
        self._encoder.feed(frame)

    def want_key_frame(self) -> None:
        """A Jetson's encoder keeps to its own count."""
        if self._encoder is not None and isinstance(self._encoder.codec, _FfmpegEncoder):
            self._encoder.codec.next_key = -math.inf

    def _choices(self, setup: _Setup) -> list[hardware.Choice]:
        names, on_hardware = [self._encoding.encoder("mpegts", None)], has_hardware(self._encoding)
        if on_hardware and not hardware.is_jetson():
            names.insert(0, f"{setup.codec}_nvenc")
        choices: list[hardware.Choice] = [
            (f"the {name} encoder", partial(_FfmpegEncoder, name, setup, self._encoding)) for name in names
        ]
        if on_hardware and hardware.is_jetson():
            choices.insert(0, (f"Jetson's {setup.codec} encoder", partial(_jetson_encoder, setup)))
        return choices

    def close(self) -> None:
        if self._encoder is not None:
            self._encoder.close()
