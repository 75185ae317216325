"""A Video4Linux camera: choosing its mode, and finding it again after it was unplugged."""

from __future__ import annotations

import errno
import math
import re
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Generator, Iterator, Sequence

from ...errors import InputError, LinkError, reason
from ...formats import find_format
from ...frame import Frame
from ..packets import Packet
from ..source import USUAL_RATE, Arrival
from .decoding import CodedFeed
from .feed import SILENT_SECONDS, Wanted
from .v4l2 import Device, Granted, Mode

# In order of preference. Raw pixels need no decoding, and MJPEG has no delay.
_RAW = {"NV12": "nv12", "YU12": "yuv420p", "YUYV": "yuyv422", "UYVY": "uyvy422", "NV21": "nv21", "422P": "yuv422p"}
_RAW.update({"RGB3": "rgb24", "BGR3": "bgr24"})
_CODED = {"MJPG": "mjpeg", "JPEG": "mjpeg", "H264": "h264", "HEVC": "hevc"}
_GREY = {"GREY": "gray", "Y16 ": "gray16le", "Y12 ": "gray12le", "Y10 ": "gray10le"}
_NAMES = {**_RAW, **_CODED, **_GREY}
_BAYER = re.compile(r"BA81|GBRG|GRBG|RGGB|BYR2|(BG|GB|BA|GR|RG)1[0246]|p[BGgR][ACE][AC E]")
_KEY_FRAMES = {"h264": re.compile(b"\0\0\1[\x27\x47\x67]"), "hevc": re.compile(b"\0\0\1\x40\1")}
_4K = (3840, 2160)
_SMOOTH_RATE = 24
_WAKING_SECONDS = 5.0
_POLL_SECONDS = 0.1
_REMEDIES = {
    errno.EBUSY: "another program is using it; stop that one first, or take its stream as an rtp:// input",
    errno.EACCES: "permission denied; add this user to the video group",
    **dict.fromkeys((errno.ENODEV, errno.ENOENT, errno.ENXIO), "the camera is gone; check its cable"),
}


def choose_mode(modes: Sequence[Mode], wanted: Wanted, name: object) -> Mode:
    """The nearest to what is asked. Otherwise the largest, up to 4K, that moves smoothly: over USB, that is MJPEG."""
    usable = [mode for mode in modes if mode.code in _NAMES]
    if not usable:
        if any(_BAYER.fullmatch(mode.code) for mode in modes):
            raise InputError(f"{name}: gives only raw Bayer data; on a Jetson run csi://0, elsewhere gst:libcamerasrc")
        raise InputError(f"{name}: gives no picture that can be read; try another camera number, or gst:v4l2src")
    size, rate = wanted.size or _4K, wanted.rate or USUAL_RATE

    def badness(mode: Mode) -> tuple[float, ...]:
        distance = abs(math.log(mode.width / size[0])) + abs(math.log(mode.height / size[1]))
        too_slow = max(0.0, 0.99 * float(wanted.rate or _SMOOTH_RATE) - mode.rate)
        first = (distance, too_slow) if wanted.size else (too_slow, mode.width * mode.height > 4096 * 2160, distance)
        return (mode.code in _GREY, *first, round(abs(math.log(mode.rate / rate)), 1), list(_NAMES).index(mode.code))

    return min(usable, key=badness)


def _lasting_name(path: Path) -> Path:
    """A camera that is plugged in again may get another number. Its socket keeps its name."""
    links = [] if path.is_symlink() else sorted(Path("/dev/v4l/by-path").glob("*"))
    return next((link for link in links if link.resolve() == path), path)


class Camera(CodedFeed):
    """It is opened at once, so that one that is missing or busy is refused. `mode` says what it granted."""

    def __init__(self, path: Path, wanted: Wanted) -> None:
        super().__init__(str(path), wanted)
        if sys.platform != "linux":
            raise InputError("--camera needs Linux; give a video file, or use --demo")
        if not path.exists():
            others = ", ".join(sorted(path.name[5:] for path in Path("/dev").glob("video*")))
            raise InputError(f"{path}: no such camera; {f'try {others}' if others else 'connect one, or use --demo'}")
        self._path = _lasting_name(path)
        try:
            self._unused: tuple[Device, Granted] | None = self._open()
        except LinkError as error:
            raise InputError(f"{path}: {error}") from error
        mode = self._unused[1].mode
        self.mode = f"{mode.width}x{mode.height} {_NAMES[mode.code]} at {float(mode.rate):.4g} fps"

    def _open(self) -> tuple[Device, Granted]:
        with _device_errors():
            device = Device(self._path)
            try:
                modes = list(device.modes(self._wanted.size or _4K, self._wanted.rate or USUAL_RATE))
                granted = device.start(choose_mode(modes, self._wanted, self.name))
                choose_mode([granted.mode], self._wanted, self.name)  # A driver may grant another format.
            except BaseException:
                device.close()
                raise
        self._state_rate(granted.mode.rate)
        return device, granted

    def _connect(self) -> Iterator[Arrival]:
        (device, granted), self._unused = self._unused or self._open(), None
        with closing(device):
            if granted.mode.code in _CODED:
                yield from self._decoded(self._packets(device, _CODED[granted.mode.code]))
            else:
                yield from self._raw_frames(device, granted)

    def _captures(self, device: Device) -> Iterator[tuple[bytes, float]]:
        deadline = time.monotonic() + self._patience(_WAKING_SECONDS)
        while not self._stopped.is_set():
            with _device_errors():
                capture = device.read(_POLL_SECONDS)
            if capture and capture[0]:
                yield capture
                deadline = time.monotonic() + self._patience(SILENT_SECONDS)
            elif time.monotonic() > deadline:
                raise LinkError("the camera sends nothing; check its cable and power")

    def _packets(self, device: Device, codec: str) -> Generator[Packet | None, None, None]:
        for data, taken in self._captures(device):
            is_key = codec == "mjpeg" or bool(_KEY_FRAMES[codec].search(data, 0, 256))
            yield Packet(codec, data, taken, is_key, time.monotonic())

    def _raw_frames(self, device: Device, granted: Granted) -> Iterator[Arrival]:
        mode, layout = granted.mode, find_format(_NAMES[granted.mode.code])
        strides = [granted.stride, *(granted.stride * len(kind.pattern) // kind.wide for kind in layout.planes[1:])]
        tags: dict[str, Any] = {"matrix": granted.matrix, "full_range": granted.full_range if layout.is_yuv else None}
        for data, taken in self._captures(device):
            try:
                frame = Frame.from_buffer(data, *mode[1:3], layout.name, strides=strides, timestamp=taken, **tags)
            except InputError:  # It is cut short.
                continue
            yield Arrival(self._wanted.retag(frame), taken)

    def close(self) -> None:
        super().close()
        unused, self._unused = self._unused, None
        if unused:
            unused[0].close()


@contextmanager
def _device_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        unusable = f"gives no picture ({reason(error)}); check its cable, or try a smaller --size or --fps"
        raise LinkError(_REMEDIES.get(error.errno or 0, unusable)) from error
