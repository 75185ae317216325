"""A Video4Linux camera."""

from __future__ import annotations

import errno
import sys
import threading
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Iterator

import av

from ..errors import EnhanceError, InputError, reason
from ..frame import Frame
from .codec_frames import from_native
from .source import Source
from .video_reader import fraction

_STALL_SECONDS = 5.0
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
        self._capture: threading.Thread | None = None
        self._closing = False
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
            return av.open(str(self._device), format="v4l2", container_options=options)
        except av.FFmpegError as error:
            unusable = f"gives no usable picture ({reason(error)}); try another camera number, --size or --fps"
            raise InputError(f"{self._device}: {_REMEDIES.get(error.errno or 0, unusable)}") from error

    def frames(self) -> Iterator[Frame]:
        # A read from a stalled driver cannot be interrupted, so it happens on a thread that may be left behind.
        arrivals: SimpleQueue[Any] = SimpleQueue()
        self._capture = threading.Thread(target=self._read, args=(arrivals,), name="camera", daemon=True)
        self._capture.start()
        start = None
        while True:
            try:
                native = arrivals.get(timeout=_STALL_SECONDS)
            except Empty:
                raise EnhanceError(f"{self._device}: the camera stopped sending; check its cable and power") from None
            if isinstance(native, Exception):
                raise EnhanceError(
                    f"{self._device}: the camera was lost ({reason(native)}); check its cable"
                ) from native
            if arrivals.empty():
                frame = from_native(native, self._device, **self._overrides)
                start = frame.timestamp if start is None else start
                frame.timestamp = (frame.timestamp or 0) - (start or 0)
                yield frame

    def _read(self, arrivals: SimpleQueue[Any]) -> None:
        try:
            for packet in self._container.demux(video=0):
                if self._closing:
                    break
                with suppress(av.InvalidDataError):  # USB cameras send a torn frame now and then.
                    for native in packet.decode() if packet.size else ():
                        arrivals.put(native)
        except av.FFmpegError as error:
            arrivals.put(error)

    def close(self) -> None:
        self._closing = True
        if self._capture is not None:
            self._capture.join(1)
        if self._capture is None or not self._capture.is_alive():
            self._container.close()
