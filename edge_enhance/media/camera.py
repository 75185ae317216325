"""A Video4Linux camera."""

from __future__ import annotations

import errno
import sys
import time
from fractions import Fraction
from pathlib import Path
from typing import Any, Iterator

import av

from ..errors import EnhanceError, InputError, reason
from ..frame import Frame
from .codec_frames import from_native
from .source import Source
from .video_reader import fraction

_OPEN_SECONDS, _STALL_SECONDS, _POLL_SECONDS = 10.0, 5.0, 0.001
_REMEDIES = {
    errno.EBUSY: "another program is using it; stop that one first",
    errno.EACCES: "permission denied; add this user to the video group",
}


class Camera(Source):
    """The driver grants the mode nearest to `size` and `rate`. `name` says which."""

    live = True

    def __init__(
        self, index: int, size: tuple[int, int] | None, rate: Fraction | None, **overrides: str | bool | None
    ) -> None:
        super().__init__()
        self._device = Path(f"/dev/video{index}")
        self._overrides: dict[str, Any] = overrides
        if sys.platform != "linux":
            raise InputError("--camera needs Linux; give a video file, or use --demo")
        if not self._device.exists():
            others = ", ".join(sorted(path.name[5:] for path in self._device.parent.glob("video*")))
            raise InputError(
                f"{self._device}: no such camera; {f'try {others}' if others else 'connect one, or use --demo'}"
            )
        options = {"probesize": "32", "analyzeduration": "0"}
        options.update({"video_size": "{}x{}".format(*size)} if size else {})
        options.update({"framerate": str(rate)} if rate else {})
        self._container = self._open(options)
        track = self._container.streams.video[0]
        decoder = track.codec_context
        if (decoder.pix_fmt or "").startswith("bayer"):
            self.close()
            raise InputError(f"{self._device}: gives raw Bayer data; use a camera or a pipeline that develops it")
        self.rate = fraction(track.average_rate) or rate or Fraction(30)
        mode = decoder.pix_fmt if decoder.name == "rawvideo" else decoder.name
        self.name = f"{self._device} ({decoder.width}x{decoder.height} {mode} at {float(self.rate):.4g} fps)"

    def _open(self, options: dict[str, str]) -> Any:
        try:
            # Only a reader that does not block can time out.
            options = {**options, "fflags": "nonblock"}
            return av.open(
                str(self._device), format="v4l2", container_options=options, timeout=(_OPEN_SECONDS, _STALL_SECONDS)
            )
        except av.FFmpegError as error:
            unusable = f"gives no usable picture ({reason(error)}); try another camera number, --size or --fps"
            raise InputError(f"{self._device}: {_REMEDIES.get(error.errno or 0, unusable)}") from error

    def frames(self) -> Iterator[Frame]:
        start = None
        for native in self._decoded():
            frame = from_native(native, self._device, **self._overrides)
            start = frame.timestamp if start is None else start
            frame.timestamp = (frame.timestamp or 0) - (start or 0)
            yield frame

    def _decoded(self) -> Iterator[Any]:
        last = time.monotonic()
        while time.monotonic() - last < _STALL_SECONDS:
            try:
                for packet in self._container.demux(video=0):
                    for native in packet.decode() if packet.size else ():
                        yield native
                        last = time.monotonic()
                break
            except av.InvalidDataError:
                continue  # USB cameras send a torn frame now and then.
            except BlockingIOError:
                time.sleep(_POLL_SECONDS)
            except av.FFmpegError as error:
                raise EnhanceError(f"{self._device}: the camera was lost ({reason(error)}); check its cable") from error
        raise EnhanceError(f"{self._device}: the camera stopped sending frames; check its cable and power")

    def close(self) -> None:
        self._container.close()
