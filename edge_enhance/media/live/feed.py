"""What all live sources share: reopening, one steady clock across reopenings, and measuring the rate."""

from __future__ import annotations

import threading
import time
from abc import abstractmethod
from collections import deque
from dataclasses import dataclass
from fractions import Fraction
from typing import Iterator

from ...errors import LinkError, reason
from ...frame import Frame
from ..retrying import Retries
from ..source import USUAL_RATE, Arrival, Source

SILENT_SECONDS = 2.0
"""A link that is silent for this long is opened again."""
_LARGEST_DRIFT = 0.25
_STEPS_MEASURED = 15


@dataclass(frozen=True)
class Wanted:
    """What the user asked of a source."""

    size: tuple[int, int] | None = None
    rate: Fraction | None = None
    matrix: str | None = None
    full_range: bool | None = None
    pixel_format: str | None = None
    transport: str | None = None
    hardware: bool = True

    def retag(self, frame: Frame) -> Frame:
        if not frame.pixel_format.is_rgb:
            frame.matrix = self.matrix or frame.matrix
            frame.full_range = frame.full_range if self.full_range is None else self.full_range
        return frame


class Feed(Source):
    live = may_block = True

    def __init__(self, name: str, wanted: Wanted) -> None:
        super().__init__()
        self.name, self._wanted, self.rate = name, wanted, USUAL_RATE
        self._stopped = threading.Event()
        self._has_worked = self._rate_is_stated = False
        self._steps: deque[float] = deque(maxlen=_STEPS_MEASURED)

    @abstractmethod
    def _connect(self) -> Iterator[Arrival]:
        """Frames with the sender's own timestamps, until a `LinkError`. It frees what it opens."""

    def frames(self) -> Iterator[Frame]:
        return (arrival.frame for arrival in self.arrivals())

    def arrivals(self) -> Iterator[Arrival]:
        """Timestamps keep the sender's spacing, and stay near the seconds since the start."""
        retries, start, offset, last = Retries(self.name), time.monotonic(), 0.0, None
        while not self._stopped.wait(retries.seconds_to_wait):
            retries.begin()
            try:
                for frame, arrived in self._connect():
                    self._has_worked = True
                    retries.works()
                    now = arrived - start
                    sent = now if frame.timestamp is None else frame.timestamp
                    self._measure_rate(sent - (sent if last is None else last))
                    if last is None or sent <= last or abs(sent + offset - now) > _LARGEST_DRIFT:
                        offset = now - sent
                    frame.timestamp, last = sent + offset, sent
                    yield Arrival(frame, arrived)
                raise LinkError("the stream ended; check the sender")
            except Exception as error:
                # A wrong setting is refused at the start. In flight, nothing may end the run.
                if not (self._has_worked or isinstance(error, LinkError)):
                    raise
                if not self._stopped.is_set():
                    retries.failed(reason(error).replace(f"{self.name}: ", "", 1))

    def _patience(self, seconds: float) -> float:
        return max(seconds, float(3 / self.rate))

    def _state_rate(self, rate: Fraction) -> None:
        self.rate, self._rate_is_stated = rate, True

    def _measure_rate(self, step: float) -> None:
        if not self._rate_is_stated and 1e-3 < step < SILENT_SECONDS:
            self._steps.append(step)
            self.rate = Fraction(max(1, round(1 / sorted(self._steps)[len(self._steps) // 2])))

    def stop(self) -> None:
        self._stopped.set()

    def close(self) -> None:
        self.stop()
