"""Choosing a container, an encoder, its settings and its pixel format."""

from __future__ import annotations

import re
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator

import av

from ..errors import EnhanceError, InputError, reason
from ..frame import Frame

CONTAINERS = {
    **dict.fromkeys((".mp4", ".m4v"), "mp4"),
    **dict.fromkeys((".ts", ".mts", ".m2ts"), "mpegts"),
    ".mov": "mov",
    ".mkv": "matroska",
    ".webm": "webm",
    ".avi": "avi",
}
_ALIASES = {"h264": "libx264", "h265": "libx265", "hevc": "libx265", "vp9": "libvpx-vp9", "prores": "prores_ks"}
_KEPT_CODECS = {"hevc": ("mp4", "mov", "matroska", "mpegts"), "ffv1": ("matroska", "avi"), "prores": ("mov",)}
_X26X = ("libx264", "libx265")
_PRESETS = ("ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower", "veryslow")


def container_format(path: Path) -> str:
    if path.suffix.lower() not in CONTAINERS:
        raise InputError(f"{path}: not a name for a video; end it with {', '.join(CONTAINERS)}")
    return CONTAINERS[path.suffix.lower()]


@contextmanager
def encoding_errors(name: object) -> Iterator[None]:
    try:
        yield
    except EnhanceError:
        raise
    except (av.FFmpegError, ValueError) as error:
        raise EnhanceError(
            f"{name}: cannot be encoded ({reason(error)}); try another --codec, --preset or container"
        ) from error


@dataclass(frozen=True)
class Encoding:
    """What the user asked for. The rest follows the input."""

    codec: str | None = None
    preset: str | None = None
    crf: int | None = None
    bitrate: int | None = None
    hardware: bool = True
    """Whether a live source may use NVIDIA's encoders."""

    def __post_init__(self) -> None:
        if self.crf is not None and self.bitrate is not None:
            raise InputError("--crf and --bitrate each set the quality; give one of them")
        if self.codec is not None:
            try:
                is_video = av.Codec(_ALIASES.get(self.codec, self.codec), "w").type == "video"
            except ValueError:
                is_video = False
            if not is_video:
                raise InputError(f"--codec {self.codec}: no such video encoder; use h264, hevc, vp9, ffv1 or prores")
        if self.preset not in (None, *_PRESETS) and self.encoder("mp4", None) in _X26X:
            raise InputError(f"--preset {self.preset}: no such preset; use one of {', '.join(_PRESETS)}")

    def encoder(self, container: str, input_codec: str | None) -> str:
        kept = input_codec if container in _KEPT_CODECS.get(input_codec or "", ()) else None
        name = self.codec or kept or ("vp9" if container == "webm" else "h264")
        return _ALIASES.get(name, name)

    def options(self, encoder: str, recording: bool) -> dict[str, str]:
        """A recording has to keep up with its camera, and must not hold frames back that a crash would lose."""
        options: dict[str, Any] = {"b": self.bitrate, "crf": self.crf, "preset": self.preset}
        if encoder in (*_X26X, "libvpx-vp9") and self.bitrate is None and self.crf is None:
            options["crf"] = 23 if recording else 18
        if encoder in _X26X:
            options["preset"] = self.preset or ("ultrafast" if recording else "veryfast")
            options["tune"] = "zerolatency" if recording else None
        if encoder == "libx264" and self.crf == 0:
            options.update(crf=None, qp=0)  # Above 8 bits, a CRF of 0 is not yet lossless.
        if encoder == "libx265":
            options["x265-params"] = "log-level=none" + (":lossless=1" if self.crf == 0 else "")
        if encoder == "ffv1":
            options.update(crf=None, level=3)  # It is always lossless, and from level 3 it uses threads.
        if encoder == "libvpx-vp9":
            options.update({"b": self.bitrate or 0, "deadline": "realtime", "cpu-used": 6, "row-mt": 1})
        return {name: str(value) for name, value in options.items() if value is not None}


def choose_pixel_format(encoder: str, frame: Frame, recording: bool) -> tuple[str, str | None]:
    """The encoder's nearest format to the frame's, and what the user should know of the change."""
    offered = [found.name for found in av.Codec(encoder, "w").video_formats or ()] or ["yuv420p"]
    layout = frame.pixel_format
    digits = re.search("422|444", layout.name)
    chroma = digits[0] if digits and not recording else "420"
    note = None
    if encoder in _X26X and ((frame.width % 2 and chroma != "444") or (frame.height % 2 and chroma == "420")):
        chroma = "444"
        note = f"{frame.width}x{frame.height} is an odd size, so it is stored as 4:4:4, which some players cannot play"
    depths = sorted((8, 10, 12, 16), key=lambda bits: (bits < layout.bits, abs(bits - layout.bits)))
    for bits in depths:
        suffix = f"{bits}le" if bits > 8 else ""
        names = [f"yuv{kind}p{suffix}" for kind in (chroma, "422", "444", "420")]
        names += [name.replace("yuv", "yuvj") for name in names]
        if encoder not in _X26X and not layout.is_yuv:
            names = [layout.name, *([f"gbrp{suffix}", "bgr0" * (bits == 8)] if layout.is_rgb else []), *names]
        for name in names:
            if name in offered:
                return name, (
                    f"{encoder} holds {bits} bits, not the input's {layout.bits}" if bits < layout.bits else note
                )
    return offered[0], f"{encoder} stores it as {offered[0]}"
