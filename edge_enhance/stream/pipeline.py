"""Source, enhancer and outputs, each on its own thread, so that decoding, enhancing and encoding overlap.

This one loses no frame: each stage waits for the next. Only a viewer is not waited for.
"""

from __future__ import annotations

import threading
import time
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, Callable, Hashable, Iterator, NamedTuple, Sequence

from ..channel import Channel
from ..frame import Frame
from ..media.source import Arrival, Source
from .stages import Stages
from .summary import Summary
from .timings import Timings
from .treatment import Treatment

_QUEUE = 3


class Shot(NamedTuple):
    frame: Frame
    before: Frame | None = None
    """What the source gave, if anything."""
    arrived: float | None = None


@dataclass(eq=False)
class Output:
    name: str
    kind: str
    """A "file", a "pipe" to another program, or a "viewer", which takes any size and needs frames in real time."""
    write: Callable[[Shot], None]
    timings: Timings = field(default_factory=Timings)
    is_done: bool = False
    """Whether it took its last frame well, and is idle."""


class Pipeline:
    def __init__(self, source: Source, treatment: Treatment, outputs: Sequence[Output]) -> None:
        self.source, self.treatment = source, treatment
        self._input: Channel[Arrival] = Channel(1 if source.live else _QUEUE, lossy=source.live)
        self._channels = {output: self._channel(output) for output in outputs}
        self._has_viewer = any(output.kind == "viewer" for output in outputs)
        self._stopping = threading.Event()
        self._enhancing = Timings()
        self.ages = Timings()
        """Seconds from each frame's arrival until an output had taken it."""
        self.summary = Summary()

    def _channel(self, output: Output) -> Channel[Shot]:
        """A viewer gets no queue, which would only be delay."""
        return Channel(1, lossy=True) if output.kind == "viewer" else Channel(_QUEUE, lossy=False)

    def run(self, limit: int | None, on_frame: Callable[[], None]) -> None:
        """When it returns or raises, no file is still in use. What is stuck on anything else is left behind."""
        stages = Stages(self._stages(limit, on_frame), self._stop)

        def is_urgent() -> bool:
            return self.source.live or bool(stages.errors)

        stages.wait(["pump"], lambda: self.source.live and stages.errors)
        self._stopping.set()
        self._input.close(discard=True)
        self.source.stop()
        for channel in self._channels.values():
            channel.close()
        stages.wait(output for output in self._channels if output.kind == "file")
        stages.wait(self._channels, is_urgent)
        stages.wait(["read"], lambda: self.source.may_block)
        self.summary.estimates = self.treatment.estimates
        self._summarise(self.summary)
        stages.raise_first_error()

    def statistics(self) -> Summary:
        """So far. Any thread may ask."""
        return self._summarise(Summary(frames=self.summary.frames))

    def _summarise(self, summary: Summary) -> Summary:
        summary.stages = [{"name": "enhance", **self._enhancing.figures(), "dropped": self._input.dropped}]
        for output, channel in self._channels.items():
            summary.stages.append({"name": output.name, **output.timings.figures(), "dropped": channel.dropped})
        summary.raw_frames = self.treatment.raw_frames
        return summary

    def _stages(self, limit: int | None, on_frame: Callable[[], None]) -> dict[Hashable, Callable[[], None]]:
        stages: dict[Hashable, Any] = {"read": self._read, "pump": partial(self._pump, limit, on_frame)}
        return {**stages, **{output: partial(self._write, output) for output in self._channels}}

    def _stop(self) -> None:
        self._stopping.set()
        self._input.close(discard=True)
        for output, channel in self._channels.items():
            if output.kind != "file":
                channel.close(discard=True)

    def _read(self) -> None:
        with closing(self._input):
            start = None
            for arrival in self.source.arrivals():
                if self._has_viewer:
                    seconds = arrival.frame.timestamp or 0.0
                    start = (
                        time.monotonic() - seconds if start is None else max(start, time.monotonic() - seconds - 0.1)
                    )
                    self._stopping.wait(start + seconds - time.monotonic())
                if not self._input.send(arrival):
                    return

    def _pump(self, limit: int | None, on_frame: Callable[[], None]) -> None:
        for shot in islice(self._shots(), limit):
            self._publish(shot)
            self.summary.frames += 1
            on_frame()

    def _shots(self) -> Iterator[Shot]:
        warm_format = None
        for frame, arrived in self._input:
            if frame.format != warm_format:
                warm_format = frame.format
                if not self._prepare(frame):
                    continue
            yield Shot(self._enhance(frame), frame, arrived)

    def _prepare(self, frame: Frame) -> bool:
        """Whether the frame is still worth enhancing."""
        self.treatment.prepare(frame.format)
        return True

    def _enhance(self, frame: Frame) -> Frame:
        start = time.perf_counter()
        enhanced = self.treatment(frame)
        seconds = time.perf_counter() - start
        self.summary.enhance_seconds += seconds
        self._enhancing.add(seconds)
        return enhanced

    def _publish(self, shot: Shot) -> None:
        self._send(shot, list(self._channels))

    def _send(self, shot: Shot, outputs: Sequence[Output]) -> None:
        for index, output in enumerate(outputs):
            # An encoder stamps the frame it is given, so further outputs get only a view of the pixels.
            self._channels[output].send(shot._replace(frame=shot.frame.view()) if index else shot)

    def _write(self, output: Output) -> None:
        with closing(self._channels[output]) as channel:
            try:
                for shot in channel:
                    start = time.monotonic()
                    output.write(shot)
                    self._written(output, shot, start)
                output.is_done = True
            except BrokenPipeError:
                self._lose(output, None)
            except Exception as error:
                self._lose(output, error)

    def _written(self, output: Output, shot: Shot, start: float) -> None:
        output.timings.add(time.monotonic() - start)

    def _lose(self, output: Output, error: Exception | None) -> None:
        """Without an error its reader has had enough, as `head` does, or its window was closed."""
        if error is not None:
            raise error
        self._channels[output].close(discard=True)
        if all(channel.closed for channel in self._channels.values()):
            self._stop()
