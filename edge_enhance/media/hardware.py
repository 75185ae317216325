"""NVIDIA's hardware codecs: which are here, and going on in software, aloud, when one fails."""

from __future__ import annotations

import logging
from functools import lru_cache
from pathlib import Path
from typing import Any, Callable, Protocol, Sequence, Tuple

import av

from ..errors import EnhanceError, reason
from .gstreamer.process import has_element

log = logging.getLogger(__name__)

JETSON_DECODERS = {
    "h264": "h264parse ! nvv4l2decoder enable-max-performance=true ! nvvidconv",
    "hevc": "h265parse ! nvv4l2decoder enable-max-performance=true ! nvvidconv",
    "mjpeg": "jpegparse ! nvv4l2decoder mjpeg=true ! nvvidconv",
}
_ENCODER = "nvvidconv ! video/x-raw(memory:NVMM),format=NV12 ! {element} bitrate={{bitrate}} maxperf-enable=true"
_ENCODER += " insert-sps-pps=true insert-vui=true idrinterval={{keys}} iframeinterval={{keys}}"
JETSON_ENCODERS = {
    "h264": _ENCODER.format(element="nvv4l2h264enc") + " poc-type=2",
    "hevc": _ENCODER.format(element="nvv4l2h265enc"),
}
_MOST_UNANSWERED = 30
_failed: set[str] = set()


@lru_cache(maxsize=None)
def is_jetson() -> bool:
    return any(Path("/dev").glob("nvmap")) and has_element("nvv4l2decoder") and has_element("gdppay")


def has_desktop_codec(name: str) -> bool:
    return name in av.codecs_available and Path("/dev/nvidiactl").exists() and not is_jetson()


class Codec(Protocol):
    """Results go to the function that it was made with: at once, or later from another thread."""

    def feed(self, item: Any) -> None: ...

    def close(self) -> None: ...


Choice = Tuple[str, Callable[[Callable[[Any], None]], Codec]]
"""A codec's name, and what opens it."""


class FirstThatWorks:
    """`choices` are hardware, and last the software. Hardware that never worked is not tried again in this run."""

    def __init__(self, choices: Sequence[Choice], deliver: Callable[[Any], None]) -> None:
        self._choices = [choice for choice in choices if choice[0] not in _failed]
        self._deliver = deliver
        self.codec: Codec | None = None
        self._unanswered, self._has_worked = 0, False

    def feed(self, item: Any) -> None:
        while len(self._choices) > 1:
            try:
                self._unanswered += 1
                if self._unanswered > _MOST_UNANSWERED:
                    raise EnhanceError("it gives nothing back")
                return self._feed(item)
            except (av.FFmpegError, EnhanceError, OSError, ValueError) as error:
                name = self._choices.pop(0)[0]
                log.warning("%s failed (%s). Going on with %s.", name, reason(error), self._choices[0][0])
                _failed.update([] if self._has_worked else [name])
                self.close()
        return self._feed(item)

    def _feed(self, item: Any) -> None:
        if self.codec is None:
            self.codec = self._choices[0][1](self._answer)
        self.codec.feed(item)

    def _answer(self, result: Any) -> None:
        self._unanswered, self._has_worked = 0, True
        self._deliver(result)

    def close(self) -> None:
        codec, self.codec = self.codec, None
        if codec is not None:
            codec.close()
