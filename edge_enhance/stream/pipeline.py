"""Source, enhancer and sinks, each on its own thread, so that decoding, enhancing and encoding overlap.

A file loses no frame: each stage waits for the next. A live source is never made to wait: the newest frame wins.
"""

from __future__ import annotations

import statistics
import threading
import time
from collections import deque
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Callable, Iterator, Protocol, Sequence, Tuple

from ..frame import Frame
from ..media.source import Source
from .channel import Channel
from .summary import Summary

Timed = Tuple[Frame, float]
"""A frame, and when it arrived."""
_AGES_KEPT = 2000
_FILE_QUEUE = 3
_RECORDING_QUEUE = 8
"""Rides out a key frame or a slow write. A viewer gets no queue, which would only be delay."""


class Sink(Protocol):
    live: bool
    """Whether someone is watching it."""

    def write(self, frame: Frame) -> None: ...


class Pipeline:
    def __init__(
        self, source: Source, enhance: Callable[[Frame], Frame], sinks: Sequence[Sink], prepare: Callable[[str], None]
    ) -> None:
        """`prepare` gets each new pixel format before `enhance` does."""
        self._prepare = prepare
        self._source, self._enhance, self._sinks = source, enhance, sinks
        self._input: Channel[Timed] = Channel(1 if source.live else _FILE_QUEUE, source.live)
        self._outputs: list[Channel[Timed]] = [
            Channel(1 if sink.live else _RECORDING_QUEUE if source.live else _FILE_QUEUE, sink.live or source.live)
            for sink in sinks
        ]
        self._errors: list[BaseException] = []
        self.summary = Summary()
        self.ages: deque[float] = deque(maxlen=_AGES_KEPT)
        """Seconds from each recent frame's arrival until an output had taken it."""

    def run(self, limit: int | None, on_frame: Callable[[], None]) -> None:
        """Returns, or raises, only when every stage has ended.

        The calling thread only waits. An interrupt can land on any instruction, and inside a channel it would leave
        a lock held.
        """
        stages = [self._read, partial(self._pump, limit, on_frame)]
        stages += [partial(self._write, sink, channel) for sink, channel in zip(self._sinks, self._outputs)]
        ended: list[Callable[[], None]] = []
        wake: SimpleQueue[None] = SimpleQueue()
        # Stages wait here until all have started, so an interrupt before that finds none using the source or a sink.
        gate: SimpleQueue[None] = SimpleQueue()

        def run_stage(stage: Callable[[], None]) -> None:
            gate.put(gate.get())
            try:
                stage()
            except Exception as error:
                self._fail(error)
            finally:
                ended.append(stage)
                wake.put(None)

        for stage in stages:
            threading.Thread(target=run_stage, args=(stage,), name="stage", daemon=True).start()
        while len(ended) < len(stages):
            try:
                gate.put(None)
                while len(ended) < len(stages):
                    with suppress(Empty):  # A signal that another thread caught is seen only when this one wakes.
                        wake.get(timeout=0.25)
            except KeyboardInterrupt as interrupt:
                self._fail(interrupt)
        recordings = [channel for channel, sink in zip(self._outputs, self._sinks) if not sink.live]
        self.summary.dropped = self._input.dropped + max((channel.dropped for channel in recordings), default=0)
        if self.ages and self._source.live:
            self.summary.latency_median, self.summary.latency_worst = statistics.median(self.ages), max(self.ages)
        if self._errors:
            raise next((error for error in self._errors if isinstance(error, Exception)), self._errors[0])

    def _fail(self, error: BaseException) -> None:
        self._errors.append(error)
        self._input.close(discard=True)

    def _read(self) -> None:
        with closing(self._input):
            for frame in self._source.frames():
                if not self._input.send((frame, time.perf_counter())):
                    return

    def _pump(self, limit: int | None, on_frame: Callable[[], None]) -> None:
        try:
            for enhanced, arrived in islice(self._enhanced(), limit):
                for index, channel in enumerate(self._outputs):
                    # An encoder stamps the frame it is given, so further sinks get only a view of the pixels.
                    channel.send(
                        (Frame(enhanced.planes, enhanced.format, **enhanced.tags) if index else enhanced, arrived)
                    )
                self.summary.frames += 1
                on_frame()
        finally:
            self._input.close(discard=True)
            for channel in self._outputs:
                channel.close()

    def _enhanced(self) -> Iterator[Timed]:
        warm_format = None
        for frame, arrived in self._input:
            if frame.format != warm_format:
                self._prepare(frame.format)
                warm_format = frame.format
                if self._source.live:
                    # That takes up to seconds, and nobody may steer by a frame so old.
                    self._input.dropped = 0
                    continue
            start = time.perf_counter()
            enhanced = self._enhance(frame)
            self.summary.enhance_seconds += time.perf_counter() - start
            yield enhanced, arrived

    def _write(self, sink: Sink, channel: Channel[Timed]) -> None:
        with closing(channel):
            for frame, arrived in channel:
                sink.write(frame)
                self.ages.append(time.perf_counter() - arrived)
