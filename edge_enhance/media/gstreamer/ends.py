"""A user's pipeline as a source or an output. A Jetson's CSI camera and the window are two such pipelines."""

from __future__ import annotations

import os
import shlex
import time
from contextlib import closing
from fractions import Fraction
from typing import Callable, Iterator, Sequence

from ...errors import EnhanceError, InputError, LinkError
from ...frame import Frame
from ..codec_frames import converted
from ..live.feed import SILENT_SECONDS, Feed, Wanted
from ..source import USUAL_RATE, Arrival, Source
from .process import INSTALL, Process, has_element
from .video import ANY_READABLE, fields, to_buffer, to_frame

PIPELINE = "the GStreamer pipeline"
_OPENING_SECONDS = 10.0
_SCREENS = ("xvimagesink", "ximagesink", "glimagesink", "waylandsink", "nv3dsink")


def split_pipeline(text: str) -> list[str]:
    """An `appsrc` at the start or an `appsink` at the end, as OpenCV wants them, is left out."""
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise InputError(f"{PIPELINE}: {str(error).lower()}; write it as for gst-launch-1.0") from None
    links = [at for at, word in enumerate(words) if word == "!"]
    start = links[0] + 1 if links and words[0] == "appsrc" else 0
    end = links[-1] if links and words[links[-1] + 1 :][:1] == ["appsink"] else len(words)
    if not words[start:end]:
        raise InputError(f"{PIPELINE}: is empty; write it like 'gst:videotestsrc is-live=true'")
    return words[start:end]


class PipelineSource(Feed):
    """A live pipeline is started again whenever it ends or stalls. Any other is read once, and loses no frame."""

    def __init__(self, name: str, words: Sequence[str], wanted: Wanted, live: bool = False) -> None:
        super().__init__(name, wanted)
        self._words = [*words, "!", "videoconvert", "!", ANY_READABLE]
        self._process, self._is_used = Process(name, self._words, gives=True), False
        if self._process.has_failed:
            raise InputError(f"{name}: {self._process.trouble()}")
        self.live = live or self._process.is_live

    def arrivals(self) -> Iterator[Arrival]:
        return super().arrivals() if self.live else self._once()

    def _once(self) -> Iterator[Arrival]:
        previous = None
        for frame, arrived in self._read(lambda _: None):
            frame.timestamp = previous = self._rising(frame.timestamp, previous)
            yield Arrival(frame, arrived)
        trouble = self._process.trouble() or ("gave no frame; try it with gst-launch-1.0" * (previous is None))
        if trouble and not self._stopped.is_set():
            raise EnhanceError(f"{self.name}: {trouble}")

    def _connect(self) -> Iterator[Arrival]:
        if self._is_used:
            self._process = Process(self.name, self._words, gives=True)
        self._is_used = True
        with closing(self._process):
            try:
                yield from self._read(lambda began: self._patience(SILENT_SECONDS if began else _OPENING_SECONDS))
            except TimeoutError:
                raise LinkError("it gives no frames; check what feeds it") from None
            raise LinkError(self._process.trouble() or "it ended; check what feeds it")

    def _read(self, timeout: Callable[[bool], float | None]) -> Iterator[Arrival]:
        for buffer in self._process.read(timeout):
            above, below = map(int, fields(buffer.caps).get("framerate", "0/1").split("/"))
            if above:
                self._state_rate(Fraction(above, below))
            yield Arrival(self._wanted.retag(to_frame(buffer, self.name)), time.monotonic())

    def stop(self) -> None:
        super().stop()
        self._process.close()


def csi_camera(sensor: str, wanted: Wanted) -> Source:
    name = f"csi://{sensor}"
    if not has_element("nvarguscamerasrc"):
        raise InputError(f"{name}: GStreamer has no nvarguscamerasrc; on a Jetson install nvidia-l4t-gstreamer")
    (width, height), rate = wanted.size or (1920, 1080), wanted.rate or USUAL_RATE
    mode = f"video/x-raw(memory:NVMM),format=NV12,width={width},height={height}"
    pipeline = f"nvarguscamerasrc sensor-id={int(sensor)} ! {mode},framerate={rate.numerator}/{rate.denominator}"
    source = PipelineSource(name, f"{pipeline} ! nvvidconv ! video/x-raw,format=NV12".split(), wanted, live=True)
    source.mode = f"{width}x{height} nv12 at {float(rate):.4g} fps"
    return source


class PipelineOutput:
    """With a `fixed_size`, later frames are scaled to the first one's, since few muxers take a change."""

    def __init__(self, name: str, words: Sequence[str], source: Source, fixed_size: bool = True) -> None:
        self._name, self._source, self._fixed_size = name, source, fixed_size
        self._process = Process(name, ["videoconvert", "!", *words], takes=True)
        if self._process.has_failed:
            raise InputError(f"{name}: {self._process.trouble()}")
        self._shape: tuple[str, int, int] | None = None
        self._start, self._rate = 0.0, USUAL_RATE

    def write(self, frame: Frame) -> None:
        if self._shape is None:
            self._shape = frame.format, frame.width, frame.height
            self._start, self._rate = frame.timestamp or 0.0, self._source.rate
        buffer = to_buffer(converted(frame, *self._shape) if self._fixed_size else frame, self._rate)
        try:
            self._process.write(buffer._replace(timestamp=(frame.timestamp or 0.0) - self._start))
        except BrokenPipeError:
            self._raise_trouble()
            raise

    def finish(self, whole: bool) -> None:
        if self._shape is not None:
            self._process.finish(5 if self._source.live else None)
            self._raise_trouble()

    def _raise_trouble(self) -> None:
        trouble = self._process.trouble()
        if trouble and "window was closed" not in trouble:
            raise EnhanceError(f"{self._name}: {trouble}") from None

    def close(self) -> None:
        self._process.close()


def why_no_window() -> str | None:
    if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return "there is no display; use -o preview"
    if not (has_element("gdpdepay") and any(map(has_element, _SCREENS))):
        return f"needs GStreamer; {INSTALL}, and gstreamer1.0-x"
    return None


def open_window(source: Source) -> PipelineOutput:
    if why_no_window():
        raise InputError(f"window: {why_no_window()}")
    words = ["videoscale", "!", "autovideosink", "sync=false"]
    return PipelineOutput("window", words, source, fixed_size=False)
