"""The pipeline for a source that a pilot steers by.

The source is never made to wait: the newest frame wins. No picture stands still for more than half a second. If the
signal is lost, the outputs get a card that says so, and if the enhancer is slow or stuck, viewers get the raw picture.
"""

from __future__ import annotations

import logging
import threading
import time
from contextlib import closing
from typing import Callable, Hashable, Sequence

from ..channel import Channel
from ..errors import EnhanceError, reason
from ..frame import Frame
from ..media.source import Source
from .marks import card
from .pipeline import Output, Pipeline, Shot
from .summary import Summary
from .timings import Timings
from .treatment import LATE_SECONDS, Treatment

log = logging.getLogger(__name__)

_CARD_SECONDS = 0.05
_RECORDING_QUEUE = 8
"""Rides out a key frame or a slow write."""
_WAITING_SIZE = (1280, 720)


def patience(source: Source) -> float:
    """The seconds after which a picture counts as frozen."""
    return max(LATE_SECONDS, float(2.5 / source.rate))


class LivePipeline(Pipeline):
    def __init__(self, source: Source, treatment: Treatment, outputs: Sequence[Output]) -> None:
        super().__init__(source, treatment, outputs)
        self._is_watched = any(output.kind != "file" for output in outputs)
        self._decoding = Timings()
        self._lock = threading.Lock()
        self._heard = self._shown_at = time.monotonic()
        self._shown = Frame.empty(*_WAITING_SIZE, "yuv420p", timestamp=0.0)
        self._card: Frame | None = None
        self._shift, self._losses = 0.0, 0
        self._has_begun = self._has_signal = self._was_slow = False
        self._busy_since: float | None = None

    def _channel(self, output: Output) -> Channel[Shot]:
        return Channel(_RECORDING_QUEUE if output.kind == "file" else 1, lossy=True)

    def _stages(self, limit: int | None, on_frame: Callable[[], None]) -> dict[Hashable, Callable[[], None]]:
        return {**super()._stages(limit, on_frame), "watch": self._watch}

    def _summarise(self, summary: Summary) -> Summary:
        super()._summarise(summary)
        summary.stages.insert(0, {"name": "decode", **self._decoding.figures(), "dropped": self.source.dropped})
        recordings = [channel.dropped for output, channel in self._channels.items() if output.kind == "file"]
        summary.dropped = self.source.dropped + self._input.dropped + max(recordings, default=0)
        summary.latency_median, summary.latency_p99, summary.latency_worst = self.ages.figures().values()
        summary.signal_losses = self._losses
        return summary

    def _read(self) -> None:
        with closing(self._input):
            for arrival in self.source.arrivals():
                now, busy_since = time.monotonic(), self._busy_since
                self._decoding.add(now - arrival.time)
                if now - arrival.time > patience(self.source):
                    continue
                self._heard, self._has_signal = now, True
                if not self._input.send(arrival):
                    return
                if self._is_watched and (self._was_slow or now - (busy_since or now) > LATE_SECONDS):
                    why = "ENHANCER TOO SLOW" if self.summary.frames or self._was_slow else "ENHANCER STARTING"
                    self._show(Shot(self.treatment.raw(arrival.frame, why), *arrival))

    def _prepare(self, frame: Frame) -> bool:
        self._busy_since, dropped = time.monotonic(), self._input.dropped
        super()._prepare(frame)
        self._busy_since, self._input.dropped = None, dropped
        return False  # That takes up to seconds, and nobody may steer by a frame so old.

    def _enhance(self, frame: Frame) -> Frame:
        self._busy_since = start = time.monotonic()
        enhanced = super()._enhance(frame)
        is_slow = self._is_watched and time.monotonic() - start > LATE_SECONDS
        if is_slow and not self._was_slow:
            log.warning("The enhancer takes over %s s a frame, so the raw picture goes through.", LATE_SECONDS)
        self._was_slow, self._busy_since = is_slow, None
        return enhanced

    def _publish(self, shot: Shot) -> None:
        if not self._was_slow:
            self._show(shot)

    def _watch(self) -> None:
        while not self._stopping.wait(_CARD_SECONDS):
            now = time.monotonic()
            if now - self._heard > patience(self.source):
                self._losses, self._has_signal = self._losses + self._has_signal, False
                self._card = self._card or card(self._shown, "NO SIGNAL")
                timestamp = (self._shown.timestamp or 0.0) - self._shift + now - self._shown_at
                self._show(Shot(self._card.view(timestamp=timestamp)))
            else:
                self._card = None

    def _show(self, shot: Shot) -> None:
        """Files and pipes take their size from their first frame, so they get no card before the first picture."""
        with self._lock:
            moment = time.monotonic() if shot.arrived is None else shot.arrived
            if moment < self._shown_at and self._is_watched:
                return  # Something newer is on the screen.
            self._has_begun |= shot.before is not None
            frame, last = shot.frame, self._shown.timestamp or 0.0
            if (frame.timestamp or 0.0) + self._shift <= last:
                self._shift = last + float(1 / self.source.rate) - (frame.timestamp or 0.0)
            frame.timestamp = (frame.timestamp or 0.0) + self._shift
            self._shown, self._shown_at = frame, moment
            self._send(shot, [output for output in self._channels if self._has_begun or output.kind == "viewer"])

    def _written(self, output: Output, shot: Shot, start: float) -> None:
        super()._written(output, shot, start)
        if shot.arrived is not None and (output.kind != "file" or not self._is_watched):
            self.ages.add(time.monotonic() - shot.arrived)

    def _lose(self, output: Output, error: Exception | None) -> None:
        """The others go on."""
        if error is not None:
            if all(channel.closed for other, channel in self._channels.items() if other is not output):
                raise error
            text = str(error) if isinstance(error, EnhanceError) else f"{output.name}: failed ({reason(error)})"
            log.warning("error: %s. The other outputs go on.", text)
            self.summary.failures.append(text)
        super()._lose(output, None)
