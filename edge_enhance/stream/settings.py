"""What a job is asked to do, apart from its input, its outputs and its enhancer."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Callable

from ..frame import Frame
from ..media.encoding import Encoding


@dataclass(frozen=True)
class Settings:
    compare: bool = False
    denoise: bool = True
    overwrite: bool = False
    frames: int | None = None
    encoding: Encoding = field(default_factory=Encoding)
    matrix: str | None = None
    full_range: bool | None = None
    pixel_format: str | None = None
    """For standard output."""
    transport: str | None = None
    """For publishing over RTSP."""
    on_result: Callable[[Frame, bool | None], None] = field(default=lambda *_: None, repr=False, compare=False)
    """Is shown each enhanced frame, and whether it was denoised, which is None for a still. It must not wait."""


class Progress:
    """Hears how a job is getting on. This one keeps it to itself."""

    def begin(self, name: str, total: int | None) -> None:
        """`total` steps are expected, or an unknown number."""

    def advance(self, latency: float | None = None) -> None:
        """One more frame or file is done. `latency` is a recent frame's, in seconds."""

    def tell(self, text: str) -> None:
        """Something that cannot wait for the summary."""
