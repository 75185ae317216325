"""What the pipeline asks of anything that yields frames."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from fractions import Fraction
from typing import Iterator, NamedTuple

from ..frame import Frame

USUAL_RATE = Fraction(30)


class Arrival(NamedTuple):
    frame: Frame
    time: float
    """When the last of its data came, before any decoding, by `time.monotonic`."""


class Source(ABC):
    name: str
    rate: Fraction
    """Frames a second, nominally."""
    mode = ""
    """What a camera granted."""
    live = False
    """Whether frames come in their own time, so that one not taken at once is better dropped."""
    may_block = False
    """Whether a read may never return. Nobody then waits for it, and `close` has to be safe beside it."""
    frame_count: int | None = None
    """About how many there will be, for a progress bar."""
    dropped = 0
    """Frames that came faster than they could be decoded."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        """What the user should hear at the end."""

    @abstractmethod
    def frames(self) -> Iterator[Frame]:
        """Each with a timestamp, and never written to afterwards by either side."""

    def arrivals(self) -> Iterator[Arrival]:
        return (Arrival(frame, time.monotonic()) for frame in self.frames())

    def _rising(self, timestamp: float | None, previous: float | None) -> float:
        """Raw streams have no timestamps, and those of joined recordings jump back."""
        if previous is not None and (timestamp is None or timestamp <= previous):
            return previous + float(1 / self.rate)
        return timestamp or 0.0

    def stop(self) -> None:  # noqa: B027 (most sources never wait)
        """From another thread: give up waiting for frames."""

    def close(self) -> None:  # noqa: B027 (not every source holds something)
        """Call after `frames` has stopped."""
