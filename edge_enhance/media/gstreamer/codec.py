"""A pipeline as an encoder or a decoder, which is the only way to a Jetson's own."""

from __future__ import annotations

import threading
from typing import Any, Callable

from ...errors import EnhanceError
from .process import Buffer, Process

CODED_CAPS = {
    "h264": "video/x-h264,stream-format=byte-stream,alignment=au",
    "hevc": "video/x-h265,stream-format=byte-stream,alignment=au",
    "mjpeg": "image/jpeg",
}
_STUCK_SECONDS = 3.0


class PipelineCodec:
    def __init__(self, pipeline: str, wrap: Callable[[Any], Buffer], deliver: Callable[[Buffer], None]) -> None:
        self._process, self._wrap = Process("the codec", pipeline.split(), takes=True, gives=True), wrap
        self._error: Exception | None = None
        self._reader = threading.Thread(target=self._read, args=(deliver,), name="codec", daemon=True)
        self._reader.start()

    def _read(self, deliver: Callable[[Buffer], None]) -> None:
        try:
            for buffer in self._process.read():
                deliver(buffer)
        except Exception as error:
            self._error = error
            self._process.close()

    def feed(self, item: Any) -> None:
        try:
            self._process.write(self._wrap(item), _STUCK_SECONDS)
        except (BrokenPipeError, TimeoutError):
            self._process.close()
            raise self._error or EnhanceError((self._process.trouble() or "it ended").split(";")[0]) from None

    def close(self) -> None:
        """What it still holds is delivered first."""
        self._process.finish(1)
        self._process.close()
        self._reader.join(1)
