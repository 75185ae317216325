"""What the pipeline asks of anything that yields frames."""

from __future__ import annotations

from abc import ABC, abstractmethod
from fractions import Fraction
from typing import Iterator

from ..frame import Frame


class Source(ABC):
    name: str
    rate: Fraction
    """Frames a second, nominally."""
    live = False
    """Whether frames come in their own time, so that one not taken at once is better dropped."""
    frame_count: int | None = None
    """About how many there will be, for a progress bar."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        """What the user should hear at the end."""

    @abstractmethod
    def frames(self) -> Iterator[Frame]:
        """Each with a timestamp, and never written to afterwards by either side."""

    def close(self) -> None:  # noqa: B027 (not every source holds something)
        """Call after `frames` has stopped."""
